// Numbers components in the order of their roots. A first launch marks the roots among each word's runs.
// The second is given how many roots there are up to the end of each word, and gives every run its number.
KERNEL {
    index_t word = get_global_id(0);
    if (word >= words) return;
    global uint *roots = (global uint *)marks;
    uint runs = popcount(run_starts(((global const uint *)packed)[word])), found = 0;
    for (uint k = 0; k < runs; k++) {
        uint run = 32u * word + k;
#if MARKS
        found |= (uint)(*ENTRY((global const uint *)parents, run) == run) << k;
#else
        forest_t forest = (forest_t)parents;
        uint root = find_root(forest, words, run);
        SET_PARENT(run, root);  // a short cut for its descendants
        uint later = popcount(roots[root / 32] >> root % 32 >> 1);
        *ENTRY((global uint *)numbers, run) = ((global const uint *)totals)[root / 32] - later;
#endif
    }
    if (MARKS) roots[word] = found;
}
