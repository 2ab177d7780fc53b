// Integer arithmetic as sign and magnitude. A magnitude sticks at 2^64 - 1, which no dtype exceeds,
// so clamping the result gives what clamping the exact result would.

typedef struct { ulong size; bool negative; } exact;

INLINE exact exact_of(ulong size, bool negative) { exact x = {size, negative && size}; return x; }

#define EXACT(x) exact_of(x < 0 ? -(ulong)x : (ulong)x, x < 0)

INLINE bool exact_below(exact x, exact y) {
    return x.negative != y.negative ? x.negative : x.negative ? x.size > y.size : x.size < y.size;
}

INLINE exact exact_add(exact x, exact y) {
    if (x.negative == y.negative) return exact_of(add_sat(x.size, y.size), x.negative);
    return x.size > y.size ? exact_of(x.size - y.size, x.negative) : exact_of(y.size - x.size, y.negative);
}

INLINE exact exact_subtract(exact x, exact y) { return exact_add(x, exact_of(y.size, !y.negative)); }

INLINE exact exact_multiply(exact x, exact y) {
    return exact_of(mul_hi(x.size, y.size) ? ULONG_MAX : x.size * y.size, x.negative != y.negative);
}

INLINE exact exact_trunc_divide(exact x, exact y) {
    return exact_of(y.size ? x.size / max(y.size, 1UL) : 0, x.negative != y.negative);
}

INLINE exact exact_floor_divide(exact x, exact y) {
    bool inexact = x.negative != y.negative && x.size % max(y.size, 1UL);
    return exact_add(exact_trunc_divide(x, y), exact_of(inexact, true));
}

INLINE exact exact_minimum(exact x, exact y) { return exact_below(x, y) ? x : y; }

INLINE exact exact_maximum(exact x, exact y) { return exact_below(x, y) ? y : x; }

INLINE exact exact_power(exact x, exact y) {
    exact product = exact_of(1, false);
    for (ulong count = y.size; count; count >>= 1, x = exact_multiply(x, x))
        if (count & 1) product = exact_multiply(product, x);
    return product;
}

INLINE exact exact_squared_difference(exact x, exact y) {
    exact difference = exact_subtract(x, y);
    return exact_multiply(difference, difference);
}

INLINE exact exact_prelu(exact x, exact y) { return x.negative ? exact_multiply(x, y) : x; }

INLINE exact exact_negative(exact x) { return exact_of(x.size, !x.negative); }

INLINE exact exact_absolute(exact x) { return exact_of(x.size, false); }

INLINE exact exact_square(exact x) { return exact_multiply(x, x); }

INLINE exact exact_remainder(exact x, exact y) {
    ulong rest = x.size % max(y.size, 1UL);
    return exact_of(rest && x.negative != y.negative ? y.size - rest : rest, y.negative);
}

// A negative count gives 0, as in NumPy.
INLINE exact exact_left_shift(exact x, exact y) {
    return exact_multiply(x, exact_of(y.negative ? 0 : y.size < 64 ? 1UL << y.size : ULONG_MAX, false));
}

INLINE exact exact_gcd(exact x, exact y) {
    ulong a = x.size, b = y.size;
    while (b) { ulong rest = a % b; a = b; b = rest; }
    return exact_of(a, false);
}

INLINE exact exact_lcm(exact x, exact y) {
    return exact_absolute(exact_multiply(exact_trunc_divide(x, exact_gcd(x, y)), y));
}
