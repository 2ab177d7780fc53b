// out[b, n] = sum over k of x[b, k] * weight(n, k), decoding each weight once for BATCH rows of x.
//
// A work-item takes 32 consecutive weights, which is one 16-byte load of 4-bit codes, from each of ROWS
// rows. On a GPU a TEAM of them covers a tile of columns, and all teams of a group share that tile of x
// through local memory. On a CPU a work-item walks whole rows alone.
//
// Parts of vectors are spelt by lanes, since Oclgrind takes a swizzle such as `.hi` for uninitialised.

#define EACH_OF(name, count) UNROLL for (int name = 0; name < (count); name++)

#if TABLE
#define TABLE_PARAMETER local const float *table,
#define TABLE_ARGUMENT table,
#define LOOK_UP(a, b, c, d) table[code.s##a], table[code.s##b], table[code.s##c], table[code.s##d]
#else
#define TABLE_PARAMETER
#define TABLE_ARGUMENT
#endif

typedef struct { float16 levels; float scale; } weights;  // their product

// Sixteen of the 32 weights from `column` on: `within` is 0 or 16. The compiler merges what the two share.
INLINE weights decode(PARAMETERS, TABLE_PARAMETER index_t n, index_t column, uint within) {
    uindex_t chunk = (index_t)first_chunk + n * row_chunks + (uindex_t)column / 32, block = chunk / (BLOCK / 32);
    uint start = chunk % (BLOCK / 32) * 32, j = start + within;
    FIELDS
    uint16 code = CODE;
    within = GROUP % 32 ? within : 0;
    j = start + within;
    weights w;
#if TABLE
    w.levels = (float16)(LOOK_UP(0, 1, 2, 3), LOOK_UP(4, 5, 6, 7), LOOK_UP(8, 9, a, b), LOOK_UP(c, d, e, f));
#elif defined(LEVEL)
    w.levels = LEVEL(code);
#else
    w.levels = convert_float16(as_int16(code ^ SIGN_BIT)) - (SIGN_BIT + ZERO_POINT);
#endif
    w.scale = SCALE;
#ifdef OFFSET
    w.levels = fma(w.levels, (float16)w.scale, (float16)(OFFSET));
    w.scale = 1;
#endif
    return w;
}

#if IS_CPU

KERNEL {
    index_t b = get_global_id(0) % batches * BATCH, n = get_global_id(0) / batches * ROWS;
    float16 sums[ROWS][BATCH];
    EACH_OF(r, ROWS) EACH_OF(m, BATCH) sums[r][m] = 0;
    for (index_t column = 0; column < length; column += 32) {
        EACH_OF(part, 2) {
            float16 x[BATCH];
            EACH_OF(m, BATCH) x[m] = a_load(min(b + m, batch - 1), column + part * 16, true).v0;
            EACH_OF(r, ROWS) {
                weights w = decode(ARGUMENTS, min(n + r, rows - 1), column, part * 16);
                EACH_OF(m, BATCH) sums[r][m] = fma(w.levels * w.scale, x[m], sums[r][m]);
            }
        }
    }
    EACH_OF(r, ROWS) EACH_OF(m, BATCH) {
        float16 v = sums[r][m];
        float8 eight = (float8)(v.s0, v.s1, v.s2, v.s3, v.s4, v.s5, v.s6, v.s7)
                     + (float8)(v.s8, v.s9, v.sa, v.sb, v.sc, v.sd, v.se, v.sf);
        float4 four = (float4)(eight.s0, eight.s1, eight.s2, eight.s3) + (float4)(eight.s4, eight.s5, eight.s6, eight.s7);
        if (n + r < rows && b + m < batch)
            ((global float *)out)[(b + m) * batch_step + (n + r) * row_step] = (four.x + four.y) + (four.z + four.w);
    }
}

#else

#define PARTS 8  // vectors of x for each work-item
#define TEAMS (GROUP_SIZE / TEAM)
#define PITCH (TEAM + 1)  // keeps both the writes and the reads of a tile on distinct banks
#define TILE_VECTORS (BATCH * PARTS * PITCH)
#define SUM_VECTORS (TEAMS * ROWS * BATCH * PITCH / 4 + 1)
#define EACH_PART(v) v.x, v.y, v.z, v.w

INLINE float dot16(float16 a, float16 b) {
#define PAIR(v, i, j) (float2)(v.s##i, v.s##j)
#define ADD(i, j) sum = fma(PAIR(a, i, j), PAIR(b, i, j), sum);
    float2 sum = PAIR(a, 0, 1) * PAIR(b, 0, 1);
    ADD(2, 3) ADD(4, 5) ADD(6, 7) ADD(8, 9) ADD(a, b) ADD(c, d) ADD(e, f)
    return sum.x + sum.y;
}

KERNEL {
    local float4 shared[TILE_VECTORS > SUM_VECTORS ? TILE_VECTORS : SUM_VECTORS];
    uint me = get_local_id(0), member = me % TEAM, team = me / TEAM;
    index_t b = get_group_id(0) % batches * BATCH, first_row = get_group_id(0) / batches * (TEAMS * ROWS);
#if TABLE
    local float table[16];
    if (me == 0) vstore16(LEVEL((uint16)COUNT_16), 0, table);
#endif
    float sums[ROWS][BATCH];
    EACH_OF(r, ROWS) EACH_OF(m, BATCH) sums[r][m] = 0;

    for (index_t tile = 0; tile < length; tile += 32 * TEAM) {
        EACH_OF(m, BATCH) EACH_OF(round, (PARTS * TEAM + GROUP_SIZE - 1) / GROUP_SIZE) {
            uint vector = round * GROUP_SIZE + me;
            index_t column = min(tile + (index_t)vector * 4, length - 4);
            float4 x = a_load(min(b + m, batch - 1), column, true).v0;
            if (vector < PARTS * TEAM) shared[(m * PARTS + vector % PARTS) * PITCH + vector / PARTS] = x;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        index_t column = tile + 32 * member;
        if (column < length) {
            EACH_OF(part, 2) {
                float16 x[BATCH];
                EACH_OF(m, BATCH) {
                    local const float4 *p = shared + (m * PARTS + part * 4) * PITCH + member;
                    float4 q0 = p[0], q1 = p[PITCH], q2 = p[2 * PITCH], q3 = p[3 * PITCH];
                    x[m] = (float16)(EACH_PART(q0), EACH_PART(q1), EACH_PART(q2), EACH_PART(q3));
                }
                EACH_OF(r, ROWS) {
                    index_t n = min(first_row + (index_t)team * ROWS + r, rows - 1);
                    weights w = decode(ARGUMENTS, TABLE_ARGUMENT n, column, part * 16);
                    EACH_OF(m, BATCH) sums[r][m] = fma(dot16(w.levels, x[m]), w.scale, sums[r][m]);
                }
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    local float *partial = (local float *)shared;
    EACH_OF(r, ROWS) EACH_OF(m, BATCH) partial[((team * ROWS + r) * BATCH + m) * PITCH + member] = sums[r][m];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint result = me; result < TEAMS * ROWS * BATCH; result += GROUP_SIZE) {
        float4 total = 0;
        EACH_OF(four, TEAM / 4) total += vload4(four, partial + result * PITCH);
        index_t n = first_row + result / BATCH, m = b + result % BATCH;
        if (n < rows && m < batch)
            ((global float *)out)[m * batch_step + n * row_step] = (total.x + total.y) + (total.z + total.w);
    }
}

#endif
