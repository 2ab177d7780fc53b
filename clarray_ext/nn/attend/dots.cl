// Attention by multiply-adds, on any device. See problem.cl.
//
// For each tile, a work-item first finds the scores of whole keys. The work-items then form DOWN teams, each of which
// adds up the weighted values of some keys. A row_v has a lane for each row.
//
// BATCH: the loads that a work-item has under way together.
// MEETS: the keys may be split among work-groups, and the last to finish combines their sums.

#define ACROSS (VALUE_VECTORS < GROUP_SIZE ? VALUE_VECTORS : GROUP_SIZE)
#define DOWN (GROUP_SIZE / ACROSS)
#define WIDTH (VALUE_VECTORS * LANES)
#define EACH_ROW UNROLL for (int r = 0; r < HEIGHT; r++)
#define EACH_VECTOR UNROLL for (int v = 0; v < VALUE_VECTORS / ACROSS; v++)
#define EACH_RESULT for (uint n = get_local_id(0); n < HEIGHT * WIDTH; n += GROUP_SIZE) \
    if (at.top + n / WIDTH < rows && n % WIDTH < value_depth)

typedef struct { row_v rows; } peaks;
INLINE peaks higher(peaks x, peaks y) { x.rows = fmax(x.rows, y.rows); return x; }
INLINE row_v plus(row_v x, row_v y) { return x + y; }
DEFINE_COLLECTIVES(peaks, higher)
DEFINE_COLLECTIVES(row_v, plus)

INLINE real_t add_lanes(staged_v x) {
    union { staged_v whole; four_v parts[LANES / 4]; } both = {x};
    four_v sum = both.parts[0];
    UNROLL for (int n = 1; n < LANES / 4; n++) sum += both.parts[n];
    return (sum.s0 + sum.s2) + (sum.s1 + sum.s3);
}

INLINE row_v find_scores(PARAMETERS, job at, local const staged_v *asked, local const query *asking, index_t key) {
    staged_v sums[HEIGHT];
    EACH_ROW sums[r] = 0;
    _Pragma("nounroll") for (int start = 0; start < KEY_VECTORS; start += BATCH) {
        staged_v parts[BATCH];
#define EACH_PART UNROLL EACH(BATCH) if (KEY_VECTORS % BATCH == 0 || start + lane < KEY_VECTORS)
        EACH_PART parts[lane] = fetch_key(ARGUMENTS, at.matrix, key, (start + lane) * LANES);
        EACH_PART { EACH_ROW sums[r] = fma(asked[r * KEY_VECTORS + start + lane], parts[lane], sums[r]); }
    }
    real_t scores[HEIGHT];
    EACH_ROW scores[r] = masked(ARGUMENTS, add_lanes(sums[r]) * scale, asking[r], key);
    return row_pack(scores);
}

#if MEETS
// Only atomics are coherent between work-groups. A note is a row's totals, and then its peak and its weight.
#define NOTE(split, r) ((global uint *)board + TICKETS + (((split) * matrices + at.matrix) * rows + at.top + (r)) * (WIDTH + 2))
#define IN_FLIGHT 16
#define POST(address, value) atomic_xchg(address, as_uint(value))
#define COLLECT(address) as_float(atomic_or(address, 0))

INLINE void combine_splits(PARAMETERS, job at, local const query *asking, local float *shares) {
    local float *weights = shares + HEIGHT * MAX_SPLITS;
    for (uint n = get_local_id(0); n < HEIGHT * splits; n += GROUP_SIZE) {
        if (at.top + n % HEIGHT >= rows) continue;
        shares[n] = COLLECT(NOTE(n / HEIGHT, n % HEIGHT) + WIDTH);
        weights[n] = COLLECT(NOTE(n / HEIGHT, n % HEIGHT) + WIDTH + 1);
    }
    SYNC();
    EACH_RESULT {
        uint r = n / WIDTH;
        float peak = -INFINITY, total = 0, weight = 0;
        for (index_t split = 0; split < splits; split++) peak = fmax(peak, shares[split * HEIGHT + r]);
        for (index_t first = 0; first < splits; first += IN_FLIGHT) {
            float parts[IN_FLIGHT];
            UNROLL EACH(IN_FLIGHT) parts[lane] = first + lane < splits ? COLLECT(NOTE(first + lane, r) + n % WIDTH) : 0;
            UNROLL EACH(IN_FLIGHT) if (first + lane < splits) {
                float share = exp(shares[(first + lane) * HEIGHT + r] - LEVEL(peak));
                total = fma(share, parts[lane], total);
                weight = fma(share, weights[(first + lane) * HEIGHT + r], weight);
            }
        }
        result_write(out, result_at(ARGUMENTS, asking[r], n % WIDTH), AVERAGE(total, weight));
    }
}
#endif

KERNEL {
    DECLARE_LOCALS
    local query asking[HEIGHT];
    local row_v weights[TILE], shared[GROUP_SIZE], row_peaks, row_weights;
    local staged_v vectors[HEIGHT * (KEY_VECTORS > DOWN * VALUE_VECTORS ? KEY_VECTORS : DOWN * VALUE_VECTORS)];
    uint me = get_local_id(0);
    job at = find_job(ARGUMENTS);
    for (uint n = me; n < HEIGHT * KEY_VECTORS; n += GROUP_SIZE) {
        query mine = find_query(ARGUMENTS, at, n / KEY_VECTORS);
        if (n % KEY_VECTORS == 0) asking[n / KEY_VECTORS] = mine;
        vectors[n] = fetch_query(ARGUMENTS, mine.head, mine.time, n % KEY_VECTORS * LANES);
    }
    SYNC();

    row_v peak = -INFINITY, weight = 0;
    staged_v totals[HEIGHT][VALUE_VECTORS / ACROSS];
    EACH_ROW EACH_VECTOR totals[r][v] = 0;
    index_t end = find_query(ARGUMENTS, at, HEIGHT - 1).sees;
    for (index_t first = at.split * TILE; first < end; first += splits * TILE) {
        uint count = min(end - first, (index_t)TILE);
        peaks highest = {peak};
        for (uint n = me; n < count; n += GROUP_SIZE) {
            row_v scores = find_scores(ARGUMENTS, at, vectors, asking, first + n);
            weights[n] = scores;
            highest.rows = fmax(highest.rows, scores);
        }
        highest = team_total(highest, (local peaks *)shared, GROUP_SIZE, 1);
        highest = team_first(highest, (local peaks *)shared, GROUP_SIZE);
        row_v level = LEVEL(highest.rows), fading = exp(peak - level), added = 0;
        for (uint n = me; n < count; n += GROUP_SIZE) added += weights[n] = exp(weights[n] - level);
        peak = highest.rows;
        weight = fma(weight, fading, added);
        SYNC();

        real_t factors[HEIGHT];
        row_unpack(fading, factors);
        EACH_ROW EACH_VECTOR totals[r][v] *= factors[r];
        for (uint start = me / ACROSS; start < count; start += BATCH * DOWN) {
            staged_v values[BATCH][VALUE_VECTORS / ACROSS];
            UNROLL EACH(BATCH) EACH_VECTOR
                values[lane][v] = fetch_value(ARGUMENTS, at.matrix, first + min(start + lane * DOWN, count - 1), (v * ACROSS + me % ACROSS) * LANES);
            UNROLL EACH(BATCH) {
                uint n = start + lane * DOWN;
                real_t factors[HEIGHT];
                row_unpack(n < count ? weights[n] : 0, factors);
                EACH_ROW EACH_VECTOR totals[r][v] = fma(staged_splat(factors[r]), values[lane][v], totals[r][v]);
            }
        }
        SYNC();
    }

    EACH_ROW EACH_VECTOR vectors[(me / ACROSS * HEIGHT + r) * VALUE_VECTORS + v * ACROSS + me % ACROSS] = totals[r][v];
    weight = team_total(weight, shared, GROUP_SIZE, 1);
    if (me == 0) { row_peaks = peak; row_weights = weight; }
    SYNC();
    uint posted = 0;
    EACH_RESULT {
        uint r = n / WIDTH;
        real_t total = 0, sum = ((local real_t *)&row_weights)[r];
        for (uint team = 0; team < DOWN; team++) total += ((local real_t *)vectors)[team * HEIGHT * WIDTH + n];
        if (splits == 1) result_write(out, result_at(ARGUMENTS, asking[r], n % WIDTH), AVERAGE(total, sum));
#if MEETS
        if (splits == 1) continue;
        global uint *note = NOTE(at.split, r);
        posted |= POST(note + n % WIDTH, total);
        if (n % WIDTH == 0) posted |= POST(note + WIDTH, ((local real_t *)&row_peaks)[r]) | POST(note + WIDTH + 1, sum);
#endif
    }

#if MEETS
    if (splits == 1) return;
    // Storing what the exchanges returned makes them finish before the ticket is drawn.
    ((local volatile uint *)shared)[me] = posted;
    local uint ticket;
    local float shares[2 * HEIGHT * MAX_SPLITS];
    global uint *counter = (global uint *)board + at.matrix * tiles + at.top / HEIGHT;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (me == 0) ticket = atomic_inc(counter);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (ticket != splits - 1) return;
    if (me == 0) atomic_xchg(counter, 0);
    combine_splits(ARGUMENTS, at, asking, shares);
#endif
}
