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
