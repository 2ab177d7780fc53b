// Repeats a panel's row interchanges in the columns on either side of it. A work-group takes RUN of them.
// On a GPU, each row that can change has a work-item, which fetches what ends up there.

#define EACH_COLUMN \
    UNROLL for (index_t lane = 0, at = first, c; lane < RUN; lane++, at++) \
        if (c = at < corner ? at : at + width, c < columns)

KERNEL {
    index_t matrix = get_group_id(0) / parts, first = get_group_id(0) % parts * RUN;
    global const int *own = (global const int *)pivots + matrix * steps + corner;
#if GROUP_SIZE == 1
    for (int k = 0; k < width; k++) EACH_COLUMN {
        T high = GET(a, matrix, corner + k, c), low = GET(a, matrix, own[k], c);
        SET(a, matrix, corner + k, c, low);
        SET(a, matrix, own[k], c, high);
    }
#else
    local int chosen[GROUP_SIZE / 2];
    int me = get_local_id(0);
    if (me < width) chosen[me] = own[me];
    SYNC();
    int to = me < width || me >= 2 * width ? corner + me : chosen[me - width];
    int from = origin_of(to, chosen, corner, width);
    bool moves = me < width || (me < 2 * width && to >= corner + width);
    T values[RUN];
    if (moves) EACH_COLUMN values[lane] = GET(a, matrix, from, c);
    SYNC_ALL();
    if (moves) EACH_COLUMN SET(a, matrix, to, c, values[lane]);
#endif
}
