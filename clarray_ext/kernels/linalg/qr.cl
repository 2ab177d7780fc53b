// Householder QR of a stack of small matrices, with LAPACK's signs.
//
// GIVES == FACTORS     the first K columns of Q, and as many rows of R; or only the square part of R, if K is 0
// GIVES == REFLECTORS  R with the reflectors below it, and their `taus`
// GIVES == BASIS       only those columns of Q, with the signs that make the diagonal of R positive

#define KEPT (K > STEPS ? K : STEPS) // rows of R

KERNEL {
    DECLARE_TEAM;
    EACH_MATRIX {
        SPACE T *a = room, *q = COLUMN(a, N), *tau = COLUMN(q, K), *sizes = tau + N;
        FOR(i, 0, M) SHARE(c, 0, N) AT(a, i, c) = GET(a, matrix, i, c);
        SHARE(c, 0, N) {
            int exponent = exponent_of(largest_part(COLUMN(a, c), M));
            sizes[c] = from_real(power_of_two(exponent));
            ALONG(i, 0, M) AT(a, i, c) *= power_of_two(-exponent);
        }
        MEET();
        FOR(j, 0, STEPS) {
            SPACE T *v = COLUMN(a, j);
            reflector h = reflector_of(v[j], real_part(inner_product(v, v, j + 1, M)));
            MEET();
            SHARE(i, j, M) v[i] = i == j ? h.beta : times(v[i], h.scale);
            if (member == 0) tau[j] = h.tau;
            MEET();
#define REFLECT(x, factor) { \
    T part = times(factor, x[j] + inner_product(COLUMN(a, j), x, j + 1, M)); \
    x[j] -= part; \
    subtract_multiple(x, COLUMN(a, j), part, j + 1, M); \
}
            SHARE(c, j + 1, N) REFLECT(COLUMN(a, c), conjugate(h.tau))
            MEET();
        }

#if GIVES == REFLECTORS
        FOR(i, 0, M) SHARE(c, 0, N) PUT(out, M * N, i * N + c, AT(a, i, c) * (c < i ? 1 : real_part(sizes[c])));
        FLUSH(out, M * N);
        SHARE(j, 0, STEPS) PUT(taus, STEPS, j, tau[j]);
        FLUSH(taus, STEPS);
#else
        SHARE(c, 0, K) {
            ALONG(i, 0, M) AT(q, i, c) = i == c ? ONE : ZERO;
            if (GIVES == BASIS && c < STEPS && real_part(AT(a, c, c)) < 0) AT(q, c, c) = -ONE;
            FOR(back, 0, STEPS) {
                int j = STEPS - 1 - back;
                if (j <= c) REFLECT(COLUMN(q, c), tau[j])
            }
        }
#if HAS_OTHERS
        FOR(i, 0, M) SHARE(c, 0, K) PUT(basis, M * K, i * K + c, AT(q, i, c));
        FLUSH(basis, M * K);
#endif
#if GIVES == FACTORS
        FOR(i, 0, KEPT) SHARE(c, 0, N) PUT(out, KEPT * N, i * N + c, c < i ? ZERO : AT(a, i, c) * real_part(sizes[c]));
        FLUSH(out, KEPT * N);
#endif
#endif
    }
}
