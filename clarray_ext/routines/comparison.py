"""Comparing whole arrays, and tests of values that are not ufuncs."""

from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import BOOL, FLOAT64, is_float, is_inexact
from ..base.layout import broadcast_shapes
from ..ndarray.dispatch import implements
from ..ufuncs.operands import WEAK
from .creation import zeros_like
from .results import deliver


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    x, y, rtol, atol = (v if type(v) in WEAK else asarray(v) for v in (a, b, rtol, atol))
    if isinstance(y, CLArray):
        y = y if is_inexact(y.dtype) else y.astype(FLOAT64)
    else:
        x, y = asarray(x), y * 1.0
    close = (abs(x - y) <= atol + rtol * abs(y)) & np.isfinite(y) | (x == y)
    return close | (x != x) & (y != y) if equal_nan else close


@implements(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def _comparable(*values: Any) -> list[CLArray] | None:
    """None if one is no array at all, such as a ragged list."""
    try:
        hosts = [x if isinstance(x, CLArray) else np.asanyarray(x) for x in values]
    except ValueError:
        return None
    return [asarray(x) for x in hosts]


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    pair = _comparable(a1, a2)
    if pair is None or pair[0].shape != pair[1].shape:
        return False
    x, y = pair
    return bool(((x == y) | (x != x) & (y != y) if equal_nan else x == y).all())


@implements(np.array_equiv)
def array_equiv(a1: Any, a2: Any) -> bool:
    pair = _comparable(a1, a2)
    if pair is None:
        return False
    try:
        broadcast_shapes([x.shape for x in pair])
    except ValueError:
        return False
    return bool((pair[0] == pair[1]).all())


def _is_infinity(x: Any, sign: int, out: Any) -> Any:
    x = asarray(x)
    if x.dtype.kind == "c":
        raise TypeError(
            f"This operation is not supported for {x.dtype} values because it would be ambiguous."
        )
    return np.equal(x, sign * np.inf, out=out) if is_float(x.dtype) else np.isinf(x, out=out)


@implements(np.isposinf)
def isposinf(x: Any, out: Any = None) -> Any:
    return _is_infinity(x, 1, out)


@implements(np.isneginf)
def isneginf(x: Any, out: Any = None) -> Any:
    return _is_infinity(x, -1, out)


@implements(np.iscomplex)
def iscomplex(x: Any) -> Any:
    x = asarray(x)
    return x.imag != 0 if x.dtype.kind == "c" else deliver(zeros_like(x, BOOL))


@implements(np.isreal)
def isreal(x: Any) -> Any:
    return ~iscomplex(x)
