// Folds ranges of rows onto initial values, one work-item for each column of each range.
// With BLOCK, `middle` and `top` hold the folds of aligned blocks of BLOCK and BLOCK * BLOCK rows, so
// that a long range takes few steps. IN_PLACE, the initial values are in `out`, at offsets, and results replace them.
KERNEL {
    index_t item = get_global_id(0);
    if (item >= a_length) return;
    a_values range = a_load(item, true);
    index_t i = range.v0, stop = range.v1, column = item % columns;
#if IN_PLACE
    if (i >= stop) return;
    index_t place = origin + range.v2;
    target_t total = target_read(out, place);
#else
    index_t place = item;
    target_t total = range.v2;
#endif
#define FOLD(buffer, size, until) \
    for (index_t last = min((index_t)(until), stop) - (size); i <= last; i += (size)) \
        total = narrow(combine(widen(total), value_read(buffer, i / (size) * columns + column)));
#define ROUND_UP(size) ((i + (size) - 1) / (size) * (size))
#if BLOCK
    if (stop - i >= BLOCK) {
        FOLD(bottom, 1, ROUND_UP(BLOCK))
        FOLD(middle, BLOCK, ROUND_UP(BLOCK * BLOCK))
        FOLD(top, BLOCK * BLOCK, stop)
        FOLD(middle, BLOCK, stop)
    }
#endif
    FOLD(bottom, 1, stop)
    target_write(out, place, total);
}
