"""NumPy's changes of shape on packed codes. Each function gives None where the groups do not allow one."""

from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..base.dtypes import UINT8
from ..base.layout import Layout, Shape, dense, ghost
from .blocks import BlockStore
from .groups import same_axis
from .indexing import Store
from .selection import Window

if TYPE_CHECKING:
    from .array import QuantizedArray


def squeeze(a: "QuantizedArray", axis: Any = None) -> "QuantizedArray":
    ghost(a.shape).squeeze(axis)  # for NumPy's errors
    axes = range(a.ndim) if axis is None else normalize_axis_tuple(axis, a.ndim) if a.ndim else ()
    return a[tuple(0 if n == 1 and k in axes else slice(None) for k, n in enumerate(a.shape))]


def expand_dims(a: "QuantizedArray", axis: Any) -> "QuantizedArray":
    ndim = np.expand_dims(ghost(a.shape), axis).ndim
    added = normalize_axis_tuple(axis, ndim)
    return a[tuple(None if k in added else slice(None) for k in range(ndim))]


def reshape(
    a: "QuantizedArray", /, shape: Any = None, order: Any = "C", *, copy: bool | None = None, **others: Any
) -> "QuantizedArray | None":
    """A view if the packed layout has one. Otherwise a read-only copy, since NumPy might have had a view."""
    if others or order not in ("C", "F"):
        return None
    shape = ghost(a.shape).reshape(shape).shape
    if order == "F":
        found = reshape(a.T, shape[::-1], copy=copy)
        return None if found is None else found.T
    if not copy and (found := _viewed(a, shape)) is not None:
        return found
    if copy is False:
        raise ValueError("Unable to avoid creating a copy while reshaping.")
    found = _copied(a, shape)
    if found is not None and not copy:
        found._store.arrays[0].setflags(write=False)
    return found


def _viewed(a: "QuantizedArray", shape: Shape) -> "QuantizedArray | None":
    if [n for n in a.shape if n != 1] == [n for n in shape if n != 1]:
        return expand_dims(squeeze(a), [axis for axis, n in enumerate(shape) if n == 1])
    store = a._store
    strides, start = a._window.over(dense(UINT8, store.shape).strides)
    if not a.size or not Layout(UINT8, a.shape, strides).c_contiguous:
        return None
    # A run of the store is some of the rows that all of the store makes.
    row, total = prod(shape[1:]), prod(store.shape)
    if start % row or total % row or not all(array.flags.c_contiguous for array in store.arrays):
        return None
    new = store.reshaped((total // row, *shape[1:]))
    if new is None or any(
        x._storage is not y._storage for x, y in zip(new.arrays, store.arrays, strict=True)
    ):
        return None
    found = a._over(new, Window.whole(new.shape))[start // row : start // row + shape[0]]
    return None if found.block_size == 1 != a.block_size else found


def _copied(a: Any, shape: Shape) -> Any:
    axis = a.axis
    if a.block_size and axis is not None and axis != a.ndim - 1:  # stores keep their blocks last
        if prod(a.shape[axis + 1 :]) == 1:
            return _copied(a[(..., *[0] * (a.ndim - 1 - axis))], shape)
        if (kept := same_axis(a.shape, axis, shape)) is None:
            return None
        found = _copied(np.moveaxis(a, axis, -1), (*shape[:kept], *shape[kept + 1 :], shape[kept]))
        return None if found is None else np.moveaxis(found, -1, kept)
    store = _own_store(a) if a.size else None
    new = None if store is None else store.reshaped(shape)
    return None if new is None else a._over(new, Window.whole(shape))


def _own_store(a: "QuantizedArray") -> Store | None:
    """A copy of just these elements in their own order, for an array whose blocks, if any, come last."""
    store = a._store
    if not isinstance(store, BlockStore):
        return a.copy()._store
    if not store.holds_whole_blocks(a._window):
        return None
    return replace(store, shape=a.shape, arrays=[field.copy() for field in store.fields(a._window)])


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.reshape: reshape,
    np.ravel: lambda a, order="C": reshape(a, -1, order),
    np.squeeze: squeeze,
    np.expand_dims: expand_dims,
}
