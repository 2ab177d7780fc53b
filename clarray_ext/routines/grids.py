"""Coordinate grids, logarithmic ranges, and NumPy's objects that build arrays from slices."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..array import CLArray, as_shape, asarray
from ..base.errors import Unsupported
from ..ndarray.dispatch import implements, run
from ..ufuncs.operands import context_of
from .creation import arange, empty, linspace
from .fallback import on_host
from .joining import concatenate, stack
from .shape import at_least, broadcast_arrays


def _along(line: CLArray, axis: int, rank: int) -> CLArray:
    return line.reshape([line.size if k == axis else 1 for k in range(rank)])


@implements(np.meshgrid)
def meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> tuple[CLArray, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    axes = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else range(len(xi))
    lines = tuple(_along(asarray(x), axis, len(xi)) for x, axis in zip(xi, axes, strict=True))
    grids = lines if sparse else broadcast_arrays(*lines)
    return tuple(grid.copy() for grid in grids) if copy else grids


@implements(np.indices)
def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    shape = as_shape(tuple(dimensions))
    lines = tuple(_along(arange(n, dtype=dtype), axis, len(shape)) for axis, n in enumerate(shape))
    return lines if sparse else stack(broadcast_arrays(*lines)) if shape else empty(0, dtype)


@implements(np.fromfunction, fallback=False)
def fromfunction(function: Callable[..., Any], shape: Any, *, dtype: Any = float, **kwargs: Any) -> Any:
    return function(*meshgrid(*indices(shape, dtype, sparse=True), indexing="ij"), **kwargs)


@implements(np.logspace)
def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    if np.ndim(base):
        rank = max(map(np.ndim, (start, stop, base)))
        start, stop, base = (at_least(x, rank) for x in (start, stop, base))
        base = np.expand_dims(base, axis)
    powers = base ** linspace(start, stop, num, endpoint, axis=axis)
    return powers if dtype is None else powers.astype(dtype, copy=False)


@implements(np.geomspace)
def geomspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Any:
    ends = np.geomspace(on_host(start), on_host(stop), 2)  # NumPy's checks, and its working dtype
    sign = np.sign(ends[0])
    first, last = np.log10(ends / sign)
    result = logspace(first, last, num, endpoint) * sign
    result[:1] = ends[0]
    if endpoint and num > 1:
        result[-1] = ends[1]
    return np.moveaxis(result, 0, axis).astype(ends.dtype if dtype is None else dtype, copy=False)


class Subscripted:
    """An object such as `np.mgrid`, whose subscript is a call."""

    def __init__(self, name: str, build: Callable[[Any], Any]) -> None:
        def on_host(key: Any) -> Any:
            return getattr(np, name)[key]

        on_host.__name__, on_host.__module__ = name, "numpy"
        implements(on_host)(build)
        self._function, self.__doc__ = on_host, f"See `numpy.{name}`."

    def __getitem__(self, key: Any) -> Any:
        return run(self._function, (key,), {}, context_of(key if isinstance(key, tuple) else (key,)))


def _open_grid(key: Any) -> Any:
    lines = np.ogrid[key]
    return asarray(lines) if isinstance(key, slice) else tuple(map(asarray, lines))


def _dense_grid(key: Any) -> Any:
    return _open_grid(key) if isinstance(key, slice) else stack(broadcast_arrays(*_open_grid(key)))


def _pieces(key: Any) -> list[CLArray]:
    """In their common dtype, where Python's scalars count as weak."""
    items = key if isinstance(key, tuple) else (key,)
    if any(isinstance(item, str) for item in items):
        raise Unsupported("directives have no device version")
    found = [_open_grid(x) if isinstance(x, slice) else x if np.isscalar(x) else asarray(x) for x in items]
    dtype = np.result_type(*found)
    return [asarray(piece, dtype) for piece in found]


SUBSCRIPTED = {
    name: Subscripted(name, build)
    for name, build in {
        "ogrid": _open_grid,
        "mgrid": _dense_grid,
        "r_": lambda key: concatenate([at_least(piece, 1) for piece in _pieces(key)]),
        "c_": lambda key: concatenate([x.reshape(x.size, 1) if x.ndim < 2 else x for x in _pieces(key)], -1),
    }.items()
}
