// Calls a function exactly once for each element, which the map does not promise. It is for side effects.
KERNEL {
    index_t item = get_global_id(0);
    if (item >= a_length) return;
    a_values values = a_load(item, true);
    CALL;
}
