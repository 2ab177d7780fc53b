// Jacobi rotations. A sweep meets every pair of columns once, in rounds of pairs that have no column in common.
// SPLIT members of a team share each pair's rows. A pair that has converged is left exactly as it is, so a
// result does not depend on the other matrices of its work-group.

#define MAX_SWEEPS 60 // several times what any matrix needs
#define ROUNDS (N - 1 + N % 2)
#if TEAM == 1
#define EACH_PAIR FOR(round, 0, ROUNDS) FOR(pair, N % 2, (N + 1) / 2)
#define IS_IN_PLAY true
#define ANY_TEAM(flag) (flag)
#else
#define EACH_PAIR for (int round = 0, pair = member / SPLIT; round < ROUNDS; round++)
#define IS_IN_PLAY (pair >= N % 2 && pair < (N + 1) / 2)
#define ANY_TEAM(flag) largest_in_group(flag, &verdict)
#endif
#define FIRST_ROW (SPLIT > 1 ? (int)get_local_id(0) % SPLIT : 0)
#define FIRST_OF_PAIR (round + pair - (round + pair >= ROUNDS ? ROUNDS : 0))
#define SECOND_OF_PAIR (pair ? round - pair + (round < pair ? ROUNDS : 0) : ROUNDS)

// It makes the Hermitian matrix (first, between; between*, second) diagonal, and moves `shift` from the first
// to the second. 1 - cosine keeps its digits where the cosine would round to 1 and stretch the columns.
typedef struct { T sine; real_t versine, shift; } rotation;
INLINE rotation rotation_of(real_t first, real_t second, T between) {
    real_t half_gap = (second - first) / 2, squared = plus_square(0, between);
    real_t radius = SQRT(fma(half_gap, half_gap, squared)), sum = fabs(half_gap) + radius;
    real_t length = SQRT(2 * radius * sum); // of (sum, between), which points along (cosine, sine)
    rotation turn;
    turn.sine = over_real(between, copysign(length, half_gap));
    turn.versine = DIVIDE(squared, length * (length + sum));
    turn.shift = DIVIDE(squared, copysign(sum, half_gap));
    return turn;
}

INLINE void rotate_pair(SPACE T *x, SPACE T *y, int count, int apart, T sine, real_t versine) {
    T one[BATCH], other[BATCH];
    IN_BATCHES(FIRST_ROW, count, SPLIT, one[lane] = x[i * apart]; other[lane] = y[i * apart],
        x[i * apart] = one[lane] - plus_product(one[lane] * versine, conjugate(sine), other[lane]);
        y[i * apart] = other[lane] - minus_product(other[lane] * versine, sine, one[lane]))
}

// Scales `a` to a size near 1, and starts `v` as the identity. `largest` is the size that it had.
#define PREPARE() \
    SHARE(c, 0, N) keys[c] = from_real(largest_part(COLUMN(a, c), M)); \
    MEET(); \
    real_t largest = largest_part(keys, N); \
    int exponent = exponent_of(largest); \
    bool is_finite = isfinite(largest); \
    SHARE(c, 0, N) ALONG(i, 0, M) AT(a, i, c) = is_finite ? AT(a, i, c) * power_of_two(-exponent) : ZERO; \
    SHARE(c, 0, K) ALONG(i, 0, N) AT(v, i, c) = i == c ? ONE : ZERO; \
    MEET()
#define OR_NAN(value) (is_finite ? (value) : from_real(NAN))

// Where column c goes, for rising keys.
INLINE int place_of(SPACE const T *keys, int c, int count) {
    int place = 0;
    ALONG(i, 0, count) place += real_part(keys[i]) < real_part(keys[c]) || (real_part(keys[i]) == real_part(keys[c]) && i < c);
    return place;
}
