// Evaluates a B-spline of RANK axes at the positions that loader `a` gives. Loader `b` reads its coefficients.
// A work-group takes a tile of the result, so that it reads a compact patch however the positions are turned.

#define TAPS (ORDER + 1)
#define IS(mode) (MODE == mode)
enum { CONSTANT, GRID_CONSTANT, NEAREST, MIRROR, REFLECT, WRAP, GRID_WRAP };

// Brings a position from outside [0, n - 1] to within a few pixels of it. Which side of an edge it lands on
// decides how order 0 rounds a half, so each case is the one that SciPy takes.
INLINE position_t fold_position(position_t x, index_t n) {
    position_t length = n;
    if (MODE != NEAREST && MODE != GRID_CONSTANT) {
        if (n == 1) return x == x ? 0 : x;
        position_t period = IS(MIRROR) ? 2 * length - 2 : IS(REFLECT) ? 2 * length : IS(WRAP) ? length - 1 : length;
        position_t rest = fabs(x) - period * floor(fabs(x) / period);
        if (IS(MIRROR)) x = rest >= length - (x < 0) ? period - rest : rest;
        else if (!IS(REFLECT)) x = x < 0 ? period - rest : rest;
        else if (x < 0) x = rest > length ? period - rest : rest - 1;
        else x = rest >= length ? period - rest - 1 : rest;
    }
    return x < -TAPS ? -TAPS : x > length + TAPS ? length + TAPS : x;
}

// The coefficient that stands for number i, which is at most a few outside; or -1 for the constant.
INLINE index_t fold_tap(index_t i, index_t n) {
    if (IS(GRID_CONSTANT)) return i >= 0 && i < n ? i : -1;
    if (IS(NEAREST) || n == 1) return clamp(i, (index_t)0, n - 1);
    while (i < 0 || i >= n) {
        if (IS(GRID_WRAP)) i += i < 0 ? n : -n;
        else i = i < 0 ? -i - IS(REFLECT) : n - 2 + IS(REFLECT) - (i - n);
    }
    return i;
}

// The weights of the taps, for a position that is `part` of the way through a piece: de Boor's recurrence.
INLINE void weigh(work_t part, work_t *weights) {
    weights[0] = 1;
#if ORDER == 1
    weights[0] = 1 - part;
    weights[1] = 1 - weights[0];
#else
    UNROLL for (int degree = 1; degree <= ORDER; degree++) {
        work_t carried = 0;
        UNROLL for (int k = 0; k < degree; k++) {
            work_t share = weights[k] * ((work_t)1 / degree);
            weights[k] = fma(k + 1 - part, share, carried);
            carried = (part + (degree - 1 - k)) * share;
        }
        weights[degree] = carried;
    }
#endif
}

// Finds one result's taps and their weights. False if it is just the constant.
INLINE bool locate(PARAMETERS, a_values at, index_t taps[][TAPS], work_t weights[][TAPS]) {
    const position_t positions[] = {POSITIONS};
    const index_t lengths[] = {LENGTHS};
    bool is_wanted = true;
    UNROLL for (int axis = 0; axis < RANK; axis++) {
        index_t n = lengths[axis];
        position_t x = MARGIN ? positions[axis] + MARGIN : positions[axis];
        if (!(x >= 0 && x <= n - 1)) {
            x = IS(CONSTANT) ? NAN : fold_position(x, n);
            if (x != x) is_wanted = false, x = n / 2;
        }
        if (ORDER % 2 == 0) x += 0.5f;
        index_t whole = x;
        if (!IS(CONSTANT)) whole -= x < 0 && whole != x;  // floor() is a slow library call on some CPUs
        index_t first = whole - ORDER / 2;
        weigh(x - whole, weights[axis]);
        UNROLL EACH(TAPS) taps[axis][lane] = first + lane;
        if (first < 0 || first + ORDER >= n) UNROLL EACH(TAPS) taps[axis][lane] = fold_tap(first + lane, n);
    }
    return is_wanted;
}

INLINE work_t sum_taps(PARAMETERS, index_t plane, index_t taps[][TAPS], work_t weights[][TAPS]) {
    work_t sum = 0;
#if ALL_TAPS <= 64
    UNROLL
#endif
    for (int number = 0; number < ALL_TAPS; number += TAPS) UNROLL EACH(TAPS) {
        index_t place[RANK];
        work_t factors[RANK];
        bool is_inside = true;
        int digits = number / TAPS;
        UNROLL for (int axis = RANK - 1; axis >= 0; axis--) {
            int tap = lane;
            if (axis < RANK - 1) tap = digits % TAPS, digits /= TAPS;
            place[axis] = taps[axis][tap];
            factors[axis] = weights[axis][tap];
            is_inside &= !IS(GRID_CONSTANT) || place[axis] >= 0;
        }
        work_t value = is_inside ? COEFFICIENT : outside;
#if ORDER <= 1
        // In SciPy's order, so that integer results which lie on a half are rounded the same way.
        UNROLL for (int axis = 0; axis < RANK; axis++) value *= factors[axis];
        sum += value;
#else
        UNROLL for (int axis = 1; axis < RANK; axis++) factors[0] *= factors[axis];
        sum = fma(factors[0], value, sum);
#endif
    }
    return sum;
}

KERNEL {
    // Neighbouring work-items take PATCH columns and then go down, which keeps a warp on few cache lines.
    const int me = get_local_id(0), down = GROUP_SIZE / ACROSS;
    uindex_t tile = get_group_id(0), band = tile / tiles_across;
    index_t top = band * TILE_ROWS + me / PATCH % down;
    index_t left = (tile - band * tiles_across) * TILE_COLUMNS + me / (PATCH * down) * PATCH + me % PATCH;
    _Pragma("nounroll") for (index_t row = top; row - top < TILE_ROWS && row < rows; row += DEPTH * down)
        _Pragma("nounroll") for (index_t column = left; column - left < TILE_COLUMNS && column < a_length; column += ACROSS) {
            // DEPTH results at a time, with all branches first, so that their loads are in flight together.
            index_t planes[DEPTH], taps[DEPTH][RANK][TAPS];
            work_t weights[DEPTH][RANK][TAPS], sums[DEPTH];
            bool is_wanted[DEPTH], any_is_wanted = false;
            UNROLL for (int k = 0; k < DEPTH; k++) {
                a_values at = a_load(min(row + k * down, rows - 1), column, true);
                planes[k] = PLANE;
                any_is_wanted |= is_wanted[k] = locate(ARGUMENTS, at, taps[k], weights[k]);
            }
            if (any_is_wanted) UNROLL for (int k = 0; k < DEPTH; k++) sums[k] = sum_taps(ARGUMENTS, planes[k], taps[k], weights[k]);
            UNROLL for (int k = 0; k < DEPTH; k++) if (row + k * down < rows)
                result_write(out, (row + k * down) * a_length + column, finish(is_wanted[k] ? sums[k] : outside));
        }
}
