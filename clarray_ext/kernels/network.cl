// Sorts short rows with a bitonic network. Every comparison is ascending, so those that reach past the
// row's end are simply left out. With POSITIONS, ties go by position and the positions are the result.

#define CAPACITY (1 << CAPACITY_BITS)

#if POSITIONS
#define ORDER(low, high) { \
    sort_key_v a = keys[low], b = keys[high], i = positions[low], j = positions[high]; \
    keys[low] = min(a, b); \
    keys[high] = max(a, b); \
    positions[low] = a > b || (a == b && i > j) ? j : i; \
    positions[high] = a > b || (a == b && i > j) ? i : j; }
#define RESULTS positions
#else
#define ORDER(low, high) { \
    sort_key_v a = keys[low], b = keys[high]; \
    keys[low] = min(a, b); \
    keys[high] = max(a, b); }
#define RESULTS keys
#endif

// A step merges runs of 2 << stage elements, by comparing within blocks of 2 << step.
#define LOW(pair) (2 * (pair) - ((pair) & ((1u << step) - 1)))
#define HIGH(low) ((low) ^ (step == stage ? (2u << step) - 1 : 1u << step))

#if SHARED
// A group takes whole rows, each padded to a power of two with the highest key. A thread has CAPACITY
// consecutive slots in registers, and gets those of other threads by shuffles or through local memory.
#define TILE (GROUP_SIZE * CAPACITY)
#define PADDED(slot) ((slot) + (slot) / 32)  // spreads a thread's consecutive slots over the banks
#define OWN PADDED(me * CAPACITY + lane)
#define STRIPED (lane * GROUP_SIZE + me)

INLINE sort_key_v larger(sort_key_v a, sort_key_v b) { return max(a, b); }
DEFINE_COLLECTIVES(sort_key_v, larger)

// The values of the thread whose number differs in the bits of `partner`.
INLINE void fetch(const sort_key_v *mine, sort_key_v *theirs, uint partner, local sort_key_v *tile) {
    uint me = get_local_id(0);
    if (WARP > 1 && partner < WARP) {
        UNROLL EACH(CAPACITY) theirs[lane] = warp_value(mine[lane], (me ^ partner) % WARP);
        return;
    }
    SYNC();
    UNROLL EACH(CAPACITY) tile[STRIPED] = mine[lane];
    SYNC();
    UNROLL EACH(CAPACITY) theirs[lane] = tile[lane * GROUP_SIZE + (me ^ partner)];
}

// A step between threads. `bit` is the highest in which they differ. One that `flips` starts a merge.
INLINE void exchange(sort_key_v *keys, sort_key_v *positions, uint bit, bool flips, local sort_key_v *tile) {
    sort_key_v their_keys[CAPACITY], their_positions[CAPACITY];
    fetch(keys, their_keys, flips ? 2 * bit - 1 : bit, tile);
    if (POSITIONS) fetch(positions, their_positions, flips ? 2 * bit - 1 : bit, tile);
    bool is_high = get_local_id(0) & bit;
    UNROLL EACH(CAPACITY) {
        int other = flips ? CAPACITY - 1 - lane : lane;
        sort_key_v a = keys[lane], b = their_keys[other];
#if POSITIONS
        sort_key_v i = positions[lane], j = their_positions[other];
        positions[lane] = (a > b || (a == b && i > j)) != is_high ? j : i;
#endif
        keys[lane] = is_high ? max(a, b) : min(a, b);
    }
}

INLINE void order_own(sort_key_v *keys, sort_key_v *positions, int stage) {
    UNROLL for (int step = CAPACITY_BITS - 1; step >= 0; step--) if (step <= stage) UNROLL EACH(CAPACITY / 2) {
        uint low = LOW(lane), high = HIGH(low);
        ORDER(low, high)
    }
}

KERNEL {
    local sort_key_v tile[PADDED(TILE)];
    sort_key_v keys[CAPACITY], positions[CAPACITY];
    uint me = get_local_id(0), mask = (1u << stages) - 1;
    index_t first = get_group_id(0) * (TILE >> stages);
#define ROW (first + (index_t)(STRIPED >> stages))
#define COLUMN ((index_t)(STRIPED & mask))
    UNROLL EACH(CAPACITY) keys[lane] = a_load(min(ROW, rows - 1), min(COLUMN, length - 1), true).v0;
    UNROLL EACH(CAPACITY) tile[PADDED(STRIPED)] = COLUMN < length ? keys[lane] : ~(sort_key_v)0;
    SYNC();
    UNROLL EACH(CAPACITY) keys[lane] = tile[OWN], positions[lane] = (me * CAPACITY + lane) & mask;
    UNROLL for (int stage = 0; stage < CAPACITY_BITS; stage++) order_own(keys, positions, stage);
    for (uint top = 1; top * CAPACITY <= mask; top *= 2) {
        exchange(keys, positions, top, true, tile);
        for (uint bit = top / 2; bit; bit /= 2) exchange(keys, positions, bit, false, tile);
        order_own(keys, positions, CAPACITY_BITS);
    }
    SYNC();
    UNROLL EACH(CAPACITY) tile[OWN] = RESULTS[lane];
    SYNC();
    UNROLL EACH(CAPACITY) if (ROW < rows && COLUMN < length) a_store0(ROW, COLUMN, true, finish(tile[PADDED(STRIPED)]));
}

#else
// Each lane is a row of its own. A GPU unrolls the network over registers; a CPU loops over its cache.
#if IS_CPU
#define MEMORY local
#define LOOP for
#define STAGES stages
#define SIZE (1 << stages)
#else
#define MEMORY private
#define LOOP UNROLL for
#define STAGES CAPACITY_BITS
#define SIZE CAPACITY
#endif

KERNEL {
    MEMORY sort_key_v keys[CAPACITY], positions[POSITIONS ? CAPACITY : 1];
    index_t first = get_global_id(0) * slots;
    for (index_t row = first; row < min(first + slots, rows); row += LANES) {
        bool full = row + LANES <= rows;
        LOOP (int i = 0; i < SIZE; i++) if (i < length) {
            keys[i] = a_load(i, row, full).v0;
            if (POSITIONS) positions[i] = i;
        }
        LOOP (int stage = 0; stage < STAGES; stage++) LOOP (int step = STAGES - 1; step >= 0; step--) {
            if (step <= stage) LOOP (uint pair = 0; pair < SIZE / 2; pair++) {
                uint low = LOW(pair), high = HIGH(low);
                if (high < length) ORDER(low, high)
            }
        }
        LOOP (int i = 0; i < SIZE; i++) if (i < length) a_store0(i, row, full, finish(RESULTS[i]));
    }
}
#endif
