// Reduces the elements `r` of each output `k`. A work-group takes one split of the reduced range for a
// block of outputs, and its `team` threads per output combine their states, which states.cl defines.
//
// ALONG: the lanes run along r; otherwise each lane is an output of its own.
// EMIT: what to do with the state `s` of the output `i`.
// MEETS: the last work-group of a block to finish combines all its splits, which saves a second launch.

#define SWEPT_ROWS 8
#define BLOCK 8
#define OUTPUT_LANES (ALONG ? 1 : LANES)
#define PLACE(k, split) (ALONG ? (k) * splits + (split) : (split) * outputs + (k))

INLINE state_vector fetch(PARAMETERS, index_t k, index_t r, bool full) {
    a_values values = ALONG ? a_load(k, r, full) : a_load(r, k, full);
    STORE_READ
    state_vector s = state_start(values, r, ALONG);
    state nothing = state_nothing;
    if (ALONG && !full) s = state_keep_first(s, length - r, nothing);
    return s;
}

INLINE void emit(PARAMETERS, index_t i, state s) {
    const index_t row = 0;
    const bool full = true;
    EMIT
}

#if MEETS
// Only atomics are coherent between work-groups, so states travel by them, a word at a time.
// The result depends on each exchange, so whoever has it knows that they are done.
INLINE uint post(global uint *notes, index_t place, index_t pitch, state s) {
    uint words[state_words], old = 0;
    state_to_words(s, words);
    UNROLL EACH(state_words) old |= atomic_xchg(notes + lane * pitch + place, words[lane]);
    return old;
}

INLINE state collect(global uint *notes, index_t place, index_t pitch) {
    uint words[state_words];
    UNROLL EACH(state_words) words[lane] = atomic_or(notes + lane * pitch + place, 0);
    return state_from_words(words);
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

    state nothing = state_nothing;
    state_vector totals[TILE];
    for (int v = 0; v < vectors; v++) {
        index_t k = first + v * OUTPUT_LANES;
        totals[v] = ORDERED && k < outputs ? fetch(ARGUMENTS, k, start, false) : state_repeat(nothing);
    }
    index_t r = start + ORDERED;
    int whole = 0;  // the vectors of outputs that have been taken up to r
#if TILE > 1 && !ALONG
    // A CPU sweeps a few rows at a time across a tile of outputs, which its prefetcher can follow.
    whole = min(tile, (outputs - first) / LANES);
    for (; r + SWEPT_ROWS <= end; r += SWEPT_ROWS) {
        for (int v = 0; v < whole; v++) {
            state_vector total = totals[v];
            EACH(SWEPT_ROWS) total = state_merge_all(total, fetch(ARGUMENTS, first + v * LANES, r + lane, true));
            totals[v] = total;
        }
    }
#endif
    for (int v = 0; v < vectors && first < outputs; v++) {
        index_t k = first + v * OUTPUT_LANES, i = v < whole ? r : start + ORDERED;
        state_vector total = totals[v];
        if (k + OUTPUT_LANES <= outputs) {
#if SKIPS_LOSERS
            // Find a block's extreme values first. Only if one would win are the indices worth tracking.
            for (; i + BLOCK * LANES <= end; i += BLOCK * LANES) {
                state_f0_v extreme = fetch(ARGUMENTS, k, i, true).f0;
                UNROLL for (int n = 1; n < BLOCK; n++)
                    extreme = state_f0_merge_v(extreme, fetch(ARGUMENTS, k, i + n * LANES, true).f0, 0, 0);
                if (!any(state_f1_merge_v(total.f0, extreme, total.f1, i) != total.f1)) continue;
                EACH(BLOCK) total = state_merge_all(total, fetch(ARGUMENTS, k, i + lane * LANES, true));
            }
#endif
            for (; i + (ALONG ? LANES : 1) <= end; i += step)
                total = state_merge_all(total, fetch(ARGUMENTS, k, i, true));
        }
        for (; i < end; i += step) total = state_merge_all(total, fetch(ARGUMENTS, k, i, false));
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
        index_t k = first + v * OUTPUT_LANES;
        state_lanes lanes;
        if (ALONG) state_set(&lanes, 0, state_fold(totals[v]));
        else state_split(totals[v], &lanes);
        EACH_LANE(OUTPUT_LANES) {
            state mine = state_get(&lanes, lane);
#if GROUP_SIZE > 1
            mine = team_total(mine, shared, team, ALONG ? 1 : width);
            if (!ALONG) SYNC();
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
    state mine[OUTPUT_LANES];
    EACH_LANE(OUTPUT_LANES) mine[lane] = nothing;
    _Pragma("unroll 4") for (index_t other = member; other < splits; other += team) {
        EACH_LANE(OUTPUT_LANES) {
            index_t place = PLACE(min(first + lane, outputs - 1), other);
            mine[lane] = state_merge(mine[lane], collect(notes, place, outputs * splits));
        }
    }
    EACH_LANE(OUTPUT_LANES) {
        state total = team_total(mine[lane], shared, team, ALONG ? 1 : width);
        if (!ALONG) SYNC();
        if (member == 0 && first + lane < outputs) emit(ARGUMENTS, first + lane, total);
    }
#endif
}
