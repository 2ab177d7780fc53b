// A team takes a row through each of STAGES, which give its reductions and what follows from them, and
// then writes the results. Only the first pass over the row goes to memory; the others find it in the cache.
KERNEL {
    uindex_t item = get_global_id(0);
    uint member = item & (team - 1);
    index_t row = item >> (31 - clz((uint)team));
    bool is_spare = row >= rows;  // such a team still has to reach the barriers
    row = min(row, rows - 1);
    local ulong shared[GROUP_SIZE * STATE_LONGS];
    DECLARE_LOCALS
    STAGES
    if (is_spare) return;
    if (member == 0) { STORE_NARROW }
#ifdef STORE_WIDE
    _Pragma("nounroll") for (index_t i = member * LANES - store0_lead(row); i < length; i += team * LANES) {
        bool full = i >= 0 && i + LANES <= length;
        STORE_WIDE
    }
#endif
}
