"""Reductions that skip NaN."""

from typing import Any

import numpy as np

from ..array import asarray
from ..base.dtypes import is_inexact
from ..ndarray.dispatch import implements
from ..ufuncs.reduction import NO_VALUE
from . import reductions
from .statistics import not_nan


def _without_nan(a: Any, replacement: float) -> Any:
    a = asarray(a)
    return np.where(a == a, a, replacement) if is_inexact(a.dtype) else a


@implements(np.nansum)
def nansum(a: Any, *args: Any, **kwargs: Any) -> Any:
    return reductions.sum(_without_nan(a, 0), *args, **kwargs)


@implements(np.nanprod)
def nanprod(a: Any, *args: Any, **kwargs: Any) -> Any:
    return reductions.prod(_without_nan(a, 1), *args, **kwargs)


@implements(np.nanmean)
def nanmean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True
) -> Any:
    a = asarray(a)
    where = not_nan(a, where, dtype, out) if is_inexact(a.dtype) else where
    return reductions.mean(a, axis, dtype, out, keepdims, where=where)


def _extremes(value: Any, place: Any, ufunc: np.ufunc, plain_place: Any, never: float) -> None:
    @implements(value)
    def extreme(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = NO_VALUE,
        where: Any = True,
    ) -> Any:
        return reductions.reduce(ufunc, a, axis, None, out, keepdims, initial, where)

    @implements(place)
    def place_of_extreme(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
        a = asarray(a)
        if is_inexact(a.dtype) and a.size and np.isnan(a).all(axis).any():
            raise ValueError("All-NaN slice encountered")
        return plain_place(_without_nan(a, never), axis, out, keepdims=keepdims)


_extremes(np.nanmax, np.nanargmax, np.fmax, reductions.argmax, -np.inf)
_extremes(np.nanmin, np.nanargmin, np.fmin, reductions.argmin, np.inf)
