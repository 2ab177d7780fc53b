// What lu_panel.cl does, for a GPU whose work-group can hold a strip of STRIP whole columns in registers.
// Each work-item has ROWS rows of it. A pivot then costs a few barriers, and memory is visited once a strip.
// `top` mirrors the panel's finished rows.

#define EACH_ROW UNROLL for (int r = 0, i = start + me; r < ROWS; r++, i += GROUP_SIZE)
#define EACH_COLUMN UNROLL for (int c = 0; c < STRIP; c++)
#define MOVES (2 * STRIP) // rows that a strip's interchanges can change

KERNEL {
    local T top[WIDTH][WIDTH + 1], pivot_row[STRIP], displaced[STRIP];
    local int chosen[STRIP];
    DECLARE_SHARED(candidate, shared);
    index_t matrix = get_group_id(0);
    int me = get_local_id(0);
    for (int start = 0; start < columns; start += STRIP) {
        int count = min(STRIP, (int)columns - start);
        T x[ROWS][STRIP];
        EACH_ROW EACH_COLUMN x[r][c] = i < rows && c < count ? GET(a, matrix, i, start + c) : ZERO;
        for (int k = 0; k < start; k += AHEAD) {
            T known[AHEAD][ROWS];
            UNROLL EACH(AHEAD) EACH_ROW known[lane][r] = i < rows ? GET(a, matrix, i, k + lane) : ZERO;
            UNROLL EACH(AHEAD) EACH_COLUMN {
                T factor = c < count ? top[k + lane][start + c] : ZERO;
                EACH_ROW x[r][c] = minus_product(x[r][c], known[lane][r], factor);
            }
        }

        // Each step moves the column that it finishes from the first place to the last, so that every index is
        // a constant although the loop is not unrolled. Steps past `count` only do that.
        _Pragma("nounroll") for (int j = 0; j < STRIP; j++) {
            candidate best = {-1, start + j};
            EACH_ROW if (i >= start + j && i < rows) CONSIDER(best, x[r][0], i);
            best = team_total(best, shared, GROUP_SIZE, 1);
            if (me == 0) chosen[j] = j < count ? best.row : start + j;
            SYNC();
            int row = chosen[j], holder = (row - start) % GROUP_SIZE;
            if (me == holder) EACH_ROW if (i == row) EACH_COLUMN pivot_row[c] = x[r][c];
            if (me == j) EACH_COLUMN displaced[c] = x[0][c];
            SYNC();
            T upper[STRIP];
            EACH_COLUMN upper[c] = pivot_row[c];
            if (me == holder) EACH_ROW if (i == row) EACH_COLUMN x[r][c] = displaced[c];
            if (me == j) EACH_COLUMN x[0][c] = upper[c];
            // One division serves all rows. The correction makes a row that equals the pivot's vanish exactly.
            real_t size = rough_size(upper[0]), boost = size < SMALLEST ? 1 / (EPSILON * EPSILON) : 1;
            T pivot = size == 0 ? ONE : upper[0] * boost, inverse = over(ONE, pivot);
            if (isinf(size)) pivot = ZERO;
            EACH_ROW {
                bool is_below = r || me > j;
                T boosted = x[r][0] * boost, guess = times(boosted, inverse);
                T factor = is_below ? plus_product(guess, minus_product(boosted, guess, pivot), inverse) : x[r][0];
                EACH_COLUMN if (c) x[r][c - 1] = is_below && c + j < count ? minus_product(x[r][c], factor, upper[c]) : x[r][c];
                x[r][STRIP - 1] = factor;
            }
        }
        EACH_ROW EACH_COLUMN if (i < rows && c < count) SET(a, matrix, i, start + c, x[r][c]);
        if (me < count) {
            EACH_COLUMN if (c < count) top[start + me][start + c] = x[0][c];
            ((global int *)pivots)[matrix * steps + corner + start + me] = corner + chosen[me];
        }

        // The strip's interchanges, in the panel's other columns.
        int move = me % MOVES, is_top = move < STRIP, k = min(move % STRIP, count - 1);
        int to = is_top ? start + k : chosen[k], from = origin_of(to, chosen, start, count);
        bool moves = move % STRIP < count && (is_top || to >= start + count);
        for (int first = 0; first < columns; first += GROUP_SIZE / MOVES) {
            int c = first + me / MOVES;
            bool is_mine = moves && c < columns && (c < start || c >= start + count);
            T value = is_mine ? GET(a, matrix, from, c) : ZERO;
            SYNC_ALL();
            if (is_mine && is_top) top[to][c] = value;
            if (is_mine && (!is_top || c < start)) SET(a, matrix, to, c, value);
        }
        SYNC();

        // Its rows of U, in the later columns. A strip that has any is whole.
        int later = start + STRIP + me;
        if (later < columns) {
            T u[STRIP];
            EACH_COLUMN u[c] = top[start + c][later];
            for (int k = 0; k < start; k++) EACH_COLUMN u[c] = minus_product(u[c], top[start + c][k], top[k][later]);
            EACH_COLUMN {
                UNROLL EACH(STRIP) if (lane < c) u[c] = minus_product(u[c], top[start + c][start + lane], u[lane]);
                top[start + c][later] = u[c];
                SET(a, matrix, start + c, later, u[c]);
            }
        }
        SYNC_ALL();
    }
}
