// One axis of a distance transform: for place i of a line, the first j with the least cost[j] + (i - j)^2.
// That j never falls as i grows. So a launch settles the places that are multiples of `step`, and searches for
// each only between the answers that earlier launches found on either side, at the multiples of RADIX * step.
// The first launch settles the two ends of the line.

#define COST(j) a_load(outer, j, inner, true).v0

INLINE cost_t squared(PARAMETERS, index_t gap) {
    cost_t scaled = (cost_t)gap * (cost_t)spacing;
    return scaled * scaled;
}

#define CONSIDER(j) { \
    index_t there = j; \
    cost_t cost = COST(there) + squared(ARGUMENTS, there - i); \
    if (cost < best || (cost == best && there < found)) best = cost, found = there; \
}

INLINE void settle(PARAMETERS, index_t outer, index_t i, index_t inner, index_t before) {
    index_t line = outer * length * a_length + inner, found = i, after = min(before + RADIX * step, length - 1);
    global int *answers = (global int *)nearest + line;
    cost_t best = COST(i);
    if (best != 0) {
        index_t one = IS_FIRST ? 0 : answers[before * a_length];
        index_t other = IS_FIRST ? length - 1 : answers[after * a_length];
        if (one < 0) {
            found = -1;
        } else {
            index_t low = min(one, other), high = max(one, other);  // rounding might have swapped them
            CONSIDER(low)
            CONSIDER(high)
            // Outwards from i, until the gap alone costs too much.
            index_t start = clamp(i, low, high);
            for (index_t j = start + 1; j < high && squared(ARGUMENTS, j - i) <= best; j += DEPTH)
                UNROLL EACH(DEPTH) CONSIDER(min(j + lane, high))
            for (index_t j = start - 1; j > low && squared(ARGUMENTS, i - j) <= best; j -= DEPTH)
                UNROLL EACH(DEPTH) CONSIDER(max(j - lane, low))
            if (best >= FAR) found = -1, best = FAR;
        }
    }
    answers[i * a_length] = found;
    cost_write(costs, line + i * a_length, best);
}

KERNEL {
    uindex_t item = get_global_id(0), rest = item / a_length, outer = rest / line_items;
    if (outer >= lines) return;
    index_t inner = item - rest * a_length, number = rest - outer * line_items;
#if IS_FIRST
    settle(ARGUMENTS, outer, number * (length - 1), inner, 0);
#else
    // A work-item takes one place between two that are settled, or on a CPU all of them.
    index_t before = number / SHARERS * RADIX * step;
    _Pragma("nounroll") for (int k = 1 + number % SHARERS; k < RADIX && before + k * step < length - 1; k += SHARERS)
        settle(ARGUMENTS, outer, before + k * step, inner, before);
#endif
}
