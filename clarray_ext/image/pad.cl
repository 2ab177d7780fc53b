// Writes a frame's keys with the border around them. Each work-item takes one vector of one row.
KERNEL {
    uindex_t item = ((uindex_t)first_group + get_group_id(0)) * GROUP_SIZE + get_local_id(0);
    if (item >= items) return;
    uindex_t line = item / vectors, plane = line / padded_height, image = plane / padded_depth;
    index_t x = (index_t)(item - line * vectors) * READ_LANES - margin;
    index_t y = line - plane * padded_height, z = plane - image * padded_depth;
    row_t row = find_row(ARGUMENTS, image, z - before_z, y - before_y);
    if (x >= 0 && x + READ_LANES <= length) {
        key_store_aligned(out, item * READ_LANES, read_keys(ARGUMENTS, row, x));
    } else {
        EACH(READ_LANES) key_write(out, item * READ_LANES + lane, read_key(ARGUMENTS, row, x + lane));
    }
}
