// Folds a listed set of cells into each result. A work-item takes ROWS rows, which share the look-ups.

typedef key_v work_v;
#define TAP(row, k) key_load(PADDED, starts[row] + offsets[k])

KERNEL {
    place_t place;
    if (!find_place(ARGUMENTS, &place)) return;
    global const offset_t *offsets = (global const offset_t *)table;
    index_t starts[ROWS];
    work_v totals[ROWS];
    UNROLL for (int row = 0; row < ROWS; row++) {
        starts[row] = place.window + min((index_t)row, place.rows - 1) * pitch;
        work_v key = TAP(row, first);
        totals[row] = FIRST(key, WEIGHT(first));
    }
    _Pragma("unroll 2") for (index_t k = start; k < stop; k++) {
        UNROLL for (int row = 0; row < ROWS; row++) {
            work_v key = TAP(row, k);
#ifdef PAIRING
            key = key PAIRING TAP(row, cells - 1 - k);
#endif
            totals[row] = NEXT(totals[row], key, WEIGHT(k));
        }
    }
    UNROLL for (int row = 0; row < ROWS; row++) {
        work_v total = TOTAL(totals[row], cells);
        if (row < place.rows) put(out, place.target + row * length, FINISH(total), place.columns);
    }
}
