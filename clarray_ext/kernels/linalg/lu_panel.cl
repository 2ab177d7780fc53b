// LU with partial pivoting of a few columns, in place and in memory. One work-group takes each matrix.
// This is Crout's order: a column gets all its updates just before its pivot is sought, so it is read many
// times, from the cache, but written only twice. `pivots` gets rows of the whole matrix, where the panel
// starts at `corner`.

// Finishes the previous column in some rows, and brings column j up to date there.
#define UPDATE_ROWS(count) { \
    T x[count]; \
    UNROLL EACH(count) x[lane] = j ? over(GET(a, matrix, i + lane, j - 1), pivot) : ZERO; \
    if (j) UNROLL EACH(count) SET(a, matrix, i + lane, j - 1, x[lane]); \
    UNROLL EACH(count) x[lane] = GET(a, matrix, i + lane, j); \
    for (int k = 0; k < j; k++) UNROLL EACH(count) x[lane] = minus_product(x[lane], GET(a, matrix, i + lane, k), upper[k][j]); \
    UNROLL EACH(count) SET(a, matrix, i + lane, j, x[lane]); \
    UNROLL EACH(count) CONSIDER(best, x[lane], i + lane); \
}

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
        for (; i + RUN <= rows; i += RUN) UPDATE_ROWS(RUN)
#endif
        for (; i < rows; i += GROUP_SIZE) UPDATE_ROWS(1)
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
                for (int k = 0; k < j; k++) x = minus_product(x, chosen[k], upper[k][c]);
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
