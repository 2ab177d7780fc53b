// The matrix product on matrix instructions. See tiles.cl, and codegen/vendor/matrices.cl.
//
// Operands pass through a ring of STAGES stages in local memory, in chunks of 16 bytes, and each warp keeps
// DOWN x ACROSS tiles of 16 x 8 sums. A_COPIED, B_COPIED: that operand is plain memory, and skips the registers.
//
// IN_STRIPS: the warps multiply by the instructions of strips.cl, and so each has the tile's whole width.
// IN_PARTS: a float32 is the sum of a high and a low part of 11 bits each, and three products of parts give it
// full precision. That fails for infinities and at both ends of the range, so a work-group that has met any
// starts again with multiply-adds.

#define ITEM (16 / LANES)
#define STEPS (DEPTH * ITEM / (8 * (int)sizeof(matrix_word)))
#define WARPS_ACROSS (WIDTH / (8 * ACROSS))
#define COPIED(which) ((which) ? B_COPIED : A_COPIED)
#define ROW_CHUNKS(which) ((ALONG(which) ? DEPTH : SIDE(which)) / LANES)
#define BY_ELEMENT(which) (ITEM == 8 || (ITEM == 4 && !ALONG(which)))
// Rows are padded, so that those which a warp reads together lie in different banks.
#define AS_STRIP(which) ((which) && IN_STRIPS && !IN_PARTS)
#define PITCH(which) (ROW_CHUNKS(which) + (AS_STRIP(which) ? 0 : 1 + BY_ELEMENT(which)))
#define CHUNKS(which) (SLOTS(which) / ROW_CHUNKS(which) * PITCH(which))
#define STAGE_CHUNKS (CHUNKS(A) + CHUNKS(B))
// Strips take the parts of b from local memory. They are made one stage ahead, in one of two places after the ring.
#define AHEAD (IN_STRIPS && IN_PARTS)
#define RING_CHUNKS (STAGES * STAGE_CHUNKS + AHEAD * 4 * SLOTS(B))
#define RESULT_PITCH (8 * ACROSS + 8)
#define RESULT_CHUNKS (GROUP_SIZE / 32 * RESULT_PITCH * (int)sizeof(matrix_sum))
// float64's instructions are so slow that it pays to get them started first.
#define FETCHES_LATE (ITEM == 8 && A_COPIED && B_COPIED && STAGES > 2)
#define EACH_DOWN UNROLL_TILES for (int i = 0; i < DOWN; i++)
#define EACH_ACROSS UNROLL_TILES for (int j = 0; j < ACROSS; j++)
#define EACH_STEP UNROLL_TILES for (int step = 0; step < STEPS; step++)
#define EACH_OF_TWO UNROLL_TILES for (int s = 0; s < 2; s++)
#define EACH_QUARTER UNROLL for (int q = 0; q < 4; q++)
#define LEAST_IN_PARTS 0x0c000000u  // the bits of 2^-103, below which a low part may be subnormal

typedef struct { matrix_sum sums[DOWN][ACROSS][4]; } patch;

INLINE uint chunk_at(bool which, uint row, uint chunk) {
#if IN_STRIPS
    if (AS_STRIP(which)) return CHUNKS(A) + strip_chunk(row, chunk);
#endif
    return which * CHUNKS(A) + row * PITCH(which) + chunk;
}

INLINE uint slot_at(bool which, uint n) {
    uint me = get_local_id(0);  // spelt so that the compiler sees a constant distance between its slots
    return chunk_at(which, me / ROW_CHUNKS(which) + n * (GROUP_SIZE / ROW_CHUNKS(which)), me % ROW_CHUNKS(which));
}

INLINE matrix_word element(local const uint4 *stage, bool which, uint i, uint k) {
    uint slow = ALONG(which) ? i : k, fast = ALONG(which) ? k : i;
    return ((local const matrix_word *)(stage + chunk_at(which, slow, 0)))[fast];
}

// 16 rows of one step: as one tile of a, or as two of b.
INLINE void load_rows(matrix_word *words, local const uint4 *stage, bool which, uint first, uint step, local matrix_word *exchange) {
    uint lane = get_local_id(0) % 32;
    if (BY_ELEMENT(which)) {
        EACH_QUARTER {
            uint lower = which ? q / 2 : q % 2, later = which ? q % 2 : q / 2;
            words[q] = element(stage, which, first + 8 * lower + lane / 4, 8 * step + 4 * later + lane % 4);
        }
        return;
    }
    uint lower = which ? lane / 16 : lane / 8 % 2, later = 2 * step + (which ? lane / 8 % 2 : lane / 16);
    uint chunk = ALONG(which) ? chunk_at(which, first + 8 * lower + lane % 8, later)
                              : chunk_at(which, 8 * later + lane % 8, first / 8 + lower);
    load_squares((uint *)words, stage + chunk, !ALONG(which), exchange);
}

#if IN_PARTS
INLINE void split(uint *high, uint *low) {
    EACH_QUARTER {
        uint rounded = (high[q] + 0x1000) & 0xffffe000;
        low[q] = as_uint(as_float(high[q]) - as_float(rounded));
        high[q] = rounded;
    }
}

INLINE void accumulate_plainly(patch *total, local const uint4 *stage, uint top, uint left) {
    uint lane = get_local_id(0) % 32;
    _Pragma("nounroll") for (uint k = 0; k < DEPTH; k++) {
        EACH_DOWN EACH_ACROSS EACH_QUARTER {
            float x = as_float(element(stage, A, top + 16 * i + q / 2 * 8 + lane / 4, k));
            float y = as_float(element(stage, B, left + 8 * j + lane % 4 * 2 + q % 2, k));
            total->sums[i][j][q] = fma(x, y, total->sums[i][j][q]);
        }
    }
}

// Twice the least magnitude's bits, less one, so that zero counts as the largest.
INLINE uint least_in(local const uint4 *stage, bool which, uint least) {
    EACH_SLOT(which) {
        uint4 x = stage[slot_at(which, n)] * 2 - 1;
        least = min(min(min(min(least, x.x), x.y), x.z), x.w);
    }
    return least;
}
#endif

// `begin_stage` starts on one stage's products, and `end_stage` adds what is left of them to the total.
#if IN_STRIPS
typedef struct { strip sums; } under_way;

INLINE void begin_stage(patch *total, under_way *part, local const uint4 *stage, local const uint4 *parts, uint top, uint left, local matrix_word *exchange) {
    uint a[STEPS][4];
    EACH_STEP load_rows(a[step], stage, A, top, step, exchange);
#if IN_PARTS
    uint a_low[STEPS][4];
    EACH_STEP split(a[step], a_low[step]);
    begin_strips();
    EACH_STEP {
        multiply_strip(part->sums, a_low[step], parts, step, false, step > 0, exchange);
        multiply_strip(part->sums, a[step], parts + SLOTS(B), step, false, true, exchange);
    }
    EACH_STEP multiply_strip(part->sums, a[step], parts, step, false, true, exchange);
#else
    begin_strips();
    EACH_STEP multiply_strip(total->sums[0], a[step], stage + CHUNKS(A), step, !B_ALONG, true, exchange);
#endif
    end_strips();
}

INLINE void end_stage(patch *total, under_way *part) {
    await_strips(IN_PARTS ? part->sums : total->sums[0]);
    if (IN_PARTS) EACH_ACROSS EACH_QUARTER total->sums[0][j][q] += part->sums[j][q];
}

#if IN_PARTS
INLINE uint make_parts(local uint4 *parts, local const uint4 *stage, uint least) {
    EACH_SLOT(B) {
        uint column = get_local_id(0) % WIDTH, chunk = get_local_id(0) / WIDTH + n * (GROUP_SIZE / WIDTH), high[4], low[4];
        if (B_ALONG) vstore4(stage[chunk_at(B, column, chunk)], 0, high);
        else EACH_QUARTER high[q] = element(stage, B, column, 4 * chunk + q);
        EACH_QUARTER least = min(least, high[q] * 2 - 1);
        split(high, low);
        parts[strip_chunk(column, chunk)] = vload4(0, high);
        parts[SLOTS(B) + strip_chunk(column, chunk)] = vload4(0, low);
    }
    return least;
}
#endif

#else
typedef bool under_way;
INLINE void publish_strips() {}
INLINE void end_stage(patch *total, under_way *part) {}

#if IN_PARTS
// The instruction truncates its sums. So it adds up only two steps, small terms first.
INLINE void begin_stage(patch *total, under_way *unused, local const uint4 *stage, local const uint4 *parts, uint top, uint left, local matrix_word *exchange) {
    UNROLL_TILES for (int step = 0; step < STEPS; step += 2) {
        uint b[2][2 * ACROSS], b_low[2][2 * ACROSS];
        EACH_OF_TWO EACH_ACROSS if (j % 2 == 0) {
            load_rows(b[s] + 2 * j, stage, B, left + 8 * j, step + s, exchange);
            split(b[s] + 2 * j, b_low[s] + 2 * j);
        }
        EACH_DOWN {
            uint a[2][4], a_low[2][4];
            float part[ACROSS][4] = {{0}};
            EACH_OF_TWO {
                load_rows(a[s], stage, A, top + 16 * i, step + s, exchange);
                split(a[s], a_low[s]);
                EACH_ACROSS multiply_tiles(part[j], a_low[s], b[s] + 2 * j, exchange);
                EACH_ACROSS multiply_tiles(part[j], a[s], b_low[s] + 2 * j, exchange);
            }
            EACH_OF_TWO EACH_ACROSS multiply_tiles(part[j], a[s], b[s] + 2 * j, exchange);
            EACH_ACROSS EACH_QUARTER total->sums[i][j][q] += part[j][q];
        }
    }
}
#else
INLINE void begin_stage(patch *total, under_way *unused, local const uint4 *stage, local const uint4 *parts, uint top, uint left, local matrix_word *exchange) {
    EACH_STEP {
        matrix_word a[DOWN][4], b[2 * ACROSS];
        EACH_ACROSS if (j % 2 == 0) load_rows(b + 2 * j, stage, B, left + 8 * j, step, exchange);
        EACH_DOWN load_rows(a[i], stage, A, top + 16 * i, step, exchange);
        EACH_DOWN EACH_ACROSS multiply_tiles(total->sums[i][j], a[i], b + 2 * j, exchange);
    }
}
#endif
#endif

INLINE global const uchar *address_of(PARAMETERS, bool which, job at, source from) {
    return which ? b_address(at.batch, from.slow, from.fast) : a_address(at.batch, from.slow, from.fast);
}

// In a matrix with even strides, a work-item's slots lie evenly apart, and so do the stages. That saves working
// out each address, except at the edges. In a view of windows, each slot's row is found once.
#define BY_ROWS(which) (ALONG(which) && !((which) ? B_EVEN : A_EVEN))
typedef struct {
    global const uchar *first;
    index_t to_next_slot, to_next_stage;
    bool is_whole;
    index_t to_row[MY_SLOTS(A) + MY_SLOTS(B)];
} walk;

INLINE walk start_walk(PARAMETERS, bool which, job at) {
    source from = find_source(ARGUMENTS, which, at, at.begin, get_local_id(0));
    global const uchar *first = address_of(ARGUMENTS, which, at, from);
    source below = {from.slow + GROUP_SIZE / ROW_CHUNKS(which), from.fast, 0};
    source later = {from.slow + DEPTH * !ALONG(which), from.fast + DEPTH * ALONG(which), 0};
    walk found = {
        first,
        (address_of(ARGUMENTS, which, at, below) - first) / 16,
        (address_of(ARGUMENTS, which, at, later) - first) / 16,
        which ? B_EVEN && at.left + WIDTH <= columns : A_EVEN && at.top + HEIGHT <= rows,
    };
    if (COPIED(which) && BY_ROWS(which)) EACH_SLOT(which) {
        source row = find_source(ARGUMENTS, which, at, at.begin, slot);
        row.slow = min(row.slow, (which ? columns : rows) - 1);
        found.to_row[n] = (address_of(ARGUMENTS, which, at, row) - first) / 16;
    }
    return found;
}

INLINE void start_fetch(PARAMETERS, uint4 *held, local uint4 *stage, bool which, job at, index_t k, walk *from) {
    if (!COPIED(which)) {
        EACH_SLOT(which) held[n] = as_uint4(fetch(ARGUMENTS, which, at, k, slot));
    } else if (BY_ROWS(which) && k + DEPTH <= at.end) {
        source place = find_source(ARGUMENTS, which, at, k, get_local_id(0));
        source start = find_source(ARGUMENTS, which, at, at.begin, get_local_id(0));
        place.slow = start.slow = 0;
        global const uchar *moved = from->first + (address_of(ARGUMENTS, which, at, place) - address_of(ARGUMENTS, which, at, start));
        EACH_SLOT(which) copy_later(stage + slot_at(which, n), moved + 16L * from->to_row[n], 16);
    } else if (from->is_whole && k + DEPTH <= at.end) {
        EACH_SLOT(which) copy_later(stage + slot_at(which, n), from->first + 16L * (index_t)(n * from->to_next_slot), 16);
        from->first += 16L * from->to_next_stage;
    } else {
        EACH_SLOT(which) {
            source place = find_source(ARGUMENTS, which, at, k, slot);
            copy_later(stage + slot_at(which, n), address_of(ARGUMENTS, which, at, place), place.inside * ITEM);
        }
    }
}

typedef struct { walk from_a, from_b; uint4 a[MY_SLOTS(A)], b[MY_SLOTS(B)]; } fetcher;

INLINE void begin_fetch(PARAMETERS, fetcher *f, local uint4 *stage, job at, index_t k) {
    if (k < at.end) {
        start_fetch(ARGUMENTS, f->a, stage, A, at, k, &f->from_a);
        start_fetch(ARGUMENTS, f->b, stage, B, at, k, &f->from_b);
    }
    end_copies();
}

INLINE void end_fetch(fetcher *f, local uint4 *stage, job at, index_t k) {
    if (!A_COPIED && k < at.end) { EACH_SLOT(A) stage[slot_at(A, n)] = f->a[n]; }
    if (!B_COPIED && k < at.end) { EACH_SLOT(B) stage[slot_at(B, n)] = f->b[n]; }
}

// Returns what `least_in` found.
INLINE uint sweep(PARAMETERS, patch *total, local uint4 *ring, job at, uint top, uint left, bool plainly, local matrix_word *exchange) {
    uint least = UINT_MAX, current = 0, turn = 0;
    local uint4 *parts = ring + STAGES * STAGE_CHUNKS;
    fetcher f;
    f.from_a = start_walk(ARGUMENTS, A, at), f.from_b = start_walk(ARGUMENTS, B, at);
    _Pragma("nounroll") for (uint n = 0; n < STAGES - 1; n++) {
        begin_fetch(ARGUMENTS, &f, ring + n * STAGE_CHUNKS, at, at.begin + n * DEPTH);
        end_fetch(&f, ring + n * STAGE_CHUNKS, at, at.begin + n * DEPTH);
    }
#if AHEAD
    AWAIT_COPIES(STAGES - 2);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!plainly) least = make_parts(parts, ring, least);
#endif
    under_way part = {0};
    EACH_DOWN EACH_ACROSS EACH_QUARTER total->sums[i][j][q] = 0;
    _Pragma("nounroll") for (index_t k = at.begin; k < at.end; k += DEPTH, turn ^= 2 * SLOTS(B)) {
        local uint4 *stage = ring + current * STAGE_CHUNKS, *spare = ring + (current ? current - 1 : STAGES - 1) * STAGE_CHUNKS;
        current = current == STAGES - 1 ? 0 : current + 1;
        AWAIT_COPIES(STAGES - 2 - AHEAD);
        publish_strips();
        barrier(CLK_LOCAL_MEM_FENCE);
        if (IN_STRIPS && !plainly) begin_stage(total, &part, stage, parts + turn, top, left, exchange);
        if (!FETCHES_LATE) begin_fetch(ARGUMENTS, &f, spare, at, k + (STAGES - 1) * DEPTH);
#if IN_PARTS
        if (plainly) accumulate_plainly(total, stage, top, left);
        least = least_in(stage, A, AHEAD ? least : least_in(stage, B, least));
#endif
#if AHEAD
        if (!plainly && k + DEPTH < at.end) least = make_parts(parts + (turn ^ 2 * SLOTS(B)), ring + current * STAGE_CHUNKS, least);
#endif
        if (!IN_STRIPS && !plainly) begin_stage(total, &part, stage, parts, top, left, exchange);
        if (FETCHES_LATE) begin_fetch(ARGUMENTS, &f, spare, at, k + (STAGES - 1) * DEPTH);
        if (!plainly) end_stage(total, &part);
        end_fetch(&f, spare, at, k + (STAGES - 1) * DEPTH);
    }
    AWAIT_COPIES(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    return least;
}

KERNEL {
    DECLARE_LOCALS
    DECLARE_EXCHANGE;
    local uint4 ring[RING_CHUNKS > RESULT_CHUNKS ? RING_CHUNKS : RESULT_CHUNKS] __attribute__((aligned(IN_STRIPS ? 1024 : 128)));
    uint lane = get_local_id(0) % 32, warp = get_local_id(0) / 32;
    uint top = warp / WARPS_ACROSS * 16 * DOWN, left = warp % WARPS_ACROSS * 8 * ACROSS;
    job at = find_job(ARGUMENTS);
    patch total;
    uint least = sweep(ARGUMENTS, &total, ring, at, top, left, false, exchange);

#if IN_PARTS
    float zero = 0;
    EACH_DOWN EACH_ACROSS EACH_QUARTER zero = fma(total.sums[i][j][q], 0.0f, zero);
    local uint *failures = (local uint *)ring;
    if (get_local_id(0) == 0) *failures = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (zero != 0 || least < 2 * LEAST_IN_PARTS) atomic_inc(failures);
    barrier(CLK_LOCAL_MEM_FENCE);
    bool has_failed = *failures;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (has_failed) sweep(ARGUMENTS, &total, ring, at, top, left, true, exchange);
#endif

    // The sums pass through local memory, so that neighbouring lanes store neighbouring vectors.
    local matrix_sum *mine = (local matrix_sum *)ring + warp * 16 * RESULT_PITCH;
    const uint vectors = 8 * ACROSS / RESULT_LANES;
    _Pragma("nounroll") for (int strip = 0; strip < DOWN; strip++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH_ACROSS EACH_QUARTER
            mine[(q / 2 * 8 + lane / 4) * RESULT_PITCH + 8 * j + lane % 4 * 2 + q % 2] = total.sums[0][j][q];
        // Strips move up to the first, since a variable index would put the patch in memory.
        EACH_DOWN EACH_ACROSS EACH_QUARTER total.sums[i][j][q] = total.sums[min(i + 1, DOWN - 1)][j][q];
        barrier(CLK_LOCAL_MEM_FENCE);
        _Pragma("unroll 2") for (uint n = lane; n < 16 * vectors; n += 32) {
            uint down = n / vectors, across = n % vectors * RESULT_LANES;
            result_v sums = *(local const result_v *)(mine + down * RESULT_PITCH + across);
            finish(ARGUMENTS, at, top + 16 * strip + down, left + across, sums);
        }
    }
}
