// Counts how often each bin's number occurs in a span of a row. Other numbers are passed over.
// With a CAPACITY the counters are in local memory. Otherwise the table starts as zeros, and `sharers`
// groups use each part of it.

#if IS_CPU
#define INCREMENT(counter) (*(counter))++
#else
#define INCREMENT(counter) atomic_inc(counter)
#endif

KERNEL {
    uindex_t group = get_group_id(0);
    index_t row = group / splits, first = (group - row * splits) * span;
    index_t end = first + min(span, a_length - first);
    uint me = get_local_id(0);
    global uint *table = (global uint *)out + group / sharers * bins;
#if CAPACITY
    local uint counters[CAPACITY + IS_CPU];
    for (uint bin = me; bin < bins + IS_CPU; bin += GROUP_SIZE) counters[bin] = 0;
    SYNC();
#else
    global uint *counters = table;
#endif

    for (index_t start = first + me * LANES; start < end; start += DEPTH * GROUP_SIZE * LANES) {
        bin_v loaded[DEPTH];
        UNROLL for (int k = 0; k < DEPTH; k++) {
            index_t i = start + k * GROUP_SIZE * LANES;
            loaded[k] = a_load(row, min(i, end - 1), i + LANES <= end).v0;
        }
        UNROLL for (int k = 0; k < DEPTH; k++) {
            index_t i = start + k * GROUP_SIZE * LANES;
            bin_t numbers[LANES];
#if IS_CPU && CAPACITY
            if (!any(loaded[k] < (bin_t)bins)) continue;
            if (i + LANES <= end) {  // strays go to a spare counter, which saves a branch
                bin_unpack(min(loaded[k], (bin_t)bins), numbers);
                UNROLL EACH(LANES) counters[numbers[lane]]++;
                continue;
            }
#endif
            bin_unpack(loaded[k], numbers);
            EACH_LANE(LANES) if (numbers[lane] < (bin_t)bins && i + lane < end) INCREMENT(counters + numbers[lane]);
        }
    }

#if CAPACITY
    SYNC();
    for (uint bin = me; bin < bins; bin += GROUP_SIZE) table[bin] = counters[bin];
#endif
}
