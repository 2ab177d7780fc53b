// Stores values at given offsets, or combines them with what is there. A work-item takes its span in order.
KERNEL {
    // OWNERS: every work-item goes through all the values, and stores those whose places are its own.
    index_t first = OWNERS ? 0 : get_global_id(0) * span;
    if (first >= a_length) return;
    index_t end = first + min(span, a_length - first);
    for (index_t i = first; i < end; i += LANES) {
        a_values loaded = a_load(i, i + LANES <= end);
        offset_t places[LANES];
        value_t values[LANES];
        offset_unpack(loaded.v0, places);
        value_unpack(loaded.v1, values);
#if MASKED
        uchar selected[LANES];
        mask_unpack(loaded.v2, selected);
#endif
        EACH_LANE(LANES) {
            if (i + lane >= end) break;
#if MASKED
            if (!selected[lane]) continue;
#endif
            index_t place = origin + places[lane];
            if (OWNERS && (place & (get_global_size(0) - 1)) != get_global_id(0)) continue;
#if COMBINES
            target_write(out, place, narrow(combine(widen(target_read(out, place)), values[lane])));
#else
            target_write(out, place, values[lane]);
#endif
        }
    }
}
