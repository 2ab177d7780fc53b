"""Integer arithmetic that many plans need."""

NARROW_INDEX_LIMIT = 2**31 - 2**24  # of 32-bit indices. It leaves room for rounding a grid up


def ceil_div(count: int, part: int) -> int:
    """How many parts cover a count."""
    return -(-count // part)


def round_up(count: int, multiple: int) -> int:
    return ceil_div(count, multiple) * multiple


def next_power_of_two(at_least: int) -> int:
    return 1 << max(at_least - 1, 0).bit_length()
