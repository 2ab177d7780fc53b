// out[b, n] = sum over k of x[b, k] * weight(n, k), decoding each weight once for BATCH rows of x.
//
// A work-item takes a chunk of 32 consecutive weights, which is one 16-byte load of 4-bit codes, from each of
// ROWS rows. On a GPU a TEAM of them covers a tile of columns, and all teams of a group share that tile of x
// through local memory. On a CPU a work-item walks whole rows alone, for ROUNDS times ROWS rows.
//
// Parts of vectors are spelt by lanes, since Oclgrind takes a swizzle such as `.hi` for uninitialised.

#define EACH_OF(name, count) UNROLL for (int name = 0; name < (count); name++)
#define POINT_AT_BLOCK(name, buffer, bytes) global const uchar *name = buffer + block * bytes;

// Half of a chunk. Each weight is (level(code) - zero_point) * scale + offset.
typedef struct { codes16 codes; float zero_point, scale, offset; } weights;

// The sixteen weights from `column + within` on. `column` is a multiple of STEP, which is a chunk, or else a
// whole block. `within` is a constant, so the compiler merges what the parts of a step share.
INLINE void fetch(PARAMETERS, index_t n, index_t column, uint within, weights *w) {
    uindex_t chunk = first_chunk + n * row_chunks + (uindex_t)column / 32;
    uindex_t block = chunk / (BLOCK / 32);
    uint start = STEP == BLOCK ? 0 : chunk % (BLOCK / 32) * 32, j = start + within;
    EACH_FIELD(POINT_AT_BLOCK)
    w->codes = CODE;
    within = GROUP % 32 ? within : within & -32;
    j = start + within;
    w->zero_point = ZERO_POINT, w->scale = SCALE, w->offset = OFFSET;
}

// The sum of row n of the weights and row b of x goes through the epilogue.
INLINE void finish(PARAMETERS, index_t b, index_t n, float sum) {
    index_t row = 0, i = b * batch_step + n * row_step;
    bool full = true;
    total = sum;
    if (b >= batch || n >= rows) return;
    c_values values = c_load(row, i, full);
    STORE_ALL
}

#if IS_CPU

// Asks memory for as much of a field as one step reads, from the chunk `later` on.
#define PREFETCH(name, buffer, bytes) \
    EACH_OF(line, (ROWS * STEP * bytes / BLOCK + 63) / 64) will_read(buffer + later * bytes / (BLOCK / 32) + 64 * line);

INLINE float16 levels(uint16 code, float zero_point) {
    return HAS_LEVELS ? level(code) : convert_float16(as_int16(code ^ SIGN_BIT)) - (SIGN_BIT + zero_point);
}

INLINE float16 scaled(float16 levels, const weights *w) {
    return HAS_OFFSET ? fma(levels, (float16)w->scale, (float16)w->offset) : levels * w->scale;
}

// With a TABLE, all sixteen possible weights are worked out, and both halves of the chunk pick from them.
INLINE float16 decode(const weights *w) {
    if (TABLE) return look_up(scaled(levels((uint16)COUNT_16, w->zero_point), w), w->codes);
    return scaled(levels(w->codes, w->zero_point), w);
}

INLINE float sum_of_lanes(float16 v) {
    float8 eight = (float8)(v.s0, v.s1, v.s2, v.s3, v.s4, v.s5, v.s6, v.s7)
                 + (float8)(v.s8, v.s9, v.sa, v.sb, v.sc, v.sd, v.se, v.sf);
    float4 four = (float4)(eight.s0, eight.s1, eight.s2, eight.s3) + (float4)(eight.s4, eight.s5, eight.s6, eight.s7);
    return (four.x + four.y) + (four.z + four.w);
}

KERNEL {
    DECLARE_LOCALS
    // Rows of x stay in the cache while the weights, which are the smaller, pass by.
    uindex_t item = get_global_id(0), row_groups = (rows + ROUNDS * ROWS - 1) / (ROUNDS * ROWS);
    index_t b = item / row_groups * BATCH, first_row = item % row_groups * (ROUNDS * ROWS);
    for (index_t n = first_row; n < min(first_row + ROUNDS * ROWS, rows); n += ROWS) {
        float16 sums[ROWS][BATCH];
        EACH_OF(r, ROWS) EACH_OF(m, BATCH) sums[r][m] = 0;
        for (index_t column = 0; column < length; column += STEP) {
            // Several short rows at a time defeat a CPU's own prefetcher. So later rows are asked for, in order.
            uindex_t later = first_chunk + (n + rows_ahead) * row_chunks + (uindex_t)column / 32 * ROWS;
            EACH_FIELD(PREFETCH)
            EACH_OF(part, STEP / 16) {
                float16 decoded[ROWS];
                EACH_OF(r, ROWS) {
                    weights w;
                    fetch(ARGUMENTS, min(n + r, rows - 1), column, part * 16, &w);
                    decoded[r] = decode(&w);
                }
                EACH_OF(m, BATCH) {
                    float16 x = a_load(min(b + m, batch - 1), column + part * 16, true).v0;
                    EACH_OF(r, ROWS) sums[r][m] = fma(decoded[r], x, sums[r][m]);
                }
            }
        }
        float results[ROWS * BATCH];
        EACH_OF(r, ROWS) EACH_OF(m, BATCH) results[m * ROWS + r] = sum_of_lanes(sums[r][m]);
        EACH_LANE(ROWS * BATCH) finish(ARGUMENTS, b + lane / ROWS, n + lane % ROWS, results[lane]);
    }
}

#else

#define PARTS 8  // vectors of x for each work-item
#define TEAMS (GROUP_SIZE / TEAM)
#define PITCH (TEAM + 1)  // keeps both the writes and the reads of a tile on distinct banks
#define STAGES ((PARTS * TEAM + GROUP_SIZE - 1) / GROUP_SIZE)
#define SUMS (ROWS * BATCH)
#define EACH_PART(v) v.x, v.y, v.z, v.w
#define LOOK_UP(a, b, c, d) table[code.s##a], table[code.s##b], table[code.s##c], table[code.s##d]

typedef struct { float of[SUMS]; } sums_t;
INLINE sums_t add_sums(sums_t a, sums_t b) {
    EACH_OF(k, SUMS) a.of[k] += b.of[k];
    return a;
}
DEFINE_COLLECTIVES(sums_t, add_sums)

INLINE float16 levels(local const float *table, const weights *w) {
    uint16 code = spread16(w->codes);
    if (TABLE) return (float16)(LOOK_UP(0, 1, 2, 3), LOOK_UP(4, 5, 6, 7), LOOK_UP(8, 9, a, b), LOOK_UP(c, d, e, f));
    if (HAS_LEVELS) return level(code);
    uint4 words = w->codes ^ SIGN_BIT * 0x01010101u;
    float zero = SIGN_BIT + w->zero_point;
    float4 a = bytes_less(words.x, zero), b = bytes_less(words.y, zero);
    float4 c = bytes_less(words.z, zero), d = bytes_less(words.w, zero);
    return (float16)(EACH_PART(a), EACH_PART(b), EACH_PART(c), EACH_PART(d));
}

INLINE float add_products(float sum, float16 a, float16 b) {
#define ADD(i, j, k, l) sum = fma(a.s##l, b.s##l, fma(a.s##k, b.s##k, fma(a.s##j, b.s##j, fma(a.s##i, b.s##i, sum))));
    ADD(0, 1, 2, 3) ADD(4, 5, 6, 7) ADD(8, 9, a, b) ADD(c, d, e, f)
    return sum;
}

KERNEL {
    DECLARE_LOCALS
    local union { float4 tile[BATCH * PARTS * PITCH]; sums_t sums[GROUP_SIZE]; } shared;
    local float table[16], results[TEAMS * SUMS];
    uint me = get_local_id(0), member = me % TEAM, team = me / TEAM;
    uindex_t group = get_group_id(0);
    index_t b = group % batches * BATCH, first_row = group / batches * (TEAMS * ROWS);
    if (TABLE && me == 0) vstore16(level((uint16)COUNT_16), 0, table);
    sums_t sums;
    EACH_OF(k, SUMS) sums.of[k] = 0;

    for (index_t tile = 0; tile < length; tile += 32 * TEAM) {
        // The weights set out first, so that they arrive while x is being shared.
        index_t column = tile + 32 * member;
        weights w[ROWS][2];
        EACH_OF(r, ROWS) EACH_OF(part, 2) {
            index_t n = min(first_row + (index_t)team * ROWS + r, rows - 1);
            fetch(ARGUMENTS, n, min(column, length - 32), part * 16, &w[r][part]);
        }
        EACH_OF(m, BATCH) EACH_OF(stage, STAGES) {
            uint vector = stage * GROUP_SIZE + me;
            float4 x = a_load(min(b + m, batch - 1), min(tile + (index_t)vector * 4, length - 4), true).v0;
            if (PARTS * TEAM % GROUP_SIZE == 0 || vector < PARTS * TEAM)
                shared.tile[(m * PARTS + vector % PARTS) * PITCH + vector / PARTS] = x;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (column < length) {
            EACH_OF(part, 2) {
                float16 x[BATCH];
                EACH_OF(m, BATCH) {
                    local const float4 *p = shared.tile + (m * PARTS + part * 4) * PITCH + member;
                    float4 q0 = p[0], q1 = p[PITCH], q2 = p[2 * PITCH], q3 = p[3 * PITCH];
                    x[m] = (float16)(EACH_PART(q0), EACH_PART(q1), EACH_PART(q2), EACH_PART(q3));
                }
                EACH_OF(r, ROWS) {
                    float16 v = levels(table, &w[r][part]);
                    float scale = w[r][part].scale;
                    if (HAS_OFFSET) v = fma(v, (float16)scale, (float16)w[r][part].offset);
                    EACH_OF(m, BATCH) {
                        float sum = sums.of[m * ROWS + r];
                        sums.of[m * ROWS + r] = HAS_OFFSET ? add_products(sum, v, x[m]) : fma(add_products(0, v, x[m]), scale, sum);
                    }
                }
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    sums = team_total(sums, shared.sums, TEAM, 1);
    if (member == 0) EACH_OF(k, SUMS) results[team * SUMS + k] = sums.of[k];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = me; k < TEAMS * SUMS; k += GROUP_SIZE)
        finish(ARGUMENTS, b + k % SUMS / ROWS, first_row + k / SUMS * ROWS + k % ROWS, results[k]);
}

#endif
