// Extends the known prefix of each wanted key by a digit, from the counts of the keys with that prefix.
// Its rank becomes the rank among the keys with the longer prefix.
KERNEL {
    index_t slot = get_global_id(0);
    if (slot >= total) return;
    sort_key_t prefix = sort_key_read(prefixes, slot);
    index_t owner = slot - slot % slots;  // slots with one prefix share the counts of the first
    while (sort_key_read(prefixes, owner) != prefix) owner++;
    global const long *counts = (global const long *)table + owner * DIGITS;
    long rank = ((global long *)ranks)[slot], through = 0, below = 0;
    uint digit = 0;
    for (int k = 0; k < DIGITS - 1; k++) {
        through += counts[k];
        if (through <= rank) {
            below = through;
            digit++;
        }
    }
    sort_key_write(out, slot, prefix << 8 | digit);
    ((global long *)ranks)[slot] = rank - below;
}
