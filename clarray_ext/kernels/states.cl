// The state of a reduction, as the type $s, and a vector of them as ${s}_vector. This is a template: what
// stands between two at signs is repeated for each field.
typedef struct { @${kind}_t $f;@ } $s;
typedef struct { @${kind}_v $f;@ } ${s}_vector;
typedef struct { @${kind}_t $f[$LANES];@ } ${s}_lanes;

#define ${s}_nothing { @$nothing,@ }
// From a loader's values. `index` is that of the first lane, and `step` what each lane adds to it.
#define ${s}_start(values, index, step) { @$start,@ }

INLINE $s ${s}_merge($s a, $s b) { $s c = { @${kind}_merge_t($both),@ }; return c; }
INLINE ${s}_vector ${s}_merge_all(${s}_vector a, ${s}_vector b) { ${s}_vector c = { @${kind}_merge_v($both),@ }; return c; }
INLINE ${s}_vector ${s}_repeat($s a) { ${s}_vector c = { @${kind}_splat(a.$f),@ }; return c; }
INLINE ${s}_vector ${s}_join(const ${s}_lanes *a) { ${s}_vector c = { @${kind}_pack(a->$f),@ }; return c; }
INLINE void ${s}_split(${s}_vector a, ${s}_lanes *c) { @${kind}_unpack(a.$f, c->$f);@ }
INLINE $s ${s}_get(const ${s}_lanes *a, int lane) { $s c = { @a->$f[lane],@ }; return c; }
INLINE void ${s}_set(${s}_lanes *c, int lane, $s a) { @c->$f[lane] = a.$f;@ }

INLINE ${s}_vector ${s}_keep_first(${s}_vector a, index_t count, $s nothing) {
    @{ ${kind}_t x[$LANES]; ${kind}_unpack(a.$f, x); EACH_LANE($LANES) if (lane >= count) x[lane] = nothing.$f; a.$f = ${kind}_pack(x); }@
    return a;
}

INLINE $s ${s}_fold(${s}_vector total) {
    ${s}_lanes lanes;
    ${s}_split(total, &lanes);
    UNROLL for (int half_way = $LANES / 2; half_way > 0; half_way /= 2) {
        UNROLL EACH($LANES / 2) ${s}_set(&lanes, lane, ${s}_get(&lanes, lane + half_way));
        total = ${s}_merge_all(total, ${s}_join(&lanes));
        ${s}_split(total, &lanes);
    }
    return ${s}_get(&lanes, 0);
}

// Field by field, so that no padding is read.
INLINE void ${s}_to_words($s a, uint *words) {
    @{ union { ${kind}_t field; uint words[4]; } u = {.words = {0}}; u.field = a.$f; UNROLL EACH($words) words[$word + lane] = u.words[lane]; }@
}
INLINE $s ${s}_from_words(const uint *words) {
    $s c;
    @{ union { ${kind}_t field; uint words[$words]; } u; UNROLL EACH($words) u.words[lane] = words[$word + lane]; c.$f = u.field; }@
    return c;
}

DEFINE_COLLECTIVES($s, ${s}_merge)
