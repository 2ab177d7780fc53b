"""Distinct integers below a count, in random order. The method depends on sizes, never on the device."""

from typing import Any

import numpy as np

from ..array import as_shape
from ..base.dtypes import INT64
from ..routines.creation import arange
from .stream import UP_TO, Stream

_LAST_KEY = 2**64 - 1
PIECE = 2**24  # keys that are made at a time
MOST_KEYS = 2**31  # a longer range is sampled without a key for each of its integers


def shuffled_range(stream: Stream, count: int) -> Any:
    return np.argsort(stream.draw(UP_TO, as_shape(count), _LAST_KEY))


def distinct_integers(stream: Stream, count: int, wanted: int) -> Any:
    if count <= PIECE or 4 * wanted > count:
        return shuffled_range(stream, count)[:wanted]
    return (_smallest_keys if count <= MOST_KEYS else _without_repeats)(stream, count, wanted)


def _smallest_keys(stream: Stream, count: int, wanted: int) -> Any:
    """The start of `shuffled_range`. Only the keys that are small enough to be in it are kept and sorted."""
    keys_at, expected = stream.draw_by_place(UP_TO, _LAST_KEY), wanted + 32
    while True:
        expected *= 2
        limit = min(_LAST_KEY * expected // count, _LAST_KEY)
        pieces = (arange(start, min(start + PIECE, count)) for start in range(0, count, PIECE))
        places: Any = np.concatenate([piece[keys_at(piece) <= limit] for piece in pieces])
        if len(places) >= wanted:
            return places[np.argsort(keys_at(places))[:wanted]]


def _without_repeats(stream: Stream, count: int, wanted: int) -> Any:
    """Independent draws, of which only the first of each value counts."""
    if count > np.iinfo(INT64).max:
        raise OverflowError(f"a population of {count} does not fit in int64")
    found: Any = arange(0)
    while len(found) < wanted:
        found = np.concatenate([found, stream.draw(UP_TO, (wanted - len(found),), count - 1).astype(INT64)])
        found = found[np.sort(np.unique(found, return_index=True)[1])]
    return found
