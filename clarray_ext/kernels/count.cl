// Counts how often each bin's number occurs in a span of a row. Other numbers are passed over.
// With a CAPACITY the counters are in local memory. Otherwise the table starts as zeros.

// A CPU keeps several of each counter, so that a run of one number is not a chain of dependent stores.
#define COPIES (IS_CPU && CAPACITY ? 4 : 1)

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
    global uint *table = (global uint *)out + group * bins;
#if CAPACITY
    local uint counters[(CAPACITY + IS_CPU) * COPIES];
    for (uint bin = me; bin < (bins + IS_CPU) * COPIES; bin += GROUP_SIZE) counters[bin] = 0;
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
            if (!any(loaded[k] < (bin_v)bins)) continue;
            if (i + LANES <= end) {  // strays go to a spare counter, which saves a branch
                bin_unpack(min(loaded[k], (bin_v)bins), numbers);
                UNROLL EACH(LANES) counters[numbers[lane] * COPIES + lane % COPIES]++;
                continue;
            }
#endif
            bin_unpack(loaded[k], numbers);
            EACH_LANE(LANES) if (numbers[lane] < (bin_t)bins && i + lane < end)
                INCREMENT(counters + numbers[lane] * COPIES);
        }
    }

#if CAPACITY
    SYNC();
    for (uint bin = me; bin < bins; bin += GROUP_SIZE) {
        uint total = 0;
        UNROLL EACH(COPIES) total += counters[bin * COPIES + lane];
        table[bin] = total;
    }
#endif
}
