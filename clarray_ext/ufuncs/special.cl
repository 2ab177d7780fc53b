// Special functions, from the polynomials of special_fits.cl. Each has one form near zero and one far from it.

// erfinv(x), given also 1 - x * x. Callers can work that out more exactly than from x.
INLINE $T inverse_erf_$T($T x, $T rest) {
    $T w = -log(rest), y = x * erfinv_near_$T(w - 3);
    if (any_$T(w > 6)) {
        $T root = sqrt(w), far = isinf(w) ? w : root * erfinv_far_$T(rsqrt(root) - 0.375$K);
        y = w > 6 ? copysign(far, x) : y;
    }
    return y;
}

// Below 24 it multiplies up from the fractional part, so that whole numbers give exact factorials.
INLINE $T gamma_function_$T($T x) {
    $T a = fabs(x), t = a - floor(a), y = 1 + t * (t - 1) * gamma_near_$T(t - 0.5$K), root = 1;
    $T factor = a < 24 ? a - 1 : 0;
    for (; any_$T(factor >= 1); factor -= 2) y *= factor >= 2 ? factor * (factor - 1) : factor >= 1 ? factor : 1;
    if (any_$T(a >= 24)) {  // Stirling's power, as two factors that do not overflow
        $T b = min(a, ($T)($BITS == 32 ? 45 : 200));
        root = a >= 24 ? pow(b, b / 2 - 0.25$K) : 1;
        y = a >= 24 ? root * exp(-b) * gamma_far_$T(1 / b) : y;
    }
    $T result = a < 1 ? y / x : y * root;
    if (any_$T(x < 0)) {
        $T reflected = M_PI$P / sinpi(x) / (a < 1 ? y : y * a) / root;
        result = x < 0 ? x == floor(x) ? NAN : reflected : result;
    }
    return result;
}

INLINE $T digamma_$T($T x) {
    $T a = x < 0 ? -x : x, u = 1 / a, y = 0;
    if (any_$T(a < 2)) {
        $T from_root = a < 1 ? DIGAMMA_ROOT_$E(a + 1) : DIGAMMA_ROOT_$E(a);
        y = from_root * digamma_near_$T(a < 1 ? a - 0.5$K : a - 1.5$K) - (a < 1 ? u : 0);
    }
    if (any_$T(!(a < 2))) y = a < 2 ? y : log(a) - u * digamma_far_$T(u - 0.25$K);
    if (any_$T(x < 0)) {  // the reflection formula, with its angle reduced exactly
        $T turn = x - rint(x), cotangent = cospi(turn) / sinpi(turn);
        y = x < 0 ? turn == 0 ? NAN : y + u - M_PI$P * cotangent : y;
    }
    return y;
}

// i0 or i1, times exp(-|x|) if `scaled`.
INLINE $T bessel_i_$T(int order, bool scaled, $T x) {
    $T a = fabs(x), y = order ? a * i1_near_$T(a * a) : i0_near_$T(a * a);
    if (scaled) y *= exp(-a);
    if (any_$T(a > 10)) {
        $T t = 1 / a - 0.0625$K, far = (order ? i1_far_$T(t) : i0_far_$T(t)) / sqrt(a);
        if (!scaled) {
            $T root = exp(a / 2);  // exp(a) would overflow before the result does
            far = far * root * root;
        }
        y = a > 10 ? far : y;
    }
    return order ? copysign(y, x) : y;
}

// j0 or j1. The first two zeros are factors, so the error stays relative there.
INLINE $T bessel_j_$T(int order, $T x) {
    $T a = fabs(x), t = fma(a, a, ($T)-64);
    $T y = order ? J1_ZERO1_$E(a) * J1_ZERO1_$E(-a) * J1_ZERO2_$E(a) * J1_ZERO2_$E(-a) * j1_near_$T(t) * a
                 : J0_ZERO1_$E(a) * J0_ZERO1_$E(-a) * J0_ZERO2_$E(a) * J0_ZERO2_$E(-a) * j0_near_$T(t);
    y = a < 0x1p-27$K ? order ? a / 2 : 1 : y;
    if (any_$T(a > 8)) {  // subtracting a phase from x would round it, so the sine and cosine are combined
        $T u = 1 / a, s = sin(a), c = cos(a);
        $T far = order ? j1_p_$T(u * u) * (s - c) + u * j1_q_$T(u * u) * (s + c)
                       : j0_p_$T(u * u) * (s + c) - u * j0_q_$T(u * u) * (s - c);
        y = a > 8 ? far * (M_2_SQRTPI$P / 2) * rsqrt(a) : y;
    }
    return order ? y * copysign(($T)1, x) : y;
}
