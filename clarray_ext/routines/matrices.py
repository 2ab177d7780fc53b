"""Diagonals and triangles."""

import operator
from typing import Any

import numpy as np

from ..array import CLArray, as_shape, asarray
from ..base.layout import Layout
from ..cl.context import current_context
from ..graph.record import index
from ..ndarray.dispatch import implements
from .creation import arange, zeros


def _diagonal_numbers(rows: int, columns: int) -> CLArray:
    """For each element of a matrix, the `k` of its diagonal."""
    return CLArray._of(index(current_context(), as_shape((rows, columns)), (-1, 1)))


@implements(np.tri)
def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = float) -> CLArray:
    return (_diagonal_numbers(max(N, 0), max(N if M is None else M, 0)) <= k).astype(dtype, "C")


def _triangles(keep: Any, indices: Any, indices_from: Any, compare: Any) -> None:
    @implements(keep)
    def triangle(m: Any, k: int = 0) -> Any:
        m = asarray(m)
        if not m.ndim:
            raise TypeError("a 0-d array has no triangle")
        inside = compare(_diagonal_numbers(m.shape[-min(m.ndim, 2)], m.shape[-1]), k)
        return np.where(inside, m, m.dtype.type(0))

    @implements(indices)
    def places(n: int, k: int = 0, m: int | None = None) -> Any:
        return np.nonzero(compare(_diagonal_numbers(n, n if m is None else m), k))

    @implements(indices_from)
    def places_in(arr: Any, k: int = 0) -> Any:
        if arr.ndim != 2:
            raise ValueError("input array must be 2-d")
        return places(arr.shape[0], k, arr.shape[1])


_triangles(np.tril, np.tril_indices, np.tril_indices_from, operator.le)
_triangles(np.triu, np.triu_indices, np.triu_indices_from, operator.ge)


@implements(np.diag)
def diag(v: Any, k: int = 0) -> CLArray:
    v = asarray(v)
    if v.ndim == 2:
        return v.diagonal(k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    k = operator.index(k)
    side = len(v) + abs(k)
    result = zeros((side, side), v.dtype)
    result._view(Layout(v.dtype, v.shape, (side + 1,)), k if k >= 0 else -k * side)[...] = v
    return result


@implements(np.diagflat)
def diagflat(v: Any, k: int = 0) -> CLArray:
    return diag(asarray(v).ravel(), k)


@implements(np.trace)
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None) -> Any:
    return asarray(a).diagonal(offset, axis1, axis2).sum(-1, dtype, out)


@implements(np.linalg.trace)
def _trace_of_last_axes(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Any:
    return trace(x, offset, -2, -1, dtype)


@implements(np.diag_indices)
def diag_indices(n: int, ndim: int = 2) -> tuple[CLArray, ...]:
    return (arange(n),) * ndim


@implements(np.diag_indices_from)
def diag_indices_from(arr: Any) -> tuple[CLArray, ...]:
    if arr.ndim < 2 or len(set(arr.shape)) > 1:
        raise ValueError("input array must be at least 2-d, with all dimensions of equal length")
    return diag_indices(len(arr), arr.ndim)


@implements(np.vander)
def vander(x: Any, N: int | None = None, increasing: bool = False) -> Any:
    x = asarray(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    result = np.ones((len(x), len(x) if N is None else N), np.promote_types(x.dtype, int), like=x)
    powers = (result if increasing else result[:, ::-1])[:, 1:]
    powers[...] = np.cumprod(np.broadcast_to(x[:, None], powers.shape), 1, result.dtype)
    return result
