// Builds each result from its highest bit down, by counting the window's keys below a trial value.

#if LANES == 1
typedef int count_v;
#define ANY(test) (test)
#define ONES(test) (test)
#else
typedef int16 count_v;
#define ANY any
#define ONES(test) (-convert_int16(test))
#endif

#define EACH_KEY(statement) _Pragma("unroll 4") for (index_t k = 0; k < cells; k++) { \
    key_v key = key_load(window, offsets[k]); statement; }

KERNEL {
    place_t place;
    if (!find_place(ARGUMENTS, &place)) return;
    global const uchar *window = PADDED + (size_t)place.window * sizeof(key_t);
    global const offset_t *offsets = (global const offset_t *)table;

    key_v lowest = HIGHEST_KEY, highest = 0;
    EACH_KEY(lowest = min(lowest, key); highest = max(highest, key))
    key_v found = highest, floor = 0;
    count_v below = 0;  // the keys less than `floor`. Once that is the rank, the next key up is the result
    for (key_t bit = HIGHEST_KEY / 2 + 1; bit && ANY(below != (int)rank); bit >>= 1) {
        if (!ANY((key_v)(lowest ^ highest) >= bit)) {  // every key has the same bit here
            floor |= lowest & bit;
            continue;
        }
        key_v trial = floor | bit;
        count_v count = 0;
        EACH_KEY(count += ONES(key < trial))
        count_v fits = count <= (int)rank;
        floor = TO_KEYS(fits) != (key_t)0 ? trial : floor;
        below = fits ? count : below;
    }
    EACH_KEY(found = key >= floor ? min(found, key) : found)
    if (LOOKS_FOR_NAN) found = highest == HIGHEST_KEY ? highest : found;
    put(out, place.target, FINISH(found), place.columns);
}
