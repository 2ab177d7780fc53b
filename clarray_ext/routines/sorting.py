"""Sorting and searching. Every `argsort` is stable, whatever `kind` says."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..array import CLArray, asarray
from ..base.dtypes import COMPLEX64, COMPLEX128, INT64, UINT8, device_dtype, is_float, is_inexact
from ..base.errors import Unsupported
from ..kernels import sort as kernels
from ..kernels.keys import keys_of
from ..kernels.search import search
from ..kernels.select import can_select
from ..ndarray.dispatch import implements
from ..ufuncs.reduction import NO_VALUE
from .fallback import on_host
from .indexing import flat_or_axis, integer_indices
from .results import deliver
from .selection import along_axis, index_array, pick, refuse_outside


def _real_keys(a: CLArray) -> list[Any]:
    """Real arrays that order an array's values, the least significant first."""
    if a.dtype.kind != "c":
        return [a]
    return [a.imag, a.real, np.isnan(a.real).astype(UINT8) * 2 + np.isnan(a.imag)]


def stable_order(keys: Sequence[CLArray], axis: int) -> CLArray:
    """`np.lexsort`, for arrays of one shape."""
    order = None
    for key in (part for array in keys for part in _real_keys(array)):
        arranged = key if order is None else along_axis(key, order, axis).read()
        step = CLArray._of(kernels.argsort(keys_of(arranged._value(), merge_equals=True), axis))
        order = step if order is None else along_axis(order, step, axis).read()
    assert order is not None
    order._storage.node.bound = order.shape[axis]
    return order


def _wants_stable(kind: Any, order: Any, stable: Any) -> bool:
    np.empty(0).sort(kind=kind, order=order, stable=stable)  # NumPy's checks
    return bool(stable) if kind is None else kind[0].lower() in "sm"


def in_reverse_order(a: Any) -> Any:
    """Values that sort the other way round, though NaN stays last. Applying this twice gives them back."""
    return -a if is_inexact(a.dtype) else ~a


def _is_descending(descending: Any) -> bool:
    return descending is not NO_VALUE and bool(descending)


@implements(np.sort)
def sort(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None, descending: Any = None
) -> CLArray:
    a = asarray(a)
    if _is_descending(descending):
        return in_reverse_order(sort(in_reverse_order(a), axis, kind, order, stable=stable))
    a, axis = flat_or_axis(a, axis if axis is None else normalize_axis_index(axis, a.ndim))
    # Among floats, only the signs of zeros and NaNs can show that a sort was not stable.
    if (_wants_stable(kind, order, stable) and is_float(a.dtype)) or a.dtype.kind == "c":
        return along_axis(a, stable_order([a], axis), axis).read()
    return CLArray._of(kernels.sort(a._value(), axis))


@implements(np.argsort)
def argsort(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None, descending: Any = None
) -> CLArray:
    _wants_stable(kind, order, stable)
    a, axis = flat_or_axis(a, axis)
    return stable_order([in_reverse_order(a) if _is_descending(descending) else a], axis)


def _partition_order(a: CLArray, axis: int, rank: int, kept: int) -> CLArray:
    order = CLArray._of(kernels.argpartition(keys_of(a._value(), merge_equals=True), axis, rank, kept))
    order._storage.node.bound = a.shape[axis]
    return order


def top_k(a: Any, k: int, /, *, axis: Any = -1, mode: str = "largest", sorted: bool = True) -> Any:
    """The result is sorted, whatever `sorted` says."""
    if mode not in ("largest", "smallest"):
        raise ValueError(f"mode must be 'largest' or 'smallest' (got {mode!r})")
    a, k = asarray(a), operator.index(k)
    a, axis = flat_or_axis(a, axis if axis is None else normalize_axis_index(axis, a.ndim))
    if k < 0 or (k > a.shape[axis] and a.size):
        raise ValueError(f"k(={k}) must be between 0 and the length of the axis, {a.shape[axis]}")
    if 0 < 2 * k <= a.shape[axis] and a.size and a.dtype.kind != "c" and can_select(a.shape[axis], 1):
        # Ties stay in the order of their positions, both in the partition and in the sort.
        ranked = in_reverse_order(a) if mode == "largest" else a
        best = _partition_order(ranked, axis, k - 1, k)
        order = argsort(along_axis(a, best, axis).read(), axis, descending=mode == "largest")
        places = along_axis(best, order, axis).read()
    else:
        places = argsort(a, axis, descending=mode == "largest")[(slice(None),) * axis + (slice(k),)].copy()
    places._storage.node.bound = a.shape[axis]
    return along_axis(a, places, axis).read(), places


if hasattr(np, "top_k"):  # since NumPy 2.6
    implements(np.top_k)(top_k)


@implements(np.lexsort)
def lexsort(keys: Any, axis: int = -1) -> Any:
    arrays = [asarray(key) for key in keys]
    if not arrays:
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    if any(array.shape != arrays[0].shape for array in arrays):
        raise ValueError("all keys need to be the same shape")
    if not arrays[0].ndim:
        return deliver(asarray(0))
    return stable_order(arrays, normalize_axis_index(axis, arrays[0].ndim))


@implements(np.sort_complex)
def sort_complex(a: Any) -> CLArray:
    result = sort(a)
    if result.dtype.kind == "c":
        return result
    return result.astype(COMPLEX64 if result.dtype.char in "bhBH" else COMPLEX128)


def _rank_to_select(a: CLArray, kth: Any, axis: Any, kind: Any, order: Any) -> int | None:
    """None if it is better to sort, which partitions at every position."""
    np.zeros(1).partition(0, order=order, **({} if kind is NO_VALUE else {"kind": kind}))  # NumPy's checks
    ranks, length = (
        np.asarray(on_host(kth)),
        a.size if axis is None or not a.ndim else a.shape[normalize_axis_index(axis, a.ndim)],
    )
    if ranks.dtype.kind == "b" or ranks.ndim > 1:
        raise ValueError("kth must be an integer or a vector of integers")
    if ranks.dtype.kind not in "iu":
        raise TypeError("Partition index must be integer")
    for rank in ranks.ravel().tolist() if a.size else ():
        if not -length <= rank < length:
            raise ValueError(f"kth(={rank}) out of bounds ({length})")
    distinct = {rank % length for rank in ranks.ravel().tolist()} if a.size else ()
    return min(distinct) if len(distinct) == 1 and a.dtype.kind != "c" and can_select(length, 1) else None


@implements(np.partition)
def partition(
    a: Any, kth: Any, axis: Any = -1, kind: Any = NO_VALUE, order: Any = None, descending: Any = None
) -> CLArray:
    if (rank := _rank_to_select(a := asarray(a), kth, axis, kind, order)) is None:
        return sort(a, axis, descending=descending)
    if _is_descending(descending):
        return in_reverse_order(partition(in_reverse_order(a), rank, axis))
    a, axis = flat_or_axis(a, axis)
    return CLArray._of(kernels.partition(a._value(), axis, rank))


@implements(np.argpartition)
def argpartition(
    a: Any, kth: Any, axis: Any = -1, kind: Any = NO_VALUE, order: Any = None, descending: Any = None
) -> CLArray:
    if (rank := _rank_to_select(a := asarray(a), kth, axis, kind, order)) is None:
        return argsort(a, axis, descending=descending)
    a, axis = flat_or_axis(a, axis)
    return _partition_order(
        in_reverse_order(a) if _is_descending(descending) else a, axis, rank, a.shape[axis]
    )


def insertion_points(table: CLArray, values: CLArray, right: bool) -> CLArray:
    """`np.searchsorted`, in the narrowest dtype that is enough."""
    common = device_dtype(np.result_type(table.dtype, values.dtype))
    if common.kind == "c":
        raise Unsupported("complex numbers are searched on the host")
    return CLArray._of(search(table._value(), values._value(), common, right))


@implements(np.searchsorted)
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    table = asarray(a)
    if table.ndim != 1:
        raise ValueError("the array to search must be one dimensional")
    if side not in ("left", "right"):
        raise ValueError(f"search side must be 'left' or 'right' (got {side!r})")
    if sorter is not None:
        order = integer_indices(index_array(sorter))
        if order.shape != table.shape:
            raise ValueError("sorter.size must equal a.size")
        refuse_outside(order, table.size, ValueError, "Sorter index out of range.")
        table = pick(table, asarray(order))
    return deliver(insertion_points(table, asarray(v), side == "right").astype(INT64, copy=False))


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    x, edges = asarray(x), np.asarray(on_host(bins))
    if x.dtype.kind == "c":
        raise TypeError("x may not be complex")
    np.digitize([], edges)  # NumPy's checks
    descending = edges.size > 1 and edges[0] > edges[-1]
    found = searchsorted(edges[::-1] if descending else edges, x, "left" if right else "right")
    return edges.size - found if descending else found
