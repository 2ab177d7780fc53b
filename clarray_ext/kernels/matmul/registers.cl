// The matrix product on any device, by multiply-adds. See tiles.cl.
//
// A work-group stages DEPTH values of k from both operands at a time, and each of its members keeps a patch of
// ROWS x VECTORS sums in registers. On a CPU, one work-item plays every member in turn.

#define MEMBERS (DOWN * ACROSS)
#define RUN (ROWS < LANES ? ROWS : LANES)
#define ROW(member, r) (((r) / RUN * DOWN + (member) / ACROSS) * RUN + (r) % RUN)
#define COLUMN(member, v) (((v) * ACROSS + (member) % ACROSS) * LANES)
#define EACH_ROW UNROLL for (int r = 0; r < ROWS; r++)
#define EACH_VECTOR UNROLL for (int v = 0; v < VECTORS; v++)

// A staged tile has k as its slow axis, padded against bank conflicts. A CPU reads single values of a,
// so it need not transpose them.
#define K_IS_FAST(which) (IS_CPU && !(which) && A_ALONG)
#define AT(which, i, k) (K_IS_FAST(which) ? (i) * DEPTH + (k) : (k) * (SIDE(which) + LANES) + (i))
#define STAGE_SIZE(which) ((SIDE(which) + LANES) * DEPTH)
#define VECTOR_ALIGNED __attribute__((aligned(sizeof(staged_v))))
#if IS_CPU
#define STAGED private
#else
#define STAGED local
#endif

typedef struct { staged_v sums[ROWS][VECTORS]; } patch;

INLINE void stage(STAGED staged_t *tile, bool which, uint slot, staged_v values) {
    uint2 place = slot_place(which, slot);
    if (ALONG(which) && !K_IS_FAST(which)) {
        staged_t lanes[LANES];
        staged_unpack(values, lanes);
        UNROLL EACH(LANES) tile[AT(which, place.x, place.y + lane)] = lanes[lane];
    } else {
        *(STAGED staged_v *)(tile + AT(which, place.x, place.y)) = values;
    }
}

INLINE void accumulate(patch *total, STAGED const staged_t *a, STAGED const staged_t *b, uint member, uint k) {
    staged_t left[ROWS];
    staged_v right[VECTORS];
#if IS_CPU
    EACH_ROW left[r] = a[AT(A, ROW(member, r), k)];
#else
    EACH_ROW if (r % LANES == 0) staged_unpack(*(local const staged_v *)(a + AT(A, ROW(member, r), k)), left + r);
#endif
    EACH_VECTOR right[v] = *(STAGED const staged_v *)(b + AT(B, COLUMN(member, v), k));
    EACH_ROW EACH_VECTOR total->sums[r][v] = multiply_add(staged_splat(left[r]), right[v], total->sums[r][v]);
}

KERNEL {
    DECLARE_LOCALS
    job at = find_job(ARGUMENTS);
#if IS_CPU
    staged_t a[STAGE_SIZE(A)] VECTOR_ALIGNED, b[STAGE_SIZE(B)] VECTOR_ALIGNED;
    result_v totals[MEMBERS][ROWS][VECTORS];
    for (index_t k = at.begin; k < at.end; k += DEPTH) {
        for (uint n = 0; n < SLOTS(A); n++) stage(a, A, n, fetch(ARGUMENTS, A, at, k, n));
        for (uint n = 0; n < SLOTS(B); n++) stage(b, B, n, fetch(ARGUMENTS, B, at, k, n));
        uint steps = min(at.end - k, (index_t)DEPTH);
        for (uint member = 0; member < MEMBERS; member++) {
            if (at.top + ROW(member, 0) >= rows) break;
            if (at.left + COLUMN(member, 0) >= columns) continue;
            patch part;
            EACH_ROW EACH_VECTOR part.sums[r][v] = 0;
            for (uint step = 0; step < steps; step++) accumulate(&part, a, b, member, step);
            EACH_ROW EACH_VECTOR
                totals[member][r][v] = AS_RESULT(part.sums[r][v]) + (k > at.begin ? totals[member][r][v] : 0);
        }
    }
    _Pragma("nounroll") for (uint n = 0; n < MEMBERS * ROWS * VECTORS; n++) {
        uint v = n / ACROSS % VECTORS, r = n / (ACROSS * VECTORS) % ROWS;
        uint member = n / (ACROSS * VECTORS * ROWS) * ACROSS + n % ACROSS;
        finish(ARGUMENTS, at, ROW(member, r), COLUMN(member, v), totals[member][r][v]);
    }
#else
    local staged_t a[2][STAGE_SIZE(A)] VECTOR_ALIGNED, b[2][STAGE_SIZE(B)] VECTOR_ALIGNED;
    uint member = get_local_id(0), turn = 0;
    patch total;
    EACH_ROW EACH_VECTOR total.sums[r][v] = 0;
    // The next values travel to registers while the ones before them are multiplied.
    for (index_t k = at.begin; k < at.end + DEPTH; k += DEPTH, turn ^= 1) {
        staged_v next_a[MY_SLOTS(A)], next_b[MY_SLOTS(B)];
        EACH_SLOT(A) next_a[n] = fetch(ARGUMENTS, A, at, k, slot);
        EACH_SLOT(B) next_b[n] = fetch(ARGUMENTS, B, at, k, slot);
        if (k > at.begin) {
            UNROLL for (uint step = 0; step < DEPTH; step++) accumulate(&total, a[turn ^ 1], b[turn ^ 1], member, step);
        }
        EACH_SLOT(A) stage(a[turn], A, slot, next_a[n]);
        EACH_SLOT(B) stage(b[turn], B, slot, next_b[n]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    // Rows move up to the first, so that the epilogue's code stands few times and the patch stays in registers.
    _Pragma("nounroll") for (int row = 0; row < ROWS; row++) {
        EACH_VECTOR finish(ARGUMENTS, at, ROW(member, row), COLUMN(member, v), total.sums[0][v]);
        EACH_ROW EACH_VECTOR total.sums[r][v] = total.sums[min(r + 1, ROWS - 1)][v];
    }
#endif
}
