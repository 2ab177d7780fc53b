// Packs the elements that a mask selects. A first launch counts those in each group's span; the second
// is given where each span's elements start.

#define ITEMS (VECTORS * LANES)

// Reads the vector at i. Lanes past the end are not selected.
INLINE void fetch(PARAMETERS, index_t i, index_t end, uchar *selected, value_t *values) {
    bool full = i + LANES <= end;
    a_values loaded = a_load(min(i, end - 1), full);
#if IS_CPU
    // Done lane by lane, this would make all that follows scalar.
    uchar left = min(end - i, (index_t)LANES);
    mask_unpack((mask_v)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15) < left ? loaded.v0 : (mask_v)0, selected);
#else
    mask_unpack(loaded.v0, selected);
    if (!full) UNROLL EACH(LANES) selected[lane] &= i + lane < end;
#endif
#if !COUNTS
    value_unpack(loaded.v1, values);
#endif
}

KERNEL {
    index_t group = get_group_id(0), first = group * span, end = first + min(span, a_length - first);
    global long *starts = (global long *)table;
    uint me = get_local_id(0);
    uchar selected[ITEMS];
    value_t values[ITEMS];
#if !IS_CPU
    local uint scratch[PREFIX_WORDS];
#endif

#if COUNTS
    uint count = 0, counts[LANES] = {0};
    for (index_t i = first + me * LANES; i < end; i += GROUP_SIZE * LANES) {
        fetch(ARGUMENTS, i, end, selected, values);
#if IS_CPU
        vstore16(vload16(0, counts) + convert_uint16(mask_pack(selected)), 0, counts);
#else
        UNROLL EACH(LANES) counts[lane] += selected[lane];
#endif
    }
    UNROLL EACH(LANES) count += counts[lane];
#if !IS_CPU
    group_prefix(count, scratch, &count);
#endif
    if (me == 0) starts[group] = count;

#elif IS_CPU
    index_t place = starts[group], limit = starts[group + 1];
    for (index_t i = first; i < end && place < limit; i += LANES) {
        fetch(ARGUMENTS, i, end, selected, values);
        if (!any(mask_pack(selected) != (mask_v)0)) continue;
        if (place + LANES <= limit) {  // an unselected element is overwritten, which saves a branch
            UNROLL EACH(LANES) { value_write(out, place, values[lane]); place += selected[lane]; }
        } else {
            EACH(LANES) if (selected[lane]) value_write(out, place++, values[lane]);
        }
    }

#else
    local value_t packed[GROUP_SIZE * ITEMS];
    index_t place = starts[group];
    for (index_t tile = first; tile < end; tile += GROUP_SIZE * ITEMS) {
        UNROLL for (int k = 0; k < ITEMS; k += LANES)
            fetch(ARGUMENTS, tile + me * ITEMS + k, end, selected + k, values + k);
        uint count = 0, total;
        UNROLL EACH(ITEMS) count += selected[lane];
        uint slot = group_prefix(count, scratch, &total);
        UNROLL EACH(ITEMS) if (selected[lane]) packed[slot++] = values[lane];
        SYNC();
        for (uint k = me; k < total; k += GROUP_SIZE) value_write(out, place + k, packed[k]);
        place += total;
    }
#endif
}
