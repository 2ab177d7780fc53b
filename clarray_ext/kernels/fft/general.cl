// Fourier transforms of tiles of any length, which pass back and forth between two copies of the tile.

#define EACH_ITEM(i, count) for (int i = get_local_id(0); i < (count); i += GROUP_SIZE)

#define PASS(r) \
    EACH_ITEM(j, count) { \
        int p = QUOTIENT(j, span), place = j + (r - 1) * span * p; \
        real_v re[r], im[r]; \
        UNROLL for (int q = 0; q < r; q++) GET(from, j + q * count, re[q], im[q]) \
        BUTTERFLY(r, re, im, TWIDDLE) \
        UNROLL for (int k = 0; k < r; k++) PUT(to, place + k * span, re[k], im[k]) \
    }

// For a prime that has no butterfly. Outputs k and -k share their cosine terms, and have opposite sine terms.
INLINE void odd_pass(TILE from, TILE to, global const PAIR *roots, int r, int span, int blocks) {
    int count = span * blocks, pairs = r / 2 + 1;
    EACH_ITEM(i, count * pairs) {
        int k = QUOTIENT(i, IS_CPU ? pairs : count), j = i - k * (IS_CPU ? pairs : count);
        if (IS_CPU) { int other = k; k = j; j = other; }  // it stays with one butterfly's inputs
        int p = QUOTIENT(j, span), place = j + (r - 1) * span * p;
        real_v cos_re, cos_im, sin_re = 0, sin_im = 0, a_re, a_im, b_re, b_im;
        GET(from, j, cos_re, cos_im)
        for (int q = 1, exponent = k; q < pairs; q++, exponent += exponent + k < r ? k : k - r) {
            GET(from, j + q * count, a_re, a_im)
            GET(from, j + (r - q) * count, b_re, b_im)
            PAIR root = roots[exponent];
            cos_re = fma(a_re + b_re, (real_v)root.x, cos_re);
            cos_im = fma(a_im + b_im, (real_v)root.x, cos_im);
            sin_re = fma(b_im - a_im, (real_v)root.y, sin_re);
            sin_im = fma(a_re - b_re, (real_v)root.y, sin_im);
        }
        a_re = cos_re + sin_re, a_im = cos_im + sin_im, b_re = cos_re - sin_re, b_im = cos_im - sin_im;
        if (k) {
            rotate_by(&a_re, &a_im, TWIDDLE(r, k));
            rotate_by(&b_re, &b_im, TWIDDLE(r, r - k));
            PUT(to, place + (r - k) * span, b_re, b_im)
        }
        PUT(to, place + k * span, a_re, a_im)
    }
}

INLINE void transform_tile(PARAMETERS, TILE from, TILE to, index_t first) {
    fill_tile(ARGUMENTS, from, first);
    global const PAIR *roots = FIRST_ROOTS;
    int span = width, blocks = points;
    for (ulong radices = RADICES; radices; radices >>= 7) {
        int radix = radices & 127;
        blocks /= radix;
        int count = span * blocks;
        switch (radix) {
            CASES
            default: odd_pass(from, to, roots, radix, span, blocks);
        }
        SYNC
        NEXT_PASS(radix)
        TILE done = to;
        to = from;
        from = done;
    }
#if INTERLEAVED
    join_lanes(ARGUMENTS, from, first, roots);
#else
    empty_tile(ARGUMENTS, from, first);
#endif
}

KERNEL {
    DECLARE_RESULT
#if IS_CPU
    TILE tile = (TILE)((global real_t *)SCRATCH + get_global_id(0) * pitch);
    index_t first = get_global_id(0) * share;
    for (index_t last = min(first + share, rows); first < last; first += INTERLEAVED ? 1 : LANES)
        transform_tile(ARGUMENTS, tile, tile + 2 * (points + LANES), first);
#else
    local PAIR tiles[2 * SLOTS];
    transform_tile(ARGUMENTS, tiles, tiles + SLOTS, (index_t)get_group_id(0) * width);
#endif
}
