// Reads bit fields for a run of elements that starts at a multiple of its length.

INLINE uint$N bytes$N(global const uchar *p, uint at) {
#if !IS_CPU && $N + 0 == 16
    // Shifts of whole words, which the compiler folds into the shifts and masks that follow.
    // No `.xxxx`: Oclgrind's check of uninitialised reads fails on a vector made of shorter ones.
    uint4 w = *(global const uint4 *)(p + at);
    uint16 words = (uint16)(w.x, w.x, w.x, w.x, w.y, w.y, w.y, w.y, w.z, w.z, w.z, w.z, w.w, w.w, w.w, w.w);
    return words >> (uint16)COUNT_16 % 4 * 8 & 255;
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
