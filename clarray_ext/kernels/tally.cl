// Combines values with the elements at given places, by integer atomics, whose order cannot matter.
// Places outside the target are passed over. A value gets there in up to three steps, so that no place is
// fought over: a thread merges a run for one place in registers; a group merges those in a cache in local
// memory, whose slots go to the first place that asks; and what is left goes to global memory.
//
// A total has WORDS words. One is combined by ATOMIC, two are a 64-bit sum, and four an exact sum of floats.

#define FREE ((uint)-1)

#if WORDS == 1
typedef value_t total_t;
#define word_t value_t
#define NOTHING identity
#define MERGE merge
#elif WORDS == 2
typedef ulong total_t;
#define word_t uint
#define NOTHING 0
#define WORD(total, k) (uint)((total) >> 32 * (k))
#define MERGE(a, b) ((a) + (b))
#else
typedef ulong2 total_t;
#define word_t uint
#define NOTHING 0
#define WORD wide_word
#define MERGE wide_sum
#endif

#if HAS_WIDE_ATOMICS
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif

// Adds to a 64-bit integer, and gives what that carries into the next. Whoever makes a word wrap sees it.
INLINE uint add_wide(global ulong *sum, ulong term) {
#if HAS_WIDE_ATOMICS
    return term && atom_add(sum, term) > ~term;
#else
    uint low = term, carry = low && atomic_add((global uint *)sum, low) > ~low, high = (term >> 32) + carry;
    return high ? atomic_add((global uint *)sum + 1, high) > ~high : carry;
#endif
}

INLINE void to_target(PARAMETERS, index_t place, total_t total) {
#if WORDS == 1
    ATOMIC((global word_t *)out + place, total);
#elif WORDS == 2
    add_wide((global ulong *)out + place, total);
#else
    index_t row = (uindex_t)place / bins, bin = place - row * bins;
    if ((long)total.y < 0) total = wide_negative(total), row += NEGATIVE_ROWS;
    ulong next = row % 2 ? total.y >> 32 : 0, carry = 0;
    uint4 words = as_uint4(total);
    if (row % 2) total = as_ulong2((uint4)(0, words.x, words.y, words.z));
    for (global ulong *sum = (global ulong *)out + row / 2 * bins + bin; total.x || total.y || next || carry; sum += bins) {
        if (total.x + carry) carry = add_wide(sum, total.x + carry);
        total = (ulong2)(total.y, next), next = 0;
    }
#endif
}

INLINE void to_cache(PARAMETERS, index_t place, total_t total, local uint *owners, local word_t *cache) {
    uint slot = (uindex_t)place % SLOTS;
    uint owner = reach <= SLOTS ? FREE : (uindex_t)place < FREE ? atomic_cmpxchg(owners + slot, FREE, (uint)place) : 0;
    if (owner != FREE && owner != place) {
        to_target(ARGUMENTS, place, total);
        return;
    }
#if WORDS == 1
    ATOMIC(cache + slot, total);
#else
    uint carry = 0;
    UNROLL EACH(WORDS) {
        uint word = WORD(total, lane) + carry;
        if (word) carry = atomic_add(cache + lane * SLOTS + slot, word) > ~word;
    }
#endif
}

KERNEL {
    local uint owners[SLOTS];
    local word_t cache[WORDS * SLOTS];
    uint me = get_local_id(0);
    for (uint slot = me; slot < SLOTS; slot += GROUP_SIZE) {
        owners[slot] = reach <= SLOTS ? slot : FREE;
        UNROLL EACH(WORDS) cache[lane * SLOTS + slot] = NOTHING;
    }
    SYNC();

    index_t first = get_group_id(0) * span, end = first + min(span, a_length - first), held = -1;
    total_t total = NOTHING;
    for (index_t i = first + me * LANES; i < end; i += GROUP_SIZE * LANES) {
        a_values loaded = a_load(i, i + LANES <= end);
        offset_t offsets[LANES];
        value_t values[LANES];
        offset_unpack(loaded.v0, offsets);
        value_unpack(loaded.v1, values);
        UNROLL EACH(LANES) {
            offset_t number = (offset_t)origin + offsets[lane];
            bool counts = i + lane < end && number >= 0 && number < bins;
            index_t place = number;
#if WORDS == 4
            uint row;
            total_t term = fixed_point(values[lane], &row);
            counts &= term.x || term.y;
            place += row * bins;
#else
            total_t term = values[lane];
#endif
            if (counts && place == held) {
                total = MERGE(total, term);
            } else if (counts) {
                if (held >= 0) to_cache(ARGUMENTS, held, total, owners, cache);
                held = place, total = term;
            }
        }
    }
    if (held >= 0) to_cache(ARGUMENTS, held, total, owners, cache);
    SYNC();

    for (uint slot = me; slot < min(reach, (index_t)SLOTS); slot += GROUP_SIZE) {
#define HALF(k) upsample(cache[((k) + 1) * SLOTS + slot], cache[(k) * SLOTS + slot])
#if WORDS == 1
        if (cache[slot] != NOTHING) to_target(ARGUMENTS, owners[slot], cache[slot]);
#elif WORDS == 2
        if (HALF(0)) to_target(ARGUMENTS, owners[slot], HALF(0));
#else
        if (owners[slot] != FREE) to_target(ARGUMENTS, owners[slot], (ulong2)(HALF(0), HALF(2)));
#endif
    }
}
