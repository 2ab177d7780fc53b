// One stable pass of a radix sort: moves each key of a span to its place by the byte at `shift`.
// `table` holds where each span's keys of each digit end, in the order (row, digit, split).
// With POSITIONS, each key's original position travels with it, and is the result of the LAST pass.

#define DIGITS 256
#define DIGIT(key) ((uint)((key) >> shift) & (DIGITS - 1))

INLINE void fetch(PARAMETERS, index_t row, index_t i, index_t end, sort_key_t *keys, position_t *positions) {
    a_values loaded = a_load(row, min(i, end - 1), i + LANES <= end);
    sort_key_unpack(loaded.v0, keys);
#if POSITIONS && !FIRST
    position_unpack(loaded.v1, positions);
#elif POSITIONS
    UNROLL EACH(LANES) positions[lane] = i + lane;
#endif
}

INLINE void put_key(PARAMETERS, index_t place, sort_key_t key) {
#if !LAST
    sort_key_write(out, place, key);
#elif !POSITIONS
    result_write(out, place, finish(key));
#endif
}

INLINE void put_position(PARAMETERS, index_t place, position_t position) {
#if POSITIONS && LAST
    result_write(out, place, finish(position));
#elif POSITIONS
    position_write(out_positions, place, position);
#endif
}

INLINE index_t first_place(PARAMETERS, index_t row, index_t split, uint digit) {
    index_t before = digit * splits + split;
    return row * a_length + (before ? position_read(table, row * DIGITS * splits + before - 1) : 0);
}

#if IS_CPU
KERNEL {
    index_t row = get_group_id(0) / splits, split = get_group_id(0) % splits;
    index_t first = split * span, end = first + min(span, a_length - first), places[DIGITS];
    for (uint digit = 0; digit < DIGITS; digit++) places[digit] = first_place(ARGUMENTS, row, split, digit);
    for (index_t i = first; i < end; i += LANES) {
        sort_key_t keys[LANES];
        position_t positions[LANES];
        fetch(ARGUMENTS, row, i, end, keys, positions);
        // Two loops, so that no load of a counter waits for the address of a key's store.
        index_t found[LANES];
        UNROLL EACH(LANES) found[lane] = places[DIGIT(keys[lane])]++;
        UNROLL EACH(LANES) if (i + lane < end) {
            put_key(ARGUMENTS, found[lane], keys[lane]);
            put_position(ARGUMENTS, found[lane], positions[lane]);
        }
    }
}

#else
// A group sorts a tile in local memory, half a digit at a time, so that its writes come in runs.

#define TILE (GROUP_SIZE * ITEMS)
#define PADDED(slot) ((slot) + (slot) / 32)  // spreads a thread's consecutive slots over the banks
#define COUNTER_ROWS 9                       // eight, and a spare one that does the same

// Where each thread's keys stand in the tile's stable order by the four bits at `bit`. Each thread has
// sixteen counters of its own, two to a word, and one scan over them all turns them into ranks.
INLINE void rank(const sort_key_t *keys, uint bit, uint *ranks, local uint *counters, local uint *scratch) {
    uint me = get_local_id(0), sum = 0, total, words[COUNTER_ROWS];
    UNROLL EACH(COUNTER_ROWS) counters[lane * GROUP_SIZE + me] = 0;
#define WORD counters[((uint)(keys[lane] >> bit) & 7) * GROUP_SIZE + me]
#define HALF (((uint)(keys[lane] >> bit) & 8) * 2)
    UNROLL EACH(ITEMS) {
        ranks[lane] = WORD;
        WORD = ranks[lane] + (1u << HALF);
    }
    SYNC();
    UNROLL EACH(COUNTER_ROWS) {
        words[lane] = sum;
        sum += counters[me * COUNTER_ROWS + lane];
    }
    sum = group_prefix(sum, scratch, &total);
    sum += total << 16;
    UNROLL EACH(COUNTER_ROWS) counters[me * COUNTER_ROWS + lane] = sum + words[lane];
    SYNC();
    UNROLL EACH(ITEMS) ranks[lane] = PADDED(((ranks[lane] + WORD) >> HALF) & 0xffff);
}

#define SEND(values) UNROLL EACH(ITEMS) tile[ranks[lane]] = values[lane]; SYNC();
#define IN_BLOCKS(values) UNROLL EACH(ITEMS) values[lane] = tile[PADDED(me * ITEMS + lane)];
#define STRIPED (lane * GROUP_SIZE + me)

KERNEL {
    local slot_t tile[PADDED(TILE)];
    local uint counters[COUNTER_ROWS * GROUP_SIZE], scratch[PREFIX_WORDS];
    local index_t places[DIGITS], origins[DIGITS];
    local ushort run_starts[DIGITS], run_ends[DIGITS];
    uint me = get_local_id(0);
    index_t row = get_group_id(0) / splits, split = get_group_id(0) % splits;
    index_t first = split * span, end = first + min(span, a_length - first);
#define EACH_DIGIT for (uint digit = me; digit < DIGITS; digit += GROUP_SIZE)
    EACH_DIGIT {
        places[digit] = first_place(ARGUMENTS, row, split, digit);
        run_starts[digit] = run_ends[digit] = 0;
    }

    for (index_t start = first; start < end; start += TILE) {
        sort_key_t keys[ITEMS];
        position_t positions[ITEMS];
        uint ranks[ITEMS], count = min(end - start, (index_t)TILE);
        if (count == TILE) {
            UNROLL for (int k = 0; k < ITEMS; k += LANES) {
                index_t i = start + me * ITEMS + k;
                fetch(ARGUMENTS, row, i, i + LANES, keys + k, positions + k);
            }
        } else {
            UNROLL for (int k = 0; k < ITEMS; k += LANES)
                fetch(ARGUMENTS, row, start + me * ITEMS + k, end, keys + k, positions + k);
            UNROLL EACH(ITEMS) if (me * ITEMS + lane >= count) keys[lane] = ~(sort_key_t)0;
        }

        rank(keys, shift, ranks, counters, scratch);
        SEND(keys)
        IN_BLOCKS(keys)
#if POSITIONS
        SYNC();
        SEND(positions)
        IN_BLOCKS(positions)
#endif
        rank(keys, shift + 4, ranks, counters, scratch);
        SEND(keys)

        UNROLL EACH(ITEMS) {
            keys[lane] = tile[PADDED(STRIPED)];
            uint digit = DIGIT(keys[lane]), before = DIGIT(tile[PADDED(max(STRIPED, 1u) - 1)]);
            if (digit != before) run_starts[digit] = run_ends[before] = STRIPED;
        }
        if (me == GROUP_SIZE - 1) run_ends[DIGIT(keys[ITEMS - 1])] = TILE;
        SYNC();
        EACH_DIGIT {
            origins[digit] = places[digit] - run_starts[digit];
            places[digit] = origins[digit] + run_ends[digit];
            run_starts[digit] = run_ends[digit] = 0;
        }
#if POSITIONS
        SEND(positions)
#else
        SYNC();
#endif
        UNROLL EACH(ITEMS) if (STRIPED < count) {
            index_t place = origins[DIGIT(keys[lane])] + STRIPED;
            put_key(ARGUMENTS, place, keys[lane]);
            put_position(ARGUMENTS, place, tile[PADDED(STRIPED)]);
        }
    }
}
#endif
