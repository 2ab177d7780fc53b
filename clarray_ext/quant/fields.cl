// Reads bit fields for a run of elements that starts at a multiple of its length.

INLINE uint$N bytes$N(global const uchar *p, uint at) {
#if defined(WIDE_LOADS) && $N + 0 == 4
    // The caller reads all four words with constant `at`s, and the compiler keeps one load of the four.
    uint4 words = *(global const uint4 *)(p + (at & ~15u));
    uint word = at & 8 ? (at & 4 ? words.w : words.z) : (at & 4 ? words.y : words.x);
    return (uint4)(word, word >> 8, word >> 16, word >> 24) & 255;
#else
    return convert_uint$N(as_uchar$N(*(global const WORDS_$N *)(p + at)));
#endif
}

// See Format.parts.
INLINE uint$N bit_field$N(global const uchar *p, uint j, uint bits, uint span) {
    uint per_byte = 8 / bits, mask = (1 << bits) - 1;
    if (span == 1) {
        uint per_word = 4 * per_byte, word = ((global const uint *)p)[j / per_word];
        return (uint$N)word >> (j % per_word + (uint$N)COUNT_$N) * bits & mask;
    }
    return bytes$N(p, j / (span * per_byte) * span + j % span) >> j / span % per_byte * bits & mask;
}
