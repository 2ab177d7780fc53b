// One row's reduction, for every member of its team. This is a template, filled in for each stage.
typedef struct { ${s}_value_t value, error; } ${s}_state;

INLINE ${s}_state ${s}_merge(${s}_state a, ${s}_state b) {
#if $COMPENSATED
    ${s}_state c = {${s}_merge_t(a.value, b.value, a.error, b.error), ${s}_error_t(a.value, b.value, a.error, b.error)};
#else
    ${s}_state c = {${s}_merge_t(a.value, b.value), 0};
#endif
    return c;
}

INLINE ${s}_result_t ${s}_reduce(PARAMETERS, index_t row, uint member, local ${s}_state *shared) {
    // A maximum or minimum may meet an element twice, so it needs no identity.
    ${s}_value_v total = $IS_SUM ? (${s}_value_v)0 : ${s}_load(row, 0, true).v0, error = 0;
    index_t i = member * $LANES;
    for (; i + $LANES <= length; i += team * $LANES) {
        ${s}_value_v next = ${s}_load(row, i, true).v0;
#if $COMPENSATED
        error = ${s}_error_v(total, next, error, (${s}_value_v)0);
        total = ${s}_merge_v(total, next, error, error);
#else
        total = ${s}_merge_v(total, next);
#endif
    }
    ${s}_value_t values[$LANES], errors[$LANES];
    ${s}_value_unpack(total, values);
    ${s}_value_unpack(error, errors);
    ${s}_state lanes[$LANES];
    UNROLL EACH($LANES) lanes[lane].value = values[lane], lanes[lane].error = errors[lane];
    UNROLL for (int count = $LANES / 2; count > 0; count /= 2)
        UNROLL EACH(count) lanes[lane] = ${s}_merge(lanes[lane], lanes[lane + count]);
    ${s}_state mine = lanes[0];
    if (i < length) {
        ${s}_value_unpack(${s}_load(row, i, false).v0, values);
        EACH_LANE($LANES) {
            ${s}_state last = {values[lane], 0};
            if (i + lane < length) mine = ${s}_merge(mine, last);
        }
    }
#if GROUP_SIZE > 1
    uint me = get_local_id(0);
    shared[me] = mine;
    for (uint count = team / 2; count > 0; count /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member < count) shared[me] = mine = ${s}_merge(mine, shared[me + count]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    mine = shared[me - member];
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
#if $COMPENSATED
    return ${s}_finish(mine.value, mine.error);
#else
    return ${s}_finish(mine.value);
#endif
}

