"""Making arrays."""

import operator
from collections.abc import Sequence
from functools import cache, partial
from math import ceil
from typing import Any

import numpy as np

from ..array import CLArray, as_shape, asarray
from ..base.dtypes import (
    FLOAT64,
    INT64,
    DType,
    device_dtype,
    is_float,
    kind_letter,
    widened,
)
from ..base.layout import Layout, dense, dense_like
from ..base.tracing import derive, peek
from ..cl.context import Context, as_context
from ..codegen.op import Op
from ..graph.host import host_array
from ..graph.node import computed
from ..graph.record import apply, cast, fill, index
from ..ndarray.dispatch import implements
from .fallback import on_host

MAX_AXES = 64  # as in NumPy


@implements(np.asarray, np.asanyarray, fallback=False)
def _asarray(
    a: Any, dtype: Any = None, order: Any = None, *, device: Any = None, copy: bool | None = None
) -> CLArray:
    return asarray(a, dtype, order, device=device, copy=copy)


@implements(np.array, fallback=False)
def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
    ndmax: int = MAX_AXES,
    device: Any = None,
) -> CLArray:
    if not 0 <= ndmax <= MAX_AXES or ndmin > ndmax:
        raise ValueError(f"ndmax must be in the range [0, {MAX_AXES}], and at least ndmin (got {ndmax})")
    result = asarray(object, dtype, order, device=device, copy=copy)
    if result.ndim > ndmax and isinstance(object, Sequence):  # it limits nesting, so an array passes
        raise ValueError(f"the sequence has {result.ndim} dimensions, which exceeds ndmax={ndmax}")
    return result[(None,) * (ndmin - result.ndim)] if ndmin > result.ndim else result


@implements(np.ascontiguousarray, fallback=False)
def ascontiguousarray(a: Any, dtype: Any = None) -> CLArray:
    return array(a, dtype, copy=None, order="C", ndmin=1)


@implements(np.asfortranarray, fallback=False)
def asfortranarray(a: Any, dtype: Any = None) -> CLArray:
    return array(a, dtype, copy=None, order="F", ndmin=1)


@implements(np.copy)
def copy(a: Any, order: Any = "K", subok: bool = False) -> CLArray:
    return array(a, order=order)


@implements(np.astype, fallback=False)
def astype(
    x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None, saturate: bool = False
) -> CLArray:
    moved = x if isinstance(x, CLArray) and device is None else asarray(x, device=device)
    return moved.astype(dtype, copy=copy and moved is x, saturate=saturate)


def _new_layout(shape: Any, dtype: Any, order: Any) -> Layout:
    if order not in ("C", "F", "c", "f", None):
        raise ValueError(f"order must be 'C' or 'F' (got {order!r})")
    c_order = dense(device_dtype(dtype), as_shape(shape))
    return dense_like(c_order, c_order.dtype, order or "C")


def _like(a: Any, dtype: Any, order: Any, shape: Any, device: Any) -> tuple[Context, Layout]:
    if isinstance(a, CLArray):
        model, device = a._layout, a.context if device is None else device
    else:
        a = host_array(a)
        model = Layout(a.dtype, a.shape, tuple(stride // max(a.itemsize, 1) for stride in a.strides))
    layout = dense_like(model, device_dtype(model.dtype if dtype is None else dtype), order)
    if shape is not None:
        shape = as_shape(shape)
        same_rank = len(shape) == len(layout.shape)
        layout = (
            dense(layout.dtype, shape, tuple(layout.memory_order()))
            if same_rank
            else _new_layout(shape, layout.dtype, "F" if order == "F" else "C")
        )
    return as_context(device), layout


def _as_element(dtype: DType, value: Any) -> Any:
    return np.full((), value, dtype)[()]


def _filled(context: Context, layout: Layout, value: Any) -> CLArray:
    context.check_fits(layout.nbytes)
    if not isinstance(value, CLArray) and np.ndim(value) == 0:
        return CLArray._of(fill(context, layout, derive(partial(_as_element, layout.dtype), value)))
    result = CLArray._of(computed(context, layout))
    result[...] = asarray(value) if isinstance(value, CLArray) else value  # an array is cast unchecked
    return result


@implements(np.empty, fallback=False)
def empty(shape: Any, dtype: Any = None, order: Any = "C", *, device: Any = None) -> CLArray:
    return CLArray._of(computed(as_context(device), _new_layout(shape, dtype, order)))


@implements(np.full, fallback=False)
def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", *, device: Any = None) -> CLArray:
    if isinstance(fill_value, CLArray):
        dtype, device = fill_value.dtype if dtype is None else dtype, device or fill_value.context
    elif dtype is None:
        dtype = host_array(peek(fill_value)).dtype
    return _filled(as_context(device), _new_layout(shape, dtype, order), fill_value)


@implements(np.zeros, fallback=False)
def zeros(shape: Any, dtype: Any = None, order: Any = "C", *, device: Any = None) -> CLArray:
    return _filled(as_context(device), _new_layout(shape, dtype, order), 0)


@implements(np.ones, fallback=False)
def ones(shape: Any, dtype: Any = None, order: Any = "C", *, device: Any = None) -> CLArray:
    return _filled(as_context(device), _new_layout(shape, dtype, order), 1)


@implements(np.empty_like, fallback=False)
def empty_like(
    prototype: Any,
    /,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> CLArray:
    return CLArray._of(computed(*_like(prototype, dtype, order, shape, device)))


@implements(np.full_like, fallback=False)
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> CLArray:
    return _filled(*_like(a, dtype, order, shape, device), fill_value)


@implements(np.zeros_like, fallback=False)
def zeros_like(
    a: Any, dtype: Any = None, order: Any = "K", subok: bool = True, shape: Any = None, *, device: Any = None
) -> CLArray:
    return _filled(*_like(a, dtype, order, shape, device), 0)


@implements(np.ones_like, fallback=False)
def ones_like(
    a: Any, dtype: Any = None, order: Any = "K", subok: bool = True, shape: Any = None, *, device: Any = None
) -> CLArray:
    return _filled(*_like(a, dtype, order, shape, device), 1)


@cache
def _ramp_op(dtype: DType) -> Op:
    """`x + z * step`, given the first two elements x and y, which is how NumPy fills a range."""
    if dtype.kind in "iu":
        code = "convert_$T(convert_$W(x) + convert_$W(z) * (convert_$W(y) - convert_$W(x)))"
    else:
        code = "z == 0 ? x : z == 1 ? y : x + z * (y - x)"
    return Op("arange", (dtype, dtype, widened(dtype)), dtype, code, 2)


@implements(np.arange, fallback=False)
def arange(
    start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None, *, device: Any = None
) -> CLArray:
    if stop is None:
        start, stop = None, start
    if stop is None:
        raise TypeError("arange() requires stop to be specified.")
    start, stop, step = (
        0 if start is None else on_host(start),
        on_host(stop),
        1 if step is None else on_host(step),
    )
    context = as_context(device)
    given = [np.asarray(value).dtype for value in (start, stop, step)]
    dtype = device_dtype(np.result_type(INT64, *given) if dtype is None else dtype)
    if any(kind_letter(d) not in "iuf" for d in (dtype, *given)) or (
        dtype == FLOAT64 and not context.device.float64
    ):
        return asarray(np.arange(start, stop, step, dtype=dtype), device=context)
    if step == 0:
        raise ZeroDivisionError("division by zero")
    length = float((stop - start) / step)  # in the arguments' own precision, as in NumPy
    if not length > 2:  # the first two elements have rules of their own
        return asarray(np.arange(start, stop, step, dtype=dtype), device=context)
    if length >= 2**63:
        raise ValueError("Maximum allowed size exceeded")
    layout = dense(dtype, (ceil(length),))
    context.check_fits(layout.nbytes)
    first, second = np.array([start, start + step], dtype)
    return CLArray._of(apply(_ramp_op(dtype), first, second, index(context, layout.shape)))


_LINSPACE = Op(
    "linspace",
    (FLOAT64,) * 3 + (INT64, INT64),
    FLOAT64,
    "i == last ? stop : convert_$T(i) * step + start",
    2,
    names=("start", "stop", "step", "i", "last"),
)


@implements(np.linspace, fallback=False)
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    start, stop, num, context = on_host(start), on_host(stop), operator.index(num), as_context(device)
    sample = np.linspace(start, stop, min(num, 2), endpoint)  # NumPy's checks, and its working dtype
    intervals = num - bool(endpoint)
    step = (np.float64(stop) - start) / intervals if sample.shape == (2,) and sample.dtype == FLOAT64 else 0
    if not step or not context.device.float64 or (dtype is not None and not is_float(np.dtype(dtype))):
        values, step = np.linspace(start, stop, num, endpoint, retstep=True, dtype=dtype, axis=axis)
        result = asarray(values, device=context)
    else:
        context.check_fits(8 * num)
        node = apply(_LINSPACE, start, stop, step, index(context, (num,)), intervals)
        result = CLArray._of(cast(node, device_dtype(dtype)))
    return (result, step) if retstep else result


@implements(np.eye, fallback=False)
def eye(
    N: int, M: int | None = None, k: int = 0, dtype: Any = float, order: Any = "C", *, device: Any = None
) -> CLArray:
    context, layout = as_context(device), _new_layout((N, N if M is None else M), dtype, order)
    context.check_fits(layout.nbytes)
    return (CLArray._of(index(context, layout.shape, (-1, 1))) == k).astype(layout.dtype, order or "C")


@implements(np.identity, fallback=False)
def identity(n: int, dtype: Any = None) -> CLArray:
    return eye(n, dtype=dtype)


@implements(np.require)
def require(a: Any, dtype: Any = None, requirements: Any = None) -> CLArray:
    np.require(np.empty(0), None, requirements)  # its checks
    letters = {requirement[0].upper() for requirement in requirements or ()}
    result = asarray(a, dtype, "F" if "F" in letters else "C" if "C" in letters else None)
    must_copy = ("O" in letters and result is a) or ("W" in letters and not result.flags.writeable)
    return result.copy("A") if must_copy else result


@implements(np.asarray_chkfinite)
def asarray_chkfinite(a: Any, dtype: Any = None, order: Any = None) -> CLArray:
    result = asarray(a, dtype, order)
    if not np.isfinite(result).all():
        raise ValueError("array must not contain infs or NaNs")
    return result
