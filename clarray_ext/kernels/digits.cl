// Counts the digits of a span's keys for all the passes of a radix sort at once.
// `table` starts as zeros, and has `pitch` words for each pass, in blocks of DIGITS: one that starts with a
// ticket counter, one for each row's counts, and one for each tile's notes.
KERNEL {
    local uint counters[PASSES * DIGITS];
    uint me = get_local_id(0);
    index_t row = get_group_id(0) / splits, first = get_group_id(0) % splits * span;
    index_t end = first + min(span, a_length - first);
    for (uint k = me; k < PASSES * DIGITS; k += GROUP_SIZE) counters[k] = 0;
    SYNC();
    _Pragma("unroll 2") for (index_t i = first + me * LANES; i < end; i += GROUP_SIZE * LANES) {
        sort_key_t keys[LANES];
        sort_key_unpack(a_load(row, i, i + LANES <= end).v0, keys);
        UNROLL EACH(LANES) if (i + lane < end) UNROLL for (int pass = 0; pass < PASSES; pass++)
            atomic_inc(counters + pass * DIGITS + (uint)(keys[lane] >> 8 * pass) % DIGITS);
    }
    SYNC();
    for (uint k = me; k < PASSES * DIGITS; k += GROUP_SIZE)
        if (counters[k]) atomic_add((global uint *)table + (ulong)(k / DIGITS) * pitch + (1 + row) * DIGITS + k % DIGITS, counters[k]);
}
