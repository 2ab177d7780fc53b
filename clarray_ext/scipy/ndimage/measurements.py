"""Statistics of labelled regions. Each is the same on every run.

What SciPy returns as tuples of numbers comes to the host as such. Under `cx.jit` it stays a device array.
"""

import operator
from typing import Any, NamedTuple

import numpy as np

from ...array import CLArray, asarray
from ...base.dtypes import FLOAT32, FLOAT64, INT64, UINT32, UINT64, DType, is_inexact, widened
from ...base.errors import Unsupported
from ...graph.host import check
from ...graph.record import apply
from ...kernels.count import count
from ...kernels.gather import index_dtype
from ...kernels.keys import decode_op, keys_of
from .._names import routine
from .arguments import check_fits
from .grid import coordinate, positions
from .regions import Regions
from .sums import as_array

__all__ = (
    "center_of_mass extrema histogram maximum maximum_position mean median minimum minimum_position".split()
)
__all__ += "standard_deviation sum sum_labels variance".split()


def _real(array: CLArray) -> DType:
    return FLOAT64 if array.device.float64 else FLOAT32


def _total(regions: Regions, values: Any) -> Any:
    """As SciPy has it: a single region's in NumPy's dtype for a sum, and otherwise a table of float64."""
    if regions.is_single:
        return np.sum(
            values if regions.labels is None else np.where(regions.members(), values, values.dtype.type(0))
        )
    if values.dtype.kind == "c":
        raise TypeError(f"the sums for a sequence of labels must be real, but the input is {values.dtype}")
    return regions.sums(values, _real(values))


def _size(regions: Regions) -> Any:
    if regions.labels is None:
        return _real(regions.values).type(regions.values.size)
    return (regions.members().sum() if regions.is_single else regions.counts()).astype(_real(regions.values))


def _picked(regions: Regions, result: Any) -> Any:
    return result if regions.is_single else regions.pick(result)


@routine("ndimage")
def sum_labels(input: Any, labels: Any = None, index: Any = None) -> Any:
    """See `scipy.ndimage.sum_labels`."""
    regions = Regions.of(input, labels, index)
    return _picked(regions, _total(regions, regions.values))


@routine("ndimage")
def sum(input: Any, labels: Any = None, index: Any = None) -> Any:
    """See `scipy.ndimage.sum_labels`."""
    return sum_labels(input, labels, index)


@routine("ndimage")
def mean(input: Any, labels: Any = None, index: Any = None) -> Any:
    """See `scipy.ndimage.mean`."""
    regions = Regions.of(input, labels, index)
    return _picked(regions, _total(regions, regions.values) / _size(regions))


@routine("ndimage")
def variance(input: Any, labels: Any = None, index: Any = None) -> Any:
    """See `scipy.ndimage.variance`."""
    regions = Regions.of(input, labels, index)
    size = _size(regions)
    means = _total(regions, regions.values) / size
    gaps = regions.values - (means if regions.is_single else regions.spread(means))
    return _picked(regions, _total(regions, gaps * (gaps.conj() if gaps.dtype.kind == "c" else gaps)) / size)


@routine("ndimage")
def standard_deviation(input: Any, labels: Any = None, index: Any = None) -> Any:
    """See `scipy.ndimage.standard_deviation`."""
    return np.sqrt(variance(input, labels, index))


@routine("ndimage", repeatable=False)
def center_of_mass(input: Any, labels: Any = None, index: Any = None) -> Any:
    """See `scipy.ndimage.center_of_mass`."""
    regions = Regions.of(input, labels, index)
    image, values = as_array(input), regions.values
    if not image.ndim:
        raise ValueError("a 0-d array has no centre of mass")
    mass, real, axes = _total(regions, values), _real(values), range(image.ndim)
    moments = (_total(regions, values * coordinate(image, axis).astype(real)) for axis in axes)
    return _as_tuples(regions, [_picked(regions, moment / mass) for moment in moments])


def _as_tuples(regions: Regions, columns: list[Any]) -> Any:
    """One tuple for each region, from an array for each axis."""
    table: Any = np.stack(columns, -1)
    if table.context.is_rehearsal:
        return table
    lists = table.get().reshape(-1, len(columns)).T.tolist()
    rows = list(zip(*lists, strict=True))
    return rows[0] if regions.is_single else rows


class _Extremes(NamedTuple):
    """The least and the greatest key in each bin. NaN has the greatest of all."""

    regions: Regions
    keys: tuple[Any, Any]
    is_empty: Any

    @classmethod
    def of(cls, input: Any, labels: Any, index: Any) -> "_Extremes":
        regions = Regions.of(input, labels, index)
        if regions.values.dtype.kind == "c":
            raise Unsupported("complex numbers are ordered on the host")
        keys = _keys(regions)
        low, complement = regions.least([keys, ~keys])
        high: Any = ~complement
        is_empty = low > high
        if regions.is_single:
            check(is_empty._value(), _refuse_if_empty)
            if is_inexact(regions.values.dtype):  # here SciPy's minimum is NaN too, if any value is
                low = asarray(np.where(np.isnan(_decoded(high, regions.values.dtype)), high, low))
        return cls(regions, (low, high), is_empty)

    def values(self, end: int) -> Any:
        dtype = self.regions.values.dtype
        return self.regions.pick(
            asarray(np.where(self.is_empty, dtype.type(0), _decoded(self.keys[end], dtype)))
        )

    def positions(self, end: int, shape: tuple[int, ...]) -> Any:
        """Of the first pixel that has the extreme value."""
        regions = self.regions
        dtype = UINT32 if regions.values.size < 2**32 else UINT64
        is_extreme = _keys(regions) == regions.spread(self.keys[end])
        places = np.where(is_extreme, positions(regions.values).astype(dtype), ~dtype.type(0))
        (first,) = regions.least([asarray(places)])
        flat, columns = regions.pick(asarray(np.where(self.is_empty, 0, first.astype(INT64)))), []
        for n in reversed(shape):
            columns.append(flat % n)
            flat = flat // n
        return _as_tuples(regions, columns[::-1]) if shape else ()


def _keys(regions: Regions) -> CLArray:
    return CLArray._of(keys_of(regions.values._value(), merge_equals=True).node)


def _decoded(keys: CLArray, dtype: DType) -> CLArray:
    return CLArray._of(apply(decode_op(dtype), keys._value()))


def _refuse_if_empty(is_empty: np.ndarray) -> None:
    if is_empty.any():
        raise ValueError("zero-size array to reduction operation: no pixel has the label")


@routine("ndimage")
def minimum(input: Any, labels: Any = None, index: Any = None) -> Any:
    """See `scipy.ndimage.minimum`."""
    return _Extremes.of(input, labels, index).values(0)


@routine("ndimage")
def maximum(input: Any, labels: Any = None, index: Any = None) -> Any:
    """See `scipy.ndimage.maximum`."""
    return _Extremes.of(input, labels, index).values(1)


@routine("ndimage", repeatable=False)
def minimum_position(input: Any, labels: Any = None, index: Any = None) -> Any:
    """See `scipy.ndimage.minimum_position`. Of equal pixels, the first in C order wins."""
    return _Extremes.of(input, labels, index).positions(0, np.shape(input))


@routine("ndimage", repeatable=False)
def maximum_position(input: Any, labels: Any = None, index: Any = None) -> Any:
    """See `scipy.ndimage.maximum_position`. Of equal pixels, the first in C order wins."""
    return _Extremes.of(input, labels, index).positions(1, np.shape(input))


@routine("ndimage", repeatable=False)
def extrema(input: Any, labels: Any = None, index: Any = None) -> tuple[Any, Any, Any, Any]:
    """See `scipy.ndimage.extrema`."""
    found, shape = _Extremes.of(input, labels, index), np.shape(input)
    return found.values(0), found.values(1), found.positions(0, shape), found.positions(1, shape)


@routine("ndimage", repeatable=False)
def median(input: Any, labels: Any = None, index: Any = None) -> Any:
    """See `scipy.ndimage.median`. A label that no pixel has gives NaN."""
    regions = Regions.of(input, labels, index)
    values, dtype = regions.values, regions.values.dtype
    if regions.labels is None:
        return np.median(values)
    if dtype.kind == "c":
        raise Unsupported("complex numbers are ordered on the host")
    result = dtype if is_inexact(dtype) else _real(values)
    numbers, counts = regions.numbers(), regions.counts()
    is_member = (numbers >= 0) & (numbers < regions.bins)
    if values.context.is_rehearsal:  # the other pixels cannot be counted here, so they are sorted to the end
        numbers = asarray(np.where(is_member, numbers, regions.bins)).ravel()
    else:
        numbers, values = numbers[is_member], values[is_member]
    if not values.size:
        return regions.pick(asarray(np.full_like(counts, np.nan, result)))
    ordered = values.ravel()[np.lexsort((values.ravel(), numbers))]
    starts = counts.cumsum() - counts
    low, high, last = (
        np.take(ordered, starts + step, mode="clip").astype(widened(result))
        for step in ((counts - 1) // 2, counts // 2, counts - 1)
    )
    is_undefined = (counts == 0) | np.isnan(last) & regions.is_single  # as `np.median` has it
    return regions.pick(asarray(np.where(is_undefined, np.nan, (low + high) / 2)).astype(result))


@routine("ndimage", repeatable=False)
def histogram(input: Any, min: Any, max: Any, bins: int, labels: Any = None, index: Any = None) -> Any:
    """See `scipy.ndimage.histogram`. Several labels give a host array of device arrays, and of None."""
    if labels is None and index is not None:
        raise ValueError("index without defined labels")
    regions, bins = Regions.of(input, labels, index), operator.index(bins)
    values, low, high = regions.values, float(min), float(max)
    if bins < 1 or not low <= high:
        raise ValueError(f"a histogram needs bins >= 1 and min <= max, not {bins} bins from {low} to {high}")
    if values.dtype.kind == "c":
        raise Unsupported("complex numbers are binned on the host")
    check_fits("the table of histograms", values, (regions.bins, bins), INT64)
    edges = asarray(np.linspace(low, high, bins + 1).astype(_real(values)))
    dtype, numbers = index_dtype(regions.bins * bins), regions.numbers()
    cells = numbers.astype(dtype) * bins + np.searchsorted(edges[1:-1], values, "right").astype(dtype)
    counts = (numbers >= 0) & (numbers < regions.bins) & (values >= edges[0]) & (values <= edges[-1])
    tallied = count(asarray(np.where(counts, cells, -1))._value(), regions.bins * bins)
    table = regions.pick(CLArray._of(tallied).reshape(regions.bins, bins))
    if index is None or values.context.is_rehearsal:
        return table
    exists = regions.pick(regions.counts()).get() > 0
    found = np.full(exists.shape, None)
    for place in map(tuple, np.argwhere(exists).tolist()):
        found[place] = table[place]
    return found[()]
