"""Functions that call a function of the user's. It is given CLArrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..array import asarray
from ..ndarray.dispatch import implements
from .creation import empty, zeros_like
from .fallback import on_host
from .shape import expand_dims, moveaxis


@implements(np.apply_along_axis, fallback=False, repeatable=False)
def apply_along_axis(func1d: Callable[..., Any], axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    arr = asarray(arr)
    axis = normalize_axis_index(axis, arr.ndim)
    lines, result = moveaxis(arr, axis, -1), None
    outer = lines.shape[:-1]
    for place in np.ndindex(outer):
        value = asarray(func1d(lines[place], *args, **kwargs))
        result = empty(outer + value.shape, value.dtype) if result is None else result
        result[place] = value
    if result is None:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    return moveaxis(result, range(len(outer), result.ndim), range(axis, axis + result.ndim - len(outer)))


@implements(np.apply_over_axes, fallback=False, repeatable=False)
def apply_over_axes(func: Callable[..., Any], a: Any, axes: Any) -> Any:
    a = asarray(a)
    for axis in np.ravel(on_host(axes)).tolist():
        axis = normalize_axis_index(axis, a.ndim)
        result = asarray(func(a, axis))
        if result.ndim not in (a.ndim, a.ndim - 1):
            raise ValueError("function is not returning an array of the correct shape")
        a = result if result.ndim == a.ndim else expand_dims(result, axis)
    return a


@implements(np.piecewise, fallback=False, repeatable=False)
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Any:
    x = asarray(x)
    is_single = np.isscalar(condlist) or (x.ndim > 0 and np.ndim(condlist[0]) < x.ndim)
    conditions: list[Any] = [
        asarray(condition, bool) for condition in ([condlist] if is_single else condlist)
    ]
    if len(funclist) == len(conditions) + 1:
        conditions.append(~np.stack(conditions).any(0))
    if len(funclist) != len(conditions):
        raise ValueError("there must be one function for each condition, and at most one more")
    result = zeros_like(x)
    for condition, piece in zip(conditions, funclist, strict=True):
        if not callable(piece):
            result[condition] = piece
        elif (selected := x[condition]).size:
            result[condition] = piece(selected, *args, **kw)
    return result
