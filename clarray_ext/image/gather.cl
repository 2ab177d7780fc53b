// The pixels at the offsets `row + column`. The lanes mostly share a row, which then costs one address.
// `end` is one past the highest offset that may be read.
INLINE $R $gather(global const $pixel *pixels, $T row, $T column, $E end) {
#if IS_CPU && $N + 0 == 16 && defined(__clang__)
    // Neighbouring outputs mostly read neighbouring pixels, and a permutation costs far less than 16 loads.
    // Subscripts become one; shuffle2() does not.
    $E first = min(min(column.s0, column.s1), min(column.s2, column.s3));
    $T distance = column - first, k = distance & 15;
    if (!any(((distance >> 5) | (row ^ row.s0)) != 0) && row.s0 + first + 32 <= end) {
        global const $pixel *run = pixels + row.s0 + first;
        $R a = $widen($load(0, run)), b = $widen($load(1, run));
        return convert_${mask}16(distance < 16) ? ($R)($from_a) : ($R)($from_b);
    }
#endif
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
        values.lanes[lane] = $read;
    }
    return $widen(values.whole);
}
