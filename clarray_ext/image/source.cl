// Reads a frame as keys, at coordinates that may lie outside it.

enum { REPLICATE, CONSTANT, REFLECT, MIRROR, WRAP };

// The index that stands for `i` on an axis of length `n`, or -1 for the constant.
INLINE index_t fold(index_t i, index_t n, int border) {
    if ((uindex_t)i < (uindex_t)n) return i;
    if (border == CONSTANT) return -1;
    if (border == REPLICATE || n == 1) return i < 0 ? 0 : n - 1;
    if (border == WRAP) return i < 0 ? n - 1 - (-1 - i) % n : i % n;
    uindex_t repeats_edge = border == REFLECT, period = 2 * (n - 1 + repeats_edge);
    uindex_t phase = (uindex_t)(i < 0 ? -i - repeats_edge : i) % period;
    return phase < (uindex_t)n ? phase : period - phase - repeats_edge;
}

typedef struct { index_t image, z, y; } row_t;

INLINE row_t find_row(PARAMETERS, index_t image, index_t z, index_t y) {
    row_t row = {image, fold(z, depth, border_z), fold(y, height, border_y)};
    return row;
}

INLINE key_t read_key(PARAMETERS, row_t row, index_t x) {
    index_t pixel = (x < 0 ? x - (CHANNELS - 1) : x) / CHANNELS, found = fold(pixel, length / CHANNELS, border_x);
    if ((row.z | row.y | found) < 0) return to_key(outside);
    return to_key(b_load(row.image, row.z, row.y, x + (found - pixel) * CHANNELS, true).v0);
}

// `x` is a multiple of the lanes, which all lie inside the row.
INLINE key_v read_keys(PARAMETERS, row_t row, index_t x) {
    if ((row.z | row.y) < 0) return (key_v)to_key(outside);
    return to_keys(a_load(row.image, row.z, row.y, x, true).v0);
}
