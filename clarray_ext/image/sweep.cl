#if $N + 0 == 16 && defined(__clang__)
// For a CPU: picked[c] = the sum over r of weights[r] * pixels[rows[r] + columns[c]], for up to 4 columns.
// It blends the rows one register at a time and permutes the lanes out of that, which costs far less than
// 16 loads for each tap. It declines if the lanes lie too far apart for that, or too near `end`.
INLINE bool $sweep(
    global const $pixel *pixels, $E end,
    int height, const $E *rows, const $real *weights, int width, const $T *columns, $R *picked
) {
    $T low = min(columns[0], columns[width - 1]), high = max(columns[0], columns[width - 1]);
    UNROLL for (int distance = 8; distance; distance /= 2) {
        $U partners = ($U)($lanes) ^ ($U)distance;
        low = min(low, shuffle(low, partners));
        high = max(high, shuffle(high, partners));
    }
    // The first limit also keeps `ahead` within a char, which only a single column of bytes has.
    $E first = low.s0, last = high.s0;
    if (last - first >= 4 * (1 + width) * $span || max(rows[0], rows[height - 1]) + last + $span > end) return false;
    ${mask}16 ahead[4];
    UNROLL EACH(width) ahead[lane] = convert_${mask}16(columns[lane] - first), picked[lane] = 0;
    _Pragma("nounroll") do {
        $real$span run = $widen_span($decode(vload$span(0, pixels + rows[0] + first)));
#if $blends
        if (height > 1) run *= weights[0];
        UNROLL for (int r = 1; r < height; r++)
            run = fma(($real$span)weights[r], $widen_span($decode(vload$span(0, pixels + rows[r] + first))), run);
#endif
        UNROLL EACH(width) {
            // The subscripts become a permutation only because k changes in this loop. shuffle() never does.
            ${mask}16 k = ahead[lane] & ($mask)($span - 1);
            picked[lane] = ahead[lane] >= ($mask)0 ? ($R)($permuted) : picked[lane];
            ahead[lane] -= ($mask)$span;
        }
    } while ((first += $span) <= last);
    return true;
}
#endif
