// Where a work-item starts. It takes LANES columns of up to `run_length` rows.

typedef struct { index_t window, target, rows, columns; } place_t;

INLINE bool find_place(PARAMETERS, place_t *place) {
    uindex_t item = ((uindex_t)first_group + get_group_id(0)) * GROUP_SIZE + get_local_id(0);
    if (item >= items) return false;
    uindex_t band = item / columns, plane = band / runs, image = plane / depth;
    index_t x = (item - band * columns) * LANES, y = (band - plane * runs) * run_length;
    place->window = image * image_pitch + (plane - image * depth) * plane_pitch + y * pitch + x;
    place->target = (plane * height + y) * length + x;
    place->rows = min(height - y, run_length);
    place->columns = length - x;
    return true;
}

// Stores the first `count` lanes.
INLINE void put(global uchar *out, index_t at, result_v value, index_t count) {
    if (LANES == 1 || count >= LANES) {
        result_store(out, at, value);
    } else {
        result_t lanes[LANES];
        result_unpack(value, lanes);
        EACH_LANE(LANES) if (lane < count) result_write(out, at + lane, lanes[lane]);
    }
}
