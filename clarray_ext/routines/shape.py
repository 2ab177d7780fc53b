"""Views of an array under another shape, and questions about shapes."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .. import layout
from ..array import CLArray, as_shape, asarray
from ..dispatch import implements
from ..graph.storage import READ_ONLY
from .fallback import map_nested


@implements(np.reshape)
def reshape(a: Any, /, shape: Any, order: Any = "C", *, copy: bool | None = None) -> CLArray:
    return asarray(a).reshape(shape, order=order, copy=copy)


@implements(np.ravel)
def ravel(a: Any, order: Any = "C") -> CLArray:
    return asarray(a).ravel(order)


@implements(np.transpose)
def transpose(a: Any, axes: Any = None) -> CLArray:
    return asarray(a).transpose(axes)


@implements(np.swapaxes)
def swapaxes(a: Any, axis1: int, axis2: int) -> CLArray:
    a = asarray(a)
    order = list(range(a.ndim))
    first, second = normalize_axis_index(axis1, a.ndim), normalize_axis_index(axis2, a.ndim)
    order[first], order[second] = second, first
    return a.transpose(order)


@implements(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> CLArray:
    a = asarray(a)
    source = normalize_axis_tuple(source, a.ndim, "source")
    destination = normalize_axis_tuple(destination, a.ndim, "destination")
    if len(source) != len(destination):
        raise ValueError("`source` and `destination` arguments must have the same number of elements")
    moved = dict(zip(destination, source, strict=True))
    others = (axis for axis in range(a.ndim) if axis not in source)
    return a.transpose([moved[axis] if axis in moved else next(others) for axis in range(a.ndim)])


@implements(np.squeeze)
def squeeze(a: Any, axis: Any = None) -> CLArray:
    a = asarray(a)
    return a.reshape(layout.ghost(a.shape).squeeze(axis).shape)


@implements(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> CLArray:
    a = asarray(a)
    return a.reshape(np.expand_dims(layout.ghost(a.shape), axis).shape)


@implements(np.broadcast_to)
def broadcast_to(array: Any, shape: Any, subok: bool = False) -> CLArray:
    array = asarray(array)
    return array._view(layout.broadcast(array._layout, as_shape(shape)), flags=READ_ONLY)


@implements(np.real)
def real(val: Any) -> CLArray:
    return (val if isinstance(val, CLArray) else asarray(val)).real


@implements(np.imag)
def imag(val: Any) -> CLArray:
    return (val if isinstance(val, CLArray) else asarray(val)).imag


def _answer_from_outline(function: Any) -> None:
    """Let NumPy answer a question that needs only shapes and dtypes."""

    def outline(value: Any) -> Any:
        return (
            np.broadcast_to(np.zeros((), value.dtype), value.shape) if isinstance(value, CLArray) else value
        )

    implements(function)(
        lambda *args, **kwargs: function(*map_nested(outline, args), **map_nested(outline, kwargs))
    )


for _function in (
    np.shape,
    np.ndim,
    np.size,
    np.result_type,
    np.can_cast,
    np.common_type,
    np.iscomplexobj,
    np.isrealobj,
):
    _answer_from_outline(_function)
