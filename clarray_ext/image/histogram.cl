// One-byte keys. A work-item slides its own histogram down a column, and walks from one result to the next.

// Threads that run together get different banks of local memory.
#define COUNT(key) counts[(key) * GROUP_SIZE + (GROUP_SIZE == 64 ? me % 32 * 2 + me / 32 : me)]

KERNEL {
    local counter_t counts[BINS * GROUP_SIZE];
    uint me = get_local_id(0);
    place_t place;
    if (!find_place(ARGUMENTS, &place)) return;
    global const key_t *window = PADDED + place.window;
    global const offset_t *all = (global const offset_t *)table, *entering = all + cells, *leaving = entering + changes;

    for (int key = 0; key < BINS; key++) COUNT(key) = 0;
    for (index_t k = 0; k < cells; k++) COUNT(window[all[k]])++;
    uint found = 0;
    index_t below = 0;  // the cells whose keys are less than `found`
    for (index_t row = 0;;) {
        while (below > rank) found--, below -= COUNT(found);
        while (below + COUNT(found) <= rank) below += COUNT(found), found++;
        out[place.target + row * length] = FINISH(found);
        if (++row == place.rows) return;
        window += pitch;
        _Pragma("unroll 4") for (index_t k = 0; k < changes; k++) {
            uint gained = window[entering[k]], lost = window[leaving[k]];
            COUNT(gained)++;
            COUNT(lost)--;
            below += (gained < found) - (lost < found);
        }
    }
}
