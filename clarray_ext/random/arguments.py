"""The sizes and parameters of distributions."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np

from ..array import CLArray, as_shape, asarray
from ..base.dtypes import FLOAT64, UINT8, DType
from ..base.layout import Shape, broadcast_shapes
from ..base.tracing import derive
from ..graph.host import check
from ..routines.results import deliver
from .stream import UNIFORM, OneDraw, Stream

ON_DEVICE: dict[str, Callable[..., Any]] = {}  # by the name of NumPy's method


def method(function: Callable[..., Any]) -> Callable[..., Any]:
    """Register a function of a stream, with the signature of `numpy.random.Generator`'s method."""
    ON_DEVICE[function.__name__] = function
    return function


def one_draw(function: Callable[..., Any]) -> Callable[..., Any]:
    """`method`, for one that counts as a single draw however many it makes, as the host fallback does.

    So later draws keep their values when a distribution gains a device version, or a better one.
    """

    @wraps(function)
    def counted(stream: Stream, *args: Any, **kwargs: Any) -> Any:
        values = function(parts := OneDraw(stream), *args, **kwargs)
        parts._next_draw()  # in case it needed no random number
        return values

    method(counted)
    return function


def shape_of(size: Any, *parameters: Any) -> Shape:
    return fitted_shape(size, [np.shape(parameter) for parameter in parameters])


def fitted_shape(size: Any, shapes: list[Shape]) -> Shape:
    if size is None:
        return broadcast_shapes(shapes)
    shape = as_shape(size)
    if broadcast_shapes([shape, *shapes]) != shape:
        raise ValueError(
            f"Output size {shape} is not compatible with broadcast dimensions of inputs {shapes}."
        )
    return shape


def reals(*values: Any, dtype: DType = FLOAT64) -> list[Any]:
    """Device arrays and Python floats."""
    return [
        _real_array(x, dtype) if isinstance(x, CLArray) or np.ndim(x) else derive(float, x) for x in values
    ]


def _real_array(values: Any, dtype: DType) -> CLArray:
    if np.iscomplexobj(values):
        raise TypeError("the parameters of a distribution must be real")
    return asarray(values, dtype)


def refuse(faults: dict[str, Any], kind: type[Exception] = ValueError) -> None:
    """Raise the message of a condition that holds anywhere. Those on the device share one wait.

    Under `cx.jit`, they are checked at each call.
    """
    messages, worst = [], None
    for message, holds in faults.items():
        if isinstance(holds, CLArray):
            messages.append(message)
            found = holds.astype(UINT8) * len(messages)
            worst = found if worst is None else np.where(worst, worst, found)
        elif holds:
            raise kind(message)
    if worst is not None and worst.size:
        check(worst.max()._value(), partial(_raise_numbered, kind, messages))


def _raise_numbered(kind: type[Exception], messages: list[str], number: Any) -> None:
    if number:
        raise kind(messages[number - 1])


def negative(**values: Any) -> dict[str, Any]:
    return {f"{name} < 0": value < 0 for name, value in values.items()}


def not_positive(**values: Any) -> dict[str, Any]:
    return {f"{name} <= 0": value <= 0 for name, value in values.items()}


def plain(values: Any, size: Any) -> Any:
    """A single draw is a Python number, as in NumPy."""
    return values.item() if size is None and not values.ndim else values


def standard(name: str, sample: Any, size: Any, dtype: Any, out: Any, *parameters: Any) -> Any:
    """`sample(dtype, shape)`, for the methods that take `dtype` and `out`."""
    dtype = np.dtype(dtype)
    if dtype not in UNIFORM:
        raise TypeError(f"Unsupported dtype {dtype!r} for {name}")
    if out is None:
        return plain(sample(dtype, shape_of(size, *parameters)), size)
    if out.dtype != dtype:
        raise TypeError(f"Supplied output array has the wrong type. Expected {dtype}, got {out.dtype}")
    if size is not None and as_shape(size) != out.shape:
        raise ValueError("size must match out.shape when used together")
    return deliver(sample(dtype, shape_of(out.shape, *parameters)), out)
