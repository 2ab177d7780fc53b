"""Running sums and products."""

from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import is_inexact
from ..ndarray.dispatch import implements
from .creation import empty
from .indexing import flat_or_axis
from .results import deliver
from .ufunc_methods import accumulate


@implements(np.cumsum)
def cumsum(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return accumulate(np.add, *flat_or_axis(a, axis), dtype, out)


@implements(np.cumprod)
def cumprod(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return accumulate(np.multiply, *flat_or_axis(a, axis), dtype, out)


def _without_nans(a: Any, replacement: int) -> Any:
    a = asarray(a)
    return np.where(np.isnan(a), replacement, a) if is_inexact(a.dtype) else a


@implements(np.nancumsum)
def nancumsum(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return cumsum(_without_nans(a, 0), axis, dtype, out)


@implements(np.nancumprod)
def nancumprod(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return cumprod(_without_nans(a, 1), axis, dtype, out)


def _cumulative(ufunc: np.ufunc, x: CLArray, axis: Any, dtype: Any, out: Any, include_initial: bool) -> Any:
    if axis is None and x.ndim > 1:
        raise ValueError("For arrays which have more than one dimension ``axis`` argument is required.")
    x, axis = flat_or_axis(x, axis)
    if not include_initial:
        return accumulate(ufunc, x, axis, dtype, out)
    if dtype is None and out is not None:
        dtype = np.result_type(x.dtype, out.dtype)
    running, lead = accumulate(ufunc, x, axis, dtype), (slice(None),) * axis
    result = empty([n + (k == axis) for k, n in enumerate(x.shape)], running.dtype)
    result[(*lead, 0)], result[(*lead, slice(1, None))] = ufunc.identity, running
    return deliver(result, out, "unsafe")


@implements(np.cumulative_sum)
def cumulative_sum(
    x: Any, /, *, axis: Any = None, dtype: Any = None, out: Any = None, include_initial: bool = False
) -> Any:
    return _cumulative(np.add, asarray(x), axis, dtype, out, include_initial)


@implements(np.cumulative_prod)
def cumulative_prod(
    x: Any, /, *, axis: Any = None, dtype: Any = None, out: Any = None, include_initial: bool = False
) -> Any:
    return _cumulative(np.multiply, asarray(x), axis, dtype, out, include_initial)
