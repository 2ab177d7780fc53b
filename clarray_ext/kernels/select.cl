// Finds the keys that sorting would put at some ranks of a row, a digit at a time from the top. Each of the
// SLOTS has a prefix of its key, and a rank among the keys with that prefix, whose next digits a pass counts.
//
// One group makes all the passes over a row, unless rows are SPLIT. Then each launch starts from one record
// of the row's, and adds its counts to the next, which is zeros; a last one only gives the results.
// A record has the counters, then each slot's rank and the halves of its prefix.

#define DIGITS (1u << DIGIT_BITS)
#define STRAYS (SLOTS * DIGITS)  // a CPU counts other keys too, apart for each lane, which saves a branch
#define NANS (STRAYS + LANES)    // is not zero if there was a key above LAST_NUMBER
#define COUNTERS (NANS + 1)
#define SHARE ((DIGITS + GROUP_SIZE - 1) / GROUP_SIZE)
#define EACH_COUNTER for (uint k = get_local_id(0); k < COUNTERS; k += GROUP_SIZE)
#define EACH_SLOT for (uint slot = get_local_id(0); slot < SLOTS; slot += GROUP_SIZE)

// Slots with one prefix share the counters of the first.
INLINE void count(
    PARAMETERS, index_t row, index_t first, index_t end, uint shift, local sort_key_t *prefixes, local uint *counters
) {
    sort_key_t origins[SLOTS];
    sort_key_v highest = 0;
    UNROLL EACH(SLOTS) origins[lane] = prefixes[lane] << DIGIT_BITS;
    EACH_COUNTER counters[k] = 0;
    SYNC();
    for (index_t start = first + get_local_id(0) * LANES; start < end; start += DEPTH * GROUP_SIZE * LANES) {
        sort_key_v loaded[DEPTH];
#define AT(k) (start + (k) * GROUP_SIZE * LANES)
        if (AT(DEPTH - 1) + LANES <= end) UNROLL EACH(DEPTH) loaded[lane] = a_load(row, AT(lane), true).v0;
        else UNROLL EACH(DEPTH) loaded[lane] = a_load(row, min(AT(lane), end - 1), false).v0;
        UNROLL for (int k = 0; k < DEPTH; k++) {
            index_t i = AT(k);
            sort_key_v bins = STRAYS + NUMBERS;
            UNROLL for (int slot = SLOTS - 1; slot >= 0; slot--) {
                sort_key_v digits = (loaded[k] >> shift) - origins[slot];
                bins = digits < DIGITS ? digits + slot * DIGITS : bins;
            }
            highest = max(highest, loaded[k]);
            sort_key_t numbers[LANES];
#if IS_CPU
            if (!any(bins < STRAYS)) continue;
            sort_key_unpack(NUMBERS < (sort_key_t)min(end - i, (index_t)LANES) ? bins : STRAYS, numbers);
            UNROLL EACH(LANES) counters[numbers[lane]]++;
#else
            sort_key_unpack(bins, numbers);
            UNROLL EACH(LANES) if ((uint)numbers[lane] < STRAYS && i + lane < end) atomic_inc(counters + (uint)numbers[lane]);
#endif
        }
    }
#ifdef LAST_NUMBER
    if (any(highest > LAST_NUMBER)) atomic_inc(counters + NANS);
#endif
    SYNC();
}

// Extends each prefix by the digit that holds its rank. With no counts, it changes nothing.
INLINE void narrow(local sort_key_t *prefixes, local uint *ranks, local uint *counters, local uint *scratch) {
    uint first = min((uint)get_local_id(0) * SHARE, DIGITS), end = min(first + SHARE, DIGITS);
    _Pragma("nounroll") for (int slot = SLOTS - 1; slot >= 0; slot--) {
        sort_key_t prefix = prefixes[slot];
        uint rank = ranks[slot], owner = 0, sum = 0, total;
        while (prefixes[owner] != prefix) owner++;
        local uint *counts = counters + owner * DIGITS;
        for (uint digit = first; digit < end; digit++) sum += counts[digit];
        rank -= group_prefix(sum, scratch, &total);
        if (rank < sum) {
            uint digit = first;
            for (; rank >= counts[digit]; digit++) rank -= counts[digit];
            prefixes[slot] = prefix << DIGIT_BITS | digit;
            ranks[slot] = rank;
        }
        SYNC();
    }
}

KERNEL {
    local sort_key_t prefixes[SLOTS];
    local uint ranks[SLOTS], counters[COUNTERS], scratch[PREFIX_WORDS];
    index_t row = get_group_id(0) / splits, split = get_group_id(0) % splits;
    EACH_SLOT {
        prefixes[slot] = 0;
        ranks[slot] = b_load(row, min((index_t)slot, b_length - 1), true).v0;
    }
#if SPLIT
    global uint *record = (global uint *)table + (row * (PASSES + 1) + pass) * (COUNTERS + 3 * SLOTS);
#if IS_CPU
    EACH_COUNTER counters[k] = record[k];
#else
    uint counts[COUNTERS / GROUP_SIZE + 1];  // all in flight together
#define PLACE(n) ((n) * GROUP_SIZE + (uint)get_local_id(0))
    UNROLL EACH(COUNTERS / GROUP_SIZE + 1) counts[lane] = record[min(PLACE(lane), COUNTERS - 1)];
    UNROLL EACH(COUNTERS / GROUP_SIZE + 1) if (PLACE(lane) < COUNTERS) counters[PLACE(lane)] = counts[lane];
#endif
    if (pass) EACH_SLOT {
        global uint *state = record + COUNTERS + 3 * slot;
        ranks[slot] = state[0];
        prefixes[slot] = upsample(state[1], state[2]);
    }
    SYNC();
    narrow(prefixes, ranks, counters, scratch);
    bool has_nans = counters[NANS];
    SYNC();
    index_t first = split * span, end = first + (pass < PASSES ? min(span, a_length - first) : 0);
    count(ARGUMENTS, row, first, end, (PASSES - 1 - pass) * DIGIT_BITS, prefixes, counters);
    if (pass < PASSES) {
        record += COUNTERS + 3 * SLOTS;
        EACH_COUNTER if (counters[k]) atomic_add(record + k, counters[k]);
        if (!split) EACH_SLOT {
            ulong prefix = prefixes[slot];
            vstore3((uint3)(ranks[slot], (uint)(prefix >> 32), (uint)prefix), slot, record + COUNTERS);
        }
        return;
    }
#else
    SYNC();
    _Pragma("nounroll") for (int shift = (PASSES - 1) * DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
        count(ARGUMENTS, row, 0, a_length, shift, prefixes, counters);
        narrow(prefixes, ranks, counters, scratch);
    }
    bool has_nans = counters[NANS];
#endif
    EACH_SLOT if (slot < b_length) sort_key_write(out, row * b_length + slot, has_nans ? NAN_KEY : prefixes[slot]);
}
