// Gaussian elimination with partial pivoting, on a stack of small matrices.
// GIVES says what for. A failure is the number of the first zero pivot, from 1.

// The product is rounded, unlike in an fma. So 3 - 3 / 7 * 7 is 0, and most small singular matrices are found.
INLINE void cancel(SPACE T *y, SPACE const T *x, T factor, int from, int to) {
    T rest[BATCH];
    IN_BATCHES(from, to, 1, rest[lane] = y[i] - times(x[i], factor), y[i] = rest[lane])
}

KERNEL {
    DECLARE_TEAM;
    EACH_MATRIX {
        SPACE T *a = room, *b = COLUMN(a, N);
        FOR(i, 0, M) SHARE(c, 0, N) AT(a, i, c) = GET(a, matrix, i, c);
#if GIVES == SOLUTION
        FOR(i, 0, M) SHARE(c, 0, K) AT(b, i, c) = GET(b, matrix, i, c);
#else
        FOR(i, 0, M) SHARE(c, 0, K) AT(b, i, c) = i == c ? ONE : ZERO;
#endif
        MEET();
        bool is_odd = false;
        FOR(j, 0, STEPS) {
            int chosen = j;
            T pivot = AT(a, j, j);
            ALONG(i, j + 1, M) {
                bool is_better = pivot_size(AT(a, i, j)) > pivot_size(pivot);
                chosen = is_better ? i : chosen;
                pivot = is_better ? AT(a, i, j) : pivot;
            }
            bool is_zero = rough_size(pivot) == 0;
            if (is_zero && !failure) failure = j + 1;
            is_odd ^= chosen != j;
#if GIVES == FACTORS
            if (is_live && member == 0) ((global int *)pivots)[matrix * STEPS + j] = chosen;
#endif
            MEET();
#if TINY // registers cannot be indexed
#define INTERCHANGE(x) FOR(i, j + 1, M) { T low = x[i]; x[i] = i == chosen ? x[j] : low; x[j] = i == chosen ? low : x[j]; }
#else
#define INTERCHANGE(x) { T low = x[chosen]; x[chosen] = x[j]; x[j] = low; }
#endif
            SHARE(c, 0, N) INTERCHANGE(COLUMN(a, c))
            SHARE(c, 0, K) INTERCHANGE(COLUMN(b, c))
            MEET();
            SHARE(i, j + 1, M) AT(a, i, j) = over(AT(a, i, j), is_zero ? ONE : pivot);
            MEET();
            SHARE(c, j + 1, N) cancel(COLUMN(a, c), COLUMN(a, j), AT(a, j, c), j + 1, M);
            SHARE(c, 0, K) subtract_multiple(COLUMN(b, c), COLUMN(a, j), AT(b, j, c), j + 1, M);
            MEET();
        }

#if GIVES == FACTORS
        FOR(i, 0, M) SHARE(c, 0, N) PUT(out, M * N, i * N + c, AT(a, i, c));
        FLUSH(out, M * N);
#elif GIVES == SOLUTION || GIVES == INVERSE
        SHARE(c, 0, K) FOR(back, 0, N) {
            int j = N - 1 - back;
            AT(b, j, c) = over(AT(b, j, c), AT(a, j, j));
            subtract_multiple(COLUMN(b, c), COLUMN(a, j), AT(b, j, c), 0, j);
        }
        FOR(i, 0, N) SHARE(c, 0, K) PUT(out, N * K, i * K + c, AT(b, i, c));
        FLUSH(out, N * K);
#else
        // The exponent is kept apart, since the product may overflow on the way, or at the end.
        T product = is_odd ? -ONE : ONE;
        int exponent = 0;
        FOR(j, 0, N) {
            int shift = exponent_of(rough_size(AT(a, j, j)));
            product = times(product, AT(a, j, j) * power_of_two(-shift));
            int excess = exponent_of(rough_size(product));
            product *= power_of_two(-excess);
            exponent += shift + excess;
        }
        real_t size = magnitude(product);
        if (is_live && member == 0) {
#if GIVES == DETERMINANT
            element_write(out, matrix, to_element(size == 0 ? ZERO : ldexp(product, exponent)));
#else
            T sign = COMPLEX || isnan(size) ? over_real(product, size) : from_real(copysign((real_t)1, real_part(product)));
            element_write(out, matrix, to_element(size == 0 ? ZERO : sign));
            // Near 1, the two terms would cancel.
            bool fits = abs(exponent) < 32;
            real_write(logarithms, matrix, log(fits ? ldexp(size, exponent) : size) + (fits ? 0 : exponent * LOG_2));
#endif
        }
#endif
    }
#if GIVES != DETERMINANT && GIVES != LOG_DETERMINANT
    REPORT_FAILURE();
#endif
}
