"""Sums, products, extremes and their kin."""

from functools import cache
from math import prod as product
from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    DType,
    device_dtype,
    is_float,
    is_inexact,
    is_narrow,
    widened,
)
from ..base.errors import Unsupported
from ..codegen.op import Op
from ..graph.record import apply
from ..ndarray.dispatch import implements
from ..ufuncs.call import as_mask
from ..ufuncs.reduction import NO_VALUE, arg_extreme, masked_mean, reduce_row, reduced_axes
from ..ufuncs.table import ROWS
from .results import as_precise_as, deliver


@implements(np.ufunc.reduce)
def reduce(
    ufunc: np.ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = NO_VALUE,
    where: Any = True,
) -> Any:
    if ufunc not in ROWS:
        raise Unsupported(f"{ufunc.__name__} has no device version")
    array, out = asarray(array), out[0] if isinstance(out, tuple) else out
    if dtype is None and out is not None and ufunc not in (np.logical_and, np.logical_or, np.logical_xor):
        dtype = np.result_type(array.dtype, out.dtype)
    mask = as_mask(True if where is NO_VALUE else where, array.context)
    start = initial._value() if isinstance(initial, CLArray) else initial
    node = reduce_row(
        ROWS[ufunc], array._value(), axis, dtype, keepdims is not NO_VALUE and keepdims, start, mask
    )
    return deliver(node, out, "unsafe")


@implements(np.sum)
def sum(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = NO_VALUE,
    where: Any = True,
) -> Any:
    return reduce(np.add, a, axis, dtype, out, keepdims, initial, where)


@implements(np.prod)
def prod(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = NO_VALUE,
    where: Any = True,
) -> Any:
    return reduce(np.multiply, a, axis, dtype, out, keepdims, initial, where)


@implements(np.max, np.amax)
def max(
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = NO_VALUE,
    where: Any = True,
) -> Any:
    return reduce(np.maximum, a, axis, None, out, keepdims, initial, where)


@implements(np.min, np.amin)
def min(
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = NO_VALUE,
    where: Any = True,
) -> Any:
    return reduce(np.minimum, a, axis, None, out, keepdims, initial, where)


def minmax(
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = NO_VALUE,
    where: Any = True,
) -> tuple[Any, Any]:
    if out is not None and not isinstance(out, tuple):
        raise TypeError("'out' must be a tuple of arrays")
    outs, starts = out or (None, None), initial if isinstance(initial, tuple) else (initial, initial)
    if len(outs) != 2 or len(starts) != 2:
        raise ValueError("a tuple for 'out' or 'initial' needs two entries: the minimum's and the maximum's")
    a = asarray(a)
    # Both come before any write, since an output may overlap `a`.
    low, high = min(a, axis, None, keepdims, starts[0], where), max(a, axis, None, keepdims, starts[1], where)
    return deliver(low, outs[0], "unsafe"), deliver(high, outs[1], "unsafe")


if hasattr(np, "minmax"):  # since NumPy 2.6
    implements(np.minmax)(minmax)


@implements(np.all)
def all(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True) -> Any:
    return reduce(np.logical_and, a, axis, BOOL, out, keepdims, where=where)


@implements(np.any)
def any(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True) -> Any:
    return reduce(np.logical_or, a, axis, BOOL, out, keepdims, where=where)


@implements(np.argmax)
def argmax(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
    a = asarray(a)
    return deliver(arg_extreme("argmax", a._value(), axis, keepdims is not NO_VALUE and keepdims), out)


@implements(np.argmin)
def argmin(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
    a = asarray(a)
    return deliver(arg_extreme("argmin", a._value(), axis, keepdims is not NO_VALUE and keepdims), out)


@cache
def _quotient_op(total: DType, result: DType) -> Op:
    return Op("mean", (total, INT64), result, "DIVIDE(convert_$R(x), convert_$R(y))")


def count_selected(a: CLArray, axis: Any, keepdims: Any, where: Any) -> Any:
    """How many elements each result of a reduction covers: an int, or an array if there is a mask."""
    if where is True or where is NO_VALUE:
        return product(a.shape[k] for k in reduced_axes(axis, a.ndim))
    return sum(np.broadcast_to(asarray(where), a.shape), axis, INT64, None, keepdims)


@implements(np.mean)
def mean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True
) -> Any:
    a = asarray(a)
    result = device_dtype(dtype) if dtype is not None else FLOAT64 if a.dtype.kind in "biu" else a.dtype
    if is_inexact(result) and (wide := as_precise_as(out, result)) != result:
        a, result = a if dtype is None else a.astype(result, copy=False), wide
    if where is not True and where is not NO_VALUE and is_float(a.dtype) and is_float(result):
        mask, keepdims = as_mask(where, a.context), keepdims is not NO_VALUE and bool(keepdims)
        return deliver(masked_mean(a._value(), mask, axis, keepdims, result), out, "unsafe")
    # Small integers add up exactly, and faster than floats. float16 would overflow.
    exact = a.dtype.kind in "biu" and a.dtype.itemsize <= 4 and a.size < 2**31 and is_float(result)
    summed = INT64 if exact else widened(result)
    if a.size and is_float(result) and (where is True or where is NO_VALUE):
        total = sum(a, axis, summed, None, keepdims)._value()
        count = count_selected(a, axis, keepdims, where)
        return deliver(apply(_quotient_op(summed, result), total, count), out, "unsafe")
    total = sum(a, axis, summed, None, keepdims, where=where)
    working = FLOAT32 if is_narrow(result) else result if is_inexact(result) else FLOAT64
    count = count_selected(a, axis, keepdims, where)
    quotient = total.astype(working, copy=False) / (count if type(count) is int else count.astype(working))
    return deliver(quotient.astype(result, copy=False) if out is None else quotient, out, "unsafe")
