// Exact sums of floats. A sum is a fixed-point number that covers every finite float, as LIMBS 32-bit words.
// A table has a column for each sum, and these rows: the limbs of its positive terms, two 64-bit counts
// (of inf and of -inf, with NaN in both), and the limbs of its negative terms.
// Kept apart, the two signs never send a borrow through all the limbs. Rows are interleaved in pairs, as 64-bit words.

#define SPECIAL_ROWS LIMBS
#define NEGATIVE_ROWS (LIMBS + 4)
#define LEAD 17  // unused low bits, which make all magnitudes from 2^-16 to 2^16 start in one limb
#define BIAS (TOP_EXPONENT / 2)

// A 128-bit two's complement integer is a ulong2, low half first.
INLINE ulong2 wide_sum(ulong2 a, ulong2 b) { return (ulong2)(a.x + b.x, a.y + b.y + (a.x + b.x < a.x)); }
INLINE ulong2 wide_negative(ulong2 a) { return (ulong2)(-a.x, ~a.y + !a.x); }
INLINE uint wide_word(ulong2 a, uint k) { return k < 4 ? (k < 2 ? a.x : a.y) >> k % 2 * 32 : 0; }

// A float as an integer, and in `row` where that integer's lowest word belongs.
INLINE ulong2 fixed_point(value_t value, uint *row) {
    ulong bits = BITS_OF(value), mantissa = bits & ((1UL << FRACTION_BITS) - 1);
    uint exponent = bits >> FRACTION_BITS & TOP_EXPONENT, place = max(exponent, 1u) + LEAD;
    bool negative = bits >> (8 * sizeof(value_t) - 1);
    if (exponent == TOP_EXPONENT) {
        *row = SPECIAL_ROWS;
        return (ulong2)(mantissa || !negative, mantissa || negative);
    }
    *row = place / 32;
    mantissa |= (ulong)(exponent != 0) << FRACTION_BITS;
    long term = negative ? -mantissa : mantissa;
    return (ulong2)((ulong)term << place % 32, term >> 32 >> (32 - place % 32));
}
