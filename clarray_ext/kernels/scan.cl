// Inclusive scans of rows. A long row is cut into spans: a first launch finds their TOTALS, and the last
// RESUMES each from the total of those before it.
//
// A block's results are always its own scan, combined with the very last result before it. Rounding
// therefore never makes the running sum of positive floats step back.

#if ALONG
// The lanes run along a row, and a `team` of threads shares it. Only a whole group takes a span.
KERNEL {
    uint me = get_local_id(0), member = me & (team - 1);
    uindex_t unit = get_global_id(0) / (uindex_t)team;
    index_t row = unit / splits, split = unit - row * splits;
    bool active = row < rows;
    row = min(row, rows - 1);
    index_t first = split * span, end = first + min(span, length - first);
#if GROUP_SIZE > 1
    local value_v staged[TOTALS ? 1 : GROUP_SIZE * VECTORS];
#endif
    local value_t shared[GROUP_SIZE];
    value_t carry, base;
#if RESUMES
    // One thread combines the earlier totals in order, which is quicker than another launch.
    for (index_t done = 0; done < split; done += GROUP_SIZE) {
        uint count = min(split - done, (index_t)GROUP_SIZE);
        if (me < count) shared[me] = value_read(totals, (done + me) * pitch + row);
        SYNC();
        if (me == 0) {
            base = done ? combine_t(base, shared[0]) : shared[0];
            _Pragma("unroll 8") for (uint k = 1; k < count; k++) base = combine_t(base, shared[k]);
            shared[0] = base;
        }
        SYNC();
        base = shared[0];
        SYNC();
    }
#endif

    for (index_t tile = first; tile < end; tile += team * VECTORS * LANES) {
        index_t start = tile + member * VECTORS * LANES;
        value_t values[VECTORS * LANES];
        UNROLL for (int k = 0; k < VECTORS * LANES; k += LANES)
            value_unpack(a_load(row, min(start + k, end - 1), start + k + LANES <= end).v0, values + k);
        UNROLL for (int k = 1; k < VECTORS * LANES; k++) values[k] = combine_t(values[k - 1], values[k]);
        value_t last = values[VECTORS * LANES - 1];
        value_v vectors[VECTORS];
        UNROLL EACH(VECTORS) vectors[lane] = value_pack(values + lane * LANES);
#define AFTER(before) UNROLL EACH(VECTORS) vectors[lane] = combine_v(value_splat(before), vectors[lane]);

#if GROUP_SIZE > 1
        // Each thread publishes once: when it ends a left half, which is then complete.
        UNROLL for (uint bit = 1; bit < GROUP_SIZE; bit *= 2) {
            if (bit >= team) break;
            if ((me & (2 * bit - 1)) == bit - 1) shared[me] = last;
            SYNC();
            if (me & bit) {
                value_t left = shared[(me & -bit) - 1];
                AFTER(left)
                last = combine_t(left, last);
            }
        }
        if (member == team - 1) shared[me] = last;
        SYNC();
        last = shared[me | (team - 1)];
#endif
        if (tile > first) {
            AFTER(carry)
            last = combine_t(carry, last);
        }
        carry = last;
#if !TOTALS
        if (RESUMES && split) AFTER(base)
#if GROUP_SIZE > 1
        // Deal the vectors out again, so that neighbouring threads write neighbouring memory.
        UNROLL EACH(VECTORS) staged[me * VECTORS + lane] = vectors[lane];
        SYNC();
        UNROLL EACH(VECTORS) vectors[lane] = staged[(me - member) * VECTORS + lane * team + member];
#endif
        UNROLL EACH(VECTORS) {
            index_t i = tile + (lane * team + member) * LANES;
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
