// What the kernels for partial pivoting share.

// The best pivot among some rows. Of equals, the first wins, as in LAPACK.
typedef struct { real_t size; int row; } candidate;
INLINE candidate better(candidate x, candidate y) {
    bool is_second = y.size > x.size || (y.size == x.size && y.row < x.row);
    candidate best = {is_second ? y.size : x.size, is_second ? y.row : x.row};
    return best;
}
DEFINE_COLLECTIVES(candidate, better)
#define CONSIDER(best, x, i) if (pivot_size(x) > best.size) best.size = pivot_size(x), best.row = (i)

// Row `first + k` changed places with `chosen[k]`, for each k in turn. This is where what is now in `row` was.
INLINE int origin_of(int row, local const int *chosen, int first, int count) {
    for (int k = count - 1; k >= 0; k--) row = row == first + k ? chosen[k] : row == chosen[k] ? first + k : row;
    return row;
}
