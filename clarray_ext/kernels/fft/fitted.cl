// Fourier transforms of tiles of one length on a GPU, whose work-items hold the points in registers.
// Local memory only exchanges them between passes. With LOADS_DIRECTLY the first pass reads its points
// straight from the loader, and with STORES_DIRECTLY the last hands them straight to the epilogue.

#define COUNT(r) (width * points / r)
#define EACH_BUTTERFLY(r) \
    UNROLL for (int t = 0, j = get_local_id(0); t * GROUP_SIZE < COUNT(r); t++, j += GROUP_SIZE) \
        if ((t + 1) * GROUP_SIZE <= COUNT(r) || j < COUNT(r))
#define EACH_POINT(r) EACH_BUTTERFLY(r) UNROLL for (int q = 0, at = t * r; q < r; q++, at++)

// The slot `step` further on. Where the gaps fall alike for every i, that is a constant offset.
#define BEYOND(i, step) ((step) % (1 << GAP_BITS) ? SPREAD((i) + (step)) : SPREAD(i) + SPREAD(step))
#define SOURCE(r) BEYOND(j, q * COUNT(r))
#define TARGET(r) BEYOND(j + (r - 1) * span * QUOTIENT(j, span), q * span)

// Loading every twiddle would move as much as the data. Most are products of two others, at one more rounding.
INLINE PAIR product(PAIR a, PAIR b) { return (PAIR)(fma(a.x, b.x, a.y * -b.y), fma(a.x, b.y, a.y * b.x)); }
#define COMPOSED_TWIDDLE(r, k) (k < 4 || k % 4 == 0 ? TWIDDLE(r, k) : product(TWIDDLE(r, k % 4), TWIDDLE(r, k / 4 * 4)))

#define PASS(r) \
    blocks /= r; \
    EACH_BUTTERFLY(r) { \
        int p = QUOTIENT(j, span); \
        BUTTERFLY(r, re + t * r, im + t * r, COMPOSED_TWIDDLE) \
    }

#define READ_TILE(r) EACH_POINT(r) GET(tile, SOURCE(r), re[at], im[at])
#define WRITE_TILE(r) \
    if (span > width || !LOADS_DIRECTLY) SYNC \
    EACH_POINT(r) PUT(tile, TARGET(r), re[at], im[at]) \
    SYNC

#if IN_HALVES
#define EXCHANGE_PART(r, next, part) \
    EACH_POINT(r) tile[TARGET(r)] = part[at]; \
    SYNC \
    EACH_POINT(next) part[at] = tile[SOURCE(next)];
#define EXCHANGE(r, next) if (span > width) SYNC EXCHANGE_PART(r, next, re) SYNC EXCHANGE_PART(r, next, im) NEXT_PASS(r)
#else
#define EXCHANGE(r, next) WRITE_TILE(r) READ_TILE(next) NEXT_PASS(r)
#endif

// All of a butterfly's epilogues come before any store, which their loads could not pass.
#define PLACE(q) (index_t)(QUOTIENT(j, width) + q * (points / LAST))
#define EVALUATE(q) b_values values##q = evaluate( \
    ARGUMENTS, row, TRUNCATES ? min(PLACE(q), wanted - 1) : PLACE(q), true, re[t * LAST + q], im[t * LAST + q]);
#define STORE(q) if (!TRUNCATES || PLACE(q) < wanted) store(ARGUMENTS, row, PLACE(q), true, values##q);

KERNEL {
    DECLARE_RESULT
#if IN_HALVES
    local real_t tile[SPREAD(width * points)];
#else
    local PAIR tile[SPREAD(width * points)];
#endif
    index_t first = (index_t)get_group_id(0) * width;
    real_t re[HELD], im[HELD], unused;
#if LOADS_DIRECTLY
    EACH_POINT(FIRST) {
        index_t row = first + (uint)j % width, point = QUOTIENT(j, width) + q * (points / FIRST);
        fetch(ARGUMENTS, row, FROM_REAL ? 2 * point : point, true, re + at, im + at);
        if (FROM_REAL) fetch(ARGUMENTS, row, 2 * point + 1, true, im + at, &unused);
    }
#else
    fill_tile(ARGUMENTS, tile, first);
    READ_TILE(FIRST)
#endif
    global const PAIR *roots = FIRST_ROOTS;
    int span = width, blocks = points;
    PASSES
#if STORES_DIRECTLY
    EACH_BUTTERFLY(LAST) {
        index_t row = first + (uint)j % width;
        if (row < rows) { EACH_OUTPUT(EVALUATE) EACH_OUTPUT(STORE) }
    }
#else
    WRITE_TILE(LAST)
    empty_tile(ARGUMENTS, tile, first);
#endif
}
