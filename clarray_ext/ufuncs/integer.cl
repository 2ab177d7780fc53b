// Integer helpers for signed and unsigned types alike. Signed overflow is undefined in C, so
// arithmetic that may wrap is done unsigned.

INLINE $T negate_$T($T x) { return convert_$T(-convert_$W(x)); }

// PoCL's abs is undefined for the most negative value.
INLINE $U magnitude_$T($T x) { return convert_$U(x < ($T)0 ? negate_$T(x) : x); }

// A divisor that cannot trap. It must be chosen before dividing: a compiler may delete a later check.
INLINE $T safe_divisor_$T($T x, $T y) {
    return y == ($T)0 || (x == ($T)$MIN && x < ($T)0 && y == ($T)-1) ? ($T)1 : y;
}

// Vector units divide only floats, and these are wide enough to truncate to the exact quotient.
INLINE $T truncated_$T($T x, $T y) {
#if $BITS <= 16
    float$N dividend = convert_float$N(x);  // the half keeps it right even if division is a few ulp off
    return convert_$T(convert_int$N((dividend + copysign((float$N)0.5f, dividend)) / convert_float$N(y)));
#elif $BITS == 32 && IS_CPU && HAS_FLOAT64
    return convert_$T(convert_double$N(x) / convert_double$N(y));
#else
    return x / y;
#endif
}

INLINE $T quotient_$T($T x, $T y) { return y == ($T)0 ? ($T)0 : truncated_$T(x, safe_divisor_$T(x, y)); }

INLINE $T remainder_$T($T x, $T y) {
    y = safe_divisor_$T(x, y);
    return x - truncated_$T(x, y) * y;
}

// Whether truncation rounded the quotient up.
INLINE $S rounded_up_$T($T x, $T y) {
    $T rest = remainder_$T(x, y);
    return rest != ($T)0 && (rest < ($T)0) != (y < ($T)0);
}
