// Householder QR of a few columns, in place. Each work-group takes `span` rows of one matrix.
//
// Step j applies reflector j, and then notes what the next one needs: row j + 1, and this group's part of the
// products of column j + 1 with every column, below that row. Step -1 only takes notes. If a matrix has several
// parts, each step is a launch of its own. `notes` has two pages, which take turns.

#define TEAM (GROUP_SIZE > WIDTH ? GROUP_SIZE / WIDTH : 1)
#define EACH_COLUMN for (int turn = 0, c = me / TEAM; turn < WIDTH * TEAM / GROUP_SIZE; turn++, c += GROUP_SIZE / TEAM)
#define NOTE(step, part, c) ((global T *)notes)[(((step) % 2 * matrices + matrix) * (parts + 1) + (part)) * WIDTH + (c)]
INLINE T plus(T x, T y) { return x + y; }
DEFINE_COLLECTIVES(T, plus)

KERNEL {
    local T sums[WIDTH], heads[WIDTH], parts_along[WIDTH];
    DECLARE_SHARED(T, shared);
    index_t matrix = get_group_id(0) / parts, part = get_group_id(0) % parts;
    index_t begin = part * span, end = min(rows, begin + span);
    int me = get_local_id(0), member = me % TEAM;
    for (int j = (int)first - 1; j < last - 1; j++) {
        if (j >= 0) {
            EACH_COLUMN {
                bool is_open = c >= j && c < columns;
                T sum = ZERO;
                for (index_t other = member; is_open && other < parts; other += TEAM) sum += NOTE(j, other, c);
                sum = team_total(sum, shared, TEAM, 1);
                if (is_open && member == 0) sums[c] = sum, heads[c] = NOTE(j, parts, c);
            }
            SYNC();
            reflector h = reflector_of(heads[j], real_part(sums[j]));
            for (int c = j + 1 + me; c < columns; c += GROUP_SIZE)
                parts_along[c] = times(conjugate(h.tau), plus_product(heads[c], conjugate(h.scale), sums[c]));
            if (me == 0 && part == 0) element_write(taus, matrix * steps + corner + j, to_element(h.tau));
            SYNC();
#if IS_CPU
            index_t below = max(begin, (index_t)j + 1);
            for (index_t i = below; i < end; i++) SET(a, matrix, i, j, times(GET(a, matrix, i, j), h.scale));
            for (int c = j + 1; c < columns; c++) {
                T along = parts_along[c];
                for (index_t i = below; i < end; i++)
                    SET(a, matrix, i, c, minus_product(GET(a, matrix, i, c), GET(a, matrix, i, j), along));
            }
#else
            for (index_t i = begin + me; i < end; i += GROUP_SIZE) {
                if (i <= j) continue;
                T v = times(GET(a, matrix, i, j), h.scale);
                // Whole batches, so that their loads are in flight together.
                for (int start = j + 1; start < columns; start += RUN) {
                    T x[RUN];
                    UNROLL EACH(RUN) x[lane] = start + lane < columns ? GET(a, matrix, i, start + lane) : ZERO;
                    UNROLL EACH(RUN) if (start + lane < columns)
                        SET(a, matrix, i, start + lane, minus_product(x[lane], v, parts_along[start + lane]));
                }
                SET(a, matrix, i, j, v);
            }
#endif
            for (int c = j + me; part == 0 && c < columns; c += GROUP_SIZE)
                SET(a, matrix, j, c, c == j ? h.beta : heads[c] - parts_along[c]);
            SYNC_ALL();
        }
        int next = j + 1;
        EACH_COLUMN {
            bool is_open = c >= next && c < columns;
            T partial[RUN], sum = ZERO;
            UNROLL EACH(RUN) partial[lane] = ZERO;
            if (is_open) {
#define ADD_ROW(total, i) total = plus_product(total, conjugate(GET(a, matrix, i, next)), GET(a, matrix, i, c))
                index_t i = max(begin, (index_t)next + 1) + member;
                for (; i + (RUN - 1) * TEAM < end; i += RUN * TEAM) UNROLL EACH(RUN) ADD_ROW(partial[lane], i + lane * TEAM);
                for (; i < end; i += TEAM) ADD_ROW(sum, i);
            }
            UNROLL EACH(RUN) sum += partial[lane];
            sum = team_total(sum, shared, TEAM, 1);
            if (is_open && member == 0) {
                NOTE(next, part, c) = sum;
                if (part == 0) NOTE(next, parts, c) = GET(a, matrix, next, c);
            }
        }
        SYNC_ALL();
    }
}
