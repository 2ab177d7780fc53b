// Correctly rounded float division and square root, for devices whose own may be 3 ulp off.
// The device's answer is a first guess, which an exact integer remainder then corrects.

INLINE uint mantissa_of(float x, int *exponent) { return (uint)(frexp(fabs(x), exponent) * 0x1p24f); }

// bits * 2^exponent, where the lowest bit says whether anything below it was lost.
INLINE float rounded_float(uint bits, int exponent) {
    int drop = clamp(-149 - exponent, 8 - (int)clz(bits), 31);
    uint kept = bits >> drop, rest = bits - (kept << drop), tie = 1u << (drop - 1);
    kept += rest > tie || (rest == tie && kept & 1);
    int field = max(exponent + drop + 149, 0);
    return field > 253 ? INFINITY : as_float(((uint)field << 23) + kept);
}

OVERLOAD float DIVIDE(float x, float y) {
    if (!isfinite(x) || !isfinite(y) || x == 0 || y == 0) return x / y;
    int ex, ey;
    uint a = mantissa_of(x, &ex), b = mantissa_of(y, &ey);
    uint quotient = (uint)((float)a / (float)b * 0x1p25f) - 32, rest = (a << 25) - quotient * b;
    float size = rounded_float((quotient + rest / b) << 1 | (rest % b != 0), ex - ey - 26);
    return (x < 0) != (y < 0) ? -size : size;
}

OVERLOAD float SQRT(float x) {
    if (!(x > 0 && x < INFINITY)) return sqrt(x);
    int exponent;
    uint a = mantissa_of(x, &exponent);
    a <<= exponent & 1;
    uint root = (uint)(sqrt((float)a) * 0x1p13f) - 16, rest = (a << 26) - root * root;
    for (; rest > 2 * root; root++) rest -= 2 * root + 1;
    return rounded_float(root << 1 | (rest != 0), (exponent >> 1) - 26);
}

#define BY_HALVES(T) \
    OVERLOAD T DIVIDE(T x, T y) { return (T)(DIVIDE(x.lo, y.lo), DIVIDE(x.hi, y.hi)); } \
    OVERLOAD T SQRT(T x) { return (T)(SQRT(x.lo), SQRT(x.hi)); }
BY_HALVES(float2) BY_HALVES(float4) BY_HALVES(float8) BY_HALVES(float16)

#if HAS_FLOAT64
#define ALREADY_EXACT(T) OVERLOAD T DIVIDE(T x, T y) { return x / y; } OVERLOAD T SQRT(T x) { return sqrt(x); }
ALREADY_EXACT(double) ALREADY_EXACT(double2) ALREADY_EXACT(double4) ALREADY_EXACT(double8) ALREADY_EXACT(double16)
#endif
