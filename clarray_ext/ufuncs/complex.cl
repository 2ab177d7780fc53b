// Complex arithmetic, for scalars and vectors.

INLINE $T make_$T($F re, $F im) { $T z = {re, im}; return z; }

INLINE $T times_$T($T x, $T y) { return make_$T(x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re); }

// Smith's method: scaling by the divisor's larger part avoids needless overflow.
INLINE $T over_$T($T x, $T y) {
    $S wide = fabs(y.re) >= fabs(y.im), zero = y.re == 0 && y.im == 0;
    $F large = wide ? y.re : y.im, small = wide ? y.im : y.re;
    $F ratio = small / large, scale = 1 / (large + small * ratio);
    $F re = (wide ? x.re + x.im * ratio : x.re * ratio + x.im) * scale;
    $F im = (wide ? x.im - x.re * ratio : x.im * ratio - x.re) * scale;
    return make_$T(zero ? x.re / fabs(y.re) : re, zero ? x.im / fabs(y.re) : im);
}

INLINE $T choose_$T($S first, $T x, $T y) { return make_$T(first ? x.re : y.re, first ? x.im : y.im); }

INLINE $S has_nan_$T($T x) { return x.re != x.re || x.im != x.im; }

// NumPy orders complex numbers by their real parts, then by their imaginary parts.
INLINE $S below_$T($T x, $T y) {
    return (x.re < y.re && x.im == x.im && y.im == y.im) || (x.re == y.re && x.im < y.im);
}

INLINE $S same_$T($T x, $T y) { return x.re == y.re && x.im == y.im; }
