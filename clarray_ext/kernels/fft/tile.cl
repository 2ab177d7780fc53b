// What both Fourier kernels share: filling a tile, emptying it, and the step that halves a real transform.
//
// A tile is `width` rows of `points` complex numbers, with point j of row w in slot j * width + w. A GPU keeps
// it in local memory. On a CPU `width` is 1 and each number is a vector, whose LANES lanes are the rows.
// FROM_REAL reads pairs of reals as one point, and TO_REAL writes them so. Every transform is a forward one:
// an inverse conjugates its input with SIGN_IN, and its output with SCALE_IM.

#define INPUTS (FROM_REAL ? 2 * (int)points : (int)points + TO_REAL)

#if IS_CPU
#define TILE global real_v *
#define GET(tile, slot, x, y) { x = tile[2 * (slot)]; y = tile[2 * (slot) + 1]; }
#define PUT(tile, slot, x, y) { tile[2 * (slot)] = x; tile[2 * (slot) + 1] = y; }
#define REAL(tile, w, j) tile[j]
#define SYNC
#else
#define TILE local PAIR *
#define GET(tile, slot, x, y) { PAIR pair = tile[slot]; x = pair.s0; y = pair.s1; }
#define PUT(tile, slot, x, y) { tile[slot] = (PAIR)(x, y); }
#define REAL(tile, w, j) ((local real_t *)tile)[2 * SLOT(w, (j) >> 1) + ((j) & 1)]
#define SYNC barrier(CLK_LOCAL_MEM_FENCE);
#endif

// With PADDED, regular gaps spread strides that are powers of two over the banks.
#define SPREAD(i) ((i) + PADDED * ((i) >> GAP_BITS))
#define SLOT(w, j) SPREAD((j) * (int)width + (w))

#ifdef FITTED
#define QUOTIENT(i, divisor) (int)((uint)(i) / (uint)(divisor))
#else
// Exact for numbers as small as a tile's, and the reciprocal leaves the loop.
#define QUOTIENT(i, divisor) (int)(((i) + 0.5f) * (1.0f / (divisor)))
#endif

INLINE void rotate_by(real_v *re, real_v *im, PAIR root) {
    real_v x = *re, y = *im;
    *re = fma(x, (real_v)root.x, y * -root.y);
    *im = fma(y, (real_v)root.x, x * root.y);
}

// A loader's lanes run along its last index: ALONG the transform's axis, or across the rows.
#if LOADS_ALONG
#define LOAD(row, j, full) a_load(row, j, full).v0
#else
#define LOAD(row, j, full) a_load(j, row, full).v0
#endif

// Input j of a row, or zero past those that are given. It has no branch, so that a GPU's loads overlap.
INLINE void fetch(PARAMETERS, index_t row, index_t j, bool full, real_v *re, real_v *im) {
    bool is_padding = ZERO_FILLS && j >= given;
    row = min(row, rows - 1);
    j = is_padding ? given - 1 : j;
#if FROM_REAL
    real_v x = LOAD(row, j, full), y = 0;
#else
    complex_v z = LOAD(row, j, full);
    real_v x = z.re, y = z.im * SIGN_IN;
#endif
    *re = is_padding ? (real_v)0 : x;
    *im = is_padding ? (real_v)0 : y;
}

// The epilogue, for one output. Adding zero keeps a conjugate from turning 0 into -0.
INLINE b_values evaluate(PARAMETERS, index_t row, index_t k, bool full, real_v re, real_v im) {
    re *= SCALE_RE;
    im = fma(im, (real_v)SCALE_IM, (real_v)0);
#if TO_REAL
    result = re;
#else
    result.re = re, result.im = im;
#endif
    return STORES_ALONG ? b_load(row, k, full) : b_load(k, row, full);
}

INLINE void store(PARAMETERS, index_t row, index_t k, bool full, b_values values) { STORE_ALL }

#define EMIT(row, k, full, re, im) store(ARGUMENTS, row, k, full, evaluate(ARGUMENTS, row, k, full, re, im));

// Between the spectrum of 2 * points reals, and that of the complex numbers which their pairs make.
// It takes and gives the points k and points - k.
INLINE void untangle(PARAMETERS, int k, real_v *re, real_v *im) {
    if (TO_REAL) im[0] = k ? im[0] : (real_v)0, im[1] = k ? im[1] : (real_v)0;
    real_v even_re = re[0] + re[1], even_im = im[0] - im[1], odd_re = im[0] + im[1], odd_im = re[1] - re[0];
    rotate_by(&odd_re, &odd_im, ((global const PAIR *)TABLE)[k] * (TO_REAL ? -1 : 1));
    re[0] = even_re + odd_re, im[0] = even_im + odd_im;
    re[1] = even_re - odd_re, im[1] = odd_im - even_im;
}

#if FROM_REAL
#define PUT_INPUT(w, j, x, y) { REAL(tile, w, j) = x; }
#else
#define PUT_INPUT(w, j, x, y) PUT(tile, SLOT(w, j), x, y)
#endif
#if TO_REAL
#define DECLARE_RESULT real_v result = 0;
#define GET_OUTPUT(w, k, x, y) { x = REAL(tile, w, k); y = 0; }
#else
#define DECLARE_RESULT complex_v result = {0, 0};
#define GET_OUTPUT(w, k, x, y) GET(tile, SLOT(w, k), x, y)
#endif

#if IS_CPU

// EVEN and ODD list a vector's lanes one by one, since Oclgrind crashes on joined swizzles.
INLINE void transpose(real_v *v) {
    UNROLL for (int round = 1; round < LANES; round *= 2) {
        real_v t[LANES];
        UNROLL EACH(LANES / 2) {
            t[lane] = (real_v)(EVEN(v[2 * lane]), EVEN(v[2 * lane + 1]));
            t[lane + LANES / 2] = (real_v)(ODD(v[2 * lane]), ODD(v[2 * lane + 1]));
        }
        UNROLL EACH(LANES) v[lane] = t[lane];
    }
}

#if INTERLEAVED

// The tile is one row of LANES * points, and each lane holds every LANES-th element of it.
INLINE void fill_tile(PARAMETERS, TILE tile, index_t row) {
    real_t lanes[LANES];
    UNROLL EACH(LANES) lanes[lane] = lane;
    real_v places = real_pack(lanes);
    for (int i = 0, j = 0; i < points; i++, j += LANES) {
        real_v re = 0, im = 0;
        if (j < given) fetch(ARGUMENTS, row, j, j + LANES <= given, &re, &im);
        if (j + LANES > given) {
            re = places < (real_t)(given - j) ? re : 0;
            im = places < (real_t)(given - j) ? im : 0;
        }
        PUT(tile, i, re, im)
    }
}

// One more pass joins the lanes' transforms. Its twiddles are at `roots`.
INLINE void join_lanes(PARAMETERS, TILE tile, index_t row, global const PAIR *roots) {
    real_v re[LANES], im[LANES];
    for (int first = 0; first < points; first += LANES) {
        UNROLL EACH(LANES) {
            real_v x, y;
            GET(tile, first + lane, x, y)
            complex_v root = complex_load((global const uchar *)roots, (first + lane) * LANES);
            re[lane] = fma(x, root.re, y * -root.im);
            im[lane] = fma(y, root.re, x * root.im);
        }
        transpose(re);
        transpose(im);
        JOINING_BUTTERFLY(re, im);
        EACH_LANE(LANES) {
            index_t k = first + lane * points;
            if (k < wanted) EMIT(row, k, k + LANES <= wanted, re[lane], im[lane])
        }
    }
}

#else

INLINE void untangle_tile(PARAMETERS, TILE tile) {
    for (int k = 0, mirror = points; k <= mirror; k++, mirror--) {
        real_v re[2], im[2];
        GET(tile, k, re[0], im[0])
        GET(tile, FROM_REAL && !k ? 0 : mirror, re[1], im[1])
        untangle(ARGUMENTS, k, re, im);
        PUT(tile, mirror, re[1], im[1])
        PUT(tile, k, re[0], im[0])
    }
}

// Rows that lie along memory are read a square at a time. The tile has room for the last square's excess.
INLINE void fill_tile(PARAMETERS, TILE tile, index_t first) {
    real_v re[LANES], im[LANES];
    for (int j = 0; j < given; j += LOADS_ALONG ? LANES : 1) {
#if LOADS_ALONG
        EACH_LANE(LANES) fetch(ARGUMENTS, first + lane, j, j + LANES <= given, re + lane, im + lane);
        transpose(re);
        if (!FROM_REAL) transpose(im);
        UNROLL EACH(LANES) PUT_INPUT(0, j + lane, re[lane], im[lane])
#else
        fetch(ARGUMENTS, first, j, first + LANES <= rows, re, im);
        PUT_INPUT(0, j, re[0], im[0])
#endif
    }
    for (int j = given; j < INPUTS; j++) PUT_INPUT(0, j, 0, 0)
    if (TO_REAL) untangle_tile(ARGUMENTS, tile);
}

INLINE void empty_tile(PARAMETERS, TILE tile, index_t first) {
    real_v re[LANES], im[LANES];
    if (FROM_REAL) untangle_tile(ARGUMENTS, tile);
    for (int k = 0; k < wanted; k += STORES_ALONG ? LANES : 1) {
#if STORES_ALONG
        UNROLL EACH(LANES) GET_OUTPUT(0, min(k + lane, (int)wanted - 1), re[lane], im[lane])
        transpose(re);
        if (!TO_REAL) transpose(im);
        EACH_LANE(min(rows - first, (index_t)LANES))
            EMIT(first + lane, k, k + LANES <= wanted, re[lane], im[lane])
#else
        GET_OUTPUT(0, k, re[0], im[0])
        EMIT(first, k, first + LANES <= rows, re[0], im[0])
#endif
    }
}

#endif
#else

// Neighbouring work-items take elements that are neighbours in memory.
#define EACH_ELEMENT(w, j, count, along) \
    for (int start = 0; start < (int)width * (count); start += GROUP_SIZE) { \
        int i = start + get_local_id(0), slow = QUOTIENT(i, along ? (count) : (int)width); \
        int w = along ? slow : i - slow * (int)width, j = along ? i - slow * (count) : slow; \
        real_t re[2], im[2]; \
        if (start + GROUP_SIZE <= (int)width * (count) || i < (int)width * (count)) {
#define END_EACH }}

INLINE void fill_tile(PARAMETERS, TILE tile, index_t first) {
#if TO_REAL
    LOAD_LOOP EACH_ELEMENT(w, k, (int)points / 2 + 1, LOADS_ALONG)
        fetch(ARGUMENTS, first + w, k, true, re, im);
        fetch(ARGUMENTS, first + w, points - k, true, re + 1, im + 1);
        untangle(ARGUMENTS, k, re, im);
        if (k) PUT_INPUT(w, (int)points - k, re[1], im[1])
        PUT_INPUT(w, k, re[0], im[0])
    END_EACH
#else
    LOAD_LOOP EACH_ELEMENT(w, j, INPUTS, LOADS_ALONG)
        fetch(ARGUMENTS, first + w, j, true, re, im);
        PUT_INPUT(w, j, re[0], im[0])
    END_EACH
#endif
    SYNC
}

INLINE void empty_tile(PARAMETERS, TILE tile, index_t first) {
#if FROM_REAL
    STORE_LOOP EACH_ELEMENT(w, k, (int)points / 2 + 1, STORES_ALONG)
        int mirror = (int)points - k;
        GET_OUTPUT(w, k, re[0], im[0])
        GET_OUTPUT(w, k ? mirror : 0, re[1], im[1])
        untangle(ARGUMENTS, k, re, im);
        if (first + w < rows) {
            EMIT(first + w, k, true, re[0], im[0])
            if (mirror > k) EMIT(first + w, mirror, true, re[1], im[1])
        }
    END_EACH
#else
    STORE_LOOP EACH_ELEMENT(w, k, (int)points << TO_REAL, STORES_ALONG)
        GET_OUTPUT(w, k, re[0], im[0])
        if (first + w < rows && (TO_REAL || k < wanted)) EMIT(first + w, k, true, re[0], im[0])
    END_EACH
#endif
}

#endif

// A pass of radix r, after passes whose radices multiply to span / width, has `blocks` blocks of `span`
// butterflies. Butterfly j, in block p, reads the slots j + q * span * blocks, and writes its output k,
// times a twiddle, to j + (r - 1) * span * p + k * span. This is Stockham's order, which needs no sorting.
#define FIRST_ROOTS ((global const PAIR *)TABLE + (FROM_REAL || TO_REAL ? (int)points / 2 + 1 : 1))
#define TWIDDLE(r, k) roots[r + ((k) - 1) * blocks + p]
#define BUTTERFLY(r, re, im, twiddle) \
    butterfly##r(re, im); \
    if (blocks > 1) UNROLL for (int k = 1; k < r; k++) rotate_by(re + k, im + k, twiddle(r, k));
#define NEXT_PASS(r) roots += r + (r - 1) * blocks; span *= r;
