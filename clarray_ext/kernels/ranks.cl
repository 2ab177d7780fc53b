// Ranks a work-group's tile of keys: where each would stand after a stable sort by the STEP bits at `bit`.
// OWN(k) is the place in the tile of a thread's key k, and PADDED(place) is where that lies in local memory.

#if BY_WARPS
// Each warp counts its digits, a key from each lane at a time. There is a thread for each digit, which
// also learns its digit's run: the first rank and the number of keys.
#define STEP 8
#define OWN(k) ((me - me % WARP) * ITEMS + (k) * WARP + me % WARP)
#define PADDED(place) (place)
#define COUNTERS (GROUP_SIZE / WARP * DIGITS)

INLINE uint2 rank(const sort_key_t *keys, uint bit, uint *ranks, local uint *counters, local uint *scratch) {
    uint me = get_local_id(0), count = 0, total;
    local uint *own = counters + me / WARP * DIGITS;
    UNROLL EACH(DIGITS / WARP) counters[lane * GROUP_SIZE + me] = 0;
    SYNC();
    UNROLL EACH(ITEMS) {
        uint digit = (uint)(keys[lane] >> bit) % DIGITS, peers = warp_peers(digit);
        ranks[lane] = own[digit] + popcount(peers & ((1u << me % WARP) - 1));
        warp_sync();
        if (peers >> me % WARP == 1) own[digit] = ranks[lane] + 1;  // the last of the peers
        warp_sync();
    }
    SYNC();
    if (me < DIGITS) UNROLL EACH(GROUP_SIZE / WARP) count += counters[lane * DIGITS + me];
    uint first = group_prefix(count, scratch, &total), next = first;
    if (me < DIGITS) UNROLL EACH(GROUP_SIZE / WARP) {
        uint in_warp = counters[lane * DIGITS + me];
        counters[lane * DIGITS + me] = next;
        next += in_warp;
    }
    SYNC();
    UNROLL EACH(ITEMS) ranks[lane] += own[(uint)(keys[lane] >> bit) % DIGITS];
    SYNC();
    return (uint2)(first, count);
}

#else
// Each thread has sixteen counters of its own, two to a word, and one scan over them all turns them into ranks.
#define STEP 4
#define OWN(k) (me * ITEMS + (k))
#define PADDED(place) ((place) + (place) / 32)  // spreads a thread's consecutive places over the banks
#define COUNTER_ROWS 9                          // eight, and a spare one that does the same
#define COUNTERS (COUNTER_ROWS * GROUP_SIZE)

INLINE void rank(const sort_key_t *keys, uint bit, uint *ranks, local uint *counters, local uint *scratch) {
    uint me = get_local_id(0), sum = 0, total, words[COUNTER_ROWS];
    UNROLL EACH(COUNTER_ROWS) counters[lane * GROUP_SIZE + me] = 0;
#define WORD counters[((uint)(keys[lane] >> bit) & 7) * GROUP_SIZE + me]
#define HALF (((uint)(keys[lane] >> bit) & 8) * 2)
    UNROLL EACH(ITEMS) {
        ranks[lane] = WORD;
        WORD = ranks[lane] + (1u << HALF);
    }
    SYNC();
    UNROLL EACH(COUNTER_ROWS) {
        words[lane] = sum;
        sum += counters[me * COUNTER_ROWS + lane];
    }
    sum = group_prefix(sum, scratch, &total);
    sum += total << 16;
    UNROLL EACH(COUNTER_ROWS) counters[me * COUNTER_ROWS + lane] = sum + words[lane];
    SYNC();
    UNROLL EACH(ITEMS) ranks[lane] = PADDED(((ranks[lane] + WORD) >> HALF) & 0xffff);
}
#endif
