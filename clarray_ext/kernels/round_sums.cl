// Rounds each exact sum of a table, with one more term from the loader, to the nearest float. See exact.cl.
KERNEL {
    index_t bin = get_global_id(0);
    if (bin >= bins) return;
#define ROW(k) ((global const uint *)table)[((k) / 2 * bins + bin) * 2 + (k) % 2]
    uint start_row, limbs[LIMBS];
    value_t start = a_load(bin, true).v0;
    ulong2 term = fixed_point(start, &start_row), specials = start_row == SPECIAL_ROWS ? term : (ulong2)0;
    specials |= (ulong2)(ROW(SPECIAL_ROWS) | ROW(SPECIAL_ROWS + 1), ROW(SPECIAL_ROWS + 2) | ROW(SPECIAL_ROWS + 3));

    long carry = 0;
    _Pragma("unroll 12") for (uint k = 0; k < LIMBS; k++) {
        uint word = wide_word(term, k - start_row);
        carry += (long)ROW(k) - ROW(NEGATIVE_ROWS + k) + (k - start_row == 3 ? (long)(int)word : word);
        limbs[k] = carry;
        carry >>= 32;
    }
    bool negative = carry < 0;

    // The magnitude's three highest limbs, and whether any below them is set.
    uint4 latest = 0, highest = 0;
    int top = -1;
    carry = negative;
    for (int k = 0; k < LIMBS; k++) {
        carry += negative ? ~limbs[k] : limbs[k];
        latest = (uint4)((uint)carry, latest.x, latest.y, latest.z | latest.w);
        carry >>= 32;
        if (latest.x) highest = latest, top = k;
    }

    const ulong infinity = (ulong)RESULT_TOP_EXPONENT << RESULT_FRACTION_BITS;
    ulong bits = 0;
    if (specials.x || specials.y) {
        bits = infinity | (ulong)(specials.x && specials.y) << (RESULT_FRACTION_BITS - 1);
        negative = !specials.x;
    } else if (top < 0) {
        negative = BITS_OF(start) == 1UL << (8 * sizeof(value_t) - 1);
    } else {
        uint zeros = clz(highest.x);
        ulong third = (ulong)highest.z << zeros;
        ulong leading = upsample(highest.x, highest.y) << zeros | third >> 32 | ((uint)third || highest.w);
        int exponent = 32 * top + 31 - (int)zeros - LEAD - FRACTION_BITS - BIAS + RESULT_TOP_EXPONENT / 2;
        uint dropped = 63 - RESULT_FRACTION_BITS + max(1 - exponent, 0);
        bits = ((ulong)max(exponent - 1, 0) << RESULT_FRACTION_BITS) + (leading >> dropped);
        bits = min(bits + ((leading << (64 - dropped) | (bits & 1)) > 1UL << 63), infinity);
    }
    result_bits_write(out, bin, bits | (ulong)negative << (8 * sizeof(result_bits_t) - 1));
}
