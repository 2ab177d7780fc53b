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
    if (i >= 0 && i < n) return i;
    if (IS(GRID_CONSTANT)) return -1;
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

// The taps around a position along one axis, and their weights.
INLINE void place_taps(position_t x, bool may_be_negative, index_t *taps, work_t *weights) {
    if (ORDER % 2 == 0) x += 0.5f;
    index_t whole = x;
    if (may_be_negative) whole -= whole > x;  // floor() is a slow library call on some CPUs
    weigh(x - whole, weights);
    UNROLL EACH(TAPS) taps[lane] = whole - ORDER / 2 + lane;
}

INLINE work_t sum_taps(PARAMETERS, index_t plane, index_t taps[][TAPS], work_t weights[][TAPS], bool may_lack) {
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
            is_inside &= !may_lack || place[axis] >= 0;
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

#define POSITION(given) (MARGIN ? (given) + MARGIN : (given))

INLINE work_t value_anywhere(PARAMETERS, index_t row, index_t column) {
    a_values at = a_load(row, column, true);
    const position_t positions[] = {POSITIONS};
    const index_t lengths[] = {LENGTHS};
    index_t taps[RANK][TAPS];
    work_t weights[RANK][TAPS];
    UNROLL for (int axis = 0; axis < RANK; axis++) {
        index_t n = lengths[axis];
        position_t x = POSITION(positions[axis]);
        if (!(x >= 0 && x <= n - 1)) {
            if (IS(CONSTANT)) return outside;
            x = fold_position(x, n);
            if (x != x) return outside;
        }
        place_taps(x, true, taps[axis], weights[axis]);
        UNROLL EACH(TAPS) taps[axis][lane] = fold_tap(taps[axis][lane], n);
    }
    return sum_taps(ARGUMENTS, PLANE, taps, weights, IS(GRID_CONSTANT));
}

// Stores DEPTH results that lie `down` rows apart, unless one is near an edge. This has no other branch,
// and needs one address for each row of taps, so it takes far fewer instructions.
INLINE bool store_interior(PARAMETERS, index_t row, int down, index_t column) {
    if (row + (DEPTH - 1) * down >= rows) return false;
    const index_t lengths[] = {LENGTHS};
    position_t xs[DEPTH][RANK];
    index_t planes[DEPTH];
    bool is_interior = true;
    UNROLL for (int k = 0; k < DEPTH; k++) {
        a_values at = a_load(row + k * down, column, true);
        const position_t positions[] = {POSITIONS};
        planes[k] = PLANE;
        UNROLL EACH(RANK) {
            position_t x = xs[k][lane] = POSITION(positions[lane]);
            is_interior &= (x >= ORDER / 2) & (x < lengths[lane] - 1 - ORDER / 2);
        }
    }
    if (!is_interior) return false;
    work_t sums[DEPTH];
    UNROLL for (int k = 0; k < DEPTH; k++) {
        index_t taps[RANK][TAPS];
        work_t weights[RANK][TAPS];
        UNROLL for (int axis = 0; axis < RANK; axis++) place_taps(xs[k][axis], false, taps[axis], weights[axis]);
        sums[k] = sum_taps(ARGUMENTS, planes[k], taps, weights, false);
    }
    UNROLL EACH(DEPTH) result_write(out, (row + lane * down) * a_length + column, finish(sums[lane]));
    return true;
}

KERNEL {
    // Neighbouring work-items take PATCH columns and then go down, which keeps a warp on few cache lines.
    const uint me = get_local_id(0), down = GROUP_SIZE / ACROSS;
    uindex_t tile = get_group_id(0), band = tile / tiles_across;
    index_t top = band * TILE_ROWS + me / PATCH % down;
    index_t left = (tile - band * tiles_across) * TILE_COLUMNS + me / (PATCH * down) * PATCH + me % PATCH;
    _Pragma("nounroll") for (int r = 0; r < TILE_ROWS && top + r < rows; r += DEPTH * down)
        _Pragma("nounroll") for (int c = 0; c < TILE_COLUMNS && left + c < a_length; c += ACROSS) {
            index_t row = top + r, column = left + c;
            if (store_interior(ARGUMENTS, row, down, column)) continue;
            _Pragma("nounroll") for (int k = 0; k < DEPTH && row < rows; k++, row += down)
                result_write(out, row * a_length + column, finish(value_anywhere(ARGUMENTS, row, column)));
        }
}
