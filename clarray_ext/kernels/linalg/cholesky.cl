// The lower Cholesky factors of a stack of small matrices, from their lower triangles.
// A failure is the order of the first leading minor that is not positive definite.

KERNEL {
    DECLARE_TEAM;
    EACH_MATRIX {
        SPACE T *a = room;
        FOR(i, 0, N) SHARE(c, 0, i + 1) AT(a, i, c) = GET(a, matrix, i, c);
        MEET();
        FOR(j, 0, N) {
            real_t square = real_part(AT(a, j, j)), root = SQRT(square);
            if (square <= 0 && !failure) failure = j + 1;
            MEET();
            SHARE(i, j, N) AT(a, i, j) = i == j ? from_real(root) : over_real(AT(a, i, j), root);
            MEET();
            SHARE(c, j + 1, N) subtract_multiple(COLUMN(a, c), COLUMN(a, j), conjugate(AT(a, c, j)), c, N);
            MEET();
        }
        FOR(i, 0, N) SHARE(c, 0, N) PUT(out, N * N, i * N + c, c <= i ? AT(a, i, c) : ZERO);
        FLUSH(out, N * N);
    }
    REPORT_FAILURE();
}
