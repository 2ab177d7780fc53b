// Python's floor division and modulo, which take the divisor's sign.

INLINE $T modulo_$T($T x, $T y) {
    $T rest = fmod(x, y);
    return rest == 0 ? copysign(rest, y) : (rest < 0) != (y < 0) ? rest + y : rest;
}

INLINE $T floor_quotient_$T($T x, $T y) {
    $T rest = fmod(x, y), exact = DIVIDE(x - rest, y);
    exact = rest != 0 && (rest < 0) != (y < 0) ? exact - 1 : exact;
    $T whole = floor(exact);
    whole = exact - whole > 0.5$K ? whole + 1 : whole;
    return y == 0 ? x / y : exact == 0 ? copysign(exact, x / y) : whole;
}
