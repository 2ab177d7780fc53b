// What the kernels for stacks of small matrices share. Each matrix is M x N, and belongs to a team of work-items.
//
// TINY        the team is one work-item, sizes are macros and loops are unrolled, so the matrix is in registers
// TEAM == 1   on a CPU: one work-item takes RUN matrices in turn
// TEAM > 1    the members share out the columns. The matrix is in local memory, or in `scratch` if it is too large
// SPLIT > 1   so many members share a column
//
// A team's `room` holds its matrices column by column. K counts the columns of a second one.

#if TINY
#define PITCH M
// Constant bounds let any compiler unroll these, however they nest.
#define FOR(i, from, to) UNROLL for (int i = 0; i < LONGEST; i++) if (i >= (from) && i < (to))
#define ALONG FOR
#define SHARE FOR
#else
#define M ((int)rows)
#define N ((int)columns)
#define K ((int)others)
#define PITCH ((M + SPLIT - 1) / SPLIT * SPLIT | SPLIT) // so that the members' columns start in different banks
#define FOR(i, from, to) for (int i = (from); i < (to); i++)
#define SHARE(i, from, to) for (int i = (from) + member; i < (to); i += TEAM)
#if IS_CPU
#define ALONG FOR
#else
#define ALONG(i, from, to) _Pragma("unroll 4") FOR(i, from, to)
#endif
#endif
#define STEPS (M < N ? M : N)
#define COLUMN(matrix, j) ((matrix) + (j) * PITCH)
#define AT(matrix, i, j) COLUMN(matrix, j)[i]

#define TEAMS (GROUP_SIZE / TEAM)
#if TEAM == 1
#define SPACE private
#define DECLARE_ROOM T room[ROOM]
#define MEET()
#elif !IN_SCRATCH
#define SPACE local
#define DECLARE_ROOM local T rooms[TEAMS * ROOM]; local T *room = rooms + me / TEAM * ROOM
#define MEET() barrier(CLK_LOCAL_MEM_FENCE)
#else
#define SPACE global
#define DECLARE_ROOM global T *room = (global T *)scratch + (index_t)get_global_id(0) / TEAM * ROOM
#define MEET() SYNC_ALL()
#endif

// Each matrix has `count` elements of a result. PUT them all, and then FLUSH. Where neighbouring work-items
// have whole matrices, the elements go through local memory, so that they are stored in order.
#if STAGED
#define DECLARE_STAGE local T stage[GROUP_SIZE * (STAGED | 1)]
#define PUT(out, count, place, value) stage[me * ((count) | 1) + (place)] = (value)
#define FLUSH(out, count) { \
    SYNC_ALL(); \
    index_t start = (index_t)get_group_id(0) * GROUP_SIZE * (count); \
    UNROLL for (uint step = 0, at = me; step < (count); step++, at += GROUP_SIZE) \
        if (start + at < matrices * (count)) \
            element_write(out, start + at, to_element(stage[at / (count) * ((count) | 1) + at % (count)])); \
    SYNC_ALL(); \
}
#else
#define DECLARE_STAGE
#define PUT(out, count, place, value) if (is_live) element_write(out, matrix * (count) + (place), to_element(value))
#define FLUSH(out, count)
#endif
#define PUT_REAL(out, count, place, value) if (is_live) real_write(out, matrix * (count) + (place), value)

#define DECLARE_TEAM \
    int me = get_local_id(0), member = me % TEAM, failure = 0; \
    local int verdict; \
    DECLARE_STAGE; \
    DECLARE_ROOM

// Teams past the end of the stack repeat its last matrix, since they have to reach every barrier.
#if IS_CPU
#define EACH_MATRIX \
    for (index_t matrix = get_group_id(0) * RUN, end = min(matrix + RUN, matrices), is_live = 1; matrix < end; matrix++)
#else
#define EACH_MATRIX \
    index_t matrix = min((index_t)(get_global_id(0) / TEAM), matrices - 1); \
    bool is_live = get_global_id(0) / TEAM < matrices;
#endif

INLINE int largest_in_group(int mine, local int *verdict) {
    if (GROUP_SIZE == 1) return mine;
    if (get_local_id(0) == 0) *verdict = 0;
    SYNC_ALL();
    if (mine) atomic_max(verdict, mine);
    SYNC_ALL();
    int largest = *verdict;
    SYNC_ALL();
    return largest;
}

// One byte for each work-group, which is few enough for the host to read.
#define REPORT_FAILURE() { \
    failure = largest_in_group(failure, &verdict); \
    if (me == 0) failures[get_group_id(0)] = failure; \
}

// Runs `read` and then `write` for every `step`th i. They pass values through arrays of BATCH, at [lane].
// A GPU would not start a load until the store before it had its value, so a batch reads all that it needs first.
#if TEAM == 1
#define BATCH 1
#define IN_BATCHES(from, to, step, read, write) ALONG(i, from, to) { const int lane = 0; read; write; }
#else
#define BATCH 4
#define IN_BATCHES(from, to, step, read, write) \
    for (int start = (from); start < (to); start += BATCH * (step)) { \
        UNROLL EACH(BATCH) { int i = start + lane * (step); if (i < (to)) { read; } } \
        UNROLL EACH(BATCH) { int i = start + lane * (step); if (i < (to)) { write; } } \
    }
#endif

INLINE void subtract_multiple(SPACE T *y, SPACE const T *x, T factor, int from, int to) {
    T rest[BATCH];
    IN_BATCHES(from, to, 1, rest[lane] = minus_product(y[i], x[i], factor), y[i] = rest[lane])
}

INLINE T inner_product(SPACE const T *x, SPACE const T *y, int from, int to) {
    T sum = ZERO;
    ALONG(i, from, to) sum = plus_product(sum, conjugate(x[i]), y[i]);
    return sum;
}

// NaN if any element is.
INLINE real_t larger(real_t x, real_t y) { return x > y || isnan(x) ? x : y; }
INLINE real_t largest_part(SPACE const T *x, int count) {
    real_t largest = 0;
    ALONG(i, 0, count) largest = larger(largest, larger(fabs(real_part(x[i])), fabs(imaginary_part(x[i]))));
    return largest;
}
