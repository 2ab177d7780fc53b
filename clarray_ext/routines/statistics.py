"""Spread, weighted means and covariance."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..array import CLArray, asarray
from ..base.dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    device_dtype,
    is_inexact,
    is_narrow,
    real_dtype,
)
from ..base.errors import Unsupported
from ..kernels.gather import index_dtype
from ..ndarray.dispatch import implements
from ..ufuncs.reduction import NO_VALUE
from . import reductions
from .results import as_precise_as, deliver
from .shape import at_least


def squared_magnitude(x: Any) -> Any:
    return np.square(abs(x)) if x.dtype.kind == "c" else x * x


def variance(
    a: CLArray,
    axis: Any,
    dtype: Any,
    out: Any,
    ddof: Any,
    keepdims: Any,
    where: Any,
    mean: Any,
    correction: Any,
) -> tuple[Any, Any]:
    """(the variance, its degrees of freedom). Two passes, since one would cancel when the mean is large."""
    if correction is not NO_VALUE:
        if ddof != 0:
            raise ValueError("ddof and correction can't be provided simultaneously.")
        ddof = correction
    result = device_dtype(dtype) if dtype is not None else FLOAT64 if a.dtype.kind in "biu" else a.dtype
    if not is_inexact(result):
        raise Unsupported("a variance in an integer dtype has no device version")
    if dtype is None and mean is not NO_VALUE and mean is not None:
        result = np.result_type(result, mean if np.isscalar(mean) else (mean := asarray(mean)))
    result = as_precise_as(out, real_dtype(result) if dtype is None else result)
    working = np.result_type(real_dtype(result), FLOAT32, *[a.dtype] * (is_inexact(a.dtype)))
    if mean is NO_VALUE or mean is None:
        mean = reductions.mean(a, axis, working, keepdims=True, where=where)
    squares = squared_magnitude(a.astype(working, copy=False) - mean)
    total = reductions.sum(squares, axis, None, None, keepdims, where=where)
    freedom = reductions.count_selected(a, axis, keepdims, where)
    if isinstance(freedom, CLArray) or isinstance(ddof, CLArray):
        freedom = np.maximum(asarray(freedom, total.dtype) - ddof, 0)
    else:
        freedom = max(freedom - float(ddof), 0.0)
    return (total / freedom).astype(result, copy=False), freedom


def _spread(function: Any, skips_nan: bool, is_root: bool) -> None:
    @implements(function)
    def routine(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: Any = 0,
        keepdims: Any = False,
        *,
        where: Any = True,
        mean: Any = NO_VALUE,
        correction: Any = NO_VALUE,
    ) -> Any:
        a = asarray(a)
        if has_gaps := skips_nan and is_inexact(a.dtype):
            where = not_nan(a, where, dtype, out)
        # The square of a float16 deviation overflows long before its root does.
        narrow = is_root and dtype is None and is_narrow(a.dtype)
        result, freedom = variance(
            a, axis, FLOAT32 if narrow else dtype, out, ddof, keepdims, where, mean, correction
        )
        if has_gaps:
            result = np.where(freedom > 0, result, np.nan)
        result = np.sqrt(result) if is_root else result
        return deliver(result.astype(a.dtype) if narrow and out is None else result, out, "unsafe")


_spread(np.var, skips_nan=False, is_root=False)
_spread(np.std, skips_nan=False, is_root=True)
_spread(np.nanvar, skips_nan=True, is_root=False)
_spread(np.nanstd, skips_nan=True, is_root=True)


def not_nan(a: CLArray, where: Any, dtype: Any, out: Any) -> Any:
    """The `where` of a mean or variance that skips NaN."""
    for name, given in (("dtype", dtype), ("out", getattr(out, "dtype", None))):
        if given is not None and not is_inexact(np.dtype(given)):
            raise TypeError(f"If a is inexact, then {name} must be inexact")
    return (
        a == a if where is True or where is NO_VALUE else (a == a) & np.broadcast_to(asarray(where), a.shape)
    )


@implements(np.average)
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: Any = False
) -> Any:
    a = asarray(a)
    axis = None if axis is None else normalize_axis_tuple(axis, a.ndim, "axis")
    if weights is None:
        result = reductions.mean(a, axis, keepdims=keepdims)
        scale = reductions.count_selected(a, axis, keepdims, True)
    else:
        weights = _weights_along(asarray(weights), a, axis)
        dtype = np.result_type(a.dtype, weights.dtype, *[FLOAT64] * (a.dtype.kind in "biu"))
        scale = reductions.sum(weights, axis, dtype, None, keepdims)
        if (scale == 0).any():
            raise ZeroDivisionError("Weights sum to zero, can't be normalized")
        result = reductions.sum(np.multiply(a, weights, dtype=dtype), axis, None, None, keepdims) / scale
    return (result, deliver(np.full_like(result, scale))) if returned else result


def _weights_along(weights: CLArray, a: CLArray, axes: Any) -> CLArray:
    if weights.shape == a.shape:
        return weights
    if axes is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    if weights.shape != tuple(a.shape[axis] for axis in axes):
        raise ValueError("Shape of weights must be consistent with shape of a along specified axis.")
    in_order = weights.transpose(sorted(range(len(axes)), key=axes.__getitem__))
    return in_order.reshape([n if axis in axes else 1 for axis, n in enumerate(a.shape)])


@implements(np.ptp)
def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    a = asarray(a)
    low = a.min(axis, None, keepdims)  # first, since `out` may overlap `a`
    return np.subtract(a.max(axis, out, keepdims), low, out=out)


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    a = asarray(a)
    return (
        a.astype(BOOL, copy=False).sum(axis, index_dtype(a.size), keepdims=keepdims).astype(INT64, copy=False)
    )


def _variables(x: Any, name: str, rowvar: bool, is_second: bool) -> CLArray:
    x = asarray(x)
    if x.ndim > 2:
        raise ValueError(f"{name} has more than 2 dimensions")
    rows = at_least(x, 2)
    return rows.T if not rowvar and (len(rows) != 1 if is_second else x.ndim != 1) else rows


def _observation_weights(weights: Any, name: str, count: int, dtype: Any) -> CLArray:
    weights = asarray(weights, dtype)
    if name == "fweights" and (weights != np.rint(weights)).any():
        raise TypeError("fweights must be integer")
    if weights.ndim > 1:
        raise RuntimeError(f"cannot handle multidimensional {name}")
    if len(weights) != count:
        raise RuntimeError(f"incompatible numbers of samples and {name}")
    if (weights < 0).any():
        raise ValueError(f"{name} cannot be negative")
    return weights


@implements(np.cov)
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    if ddof is not None and ddof != int(ddof):
        raise ValueError("ddof must be integer")
    ddof = int(not bias if ddof is None else ddof)
    parts = [_variables(m, "m", rowvar, False), *([] if y is None else [_variables(y, "y", rowvar, True)])]
    dtype = np.result_type(FLOAT64, *(part.dtype for part in parts)) if dtype is None else dtype
    if not len(parts[0]):
        return asarray(np.empty((0, 0)))
    x: Any = (
        parts[0].astype(dtype, copy=False)
        if y is None
        else np.concatenate(parts, dtype=dtype, casting="unsafe")
    )
    given = {"fweights": fweights, "aweights": aweights}
    found = {n: _observation_weights(w, n, x.shape[1], FLOAT64) for n, w in given.items() if w is not None}
    if not found:
        x = x - x.mean(1, keepdims=True)
        return (x @ x.T.conj() / max(x.shape[1] - ddof, 0)).squeeze()
    weights = found["fweights"] * found["aweights"] if len(found) > 1 else next(iter(found.values()))
    x, total = (x - average(x, 1, weights, keepdims=True)).astype(dtype, copy=False), weights.sum()
    freedom = total - ddof * ((weights * found["aweights"]).sum() / total if "aweights" in found else 1)
    return (x @ (x * weights).T.conj() / np.maximum(freedom, 0)).squeeze()


@implements(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    deviations = np.sqrt(c.diagonal().real)
    c = c / deviations[:, None] / deviations
    for part in (c.real, c.imag) if c.dtype.kind == "c" else (c,):
        np.clip(part, -1, 1, out=part)
    return c
