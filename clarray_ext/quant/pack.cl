// Packs blocks of 32 elements. A work-item takes one vector from each half of a block, since a byte holds
// an element of each. With SCALE, the elements are floats: the block's team finds its scale, and encodes.

#define TEAM (16 / LANES)

INLINE element_v fetch(PARAMETERS, index_t i) {
    index_t inside = min(i, a_length - 1);
    return a_load(inside, i + LANES <= a_length).v0;
}

#ifdef SCALE
// Of equal magnitudes the earliest wins, and its sign decides the scale's.
#define LARGER(early, late) (fabs(late) > fabs(early) ? (late) : (early))
INLINE float peak4(float4 x) { float2 y = LARGER(x.even, x.odd); return LARGER(y.x, y.y); }
INLINE float peak8(float8 x) { return peak4(LARGER(x.even, x.odd)); }
INLINE float peak16(float16 x) { return peak8(LARGER(x.even, x.odd)); }
#define FINITE(x) (fabs(x) < INFINITY ? (x) : 0)

INLINE int$N encode(float$N t) {
    t = clamp(t == t ? t : 0, -256.0f, 256.0f);
    return clamp(CODE, LOW, HIGH);
}
#endif

KERNEL {
    index_t block = get_global_id(0) / TEAM, j = get_global_id(0) % TEAM * LANES;
    index_t i = min(block, blocks - 1) * 32 + j;
    element_v early = fetch(ARGUMENTS, i), late = fetch(ARGUMENTS, i + 16);
#ifdef SCALE
    float2 halves = (float2)(peak$N(FINITE(early)), peak$N(FINITE(late)));
#if TEAM > 1
    local float2 peaks[GROUP_SIZE];
    uint me = get_local_id(0);
    peaks[me] = halves;
    barrier(CLK_LOCAL_MEM_FENCE);
    halves = peaks[me / TEAM * TEAM];
    UNROLL for (int other = 1; other < TEAM; other++) halves = LARGER(halves, peaks[me / TEAM * TEAM + other]);
#endif
    float peak = LARGER(halves.x, halves.y);
    float scale = clamp(SCALE, -65504.0f, 65504.0f), inverse = scale == 0 ? 0 : 1 / scale;
    if (j == 0 && block < blocks) vstore_half_rte(scale, block, (global half *)d);
    uchar$N first = convert_uchar$N(encode(early * inverse)), second = convert_uchar$N(encode(late * inverse));
#else
    uchar$N first = as_uchar$N(early) & (uchar)15, second = as_uchar$N(late);
#endif
    if (block >= blocks) return;
#if BITS == 4
    bytes_store_aligned(qs, block * 16 + j, first | second << (uchar)4);
#else
    bytes_store_aligned(qs, i, first);
    bytes_store_aligned(qs, i + 16, second);
#endif
}
