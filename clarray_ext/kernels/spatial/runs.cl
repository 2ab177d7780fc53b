// What the passes that label components share. Each row of the mask is packed into words of 32 pixels.
// A run is a stretch of set pixels within a word, or a single one unless pixels are JOINED along the rows.
// Run k of word w is called 32 * w + k, so that runs are in the order of their first pixels.

INLINE uint run_starts(uint bits) { return JOINED ? bits & ~(bits << 1) : bits; }

// The number within its word of the run that holds a set pixel.
INLINE uint run_at(uint bits, uint pixel) { return popcount(run_starts(bits) << (31 - pixel)) - 1; }

// Tables hold all the first runs, then all the second ones, and so on. Most words have few.
#define ENTRY(table, run) ((table) + (index_t)((run) % 32) * (words + SKEW) + (index_t)((run) / 32))
