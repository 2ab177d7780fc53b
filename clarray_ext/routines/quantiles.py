"""Medians and quantiles. Short rows are sorted, and long ones searched by selection."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..array import CLArray, asarray
from ..base.dtypes import FLOAT32, FLOAT64, DType, device_dtype, is_float, is_inexact, widened
from ..kernels import sort as kernels
from ..kernels.gather import index_dtype
from ..kernels.select import SELECT_FROM, can_select
from ..ndarray.dispatch import implements
from ..ufuncs.reduction import NO_VALUE, reduced_axes
from .fallback import on_host
from .results import as_precise_as, deliver
from .selection import Selection, along_axis, pick, positions
from .shape import broadcast_to, moveaxis
from .sorting import argsort, sort

# For counts and quantiles: where among that many sorted values each quantile lies.
Method: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _plotting_position(alpha: float, beta: float) -> Method:
    return lambda n, q: n * q + (alpha + q * (1 - alpha - beta)) - 1


# Hyndman and Fan's nine definitions, and NumPy's four variants of "linear".
_INTERPOLATING: dict[str, Method] = {
    "averaged_inverted_cdf": lambda n, q: (np.ceil(n * q - 1) + np.floor(n * q - 1) + 1) / 2,
    "interpolated_inverted_cdf": _plotting_position(0, 1),
    "hazen": _plotting_position(0.5, 0.5),
    "weibull": _plotting_position(0, 0),
    "linear": lambda n, q: (n - 1) * q,
    "median_unbiased": _plotting_position(1 / 3, 1 / 3),
    "normal_unbiased": _plotting_position(3 / 8, 3 / 8),
    "midpoint": lambda n, q: (np.floor((n - 1) * q) + np.ceil((n - 1) * q)) / 2,
}
_DISCRETE: dict[str, Method] = {
    "inverted_cdf": lambda n, q: np.ceil(n * q - 1),
    "closest_observation": lambda n, q: np.rint(n * q) - 1,
    "lower": lambda n, q: np.floor((n - 1) * q),
    "higher": lambda n, q: np.ceil((n - 1) * q),
    "nearest": lambda n, q: np.rint((n - 1) * q),
}


def _neighbours(method: Method, q: np.ndarray, counts: Any, length: int, dtype: DType) -> list[Any]:
    """The rank nearest to each quantile, the one on its other side, and that one's weight.

    Each has the shape (quantiles, *counts.shape), and is on the device if `counts` is.
    """
    last = np.maximum(counts, 1) - 1
    precision = FLOAT32 if q.dtype == FLOAT32 else FLOAT64  # NumPy's, which decides ties
    column = q.astype(precision).reshape(-1, *[1] * counts.ndim)
    place = np.clip(method(counts.astype(precision), column), 0, last)
    below = np.floor(place)
    # An infinite neighbour makes NaN even at weight 0. NumPy has that for every method but this one.
    above = (
        np.ceil(place) if method is _INTERPOLATING["averaged_inverted_cdf"] else np.minimum(below + 1, last)
    )
    fraction = place - below
    is_below = fraction < 0.5
    ranks = [
        np.where(is_below, *pair).astype(index_dtype(length)) for pair in ((below, above), (above, below))
    ]
    return [*ranks, np.minimum(fraction, 1 - fraction).astype(dtype)]


def _rows(a: CLArray, axes: tuple[int, ...], order: list[int]) -> CLArray:
    """The array with the reduced axes, taken in `order`, made into its last."""
    kept = [axis for axis in range(a.ndim) if axis not in axes]
    moved = a.transpose([*kept, *(axis for axis in order if axis in axes)])
    return moved.reshape(*(a.shape[axis] for axis in kept), prod(a.shape[axis] for axis in axes))


def _at_ranks(ordered: CLArray, ranks: Any) -> CLArray:
    if isinstance(ranks, np.ndarray) and ranks.size == 1:
        return ordered[None, ..., ranks.item()]
    others = {axis: positions(ordered, axis)[..., 0] for axis in range(ordered.ndim - 1)}
    return Selection(ordered, {**others, ordered.ndim - 1: asarray(ranks)}, 0).read()


def _selected(rows: CLArray, ranks: list[Any], nans_spread: bool) -> list[CLArray]:
    by_row = asarray(np.moveaxis(np.concatenate(ranks), 0, -1))
    found = CLArray._of(kernels.select(rows._value(), by_row._value(), nans_spread))
    return list(moveaxis(found, -1, 0).reshape(len(ranks), len(ranks[0]), *rows.shape[:-1]))


def _order_statistics(
    rows: CLArray,
    method: Method,
    q: np.ndarray,
    skip_nan: bool,
    blend: Callable[..., Any] | None,
    dtype: DType,
) -> Any:
    """Of shape (quantiles, *rows.shape[:-1]). `blend` takes what `_neighbours` describes."""
    length, sides = rows.shape[-1], 2 if blend else 1
    selects = rows.dtype.kind != "c" and can_select(length, sides * q.size)
    rows = rows if selects else sort(rows)
    has_nans = is_inexact(rows.dtype)
    locate = partial(
        _neighbours, method, q, length=length, dtype=dtype if blend and is_float(dtype) else FLOAT32
    )
    parts: list[Any]
    if not (skip_nan and has_nans):
        parts = locate(np.full((1,) * (rows.ndim - 1), length))
    else:
        counts = (rows == rows).sum(-1, index_dtype(length))
        if length > max(counts.size, SELECT_FROM):
            parts = locate(counts if rows.device.float64 else counts.get())
        else:  # a table for every count is less work
            parts = [
                pick(asarray(table), counts, 1)
                for table in locate(np.arange(length + 1))[: 3 if blend else 1]
            ]
    nans_spread = has_nans and not skip_nan
    if selects:
        found = _selected(rows, parts[:sides], nans_spread)
    else:
        found = [_at_ranks(rows, part) for part in parts[:sides]]
    result = blend(*found, parts[2], dtype) if blend else found[0].astype(dtype)
    if nans_spread and not selects:
        result = np.where(np.isnan(rows[..., -1]), np.nan, result)
    return result


def _interpolate(near: CLArray, far: CLArray, weight: Any, dtype: DType) -> Any:
    if not is_float(near.dtype):
        near, far = near.astype(dtype), far.astype(dtype)
    return (near + (far - near) * weight).astype(dtype, copy=False)


def _average(near: CLArray, far: CLArray, weight: Any, dtype: DType) -> Any:
    wide = widened(dtype)
    near = near.astype(wide, copy=False)
    return np.where(weight == 0, near, (near + far.astype(wide, copy=False)) / 2).astype(dtype, copy=False)


def _weighted(rows: CLArray, weights: CLArray, q: np.ndarray, skip_nan: bool) -> Any:
    """The first value at which the running share of the weights reaches each quantile."""
    last, order = rows.ndim - 1, argsort(rows)
    ordered, weights = (along_axis(array, order, last).read() for array in (rows, weights))
    missing = ordered != ordered
    shares = (np.where(missing, 0, weights) if skip_nan else weights).cumsum(-1, FLOAT64)
    totals = shares[..., -1:]
    usable = (totals > 0) & (totals < np.inf)
    if (weights < 0).any() or not (usable | missing[..., :1] if skip_nan else usable).all():
        raise ValueError("Weights must be non-negative and finite, and not all zero.")
    shares = (shares / totals).astype(q.dtype if is_float(q.dtype) else FLOAT64)
    ranks = ((shares < q.reshape(-1, *[1] * rows.ndim)) | (shares == 0)).sum(-1)
    result = _at_ranks(ordered, np.minimum(ranks, rows.shape[-1] - 1))
    return result if skip_nan else np.where(missing[..., -1], ordered[..., -1], result)


def _broadcast_weights(weights: CLArray, a: CLArray, axis: Any) -> CLArray:
    if weights.shape == a.shape:
        return weights
    if axis is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    given = normalize_axis_tuple(axis, a.ndim)
    if weights.shape != tuple(a.shape[k] for k in given):
        raise ValueError("Shape of weights must be consistent with shape of a along specified axis.")
    widened = weights[(..., *[None] * (a.ndim - weights.ndim))]
    return broadcast_to(moveaxis(widened, range(len(given)), given), a.shape)


def _finished(
    result: CLArray, lead: tuple[int, ...], a: CLArray, axes: tuple[int, ...], keepdims: Any, out: Any
) -> Any:
    keep = keepdims is not NO_VALUE and keepdims
    shape = [1 if axis in axes else n for axis, n in enumerate(a.shape) if keep or axis not in axes]
    return deliver(result.reshape((*lead, *shape)), out, "unsafe")


def _from_numpy(function: Any, a: CLArray, *args: Any, out: Any, **kwargs: Any) -> Any:
    """For an empty result or operand, which NumPy deals with from the shapes alone."""
    return deliver(
        asarray(function(np.broadcast_to(np.zeros((), a.dtype), a.shape), *args, **kwargs)), out, "unsafe"
    )


def _register_median(function: Any, skip_nan: bool) -> None:
    @implements(function)
    def median(
        a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: Any = False
    ) -> Any:
        a = asarray(a)
        if not a.size:
            return _from_numpy(function, a, axis, out=out, keepdims=keepdims)
        axes, dtype = (
            reduced_axes(axis, a.ndim),
            as_precise_as(out, a.dtype if is_inexact(a.dtype) else FLOAT64),
        )
        rows = _rows(a, axes, a._layout.memory_order())
        result = _order_statistics(rows, _INTERPOLATING["linear"], np.array(0.5), skip_nan, _average, dtype)
        return _finished(result, (), a, axes, keepdims, out)


def _register_quantile(function: Any, whole: int, skip_nan: bool) -> None:
    @implements(function)
    def quantile(
        a: Any,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: Any = False,
        *,
        weights: Any = None,
    ) -> Any:
        a, q = asarray(a), on_host(q)
        if not a.size or not np.size(q):
            return _from_numpy(function, a, q, axis, out=out, method=method, keepdims=keepdims)
        sample_weights = None if weights is None else np.ones(2)
        dtype = device_dtype(function(np.zeros(2, a.dtype), q, method=method, weights=sample_weights).dtype)
        dtype = as_precise_as(out, dtype) if is_float(dtype) else dtype
        shares = np.asarray(q if whole == 1 else np.divide(q, whole))
        axes, order = reduced_axes(axis, a.ndim), a._layout.memory_order()
        if weights is not None:
            spread = _broadcast_weights(asarray(weights), a, axis)
            result = _weighted(_rows(a, axes, order), _rows(spread, axes, order), shares, skip_nan)
        else:
            exact = (
                method in _DISCRETE
                or not is_float(dtype)
                or (method == "linear" and not is_float(shares.dtype))
            )
            place = (_DISCRETE | _INTERPOLATING)[method]
            result = _order_statistics(
                _rows(a, axes, order), place, shares, skip_nan, None if exact else _interpolate, dtype
            )
        return _finished(result, shares.shape, a, axes, keepdims, out)


_register_median(np.median, skip_nan=False)
_register_median(np.nanmedian, skip_nan=True)
_register_quantile(np.quantile, 1, skip_nan=False)
_register_quantile(np.nanquantile, 1, skip_nan=True)
_register_quantile(np.percentile, 100, skip_nan=False)
_register_quantile(np.nanpercentile, 100, skip_nan=True)
