// Finds the least of each of FIELDS keys in each bin. Numbers that are no bin's are passed over.
// Equal numbers come in runs in an image, so a work-item goes to memory only when the number changes.

INLINE void hand_in(PARAMETERS, bin_t bin, const uint *least) {
    if (bin >= (bin_t)bins) return;
    UNROLL EACH(FIELDS) {
        global uint *entry = (global uint *)out + lane * bins + (index_t)bin;
        // Entries only fall, so even an outdated one shows when there is nothing to do.
        if (!PLAIN_ACCESS || least[lane] < *entry) atomic_min(entry, least[lane]);
    }
}

KERNEL {
    uindex_t item = get_global_id(0), row = item / pieces;
    if (row >= rows) return;
    index_t first = (item - row * pieces) * PIECE, end = min(first + PIECE, a_length);
    bin_t current = bins;
    uint least[FIELDS] = {0};
    for (index_t i = first; i < end; i += LANES) {
        // Lanes past the end repeat the last element, which changes no minimum.
        bool full = i + LANES <= end;
        bin_v loaded = a_load(row, i, full).v0;
        if (!any(loaded < (bin_v)bins)) continue;
        a_values values = a_load(row, i, full);
        key_v fields[] = {KEYS};
        bin_t numbers[LANES];
        uint keys[FIELDS][LANES];
        bin_unpack(loaded, numbers);
        UNROLL EACH(FIELDS) key_unpack(fields[lane], keys[lane]);
        EACH_LANE(LANES) {
            bool is_new = numbers[lane] != current;
            if (is_new) hand_in(ARGUMENTS, current, least);
            current = numbers[lane];
            UNROLL for (int k = 0; k < FIELDS; k++) least[k] = is_new ? keys[k][lane] : min(least[k], keys[k][lane]);
        }
    }
    hand_in(ARGUMENTS, current, least);
}
