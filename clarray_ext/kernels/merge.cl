// A merge sort for CPUs, on chunks of keys that fill a few registers. Rows are padded to whole chunks with
// the highest key. A task gives `span` keys of a row. In the FIRST launch it sorts them, within the cache and
// with `source` as scratch memory; later it merges runs of `run_length` in pairs. The LAST launch writes results.

#define CHUNK (VECTORS * 16)
#define NUMBERS (sort_key_v)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#define EACH_VECTOR UNROLL for (int v = 0; v < VECTORS; v++)
#define KEYS global sort_key_t *

// Orders each key with the one whose index differs in the bits of `partner`, the highest of which is `bit`.
INLINE void exchange(sort_key_v *chunk, uint partner, uint bit) {
    sort_key_v others[VECTORS];
    EACH_VECTOR others[v] = shuffle(chunk[v ^ partner / 16], NUMBERS ^ partner % 16);
    EACH_VECTOR chunk[v] = ((NUMBERS + v * 16) & bit) != 0 ? max(chunk[v], others[v]) : min(chunk[v], others[v]);
}

// Sorts each `size` keys, which must rise and then fall.
INLINE void sort_bitonic(sort_key_v *chunk, uint size) {
    UNROLL for (uint bit = CHUNK / 2; bit; bit /= 2) if (bit < size) exchange(chunk, bit, bit);
}

// How many of the `count` lowest keys of two runs are in the first.
INLINE index_t share(KEYS a, index_t in_a, KEYS b, index_t in_b, index_t count) {
    index_t low = max(count - in_b, (index_t)0), high = min(count, in_a);
    while (low < high) {
        index_t k = low + (high - low) / 2;
        if (a[k] <= b[count - 1 - k]) low = k + 1; else high = k;
    }
    return low;
}

// The same for one chunk, with no branch to mispredict. It may read a chunk past either run, and ignores that.
INLINE uint share_of_chunk(KEYS a, index_t in_a, KEYS b, index_t in_b) {
    uint least = max(CHUNK - in_b, (index_t)0), most = min(in_a, (index_t)CHUNK), found = 0;
    UNROLL for (uint range = CHUNK; range > 1; range /= 4) {
        uint step = max(range / 4, 1u), steps = 0;
        UNROLL for (uint probe = step; probe < range + (step == 1); probe += step) {
            uint k = found + probe - 1;
            steps += (k < least) | ((k < most) & (a[k] <= b[CHUNK - 1 - k]));
        }
        found += steps * step;
    }
    return found;
}

INLINE void put(PARAMETERS, index_t row, index_t i, sort_key_v keys) {
#if LAST
    if (i + 16 <= length) {
        result_store(out, row * length + i, finish(keys));
    } else {
        result_t results[16];
        result_unpack(finish(keys), results);
        _Pragma("nounroll") EACH(length - i) result_write(out, row * length + i + lane, results[lane]);
    }
#else
    sort_key_store(out, row * pitch + i, keys);
#endif
}

// Of the `total` keys, with their runs of `size` merged in pairs, gives those in [from, to).
// They go to `spare`, or if that is null to `out`, from `origin` on.
INLINE void merge(
    PARAMETERS, KEYS keys, index_t total, index_t size, index_t from, index_t to,
    KEYS spare, index_t row, index_t origin
) {
    for (index_t pair = from / size / 2 * 2 * size; from < to; pair = from) {
        index_t middle = pair + min(size, total - pair), end = middle + min(size, total - middle);
        index_t i = pair + share(keys + pair, middle - pair, keys + middle, end - middle, from - pair);
        for (; from < min(to, end); from += CHUNK) {
            index_t j = middle + (from - i), taken = share_of_chunk(keys + i, middle - i, keys + j, end - j);
            sort_key_v chunk[VECTORS];
            EACH_VECTOR {
                sort_key_v falling = shuffle(vload16(VECTORS - 1 - v, keys + j), NUMBERS ^ 15);
                chunk[v] = NUMBERS + v * 16 < (sort_key_t)taken ? vload16(v, keys + i) : falling;
            }
            i += taken;
            sort_bitonic(chunk, CHUNK);
            if (spare) EACH_VECTOR vstore16(chunk[v], v, spare + from);
            else EACH_VECTOR put(ARGUMENTS, row, origin + from + v * 16, chunk[v]);
        }
    }
}

// What a merge reads past the last run should not be uninitialised.
INLINE void clear_chunk(KEYS keys) {
    EACH_VECTOR vstore16((sort_key_v)0, v, keys);
}

KERNEL {
    if (!LAST && get_group_id(0) == 0) clear_chunk((KEYS)out + tasks / splits * pitch);
    for (index_t task = get_group_id(0); task < tasks; task += get_num_groups(0)) {
        index_t row = task / splits, first = (task - row * splits) * span, count = min(span, pitch - first);
#if FIRST
        KEYS keys = (KEYS)source + get_group_id(0) * 2 * (span + CHUNK);
        KEYS spare = keys + span + CHUNK;
        clear_chunk(keys + count);
        clear_chunk(spare + count);
        for (index_t i = 0; i < count; i += 16) {
            index_t left = clamp(length - first - i, (index_t)0, (index_t)16);
            sort_key_v loaded = left ? a_load(row, first + i, left == 16).v0 : 0;
            vstore16(NUMBERS < (sort_key_t)left ? loaded : ~(sort_key_v)0, 0, keys + i);
        }
        for (index_t i = 0; i < count; i += CHUNK) {
            sort_key_v chunk[VECTORS];
            EACH_VECTOR chunk[v] = vload16(v, keys + i);
            UNROLL for (uint bit = 1; bit < CHUNK; bit *= 2) {
                exchange(chunk, 2 * bit - 1, bit);
                sort_bitonic(chunk, bit);
            }
            EACH_VECTOR vstore16(chunk[v], v, keys + i);
        }
        for (index_t size = CHUNK; keys; size *= 2) {
            KEYS merged = 2 * size < count ? spare : 0;
            merge(ARGUMENTS, keys, count, size, 0, count, merged, row, first);
            spare = keys, keys = merged;
        }
#else
        merge(ARGUMENTS, (KEYS)source + row * pitch, pitch, run_length, first, first + count, 0, row, 0);
#endif
    }
}
