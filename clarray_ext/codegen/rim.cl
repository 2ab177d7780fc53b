// Where the element lies that is number `at` of those around a box. RIM lists RIM_AXIS(k), slowest first.
// Along each axis, the slabs before and after the box come first, and then the rims of the box's own slices.
#define RIM_AXIS(k) \
    if (at < outside##k) return place + at + (at < before##k ? 0 : inside##k); \
    at -= outside##k; \
    slice = (uindex_t)at / per_slice##k; \
    at -= slice * per_slice##k; \
    place += before##k + slice * pitch##k;

INLINE index_t rim_place(PARAMETERS, index_t at) {
    index_t place = 0, slice;
    RIM
    return place;
}


// The work-items past the box's each copy one element of the rim.
INLINE bool copies_rim(PARAMETERS, uindex_t item) {
    if (item < box_items) return false;
    if (item - box_items < rim_size) {
        index_t place = rim_place(ARGUMENTS, item - box_items);
        ((global bits_t *)out)[place] = ((global const bits_t *)OLD)[place];
    }
    return true;
}
