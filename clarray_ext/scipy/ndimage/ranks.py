"""The rank filters. Unlike SciPy's, they give NaN for a window with one, and keep every integer exact."""

import operator
from collections.abc import Callable
from typing import Any

from ...image.arguments import as_image
from ...image.methods import select
from .._names import routine
from .arguments import ArgumentError, Output, checked_axes
from .windows import borders_of, size_or_footprint

__all__ = [
    "maximum_filter",
    "maximum_filter1d",
    "median_filter",
    "minimum_filter",
    "minimum_filter1d",
    "percentile_filter",
    "rank_filter",
]


@routine("ndimage")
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


@routine("ndimage")
def minimum_filter1d(
    input: Any,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Any:
    """See `scipy.ndimage.minimum_filter1d`."""
    return _filter(lambda cells: 0, input, size, None, output, mode, cval, origin, [axis])


@routine("ndimage")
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


@routine("ndimage")
def maximum_filter1d(
    input: Any,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Any:
    """See `scipy.ndimage.maximum_filter1d`."""
    return _filter(lambda cells: cells - 1, input, size, None, output, mode, cval, origin, [axis])


@routine("ndimage")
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


@routine("ndimage")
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
            raise ArgumentError(f"rank {rank} is not within a footprint of {cells} cells")
        return rank % cells

    return _filter(from_lowest, input, size, footprint, output, mode, cval, origin, axes)


@routine("ndimage")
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
        raise ArgumentError(f"percentile must lie between -100 and 100, not {percentile!r}")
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
    axes = checked_axes(axes, image.ndim)
    window = size_or_footprint(size, footprint, origin, axes, image.ndim)
    target = Output.of(output, image.dtype, image.shape)
    return target.deliver(select(image, window, rank(window.cells), borders_of(mode, axes, image.ndim), cval))
