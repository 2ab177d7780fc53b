// Work shared by the threads of a group.

#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)

#define RAKE 8
#define PREFIX_WORDS (GROUP_SIZE + 2 * GROUP_SIZE / RAKE)

// The sum of `mine` over the threads before this one, and in `total` over all of them. `scratch` has
// PREFIX_WORDS words, and may be used again after the next barrier.
INLINE uint group_prefix(uint mine, local uint *scratch, uint *total) {
#if GROUP_SIZE < RAKE
    uint before = 0, all = 0;
    scratch[get_local_id(0)] = mine;
    SYNC();
    for (uint k = 0; k < GROUP_SIZE; k++) {
        before += k < get_local_id(0) ? scratch[k] : 0;
        all += scratch[k];
    }
    *total = all;
    return before;
#else
    // A few threads each sum a column, so that the rest read only two words.
    const uint columns = GROUP_SIZE / RAKE, me = get_local_id(0), slot = me % RAKE * columns + me / RAKE;
    local uint *sums = scratch + GROUP_SIZE;
    scratch[slot] = mine;
    SYNC();
    if (me < columns) {
        uint sum = 0;
        UNROLL EACH(RAKE) sum += scratch[lane * columns + me];
        sums[me] = sum;
    }
    SYNC();
    if (me < columns) {
        uint sum = 0;
        UNROLL for (uint k = 0; k < columns; k++) sum += k < me ? sums[k] : 0;
        UNROLL EACH(RAKE) {
            uint next = sum + scratch[lane * columns + me];
            scratch[lane * columns + me] = sum;
            sum = next;
        }
        sums[columns + me] = sum;  // only the last is read, but PoCL miscompiles a test for it
    }
    SYNC();
    *total = sums[2 * columns - 1];
    return scratch[slot];
#endif
}
