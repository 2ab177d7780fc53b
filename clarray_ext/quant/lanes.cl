// By the number of lanes: their numbers, and the type that moves a byte for each in one access.
#define COUNT_ (0)
#define COUNT_2 (0, 1)
#define COUNT_4 (0, 1, 2, 3)
#define COUNT_8 (0, 1, 2, 3, 4, 5, 6, 7)
#define COUNT_16 (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#define WORDS_ uchar
#define WORDS_2 ushort
#define WORDS_4 uint
#define WORDS_8 uint2
#define WORDS_16 uint4

#define half_at(p) vload_half(0, (global const half *)(p))
#define ushort_at(p, i) ((uint)((global const ushort *)(p))[i])
#define uint_at(p, i) ((global const uint *)(p))[i]
#define byte_at(p, i) (uint_at(p, (i) / 4) >> (i) % 4 * 8 & 255)  // neighbours share one load

INLINE float half_of(ushort bits) { return vload_half(0, (const half *)&bits); }

// The four low bits of a word, each as the lowest bit of a byte.
#define BIT_TO_EACH_BYTE(word) (((word) & 15) * 0x00204081 & 0x01010101)
