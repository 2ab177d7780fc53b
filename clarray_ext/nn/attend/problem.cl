// What attention's skeletons share. A work-group takes HEIGHT rows of one matrix, and goes through the keys a tile
// at a time. Each row keeps its peak score so far, and sums of weights and of values that are relative to it.
//
// Row r is the query at time r / sharing, of head r % sharing among those that share the matrix.

typedef struct { index_t matrix, top, split; } job;

// The latest rows go first, since in a causal prompt they take longest.
INLINE job find_job(PARAMETERS) {
    uindex_t group = get_group_id(0), rest = group / matrices;
    job found = {group - rest * matrices, (tiles - 1 - rest % tiles) * HEIGHT, rest / tiles};
    return found;
}

typedef struct { index_t head, time, sees; } query;

// Rows past the last stand for it.
INLINE query find_query(PARAMETERS, job at, uint row) {
    uindex_t r = min(at.top + (index_t)row, rows - 1), time = r / sharing;
    query found = {at.matrix * sharing + (r - time * sharing), time, min(length, first_sees + (index_t)time)};
    return found;
}

INLINE index_t result_at(PARAMETERS, query asking, index_t column) {
    return (asking.head * queries + asking.time) * value_depth + column;
}

INLINE real_t masked(PARAMETERS, real_t score, query asking, index_t key) {
    if (key >= asking.sees) return -INFINITY;
#if HAS_MASK
    real_t mask = m_load(asking.head, asking.time, key, true).v0;
    if (MASK_IS_ADDED) return mask == -INFINITY ? mask : score + mask;
    if (mask == 0) return -INFINITY;
#endif
    return score;
}

// What scores are taken relative to. A row that has seen no key must get weights of 0, and not NaN.
#define LEVEL(peak) ((peak) == -INFINITY ? 0 : (peak))
#define AVERAGE(total, weight) ((weight) == 0 ? 0 : (total) / (weight))

// A vector of an operand's row, with zeros past its `size`. WHOLE: depths are multiples of LANES.
// EXACT: no vector starts past the end.
#define DEFINE_FETCH(name, load, size) \
INLINE staged_v name(PARAMETERS, index_t head, index_t time, index_t column) { \
    if (!EXACT && column >= size) return 0; \
    bool full = WHOLE || column + LANES <= size; \
    staged_v values = load(head, time, column, full).v0; \
    if (full) return values; \
    staged_t lanes[LANES]; \
    staged_unpack(values, lanes); \
    EACH_LANE(LANES) if (column + lane >= size) lanes[lane] = 0; \
    return staged_pack(lanes); \
}
DEFINE_FETCH(fetch_query, q_load, depth)
DEFINE_FETCH(fetch_key, k_load, depth)
DEFINE_FETCH(fetch_value, v_load, value_depth)

