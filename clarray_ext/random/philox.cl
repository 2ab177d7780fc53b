// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): 128 random bits for each element of each draw.
typedef struct { uint$N a, b, c, d; } bits$N;

INLINE bits$N philox$N(long$N place, ulong draw, ulong key) {
    bits$N x = {convert_uint$N(place), convert_uint$N(place >> 32), (uint$N)((uint)draw), (uint$N)((uint)(draw >> 32))};
    uint low = key, high = key >> 32;
    UNROLL for (int round = 0; round < 10; round++, low += 0x9E3779B9, high += 0xBB67AE85) {
        ulong$N p = convert_ulong$N(x.a) * 0xD2511F53, q = convert_ulong$N(x.c) * 0xCD9E8D57;
        x.a = convert_uint$N(q >> 32) ^ x.b ^ low;
        x.b = convert_uint$N(q);
        x.c = convert_uint$N(p >> 32) ^ x.d ^ high;
        x.d = convert_uint$N(p);
    }
    return x;
}
