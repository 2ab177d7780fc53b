"""Writing through integer arrays and masks. Where an index repeats, the last value wins, as in NumPy."""

import operator
from math import prod
from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import BOOL, INT32, INT64
from ..base.errors import Unsupported
from ..base.integers import NARROW_INDEX_LIMIT
from ..base.layout import Layout, Shape, dense
from ..codegen.casts import cast_op
from ..graph.node import Node
from ..graph.record import apply, index
from ..graph.write import check_writeable, write
from ..kernels.gather import index_dtype
from ..kernels.keys import Keys, key_dtype
from ..kernels.radix import sort_by_radix
from ..kernels.scatter import scatter
from ..kernels.tally import tally
from ..ndarray.dispatch import implements
from ..ufuncs.selection import where_op
from .creation import arange
from .indexing import checked_along_axis, in_range, integer_indices
from .selection import Selection, is_array, parse_key, pick, positions, run_starts, select, split_key, unravel
from .shape import broadcast_to, moveaxis

IN_ORDER_UP_TO = 4096  # elements that a GPU thread goes through sooner than their indices could be sorted
TABLE_BYTES = 24  # for each value, up to which a table of all destinations costs less than a sort


def assign(selection: Selection, value: Any) -> None:
    base = selection.base
    given = as_values(base, value)
    values = fitted(selection, given)
    if not values.size:
        return
    any_order = selection.distinct or given.size == 1
    in_order, mask = not any_order and one_by_one(values), None
    if any_order or in_order:
        starts = selection.starts().reshape(-1)
    elif 4 * base.size <= TABLE_BYTES * values.size and len(values) < NARROW_INDEX_LIMIT:
        starts, last = _last_writers(selection)
        values = pick(values, np.maximum(last - 1, 0))
        mask = for_rows(last > 0, values)
    else:
        starts, values = by_destination(selection, values)
        mask = for_rows(run_starts(starts[::-1])[::-1], values)
    scatter(base, spread(selection, starts)._value(), values._value(), mask, in_order=in_order)


def _last_writers(selection: Selection) -> tuple[CLArray, CLArray]:
    """Every start that an index could lead to; and for each, which index was the last to, counting from 1."""
    base = selection.base
    lengths = tuple(n if axis in selection.indices else 1 for axis, n in enumerate(base.shape))
    numbers = selection.starts(layout=dense(BOOL, lengths)).reshape(-1)
    last = tally("maximum", numbers._value(), (positions(numbers, 0) + 1)._value(), prod(lengths), INT32)
    return CLArray._of(index(base.context, lengths, base._layout.strides)).reshape(-1), CLArray._of(last)


def one_by_one(values: CLArray) -> bool:
    """Whether going through them in order is the fastest way to honour the order of repeated indices."""
    return values.device.is_cpu or values.size <= IN_ORDER_UP_TO


def by_destination(selection: Selection, values: CLArray) -> tuple[CLArray, CLArray]:
    """The starts and their `fitted` values, in a stable order that makes equal starts adjacent."""
    layout, starts = selection.base._layout, selection.starts().reshape(-1)
    numbers = (starts - layout.low).astype(key_dtype(starts.dtype))
    keys = Keys(numbers._value(), (layout.high - layout.low).bit_length())
    travels = values.ndim == 1 and values.dtype.kind != "c"
    cargo = values._value() if travels else index(values.context, starts.shape)
    ordered, moved = map(CLArray._of, sort_by_radix(keys, cast_op(numbers.dtype, starts.dtype), cargo))
    return ordered + layout.low if layout.low else ordered, moved if travels else pick(values, moved)


def for_rows(mask: CLArray, values: CLArray) -> Node:
    """A vector as a mask for the rows of `fitted` values."""
    return mask.reshape(-1, *[1] * (values.ndim - 1))._value()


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
        values = broadcast_to(values.reshape(values.shape[surplus:]), shape)
    except ValueError:
        raise ValueError(
            f"shape mismatch: value array of shape {values.shape} "
            f"could not be broadcast to indexing result of shape {shape}"
        ) from None
    own = range(len(index_shape))
    values = moveaxis(values, [selection.place + axis for axis in own], own)
    return values.reshape(prod(index_shape), *selection.kept(selection.base.shape))


def spread(selection: Selection, starts: CLArray, layout: Layout | None = None) -> CLArray:
    """The offsets of all the elements that a vector of starts selects, shaped as `fitted` values are."""
    base = selection.base
    shape = selection.kept(base.shape)
    if not shape:
        return starts
    within = CLArray._of(index(base.context, shape, selection.kept((layout or base._layout).strides)))
    return starts.reshape(starts.size, *[1] * len(shape)) + within


@implements(operator.setitem)
def setitem(a: CLArray, key: Any, value: Any) -> None:
    items = parse_key(key)
    if not any(map(is_array, items)):
        a[tuple(items)] = value
        return
    base, arrays, first = split_key(a, items)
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
    assign(select(base, arrays, first), value)


def writeable_target(a: Any) -> CLArray:
    """The array that a function changes in place. A host array is left to NumPy."""
    if not isinstance(a, CLArray):
        raise Unsupported("the array to change is not on the device")
    check_writeable(a)
    return a


def _cycled(values: CLArray, shape: Shape) -> CLArray:
    """The values, repeated or cut short to fill a shape."""
    if values.size in (1, prod(shape)):
        return values.reshape(shape if values.size > 1 else ())
    position = CLArray._of(index(values.context, shape)).astype(index_dtype(max(values.size, prod(shape))))
    return pick(values.reshape(-1), position % values.size)


@implements(np.put)
def put(a: Any, ind: Any, v: Any, mode: Any = "raise") -> None:
    a, given = writeable_target(a), integer_indices(ind).reshape(-1)
    if given.size and not a.size:
        raise IndexError("cannot replace elements of an empty array")
    values = as_values(a, v)
    if not values.size or not given.size:
        return
    flat = in_range(given, a.size, mode)
    if a._layout.c_contiguous:
        selection = Selection(a.reshape(-1), {0: flat}, 0)
    else:
        selection = Selection(a, dict(enumerate(unravel(flat.astype(INT64) % a.size, a.shape))), 0)
    assign(selection, _cycled(values, flat.shape))


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    arr = writeable_target(arr)
    target = arr.copy() if axis is None and not arr._layout.c_contiguous else arr
    assign(checked_along_axis(target, indices, axis), values)
    arr[...] = target


def _mask_for(a: CLArray, mask: Any, name: str) -> CLArray:
    mask = asarray(mask, BOOL)
    if mask.size != a.size:
        raise ValueError(f"{name}: mask and data must be the same size")
    return mask.reshape(a.shape)


def _safely_cast(target: CLArray, values: Any) -> CLArray:
    if is_array(values) and not np.can_cast(values.dtype, target.dtype):
        raise TypeError(
            f"Cannot cast array data from {values.dtype!r} to {target.dtype!r} according to the rule 'safe'"
        )
    return as_values(target, values)


@implements(np.putmask)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    a = writeable_target(a)
    mask, values = _mask_for(a, mask, "putmask"), _safely_cast(a, values)
    if values.size:
        assign_where(a, mask, _cycled(values, a.shape))


@implements(np.place)
def place(arr: Any, mask: Any, vals: Any) -> None:
    arr = writeable_target(arr)
    mask, values = _mask_for(arr, mask, "place"), _safely_cast(arr, vals)
    if values.size > 1:
        turn = mask.cumsum(dtype=index_dtype(max(arr.size, values.size))).reshape(arr.shape) - 1
        assign_where(arr, mask, pick(values.reshape(-1), turn % values.size))
    elif values.size:
        assign_where(arr, mask, values.reshape(()))
    elif mask.any():
        raise ValueError("Cannot insert from an empty array!")


@implements(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    a = writeable_target(a)
    if a.ndim < 2:
        raise ValueError("array must be at least 2-d")
    if a.ndim > 2 and len(set(a.shape)) > 1:
        raise ValueError("All dimensions of input must be of equal length")
    if wrap and a.shape[0] > a.shape[1]:
        put(a, arange(0, a.size, a.shape[1] + 1), val)
        return
    values = as_values(a, val)
    if values.size:
        diagonal = a._view(Layout(a.dtype, (min(a.shape),), (sum(a._layout.strides),)))
        diagonal[...] = _cycled(values, diagonal.shape)
