"""Choosing among arrays, deleting and inserting entries, and converting indices."""

from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..array import CLArray, as_shape, asarray
from ..base.dtypes import BOOL, INT64, device_dtype
from ..base.layout import broadcast_shapes
from ..ndarray.dispatch import implements
from ..ufuncs.operands import WEAK
from . import creation
from .assignment import as_values
from .indexing import compress, flat_or_axis, in_range, integer_indices
from .results import deliver
from .selection import Selection, check_bounds, index_array, is_array, positions, refuse_outside, unravel


def _common(values: Any) -> list[Any]:
    """Arrays and scalars, cast to their common dtype."""
    given = [value if type(value) in WEAK else asarray(value) for value in values]
    dtype = device_dtype(np.result_type(*(v if type(v) in WEAK else v.dtype for v in given)))
    return [np.array(v).astype(dtype)[()] if type(v) in WEAK else v.astype(dtype, copy=False) for v in given]


def _entries(indices: Any, length: int, mode: Any, complaint: str) -> CLArray:
    """Like `in_range`, where negative indices are errors too, and errors are ValueErrors."""
    if mode not in ("raise", None):
        return in_range(indices, length, mode)
    refuse_outside(indices, length, ValueError, complaint)
    return asarray(indices)


@implements(np.choose)
def choose(a: Any, choices: Any, out: Any = None, mode: Any = "raise") -> Any:
    if not len(choices):
        raise ValueError("0-length sequence.")
    which = _entries(integer_indices(a), len(choices), mode, "invalid entry in choice array")
    if is_array(choices):
        table = asarray(choices)
        broadcast_shapes([which.shape, table.shape[1:]])
        others = {axis: positions(table, axis)[0] for axis in range(1, table.ndim)}
        return deliver(Selection(table, {0: which, **others}, 0).read(), out, "unsafe")
    options = _common(choices)
    return deliver(_first_true([which == k for k in range(len(options))], options, options[0]), out, "unsafe")


def _first_true(conditions: list[Any], options: list[Any], result: Any) -> Any:
    for condition, option in zip(conditions[::-1], options[::-1], strict=True):
        result = np.where(condition, option, result)
    return result


@implements(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> CLArray:
    if len(condlist) != len(choicelist):
        raise ValueError("list of cases must be same length as list of conditions")
    if not len(condlist):
        raise ValueError("select with an empty condition list is not possible")
    conditions = [asarray(condition) for condition in condlist]
    for number, condition in enumerate(conditions):
        if condition.dtype != BOOL:
            raise TypeError(f"invalid entry {number} in condlist: should be boolean ndarray")
    *options, otherwise = _common([*choicelist, default])
    return _first_true(conditions, options, otherwise)


@implements(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> CLArray:
    a, axis = flat_or_axis(arr, axis)
    if not isinstance(obj, slice):
        obj = index_array(obj)
        if obj.dtype == BOOL and obj.shape != (a.shape[axis],):
            raise ValueError(
                "boolean array argument obj to delete must be one dimensional "
                f"and match the axis length of {a.shape[axis]}"
            )
    keep = creation.ones(a.shape[axis], BOOL)
    keep[obj] = False
    return compress(keep, a, axis)


@implements(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> CLArray:
    a, axis = flat_or_axis(arr, axis)
    length, values = a.shape[axis], as_values(a, values)
    given = np.arange(*obj.indices(length)) if isinstance(obj, slice) else index_array(obj)
    if given.dtype == BOOL and given.ndim == 1:
        given = np.flatnonzero(given)
    if given.ndim > 1:
        raise ValueError("index array argument obj to insert must be one dimensional or scalar")
    given = integer_indices(given).astype(INT64)
    before = given + length * (given < 0)
    check_bounds([(np.where(before < 0, given - 1, before), axis, length + 1)])
    count, lead = given.size, (slice(None),) * axis
    if count == 1:
        values = creation.array(values, copy=None, ndmin=a.ndim)
        values = values if given.ndim else np.moveaxis(values, 0, axis)
        count = values.shape[axis]
    result = creation.empty_like(a, order="A", shape=(*a.shape[:axis], length + count, *a.shape[axis + 1 :]))
    if given.size == 1:
        start = before.item()
        result[(*lead, slice(start))] = a[(*lead, slice(start))]
        result[(*lead, slice(start, start + count))] = values
        result[(*lead, slice(start + count, None))] = a[(*lead, slice(start, None))]
        return result
    # Each new entry is pushed along by the new entries that go before it.
    places = before + before.argsort(kind="stable").argsort()
    old = creation.ones(length + count, BOOL)
    old[places] = False
    result[(*lead, places)], result[(*lead, old)] = values, a
    return result


@implements(np.trim_zeros)
def trim_zeros(filt: Any, trim: str = "fb", axis: Any = None) -> CLArray:
    a, ends = asarray(filt), trim.lower()
    if ends not in ("fb", "bf", "f", "b"):
        raise ValueError(f"unexpected character(s) in `trim`: {trim!r}")
    key = [slice(None)] * a.ndim
    for k in range(a.ndim) if axis is None else normalize_axis_tuple(axis, a.ndim):
        used = a.any(tuple(other for other in range(a.ndim) if other != k))
        key[k] = slice(0)
        if used.any():
            first = int(used.argmax()) if "f" in ends else None
            key[k] = slice(first, len(used) - int(used[::-1].argmax()) if "b" in ends else None)
    return a[(*key, ...)]


@implements(np.ix_)
def ix_(*args: Any) -> tuple[CLArray, ...]:
    mesh = []
    for axis, sequence in enumerate(args):
        vector = asarray(index_array(sequence))
        if vector.ndim != 1:
            raise ValueError("Cross index must be 1 dimensional")
        vector = asarray(np.flatnonzero(vector)) if vector.dtype == BOOL else vector
        mesh.append(vector.reshape([vector.size if k == axis else 1 for k in range(len(args))]))
    return tuple(mesh)


def _slowest_first(order: Any) -> slice:
    if order not in ("C", "F", "c", "f", None):
        raise ValueError("only 'C' or 'F' order is permitted")
    return slice(None, None, -1 if order in ("F", "f") else 1)


def _only_integers(indices: Any) -> Any:
    array = index_array(indices)
    if array.dtype.kind not in "biu":
        raise TypeError("only int indices permitted")
    return array


@implements(np.unravel_index)
def unravel_index(indices: Any, shape: Any, order: Any = "C") -> tuple[Any, ...]:
    shape, direction = as_shape(shape), _slowest_first(order)
    complaint = f"an index is out of bounds for array with size {prod(shape)}"
    flat = _entries(_only_integers(indices), prod(shape), "raise", complaint)
    return tuple(map(deliver, unravel(flat.astype(INT64), shape[direction])[: len(shape)][direction]))


@implements(np.ravel_multi_index)
def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: Any = "C") -> Any:
    shape = as_shape(dims)
    modes = mode if isinstance(mode, tuple | list) else [mode] * len(shape)
    if not len(multi_index) == len(modes) == len(shape):
        raise ValueError(f"multi_index and any list of modes must be sequences of length {len(shape)}")
    flat = creation.zeros((), INT64)
    for indices, length, how in list(zip(multi_index, shape, modes, strict=True))[_slowest_first(order)]:
        entries = _entries(
            _only_integers(indices), length, how if length else "raise", "invalid entry in coordinates array"
        )
        flat = flat * length + entries.astype(INT64, copy=False)
    return deliver(flat)
