// The rising eigenvalues of a stack of small Hermitian matrices, from their lower triangles.
// If K is not 0, their eigenvectors too. A matrix with NaN or infinity gives NaN.

KERNEL {
    DECLARE_TEAM;
    EACH_MATRIX {
        SPACE T *a = room, *v = COLUMN(a, N), *keys = COLUMN(v, K);
        FOR(i, 0, N) SHARE(c, 0, i + 1) {
            T x = GET(a, matrix, i, c);
            AT(a, c, i) = conjugate(x);
            AT(a, i, c) = i == c ? from_real(real_part(x)) : x;
        }
        MEET();
        PREPARE();
        for (int sweep = 0, has_turned = 1; sweep < MAX_SWEEPS && ANY_TEAM(has_turned); sweep++) {
            has_turned = 0;
            EACH_PAIR {
                int p = IS_IN_PLAY ? FIRST_OF_PAIR : 0, q = IS_IN_PLAY ? SECOND_OF_PAIR : 0;
                real_t first = 0, second = 0;
                T between = ZERO;
                if (IS_IN_PLAY) first = real_part(AT(a, p, p)), second = real_part(AT(a, q, q)), between = AT(a, p, q);
                real_t negligible = EPSILON * EPSILON / 4 * fmax(fabs(first * second), EPSILON * EPSILON);
                bool turns = plus_square(0, between) > negligible;
                rotation turn = {ZERO, 0, 0};
                if (SPLIT > 1) MEET();
                if (turns) {
                    turn = rotation_of(first, second, between);
                    rotate_pair(COLUMN(a, p), COLUMN(a, q), N, 1, turn.sine, turn.versine);
                    rotate_pair(COLUMN(v, p), COLUMN(v, q), K, 1, turn.sine, turn.versine);
                }
                MEET();
                if (turns) {
#if TEAM == 1 // no other pair has turned meanwhile, so the rows mirror the columns
                    ALONG(c, 0, N) AT(a, p, c) = conjugate(AT(a, c, p)), AT(a, q, c) = conjugate(AT(a, c, q));
#else
                    rotate_pair(a + p, a + q, N, PITCH, conjugate(turn.sine), turn.versine);
#endif
                    has_turned = 1;
                }
                if (SPLIT > 1) MEET();
                if (turns && member % SPLIT == 0) {
                    AT(a, p, p) = from_real(first - turn.shift);
                    AT(a, q, q) = from_real(second + turn.shift);
                    AT(a, p, q) = AT(a, q, p) = ZERO;
                }
                MEET();
            }
        }
        SHARE(c, 0, N) keys[c] = AT(a, c, c);
        MEET();
        SHARE(c, 0, N) {
            int place = place_of(keys, c, N);
            PUT_REAL(spectrum, N, place, real_part(OR_NAN(keys[c])) * power_of_two(exponent));
#if HAS_OTHERS
            FOR(i, 0, N) PUT(vectors, N * N, i * N + place, OR_NAN(AT(v, i, c)));
#endif
        }
#if HAS_OTHERS
        FLUSH(vectors, N * N);
#endif
    }
}
