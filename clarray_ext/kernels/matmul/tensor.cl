// The matrix product on matrix instructions. See tiles.cl, and codegen/vendor/matrices.cl.
//
// Operands pass through a ring of STAGES stages in local memory, in chunks of 16 bytes, and each warp keeps
// DOWN x ACROSS tiles of 16 x 8 sums. A_COPIED, B_COPIED: that operand is plain memory, and skips the registers.
//
// IN_PARTS: a float32 is the sum of a high and a low part of 11 bits each, and three products of parts give it
// full precision. That fails for infinities and at both ends of the range, so a work-group that has met any
// starts again with multiply-adds.

#define ITEM (16 / LANES)
#define STEPS (DEPTH * ITEM / (8 * (int)sizeof(matrix_word)))
#define WARPS_ACROSS (WIDTH / (8 * ACROSS))
#define COPIED(which) ((which) ? B_COPIED : A_COPIED)
#define ROW_CHUNKS(which) ((ALONG(which) ? DEPTH : SIDE(which)) / LANES)
#define BY_ELEMENT(which) (ITEM == 8 || (ITEM == 4 && !ALONG(which)))
#define STAGE_CHUNKS (SLOTS(A) + SLOTS(B))
#define RESULT_PITCH (8 * ACROSS + 8)
#define RESULT_CHUNKS (GROUP_SIZE / 32 * RESULT_PITCH * (int)sizeof(matrix_sum))
#define EACH_DOWN UNROLL_TILES for (int i = 0; i < DOWN; i++)
#define EACH_ACROSS UNROLL_TILES for (int j = 0; j < ACROSS; j++)
#define EACH_STEP UNROLL_TILES for (int step = 0; step < STEPS; step++)
#define EACH_QUARTER UNROLL for (int q = 0; q < 4; q++)
#define LEAST_IN_PARTS 0x0c000000u  // the bits of 2^-103, below which a low part may be subnormal

typedef struct { matrix_sum sums[DOWN][ACROSS][4]; } patch;

// Chunks change places within their row, so that the rows which a warp reads together lie in different banks.
INLINE uint chunk_at(bool which, uint row, uint chunk) {
    const uint n = ROW_CHUNKS(which);
    uint turn = BY_ELEMENT(which) ? (n >= 8 ? row % 4 * 2 : row & 2) : n >= 8 ? row % 8 : row * n / 8 % n;
    return which * SLOTS(A) + row * n + (chunk ^ turn);
}

INLINE uint slot_at(bool which, uint slot) {
    return chunk_at(which, slot / ROW_CHUNKS(which), slot % ROW_CHUNKS(which));
}

INLINE matrix_word element(local const uint4 *stage, bool which, uint i, uint k) {
    uint slow = ALONG(which) ? i : k, fast = ALONG(which) ? k : i;
    return ((local const matrix_word *)(stage + chunk_at(which, slow, fast / LANES)))[fast % LANES];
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

// The instruction truncates its sums. So it adds up only one stage, small terms first.
INLINE void accumulate(patch *total, local const uint4 *stage, uint top, uint left, local matrix_word *exchange) {
    uint b[STEPS][2 * ACROSS], b_low[STEPS][2 * ACROSS];
    EACH_STEP EACH_ACROSS if (j % 2 == 0) {
        load_rows(b[step] + 2 * j, stage, B, left + 8 * j, step, exchange);
        split(b[step] + 2 * j, b_low[step] + 2 * j);
    }
    EACH_DOWN {
        uint a[STEPS][4], a_low[STEPS][4];
        float part[ACROSS][4] = {{0}};
        EACH_STEP {
            load_rows(a[step], stage, A, top + 16 * i, step, exchange);
            split(a[step], a_low[step]);
            EACH_ACROSS multiply_tiles(part[j], a_low[step], b[step] + 2 * j, exchange);
            EACH_ACROSS multiply_tiles(part[j], a[step], b_low[step] + 2 * j, exchange);
        }
        EACH_STEP EACH_ACROSS multiply_tiles(part[j], a[step], b[step] + 2 * j, exchange);
        EACH_ACROSS EACH_QUARTER total->sums[i][j][q] += part[j][q];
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
INLINE uint least_in(local const uint4 *stage, uint least) {
    UNROLL for (uint n = 0; n < (STAGE_CHUNKS + GROUP_SIZE - 1) / GROUP_SIZE; n++) {
        uint slot = n * GROUP_SIZE + get_local_id(0);
        uint4 x = stage[STAGE_CHUNKS % GROUP_SIZE ? slot % STAGE_CHUNKS : slot] * 2 - 1;
        least = min(min(least, min(x.x, x.y)), min(x.z, x.w));
    }
    return least;
}
#else
INLINE void accumulate(patch *total, local const uint4 *stage, uint top, uint left, local matrix_word *exchange) {
    EACH_STEP {
        matrix_word a[DOWN][4], b[2 * ACROSS];
        EACH_ACROSS if (j % 2 == 0) load_rows(b + 2 * j, stage, B, left + 8 * j, step, exchange);
        EACH_DOWN load_rows(a[i], stage, A, top + 16 * i, step, exchange);
        EACH_DOWN EACH_ACROSS multiply_tiles(total->sums[i][j], a[i], b + 2 * j, exchange);
    }
}
#endif

INLINE uint4 start_fetch(PARAMETERS, local uint4 *stage, bool which, job at, index_t k, uint slot) {
    if (!COPIED(which)) return as_uint4(fetch(ARGUMENTS, which, at, k, slot));
    source from = find_source(ARGUMENTS, which, at, k, slot);
    global const uchar *address = which ? b_address(at.batch, from.slow, from.fast) : a_address(at.batch, from.slow, from.fast);
    copy_later(stage + slot_at(which, slot), address, from.inside * ITEM);
    return 0;
}

// Returns what `least_in` found.
INLINE uint sweep(PARAMETERS, patch *total, local uint4 *ring, job at, uint top, uint left, bool plainly, local matrix_word *exchange) {
    uint least = UINT_MAX, filling = 0;
    EACH_DOWN EACH_ACROSS EACH_QUARTER total->sums[i][j][q] = 0;
    _Pragma("nounroll") for (index_t k = at.begin; k < at.end + (STAGES - 1) * DEPTH; k += DEPTH) {
        local uint4 *next = ring + filling * STAGE_CHUNKS;
        filling = filling == STAGES - 1 ? 0 : filling + 1;
        local const uint4 *oldest = ring + filling * STAGE_CHUNKS;
        uint4 next_a[MY_SLOTS(A)], next_b[MY_SLOTS(B)];
        AWAIT_COPIES(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH_SLOT(A) next_a[n] = start_fetch(ARGUMENTS, next, A, at, k, slot);
        EACH_SLOT(B) next_b[n] = start_fetch(ARGUMENTS, next, B, at, k, slot);
        end_copies();
        if (k >= at.begin + (STAGES - 1) * DEPTH) {
#if IN_PARTS
            least = least_in(oldest, least);
            if (plainly) accumulate_plainly(total, oldest, top, left);
            else
#endif
            accumulate(total, oldest, top, left, exchange);
        }
        if (!A_COPIED) { EACH_SLOT(A) next[slot_at(A, slot)] = next_a[n]; }
        if (!B_COPIED) { EACH_SLOT(B) next[slot_at(B, slot)] = next_b[n]; }
    }
    AWAIT_COPIES(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    return least;
}

KERNEL {
    DECLARE_LOCALS
    DECLARE_EXCHANGE;
    local uint4 ring[STAGES * STAGE_CHUNKS > RESULT_CHUNKS ? STAGES * STAGE_CHUNKS : RESULT_CHUNKS] __attribute__((aligned(128)));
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
    if (*failures) sweep(ARGUMENTS, &total, ring, at, top, left, true, exchange);
#endif

    // The sums pass through local memory, so that neighbouring lanes store neighbouring vectors.
    local matrix_sum *mine = (local matrix_sum *)ring + warp * 16 * RESULT_PITCH;
    const uint vectors = 8 * ACROSS / RESULT_LANES;
    _Pragma("nounroll") for (int strip = 0; strip < DOWN; strip++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH_DOWN if (i == strip) {
            EACH_ACROSS EACH_QUARTER
                mine[(q / 2 * 8 + lane / 4) * RESULT_PITCH + 8 * j + lane % 4 * 2 + q % 2] = total.sums[i][j][q];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        _Pragma("unroll 2") for (uint n = lane; n < 16 * vectors; n += 32) {
            uint down = n / vectors, across = n % vectors * RESULT_LANES;
            result_v sums = *(local const result_v *)(mine + down * RESULT_PITCH + across);
            finish(ARGUMENTS, at, top + 16 * strip + down, left + across, sums);
        }
    }
}
