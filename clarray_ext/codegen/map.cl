// Evaluates a flow and stores its results. A work-item takes one vector of one row, or loops as below.
KERNEL {
    uindex_t item = get_global_id(0);
#ifdef RIM
    if (copies_rim(ARGUMENTS, item)) return;
#endif
#if TILED
    // Some operand runs across the rows. Small tiles let both directions use whole cache lines.
    uindex_t tile = item / tile_items, within = item - tile * tile_items;
    uindex_t band = tile / tiles_across;
    index_t row = band * (tile_items / TILED) + within / TILED;
    index_t vector = (tile - band * tiles_across) * TILED + within % TILED;
    if (row >= rows) return;
#elif ROWS
    index_t band = item / vectors, vector = item - band * vectors, row = band;
#if BANDED
    row = band / BANDED * (BANDED * depth) + band % BANDED;
#endif
    if (row >= rows) return;
#else
    index_t row = 0, vector = item;
#endif
    if (vector >= vectors) return;
    index_t i = vector * (RUN * LANES) - a_lead(row);
    if (i >= a_length) return;
#if RUN > 1
    // It goes along the row, since finding its place costs a CPU more than a vector's work.
    _Pragma("nounroll") for (index_t end = min(i + RUN * LANES, a_length); i < end; i += LANES)
#elif BANDED
    // It goes down several rows, so that the compiler works out once what depends only on the column.
    // They lie BANDED apart, which gives them all the same lead.
    _Pragma("nounroll") for (index_t end = min(row + BANDED * depth, rows); row < end; row += BANDED)
#endif
    {
        bool full = i >= 0 && i + LANES <= a_length;
        a_values values = a_load(row, i, full);
        STORE_ALL
    }
}
