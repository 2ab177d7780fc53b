// out[split][batch][i][j] = the sum of a[batch][i][k] * b[batch][j][k] over one split of k.
//
// A work-group takes one tile of the output. It stages DEPTH values of k from both operands at a time, and
// each of its members keeps a patch of ROWS x VECTORS sums in registers. On a CPU, one work-item plays
// every member in turn. A_ALONG, B_ALONG: that operand's lanes run along k.

#define MEMBERS (DOWN * ACROSS)
#define RUN (ROWS < LANES ? ROWS : LANES)
#define ROW(member, r) (((r) / RUN * DOWN + (member) / ACROSS) * RUN + (r) % RUN)
#define COLUMN(member, v) (((v) * ACROSS + (member) % ACROSS) * LANES)
#define EACH_ROW UNROLL for (int r = 0; r < ROWS; r++)
#define EACH_VECTOR UNROLL for (int v = 0; v < VECTORS; v++)

#define A false
#define B true
#define SIDE(which) ((which) ? ACROSS * VECTORS * LANES : DOWN * ROWS)
#define ALONG(which) ((which) ? B_ALONG : A_ALONG)
#define SLOTS(which) (SIDE(which) * DEPTH / LANES)

// A staged tile has k as its slow axis, padded against bank conflicts. A CPU reads single values of a,
// so it need not transpose them.
#define K_IS_FAST(which) (IS_CPU && !(which) && A_ALONG)
#define AT(which, i, k) (K_IS_FAST(which) ? (i) * DEPTH + (k) : (k) * (SIDE(which) + LANES) + (i))
#define STAGE_SIZE(which) ((SIDE(which) + LANES) * DEPTH)
#define VECTOR_ALIGNED __attribute__((aligned(sizeof(sum_v))))
#if IS_CPU
#define STAGED private
#else
#define STAGED local
#endif

typedef struct { sum_v sums[ROWS][VECTORS]; } patch;

// The (i, k) of a tile's nth vector.
INLINE uint2 slot_place(bool which, uint slot) {
    uint count = (ALONG(which) ? DEPTH : SIDE(which)) / LANES;
    uint2 place = (uint2)(slot / count, slot % count * LANES);
    return ALONG(which) ? place : place.yx;
}

// Zero past `end`, in both operands, since 0 * infinity would spoil a sum.
INLINE sum_v fetch(PARAMETERS, bool which, index_t batch, index_t i, index_t k, index_t end, uint slot) {
    uint2 place = slot_place(which, slot);
    index_t extent = which ? columns : rows;
    i += place.x;
    k += place.y;
    if (i >= extent || k >= end) return 0;
    bool full = ALONG(which) ? k + LANES <= end : i + LANES <= extent;
    index_t slow = ALONG(which) ? i : k, fast = ALONG(which) ? k : i;
    sum_v values = which ? b_load(batch, slow, fast, full).v0 : a_load(batch, slow, fast, full).v0;
    if (!ALONG(which) || full) return values;
    sum_t lanes[LANES];
    sum_unpack(values, lanes);
    EACH_LANE(LANES) if (k + lane >= end) lanes[lane] = 0;
    return sum_pack(lanes);
}

INLINE void stage(STAGED sum_t *tile, bool which, uint slot, sum_v values) {
    uint2 place = slot_place(which, slot);
    if (ALONG(which) && !K_IS_FAST(which)) {
        sum_t lanes[LANES];
        sum_unpack(values, lanes);
        UNROLL EACH(LANES) tile[AT(which, place.x, place.y + lane)] = lanes[lane];
    } else {
        *(STAGED sum_v *)(tile + AT(which, place.x, place.y)) = values;
    }
}

INLINE void accumulate(patch *total, STAGED const sum_t *a, STAGED const sum_t *b, uint member, uint k) {
    sum_t left[ROWS];
    sum_v right[VECTORS];
#if IS_CPU
    EACH_ROW left[r] = a[AT(A, ROW(member, r), k)];
#else
    EACH_ROW if (r % LANES == 0) sum_unpack(*(local const sum_v *)(a + AT(A, ROW(member, r), k)), left + r);
#endif
    EACH_VECTOR right[v] = *(STAGED const sum_v *)(b + AT(B, COLUMN(member, v), k));
    EACH_ROW EACH_VECTOR total->sums[r][v] = multiply_add(sum_splat(left[r]), right[v], total->sums[r][v]);
}

INLINE void emit(PARAMETERS, const patch *total, index_t matrix, index_t top, index_t left, uint member) {
    EACH_ROW EACH_VECTOR {
        index_t i = top + ROW(member, r), j = left + COLUMN(member, v);
        if (i >= rows || j >= columns) continue;
        index_t place = (matrix * rows + i) * columns + j;
        if (WHOLE_VECTORS) {
            sum_store_aligned(out, place, total->sums[r][v]);
        } else {
            sum_t lanes[LANES];
            sum_unpack(total->sums[r][v], lanes);
            EACH_LANE(LANES) if (j + lane < columns) sum_write(out, place + lane, lanes[lane]);
        }
    }
}

KERNEL {
    uindex_t group = get_group_id(0), band = group / tiles_across, matrix = band / tiles_down;
    index_t top = band % tiles_down * SIDE(A), left = group % tiles_across * SIDE(B);
    index_t batch = matrix % batches, begin = matrix / batches * span, end = min(length, begin + span);

#if IS_CPU
    sum_t a[STAGE_SIZE(A)] VECTOR_ALIGNED, b[STAGE_SIZE(B)] VECTOR_ALIGNED;
    patch totals[MEMBERS];
    for (index_t k = begin; k < end; k += DEPTH) {
        for (uint n = 0; n < SLOTS(A); n++) stage(a, A, n, fetch(ARGUMENTS, A, batch, top, k, end, n));
        for (uint n = 0; n < SLOTS(B); n++) stage(b, B, n, fetch(ARGUMENTS, B, batch, left, k, end, n));
        uint steps = min(end - k, (index_t)DEPTH);
        for (uint member = 0; member < MEMBERS; member++) {
            if (top + ROW(member, 0) >= rows) break;
            patch part;
            EACH_ROW EACH_VECTOR part.sums[r][v] = 0;
            for (uint step = 0; step < steps; step++) accumulate(&part, a, b, member, step);
            EACH_ROW EACH_VECTOR
                totals[member].sums[r][v] = part.sums[r][v] + (k > begin ? totals[member].sums[r][v] : 0);
        }
    }
    for (uint member = 0; member < MEMBERS; member++) emit(ARGUMENTS, totals + member, matrix, top, left, member);
#else
#define MY_SLOTS(which) ((SLOTS(which) + MEMBERS - 1) / MEMBERS)
#define EACH_SLOT(which) \
    UNROLL for (uint n = 0, slot = member; n < MY_SLOTS(which); n++, slot += MEMBERS) \
        if (SLOTS(which) % MEMBERS == 0 || slot < SLOTS(which))
    local sum_t a[2][STAGE_SIZE(A)] VECTOR_ALIGNED, b[2][STAGE_SIZE(B)] VECTOR_ALIGNED;
    uint member = get_local_id(0), turn = 0;
    patch total;
    EACH_ROW EACH_VECTOR total.sums[r][v] = 0;
    // The next values travel to registers while the ones before them are multiplied.
    for (index_t k = begin; k < end + DEPTH; k += DEPTH, turn ^= 1) {
        sum_v next_a[MY_SLOTS(A)], next_b[MY_SLOTS(B)];
        EACH_SLOT(A) next_a[n] = fetch(ARGUMENTS, A, batch, top, k, end, slot);
        EACH_SLOT(B) next_b[n] = fetch(ARGUMENTS, B, batch, left, k, end, slot);
        if (k > begin) {
            UNROLL for (uint step = 0; step < DEPTH; step++) accumulate(&total, a[turn ^ 1], b[turn ^ 1], member, step);
        }
        EACH_SLOT(A) stage(a[turn], A, slot, next_a[n]);
        EACH_SLOT(B) stage(b[turn], B, slot, next_b[n]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    emit(ARGUMENTS, &total, matrix, top, left, member);
#endif
}
