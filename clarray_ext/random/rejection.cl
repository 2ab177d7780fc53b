// Samplers that try again until a candidate is accepted. Each attempt has a Philox block of its own, and a
// lane keeps its first success, so no element depends on its neighbours.

// The bound is never reached. It makes sure that no parameter can hang the device.
#define ATTEMPTS(T, going) for (long attempt = 0; attempt < 1000 && any_##T(going); attempt++)
#define PLACE_OF(attempt) (place + ((long)(attempt) << 48))

// A uniform number that is neither 0 nor 1.
INLINE $T inside_$T(uint$N high, uint$N low) {
#if $BITS == 32
    return min((convert_$T(high) + 0.5f) * 0x1p-32f, 0x1.fffffep-1f);
#else
    return as_$T(upsample(high, low) >> 12 | 0x3ff0000000000000) - 0x1.fffffffffffffp-1;
#endif
}

// Marsaglia and Tsang, "A simple method for generating gamma variables", 2000.
INLINE $T gamma_$T($T shape, long$N place, ulong draw, ulong key) {
    $T d = shape + (shape < 1 ? ($T)(2.0$K / 3) : ($T)(-1.0$K / 3)), c = rsqrt(9 * d), value = shape;
    $S going = shape > 0 && isfinite(shape);
    ATTEMPTS($T, going) {
        bits$N x = philox$N(PLACE_OF(attempt), draw, key);
        $T normal = sqrt(-2 * log(inside_$T(x.a, x.b))) * cospi(inside_$T(x.c, x.b << 20));
        $T t = c * normal, v = (1 + t) * (1 + t) * (1 + t), u = inside_$T(x.d, x.d), square = normal * normal;
        $S accepted = v > 0 && u < 1 - 0.0331$K * square * square;
        if (any_$T(going && !accepted)) {
            // At a large shape the direct form cancels to noise, and its series takes over.
            $T series = square * t * t * (-1.0$K / 12 + t * (1.0$K / 15 + t * (-1.0$K / 18 + t / 21)));
            $T limit = fabs(t) < ($BITS == 32 ? 0.1$K : 0.01$K) ? series : square / 2 + d * (1 - v + log(v));
            accepted = accepted || (v > 0 && log(u) < limit);
        }
        value = going && accepted ? d * v : value;
        going = going && !accepted;
    }
    if (any_$T(shape < 1)) {
        bits$N x = philox$N(PLACE_OF(1000), draw, key);
        value = shape < 1 ? value * exp(log(inside_$T(x.a, x.b)) / fabs(shape)) : value;
    }
    return value;
}

#if $BITS == 64
// log((z - 1)!) less Stirling's approximation of it, for whole z from 1.
INLINE $T stirling_error_$T($T z) {
    $T r = 1 / z, s = r * r;
    $T series = r * (1.0 / 12 + s * (-1.0 / 360 + s * (1.0 / 1260 + s * (-1.0 / 1680 + s * (1.0 / 1188)))));
    return z > 3 ? series : z > 2 ? ($T)0.02767792568499834 : z > 1 ? ($T)0.0413406959554093 : 0.08106146679532726;
}

// log((k + step)! / k!) + step - step * log(k + 1) + stirling_error(k + 1). Its callers sum several, in which
// the terms that were added either cancel or are the same for every candidate.
INLINE $T factorial_gain_$T($T k, $T step) {
    return (k + step + 0.5) * log1p(step / (k + 1)) + stirling_error_$T(k + step + 1);
}

// For small means: how many terms of the distribution a uniform number outlasts. `rest` is that number over
// the first term. Term k + 1 is term k times (ratio - k * fall) / (k + 1), and nothing is divided.
INLINE long$N count_up_$T($T rest, $T ratio, $T fall) {
    $T term = 1, count = 0;
    for (int k = 1; k < 80 && any_$T(rest >= term); k++, ratio -= fall) {
        $S going = rest >= term;
        count = going ? count + 1 : count;
        rest = going ? (rest - term) * k : -INFINITY;
        term *= ratio;
    }
    return convert_long$N(count);
}

// From a mean of 10, Hormann's "The transformed rejection method for generating Poisson random variables",
// 1993. Candidates count from the mean's floor, and their density has no large terms that cancel, so that
// the largest means keep their last digits.
INLINE long$N poisson_$T($T mean, long$N place, ulong draw, ulong key) {
    $S going = mean >= 10, is_small = mean < 10;
    long$N count = 0;
    if (any_$T(is_small)) {
        bits$N x = philox$N(PLACE_OF(0), draw, key);
        count = count_up_$T(is_small ? inside_$T(x.a, x.b) * exp(mean) : -INFINITY, mean, 0);
    }
    if (!any_$T(going)) return count;
    $T base = floor(mean), b = 0.931 + 2.53 * sqrt(mean), a = 0.02483 * b - 0.059, found = 0;
    $T sure = 0.9277 - 3.6224 / (b - 2), scale = 1.1239 + 1.1328 / (b - 3.4);
    ATTEMPTS($T, going) {
        bits$N x = philox$N(PLACE_OF(attempt), draw, key);
        $T u = inside_$T(x.a, x.b) - 0.5, v = inside_$T(x.c, x.d), edge = 0.5 - fabs(u), steep = a / edge;
        $T step = floor((2 * steep + b) * u + (mean - base + 0.43));
        $S accepted = edge >= 0.07 && v <= sure, unsure = !accepted && step >= -base && (edge >= 0.013 || v <= edge);
        if (any_$T(going && unsure)) {
            $T k = base + step, gap = step + 1 - (mean - base);
            $T density = exp(gap - k * log1p(gap / mean) - stirling_error_$T(k + 1)) * rsqrt(2 * M_PI * (k + 1));
            accepted = accepted || (unsure && v * scale * edge <= density * (steep + b * edge));
        }
        found = going && accepted ? step : found;
        going = going && !accepted;
    }
    return mean >= 10 ? convert_long$N(base) + convert_long$N(found) : count;
}

// Likewise, from Hormann's "The generation of binomial random variates", 1993.
INLINE long$N binomial_$T($T chance, long$N trials, long$N place, ulong draw, ulong key) {
    $T p = chance > 0.5 ? 1 - chance : chance, odds = p / (1 - p), n = convert_$T(trials), mean = n * p;
    $S going = mean >= 10, is_small = mean < 10;
    long$N count = 0;
    if (any_$T(is_small)) {
        bits$N x = philox$N(PLACE_OF(0), draw, key);
        $T rest = is_small ? inside_$T(x.a, x.b) * exp(-n * log1p(-p)) : -INFINITY;
        count = min(count_up_$T(rest, n * odds, odds), trials);
    }
    if (any_$T(going)) {
        $T spread = sqrt(mean * (1 - p)), b = 1.15 + 2.53 * spread, a = 0.0248 * b + 0.01 * p - 0.0873;
        $T sure = 0.92 - 4.2 / b, scale = (2.83 + 5.1 / b) * spread, mode = floor(mean + p), others = n - mode;
        $T tilt = log(odds * (others + 1) / (mode + 1)), found = 0;
        $T at_mode = stirling_error_$T(mode + 1) + stirling_error_$T(others + 1);
        ATTEMPTS($T, going) {
            bits$N x = philox$N(PLACE_OF(attempt), draw, key);
            $T u = inside_$T(x.a, x.b) - 0.5, v = inside_$T(x.c, x.d), edge = 0.5 - fabs(u), steep = a / edge;
            $T step = floor((2 * steep + b) * u + (mean - mode + 0.5));
            $S accepted = edge >= 0.07 && v <= sure, unsure = !accepted && step >= -mode && step <= others;
            if (any_$T(going && unsure)) {
                $T density = exp(step * tilt + at_mode - factorial_gain_$T(mode, step) - factorial_gain_$T(others, -step));
                accepted = accepted || (unsure && v * scale * edge <= density * (steep + b * edge));
            }
            found = going && accepted ? step : found;
            going = going && !accepted;
        }
        count = mean >= 10 ? convert_long$N(mode) + convert_long$N(found) : count;
    }
    return chance > 0.5 ? trials - count : count;
}

// Stadlober, "The ratio of uniforms approach for generating discrete random variates", 1990. The four counts
// are those of the good and the bad, taken and left, at the mode.
INLINE long$N hypergeometric_$T($T good, $T bad, $T taken, long$N place, ulong draw, ulong key) {
    $T all = good + bad, mean = taken * (good / all), variance = mean * (bad / all) * ((all - taken) / (all - 1));
    $T least = fmax(taken - bad, ($T)0), most = fmin(taken, good), found = 0;
    $T mode = clamp(floor((taken + 1) * (good + 1) / (all + 2)), least, most);
    $T good_left = good - mode, bad_taken = taken - mode, bad_left = bad - bad_taken;
    $T width = 1.7155277699214135 * sqrt(variance + 0.5) + 0.8989161620588988;
    $T tilt = log((good_left + 1) * (bad_taken + 1) / ((mode + 1) * (bad_left + 1)));
    $T at_mode = stirling_error_$T(mode + 1) + stirling_error_$T(good_left + 1) + stirling_error_$T(bad_taken + 1)
        + stirling_error_$T(bad_left + 1);
    $S going = least < most;
    ATTEMPTS($T, going) {
        bits$N x = philox$N(PLACE_OF(attempt), draw, key);
        $T u = inside_$T(x.a, x.b), step = floor(mean - mode + 0.5 + width * (inside_$T(x.c, x.d) - 0.5) / u);
        $T density = exp(step * tilt + at_mode - factorial_gain_$T(mode, step) - factorial_gain_$T(good_left, -step)
            - factorial_gain_$T(bad_taken, -step) - factorial_gain_$T(bad_left, step));
        $S accepted = mode + step >= least && mode + step <= most && u * u <= density;
        found = going && accepted ? step : found;
        going = going && !accepted;
    }
    return convert_long$N(mode + found);
}

// Devroye, "Non-uniform random variate generation", 1986, X.6, for the values that int64 holds.
INLINE long$N zipf_$T($T exponent, long$N place, ulong draw, ulong key) {
    $T a = exponent - 1, reach = expm1(-63 * M_LN2 * a), limit = -expm1(-M_LN2 * a), found = 1;
    $S going = a > 0 && a < INFINITY;
    ATTEMPTS($T, going) {
        bits$N x = philox$N(PLACE_OF(attempt), draw, key);
        $T k = floor(exp(-log1p(inside_$T(x.a, x.b) * reach) / a));
        $S accepted = k < 0x1p63 && inside_$T(x.c, x.d) * k * -expm1(-a * log1p(1 / k)) <= limit;
        found = going && accepted ? k : found;
        going = going && !accepted;
    }
    return convert_long$N(found);
}

// Best and Fisher, "Efficient simulation of the von Mises distribution", 1979. It works with the tangent of
// half the angle, where a cosine would round to 1 at a large kappa.
INLINE $T von_mises_$T($T kappa, long$N place, ulong draw, ulong key) {
    $T least = 0.5 + 0.25 / (hypot(kappa, ($T)0.5) + kappa), width = rsqrt(1 + 2 * kappa / least), found = width;
    $S going = width > 0;
    ATTEMPTS($T, going) {
        bits$N x = philox$N(PLACE_OF(attempt), draw, key);
        $T t = width * tan(M_PI * (inside_$T(x.a, x.b) - 0.5)), c = least + kappa * t * t * 2 / (1 + t * t);
        $S accepted = inside_$T(x.c, x.d) <= c * exp(1 - c);
        found = going && accepted ? t : found;
        going = going && !accepted;
    }
    return 2 * atan(found);
}
#endif
