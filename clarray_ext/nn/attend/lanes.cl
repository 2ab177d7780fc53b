// Attention for prompts on a CPU. See problem.cl.
//
// Each lane is a query of its own, and meets single elements of the keys and values. So no sum runs across lanes.
// PATCH: the keys, or the columns of values, whose sums are in registers together.

#define VECTORS (HEIGHT / LANES)
#define EACH_VECTOR UNROLL for (int v = 0; v < VECTORS; v++)
#define EACH_OF_PATCH UNROLL for (int i = 0; i < PATCH; i++) EACH_VECTOR
#define LANE(vectors, row) ((real_t *)(vectors))[row]

// sums[i] is the sum over k of elements[i * step + k * k_step] * vectors[k].
INLINE void multiply(staged_v sums[PATCH][VECTORS], const real_t *elements, int step, int k_step, staged_v vectors[][VECTORS], int count) {
    EACH_OF_PATCH sums[i][v] = 0;
    for (int k = 0; k < count; k++) EACH_OF_PATCH sums[i][v] = fma(staged_splat(elements[i * step + k * k_step]), vectors[k][v], sums[i][v]);
}

KERNEL {
    DECLARE_LOCALS
    job at = find_job(ARGUMENTS);
    staged_v keys[TILE][KEY_VECTORS], values[TILE][VALUE_VECTORS], sums[PATCH][VECTORS];
    staged_v asked[KEY_VECTORS * LANES][VECTORS], scores[TILE][VECTORS], totals[VALUE_VECTORS * LANES][VECTORS];
    staged_v peak[VECTORS], weight[VECTORS], fading[VECTORS];
    for (int row = 0; row < HEIGHT; row++) {
        query mine = find_query(ARGUMENTS, at, row);
        for (int n = 0; n < KEY_VECTORS; n++) keys[0][n] = fetch_query(ARGUMENTS, mine.head, mine.time, n * LANES);
        for (int d = 0; d < depth; d++) LANE(asked[d], row) = LANE(keys[0], d);
    }
    EACH_VECTOR { peak[v] = -INFINITY; weight[v] = 0; }
    for (int d = 0; d < VALUE_VECTORS * LANES; d++) EACH_VECTOR totals[d][v] = 0;

    index_t seen_by_all = find_query(ARGUMENTS, at, 0).sees, end = find_query(ARGUMENTS, at, HEIGHT - 1).sees;
    for (index_t first = 0; first < end; first += TILE) {
        int count = min(end - first, (index_t)TILE);
        for (int key = 0; key < count || key % PATCH; key++) {
            index_t time = min(first + key, end - 1);
            for (int n = 0; n < KEY_VECTORS; n++) keys[key][n] = fetch_key(ARGUMENTS, at.matrix, time, n * LANES);
            for (int n = 0; n < VALUE_VECTORS; n++) values[key][n] = fetch_value(ARGUMENTS, at.matrix, time, n * LANES);
        }
        for (int key = 0; key < count; key += PATCH) {
            multiply(sums, (real_t *)keys[key], KEY_VECTORS * LANES, 1, asked, depth);
            EACH_OF_PATCH scores[key + i][v] = sums[i][v] * scale;
        }
        for (int row = 0; row < HEIGHT && (HAS_MASK || first + count > seen_by_all); row++) {
            query mine = find_query(ARGUMENTS, at, row);
            for (int key = 0; key < count; key++) LANE(scores[key], row) = masked(ARGUMENTS, LANE(scores[key], row), mine, first + key);
        }
        for (int v = 0; v < VECTORS; v++) {
            staged_v highest = peak[v], added = 0;
            for (int key = 0; key < count; key++) highest = scores[key][v] > highest ? scores[key][v] : highest;
            staged_v level = LEVEL(highest);
            for (int key = 0; key < count; key++) added += scores[key][v] = exp(scores[key][v] - level);
            fading[v] = exp(peak[v] - level);
            weight[v] = fma(weight[v], fading[v], added);
            peak[v] = highest;
        }
        for (int d = 0; d < value_depth; d += PATCH) {
            multiply(sums, (real_t *)values + d, 1, VALUE_VECTORS * LANES, scores, count);
            EACH_OF_PATCH totals[d + i][v] = fma(totals[d + i][v], fading[v], sums[i][v]);
        }
    }

    for (int d = 0; d < value_depth; d++) EACH_VECTOR totals[d][v] = AVERAGE(totals[d][v], weight[v]);
    for (int row = 0; row < HEIGHT && at.top + row < rows; row++) {
        index_t start = result_at(ARGUMENTS, find_query(ARGUMENTS, at, row), 0);
        for (int d = 0; d < value_depth; d++) result_write(out, start + d, LANE(totals[d], row));
    }
}
