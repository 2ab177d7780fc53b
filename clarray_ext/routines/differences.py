"""Differences between neighbours, and what is built on them."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..array import CLArray, asarray
from ..base.dtypes import BOOL, FLOAT64
from ..ndarray.dispatch import implements
from ..ufuncs.reduction import NO_VALUE
from .creation import empty_like
from .fallback import on_host

_LATER, _EARLIER, _INNER = slice(1, None), slice(-1), slice(1, -1)


def _along(axis: int, part: slice | int) -> tuple[Any, ...]:
    return (*[slice(None)] * axis, part)


@implements(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = NO_VALUE, append: Any = NO_VALUE) -> Any:
    a = asarray(a)
    if n == 0:
        return a
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n!r}")
    if not a.ndim:
        raise ValueError("diff requires input that is at least one dimensional")
    axis = normalize_axis_index(axis, a.ndim)
    parts = [asarray(part) for part in (prepend, a, append) if part is not NO_VALUE]
    if len(parts) > 1:
        rim = [1 if k == axis else length for k, length in enumerate(a.shape)]
        a = np.concatenate([part if part.ndim else np.broadcast_to(part, rim) for part in parts], axis)
    difference = np.not_equal if a.dtype == BOOL else np.subtract
    for _ in range(n):
        a = difference(a[_along(axis, _LATER)], a[_along(axis, _EARLIER)])
    return a


@implements(np.ediff1d)
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    flat = asarray(ary).reshape(-1)
    differences = flat[_LATER] - flat[_EARLIER]
    if to_begin is None and to_end is None:
        return differences
    parts = [asarray(part).reshape(-1) for part in (to_begin, differences, to_end) if part is not None]
    return np.concatenate(parts, dtype=flat.dtype, casting="same_kind")


def _spacing(given: Any, length: int) -> Any:
    """A scalar step, or on the host the steps between uneven coordinates."""
    if np.ndim(given) == 0:
        return given
    coordinates = np.asarray(on_host(given))
    if coordinates.ndim != 1:
        raise ValueError("distances must be either scalars or 1d")
    if len(coordinates) != length:
        raise ValueError("when 1d, distances must match the length of the corresponding dimension")
    steps = np.diff(coordinates.astype(FLOAT64) if coordinates.dtype.kind in "iu" else coordinates)
    return steps[0] if (steps == steps[0]).all() else steps


def _edge_weights(step: Any) -> list[Any]:
    """Of the first three values, for the slope at the first."""
    if np.ndim(step) == 0:
        return [-1.5 / step, 2.0 / step, -0.5 / step]
    g, h = step[:2]
    return [-(2 * g + h) / (g * (g + h)), (g + h) / (g * h), -g / (h * (g + h))]


def _derivative(f: Any, step: Any, edge_order: int) -> CLArray:
    """Along the first axis. The weights are those of the parabola through three neighbours."""
    result = empty_like(f)
    if np.ndim(step) == 0:
        result[_INNER] = (f[2:] - f[:-2]) / (2.0 * step)
        first, last = step, step
    else:
        steps = step.reshape(-1, *[1] * (f.ndim - 1))
        g, h = steps[_EARLIER], steps[_LATER]
        weights = -h / (g * (g + h)), (h - g) / (g * h), g / (h * (g + h))
        result[_INNER] = f[:-2] * weights[0] + f[_INNER] * weights[1] + f[2:] * weights[2]
        first, last = step[0], step[-1]
    if edge_order == 1:
        result[:1], result[-1:] = (f[1:2] - f[:1]) / first, (f[-1:] - f[-2:-1]) / last
    else:
        head, tail = _edge_weights(step), [-w for w in _edge_weights(step[::-1] if np.ndim(step) else step)]
        for end, three, (u, v, w) in ((slice(1), f[:3], head), (slice(-1, None), f[-3:], tail[::-1])):
            result[end] = three[:1] * u + three[1:2] * v + three[2:] * w
    return result


@implements(np.gradient)
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = asarray(f)
    axes = tuple(range(f.ndim)) if axis is None else normalize_axis_tuple(axis, f.ndim)
    if not varargs or (len(varargs) == 1 and np.ndim(varargs[0]) == 0):
        varargs = (varargs or (1.0,)) * len(axes)
    if len(varargs) != len(axes):
        raise TypeError("invalid number of arguments")
    if edge_order > 2:
        raise ValueError("'edge_order' greater than 2 not supported")
    if any(f.shape[k] < edge_order + 1 for k in axes):
        raise ValueError(
            "Shape of array too small to calculate a numerical gradient, "
            "at least (edge_order + 1) elements are required."
        )
    f = f.astype(FLOAT64) if f.dtype.kind in "iu" else f
    with np.errstate(all="ignore"):
        results = tuple(
            np.swapaxes(_derivative(np.swapaxes(f, 0, k), _spacing(given, f.shape[k]), edge_order), 0, k)
            for k, given in zip(axes, varargs, strict=True)
        )
    return results[0] if len(results) == 1 else results


@implements(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = asarray(y)
    own = normalize_axis_index(axis, y.ndim)
    if x is not None:
        x = asarray(x)
        dx = diff(x)[(..., *[None] * (y.ndim - own - 1))] if x.ndim == 1 else diff(x, axis=axis)
    return (dx * (y[_along(own, _LATER)] + y[_along(own, _EARLIER)]) / 2.0).sum(axis)


@implements(np.unwrap)
def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * np.pi) -> CLArray:
    p = asarray(p)
    steps, axis = diff(p, axis=axis), normalize_axis_index(axis, p.ndim)
    dtype = np.result_type(steps, period)
    half = period // 2 if dtype.kind in "iu" else period / 2
    wrapped = (steps + half) % period - half
    if dtype.kind not in "iu" or period % 2 == 0:  # a step of exactly half a period keeps its sign
        wrapped = np.where((wrapped == -half) & (steps > 0), half, wrapped)
    corrections = np.where(abs(steps) < (period / 2 if discont is None else discont), 0, wrapped - steps)
    result = p.astype(dtype)
    result[_along(axis, _LATER)] = p[_along(axis, _LATER)] + corrections.cumsum(axis)
    return result
