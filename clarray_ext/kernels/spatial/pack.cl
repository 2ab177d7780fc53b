// Packs a mask into words of bits, and makes each run a tree of its own.

// A multiplication gathers bytes that are 0 or 1 into its top bits.
INLINE uint as_bits(mask_v flags) {
#if LANES == 16
    ulong2 halves = as_ulong2(flags);
    return halves.x * 0x0102040810204080UL >> 56 | halves.y * 0x0102040810204080UL >> 56 << 8;
#else
    return as_uint(flags) * 0x01020408u >> 24;
#endif
}

KERNEL {
    uindex_t word = get_global_id(0), row = word / row_words;
    if (word >= words) return;
    index_t first = (word - row * row_words) * 32;
    uint bits = 0;
    if (first + 32 <= a_length) {
        UNROLL for (int k = 0; k < 32; k += LANES) bits |= as_bits(a_load(row, first + k, true).v0) << k;
    } else {
        _Pragma("nounroll") for (int k = 0; first + k < a_length; k += LANES)
            bits |= as_bits(a_load(row, first + k, false).v0) << k;
        bits &= (1u << (a_length - first)) - 1;
    }
    ((global uint *)packed)[word] = bits;
    for (uint run = 32 * word, end = run + popcount(run_starts(bits)); run != end; run++)
        *ENTRY((global uint *)parents, run) = run;
}
