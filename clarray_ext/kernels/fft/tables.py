"""Tables of roots of unity. The host works them out in float64, and each context keeps the latest."""

from collections.abc import Callable, Hashable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ...base.dtypes import DType
from ...base.layout import Layout, dense
from ...cl.context import Context
from ...cl.memory import Buffer
from ...graph.node import Node, computed

MAX_TABLES = 256
MEMORY_SHARE = 32  # of the pool's limit, for all of them

_kept: WeakKeyDictionary[Context, dict[Hashable, tuple[Layout, Buffer]]] = WeakKeyDictionary()


def table(context: Context, dtype: DType, make: Callable[..., np.ndarray], *arguments: Any) -> Node:
    """`make(*arguments)` on the device."""
    key = dtype, make, arguments
    with context.lock:
        kept = _kept.setdefault(context, {})
        found = kept.pop(key) if key in kept else _upload(context, kept, make(*arguments).astype(dtype))
        kept[key] = found
    return computed(context, *found)


def _upload(context: Context, kept: dict[Hashable, Any], values: np.ndarray) -> tuple[Layout, Buffer]:
    room = context.pool.limit // MEMORY_SHARE
    while len(kept) >= MAX_TABLES or sum(layout.nbytes for layout, _ in kept.values()) > room:
        del kept[next(iter(kept))]
    return dense(values.dtype, values.shape), context.upload(values)


def unit_roots(exponents: Any, n: int) -> Any:
    """`exp(-2j * pi * exponents / n)`. Whole quarter turns are taken out in integers, which loses nothing."""
    quarters = (8 * np.asarray(exponents, np.int64) + n) // (2 * n)
    angles = (4 * exponents - quarters * n) / n * (np.pi / 2)
    return (np.cos(angles) - 1j * np.sin(angles)) * np.array([1, -1j, -1, 1j])[quarters % 4]


def twiddles(points: int, radices: tuple[int, ...], is_real: bool) -> np.ndarray:
    """What a tile's kernel reads, in order.

    A real transform has the roots that untangle it first. Then each pass has the roots of its own radix, and
    for each of a butterfly's outputs but the first, that output's factor in every block.
    """
    parts, rest = [unit_roots(np.arange(points // 2 + 1 if is_real else 1), 2 * points)], points
    for radix in radices:
        exponents = np.outer(np.arange(1, radix), np.arange(rest // radix))
        parts += [unit_roots(np.arange(radix), radix), unit_roots(exponents.ravel(), rest)]
        rest //= radix
    return np.concatenate(parts)


def chirp(n: int) -> np.ndarray:
    return unit_roots(np.arange(n, dtype=np.int64) ** 2 % (2 * n), 2 * n)


def chirp_spectrum(n: int, padded: int) -> np.ndarray:
    """The filter of Bluestein's convolution, with the inverse transform's scale in it."""
    taps = np.zeros(padded, complex)
    taps[:n] = chirp(n).conj()
    taps[padded - n + 1 :] = taps[n - 1 : 0 : -1]
    return np.fft.fft(taps, norm="forward")
