"""The exact Euclidean distance transform."""

import math
from typing import Any

import numpy as np

from ...array import CLArray
from ...base.dtypes import BOOL, FLOAT32, FLOAT64, INT32, UINT32, DType, int_range
from ...base.errors import Unsupported
from ...base.integers import NARROW_INDEX_LIMIT
from ...base.layout import Shape, dense
from ...graph.node import Node
from ...graph.record import convert
from ...kernels.gather import gather, index_dtype
from ...kernels.spatial.nearest import FAR_INTEGER, far, nearest_along
from ...routines.creation import zeros
from .._names import routine
from .arguments import ArgumentError, Output, check_fits, per_axis
from .grid import coordinate, positions
from .sums import as_array

__all__ = ["distance_transform_edt"]


@routine("ndimage")
def distance_transform_edt(
    input: Any,
    sampling: Any = None,
    return_distances: bool = True,
    return_indices: bool = False,
    distances: Any = None,
    indices: Any = None,
) -> Any:
    """See `scipy.ndimage.distance_transform_edt`. Of equally near pixels it picks the same one."""
    mask = np.atleast_1d(as_array(input).astype(BOOL, copy=False))
    assert isinstance(mask, CLArray)
    real = FLOAT64 if mask.device.float64 else FLOAT32
    if not return_distances and not return_indices:
        raise ArgumentError("at least one of return_distances/return_indices must be True")
    outputs = (
        _output("distances", return_distances, distances, mask, mask.shape, FLOAT64),
        _output("indices", return_indices, indices, mask, (mask.ndim, *mask.shape), INT32),
    )
    spacings = [abs(float(n)) for n in per_axis("sampling", 1 if sampling is None else sampling, mask.ndim)]
    if not all(map(math.isfinite, spacings)):
        raise ValueError(f"sampling must be finite, not {sampling!r}")
    if max(mask.shape) >= NARROW_INDEX_LIMIT:
        raise Unsupported("an axis is too long for int32 indices")

    squares, nearest = _search(mask, spacings, real)
    results = []
    if return_distances:
        results.append(_roots(squares, spacings, real))
    if return_indices:
        results.append(_indices(nearest) if mask.size else zeros((mask.ndim, *mask.shape), INT32))
    returned = []
    for output, result in zip(filter(None, outputs), results, strict=True):
        if output.array is None:
            returned.append(result)
        else:
            output.deliver(result)
    return tuple(returned) if len(returned) > 1 else returned[0] if returned else None


def _output(name: str, wanted: bool, given: Any, like: CLArray, shape: Shape, dtype: DType) -> Output | None:
    if not isinstance(given, CLArray | np.ndarray):
        given = None
    elif not wanted:
        raise ArgumentError(f"return_{name} must be True if {name} is supplied")
    elif given.shape != shape:
        raise ArgumentError(f"{name} array has wrong shape: {given.shape} for {shape}")
    elif given.dtype != dtype:
        raise ArgumentError(f"{name} array must be {dtype}, not {given.dtype}")
    if not wanted:
        return None
    check_fits(f"the array of {name}", like, shape, dtype)
    return Output.of(given, dtype, shape)


def _search(mask: CLArray, spacings: list[float], real: DType) -> tuple[CLArray, list[Node]]:
    """The squared distances; and for each axis, the nearest place along it given the axes before it."""
    longest = sum((n * spacing) ** 2 for n, spacing in zip(mask.shape, spacings, strict=True))
    is_whole = all(spacing.is_integer() for spacing in spacings) and longest < FAR_INTEGER
    dtype = UINT32 if is_whole else real
    if not mask.size:
        return zeros(mask.shape, dtype), []
    spacings = [int(spacing) for spacing in spacings] if is_whole else spacings
    squares, first = _search_first_axis(mask, spacings[0], dtype)
    node, nearest = squares._value(), [first]
    for axis in range(1, mask.ndim):
        node, places = nearest_along(node, axis, spacings[axis])
        nearest.append(places)
    return CLArray._of(node), nearest


def _search_first_axis(mask: CLArray, spacing: float, dtype: DType) -> tuple[Any, Node]:
    """The candidates all cost nothing here, so two scans find the last one so far and the next."""
    own, none = coordinate(mask, 0), int_range(INT32)[1]
    before = np.maximum.accumulate(np.where(mask, -1, own), 0)
    after = np.minimum.accumulate(np.where(mask, none, own)[::-1], 0)[::-1]
    places: Any = np.where((after == none) | (before >= 0) & (own - before <= after - own), before, after)
    gaps = np.abs(places - own).astype(dtype) * spacing
    return np.where(places < 0, dtype.type(far(dtype)), gaps * gaps), places._value()


def _roots(squares: CLArray, spacings: list[float], real: DType) -> Any:
    """With no background at all, SciPy measures from the place (-1, 0, 0, ...)."""
    gaps = [coordinate(squares, axis).astype(real) + (axis == 0) for axis in range(squares.ndim)]
    lengths = [gap * spacing for gap, spacing in zip(gaps, spacings, strict=True)]
    stand_in = sum(length * length for length in lengths)
    return np.sqrt(np.where(squares < far(squares.dtype), squares.astype(real, copy=False), stand_in))


def _in_c_order(node: Node) -> Node:
    return node if node.layout.c_contiguous else convert(node, dense(node.dtype, node.shape))


def _indices(nearest: list[Node]) -> Any:
    """Follows the answers back from the last axis to the first."""
    nearest = [_in_c_order(node) for node in nearest]
    last = CLArray._of(nearest[-1])
    dtype, strides = index_dtype(last.size), last._layout.strides
    exists, place, found = last >= 0, positions(last), [np.maximum(last, 0)]
    for axis in reversed(range(last.ndim - 1)):
        place = place + (found[0] - coordinate(last, axis + 1)).astype(dtype) * strides[axis + 1]
        there = gather(nearest[axis], place._value(), last.shape, (0,) * last.ndim)
        found.insert(0, np.maximum(CLArray._of(there), 0))
    return np.stack([np.where(exists, found[0], -1), *found[1:]])
