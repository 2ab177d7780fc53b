// Samplers that try again until a candidate is accepted. Each attempt has a Philox block of its own, and a
// lane keeps its first success, so no element depends on its neighbours.
//
// A candidate has the result's precision. Whether to accept it is judged in float32, by formulas without large
// terms that cancel, so its chance is right to about one part in a million at any parameters.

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

// Whether `chance` beats a uniform number.
INLINE $S passes_$T(uint$N bits, float$N chance) {
    return convert_$S((convert_float$N(bits) + 0.5f) * 0x1p-32f <= chance);
}

// Marsaglia and Tsang, "A simple method for generating gamma variables", 2000.
INLINE $T gamma_$T($T shape, long$N place, ulong draw, ulong key) {
    $T d = shape + (shape < 1 ? ($T)(2.0$K / 3) : ($T)(-1.0$K / 3)), c = rsqrt(9 * d), value = shape;
    $S going = shape > 0 && isfinite(shape);
    ATTEMPTS($T, going) {
        bits$N x = philox$N(PLACE_OF(attempt), draw, key);
        $T normal = sqrt(-2 * log(inside_$T(x.a, x.b))) * cospi(inside_$T(x.c, x.b << 20));
        $T root = 1 + c * normal;
        // log(root) less the first three terms of its series.
        float$N t = convert_float$N(c * normal), series = 0;
        UNROLL for (int k = 13; k >= 4; k--) series = fma(series, -t, (float$N)(-1.0f / k));
        float$N direct = log1p(t) - t * (1 - t * (0.5f - t * (1.0f / 3)));
        float$N rest = fabs(t) < 0.25f ? series * (t * t) * (t * t) : direct;
        $S accepted = root > 0 && passes_$T(x.d, exp(3 * fmin(convert_float$N(d), 1e30f) * rest));
        value = going && accepted ? d * root * root * root : value;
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
INLINE float$N stirling_error_$T(float$N z) {
    float$N r = 1 / z, s = r * r;
    float$N series = r * (1.0f / 12 + s * (-1.0f / 360 + s * (1.0f / 1260 - s * (1.0f / 1680))));
    return z > 2.5f ? series : z > 1.5f ? (float$N)0.041340696f : 0.08106147f;
}

// log(gamma(base + step) / gamma(base)) - step * log(base) + stirling_error(base), where base + step is whole.
// The last two terms keep it small, and callers make up for them once and not for each candidate.
INLINE float$N factorial_gain_$T(float$N base, float$N step) {
    float$N z = fmax(base + step, 1.0f), v = step / (base + z), series = 0;
    UNROLL for (int k = 13; k >= 3; k -= 2) series = fma(series, v * v, (float$N)(2.0f / k));
    float$N rest = fabs(v) < 0.25f ? series * v * v * v : log(z / base) - 2 * v;  // log(z / base) is 2 atanh(v)
    return (step - 1) * v + (z - 0.5f) * rest + stirling_error_$T(z);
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

// Hormann's transformed rejection has a hat of this shape. Gives a candidate's distance from the centre, and
// the factor by which its density is to be multiplied.
INLINE $T under_hat_$T(bits$N x, $T a, $T b, float$N *factor) {
    $T u = inside_$T(x.a, x.b) - 0.5, over_edge = 1 / (0.5 - fabs(u)), steep = a * over_edge;
    *factor = convert_float$N(fma(steep, over_edge, b));
    return (2 * steep + b) * u;
}

// From a mean of 10, Hormann's "The transformed rejection method for generating Poisson random variables",
// 1993. Candidates count from the mean's floor, so that the largest means keep their last digits.
INLINE long$N poisson_$T($T mean, long$N place, ulong draw, ulong key) {
    $S going = mean >= 10, is_small = mean < 10;
    long$N count = 0;
    if (any_$T(is_small)) {
        bits$N x = philox$N(PLACE_OF(0), draw, key);
        count = count_up_$T(is_small ? inside_$T(x.a, x.b) * exp(mean) : -INFINITY, mean, 0);
    }
    if (!any_$T(going)) return count;
    float$N rough = convert_float$N(mean), spread = sqrt(rough), width = 0.931f + 2.53f * spread, factor;
    float$N scale = 0.39894228f * (width - 3.4f) / (spread * (1.1239f * (width - 3.4f) + 1.1328f));
    $T base = floor(mean), b = convert_$T(width), a = 0.02483 * b - 0.059, found = 0;
    ATTEMPTS($T, going) {
        bits$N x = philox$N(PLACE_OF(attempt), draw, key);
        $T step = floor(under_hat_$T(x, a, b, &factor) + (mean - base + 0.43));
        float$N density = scale * exp(-factorial_gain_$T(rough, convert_float$N(step + (base - mean + 1))));
        $S accepted = step >= -base && passes_$T(x.c, density * factor);
        found = going && accepted ? step : found;
        going = going && !accepted;
    }
    return mean >= 10 ? convert_long$N(base) + convert_long$N(found) : count;
}

// Likewise, from Hormann's "The generation of binomial random variates", 1993.
INLINE long$N binomial_$T($T chance, long$N trials, long$N place, ulong draw, ulong key) {
    $T p = chance > 0.5 ? 1 - chance : chance, n = convert_$T(trials), mean = n * p;
    $S going = mean >= 10, is_small = mean < 10;
    long$N count = 0;
    if (any_$T(is_small)) {
        bits$N x = philox$N(PLACE_OF(0), draw, key);
        $T odds = p / (1 - p), rest = is_small ? inside_$T(x.a, x.b) * exp(-n * log1p(-p)) : -INFINITY;
        count = min(count_up_$T(rest, n * odds, odds), trials);
    }
    if (any_$T(going)) {
        $T mode = floor(mean + p), others = n - mode, found = 0;
        float$N spread = sqrt(convert_float$N(mean * (1 - p))), width = 1.15f + 2.53f * spread, factor;
        $T b = convert_$T(width), a = 0.0248 * b + 0.01 * p - 0.0873;
        float$N hits = convert_float$N(mode + 1), misses = convert_float$N(others + 1);
        // log(p * misses / ((1 - p) * hits)), which is near 0.
        float$N tilt = log1p(convert_float$N(mean - mode + 2 * p - 1) / (convert_float$N(1 - p) * hits));
        float$N scale = width / ((2.83f * width + 5.1f) * spread);
        float$N at_mode = stirling_error_$T(hits) + stirling_error_$T(misses);
        ATTEMPTS($T, going) {
            bits$N x = philox$N(PLACE_OF(attempt), draw, key);
            $T step = floor(under_hat_$T(x, a, b, &factor) + (mean - mode + 0.5));
            float$N k = convert_float$N(step), gain = factorial_gain_$T(hits, k) + factorial_gain_$T(misses, -k);
            float$N density = scale * exp(k * tilt + at_mode - gain);
            $S accepted = step >= -mode && step <= others && passes_$T(x.c, density * factor);
            found = going && accepted ? step : found;
            going = going && !accepted;
        }
        count = mean >= 10 ? convert_long$N(mode) + convert_long$N(found) : count;
    }
    return chance > 0.5 ? trials - count : count;
}

// Stadlober, "The ratio of uniforms approach for generating discrete random variates", 1990. `counts` are one
// more than the good taken, good left, bad left and bad taken, at the mode.
INLINE long$N hypergeometric_$T($T good, $T bad, $T taken, long$N place, ulong draw, ulong key) {
    $T all = good + bad, mean = taken * (good / all), variance = mean * (bad / all) * ((all - taken) / (all - 1));
    $T least = fmax(taken - bad, ($T)0), most = fmin(taken, good), found = 0;
    $T mode = clamp(floor((taken + 1) * (good + 1) / (all + 2)), least, most);
    $T width = 1.7155277699214135 * sqrt(variance + 0.5) + 0.8989161620588988;
    $T counts[] = {mode + 1, good - mode + 1, bad - taken + mode + 1, taken - mode + 1};
    float$N tilt = convert_float$N(log(counts[1] * counts[3] / (counts[0] * counts[2]))), at_mode = 0;
    UNROLL EACH(4) at_mode += stirling_error_$T(convert_float$N(counts[lane]));
    $S going = least < most;
    ATTEMPTS($T, going) {
        bits$N x = philox$N(PLACE_OF(attempt), draw, key);
        $T u = inside_$T(x.a, x.b), step = floor(mean - mode + 0.5 + width * (inside_$T(x.c, x.d) - 0.5) / u);
        float$N k = convert_float$N(step), logarithm = k * tilt + at_mode;
        UNROLL EACH(4) logarithm -= factorial_gain_$T(convert_float$N(counts[lane]), lane % 2 ? -k : k);
        $S accepted = mode + step >= least && mode + step <= most && u * u <= convert_$T(exp(logarithm));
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
