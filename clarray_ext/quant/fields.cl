// Reads codes for a run of elements that starts at a multiple of its length.
//
// Codes are put together as a `codes$N`, and `spread$N` then gives each a lane of its own. In a GPU's longest
// run that type has a byte for each code, so one instruction shifts or masks four of them.

#if !IS_CPU && $N + 0 == 16

typedef uint4 codes16;
INLINE codes16 from_words16(uint4 words, uint j) { return words; }

// No `.xxxx`: Oclgrind's check of uninitialised reads fails on a vector made of shorter ones.
INLINE uint16 spread16(codes16 w) {
    uint16 words = (uint16)(w.x, w.x, w.x, w.x, w.y, w.y, w.y, w.y, w.z, w.z, w.z, w.z, w.w, w.w, w.w, w.w);
    return words >> (uint16)COUNT_16 % 4 * 8 & 255;
}
INLINE codes16 bits_of_bytes16(global const uchar *p, uint shift, uint mask) {
    return *(global const uint4 *)p >> shift & mask * 0x01010101;
}
INLINE codes16 bits_of_word16(uint word) { return BIT_TO_EACH_BYTE((uint4)word >> (uint4)(0, 4, 8, 12)); }

// No code is 0, so no carry reaches the next byte.
INLINE codes16 negated16(codes16 codes, uint signs) {
    uint4 is_negative = bits_of_word16(signs);
    return (codes ^ is_negative * 255) + is_negative;
}

#else

typedef uint$N codes$N;

// `words` has the bytes of sixteen elements, from the multiple of four at or before `j`.
INLINE codes$N from_words$N(uint4 words, uint j) {
#if $N + 0 == 16
    return convert_uint16(as_uchar16(words));
#elif $N + 0 == 8
    return convert_uint8(as_uchar8((uint2)(words.x, words.y)));
#else
    return (uint$N)words.x >> (j % 4 + (uint$N)COUNT_$N) * 8 & 255;
#endif
}
INLINE uint$N spread$N(codes$N codes) { return codes; }
INLINE codes$N bits_of_bytes$N(global const uchar *p, uint shift, uint mask) {
    return convert_uint$N(as_uchar$N(*(global const WORDS_$N *)p)) >> shift & mask;
}
INLINE codes$N bits_of_word$N(uint word) { return (uint$N)word >> (uint$N)COUNT_$N & 1; }
INLINE codes$N negated$N(codes$N codes, uint signs) {
    return (signs & (uint$N)1 << (uint$N)COUNT_$N) != 0 ? 256 - codes : codes;
}

#endif

// See Format.parts.
INLINE codes$N bit_field$N(global const uchar *p, uint j, uint bits, uint span) {
    if (span == 1) return bits_of_word$N(uint_at(p, j / 32) >> j % 32);
    uint per_byte = 8 / bits;
    return bits_of_bytes$N(p + j / (span * per_byte) * span + j % span, j / span % per_byte * bits, (1 << bits) - 1);
}
