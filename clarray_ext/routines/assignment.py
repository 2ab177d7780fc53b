"""Writing through integer arrays and masks. Where an index repeats, the last value wins, as in NumPy."""

import operator
from math import prod
from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..dispatch import implements
from ..dtypes import BOOL
from ..graph.record import apply, index
from ..graph.write import write
from ..kernels.scatter import scatter
from ..ufuncs.selection import where_op
from .selection import Selection, is_array, parse_key, select, split_key


def assign(selection: Selection, value: Any) -> None:
    base = selection.base
    values = fitted(selection, as_values(base, value))
    offsets = spread(selection, selection.starts().reshape(-1))
    scatter(base, offsets._value(), values._value(), in_order=True)


def assign_where(target: CLArray, mask: CLArray, value: Any) -> None:
    """Assign a value of the target's shape, or a scalar, where a mask holds. This fuses, and never waits."""
    write(target, apply(where_op(target.dtype), target._assignable(value), target._value(), mask._value()))


def as_values(target: CLArray, value: Any) -> CLArray:
    """What is assigned, with the target's dtype and NumPy's casting errors."""
    if isinstance(value, CLArray):
        return value.astype(target.dtype, copy=False)
    return asarray(value, target.dtype)


def fitted(selection: Selection, values: CLArray) -> CLArray:
    """Values broadcast to a selection, with one leading axis for all its indices."""
    shape, index_shape = selection.shape, selection.index_shape
    surplus = max(values.ndim - len(shape), 0)
    try:
        values = np.broadcast_to(values.reshape(values.shape[surplus:]), shape)
    except ValueError:
        raise ValueError(
            f"shape mismatch: value array of shape {values.shape} "
            f"could not be broadcast to indexing result of shape {shape}"
        ) from None
    own = range(len(index_shape))
    values = np.moveaxis(values, [selection.place + axis for axis in own], own)
    return values.reshape(prod(index_shape), *selection.kept(selection.base.shape))


def spread(selection: Selection, starts: CLArray) -> CLArray:
    """The offsets of all the elements that a vector of starts selects, shaped as `fitted` values are."""
    base = selection.base
    shape = selection.kept(base.shape)
    if not shape:
        return starts
    within = CLArray._of(index(base.context, shape, selection.kept(base._layout.strides)))
    return starts.reshape(starts.size, *[1] * len(shape)) + within


@implements(operator.setitem)
def setitem(a: CLArray, key: Any, value: Any) -> None:
    items = parse_key(key)
    if not any(map(is_array, items)):
        a[tuple(items)] = value
        return
    base, arrays, place = split_key(a, items)
    mask, axis, _ = arrays[0]
    if len(arrays) == 1 and mask.dtype == BOOL and mask.size:
        if np.ndim(value) == 0:
            trailing = base.ndim - axis - max(mask.ndim, 1)
            assign_where(base, asarray(mask)[(..., *[None] * trailing)], value)
            return
        if len(items) == 1 and mask.ndim == a.ndim and np.ndim(value) > 1:
            raise TypeError(
                "NumPy boolean array indexing assignment requires a 0 or 1-dimensional input, "
                f"input has {np.ndim(value)} dimensions"
            )
    assign(select(base, arrays, place), value)
