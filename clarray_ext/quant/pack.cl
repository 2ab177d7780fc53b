// Packs chunks of 32 elements. A work-item takes one vector from each half of a chunk, since a byte holds
// an element of each. The elements are codes, or else floats, for which a block's TEAM first agrees on
// parameters: with SCALE a GGUF scale from their peak, and with CENTRED a scheme's from their range.

#define FINITE(x) (fabs(x) < INFINITY ? (x) : 0)

#ifdef SCALE
// Of equal magnitudes the earliest wins, and its sign decides the scale's.
#define FIRST(a, b) (fabs(b) > fabs(a) ? (b) : (a))
#define SECOND FIRST
INLINE int$N encode(float$N t) {
    t = clamp(t == t ? t : 0, (float$N)-256, (float$N)256);
    return clamp(CODE, (int$N)LOW, (int$N)HIGH);
}
#else
#define FIRST(a, b) ((b) < (a) ? (b) : (a))
#define SECOND(a, b) ((b) > (a) ? (b) : (a))
#endif

// f(v.even, v.odd), spelt by lanes since Oclgrind takes a narrowing swizzle for uninitialised.
#define PAIRS_4(f, v) f((float2)(v.s0, v.s2), (float2)(v.s1, v.s3))
#define PAIRS_8(f, v) f((float4)(v.s0, v.s2, v.s4, v.s6), (float4)(v.s1, v.s3, v.s5, v.s7))
#define PAIRS_16(f, v) f((float8)(v.s0, v.s2, v.s4, v.s6, v.s8, v.sa, v.sc, v.se), \
                         (float8)(v.s1, v.s3, v.s5, v.s7, v.s9, v.sb, v.sd, v.sf))

// FIRST over the lanes of x and SECOND over those of y, keeping their order.
INLINE float2 fold2(float2 x, float2 y) { return (float2)(FIRST(x.even, x.odd), SECOND(y.even, y.odd)); }
INLINE float2 fold4(float4 x, float4 y) { return fold2(PAIRS_4(FIRST, x), PAIRS_4(SECOND, y)); }
INLINE float2 fold8(float8 x, float8 y) { return fold4(PAIRS_8(FIRST, x), PAIRS_8(SECOND, y)); }
INLINE float2 fold16(float16 x, float16 y) { return fold8(PAIRS_16(FIRST, x), PAIRS_16(SECOND, y)); }

INLINE float2 merge(float2 a, float2 b) { return (float2)(FIRST(a.x, b.x), SECOND(a.y, b.y)); }
DEFINE_COLLECTIVES(float2, merge)

INLINE element_v fetch(PARAMETERS, index_t i) {
    index_t inside = min(i, a_length - 1);
    return a_load(inside, i + LANES <= a_length).v0;
}

KERNEL {
    uindex_t item = get_global_id(0);
    index_t chunk = item / (16 / LANES), j = item % (16 / LANES) * LANES, i = min(chunk, chunks - 1) * 32 + j;
    element_v early = fetch(ARGUMENTS, i), late = fetch(ARGUMENTS, i + 16);

#if defined(SCALE) || defined(CENTRED)
    float$N a = FINITE(early), b = FINITE(late);
#ifdef SCALE
    float2 found = fold$N(a, b);  // the peak of each half
#else
    float2 found = fold$N(FIRST(a, b), SECOND(a, b));
#endif
#if TEAM > 1
    local float2 shared[GROUP_SIZE];
    found = team_first(team_total(found, shared, TEAM, 1), shared, TEAM);
#endif
#endif
    if (chunk >= chunks) return;

#ifdef SCALE
    float peak = FIRST(found.x, found.y);
    float scale = clamp(SCALE, -65504.0f, 65504.0f), inverse = scale == 0 ? 0 : DIVIDE(1.0f, scale);
    if (j == 0) vstore_half_rte(scale, chunk, (global half *)d);
    uchar$N first = convert_uchar$N(encode(early * inverse)), second = convert_uchar$N(encode(late * inverse));
#elif defined(CENTRED)
    range_t range = {fmin(found.x, 0), fmax(found.y, 0)};
#if CENTRED
    float scale = choose_scale(range, 0);
    code_t zero_point = 0;
#else
    float scale = choose_scale(range);
    code_t zero_point = choose_zero_point(range, scale);
    if (item % TEAM == 0) code_write(zero_points, item / TEAM, zero_point);
#endif
    if (item % TEAM == 0) ((global float *)scales)[item / TEAM] = scale;
    uchar$N first = as_uchar$N(encode(early, zero_point, scale)), second = as_uchar$N(encode(late, zero_point, scale));
#else
    uchar$N first = as_uchar$N(early), second = as_uchar$N(late);
#endif

#if BITS == 4
    bytes_store_aligned(qs, chunk * 16 + j, (first & (uchar)15) | second << (uchar)4);
#else
    bytes_store_aligned(qs, i, first);
    bytes_store_aligned(qs, i + 16, second);
#endif
}
