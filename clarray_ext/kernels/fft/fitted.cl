// Fourier transforms of tiles of one length on a GPU, whose work-items hold the points in registers.
// Local memory only exchanges them between passes. With LOADS_DIRECTLY the first pass reads its points
// straight from the loader, and with STORES_DIRECTLY the last hands them straight to the epilogue.

// The slot `step` further on. Where the gaps fall alike for every i, that is a constant offset.
#define BEYOND(i, step) ((step) % 16 ? SPREAD((i) + (step)) : SPREAD(i) + SPREAD(step))

#define READ_TILE(r) UNROLL for (int q = 0; q < r; q++) GET(tile, BEYOND(j, q * COUNT(r)), re[t][q], im[t][q])
#define WRITE_TILE(r) \
    UNROLL for (int k = 0; k < r; k++) PUT(tile, BEYOND(j + (r - 1) * span * p, k * span), re[t][k], im[t][k])

#define READ_INPUT(r) \
    UNROLL for (int q = 0; q < r; q++) { \
        int at = QUOTIENT(j, width) + q * (points / r); \
        real_t unused; \
        fetch(ARGUMENTS, first + (uint)j % width, FROM_REAL ? 2 * at : at, true, &re[t][q], &im[t][q]); \
        if (FROM_REAL) fetch(ARGUMENTS, first + (uint)j % width, 2 * at + 1, true, &im[t][q], &unused); \
    }

// All of a butterfly's epilogues come before any store, which their loads could not pass.
#define PLACE(q) (QUOTIENT(j, width) + q * (span / width))
#define EVALUATE(q) b_values values##q = \
    evaluate(ARGUMENTS, row, TRUNCATES ? min((index_t)PLACE(q), wanted - 1) : PLACE(q), true, re[t][q], im[t][q]);
#define STORE(q) if (!TRUNCATES || PLACE(q) < wanted) { \
    b_values values = values##q; \
    index_t k = PLACE(q); \
    bool full = true; \
    STORE_ALL \
}
#define WRITE_OUTPUT(r) \
    index_t row = first + (uint)j % width; \
    if (row < rows) { EACH_OUTPUT(EVALUATE) EACH_OUTPUT(STORE) }

#define COUNT(r) (width * points / r)
#define ROUNDS(r) ((COUNT(r) + GROUP_SIZE - 1) / GROUP_SIZE)
#define EACH_BUTTERFLY(r) \
    UNROLL for (int t = 0, j = get_local_id(0); t < ROUNDS(r); t++, j += GROUP_SIZE) \
        if ((t + 1) * GROUP_SIZE <= COUNT(r) || j < COUNT(r))

#define PASS(r, READ, WRITE, reads_tile, writes_tile) { \
    real_t re[ROUNDS(r)][r], im[ROUNDS(r)][r]; \
    blocks /= r; \
    EACH_BUTTERFLY(r) { READ(r) } \
    if (reads_tile && writes_tile) SYNC \
    EACH_BUTTERFLY(r) { \
        int p = blocks > 1 ? QUOTIENT(j, span) : 0; \
        BUTTERFLY(r, re[t], im[t]) \
        WRITE(r) \
    } \
    if (writes_tile) SYNC \
    NEXT_PASS(r) \
}

KERNEL {
    DECLARE_LOCALS
    local PAIR tile[SPREAD(width * (points + FROM_REAL + TO_REAL))];
    index_t first = (index_t)get_group_id(0) * width;
#if !LOADS_DIRECTLY
    fill_tile(ARGUMENTS, tile, first);
#endif
    if (TO_REAL) untangle(ARGUMENTS, tile);
    global const PAIR *roots = FIRST_ROOTS;
    int span = width, blocks = points;
    PASSES
    if (FROM_REAL) untangle(ARGUMENTS, tile);
#if !STORES_DIRECTLY
    empty_tile(ARGUMENTS, tile, first);
#endif
}
