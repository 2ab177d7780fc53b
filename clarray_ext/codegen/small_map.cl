// Evaluates a flow and stores its results, element by element. A work-item takes PASSES of them.
// STAGED: there is one work-group, which reads everything before it writes, so the two may overlap freely.
KERNEL {
    const index_t row = 0;
    const bool full = true;
    index_t first = get_global_id(0);
#ifdef RIM
    if (copies_rim(ARGUMENTS, first)) return;
#endif
#if STAGED
    a_values staged[PASSES];
    UNROLL EACH(PASSES) staged[lane] = a_load(row, min(first + lane * GROUP_SIZE, a_length - 1), full);
    barrier(CLK_GLOBAL_MEM_FENCE);
    UNROLL EACH(PASSES) {
        index_t i = first + lane * GROUP_SIZE;
        a_values values = staged[lane];
        if (i < a_length) { STORE_ALL }
    }
#else
    index_t i = first;
    if (i >= a_length) return;
    a_values values = a_load(row, i, full);
    STORE_ALL
#endif
}
