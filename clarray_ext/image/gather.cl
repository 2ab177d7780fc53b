// The pixels at some offsets. `end` is one past the highest offset that may be read.
INLINE $R $gather(global const $pixel *pixels, $T at, $E end) {
#if IS_CPU && $N + 0 == 16
    // Neighbouring outputs mostly read neighbouring pixels, and a shuffle costs far less than 16 loads.
    $E first = min(min(at.s0, at.s1), min(at.s2, at.s3));
    $T distance = at - first;
    if (first + 32 <= end && !any((distance >> 5) != 0)) {
        $R near = $widen($load(0, pixels + first)), far = $widen($load(1, pixels + first));
        return shuffle2(near, far, convert_u${mask}16(distance));
    }
#endif
    union { $T whole; $E lanes[vec_step($T)]; } places = {at};
    union { $R whole; $real lanes[vec_step($T)]; } values;
    UNROLL EACH(vec_step($T)) {
        $E place = places.lanes[lane];
        values.lanes[lane] = $read;
    }
    return values.whole;
}
