// Complex elementary functions, for scalars. Branch cuts and special values follow C99's annex G,
// and the inverse functions follow Kahan's formulas, which keep the sign of zero.

#define HUGE_$E (sizeof($E) == 4 ? 0x1p60f : ($E)0x1p125f * 0x1p125f * 0x1p125f * 0x1p125f)
#define EXP_LIMIT_$E (sizeof($E) == 4 ? 88 : 709)

static $T turn_$T($T z) { return make_$T(-z.im, z.re); }

static $T unturn_$T($T z) { return make_$T(z.im, -z.re); }

static $T scaled_$T($T z, $E factor) { return make_$T(z.re * factor, z.im * factor); }

static $T sqrt_$T($T z) {
    if (isinf(z.im)) return make_$T(INFINITY, z.im);
    if (z.re == 0 && z.im == 0) return make_$T(0, z.im);
    if (z.re == INFINITY) return make_$T(z.re, isnan(z.im) ? z.im : copysign(($E)0, z.im));
    if (z.re == -INFINITY) return make_$T(isnan(z.im) ? z.im : 0, copysign(z.re, z.im));
    $E size = fmax(fabs(z.re), fabs(z.im));
    $E root = size > HUGE_$E ? 0.5f : size < 1 / HUGE_$E ? 0x1p30f : 1;
    $T s = scaled_$T(z, root * root);
    $E t = sqrt((fabs(s.re) + hypot(s.re, s.im)) / 2) / root, u = fabs(z.im) / (2 * t);
    return z.re >= 0 ? make_$T(t, copysign(u, z.im)) : make_$T(u, copysign(t, z.im));
}

// exp(re) * (c + is) * factor, without overflowing early.
static $T grown_$T($E re, $E c, $E s, $E factor) {
    if (!(re > EXP_LIMIT_$E)) return scaled_$T(make_$T(c, s), exp(re) * factor);
    $E root = exp(re / 2);
    return make_$T(c * factor * root * root, s == 0 ? s : s * factor * root * root);
}

static $T exp_$T($T z) {
    if (z.im == 0) return make_$T(exp(z.re), z.im);
    if (isinf(z.re) && !isfinite(z.im)) return z.re < 0 ? make_$T(0, 0) : make_$T(z.re, NAN);
    return grown_$T(z.re, cos(z.im), sin(z.im), 1);
}

static $T log_$T($T z) {
    $E large = fmax(fabs(z.re), fabs(z.im)), small = fmin(fabs(z.re), fabs(z.im)), re;
    if (large > HUGE_$E) {
        re = log(hypot(z.re / 2, z.im / 2)) + M_LN2$P;
    } else if (large > 0.5f && large < 1.5f && !has_nan_$T(z)) {
        // Near the unit circle, |z|^2 - 1 needs the squares' rounding errors too.
        $E a = large * large, b = small * small;
        re = log1p(((a - 1) + b) + (fma(large, large, -a) + fma(small, small, -b))) / 2;
    } else if (large < 1 / HUGE_$E) {
        re = log(hypot(z.re * 0x1p60f, z.im * 0x1p60f)) - 60 * M_LN2$P;
    } else {
        re = log(hypot(z.re, z.im));
    }
    return make_$T(re, atan2(z.im, z.re));
}

static $T power_$T($T x, $T y) {
    if (y.re == 0 && y.im == 0) return make_$T(1, 0);
    if (x.re == 0 && x.im == 0) return y.re > 0 ? make_$T(0, 0) : make_$T(NAN, NAN);
    if (y.im != 0 || y.re != rint(y.re) || fabs(y.re) >= 100) return exp_$T(times_$T(y, log_$T(x)));
    int count = (int)fabs(y.re);
    for (; !(count & 1); count >>= 1) x = times_$T(x, x);
    $T product = x;
    while (count >>= 1) {
        x = times_$T(x, x);
        if (count & 1) product = times_$T(product, x);
    }
    return y.re < 0 ? over_$T(make_$T(1, 0), product) : product;
}

// sinh(z) if `odd`, else cosh(z).
static $T hyperbolic_$T($T z, bool odd) {
    if (z.im == 0) return odd ? make_$T(sinh(z.re), z.im) : make_$T(cosh(z.re), z.im * copysign(($E)1, z.re));
    if (!isfinite(z.im) && z.re == 0) return odd ? make_$T(z.re, NAN) : make_$T(NAN, 0);
    if (!isfinite(z.im) && isinf(z.re)) return make_$T(INFINITY, NAN);
    $E c = cos(z.im), s = sin(z.im), side = copysign(($E)1, z.re);
    if (fabs(z.re) > EXP_LIMIT_$E) return grown_$T(fabs(z.re), odd ? side * c : c, odd ? s : side * s, 0.5f);
    return odd ? make_$T(sinh(z.re) * c, cosh(z.re) * s) : make_$T(cosh(z.re) * c, sinh(z.re) * s);
}

static $T tanh_$T($T z) {
    if (isinf(z.re)) return make_$T(copysign(($E)1, z.re), 0);
    if (isnan(z.re) && z.im == 0) return z;
    if (!isfinite(z.im)) return make_$T(z.re == 0 ? z.re : NAN, NAN);
    if (fabs(z.re) > 20) return make_$T(copysign(($E)1, z.re), 4 * sin(z.im) * cos(z.im) * exp(-2 * fabs(z.re)));
    $E t = tan(z.im), beta = 1 + t * t, s = sinh(z.re), divisor = 1 + beta * s * s;
    return make_$T(beta * sqrt(1 + s * s) * s / divisor, t / divisor);
}

// The size of the imaginary part of asin(z) and acos(z), and their real parts, as (asin.re, acos.re, size).
static ${E}4 arcs_$T($T z) {
    if (fmax(fabs(z.re), fabs(z.im)) > HUGE_$E)
        return (${E}4)(atan2(z.re, fabs(z.im)), atan2(fabs(z.im), z.re), log_$T(z).re + M_LN2$P, 0);
    if (z.re == 0 && isnan(z.im)) return (${E}4)(z.re, M_PI_2$P, NAN, 0);
    $T a = sqrt_$T(make_$T(1 - z.re, -z.im)), b = sqrt_$T(make_$T(1 + z.re, z.im));
    $E size = fabs(asinh(a.re * b.im - a.im * b.re));
    return (${E}4)(atan2(z.re, a.re * b.re - a.im * b.im), 2 * atan2(a.re, b.re), size, 0);
}

static $T asin_$T($T z) { ${E}4 arcs = arcs_$T(z); return make_$T(arcs.x, copysign(arcs.z, z.im)); }

static $T acos_$T($T z) { ${E}4 arcs = arcs_$T(z); return make_$T(arcs.y, -copysign(arcs.z, z.im)); }

static $T acosh_$T($T z) { ${E}4 arcs = arcs_$T(z); return make_$T(arcs.z, copysign(arcs.y, z.im)); }

static $T atanh_$T($T z) {
    $E x = fabs(z.re), y = fabs(z.im), re, im;
    if (fmax(x, y) > HUGE_$E) {
        $E size = hypot(x / 2, y / 2);
        re = isinf(size) ? 0 : x / 4 / size / size;
        im = isnan(y) || isnan(size) ? NAN : M_PI_2$P;
    } else if (x == 1 && y < 1 / HUGE_$E) {
        re = (M_LN2$P - log(y)) / 2;
        im = y == 0 ? 0 : M_PI_4$P;
    } else {
        re = x == 0 ? 0 : log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4;
        im = atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2;
    }
    return make_$T(copysign(re, z.re), copysign(im, z.im));
}
