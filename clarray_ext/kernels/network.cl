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
// A group holds `slots` elements in local memory: whole rows, each padded to a power of two.
KERNEL {
    local sort_key_v keys[CAPACITY], positions[POSITIONS ? CAPACITY : 1];
    uint me = get_local_id(0), mask = (1u << stages) - 1;
    index_t first = get_group_id(0) * (slots >> stages);
    for (uint slot = me; slot < slots; slot += GROUP_SIZE) {
        keys[slot] = a_load(min(first + (index_t)(slot >> stages), rows - 1), min((index_t)(slot & mask), length - 1), true).v0;
        if (POSITIONS) positions[slot] = slot & mask;
    }
    SYNC();
    for (int stage = 0; stage < stages; stage++) for (int step = stage; step >= 0; step--) {
        for (uint pair = me; pair < slots / 2; pair += GROUP_SIZE) {
            uint low = LOW(pair), high = HIGH(low);
            if ((high & mask) < length) ORDER(low, high)
        }
        SYNC();
    }
    for (uint slot = me; slot < slots; slot += GROUP_SIZE) {
        index_t row = first + (slot >> stages), i = slot & mask;
        if (row < rows && i < length) a_store0(row, i, true, finish(RESULTS[slot]));
    }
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
