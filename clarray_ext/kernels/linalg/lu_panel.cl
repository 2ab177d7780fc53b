// LU with partial pivoting of a few columns, in place. One work-group takes each matrix.
// This is Crout's order: a column gets all its updates just before its pivot is sought, so it is read many
// times, from the cache, but written only twice. `pivots` gets rows of the whole matrix, where the panel
// starts at `corner`.

typedef struct { real_t size; int row; } candidate;
INLINE candidate better(candidate x, candidate y) {
    bool is_second = y.size > x.size || (y.size == x.size && y.row < x.row);
    candidate best = {is_second ? y.size : x.size, is_second ? y.row : x.row};
    return best;
}
DEFINE_COLLECTIVES(candidate, better)

KERNEL {
    local T upper[WIDTH][WIDTH + 1], chosen[WIDTH];
    local int chosen_row;
    DECLARE_SHARED(candidate, shared);
    index_t matrix = get_group_id(0);
    int me = get_local_id(0);
    T pivot = ONE;
    for (int j = 0; j < columns; j++) {
        candidate best = {-1, j};
        index_t i = j + me;
#if IS_CPU // runs of rows, which become vectors
        for (; j && i + RUN <= rows; i += RUN) {
            T x[RUN], last[RUN];
            UNROLL EACH(RUN) last[lane] = over(GET(a, matrix, i + lane, j - 1), pivot), x[lane] = GET(a, matrix, i + lane, j);
            UNROLL EACH(RUN) SET(a, matrix, i + lane, j - 1, last[lane]);
            for (int k = 0; k < j; k++) UNROLL EACH(RUN) x[lane] = minus_product(x[lane], GET(a, matrix, i + lane, k), upper[k][j]);
            UNROLL EACH(RUN) SET(a, matrix, i + lane, j, x[lane]);
            UNROLL EACH(RUN) if (pivot_size(x[lane]) > best.size) best.size = pivot_size(x[lane]), best.row = i + lane;
        }
#endif
        for (; i < rows; i += GROUP_SIZE) {
            T x = GET(a, matrix, i, j);
            if (j) {
                T last = GET(a, matrix, i, j - 1);
                // Whole batches, so that their loads are in flight together.
                for (int start = 0; start < j - 1; start += RUN) {
                    T known[RUN];
                    UNROLL EACH(RUN) known[lane] = start + lane < j - 1 ? GET(a, matrix, i, start + lane) : ZERO;
                    UNROLL EACH(RUN) if (start + lane < j - 1) x = minus_product(x, known[lane], upper[start + lane][j]);
                }
                last = over(last, pivot);
                x = minus_product(x, last, upper[j - 1][j]);
                SET(a, matrix, i, j - 1, last);
                SET(a, matrix, i, j, x);
            }
            if (pivot_size(x) > best.size) best.size = pivot_size(x), best.row = i;
        }
        best = team_total(best, shared, GROUP_SIZE, 1);
        if (me == 0) {
            chosen_row = best.row;
            ((global int *)pivots)[matrix * steps + corner + j] = corner + best.row;
        }
        SYNC_ALL();
        for (int c = me; c < columns; c += GROUP_SIZE) {
            T displaced = GET(a, matrix, j, c);
            chosen[c] = GET(a, matrix, chosen_row, c);
            SET(a, matrix, chosen_row, c, displaced);
        }
        SYNC();
        for (int c = me; c < columns; c += GROUP_SIZE) {
            T x = chosen[c];
            if (c > j) {
                _Pragma("unroll 4") for (int k = 0; k < j; k++) x = minus_product(x, chosen[k], upper[k][c]);
                upper[j][c] = x;
            }
            SET(a, matrix, j, c, x);
        }
        pivot = rough_size(chosen[j]) == 0 ? ONE : chosen[j];
        SYNC_ALL();
    }
    for (index_t i = columns + me; i < rows; i += GROUP_SIZE)
        SET(a, matrix, i, columns - 1, over(GET(a, matrix, i, columns - 1), pivot));
}
