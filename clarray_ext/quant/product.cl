// out[b, n] = sum over k of x[b, k] * weight(n, k), decoding each weight once for BATCH rows of x.
//
// A work-item takes 32 consecutive weights, which is one 16-byte load of 4-bit codes, from each of ROWS
// rows. On a GPU a TEAM of them covers a tile of columns, and all teams of a group share that tile of x
// through local memory. On a CPU a work-item walks whole rows alone.

#define PARTS (32 / LANES)
#define EACH_OF(name, count) UNROLL for (int name = 0; name < (count); name++)

// `code - zero`, exactly, without the conversion unit, which is several times slower than the adder: the
// code goes into the mantissa of a power of two. Odd lanes use bits 8 and up, where their bytes already lie.
INLINE float$N difference(uint$N code, float zero) {
#if IS_CPU
    return convert_float$N(as_int$N(code)) - zero;
#else
    float4 carrier = (float4)(0x1p23f, 0x1p15f, 0x1p23f, 0x1p15f);
    return as_float4(code << (uint4)(0, 8, 0, 8) | as_uint4(carrier)) - (carrier + zero);
#endif
}

#if TABLE
#define TABLE_PARAMETER local const float *table,
#define TABLE_ARGUMENT table,
#else
#define TABLE_PARAMETER
#define TABLE_ARGUMENT
#endif

// The weights from `within` on, of the 32 that start at `column`.
INLINE float$N weights(PARAMETERS, TABLE_PARAMETER index_t n, index_t column, uint within) {
    uindex_t chunk = first_chunk + n * row_chunks + (uindex_t)column / 32, block = chunk / (BLOCK / 32);
    uint j = (uint)(chunk % (BLOCK / 32)) * 32 | within;
    FIELDS
    uint$N code = CODE;
#if TABLE
    float4 level = (float4)(table[code.x], table[code.y], table[code.z], table[code.w]);
#elif defined(LEVEL)
    float$N level = LEVEL(code);
#else
    float$N level = difference(code ^ SIGN_BIT, SIGN_BIT + ZERO_POINT);
#endif
#ifdef OFFSET
    return fma(level, (float$N)(SCALE), (float$N)(OFFSET));
#else
    return level * (SCALE);
#endif
}

#if IS_CPU

KERNEL {
    index_t b = get_global_id(0) % batches * BATCH, n = get_global_id(0) / batches * ROWS;
    float16 sums[ROWS][BATCH];
    EACH_OF(r, ROWS) EACH_OF(m, BATCH) sums[r][m] = 0;
    for (index_t column = 0; column < length; column += 32) {
        EACH_OF(part, PARTS) {
            float16 x[BATCH];
            EACH_OF(m, BATCH) x[m] = a_load(min(b + m, batch - 1), column + part * LANES, true).v0;
            EACH_OF(r, ROWS) {
                float16 w = weights(ARGUMENTS, min(n + r, rows - 1), column, part * LANES);
                EACH_OF(m, BATCH) sums[r][m] = fma(w, x[m], sums[r][m]);
            }
        }
    }
    EACH_OF(r, ROWS) EACH_OF(m, BATCH) {
        float8 eight = sums[r][m].lo + sums[r][m].hi;
        float4 four = eight.lo + eight.hi;
        if (n + r < rows && b + m < batch)
            ((global float *)out)[(b + m) * batch_step + (n + r) * row_step] = (four.x + four.y) + (four.z + four.w);
    }
}

#else

#define TEAMS (GROUP_SIZE / TEAM)
#define PITCH (TEAM + 1)  // keeps both the writes and the reads of a tile on distinct banks
#define TILE_VECTORS (BATCH * PARTS * PITCH)
#define SUM_VECTORS (TEAMS * ROWS * BATCH * PITCH / 4 + 1)

KERNEL {
    local float4 shared[TILE_VECTORS > SUM_VECTORS ? TILE_VECTORS : SUM_VECTORS];
    uint me = get_local_id(0), member = me % TEAM, team = me / TEAM;
    index_t b = get_group_id(0) % batches * BATCH, first_row = get_group_id(0) / batches * (TEAMS * ROWS);
#if TABLE
    local float table[16];
    if (me < 4) vstore4(LEVEL(4 * me + (uint4)COUNT_4), me, table);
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
            EACH_OF(part, PARTS) {
                float4 x[BATCH];
                EACH_OF(m, BATCH) x[m] = shared[(m * PARTS + part) * PITCH + member];
                EACH_OF(r, ROWS) {
                    index_t n = min(first_row + (index_t)team * ROWS + r, rows - 1);
                    float4 w = weights(ARGUMENTS, TABLE_ARGUMENT n, column, part * LANES);
                    EACH_OF(m, BATCH)
                        sums[r][m] = fma(w.w, x[m].w, fma(w.z, x[m].z, fma(w.y, x[m].y, fma(w.x, x[m].x, sums[r][m]))));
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
