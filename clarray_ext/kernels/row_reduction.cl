// One pass over a row, for every member of its team. This is a template, filled in for each pass.
INLINE $s ${s}_reduce(PARAMETERS, index_t row, uint member, local $s *shared) {
    $s nothing = ${s}_nothing;
    ${s}_vector total = ${s}_repeat(nothing);
    index_t i = member * $LANES;
    for (; i + $LANES <= length; i += team * $LANES) {
        ${s}_values values = ${s}_load(row, i, true);
        ${s}_vector next = ${s}_start(values, i, 1);
        total = ${s}_merge_all(total, next);
    }
    if (i < length) {
        ${s}_values values = ${s}_load(row, i, false);
        ${s}_vector next = ${s}_start(values, i, 1);
        total = ${s}_merge_all(total, ${s}_keep_first(next, length - i, nothing));
    }
    $s all = team_first(team_total(${s}_fold(total), shared, team, 1), shared, team);
    if (GROUP_SIZE > 1 && (WARP == 1 || team > WARP)) SYNC();
    return all;
}

