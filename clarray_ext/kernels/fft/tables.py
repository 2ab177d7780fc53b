"""Tables of roots of unity. The host works them out in float64, and each context keeps the latest."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ...base.layout import Layout, dense
from ...cl.context import Context
from ...graph.node import Node, computed
from ...graph.record import produce

MAX_TABLES = 256
MEMORY_SHARE = 32  # of the pool's limit, for all of them

Table: TypeAlias = tuple[Any, ...]  # a dtype, the function that makes the values, and its arguments


def on_device(context: Context, table: Table) -> Node:
    """The caller holds the context's lock."""
    kept = context.tables
    if (found := kept.pop(table, None)) is None:
        dtype, make, *arguments = table
        values, room = make(*arguments).astype(dtype), context.pool.limit // MEMORY_SHARE
        while len(kept) >= MAX_TABLES or sum(layout.nbytes for layout, _ in kept.values()) > room:
            del kept[next(iter(kept))]
        found = dense(dtype, values.shape), context.upload(values)
    kept[table] = found
    return computed(context, *found)


def beside(x: Node, table: Table, length: int) -> Node:
    """A table in the context of x. A routine's tape looks it up each time, and so keeps no copy."""
    return produce(_look_up, dense(table[0], (length,)), (x,), table)


def _look_up(layout: Layout, sources: Sequence[Node], table: Table) -> Node:
    with sources[0].context.lock:
        return on_device(sources[0].context, table)


def unit_roots(exponents: Any, n: int) -> Any:
    """`exp(-2j * pi * exponents / n)`. Whole quarter turns are taken out in integers, which loses nothing."""
    quarters = (8 * np.asarray(exponents, np.int64) + n) // (2 * n)
    angles = (4 * exponents - quarters * n) / n * (np.pi / 2)
    return (np.cos(angles) - 1j * np.sin(angles)) * np.array([1, -1j, -1, 1j])[quarters % 4]


def twiddles(points: int, radices: tuple[int, ...], is_real: bool, interleaved: int) -> np.ndarray:
    """What a tile's kernel reads, in order.

    A real transform has the roots that untangle it first. Then each pass has the roots of its own radix, and
    for each of a butterfly's outputs but the first, that output's factor in every block. Last come those of
    the pass that joins a row's `interleaved` parts, if it has any.
    """
    parts, rest = [unit_roots(np.arange(points // 2 + 1 if is_real else 1), 2 * points)], points
    for radix in radices:
        exponents = np.outer(np.arange(1, radix), np.arange(rest // radix))
        parts += [unit_roots(np.arange(radix), radix), unit_roots(exponents.ravel(), rest)]
        rest //= radix
    parts.append(
        unit_roots(np.outer(np.arange(points), np.arange(interleaved)).ravel(), points * interleaved or 1)
    )
    return np.concatenate(parts)


def chirp(n: int) -> np.ndarray:
    return unit_roots(np.arange(n, dtype=np.int64) ** 2 % (2 * n), 2 * n)


def chirp_spectrum(n: int, padded: int) -> np.ndarray:
    """The filter of Bluestein's convolution, with the inverse transform's scale in it."""
    taps = np.zeros(padded, complex)
    taps[:n] = chirp(n).conj()
    taps[padded - n + 1 :] = taps[n - 1 : 0 : -1]
    return np.fft.fft(taps, norm="forward")
