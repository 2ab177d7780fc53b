// The falling singular values of a stack of small matrices, with M >= N, by one-sided Jacobi rotations.
// If K is not 0, also the right singular `vectors`, and in `out` the orthogonal columns that they turn the matrix
// into, up to a scale. Infinity gives NaN, and NaN is a failure.

#define HEADROOM 0x1p20f // keeps the squares of a pair's products, scaled to this size, clear of underflow

KERNEL {
    DECLARE_TEAM;
    EACH_MATRIX {
        SPACE T *a = room, *v = COLUMN(a, N), *keys = COLUMN(v, K);
        FOR(i, 0, M) SHARE(c, 0, N) AT(a, i, c) = GET(a, matrix, i, c);
        PREPARE();
        failure |= isnan(largest);
        // Rounding leaves this much of a squared cosine between orthogonal columns.
        real_t tolerance = EPSILON * EPSILON * max(M, 16) / 16;
        for (int sweep = 0, has_turned = 1; sweep < MAX_SWEEPS && ANY_TEAM(has_turned); sweep++) {
            has_turned = 0;
            EACH_PAIR {
                int p = IS_IN_PLAY ? FIRST_OF_PAIR : 0, q = IS_IN_PLAY ? SECOND_OF_PAIR : 0;
                real_t first = 0, second = 0;
                T between = ZERO;
                T one[BATCH], other[BATCH];
                if (IS_IN_PLAY) IN_BATCHES(FIRST_ROW, M, SPLIT, one[lane] = AT(a, i, p); other[lane] = AT(a, i, q),
                    first = plus_square(first, one[lane]);
                    second = plus_square(second, other[lane]);
                    between = plus_product(between, conjugate(one[lane]), other[lane]))
#if SPLIT > 1
                SPACE T *notes = keys + N + 3 * SPLIT * pair, *own = notes + 3 * (member % SPLIT);
                own[0] = from_real(first), own[1] = from_real(second), own[2] = between;
                MEET();
                first = second = 0, between = ZERO;
                UNROLL EACH(SPLIT)
                    first += real_part(notes[3 * lane]), second += real_part(notes[3 * lane + 1]), between += notes[3 * lane + 2];
#endif
                // What cancellation leaves of a dependent column would otherwise shrink for ever.
                bool is_empty = fmin(first, second) < EPSILON * EPSILON * EPSILON * EPSILON;
                real_t scale = power_of_two(-exponent_of(fmax(first, second)));
                first = first * scale * HEADROOM, second = second * scale * HEADROOM, between = between * scale * HEADROOM;
                if (!is_empty && plus_square(0, between) > tolerance * first * second) {
                    rotation turn = rotation_of(first, second, between);
                    rotate_pair(COLUMN(a, p), COLUMN(a, q), M, 1, turn.sine, turn.versine);
                    rotate_pair(COLUMN(v, p), COLUMN(v, q), K, 1, turn.sine, turn.versine);
                    has_turned = 1;
                }
                MEET();
            }
        }
        SHARE(c, 0, N) {
            int own = exponent_of(largest_part(COLUMN(a, c), M));
            real_t squared = 0;
            ALONG(i, 0, M) squared = plus_square(squared, AT(a, i, c) * power_of_two(-own));
            keys[c] = from_real(-SQRT(squared) * power_of_two(own));
        }
        MEET();
#if HAS_OTHERS
#define PUT_COLUMNS(out, from, length) \
        SHARE(c, 0, N) { \
            int place = place_of(keys, c, N); \
            FOR(i, 0, length) PUT(out, length * N, i * N + place, OR_NAN(AT(from, i, c))); \
        } \
        FLUSH(out, length * N)
        PUT_COLUMNS(out, a, M);
        PUT_COLUMNS(vectors, v, N);
#endif
        SHARE(c, 0, N) PUT_REAL(spectrum, N, place_of(keys, c, N), real_part(OR_NAN(-keys[c])) * power_of_two(exponent));
    }
    REPORT_FAILURE();
}
