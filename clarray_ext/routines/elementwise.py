"""Elementwise functions that are not ufuncs."""

import operator
from math import prod
from typing import Any

import numpy as np
from ml_dtypes import finfo

from ..array import CLArray, asarray
from ..base.dtypes import FLOAT64, DType, device_dtype, is_float, is_inexact
from ..base.errors import Unsupported
from ..base.layout import broadcast_shapes, dense, dense_like
from ..graph.host import host_array
from ..graph.record import apply, convert
from ..ndarray.dispatch import implements, run
from ..ufuncs import selection
from ..ufuncs.call import as_mask
from ..ufuncs.operands import WEAK
from ..ufuncs.reduction import NO_VALUE
from .contraction import from_parts
from .fallback import on_host
from .results import as_precise_as, deliver


@implements(np.where)
def where(condition: Any, x: Any = NO_VALUE, y: Any = NO_VALUE, /) -> Any:
    if x is NO_VALUE and y is NO_VALUE:
        return run(np.nonzero, (condition,), {})
    if x is NO_VALUE or y is NO_VALUE:
        raise ValueError("either both or neither of x and y should be given")
    return CLArray._of(selection.where(condition, x, y))


def _without_elements(value: Any) -> Any:
    """An operand that promotes as `value` does."""
    if value is None or type(value) in WEAK:
        return value
    return np.empty(0, (value if isinstance(value, CLArray) else host_array(value)).dtype)


@implements(np.clip)
def clip(
    a: Any,
    a_min: Any = NO_VALUE,
    a_max: Any = NO_VALUE,
    out: Any = None,
    *,
    min: Any = NO_VALUE,
    max: Any = NO_VALUE,
    dtype: Any = None,
    where: Any = True,
    casting: Any = "same_kind",
    order: Any = "K",
    subok: bool = True,
    signature: Any = None,
) -> Any:
    if a_min is NO_VALUE and a_max is NO_VALUE:
        a_min, a_max = (None if bound is NO_VALUE else bound for bound in (min, max))
    elif a_min is NO_VALUE or a_max is NO_VALUE:
        raise TypeError("clip() needs both a_min and a_max; either may be None")
    elif min is not NO_VALUE or max is not NO_VALUE:
        raise ValueError(
            "Passing `min` or `max` keyword argument when `a_min` and `a_max` are provided is forbidden."
        )
    if signature is not None:
        raise Unsupported("the keyword 'signature' has no device version")
    if isinstance(out, tuple):
        (out,) = out
    if out is not None and not isinstance(out, CLArray | np.ndarray):
        raise TypeError("return arrays must be of ArrayType")
    if dtype is not None or casting != "same_kind" or order != "K":
        samples = map(_without_elements, (a, a_min, a_max))
        np.clip(*samples, dtype=dtype, casting=casting, order=order)  # NumPy's checks
    node = selection.clip(a, a_min, a_max, None if dtype is None else device_dtype(dtype))
    if out is None and order not in ("K", None):
        node = convert(node, dense_like(node.layout, node.dtype, order))
    if out is None or (where is True and out.shape == node.shape):
        return deliver(node, out, casting)
    result = CLArray._of(convert(node, dense(node.dtype, broadcast_shapes([node.shape, out.shape]))))
    np.copyto(out, result, casting, where)
    return out


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if not isinstance(dst, CLArray):
        np.copyto(dst, src.get() if isinstance(src, CLArray) else src, casting, on_host(where))
        return
    src = asarray(src) if isinstance(src, CLArray) else src if type(src) in WEAK else host_array(src)
    np.copyto(
        np.empty(0, dst.dtype), src if np.isscalar(src) else np.empty(0, src.dtype), casting
    )  # its checks
    if where is True:
        dst[...] = src
    else:
        mask = as_mask(where, dst.context)
        dst[...] = CLArray._of(apply(selection.where_op(dst.dtype), dst._assignable(src), dst._value(), mask))


@implements(np.round, np.around)
def round(a: Any, decimals: int = 0, out: Any = None) -> Any:
    a, decimals = asarray(a), operator.index(decimals)
    if a.dtype.kind in "iu" and decimals >= 0:
        return deliver(a.copy("K"), out)
    if not decimals:
        return np.rint(a, out=out)
    if a.dtype.kind == "b":
        raise TypeError("a bool can only be rounded to 0 decimals")
    if a.dtype.kind == "c":
        dtype = as_precise_as(out, a.real.dtype)
        return deliver(from_parts(*(_rounded(part, decimals, dtype) for part in (a.real, a.imag))), out)
    if is_float(a.dtype):
        return deliver(_rounded(a, decimals, as_precise_as(out, a.dtype)), out)
    rounded = _rounded(a, decimals, FLOAT64)
    return deliver(rounded.astype(a.dtype)) if out is None else deliver(rounded, out, "unsafe")


def _rounded(a: CLArray, decimals: int, dtype: DType) -> Any:
    """NumPy's steps: it scales at the precision of `a`, and scales back at that of the output."""
    scale = prod([10.0] * min(abs(decimals), 309))  # NumPy's roundings, and infinity past float64
    whole = np.rint(a * scale if decimals > 0 else a / scale).astype(dtype, copy=False)
    return whole / scale if decimals > 0 else whole * scale


@implements(np.fix)
def fix(x: Any, out: Any = None) -> Any:
    return np.trunc(asarray(x), out=out)


@implements(np.nan_to_num)
def nan_to_num(x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if not copy and isinstance(x, np.ndarray):
        raise Unsupported("it changes a host array")
    x = asarray(x)
    if not is_inexact(x.dtype):
        return deliver(x.copy("K") if copy else x)
    limits = finfo(x.dtype)
    nan, posinf, neginf = (
        asarray(value, limits.dtype)
        if np.ndim(value) or isinstance(value, CLArray)
        else limits.dtype.type(value)
        for value in (nan, limits.max if posinf is None else posinf, limits.min if neginf is None else neginf)
    )

    def finite(part: CLArray) -> CLArray:
        return where(part != part, nan, where(part == np.inf, posinf, where(part == -np.inf, neginf, part)))

    result = from_parts(finite(x.real), finite(x.imag)) if x.dtype.kind == "c" else finite(x)
    return deliver(result, None if copy else x)


@implements(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    z = asarray(z)
    radians = np.arctan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return radians * (180 / np.pi) if deg else radians


@implements(np.sinc)
def sinc(x: Any) -> Any:
    turn = np.pi * asarray(x)
    return deliver(where(turn == 0, 1, np.sin(turn) / turn))


@implements(np.real_if_close)
def real_if_close(a: Any, tol: float = 100) -> CLArray:
    a = asarray(a)
    if a.dtype.kind != "c":
        return a
    return a.real if (abs(a.imag) < (finfo(a.dtype).eps * tol if tol > 1 else tol)).all() else a
