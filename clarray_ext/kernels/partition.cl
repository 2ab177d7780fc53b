// Stably moves the keys of a row that are below its pivot to the front, and those above it to the back.
// A first launch COUNTS the lower and the equal keys of each span. A row's results are its first `kept`
// keys, or their POSITIONS.

#define ITEMS (VECTORS * LANES)
#define TILE (GROUP_SIZE * ITEMS)

INLINE uint4 sum_of(uint4 a, uint4 b) { return a + b; }
DEFINE_COLLECTIVES(uint4, sum_of)

KERNEL {
    index_t row = get_group_id(0) / splits, split = get_group_id(0) % splits;
    index_t first = split * span, end = first + min(span, a_length - first);
    global uint2 *counts = (global uint2 *)table + row * splits;
    sort_key_t pivot = sort_key_read(pivots, row), keys[ITEMS];
    uint me = get_local_id(0);
    local uint4 shared[GROUP_SIZE];
    uint4 sums = 0;

#if COUNTS
    sort_key_v lower = 0, equal = 0;
#define TALLY(full, one) { \
        sort_key_v loaded = a_load(row, i, full).v0; \
        lower += loaded < pivot ? (one) : (sort_key_v)0; \
        equal += loaded == pivot ? (one) : (sort_key_v)0; }
    index_t i = first + me * LANES;
    _Pragma("unroll 4") for (; i + LANES <= end; i += GROUP_SIZE * LANES) TALLY(true, (sort_key_v)1)
    if (i < end) TALLY(false, NUMBERS < (sort_key_t)(end - i) ? (sort_key_v)1 : (sort_key_v)0)
    sort_key_unpack(lower, keys);
    UNROLL EACH(LANES) sums.x += keys[lane];
    sort_key_unpack(equal, keys);
    UNROLL EACH(LANES) sums.y += keys[lane];
    sums = team_total(sums, shared, GROUP_SIZE, 1);
    if (me == 0) counts[split] = (uint2)(sums.x, sums.y);

#else
    for (index_t other = me; other < splits; other += GROUP_SIZE) {
        uint2 found = counts[other];
        sums += (uint4)(found.x, found.y, other < split ? found.x : 0, other < split ? found.y : 0);
    }
    sums = team_total(sums, shared, GROUP_SIZE, 1);
    sums = team_first(sums, shared, GROUP_SIZE);
    // Where the span's next lower, equal and higher keys go.
    uint low = sums.z, middle = sums.x + sums.w, high = sums.x + sums.y + first - sums.z - sums.w;

#if IS_CPU
    uint2 own = counts[split];
    uint low_end = low + own.x, high_end = min((uint)(high + end - first - own.x - own.y), (uint)kept);
    for (index_t i = first; i < end; i += LANES) {
        sort_key_v loaded = a_load(row, i, i + LANES <= end).v0;
        if (high >= kept && all(loaded > pivot)) continue;
#if POSITIONS
        sort_key_v values = NUMBERS + (sort_key_t)i;
#else
        sort_key_v values = loaded;
#endif
        // Where few are wanted from one end, most vectors stay together.
#define MOVE_ALL(place) { result_store(out, row * kept + place, finish(values)); place += LANES; continue; }
        if (i + LANES <= end && all(loaded > pivot) && high + LANES <= kept) MOVE_ALL(high)
        if (i + LANES <= end && all(loaded < pivot)) MOVE_ALL(low)
        result_t results[LANES];
        sort_key_unpack(loaded, keys);
        result_unpack(finish(values), results);
        // Each goes to both sides, which saves a branch. On the wrong side, a later one overwrites it.
        if ((ulong)low + LANES <= low_end && (ulong)high + LANES <= high_end && !any(loaded == pivot)) {
            size_t to_low = row * kept + low, to_high = row * kept + high, lower = 0;
            UNROLL EACH(LANES) {
                result_write(out, to_low + lower, results[lane]);
                result_write(out, to_high + lane - lower, results[lane]);
                lower += keys[lane] < pivot;
            }
            low += lower, high += LANES - lower;
            continue;
        }
        _Pragma("unroll 4") EACH(min(end - i, (index_t)LANES)) {
            uint is_low = keys[lane] < pivot, is_high = keys[lane] > pivot;
            uint place = middle + ((low - middle) & -is_low) + ((high - middle) & -is_high);
            if (place < kept) result_write(out, row * kept + place, results[lane]);
            low += is_low, high += is_high, middle += 1 - is_low - is_high;
        }
    }

#else
    // A tile is arranged in local memory, so that its writes come in three runs.
    local sort_key_t arranged[TILE + TILE / 32];
    local uint scratch[PREFIX_WORDS];
    for (index_t tile = first; tile < end; tile += TILE) {
        uint count = min(end - tile, (index_t)TILE), own = me * ITEMS, both = 0, totals;
        if (count == TILE) UNROLL for (int k = 0; k < ITEMS; k += LANES)
            sort_key_unpack(a_load(row, tile + (index_t)own + k, true).v0, keys + k);
        else UNROLL for (int k = 0; k < ITEMS; k += LANES)
            sort_key_unpack(a_load(row, min(tile + (index_t)own + k, end - 1), own + k + LANES <= count).v0, keys + k);
        UNROLL EACH(ITEMS) if (own + lane < count) both += (keys[lane] < pivot) + ((keys[lane] == pivot) << 16);
        both = group_prefix(both, scratch, &totals);
        uint lower = totals & 0xffff, not_higher = lower + (totals >> 16);
        uint next_low = both & 0xffff, next_middle = lower + (both >> 16);
        uint next_high = not_higher + own - next_low - (both >> 16);
        UNROLL EACH(ITEMS) if (own + lane < count) {
            uint slot = keys[lane] < pivot ? next_low++ : keys[lane] == pivot ? next_middle++ : next_high++;
            arranged[slot + slot / 32] = POSITIONS ? tile + own + lane : keys[lane];
        }
        SYNC();
        UNROLL EACH(ITEMS) {
            uint k = lane * GROUP_SIZE + me;
            uint place = k + (k < lower ? low : k < not_higher ? middle - lower : high - not_higher);
            if (k < count && place < kept) result_write(out, row * kept + (index_t)place, finish(arranged[k + k / 32]));
        }
        low += lower, middle += not_higher - lower, high += count - not_higher;
    }
#endif
#endif
}
