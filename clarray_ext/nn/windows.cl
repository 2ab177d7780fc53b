// Combines the window around each pixel, one channel at a time, for depthwise convolution and for pooling.
// A work-item takes RUN rows of results, which share each weight.
//
// PLANAR: the lanes run along a row of pixels, and x is read by its place in the plane. Otherwise they run along the
// channels, which follow the width.
// TAPS_DOWN, TAPS_ACROSS: the window's size, each as a constant where that is small.
// SHARED_STEP: the stride down, if that is small and the rows of results share the pixels that they read.
// AVERAGES: divide by the number of pixels inside the image.

#define EACH_ROW UNROLL for (int r = 0; r < RUN; r++)
#define INSIDE(i, count) ((uindex_t)(i) < (uindex_t)(count))

#if PLANAR && LANES > 1
#define LANE_NUMBERS (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#define PLACES(column) ((int)(column) + LANE_NUMBERS * STEP)
#define IS_PIXEL(column) AS_MASK((PLACES(column) >= 0) & (PLACES(column) < (int)width))
#define TAPS_INSIDE(column) AS_SUMS((PLACES(column) >= 0) & (PLACES(column) < (int)width) & 1)

// Lanes beside the image get pixels of the rows above and below, which the caller leaves out.
INLINE sum_v fetch(PARAMETERS, index_t outer, index_t row, index_t column, index_t inner) {
    index_t at = row * width + column;
    sum_v near = x_load(outer, at, at >= 0 && at + LANES <= x_length).v0;
    if (STEP == 1) return near;
    at += LANES;
    sum_v far = x_load(outer, at, at >= 0 && at + LANES <= x_length).v0;
    sum_t both[2 * LANES], picked[LANES];  // Oclgrind cannot follow a swizzle
    sum_unpack(near, both);
    sum_unpack(far, both + LANES);
    UNROLL EACH(LANES) picked[lane] = both[2 * lane];
    return sum_pack(picked);
}
#else
#define IS_PIXEL(column) INSIDE(column, width)
#define TAPS_INSIDE(column) (sum_t)INSIDE(column, width)

INLINE sum_v fetch(PARAMETERS, index_t outer, index_t row, index_t column, index_t inner) {
    column = clamp(column, (index_t)0, width - 1);
    return x_load(outer, row, column, inner, WHOLE || inner + LANES <= inners).v0;
}
#endif

INLINE sum_v pixel_at(PARAMETERS, index_t outer, index_t row, index_t column, index_t inner) {
    sum_v pixel = fetch(ARGUMENTS, outer, clamp(row, (index_t)0, height - 1), column, inner);
    pixel = IS_PIXEL(column) ? pixel : sum_splat(START);
    return INSIDE(row, height) ? pixel : sum_splat(START);
}

INLINE void combine_windows(PARAMETERS, index_t outer, index_t top, index_t across, index_t inner) {
    index_t i = PLANAR ? across : inner, left = across * step_across - before_across;
    bool full = WHOLE || i + LANES <= (PLANAR ? results_across : inners);
    sum_v sums[RUN], counted = 0;
    EACH_ROW sums[r] = sum_splat(START);
    UNROLL_TAPS for (index_t dx = 0; dx < TAPS_ACROSS; dx++) {
        index_t column = left + dx * gap_across, first = top * step_down - before_down;
        counted += TAPS_INSIDE(column);
#if SHARED_STEP
        sum_v pixels[(RUN - 1) * SHARED_STEP + TAPS_DOWN];
        UNROLL EACH((RUN - 1) * SHARED_STEP + TAPS_DOWN) pixels[lane] = pixel_at(ARGUMENTS, outer, first + lane, column, inner);
#define PIXEL(r, dy) pixels[(r) * SHARED_STEP + (dy)]
        UNROLL
#else
#define PIXEL(r, dy) pixel_at(ARGUMENTS, outer, first + (r) * step_down + (dy) * gap_down, column, inner)
#endif
        for (index_t dy = 0; dy < TAPS_DOWN; dy++) {
#if WEIGHTED
            sum_v weight = w_load(outer, dy, dx, inner, PLANAR || full).v0;
            EACH_ROW sums[r] = combine(PIXEL(r, dy), weight, sums[r]);
#else
            EACH_ROW sums[r] = combine(sums[r], PIXEL(r, dy));
#endif
        }
    }
    // Sums move up to the first, so that the epilogue's code stands once and they stay in registers.
    _Pragma("nounroll") for (index_t down = top; down < min(top + RUN, results_down); down++) {
        combined = sums[0];
        EACH_ROW sums[r] = sums[min(r + 1, RUN - 1)];
#if AVERAGES
        index_t first = down * step_down - before_down;
        combined /= counted * (sum_t)(min(first + TAPS_DOWN, height) - max(first, (index_t)0));
#endif
        index_t row = PLANAR ? outer * results_down + down : (outer * results_down + down) * results_across + across;
        c_values values = c_load(row, i, full);
        STORE_ALL
    }
}

// On a CPU, a work-item goes along a whole row.
KERNEL {
    DECLARE_LOCALS
    uindex_t item = get_global_id(0), band = IS_CPU ? item : item / row_items, outer = band / bands;
    if (outer >= outers) return;
    for (uindex_t n = IS_CPU ? 0 : item - band * row_items; n < row_items; n += IS_CPU ? 1 : row_items) {
        uindex_t across = PLANAR ? n * LANES : n / vectors;
        combine_windows(ARGUMENTS, outer, (band - outer * bands) * RUN, across, PLANAR ? 0 : (n - across * vectors) * LANES);
    }
}
