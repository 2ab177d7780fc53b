// What the product's skeletons share. Each finds the sums of a[batch][i][k] * b[batch][j][k] over one split
// of k, for one tile of HEIGHT x WIDTH. A_ALONG, B_ALONG: that operand's lanes run along k.

#define A false
#define B true
#define SIDE(which) ((which) ? WIDTH : HEIGHT)
#define ALONG(which) ((which) ? B_ALONG : A_ALONG)
#define SLOTS(which) (SIDE(which) * DEPTH / LANES)
#define MY_SLOTS(which) ((SLOTS(which) + GROUP_SIZE - 1) / GROUP_SIZE)
#define EACH_SLOT(which) \
    UNROLL for (uint n = 0, slot = get_local_id(0); n < MY_SLOTS(which); n++, slot += GROUP_SIZE) \
        if (SLOTS(which) % GROUP_SIZE == 0 || slot < SLOTS(which))
#define BAND 8

typedef struct { index_t matrix, batch, top, left, begin, end; } job;

// Work-groups go down a band of tiles before they go across, so that neighbours in time share the cache.
INLINE job find_job(PARAMETERS) {
    uindex_t group = get_group_id(0), matrix = group / (tiles_down * tiles_across);
    uindex_t within = group - matrix * tiles_down * tiles_across, band = within / (BAND * tiles_across) * BAND;
    uindex_t deep = min((uindex_t)BAND, tiles_down - band), place = within - band * tiles_across;
    index_t begin = matrix / batches * span;
    job found = {matrix, matrix % batches, (band + place % deep) * HEIGHT, place / deep * WIDTH, begin, min(length, begin + span)};
    return found;
}

// The (i, k) of the nth vector of one stage of an operand.
INLINE uint2 slot_place(bool which, uint slot) {
    uint count = (ALONG(which) ? DEPTH : SIDE(which)) / LANES;
    uint2 place = (uint2)(slot / count, slot % count * LANES);
    return ALONG(which) ? place : place.yx;
}

// A slot's indices for its loader, and how many of its lanes lie inside the operand.
typedef struct { index_t slow, fast; int inside; } source;

INLINE source find_source(PARAMETERS, bool which, job at, index_t k, uint slot) {
    uint2 place = slot_place(which, slot);
    index_t i = (which ? at.left : at.top) + place.x, spare = (which ? columns : rows) - i;
    k += place.y;
    index_t room = ALONG(which) ? (spare > 0 ? at.end - k : 0) : (k < at.end ? spare : 0);
    source found = {ALONG(which) ? i : k, ALONG(which) ? k : i, clamp(room, (index_t)0, (index_t)LANES)};
    return found;
}

// Zero past the end of k, in both operands, since 0 * infinity would spoil a sum.
INLINE staged_v fetch(PARAMETERS, bool which, job at, index_t k, uint slot) {
    source from = find_source(ARGUMENTS, which, at, k, slot);
    if (!from.inside) return 0;
    bool full = from.inside == LANES;
    staged_v values = which ? b_load(at.batch, from.slow, from.fast, full).v0 : a_load(at.batch, from.slow, from.fast, full).v0;
    if (!ALONG(which) || full) return values;
    staged_t lanes[LANES];
    staged_unpack(values, lanes);
    EACH_LANE(LANES) if (lane >= from.inside) lanes[lane] = 0;
    return staged_pack(lanes);
}

// The epilogue: loader c sees the sums as the variable `product`, and gives what is to be stored.
INLINE void finish(PARAMETERS, job at, index_t down, index_t across, result_v sums) {
    index_t row = at.matrix * rows + at.top + down, i = at.left + across;
    if (at.top + down >= rows || i >= columns) return;
    bool full = WHOLE_RESULTS || i + RESULT_LANES <= columns;
    product = sums;
    c_values values = c_load(row, i, full);
    STORE_ALL
}
