// Evaluates a flow and stores its results, element by element.
// PASSES, if not 0: there is one work-group, whose work-items each read so many elements before any of them
// writes. So what is read and what is written may overlap freely.
KERNEL {
    const index_t row = 0;
    const bool full = true;
    index_t first = get_global_id(0);
#ifdef RIM
    if (copies_rim(ARGUMENTS, first)) return;
#endif
#if PASSES
    a_values staged[PASSES];
    UNROLL EACH(PASSES) staged[lane] = a_load(row, min(first + lane * GROUP_SIZE, a_length - 1), full);
    barrier(CLK_GLOBAL_MEM_FENCE);
    UNROLL EACH(PASSES) {
        index_t i = first + lane * GROUP_SIZE;
        a_values values = staged[lane];
        if (i < a_length) { STORE_ALL }
    }
#else
    _Pragma("nounroll") for (index_t i = first; i < a_length; i += get_global_size(0)) {
        a_values values = a_load(row, i, full);
        STORE_ALL
    }
#endif
}
