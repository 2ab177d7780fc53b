// Unites the runs of one word with those that they touch in earlier words.

// For each earlier row that a pixel can touch: the steps to it along the outer axes, and then a bit for each
// of the columns -1, 0 and 1 that it touches there. The last line only ends the list.
constant char LINKS[][OUTER + 1] = {LINK_LIST};

// A word's pixels from bit 1 up, between the pixel before them and the one after.
INLINE ulong with_margins(global const uint *bits, index_t word, bool is_first, bool is_last) {
    return (is_first ? 0 : bits[word - 1] >> 31) | (ulong)bits[word] << 1 | (is_last ? 0 : (ulong)(bits[word + 1] & 1) << 33);
}

KERNEL {
    global const uint *bits = (global const uint *)packed;
    forest_t forest = (forest_t)parents;
    index_t word = get_global_id(0);
    if (word >= words || !bits[word]) return;
    const index_t lengths[] = {LENGTHS};  // of the outer axes, and of a row in words
    index_t at[OUTER + 1];
    uindex_t rest = word;
    UNROLL for (int axis = OUTER; axis > 0; axis--) at[axis] = rest % lengths[axis], rest /= lengths[axis];
    at[0] = rest;
    bool is_first = at[OUTER] == 0, is_last = at[OUTER] == lengths[OUTER] - 1;
    ulong mine = with_margins(bits, word, is_first, is_last);
    if (JOINED && (mine & 3) == 3) unite(forest, words, 32u * word, 32u * (word - 1) + run_at(bits[word - 1], 31));

    _Pragma("nounroll") for (int link = 0; link < LINK_COUNT; link++) {
        index_t row = 0;
        bool exists = true;
        UNROLL for (int axis = 0; axis < OUTER; axis++) {
            index_t there = at[axis] + LINKS[link][axis];
            exists &= there >= 0 && there < lengths[axis];
            row = row * lengths[axis] + there;
        }
        if (!exists) continue;
        index_t facing = row * lengths[OUTER] + at[OUTER];
        ulong theirs = with_margins(bits, facing, is_first, is_last);
        int columns = LINKS[link][OUTER];
        _Pragma("nounroll") for (int step = -1; step <= 1; step++) {
            if (!(columns >> (step + 1) & 1)) continue;
            ulong touching = mine & theirs << 1 >> (step + 1);
            // Leave out the contacts that follow from one beside them.
            if (JOINED) touching &= ~(touching << 1);
            if (JOINED && step && columns & 2) touching &= ~theirs & ~(mine << 1 >> (step + 1));
            for (uint left = touching >> 1; left; left &= left - 1) {
                int pixel = 31 - clz(left & -left), beside = pixel + step;
                index_t other = facing + (beside >> 5);
                unite(forest, words, 32u * word + run_at(mine >> 1, pixel), 32u * other + run_at(bits[other], beside & 31));
            }
        }
    }
}
