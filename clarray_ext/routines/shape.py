"""Views of an array under another shape, and questions about shapes."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from ..array import CLArray, as_shape, asarray
from ..base import layout
from ..capture.nesting import map_nested
from ..graph.storage import READ_ONLY
from ..ndarray.dispatch import implements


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


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[CLArray, ...]:
    arrays = [asarray(x) for x in args]
    shape = layout.broadcast_shapes([x.shape for x in arrays])
    return tuple(x if x.shape == shape else broadcast_to(x, shape) for x in arrays)


def at_least(a: Any, rank: int) -> CLArray:
    """With leading axes of length 1 up to this rank."""
    a = asarray(a)
    return a[(None,) * (rank - a.ndim)] if a.ndim < rank else a


def _one_or_all(arrays: list[CLArray]) -> Any:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


@implements(np.atleast_1d)
def atleast_1d(*arys: Any) -> Any:
    return _one_or_all([at_least(a, 1) for a in arys])


@implements(np.atleast_2d)
def atleast_2d(*arys: Any) -> Any:
    return _one_or_all([at_least(a, 2) for a in arys])


@implements(np.atleast_3d)
def atleast_3d(*arys: Any) -> Any:
    return _one_or_all([a if a.ndim > 2 else at_least(a, 2)[..., None] for a in map(asarray, arys)])


@implements(np.unstack)
def unstack(x: Any, /, *, axis: int = 0) -> tuple[CLArray, ...]:
    if np.ndim(x) == 0:
        raise ValueError("Input array must be at least 1-d.")
    return tuple(moveaxis(x, axis, 0))


def _python_numbers(value: Any) -> Any:
    """Narrow integers would overflow in NumPy's arithmetic on lengths."""
    return value.tolist() if isinstance(value, CLArray | np.integer) else value


def _view_like_numpy(function: Any, name: str) -> None:
    """For a function that only makes views of its argument `name`: NumPy makes them of a ghost, and we
    read their strides and offsets."""

    @implements(function)
    def routine(*args: Any, **kwargs: Any) -> Any:
        a = asarray(args[0] if args else kwargs.pop(name))
        whole = layout.strided_ghost(a._layout)
        rest, keywords = map_nested(_python_numbers, (args[1:], kwargs))

        def on_device(part: Any) -> CLArray:
            if not isinstance(part, np.ndarray):
                return a[()]
            flags = 0 if part.flags.writeable else READ_ONLY
            return a._view(*layout.ghost_part(a.dtype, whole, part), flags)

        return map_nested(on_device, function(whole, *rest, **keywords))


for _name, _viewers in {
    "m": (np.flip, np.flipud, np.fliplr, np.rot90),
    "a": (np.rollaxis, np.diagonal),
    "x": (np.matrix_transpose, np.linalg.matrix_transpose, np.linalg.diagonal, sliding_window_view),
    "ary": (np.split, np.array_split, np.hsplit, np.vsplit, np.dsplit),
}.items():
    for _viewer in _viewers:
        _view_like_numpy(_viewer, _name)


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
    np.einsum_path,
):
    _answer_from_outline(_function)
