// Arithmetic that reads the same for real and complex matrices. T is an element, and real_t a part of one.
// A complex T is a vector of two, so +, - and scaling by a real need no functions.

#if COMPLEX
typedef real_v T;
INLINE T from_element(element_t z) { return (T)(z.re, z.im); }
INLINE element_t to_element(T z) { element_t element = {z.x, z.y}; return element; }
INLINE T from_real(real_t x) { return (T)(x, (real_t)0); }
INLINE real_t real_part(T z) { return z.x; }
INLINE real_t imaginary_part(T z) { return z.y; }
INLINE T conjugate(T z) { return (T)(z.x, -z.y); }
INLINE real_t magnitude(T z) { return hypot(z.x, z.y); }
INLINE real_t rough_size(T z) { return fabs(z.x) + fabs(z.y); }
INLINE real_t plus_square(real_t sum, T z) { return fma(z.x, z.x, fma(z.y, z.y, sum)); }
INLINE T plus_product(T sum, T x, T y) {
    return (T)(fma(x.x, y.x, fma(-x.y, y.y, sum.x)), fma(x.x, y.y, fma(x.y, y.x, sum.y)));
}
INLINE T times(T x, T y) { return (T)(x.x * y.x - x.y * y.y, x.x * y.y + x.y * y.x); }
INLINE T over_real(T z, real_t x) { return (T)(DIVIDE(z.x, x), DIVIDE(z.y, x)); }
// Scaled by the divisor's size, so that its square cannot overflow. A number over itself is exactly 1.
INLINE T over(T x, T y) {
    T turn = conjugate(over_real(y, fmax(fabs(y.x), fabs(y.y))));
    return over_real(times(x, turn), times(y, turn).x);
}
#else
typedef real_t T;
INLINE T from_element(element_t x) { return x; }
INLINE element_t to_element(T x) { return x; }
INLINE T from_real(real_t x) { return x; }
INLINE real_t real_part(T x) { return x; }
INLINE real_t imaginary_part(T x) { return 0; }
INLINE T conjugate(T x) { return x; }
INLINE real_t magnitude(T x) { return fabs(x); }
INLINE real_t rough_size(T x) { return fabs(x); }
INLINE real_t plus_square(real_t sum, T x) { return fma(x, x, sum); }
INLINE T plus_product(T sum, T x, T y) { return fma(x, y, sum); }
INLINE T times(T x, T y) { return x * y; }
INLINE T over_real(T x, real_t y) { return DIVIDE(x, y); }
INLINE T over(T x, T y) { return DIVIDE(x, y); }
#endif

#define ZERO from_real(0)
#define ONE from_real(1)
INLINE T minus_product(T sum, T x, T y) { return plus_product(sum, -x, y); }

// What partial pivoting compares. NaN wins, so that it spreads and is not taken for a singular matrix.
INLINE real_t pivot_size(T x) { return isnan(rough_size(x)) ? INFINITY : rough_size(x); }

// Element (i, j) of one matrix of a stack, through a loader.
#define GET(loader, matrix, i, j) from_element(loader##_load(matrix, i, j, true).v0)
#define SET(loader, matrix, i, j, value) loader##_store0(matrix, i, j, true, to_element(value))

#define SYNC_ALL() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

// LAPACK's Householder reflector, I - tau v v*, whose adjoint turns a column (head, tail) into (beta, 0).
// v is (1, scale * tail). Columns start out with a size near 1, so one whose squares underflow is negligible.
typedef struct { T beta, tau, scale; } reflector;
INLINE reflector reflector_of(T head, real_t tail_squared) {
    real_t squared = plus_square(tail_squared, head);
    real_t beta = -copysign(SQRT(squared), real_part(head));
    bool is_done = (tail_squared == 0 && imaginary_part(head) == 0) || squared < SMALLEST / EPSILON;
    reflector h;
    h.beta = is_done ? head : from_real(beta);
    h.tau = is_done ? ZERO : over_real(from_real(beta) - head, beta);
    h.scale = is_done ? ZERO : over(ONE, head - from_real(beta));
    return h;
}
