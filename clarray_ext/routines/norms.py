"""Vector and matrix norms."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..array import CLArray, asarray
from ..base.dtypes import FLOAT64, is_inexact, real_dtype
from ..base.layout import Shape
from ..ndarray.dispatch import implements
from .linalg.spectral import svdvals
from .results import deliver
from .shape import moveaxis
from .statistics import squared_magnitude


def _inexact(x: Any) -> CLArray:
    x = asarray(x)
    return x if is_inexact(x.dtype) else x.astype(FLOAT64)


@implements(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    if isinstance(ord, str):
        raise ValueError(f"Invalid norm order {ord!r} for vectors")
    x, over = _inexact(x), {"axis": axis, "keepdims": keepdims}
    if ord is None or ord == 2:
        return np.sqrt(squared_magnitude(x).sum(**over))
    if ord == np.inf:
        return abs(x).max(initial=0, **over)
    if ord == -np.inf:
        return abs(x).min(**over)
    if ord == 0:
        return (x != 0).sum(dtype=real_dtype(x.dtype), **over)
    return (abs(x) ** float(ord)).sum(**over) ** (1 / float(ord))


def _matrix_norm(x: CLArray, ord: Any, axes: Shape, keepdims: bool) -> Any:
    if ord in (None, "fro", "f"):
        return vector_norm(x, axis=axes, keepdims=keepdims)
    if ord in (2, -2, "nuc"):
        values = svdvals(moveaxis(x, axes, (-2, -1)))
        result = values.sum(-1) if ord == "nuc" else values.max(-1, initial=0) if ord > 0 else values.min(-1)
        return np.expand_dims(result, axes) if keepdims else result
    if ord not in (1, -1, np.inf, -np.inf):
        raise ValueError("Invalid norm order for matrices.")
    summed, compared = axes if abs(ord) == 1 else axes[::-1]
    sums = abs(x).sum(summed, keepdims=True)
    result = sums.max(compared, keepdims=True, initial=0) if ord > 0 else sums.min(compared, keepdims=True)
    return deliver(result if keepdims else result.squeeze(axes))


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = _inexact(x)
    if axis is None and ord is None:
        return vector_norm(x, keepdims=keepdims)
    axes = range(x.ndim) if axis is None else axis if isinstance(axis, tuple) else operator.index(axis)
    axes = normalize_axis_tuple(axes, x.ndim)
    if len(axes) not in (1, 2):
        raise ValueError("Improper number of dimensions to norm.")
    return (
        vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
        if len(axes) == 1
        else _matrix_norm(x, ord, axes, keepdims)
    )


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)
