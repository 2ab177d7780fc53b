// The pixels at the offsets `row + column`. The lanes mostly share a row, which then costs one address.
// `end` is one past the highest offset that may be read.
INLINE $R $gather(global const $pixel *pixels, $T row, $T column, $E end) {
#if IS_CPU
    // Volatile, since lanes cost less to read from memory than to take out of a register.
    volatile union { $T whole; $E lanes[vec_step($T)]; } offsets;
    offsets.whole = row + column;
#else
    union { $T whole; $E lanes[vec_step($T)]; } rows = {row}, columns = {column};
#endif
    union { $held$N whole; $held lanes[vec_step($T)]; } values;
    UNROLL EACH(vec_step($T)) {
#if IS_CPU
        global const $pixel *place = pixels + offsets.lanes[lane];
#else
        global const $pixel *place = pixels + rows.lanes[lane] + columns.lanes[lane];
#endif
        values.lanes[lane] = $decode(*place);
    }
    return $widen(values.whole);
}
