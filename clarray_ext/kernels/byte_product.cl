// The sums of (a[i][k] - y[i]) * (b[j][k] - z[j]) for bytes, on a CPU. See codegen/vendor/bytes.cl.
//
// k goes through runs, which lie together in memory, in chunks of 16 values. A run's last chunk reaches back into the
// one before, with zeros for what that had. For some chunks at a time, b is staged in panels of VECTORS vectors, where a
// lane has four values of a column. Then ROWS rows of a at a time meet each panel.
//
// The instruction takes a as unsigned and b as signed, so A_FLIP and B_FLIP are 128 where that shifts the values.
// B_SHIFTED: z or B_FLIP may be other than zero. B_ALONG: the lanes of b run along k.

#define PANEL (VECTORS * 16)
#define EACH_ROW UNROLL for (int r = 0; r < ROWS; r++)
#define EACH_VECTOR UNROLL for (int v = 0; v < VECTORS; v++)
#define EACH_WORD UNROLL for (int n = 0; n < 4; n++)
// Not swizzles, which Oclgrind cannot follow.
#define EVEN_LANES(x) x.s0, x.s2, x.s4, x.s6, x.s8, x.sa, x.sc, x.se
#define ODD_LANES(x) x.s1, x.s3, x.s5, x.s7, x.s9, x.sb, x.sd, x.sf
#define ONES ((uint16)0x01010101)

typedef struct { index_t run, start; uchar16 kept; } chunk;

INLINE void find_chunk(PARAMETERS, chunk *found, uindex_t number) {
    const uchar16 lanes = (uchar16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    found->run = number / run_chunks;
    index_t first = (number - found->run * run_chunks) * 16;
    found->start = LONG_RUNS ? min(first, run_length - 16) : 0;
    found->kept = as_uchar16(LONG_RUNS ? lanes >= (uchar)(first - found->start) : lanes < (uchar)run_length);
}

// A row or column past the last stands for it, and has no result.
#define WORDS(load, flip, i, count, at) \
    as_uint4((as_uchar16(load(batch, min((index_t)(i), (count) - 1), (at)->run, (at)->start, LONG_RUNS).v0) ^ (uchar)(flip)) & (at)->kept)

// One chunk of the 16 columns from j on.
INLINE void find_square(PARAMETERS, uint16 *words, index_t batch, index_t j, const chunk *at) {
#if B_ALONG
    EACH_WORD {
        union { uint4 columns[4]; uint16 all; } four;
        UNROLL EACH(4) four.columns[lane] = WORDS(b_load, B_FLIP, j + 4 * n + lane, columns, at);
        words[n] = four.all;
    }
    UNROLL for (int round = 0; round < 2; round++) {  // each takes one bit of a word's place to the top
        uint16 w0 = words[0], w1 = words[1], w2 = words[2], w3 = words[3];
        words[0] = (uint16)(EVEN_LANES(w0), EVEN_LANES(w1));
        words[1] = (uint16)(EVEN_LANES(w2), EVEN_LANES(w3));
        words[2] = (uint16)(ODD_LANES(w0), ODD_LANES(w1));
        words[3] = (uint16)(ODD_LANES(w2), ODD_LANES(w3));
    }
#else
    _Pragma("nounroll") for (int n = 0; n < 4; n++) {
        uint16 word = 0;
        UNROLL for (int byte = 0; byte < 4; byte++) {
            index_t k = min(at->start + 4 * n + byte, run_length - 1);
            word |= convert_uint16(as_uchar16(b_load(batch, at->run, k, j, j + 16 <= columns).v0)) << 8 * byte;
        }
        words[n] = (word ^ ONES * B_FLIP) & ((const uint *)&at->kept)[n];
    }
#endif
}

INLINE uint add_lanes(uint16 x) {
    union { uint16 all; uint4 parts[4]; } both = {x};
    uint4 quarters = both.parts[0] + both.parts[1] + both.parts[2] + both.parts[3];
    return quarters.x + quarters.y + quarters.z + quarters.w;
}

KERNEL {
    DECLARE_LOCALS
    uindex_t group = get_group_id(0), strip = group / tiles_across, batch = strip / tiles_down;
    index_t top = (strip - batch * tiles_down) * tile_rows, left = (group - strip * tiles_across) * WIDTH;
    uint height = min(rows - top, tile_rows), width = min(columns - left, (index_t)WIDTH), panels = (width + PANEL - 1) / PANEL;
    chunk places[MOST_CHUNKS];
    union { uint4 chunks[ROWS][MOST_CHUNKS]; uint words[ROWS][4 * MOST_CHUNKS]; uint16 vectors[ROWS][MOST_CHUNKS / 4]; } a;
    uint16 b[WIDTH / PANEL][4 * MOST_CHUNKS][VECTORS], totals[MOST_ROWS][WIDTH / 16], column_sums[WIDTH / 16];
    uint row_sums[MOST_ROWS];
    for (uint v = 0; v < WIDTH / 16; v++) column_sums[v] = 0;

    for (index_t first = 0; first < chunks; first += stage_chunks) {
        uint count = min(chunks - first, stage_chunks);
        for (uint c = 0; c < count; c++) find_chunk(ARGUMENTS, places + c, first + c);
        for (uint outer = 0; outer < (B_ALONG ? panels * VECTORS : count); outer++) {
            for (uint inner = 0; inner < (B_ALONG ? count : panels * VECTORS); inner++) {
                uint v = B_ALONG ? outer : inner, c = B_ALONG ? inner : outer;
                uint16 words[4] = {0, 0, 0, 0}, added = 0;
                if (16 * v < width) find_square(ARGUMENTS, words, batch, left + 16 * v, places + c);
                EACH_WORD added = add_byte_products(added, ONES, b[v / VECTORS][4 * c + n][v % VECTORS] = words[n]);
                column_sums[v] += added;
            }
        }
        for (uint i = 0; i < height; i += ROWS) {
            _Pragma("nounroll") for (uint c = 0; c < count; c++) EACH_ROW a.chunks[r][c] = WORDS(a_load, A_FLIP, top + i + r, rows, places + c);
#if B_SHIFTED
            for (uint r = 0; r < ROWS; r++) {
                uint16 added = 0;
                for (uint c = count; c % 4; c++) a.chunks[r][c] = 0;
                for (uint n = 0; 4 * n < count; n++) added = add_byte_products(added, a.vectors[r][n], ONES);
                row_sums[i + r] = add_lanes(added) + (first ? row_sums[i + r] : 0);
            }
#endif
            for (uint panel = 0; panel < panels; panel++) {
                uint16 sums[ROWS][VECTORS];
                EACH_ROW EACH_VECTOR sums[r][v] = 0;
                _Pragma("nounroll") for (size_t step = 0; step < 4 * count; step++)
                    EACH_ROW EACH_VECTOR sums[r][v] = add_byte_products(sums[r][v], (uint16)a.words[r][step], b[panel][step][v]);
                if (first) EACH_ROW EACH_VECTOR sums[r][v] += totals[i + r][panel * VECTORS + v];
                EACH_ROW EACH_VECTOR totals[i + r][panel * VECTORS + v] = sums[r][v];
            }
        }
    }

    for (uint down = 0; down < height; down++) {
        index_t row = batch * rows + top + down;
        uint a_zero = y_load(batch, top + down, true).v0 + A_FLIP;
        for (uint v = 0; 16 * v < width; v++) {
            index_t i = left + 16 * v;
            bool full = i + 16 <= columns;
            uint16 sums = totals[down][v] - a_zero * column_sums[v];
#if B_SHIFTED
            sums -= as_uint16(z_load(batch, i, full).v0 - B_FLIP) * (row_sums[down] - a_zero * (uint)length);
#endif
            product = as_int16(sums);
            c_values values = c_load(row, i, full);
            STORE_ALL
        }
    }
}
