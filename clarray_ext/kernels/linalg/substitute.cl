// Forward substitution, in place in `b`, with the lower triangle of `a`. A work-group takes WIDTH columns of `b`.
// With UNIT, the diagonal is taken to be 1.

#define EACH_COLUMN UNROLL EACH(WIDTH)
#define LOAD_ROW(x, i) EACH_COLUMN x[lane] = GET(b, matrix, i, min(left + lane, columns - 1))
#define STORE_ROW(x, i) EACH_COLUMN if (left + lane < columns) SET(b, matrix, i, left + lane, x[lane])
#define INVERSE(i) (UNIT ? ONE : over(ONE, GET(a, matrix, i, i)))

KERNEL {
    index_t matrix = get_group_id(0) / parts, left = get_group_id(0) % parts * WIDTH;
    T x[WIDTH];
#if IS_CPU
    T solved[SIDE][WIDTH];
    for (int i = 0; i < rows; i++) {
        LOAD_ROW(x, i);
        for (int j = 0; j < i; j++) {
            T factor = GET(a, matrix, i, j);
            EACH_COLUMN x[lane] = minus_product(x[lane], factor, solved[j][lane]);
        }
        T inverse = INVERSE(i);
        EACH_COLUMN solved[i][lane] = UNIT ? x[lane] : times(x[lane], inverse);
        STORE_ROW(solved[i], i);
    }
#else
    // Each work-item has one row, and reads its part of the triangle AHEAD steps early.
    local T solved[2][WIDTH] __attribute__((aligned(16)));
    int me = get_local_id(0);
    bool is_live = me < rows;
    T inverse = is_live ? INVERSE(me) : ONE, factors[AHEAD], coming[AHEAD];
    EACH_COLUMN x[lane] = ZERO;
    if (is_live) LOAD_ROW(x, me);
#define READ_FROM(start) UNROLL EACH(AHEAD) coming[lane] = is_live && (start) + lane < me ? GET(a, matrix, me, (start) + lane) : ZERO
    READ_FROM(0);
    for (int start = 0; start < rows; start += AHEAD) {
        UNROLL EACH(AHEAD) factors[lane] = coming[lane];
        READ_FROM(start + AHEAD);
        UNROLL for (int k = 0; k < AHEAD; k++) {
            if (me == start + k) EACH_COLUMN solved[k % 2][lane] = x[lane] = UNIT ? x[lane] : times(x[lane], inverse);
            barrier(CLK_LOCAL_MEM_FENCE);
            if (me > start + k) EACH_COLUMN x[lane] = minus_product(x[lane], factors[k], solved[k % 2][lane]);
        }
    }
    if (is_live) STORE_ROW(x, me);
#endif
}
