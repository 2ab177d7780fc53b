// A forest of runs that many work-items change at once. A parent always comes before its child, so a tree's
// root is its first run. An entry only ever changes to another ancestor, so an outdated one does no harm.
typedef global uint *forest_t;

#if PLAIN_ACCESS
#define PARENT(run) (*ENTRY(forest, run))
#define SET_PARENT(run, parent) (*ENTRY(forest, run) = (parent))
#else
#define PARENT(run) atomic_or(ENTRY(forest, run), 0)
#define SET_PARENT(run, parent) atomic_min(ENTRY(forest, run), parent)
#endif

// Shortens the path as it goes.
INLINE uint find_root(forest_t forest, index_t words, uint run) {
    uint parent = PARENT(run);
    if (parent != run)
        for (uint next; (next = PARENT(parent)) != parent; run = parent, parent = next) SET_PARENT(run, next);
    return parent;
}

INLINE void unite(forest_t forest, index_t words, uint one, uint other) {
    while (true) {
        one = find_root(forest, words, one);
        other = find_root(forest, words, other);
        if (one == other) return;
        uint early = min(one, other), late = max(one, other);
        other = atomic_cmpxchg(ENTRY(forest, late), late, early);
        if (other == late) return;
        one = early;  // someone else gave `late` a parent first
    }
}
