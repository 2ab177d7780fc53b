// Repeats a panel's row interchanges in the columns on either side of it, one work-item for each column.

KERNEL {
    index_t item = get_global_id(0), others = columns - width, matrix = item / others, c = item % others;
    if (matrix >= matrices) return;
    if (c >= corner) c += width;
    for (index_t j = corner; j < corner + width; j++) {
        index_t i = ((global const int *)pivots)[matrix * steps + j];
        T high = GET(a, matrix, j, c), low = GET(a, matrix, i, c);
        SET(a, matrix, j, c, low);
        SET(a, matrix, i, c, high);
    }
}
