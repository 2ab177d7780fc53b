// Mends PoCL's math library. In PoCL 3.1, one huge lane spoils the other lanes of a float sin, cos or
// tan; the vector forms of double pow and fmod are wrong; and double exp overflows a little early.
// Lanes that are `risky` take the `careful` scalar path, so no lane's result depends on its neighbours.

#define MEND_LANES(f, T, N, risky, careful) OVERLOAD T##N mended_##f(T##N x) { \
    union { T##N whole; T lanes[N]; } given = {x}, result = {f(risky ? 0 : x)}; \
    if (any(risky)) _Pragma("nounroll") EACH(N) { T x = given.lanes[lane]; if (risky) result.lanes[lane] = careful; } \
    return result.whole; }

#define MEND_ALL(f, T, N) OVERLOAD T##N mended_##f(T##N x, T##N y) { \
    union { T##N whole; T lanes[N]; } a = {x}, b = {y}; \
    _Pragma("nounroll") EACH(N) a.lanes[lane] = f(a.lanes[lane], b.lanes[lane]); \
    return a.whole; }

#if HAS_FLOAT64
#define IF_DOUBLE(code) code
#else
#define IF_DOUBLE(code)
#endif

#define KEEP(f, T) OVERLOAD T mended_##f(T x) { return f(x); }
#define KEEP_BINARY(f, T) OVERLOAD T mended_##f(T x, T y) { return f(x, y); }

#define MEND_WIDTH(N) \
    MEND_LANES(sin, float, N, !(fabs(x) < 0x1p23f), sin(x)) \
    MEND_LANES(cos, float, N, !(fabs(x) < 0x1p23f), cos(x)) \
    MEND_LANES(tan, float, N, !(fabs(x) < 0x1p23f), tan(x)) \
    KEEP(exp, float##N) KEEP_BINARY(pow, float##N) KEEP_BINARY(fmod, float##N) \
    IF_DOUBLE(KEEP(sin, double##N) KEEP(cos, double##N) KEEP(tan, double##N)) \
    IF_DOUBLE(MEND_LANES(exp, double, N, x > 709, exp(x / 2) * exp(x / 2))) \
    IF_DOUBLE(MEND_ALL(pow, double, N) MEND_ALL(fmod, double, N))
#define KEEP_SCALAR(T) KEEP(sin, T) KEEP(cos, T) KEEP(tan, T) KEEP(exp, T) KEEP_BINARY(pow, T) KEEP_BINARY(fmod, T)

MEND_WIDTH(2) MEND_WIDTH(4) MEND_WIDTH(8) MEND_WIDTH(16)
KEEP_SCALAR(float) IF_DOUBLE(KEEP_SCALAR(double))

#undef sin
#undef cos
#undef tan
#undef exp
#undef pow
#undef fmod
#define sin mended_sin
#define cos mended_cos
#define tan mended_tan
#define exp mended_exp
#define pow mended_pow
#define fmod mended_fmod
