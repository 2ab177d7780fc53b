// Reduces the elements `r` of each output `k`. A work-group takes one split of the reduced range for a
// block of outputs, and its `team` threads per output combine their parts through local memory.
//
// ALONG: the lanes run along r; otherwise each lane is an output of its own.
// A state is a value, and with HAS_EXTRA a second field: a sum's rounding error, or an index.

#define SWEPT_ROWS 8
#define OUTPUT_LANES (ALONG ? 1 : LANES)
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
    a_values loaded = ALONG ? a_load(k, r, full) : a_load(r, k, full);
    states s;
    s.value = loaded.v0;
#if RESUMES && HAS_EXTRA
    s.extra = loaded.v1;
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

INLINE void emit(PARAMETERS, index_t place, state s) {
#if FINAL && HAS_EXTRA
    result_write(out, place, finish(s.value, s.extra));
#elif FINAL
    result_write(out, place, finish(s.value));
#else
    value_write(out, place, s.value);
    if (HAS_EXTRA) extra_write(out_extra, place, s.extra);
#endif
}

KERNEL {
    // Neighbouring threads read neighbouring memory.
    uint me = get_local_id(0), team_bits = 31 - clz((uint)team), width = GROUP_SIZE >> team_bits;
    uint member = ALONG ? me & (team - 1) : me >> (31 - clz(width));
    uint column = ALONG ? me >> team_bits : me & (width - 1);
    uindex_t group = get_group_id(0);
    index_t split = FINAL ? 0 : ALONG ? group % splits : group / blocks;
    index_t block = FINAL ? group : ALONG ? group / splits : group % blocks;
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
            for (; i + (ALONG ? LANES : 1) <= end; i += step)
                total = merge_states(total, fetch(ARGUMENTS, k, i, true));
        }
        for (; i < end; i += step) total = merge_states(total, fetch(ARGUMENTS, k, i, false));
        totals[v] = total;
    }

#if GROUP_SIZE > 1
    local state shared[GROUP_SIZE];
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
            for (uint count = team / 2; count > 0; count /= 2) {
                if (member >= count && member < 2 * count) shared[me] = mine;
                barrier(CLK_LOCAL_MEM_FENCE);
                if (member < count) mine = merge_state(mine, shared[me + count * (ALONG ? 1 : width)]);
            }
            if (!ALONG && team > 1) barrier(CLK_LOCAL_MEM_FENCE);
#endif
            if (member == 0 && k + lane < outputs)
                emit(ARGUMENTS, ALONG ? k * splits + split : split * outputs + k + lane, mine);
        }
    }
}
