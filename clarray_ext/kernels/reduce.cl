// Reduces the elements `r` of each output `k`. A work-group takes one split of the reduced range for a
// block of outputs, and its `team` threads per output combine their parts through local memory.
//
// ALONG: the lanes run along r; otherwise each lane is an output of its own.
// A state is a value, and with HAS_EXTRA a second field: a sum's rounding error, or an index.
// FINAL: each result becomes the variable `reduced`, from which loader b evaluates what is to be stored.
// MEETS: the last work-group of a block to finish combines all its splits, which saves a second launch.

#define SWEPT_ROWS 8
#define BLOCK 8
#define OUTPUT_LANES (ALONG ? 1 : LANES)
#define PLACE(k, split) (ALONG ? (k) * splits + (split) : (split) * outputs + (k))
#define IDENTITY value_from_argument(identity)

typedef struct { value_v value; extra_v extra; } states;
typedef struct { value_t value; extra_t extra; } state;

#if HAS_EXTRA
#define MERGE(a, b, suffix) { \
    merge_value##suffix(a.value, b.value, a.extra, b.extra), \
    merge_extra##suffix(a.value, b.value, a.extra, b.extra) }
#else
#define MERGE(a, b, suffix) { merge_value##suffix(a.value, b.value), a.extra }
#endif
INLINE states merge_states(states a, states b) { states c = MERGE(a, b, _v); return c; }
INLINE state merge_state(state a, state b) { state c = MERGE(a, b, _t); return c; }

INLINE states fetch(PARAMETERS, index_t k, index_t r, bool full) {
    a_values values = ALONG ? a_load(k, r, full) : a_load(r, k, full);
    STORE_READ
    states s;
    s.value = values.v0;
#if RESUMES && HAS_EXTRA
    s.extra = values.v1;
#elif INDEXED
    s.extra = extra_splat(r) + (ALONG ? LANE_NUMBERS : extra_splat(0));
#else
    s.extra = extra_splat(NO_EXTRA);
#endif
    if (ALONG && !full) {
        value_t lanes[LANES];
        value_unpack(s.value, lanes);
        EACH_LANE(LANES) if (r + lane >= length) lanes[lane] = IDENTITY;
        s.value = value_pack(lanes);
#if RESUMES && HAS_EXTRA && !INDEXED
        extra_t extras[LANES];
        extra_unpack(s.extra, extras);
        EACH_LANE(LANES) if (r + lane >= length) extras[lane] = NO_EXTRA;
        s.extra = extra_pack(extras);
#endif
    }
    return s;
}

INLINE void emit(PARAMETERS, index_t i, state s) {
#if FINAL
#if HAS_EXTRA
    result_t result = finish(s.value, s.extra);
#else
    result_t result = finish(s.value);
#endif
#if IS_COMPLEX
    reduced.x = result.re, reduced.y = result.im;
#else
    reduced = result;
#endif
    const index_t row = 0;
    const bool full = true;
    b_values values = b_load(row, i, full);
    STORE_ALL
#else
    value_write(out, i, s.value);
    if (HAS_EXTRA) extra_write(out_extra, i, s.extra);
#endif
}

#if GROUP_SIZE > 1
// The first member gets the team's total. Members lie `apart` work-items from each other.
INLINE state team_total(state mine, local state *shared, uint member, uint team, uint apart) {
    uint me = get_local_id(0);
    for (uint count = team / 2; count > 0; count /= 2) {
        if (member >= count && member < 2 * count) shared[me] = mine;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member < count) mine = merge_state(mine, shared[me + count * apart]);
    }
    if (!ALONG && team > 1) barrier(CLK_LOCAL_MEM_FENCE);
    return mine;
}
#endif

#if MEETS
// Only atomics are coherent between work-groups, so states travel by them, a word at a time.
typedef union { value_t field; uint words[4]; } value_words;
typedef union { extra_t field; uint words[4]; } extra_words;

// The result depends on each exchange, so whoever has it knows that they are done.
INLINE uint post(global uint *notes, index_t place, index_t pitch, state s) {
    value_words value = {.words = {0}};
    extra_words extra = {.words = {0}};
    value.field = s.value, extra.field = s.extra;
    uint old = 0;
    UNROLL EACH(VALUE_WORDS) old |= atomic_xchg(notes + lane * pitch + place, value.words[lane]);
    UNROLL EACH(EXTRA_WORDS) old |= atomic_xchg(notes + (VALUE_WORDS + lane) * pitch + place, extra.words[lane]);
    return old;
}

INLINE state collect(global uint *notes, index_t place, index_t pitch) {
    value_words value;
    extra_words extra = {.words = {0}};
    UNROLL EACH(VALUE_WORDS) value.words[lane] = atomic_or(notes + lane * pitch + place, 0);
    UNROLL EACH(EXTRA_WORDS) extra.words[lane] = atomic_or(notes + (VALUE_WORDS + lane) * pitch + place, 0);
    state s = {value.field, extra.field};
    return s;
}
#endif

KERNEL {
    DECLARE_LOCALS
    // Neighbouring threads read neighbouring memory.
    uint me = get_local_id(0), team_bits = 31 - clz((uint)team), width = GROUP_SIZE >> team_bits;
    uint member = ALONG ? me & (team - 1) : me >> (31 - clz(width));
    uint column = ALONG ? me >> team_bits : me & (width - 1);
    uindex_t group = get_group_id(0);
    index_t split = !SPLIT ? 0 : ALONG ? group % splits : group / blocks;
    index_t block = !SPLIT ? group : ALONG ? group / splits : group % blocks;
    index_t first = (block * width + column) * (TILE == 1 ? 1 : tile) * OUTPUT_LANES;
    index_t step = team * (ALONG ? LANES : 1), end = min(length, (split + 1) * span);
    index_t start = split * span + member * (ALONG ? LANES : 1);
    int vectors = TILE == 1 ? 1 : min(tile, (outputs - first + OUTPUT_LANES - 1) / OUTPUT_LANES);

    states totals[TILE], nothing = {value_splat(IDENTITY), extra_splat(NO_EXTRA)};
    for (int v = 0; v < vectors; v++) {
        index_t k = first + v * OUTPUT_LANES;
        totals[v] = ORDERED && k < outputs ? fetch(ARGUMENTS, k, start, false) : nothing;
    }
    index_t r = start + ORDERED;
    int whole = 0;  // the vectors of outputs that have been taken up to r
#if TILE > 1 && !ALONG
    // A CPU sweeps a few rows at a time across a tile of outputs, which its prefetcher can follow.
    whole = min(tile, (outputs - first) / LANES);
    for (; r + SWEPT_ROWS <= end; r += SWEPT_ROWS) {
        for (int v = 0; v < whole; v++) {
            states total = totals[v];
            EACH(SWEPT_ROWS) total = merge_states(total, fetch(ARGUMENTS, first + v * LANES, r + lane, true));
            totals[v] = total;
        }
    }
#endif
    for (int v = 0; v < vectors && first < outputs; v++) {
        index_t k = first + v * OUTPUT_LANES, i = v < whole ? r : start + ORDERED;
        states total = totals[v];
        if (k + OUTPUT_LANES <= outputs) {
#if IS_CPU && INDEXED && ALONG && !RESUMES
            // Find a block's extreme values first. Only if one would win are the indices worth tracking.
            for (; i + BLOCK * LANES <= end; i += BLOCK * LANES) {
                value_v extreme = fetch(ARGUMENTS, k, i, true).value;
                UNROLL for (int n = 1; n < BLOCK; n++)
                    extreme = merge_value_v(extreme, fetch(ARGUMENTS, k, i + n * LANES, true).value, 0, 0);
                if (!any(merge_extra_v(total.value, extreme, total.extra, i) != total.extra)) continue;
                EACH(BLOCK) total = merge_states(total, fetch(ARGUMENTS, k, i + lane * LANES, true));
            }
#endif
            for (; i + (ALONG ? LANES : 1) <= end; i += step)
                total = merge_states(total, fetch(ARGUMENTS, k, i, true));
        }
        for (; i < end; i += step) total = merge_states(total, fetch(ARGUMENTS, k, i, false));
        totals[v] = total;
    }

#if GROUP_SIZE > 1
    DECLARE_SHARED(state, shared);
#endif
#if MEETS
    global uint *tickets = (global uint *)board, *notes = tickets + TICKETS;
    uint posted = 0;
#endif
    for (int v = 0; v < vectors; v++) {
        states total = totals[v];
        index_t k = first + v * OUTPUT_LANES;
        value_t values[LANES];
        extra_t extras[LANES];
        value_unpack(total.value, values);
        extra_unpack(total.extra, extras);
        UNROLL for (int half_way = ALONG * LANES / 2; half_way > 0; half_way /= 2) {
            UNROLL EACH(LANES / 2) {
                values[lane] = values[lane + half_way];
                extras[lane] = extras[lane + half_way];
            }
            states upper = {value_pack(values), extra_pack(extras)};
            total = merge_states(total, upper);
            value_unpack(total.value, values);
            extra_unpack(total.extra, extras);
        }
        EACH_LANE(OUTPUT_LANES) {
            state mine = {values[lane], extras[lane]};
#if GROUP_SIZE > 1
            mine = team_total(mine, shared, member, team, ALONG ? 1 : width);
#endif
            if (member == 0 && k + lane < outputs)
#if MEETS
                posted |= post(notes, PLACE(k + lane, split), outputs * splits, mine);
#else
                emit(ARGUMENTS, PLACE(k + lane, split), mine);
#endif
        }
    }

#if MEETS
    local volatile uint receipts[GROUP_SIZE];
    local uint ticket;
    receipts[me] = posted;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (me == 0) ticket = atomic_inc(tickets + block);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (ticket != splits - 1) return;
    if (me == 0) atomic_xchg(tickets + block, 0);
    state mine[OUTPUT_LANES], none = {IDENTITY, NO_EXTRA};
    EACH_LANE(OUTPUT_LANES) mine[lane] = none;
    _Pragma("unroll 4") for (index_t other = member; other < splits; other += team) {
        EACH_LANE(OUTPUT_LANES) {
            index_t place = PLACE(min(first + lane, outputs - 1), other);
            mine[lane] = merge_state(mine[lane], collect(notes, place, outputs * splits));
        }
    }
    EACH_LANE(OUTPUT_LANES) {
        state total = team_total(mine[lane], shared, member, team, ALONG ? 1 : width);
        if (member == 0 && first + lane < outputs) emit(ARGUMENTS, first + lane, total);
    }
#endif
}
