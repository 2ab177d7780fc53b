// Attention on matrix instructions. See problem.cl, and codegen/vendor/matrices.cl.
//
// A warp keeps DOWN strips of 16 queries in registers, with their sums. A tile's values arrive in local memory while
// its scores are found, and the next tile's keys while the values are added up. Rows there have a spare chunk of 16
// bytes, so that neighbours lie in different banks. K_COPIED, V_COPIED: that operand skips the registers.
//
// IN_PARTS: a float32 is a high part and a low part, and three products of parts give it full precision.

#define KEY_PITCH (KEY_CHUNKS + 1)
#define VALUE_PITCH (VALUE_CHUNKS + 1)
#define STEPS (KEY_CHUNKS / 2)
#define ACROSS (VALUE_CHUNKS * LANES / 8)
#define PARTS (1 + IN_PARTS)
#define EACH_TILE(i, count, step) UNROLL_TILES for (int i = 0; i < (count); i += (step))
#define EACH_STRIP EACH_TILE(i, DOWN, 1)
#define EACH_QUARTER UNROLL for (int q = 0; q < 4; q++)
#define EACH_HALF UNROLL for (int h = 0; h < 2; h++)
#define EACH_SLOT(count) UNROLL_TILES for (uint n = 0, slot = get_local_id(0); n < ((count) + GROUP_SIZE - 1) / GROUP_SIZE; n++, slot += GROUP_SIZE) \
    if ((count) % GROUP_SIZE == 0 || slot < (count))
// Scores are kept in base 2, unless an added mask might overflow there.
#define TO_BASE (MASK_IS_ADDED ? 1 : M_LOG2E_F)
#define POWER(x) quick_exp2((x) * (MASK_IS_ADDED ? M_LOG2E_F : 1))

// A lane's two rows of a strip.
typedef struct { float2 rows; } peaks;
INLINE peaks higher(peaks x, peaks y) { x.rows = fmax(x.rows, y.rows); return x; }
INLINE float2 plus(float2 x, float2 y) { return x + y; }
DEFINE_COLLECTIVES(peaks, higher)
DEFINE_COLLECTIVES(float2, plus)

INLINE void start_tile(PARAMETERS, local uint4 *tile, bool of_values, job at, index_t first, index_t end) {
    const uint chunks = of_values ? VALUE_CHUNKS : KEY_CHUNKS;
    EACH_SLOT(TILE * chunks) {
        index_t key = first + slot / chunks, column = slot % chunks * LANES;
        local uint4 *to = tile + slot + slot / chunks;
        if (of_values ? V_COPIED : K_COPIED) {
            bool inside = key < end && (EXACT || column < (of_values ? value_depth : depth));
            copy_later(to, of_values ? v_address(at.matrix, key, column) : k_address(at.matrix, key, column), 16 * inside);
        } else {
            staged_v values = 0;
            if (key < end) values = of_values ? fetch_value(ARGUMENTS, at.matrix, key, column) : fetch_key(ARGUMENTS, at.matrix, key, column);
            *to = as_uint4(values);
        }
    }
    end_copies();
}

#if IN_PARTS
#define HIGH_BITS 0xffffe000
INLINE uint low_part(uint whole, uint high) { return as_uint(as_float(whole) - as_float(high & HIGH_BITS)); }

// The instruction ignores the low bits, so a key or a value is its own high part. The other factor is rounded, so
// that the product of the low parts, which is left out, has no bias.
INLINE void split(uint parts[PARTS][4]) {
    EACH_QUARTER {
        uint high = (parts[0][q] + 0x1000) & HIGH_BITS;
        parts[1][q] = low_part(parts[0][q], high);
        parts[0][q] = high;
    }
}

INLINE void multiply(float *large, float *small, uint a[PARTS][4], uint b0, uint b1, local uint *exchange) {
    uint b[2] = {b0, b1}, low[2] = {low_part(b0, b0), low_part(b1, b1)};
    multiply_tiles(small, a[1], b, exchange);
    multiply_tiles(small, a[0], low, exchange);
    multiply_tiles(large, a[0], b, exchange);
}

// Keys are taken in the order in which the scores lie in the lanes, and columns so that a lane reads four together.
// The instruction truncates its sums, so it adds up only one tile.
#define RUN 4
#define COLUMN(j, q) ((j) * 8 + (lane % 4 * 2 + (q) % 2) * 4)
INLINE void add_values(float totals[DOWN][ACROSS][4], float weights[DOWN][TILE / 8][4], float2 *fading, local const uint4 *tile, local uint *exchange) {
    uint lane = get_local_id(0) % 32;
    float part[DOWN][ACROSS][4] = {{{0}}};
    EACH_TILE(k, TILE / 8, 1) {
        uint a[DOWN][PARTS][4];
        EACH_STRIP {
            EACH_QUARTER a[i][0][q] = as_uint(weights[i][k][q % 2 * 2 + q / 2]);
            split(a[i]);
        }
        EACH_TILE(j, ACROSS, 4) {
            uint b[2][4];
            EACH_HALF vstore4(tile[(8 * k + lane % 4 * 2 + h) * VALUE_PITCH + 2 * j + lane / 4], 0, b[h]);
            EACH_STRIP EACH_TILE(n, 4, 1) multiply(part[i][j + n], part[i][j + n], a[i], b[0][n], b[1][n], exchange);
        }
    }
    EACH_STRIP EACH_TILE(j, ACROSS, 1) EACH_QUARTER totals[i][j][q] = fma(totals[i][j][q], q / 2 ? fading[i].y : fading[i].x, part[i][j][q]);
}
#define RESULTS(totals, j, q) (float4)(totals[j][q], totals[j + 1][q], totals[j + 2][q], totals[j + 3][q])

#else
INLINE void split(uint parts[PARTS][4]) {}

INLINE void multiply(float *large, float *small, uint a[PARTS][4], uint b0, uint b1, local uint *exchange) {
    uint b[2] = {b0, b1};
    multiply_tiles(large, a[0], b, exchange);
}

// A weight is at most 1, and if it is NaN so is its row's sum. So bfloat16 needs only the simplest rounding.
INLINE uint as_word(float first, float second) {
    if (NUMBER(MATRIX_A) == MATRIX_bf16) return (as_uint(first) + 0x8000) >> 16 | ((as_uint(second) + 0x8000) & 0xffff0000);
    return as_uint(to_bits((float2)(first, second)));
}

#define RUN 2
#define COLUMN(j, q) ((j) * 8 + lane % 4 * 2)
INLINE void add_values(float totals[DOWN][ACROSS][4], float weights[DOWN][TILE / 8][4], float2 *fading, local const uint4 *tile, local uint *exchange) {
    uint lane = get_local_id(0) % 32;
    EACH_STRIP EACH_TILE(j, ACROSS, 1) EACH_QUARTER totals[i][j][q] *= q / 2 ? fading[i].y : fading[i].x;
    EACH_TILE(k, TILE / 8, 2) {
        uint a[DOWN][4], b[4];
        EACH_STRIP EACH_QUARTER a[i][q] = as_word(weights[i][k + q / 2][q % 2 * 2], weights[i][k + q / 2][q % 2 * 2 + 1]);
        EACH_TILE(j, ACROSS, 2) {
            load_squares(b, tile + (8 * k + lane % 16) * VALUE_PITCH + j + lane / 16, true, exchange);
            EACH_STRIP EACH_TILE(n, 2, 1) multiply_tiles(totals[i][j + n], a[i], b + 2 * n, exchange);
        }
    }
}
#define RESULTS(totals, j, q) (float2)(totals[j][q], totals[j][q + 1])
#endif

INLINE void find_scores(float scores[DOWN][TILE / 8][4], uint asked[DOWN][STEPS][PARTS][4], local const uint4 *tile, local uint *exchange) {
    uint lane = get_local_id(0) % 32;
    EACH_TILE(k, TILE / 8, 2) {
        float large[DOWN][2][4] = {{{0}}}, small[DOWN][2][4] = {{{0}}};
        EACH_TILE(step, STEPS, 1) {
            uint b[4];
            load_squares(b, tile + (8 * k + lane / 16 * 8 + lane % 8) * KEY_PITCH + 2 * step + lane / 8 % 2, false, exchange);
            EACH_STRIP EACH_TILE(n, 2, 1) multiply(large[i][n], small[i][n], asked[i][step], b[2 * n], b[2 * n + 1], exchange);
        }
        EACH_STRIP EACH_HALF EACH_QUARTER scores[i][k + h][q] = IN_PARTS ? large[i][h][q] + small[i][h][q] : large[i][h][q];
    }
}

KERNEL {
    DECLARE_LOCALS
    DECLARE_EXCHANGE;
    DECLARE_SHARED(float2, shared);
    local uint4 keys[LOCAL_CHUNKS] __attribute__((aligned(128)));
    local uint4 *values = keys + TILE * KEY_PITCH;
    uint lane = get_local_id(0) % 32, top = get_local_id(0) / 32 * 16 * DOWN;
    job at = find_job(ARGUMENTS);

    EACH_SLOT(HEIGHT * KEY_CHUNKS) {
        query mine = find_query(ARGUMENTS, at, slot / KEY_CHUNKS);
        keys[slot + slot / KEY_CHUNKS] = as_uint4(fetch_query(ARGUMENTS, mine.head, mine.time, slot % KEY_CHUNKS * LANES));
    }
    SYNC();
    uint asked[DOWN][STEPS][PARTS][4];
    EACH_STRIP EACH_TILE(step, STEPS, 1) {
        load_squares(asked[i][step][0], keys + (top + 16 * i + lane % 16) * KEY_PITCH + 2 * step + lane / 16, false, exchange);
        split(asked[i][step]);
    }
    SYNC();

    float totals[DOWN][ACROSS][4] = {{{0}}}, factor = scale * TO_BASE;
    float2 peak[DOWN], weight[DOWN], fading[DOWN];
    EACH_STRIP { peak[i] = -INFINITY; weight[i] = 0; }
    index_t seen_by_all = find_query(ARGUMENTS, at, 0).sees, end = find_query(ARGUMENTS, at, HEIGHT - 1).sees;
    start_tile(ARGUMENTS, keys, false, at, 0, end);
    _Pragma("nounroll") for (index_t first = 0; first < end; first += TILE) {
        AWAIT_COPIES(0);
        SYNC();
        start_tile(ARGUMENTS, values, true, at, first, end);
        float scores[DOWN][TILE / 8][4];
        find_scores(scores, asked, keys, exchange);
        AWAIT_COPIES(0);
        SYNC();
        start_tile(ARGUMENTS, keys, false, at, first + TILE, end);

        EACH_STRIP EACH_TILE(k, TILE / 8, 1) EACH_QUARTER scores[i][k][q] *= factor;
        if (HAS_MASK || first + TILE > seen_by_all) {
            EACH_STRIP EACH_HALF {
                query mine = find_query(ARGUMENTS, at, top + 16 * i + 8 * h + lane / 4);
                EACH_TILE(k, TILE / 8, 1) EACH_TILE(n, 2, 1)
                    scores[i][k][2 * h + n] = masked(ARGUMENTS, scores[i][k][2 * h + n], mine, first + 8 * k + lane % 4 * 2 + n);
            }
        }
        EACH_STRIP {
            peaks highest = {peak[i]};
            EACH_TILE(k, TILE / 8, 1) EACH_HALF highest.rows = fmax(highest.rows, (float2)(scores[i][k][h], scores[i][k][2 + h]));
            highest = team_first(team_total(highest, (local peaks *)shared, 4, 1), (local peaks *)shared, 4);
            float2 level = LEVEL(highest.rows), added = 0;
            EACH_TILE(k, TILE / 8, 1) {
                EACH_QUARTER scores[i][k][q] = POWER(scores[i][k][q] - (q / 2 ? level.y : level.x));
                EACH_HALF added += (float2)(scores[i][k][h], scores[i][k][2 + h]);
            }
            fading[i] = (float2)(POWER(peak[i].x - level.x), POWER(peak[i].y - level.y));
            weight[i] = fma(weight[i], fading[i], added);
            peak[i] = highest.rows;
        }
        add_values(totals, scores, fading, values, exchange);
    }
    AWAIT_COPIES(0);

    EACH_STRIP {
        float2 sum = team_first(team_total(weight[i], shared, 4, 1), shared, 4), share = AVERAGE((float2)1, sum);
        EACH_TILE(q, 4, 4 / RUN) {
            uint row = top + 16 * i + q / 2 * 8 + lane / 4;
            index_t start = result_at(ARGUMENTS, find_query(ARGUMENTS, at, row), 0);
            EACH_TILE(j, ACROSS, IN_PARTS ? 4 : 1) {
                index_t column = COLUMN(j, q);
                if (at.top + row >= rows || column >= value_depth) continue;
                results_v found = RESULTS(totals[i], j, q) * (q / 2 ? share.y : share.x);
                float parts[RUN];
                results_unpack(found, parts);
                if (WHOLE) results_store_aligned(out, start + column, found);
                else UNROLL for (int n = 0; n < RUN; n++) if (column + n < value_depth) results_write(out, start + column + n, parts[n]);
            }
        }
    }
}
