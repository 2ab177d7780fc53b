"""The rank filters of `scipy.ndimage`, with its signatures and results.

Unlike SciPy's, they give NaN wherever a window holds one, and are exact for every 64-bit integer.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..array import CLArray
from ..base.errors import warn
from ..ndarray.dispatch import replayed
from ..routines.results import deliver
from .arguments import as_image, choice, positive_sizes
from .selection import select
from .window import Window

MODES = {
    "reflect": "reflect",
    "constant": "constant",
    "nearest": "replicate",
    "mirror": "mirror",
    "wrap": "wrap",
    "grid-mirror": "reflect",
    "grid-constant": "constant",
    "grid-wrap": "wrap",
}


@replayed
def minimum_filter(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Any = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """See `scipy.ndimage.minimum_filter`."""
    return _filter(lambda cells: 0, input, size, footprint, output, mode, cval, origin, axes)


@replayed
def maximum_filter(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Any = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """See `scipy.ndimage.maximum_filter`."""
    return _filter(lambda cells: cells - 1, input, size, footprint, output, mode, cval, origin, axes)


@replayed
def median_filter(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Any = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """See `scipy.ndimage.median_filter`."""
    return _filter(lambda cells: cells // 2, input, size, footprint, output, mode, cval, origin, axes)


@replayed
def rank_filter(
    input: Any,
    rank: int,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Any = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """See `scipy.ndimage.rank_filter`."""
    rank = operator.index(rank)

    def from_lowest(cells: int) -> int:
        if not -cells <= rank < cells:
            raise ValueError(f"rank {rank} is not within a footprint of {cells} cells")
        return rank % cells

    return _filter(from_lowest, input, size, footprint, output, mode, cval, origin, axes)


@replayed
def percentile_filter(
    input: Any,
    percentile: float,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Any = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """See `scipy.ndimage.percentile_filter`."""
    if not -100 <= percentile <= 100:
        raise ValueError(f"percentile must lie between -100 and 100, not {percentile!r}")
    share = float(percentile) + (100 if percentile < 0 else 0)

    def rank(cells: int) -> int:
        return min(int(cells * share / 100), cells - 1)

    return _filter(rank, input, size, footprint, output, mode, cval, origin, axes)


def _filter(
    rank: Callable[[int], int],
    input: Any,
    size: Any,
    footprint: Any,
    output: Any,
    mode: Any,
    cval: float,
    origin: Any,
    axes: Any,
) -> Any:
    image = as_image(input)
    axes = normalize_axis_tuple(range(image.ndim) if axes is None else axes, image.ndim)

    def spread(name: str, value: Any, default: Any) -> tuple[Any, ...]:
        """One value, or one for each of `axes`, as one for each axis of the image."""
        values = list(value) if np.ndim(value) else [value] * len(axes)
        if len(values) != len(axes):
            raise ValueError(f"{name} has {len(values)} entries for {len(axes)} filtered axes")
        return tuple(values[axes.index(axis)] if axis in axes else default for axis in range(image.ndim))

    if footprint is not None:
        if size is not None:
            warn("ignoring size because footprint is set", UserWarning, stacklevel=6)
        footprint = np.asarray(footprint) != 0
        # As in SciPy, a footprint's axes are the filtered ones in ascending order.
        extents = spread("the footprint's shape", footprint.shape, 1)
        ordered = iter(footprint.shape)
        shape = tuple(next(ordered) if axis in axes else n for axis, n in enumerate(extents))
    elif size is None:
        raise ValueError("a filter needs a size or a footprint")
    else:
        shape = positive_sizes(spread("size", size, 1))
    window = Window.of(shape, footprint, [operator.index(n) for n in spread("origin", origin, 0)])
    if not all(0 <= before < n for before, n in zip(window.before, shape, strict=True)):
        raise ValueError(f"origin {origin!r} lies outside a window of shape {shape}")
    borders = [MODES[choice("mode", name, MODES)] for name in spread("mode", mode, "nearest")]
    result = select(image, window, rank(window.cells), borders, cval)
    if isinstance(output, CLArray | np.ndarray):
        return deliver(result, output, "unsafe")
    return result if output is None else result.astype(output, copy=False)
