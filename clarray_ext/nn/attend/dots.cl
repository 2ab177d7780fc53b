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

#if IS_CPU
typedef staged_v partial;
#define ADD_PRODUCTS fma
INLINE real_t add_up(partial x) {
    union { staged_v whole; four_v parts[4]; } both = {x};
    four_v sum = (both.parts[0] + both.parts[1]) + (both.parts[2] + both.parts[3]);
    return (sum.s0 + sum.s2) + (sum.s1 + sum.s3);
}
#else
typedef real_t partial;
#define add_up(x) (x)
INLINE partial ADD_PRODUCTS(staged_v x, staged_v y, partial sum) {
    real_t xs[LANES], ys[LANES];
    staged_unpack(x, xs);
    staged_unpack(y, ys);
    UNROLL EACH(LANES) sum = fma(xs[lane], ys[lane], sum);
    return sum;
}
#endif

// Within a warp, TEAM neighbours read all their keys together, in wider runs of memory. They must all make the call.
#define TEAM (WARP > 1 && BATCH % 4 == 0 && KEY_VECTORS % 4 == 0 ? 4 : 1)
#define EACH_KEY UNROLL for (int t = 0; t < TEAM; t++)
#define EACH_PART UNROLL EACH(BATCH / TEAM) if (KEY_VECTORS % BATCH == 0 || start + lane * TEAM < KEY_VECTORS)

INLINE row_v find_scores(PARAMETERS, job at, local const staged_v *asked, local const query *asking, index_t key, index_t end) {
    uint me = get_local_id(0), member = me % TEAM;
    partial sums[TEAM][HEIGHT];
    EACH_KEY EACH_ROW sums[t][r] = 0;
    _Pragma("nounroll") for (int start = 0; start < KEY_VECTORS; start += BATCH) {
        staged_v parts[TEAM][BATCH / TEAM];
        EACH_KEY EACH_PART
            parts[t][lane] = fetch_key(ARGUMENTS, at.matrix, min(key - (index_t)member + t, end - 1), (start + lane * TEAM + member) * LANES);
        EACH_PART {
            EACH_ROW EACH_KEY sums[t][r] = ADD_PRODUCTS(asked[r * KEY_VECTORS + start + lane * TEAM + member], parts[t][lane], sums[t][r]);
        }
    }
    real_t scores[HEIGHT];
    EACH_KEY {
        real_t parts[HEIGHT];
        EACH_ROW parts[r] = add_up(sums[t][r]);
        row_v total = row_pack(parts);
        UNROLL for (uint gap = 1; gap < TEAM; gap *= 2) total += warp_value(total, (me ^ gap) % WARP);
        if (t == 0 || t == member) row_unpack(total, scores);
    }
    EACH_ROW scores[r] = masked(ARGUMENTS, scores[r] * scale, asking[r], key);
    return row_pack(scores);
}

#if MEETS
// On most devices only atomics are coherent between work-groups.
// A note is a row's totals, and then its peak and its weight.
#define NOTE(split, r) ((global uint *)board + TICKETS + (((split) * matrices + at.matrix) * rows + at.top + (r)) * (WIDTH + 2))
#define IN_FLIGHT 32
#define POST(address, value) atomic_xchg(address, as_uint(value))
#if HAS_FORWARD_PROGRESS
#define COLLECT(address) (*(volatile global float *)(address))
#else
#define COLLECT(address) as_float(atomic_or(address, 0))
#endif

INLINE void combine_splits(PARAMETERS, job at, local const query *asking, local float *shares) {
    local float *weights = shares + HEIGHT * MAX_SPLITS;
    for (uint n = get_local_id(0); n < HEIGHT * splits; n += GROUP_SIZE) {
        if (at.top + n % HEIGHT >= rows) continue;
        shares[n] = COLLECT(NOTE(n / HEIGHT, n % HEIGHT) + WIDTH);
        weights[n] = COLLECT(NOTE(n / HEIGHT, n % HEIGHT) + WIDTH + 1);
    }
    SYNC();
    uint row = get_local_id(0);
    if (row < HEIGHT && at.top + row < rows) {
        float peak = -INFINITY, weight = 0;
        for (uint n = row; n < HEIGHT * splits; n += HEIGHT) peak = fmax(peak, shares[n]);
        for (uint n = row; n < HEIGHT * splits; n += HEIGHT) weight = fma(shares[n] = exp(shares[n] - LEVEL(peak)), weights[n], weight);
        weights[row] = weight;
    }
    SYNC();
    EACH_RESULT {
        uint r = n / WIDTH;
        float total = 0;
        for (index_t first = 0; first < splits; first += IN_FLIGHT) {
            float parts[IN_FLIGHT];
            UNROLL EACH(IN_FLIGHT) parts[lane] = first + lane < splits ? COLLECT(NOTE(first + lane, r) + n % WIDTH) : 0;
            UNROLL EACH(IN_FLIGHT) if (first + lane < splits) total = fma(shares[(first + lane) * HEIGHT + r], parts[lane], total);
        }
        result_write(out, result_at(ARGUMENTS, asking[r], n % WIDTH), AVERAGE(total, weights[r]));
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
        for (uint n = me; n < (TEAM > 1 ? TILE : count); n += GROUP_SIZE) {
            row_v scores = find_scores(ARGUMENTS, at, vectors, asking, first + n, end);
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
