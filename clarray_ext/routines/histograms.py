"""Histograms. NumPy chooses the edges, from the data's extremes; the device does the counting."""

import operator
from collections.abc import Callable, Sequence
from math import ceil, log2, prod, sqrt
from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import BOOL, FLOAT32, FLOAT64, INT64, UINT8, is_float, is_narrow, kind_letter, widened
from ..base.errors import Unsupported
from ..kernels.count import count
from ..kernels.gather import index_dtype
from ..kernels.search import even_bins
from ..kernels.tally import exact_sums
from ..ndarray.dispatch import implements, replayed
from ..ufuncs.row import row_op
from ..ufuncs.table import ROWS
from .creation import zeros
from .fallback import on_host
from .selection import Selection, index_array, masked
from .sorting import insertion_points
from .tallies import can_sum_exactly
from .ufunc_methods import combine_at


@replayed
def bin_totals(numbers: CLArray, bins: int, weights: CLArray | None) -> CLArray:
    """The count or the weight in each bin. The number `bins` stands for none."""
    if weights is None:
        return CLArray._of(count(numbers._value(), bins))[0]
    kind = kind_letter(weights.dtype)
    wide = (
        INT64
        if kind in "biu"
        else np.result_type(weights.dtype, FLOAT64 if weights.device.float64 else FLOAT32)
    )
    if kind == "f" and can_sum_exactly(weights, bins, term := widened(weights.dtype)):
        return CLArray._of(exact_sums(numbers._value(), weights._value(), zeros(bins, term)._value(), wide))
    sums = zeros(bins + 1, wide)
    combine_at(np.add, row_op(ROWS[np.add], (wide, wide), wide), Selection(sums, {0: numbers}, 0), weights)
    return sums[:bins]


def _as_floats(weights: CLArray) -> CLArray:
    """NumPy makes weights float64. A narrower float has the same value, and takes less to sum."""
    stays = weights.device.float64 and is_float(weights.dtype)
    return weights if stays else weights.astype(FLOAT64, casting="safe", copy=False)


@implements(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> CLArray:
    x, bins = asarray(index_array(x)), operator.index(minlength)
    if x.ndim != 1:
        raise ValueError("the array to count must be one dimensional")
    if x.dtype.kind not in "biu":
        raise TypeError(
            f"Cannot cast array data from {x.dtype!r} to dtype('int64') according to the rule 'safe'"
        )
    if bins < 0:
        raise ValueError("'minlength' must not be negative")
    if weights is not None:
        weights = asarray(weights)
        if weights.shape != x.shape:
            raise ValueError("The weights and list don't have the same length.")
        weights = _as_floats(weights)
    if not x.size:
        return zeros(bins, INT64)
    # One reading finds both: as unsigned, a negative number is larger than any other.
    largest = int(x.astype(f"u{x.itemsize}", copy=False).max())
    if largest >= 2 ** (8 * x.itemsize - 1 if x.dtype.kind == "i" else 63):
        raise ValueError("'list' argument must have no negative elements")
    return bin_totals(x, max(bins, largest + 1), weights).copy()


def _extremes(a: CLArray) -> np.ndarray:
    """A host array that stands for `a` when edges are chosen."""
    return np.array([a.min().get(), a.max().get()] if a.size else [], a.dtype)


def _moment(a: CLArray, power: int) -> float:
    wide = a if is_float(a.dtype) and not is_narrow(a.dtype) else a.astype(FLOAT64)
    return float(((wide - wide.mean()) ** power).mean())


def _doane(a: CLArray, spread: float) -> float:
    n, variance = a.size, _moment(a, 2)
    if n <= 2 or not variance:
        return 0
    skewness = _moment(a, 3) / variance**1.5 / sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    return spread / (1 + log2(n) + log2(1 + abs(skewness)))


# The width of a bin, from the data and its range.
_WIDTHS: dict[str, Callable[[Any, float], float]] = {
    "sqrt": lambda a, spread: spread / sqrt(a.size),
    "sturges": lambda a, spread: spread / (log2(a.size) + 1),
    "rice": lambda a, spread: spread / (2 * a.size ** (1 / 3)),
    "scott": lambda a, spread: (24 * sqrt(np.pi) / a.size) ** (1 / 3) * sqrt(_moment(a, 2)),
    "doane": _doane,
    "fd": lambda a, spread: 2 * float(np.subtract(*on_host(np.percentile(a, [75, 25])))) * a.size ** (-1 / 3),
    "auto": lambda a, spread: min(
        max(_WIDTHS["fd"](a, spread), _WIDTHS["sqrt"](a, spread) / 2), _WIDTHS["sturges"](a, spread)
    ),
}


def _length(ends: Any) -> float:
    """Floats are subtracted in their own dtype, as NumPy does, and integers exactly."""
    low, high = (int(end) if isinstance(end, np.integer) else end for end in ends)
    return float(high - low)


def _estimated_bins(a: CLArray, rule: str, limits: Any) -> int:
    if rule == "stone":
        raise Unsupported("Stone's rule has no device version")
    ends: Any = _extremes(a) if limits is None else limits
    np.histogram_bin_edges(np.zeros(0), rule, ends if len(ends) else None)  # NumPy's checks
    if limits is not None:
        a = masked(a, (a >= limits[0]) & (a <= limits[1]))
    width = _WIDTHS[rule](a, _length(ends if limits is None else _extremes(a))) if a.size else 0
    return max(ceil(_length(ends) / (max(width, 1) if a.dtype.kind in "iu" else width)), 1) if width else 1


def _prepared(a: Any, bins: Any, limits: Any, weights: Any) -> tuple[CLArray, np.ndarray, CLArray | None]:
    """The data, the edges on the host, and the weights."""
    a, (bins, limits) = asarray(a), on_host((bins, limits))
    if a.dtype.kind == "c":
        raise Unsupported("complex numbers are binned on the host")
    a = a.astype(UINT8) if a.dtype == BOOL else a
    if weights is not None and (weights := asarray(weights)).shape != a.shape:
        raise ValueError("weights should have the same shape as a.")
    if isinstance(bins, str):
        if weights is not None:
            raise TypeError("Automated estimation of the number of bins is not supported for weighted data")
        bins = _estimated_bins(a, bins, limits)
    sample = _extremes(a) if limits is None and np.ndim(bins) == 0 else np.zeros(0, a.dtype)
    return a, np.histogram_bin_edges(sample, bins, limits), weights


def _bin_numbers(a: CLArray, edges: np.ndarray) -> CLArray:
    """Each value's bin, or the number of bins if it is in none. The last bin includes its upper edge."""
    bins, common = len(edges) - 1, np.result_type(a.dtype, edges.dtype)
    if is_float(common):
        numbers = even_bins(edges.astype(np.result_type(common, FLOAT32)), a._value())
        if numbers is not None:
            return CLArray._of(numbers)
    found = insertion_points(asarray(edges[1:-1]), a, right=True)
    return asarray(np.where((a >= edges[0]) & (a <= edges[-1]), found, bins))


@implements(np.histogram_bin_edges)
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> CLArray:
    return asarray(_prepared(a, bins, range, weights)[1])


@implements(np.histogram)
def histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    a, edges, weights = _prepared(a, bins, range, weights)
    counts = (
        bin_totals(_bin_numbers(a, edges), len(edges) - 1, weights) if len(edges) > 1 else zeros(0, INT64)
    )
    counts = counts.astype(INT64 if weights is None else weights.dtype)
    return counts / np.diff(edges).astype(FLOAT64) / counts.sum() if density else counts, asarray(edges)


def _grid(columns: Sequence[CLArray], all_edges: Sequence[np.ndarray], density: Any, weights: Any) -> CLArray:
    shape = [len(edges) - 1 for edges in all_edges]
    cells = prod(shape)
    if weights is not None:
        weights = _as_floats(asarray(weights))
        if weights.shape != columns[0].shape:
            raise ValueError("The weights and the sample don't have the same length.")
    cell: Any = 0
    outside: Any = False
    for column, edges, bins in zip(columns, all_edges, shape, strict=True):
        numbers = _bin_numbers(column, edges).astype(index_dtype(2 ** len(shape) * cells), copy=False)
        cell, outside = cell * bins + numbers, outside | (numbers == bins)
    counts = (
        bin_totals(asarray(np.where(outside, cells, cell)), cells, weights).reshape(shape).astype(FLOAT64)
    )
    if density:
        total = counts.sum()
        for axis, edges in enumerate(all_edges):
            counts = counts / np.diff(edges).reshape(-1, *[1] * (len(shape) - axis - 1))
        counts = counts / total
    return counts


def _columns(sample: Sequence[Any]) -> list[CLArray]:
    columns = [asarray(column) for column in sample]
    if any(column.ndim != 1 or column.shape != columns[0].shape for column in columns):
        raise ValueError("the coordinates must be vectors of the same length.")
    dtype = np.result_type(*(column.dtype for column in columns))
    return [column.astype(dtype, copy=False) for column in columns]


@implements(np.histogramdd)
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    if isinstance(sample, CLArray | np.ndarray) and sample.ndim == 2:
        sample = asarray(sample).T
    columns = _columns(sample if len(sample) and np.ndim(sample[0]) else [sample])
    _, edges = np.histogramdd([_extremes(column) for column in columns], *on_host((bins, range)))
    return _grid(columns, edges, density, weights), [asarray(part) for part in edges]


@implements(np.histogram2d)
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    columns = _columns([x, y])
    _, *edges = np.histogram2d(_extremes(columns[0]), _extremes(columns[1]), *on_host((bins, range)))
    return _grid(columns, edges, density, weights), *map(asarray, edges)
