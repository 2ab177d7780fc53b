"""Reading through integer arrays and masks."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..array import CLArray, asarray
from ..base.dtypes import BOOL, INT64
from ..ndarray.dispatch import implements
from .results import deliver
from .selection import (
    Selection,
    along_axis,
    check_bounds,
    flat_nonzero,
    index_array,
    is_array,
    masked,
    parse_key,
    pick,
    select,
    split_key,
    unravel,
)


@implements(operator.getitem)
def getitem(a: CLArray, key: Any) -> CLArray:
    items = parse_key(key)
    if not any(map(is_array, items)):
        return a[tuple(items)]
    base, arrays, place = split_key(a, items)
    first = arrays[0][0]
    if len(arrays) == 1 and first.dtype == BOOL and first.ndim and first.shape == base.shape:
        return masked(base, asarray(first))
    result = select(base, arrays, place).read()
    return result if any(item is Ellipsis for item in items) else deliver(result)


def flat_or_axis(a: Any, axis: Any) -> tuple[CLArray, int]:
    """An array and one of its axes, where None means the flattened array and a scalar counts as a vector."""
    a = asarray(a)
    if axis is None or not a.ndim:
        a = a.reshape(-1)
    return a, normalize_axis_index(0 if axis is None else axis, a.ndim)


def integer_indices(indices: Any) -> Any:
    """An `indices` argument as a device or host array of integers."""
    array = index_array(indices)
    if array.dtype.kind not in "biu" and is_array(indices):
        raise TypeError(
            f"Cannot cast array data from {array.dtype!r} to dtype('int64') according to the rule 'same_kind'"
        )
    return array if array.dtype.kind in "iu" else array.astype(INT64)


def in_range(indices: Any, length: int, mode: Any, axis: int = 0) -> CLArray:
    """Integer indices on the device, checked, wrapped or clipped as `mode` says."""
    if mode not in ("raise", "wrap", "clip", None):
        raise ValueError(f"clipmode must be one of 'clip', 'raise', or 'wrap' (got {mode!r})")
    if mode in ("raise", None) or not length:
        check_bounds([(indices, axis, length)])
        return asarray(indices)
    wide = asarray(indices).astype(INT64, copy=False)
    return asarray(wide % length if mode == "wrap" else wide.clip(0, length - 1))


@implements(np.take)
def take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: Any = "raise") -> Any:
    a, axis = flat_or_axis(a, axis)
    return deliver(pick(a, in_range(integer_indices(indices), a.shape[axis], mode, axis), axis), out)


def checked_along_axis(a: CLArray, indices: Any, axis: Any) -> Selection:
    indices = index_array(indices)
    if axis is None and indices.ndim != 1:
        raise ValueError("when axis=None, `indices` must have a single dimension.")
    a, axis = (a.reshape(-1), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if indices.ndim != a.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    others = [pair for k, pair in enumerate(zip(a.shape, indices.shape, strict=True)) if k != axis]
    if any(n != m and 1 not in (n, m) for n, m in others):
        raise IndexError(f"shape mismatch: indices of shape {indices.shape} for an array of shape {a.shape}")
    if all(n for n, _ in others):
        check_bounds([(indices, axis, a.shape[axis])])
    selection = along_axis(a, asarray(indices), axis)
    selection.distinct = indices.shape[axis] == 1 and selection.shape == (
        *a.shape[:axis],
        1,
        *a.shape[axis + 1 :],
    )
    return selection


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> CLArray:
    return checked_along_axis(asarray(arr), indices, axis).read()


@implements(np.flatnonzero)
def flatnonzero(a: Any) -> CLArray:
    return flat_nonzero(asarray(a))


@implements(np.nonzero)
def nonzero(a: Any) -> tuple[CLArray, ...]:
    a = asarray(a)
    if not a.ndim:
        raise ValueError("Calling nonzero on 0d arrays is not allowed. Use np.atleast_1d(scalar).nonzero().")
    return tuple(unravel(flat_nonzero(a), a.shape))


@implements(np.argwhere)
def argwhere(a: Any) -> CLArray:
    a = asarray(a)
    flat = flat_nonzero(a)
    result = CLArray((a.ndim, flat.size), INT64)
    for axis, coordinates in enumerate(unravel(flat, a.shape)[: a.ndim]):
        result[axis] = coordinates
    return result.T


@implements(np.compress)
def compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> Any:
    (a, axis), mask = flat_or_axis(a, axis), asarray(condition)
    if mask.ndim != 1:
        raise ValueError("condition must be a 1-d array")
    if mask.shape == a.shape:
        return deliver(masked(a, mask.astype(BOOL, copy=False)), out)
    indices = flat_nonzero(mask)
    if mask.size > a.shape[axis]:
        check_bounds([(indices, axis, a.shape[axis])])
    return deliver(pick(a, indices, axis), out)


@implements(np.extract)
def extract(condition: Any, arr: Any) -> CLArray:
    return compress(asarray(condition).reshape(-1), arr)
