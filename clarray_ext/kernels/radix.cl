// One stable pass of a radix sort: moves each key of a span to its place by the WIDTH bits at `shift`.
// The keys go to `out` if it KEEPS them, and what it CARRIES along with them goes to `out_cargo`.
//
// Where a span's keys of each digit start is known in one of three ways:
// WHOLE    the span is a row, so there is nothing to know, and WIDTH can be all the bits
// RELAYS   the span is one tile, and learns it from those before it. `table` is laid out as in digits.cl
// else     `table` holds where each span's keys of each digit end, in the order (row, digit, split)

#define DIGIT(key) ((uint)((key) >> shift) % DIGITS)

INLINE void put_key(PARAMETERS, index_t place, sort_key_t key) {
#if KEEPS
    result_write(out, place, finish(key));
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
        sort_key_unpack(a_load(row, i, i + LANES <= end).v0, keys);
#if CARRIES
        cargo_t cargo[LANES];
        cargo_unpack(b_load(row, i, i + LANES <= end).v0, cargo);
#endif
        // Two loops, so that no load of a counter waits for the address of a key's store.
        index_t found[LANES];
        UNROLL EACH(LANES) found[lane] = places[DIGIT(keys[lane])]++;
        UNROLL EACH(LANES) if (i + lane < end) {
            put_key(ARGUMENTS, found[lane], keys[lane]);
#if CARRIES
            delivered_write(out_cargo, found[lane], deliver(cargo[lane]));
#endif
        }
    }
}

#else
// A group sorts a tile in local memory, so that its writes come in runs.

#define TILE (GROUP_SIZE * ITEMS)
#define STRIPED (lane * GROUP_SIZE + me)
#define EACH_DIGIT for (uint digit = me; digit < DIGITS; digit += GROUP_SIZE)
#define LOAD(loader, unpack, values) \
    if (count == TILE) UNROLL for (int k = 0; k < ITEMS; k += LANES) { \
        unpack(loader(row, start + (index_t)OWN(k), true).v0, values + k); \
    } else UNROLL for (int k = 0; k < ITEMS; k += LANES) { \
        unpack(loader(row, min(start + (index_t)OWN(k), end - 1), OWN(k) + LANES <= count).v0, values + k); \
    }
#define SEND(values) UNROLL EACH(ITEMS) tile.values[ranks[lane]] = values[lane];
#define RECEIVE(values) SYNC(); UNROLL EACH(ITEMS) values[lane] = tile.values[PADDED(OWN(lane))];

#if RELAYS
// A tile posts how many keys of a digit are its OWN, and later where they end, which is the RUNNING count.
#define OWN_COUNT (1u << 30)
#define RUNNING (1u << 31)

// Where the keys of the tile before this one end. A row's first tile posts only a running count.
INLINE uint look_back(volatile global uint *note, index_t earlier) {
    for (uint sum = 0;;) {
        uint found[LOOKS];
        UNROLL EACH(LOOKS) found[lane] = note[-min((index_t)lane + 1, earlier) * DIGITS];
        UNROLL EACH(LOOKS) {
            if (!found[lane]) break;
            sum += found[lane] % OWN_COUNT;
            if (found[lane] & RUNNING) return sum;
            note -= DIGITS, earlier--;
        }
    }
}
#endif

KERNEL {
    local union {
        sort_key_t keys[PADDED(TILE)];
        cargo_t cargo[CARRIES ? PADDED(TILE) : 1];
        uint counters[BY_WARPS ? COUNTERS : 1];
    } tile;
    local uint scratch[PREFIX_WORDS];
    local index_t origins[DIGITS];  // of a digit's keys in the result, less their ranks
#if BY_WARPS
    local uint *counters = tile.counters;
#else
    local uint counters[COUNTERS];
    local index_t places[DIGITS];
    local ushort run_starts[DIGITS], run_ends[DIGITS];
#endif
    uint me = get_local_id(0);
#if RELAYS
    // Tiles are handed out as groups start, so none waits for a group that has yet to.
    global uint *records = (global uint *)table + (ulong)(shift / 8) * pitch;
    local uint ticket;
    if (me == 0) ticket = atomic_inc(records);
    SYNC();
    uindex_t unit = ticket;
#else
    uindex_t unit = get_group_id(0);
#endif
    index_t row = unit / splits, split = unit - row * splits;
    index_t first = split * span, end = first + min(span, a_length - first);
#if !WHOLE && !RELAYS && BY_WARPS
    index_t place = me < DIGITS ? first_place(ARGUMENTS, row, split, me) : 0;
#elif !WHOLE && !RELAYS
    EACH_DIGIT {
        places[digit] = first_place(ARGUMENTS, row, split, digit);
        run_starts[digit] = run_ends[digit] = 0;
    }
#endif

    for (index_t start = first; start < (WHOLE || RELAYS ? first + 1 : end); start += TILE) {
        sort_key_t keys[ITEMS];
        cargo_t cargo[ITEMS];
        uint ranks[ITEMS], count = min(end - start, (index_t)TILE);
        LOAD(a_load, sort_key_unpack, keys)
        if (count < TILE) UNROLL EACH(ITEMS) if (OWN(lane) >= count) keys[lane] = ~(sort_key_t)0;
#if CARRIES && WIDTH > STEP
        LOAD(b_load, cargo_unpack, cargo)
#endif
        _Pragma("nounroll") for (uint done = 0; done + STEP < WIDTH; done += STEP) {
            rank(keys, shift + done, ranks, counters, scratch);
            SEND(keys)
            RECEIVE(keys)
#if CARRIES
            SYNC();
            SEND(cargo)
            RECEIVE(cargo)
#endif
            if (BY_WARPS) SYNC();
        }
#if BY_WARPS
        uint2 run =
#endif
        rank(keys, shift + WIDTH - STEP, ranks, counters, scratch);
#if RELAYS
        volatile global uint *note = records + (1 + rows + (index_t)unit) * DIGITS + me;
        if (split && me < DIGITS) *note = run.y | OWN_COUNT;
#endif
        SEND(keys)
#if CARRIES && WIDTH == STEP
        LOAD(b_load, cargo_unpack, cargo)
#endif

#if RELAYS
        uint before, total;
        if (!split) before = group_prefix(me < DIGITS ? records[(1 + row) * DIGITS + me] : 0, scratch, &total);
        if (me < DIGITS) {
            if (split) before = look_back(note, split);
            *note = (before + run.y) | RUNNING;
            origins[me] = row * a_length + before - (index_t)run.x;
        }
#elif !WHOLE && BY_WARPS
        if (me < DIGITS) origins[me] = place - (index_t)run.x;
        place += run.y;
#endif
        SYNC();
        UNROLL EACH(ITEMS) keys[lane] = tile.keys[PADDED(STRIPED)];
#if !WHOLE && !BY_WARPS
        UNROLL EACH(ITEMS) {
            uint digit = DIGIT(keys[lane]), before = DIGIT(tile.keys[PADDED(max(STRIPED, 1u) - 1)]);
            if (digit != before) run_starts[digit] = run_ends[before] = STRIPED;
        }
        if (me == GROUP_SIZE - 1) run_ends[DIGIT(keys[ITEMS - 1])] = TILE;
        SYNC();
        EACH_DIGIT {
            origins[digit] = places[digit] - run_starts[digit];
            places[digit] = origins[digit] + run_ends[digit];
            run_starts[digit] = run_ends[digit] = 0;
        }
#elif CARRIES
        SYNC();
#endif
#if CARRIES
        SEND(cargo)
#endif
        if (CARRIES || !BY_WARPS) SYNC();
        UNROLL EACH(ITEMS) if (STRIPED < count) {
            index_t to = (WHOLE ? row * a_length : origins[DIGIT(keys[lane])]) + (index_t)STRIPED;
            put_key(ARGUMENTS, to, keys[lane]);
#if CARRIES
            delivered_write(out_cargo, to, deliver(tile.cargo[PADDED(STRIPED)]));
#endif
        }
        if (BY_WARPS && !WHOLE && !RELAYS) SYNC();
    }
}
#endif
