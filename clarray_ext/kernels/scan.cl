// Inclusive scans of rows. A long row is cut into spans: a first launch finds their TOTALS, and the last
// RESUMES each from the total of those before it. Where groups may wait, one launch RELAYS the totals instead.
//
// A block's results are always its own scan, combined with the very last result before it. Rounding
// therefore never makes the running sum of positive floats step back.

#if ALONG
DEFINE_COLLECTIVES(value_t, combine_t)

// `base` combined in order with shared[from:to].
INLINE value_t continued(value_t base, local const value_t *shared, uint from, uint to) {
    _Pragma("unroll 8") for (uint k = from; k < to; k++) base = combine_t(base, shared[k]);
    return base;
}

#if RELAYS
// Each span posts its OWN total, and later the RUNNING one. Every word of a note bears its kind, so it needs no fence.
#define OWN 1
#define RUNNING 2
#define WORDS ((sizeof(value_t) + 3) / 4)
typedef union { uint words[WORDS]; value_t value; } note;

INLINE void post(volatile global ulong *notes, value_t value, uint kind) {
    note posted = {{0}};
    posted.value = value;
    UNROLL EACH(WORDS) notes[lane] = upsample(kind, posted.words[lane]);
}

INLINE uint await(volatile global ulong *notes, local value_t *value) {
    note found;
    uint kind;
    do {
        kind = OWN | RUNNING;
        UNROLL EACH(WORDS) {
            ulong word = notes[lane];
            found.words[lane] = word;
            kind &= word >> 32;
        }
    } while (!kind);
    *value = found.value;
    return kind;
}

// The running total before a span that is not its row's first. It goes on from the latest one that is known,
// in order, so it does not depend on which that is.
INLINE value_t look_back(volatile global ulong *notes, index_t split, local value_t *shared, local uint *scratch) {
    uint me = get_local_id(0), latest;
    do {
        SYNC();
        bool is_running = me < split && await(notes - (me + 1) * WORDS, shared + GROUP_SIZE - 1 - me) == RUNNING;
        latest = group_first(is_running, scratch);
    } while (latest == GROUP_SIZE);
    if (me == 0) shared[0] = continued(shared[GROUP_SIZE - 1 - latest], shared, GROUP_SIZE - latest, GROUP_SIZE);
    SYNC();
    return shared[0];
}
#endif

// The lanes run along a row, and a `team` of threads shares it. Only a whole group takes a span.
// The part of a team that is in one warp, its `crew`, takes vectors in turns.
KERNEL {
    local value_t shared[GROUP_SIZE];
    uint me = get_local_id(0), members = RELAYS ? GROUP_SIZE : team, member = me & (members - 1);
    uint crew = WARP > 1 ? min(members, (uint)WARP) : 1, seat = me & (crew - 1);
#if RELAYS
    // Spans are handed out as groups start, so none waits for a group that has yet to.
    local uint scratch[PREFIX_WORDS], ticket;
    if (me == 0) ticket = atomic_inc((global uint *)totals);
    SYNC();
    uindex_t unit = ticket;
#else
    uindex_t unit = get_global_id(0) / (uindex_t)members;
#endif
    index_t row = unit / splits, split = unit - row * splits;
    bool active = row < rows;
    row = min(row, rows - 1);
    index_t first = split * span, end = first + min(span, length - first);
#if GROUP_SIZE > 1 && WARP == 1
    local value_v staged[TOTALS ? 1 : GROUP_SIZE * VECTORS];
#endif
    value_t carry, base;
#if RESUMES
    // One thread combines the earlier totals in order, which is quicker than another launch.
    for (index_t done = 0; done < split; done += GROUP_SIZE) {
        uint count = min(split - done, (index_t)GROUP_SIZE);
        if (me < count) shared[me] = value_read(totals, (done + me) * pitch + row);
        SYNC();
        if (me == 0) shared[0] = continued(done ? combine_t(base, shared[0]) : shared[0], shared, 1, count);
        SYNC();
        base = shared[0];
        SYNC();
    }
#endif

    const uint size = members * VECTORS * LANES;
    for (index_t tile = first; tile < (RELAYS ? first + 1 : end); tile += size) {
        index_t start = tile + ((member - seat) * VECTORS + seat) * LANES;
        value_v vectors[VECTORS];
        value_t last;
#define AT(vector) (start + (index_t)((vector) * crew * LANES))
        if (WARP > 1 && end - tile >= size) UNROLL EACH(VECTORS) vectors[lane] = a_load(row, AT(lane), true).v0;
        else UNROLL EACH(VECTORS) vectors[lane] = a_load(row, min(AT(lane), end - 1), AT(lane) + LANES <= end).v0;

        UNROLL for (int v = 0; v < VECTORS; v++) {
            value_t values[LANES];
            value_unpack(vectors[v], values);
            UNROLL for (int k = 1; k < LANES; k++) values[k] = combine_t(values[k - 1], values[k]);
            value_t own = values[LANES - 1];
            vectors[v] = value_pack(values);
            UNROLL for (uint bit = 1; bit < WARP; bit *= 2) {
                value_t left = team_left(own, shared, bit);
                if (seat & bit) {
                    vectors[v] = combine_v(value_splat(left), vectors[v]);
                    own = combine_t(left, own);
                }
            }
            if (WARP > 1) own = team_last(own, shared, crew);
            if (v) vectors[v] = combine_v(value_splat(last), vectors[v]);
            last = v ? combine_t(last, own) : own;
        }
#define AFTER(before) UNROLL EACH(VECTORS) vectors[lane] = combine_v(value_splat(before), vectors[lane]);
        UNROLL for (uint bit = WARP; bit < GROUP_SIZE; bit *= 2) {
            if (bit >= members) break;
            value_t left = team_left(last, shared, bit);
            if (me & bit) {
                AFTER(left)
                last = combine_t(left, last);
            }
        }
        last = team_last(last, shared, members);
        if (tile > first) {
            AFTER(carry)
            last = combine_t(carry, last);
        }
        carry = last;
#if RELAYS
        volatile global ulong *notes = (global ulong *)totals + 1 + unit * WORDS;
        if (me == 0) post(notes, last, split ? OWN : RUNNING);
        if (split) base = look_back(notes, split, shared, scratch);
        if (split && me == 0) post(notes, combine_t(base, last), RUNNING);
#endif
#if !TOTALS
        if ((RESUMES || RELAYS) && split) AFTER(base)
#if GROUP_SIZE > 1 && WARP == 1
        // Deal the vectors out again, so that neighbouring threads write neighbouring memory.
        UNROLL EACH(VECTORS) staged[me * VECTORS + lane] = vectors[lane];
        SYNC();
        UNROLL EACH(VECTORS) vectors[lane] = staged[(me - member) * VECTORS + lane * members + member];
#endif
        UNROLL EACH(VECTORS) {
            index_t i = WARP > 1 ? AT(lane) : tile + (lane * members + member) * LANES;
            if (active && i < end) a_store0(row, i, i + LANES <= end, finish(vectors[lane]));
        }
#endif
    }
    if (TOTALS && member == 0) value_write(totals, split * pitch + row, carry);
}

#else
// Each lane is a row of its own. A work-item takes VECTORS of them, and loads DEPTH steps at a time.
// Here the totals have been scanned, by a launch in between.
KERNEL {
    uindex_t item = get_global_id(0);
    index_t split = item / blocks, corner = (item - split * blocks) * (VECTORS * LANES);
    if (split >= splits) return;
    index_t first = split * span, end = first + min(span, length - first);
    value_v carries[VECTORS], bases[VECTORS];
#define EACH_VECTOR for (index_t k = 0, row = corner; k < VECTORS && row < rows; k++, row += LANES)
    if (RESUMES && split) EACH_VECTOR bases[k] = value_load(totals, (split - 1) * pitch + row);

    for (index_t i = first; i < end; i += DEPTH) EACH_VECTOR {
        bool full = row + LANES <= rows;
        value_v loaded[DEPTH];
        UNROLL EACH(DEPTH) loaded[lane] = a_load(min(i + lane, end - 1), row, full).v0;
        UNROLL EACH(DEPTH) if (i + lane < end) {
            value_v value = loaded[lane];
            if (i + lane > first) value = combine_v(carries[k], value);
            carries[k] = value;
#if !TOTALS
            if (RESUMES && split) value = combine_v(bases[k], value);
            a_store0(i + lane, row, full, finish(value));
#endif
        }
    }
    if (TOTALS) EACH_VECTOR value_store(totals, split * pitch + row, carries[k]);
}
#endif
