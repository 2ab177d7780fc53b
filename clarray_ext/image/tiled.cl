// A work-group copies a tile and its surroundings to local memory, and runs a network over it.
// So the input is evaluated about once for each pixel, and the network knows nothing of borders.

#define PLANE_ROWS (TILE_HEIGHT + WINDOW_HEIGHT - 1)
#define VECTORS (PITCH / READ_LANES)

// A CPU's one work-item takes whole rows in turn. On a GPU, neighbouring threads take neighbouring columns.
#define TEAM(columns) (GROUP_SIZE == 1 ? 1 : (columns))
#define EACH_ROW(rows, columns) \
    for (uint cell = get_local_id(0), row; row = cell / TEAM(columns), row < (rows); cell += GROUP_SIZE)
#define FIRST_COLUMN(columns) (cell % TEAM(columns))

#if LANES == 1
// A GPU compares whole words, and would mask anything narrower after each step.
typedef word_t work_v;
typedef result_v finished_v;
#define LOAD(address) (work_v)*(address)
#define STORE result_store
#elif LANES == 16
typedef key_v work_v;
typedef result_v finished_v;
#define LOAD(address) vload16(0, address)
#define STORE result_store
#else
// OpenCL C's vectors end at 16 lanes, which for bytes is a quarter of a CPU's register.
typedef key_t work_v __attribute__((ext_vector_type(LANES), aligned(1)));
typedef work_v finished_v;
#define LOAD(address) *(local const work_v *)(address)
#define STORE(target, at, value) *(global work_v *)((global key_t *)(target) + (at)) = value
#endif

#define TAP(y, z, x) LOAD(corner + ((z) * PLANE_ROWS + (y)) * PITCH + (x) * CHANNELS)
// Not min() and max(): in a long scalar network they crash Intel's CPU compiler.
#define LOW(a, b) (a < b ? a : b)
#define HIGH(a, b) (a > b ? a : b)
#define POISON(value, highest) (highest == (work_v)HIGHEST_KEY ? highest : value)
#define PUT(y, value) if (y < rows_left) put(target, y * length, FINISH(value), columns_left)

INLINE void put(global uchar *target, index_t at, finished_v value, int count) {
#if IS_CPU
    if (count < LANES) {
        union { finished_v whole; result_t lanes[LANES]; } parts = {value};
        EACH(count) result_write(target, at + lane, parts.lanes[lane]);
        return;
    }
#endif
    STORE(target, at, value);
}

KERNEL {
    local key_v storage[WINDOW_DEPTH * PLANE_ROWS * VECTORS] __attribute__((aligned(64)));
    local key_t *tile = (local key_t *)storage;

    uindex_t group = first_group + get_group_id(0), band = group / tiles_across, plane = band / tiles_down;
    index_t x0 = (group - band * tiles_across) * TILE_WIDTH, y0 = (band - plane * tiles_down) * TILE_HEIGHT;
    index_t image = WINDOW_DEPTH > 1 ? plane / depth : plane, z = plane - image * depth;
    int rows = min(height - y0, (index_t)TILE_HEIGHT), columns = min(length - x0, (index_t)TILE_WIDTH);

    // The tile's columns from `start` to `stop` are whole vectors inside the image. The rest is its rim.
    index_t left = x0 - MARGIN;
    int read = LANES == 16 ? (columns + 15) & -16 : columns;  // stale floats in spare lanes could be slow subnormals
    int first = MARGIN - BEFORE_X * CHANNELS, last = first + read + (WINDOW_WIDTH - 1) * CHANNELS;
    int start = max(-left, (index_t)0), stop = min(length - left, (index_t)PITCH) & -READ_LANES;
    int rim_before = max(start - first, 0), rim = rim_before + max(last - stop, 0);
    int filled_rows = (rows + ROWS - 1) / ROWS * ROWS + WINDOW_HEIGHT - 1;  // all that the network reads
    for (int layer = 0; layer < WINDOW_DEPTH; layer++) {
        EACH_ROW(filled_rows, VECTORS) {
            row_t source = find_row(ARGUMENTS, image, z + layer - before_z, y0 + (int)row - before_y);
            local key_v *line = storage + (layer * PLANE_ROWS + row) * VECTORS;
            for (int v = start / READ_LANES + FIRST_COLUMN(VECTORS); v < stop / READ_LANES; v += TEAM(VECTORS)) {
                line[v] = read_keys(ARGUMENTS, source, left + v * READ_LANES);
                if (GROUP_SIZE > 1) break;
            }
        }
        if (rim) EACH_ROW(filled_rows, rim) {
            row_t source = find_row(ARGUMENTS, image, z + layer - before_z, y0 + (int)row - before_y);
            for (int k = FIRST_COLUMN(rim); k < rim; k += TEAM(rim)) {
                int column = k < rim_before ? first + k : stop + k - rim_before;
                tile[(layer * PLANE_ROWS + row) * PITCH + column] = read_key(ARGUMENTS, source, left + column);
            }
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    global uchar *origin = out + (size_t)((plane * height + y0) * length + x0) * RESULT_BYTES;
    EACH_ROW((rows + ROWS - 1) / ROWS, ACROSS) {
        int rows_left = rows - row * ROWS;
        for (int column = FIRST_COLUMN(ACROSS) * LANES; column < columns; column += TEAM(ACROSS) * LANES) {
            local const key_t *corner = tile + row * ROWS * PITCH + first + column;
            global uchar *target = origin + (size_t)(row * ROWS * length + column) * RESULT_BYTES;
            int columns_left = columns - column;
            NETWORK
        }
    }
}
