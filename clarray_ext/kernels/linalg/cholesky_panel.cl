// Turns a few columns `a`, from the diagonal down, into those of the Cholesky factor `b`.
// Every work-group factors the square at the top for itself, so none waits for another, and then takes its own
// part of the rows below. A pivot that is not positive leaves 0 on the diagonal.
//
// Each row is in registers, and moves one place to the left at each step, so that every index is a constant.

#define ROWS (HEIGHT / GROUP_SIZE)
#define CHUNK (WIDTH / 4) // places that are skipped together, once no column is left in them
#define EACH_ROW for (int r = 0, slot = me; r < ROWS; r++, slot += GROUP_SIZE)
#define ROW_OF(slot) ((slot) < WIDTH ? (slot) : (slot) + part * (HEIGHT - WIDTH))

KERNEL {
    local T leading[2][WIDTH] __attribute__((aligned(16)));
    index_t matrix = get_group_id(0) / parts, part = get_group_id(0) % parts;
    int me = get_local_id(0);
    T x[ROWS][WIDTH];
    EACH_ROW {
        index_t i = ROW_OF(slot);
        UNROLL EACH(WIDTH) x[r][lane] = i < rows && lane < columns && lane <= i ? GET(a, matrix, i, lane) : ZERO;
    }
    for (int j = 0; j < columns; j++) {
        local T *column = leading[j % 2];
        EACH_ROW if (slot < WIDTH) column[(slot - j) & (WIDTH - 1)] = conjugate(x[r][0]);
        barrier(CLK_LOCAL_MEM_FENCE);
        real_t square = real_part(column[0]), root = SQRT(square), inverse = DIVIDE((real_t)1, square);
        EACH_ROW {
            index_t i = ROW_OF(slot);
            if (i < j || i >= rows) continue;
            T first = x[r][0], factor = first * inverse;
            UNROLL for (int chunk = 0; chunk < WIDTH; chunk += CHUNK) if (chunk + j < WIDTH)
                UNROLL for (int c = chunk; c < chunk + CHUNK; c++)
                    if (c + 1 < WIDTH) x[r][c] = minus_product(x[r][c + 1], factor, column[c + 1]);
            if (slot >= WIDTH || part == 0) SET(b, matrix, i, j, i > j ? factor * root : from_real(square <= 0 ? 0 : root));
        }
    }
}
