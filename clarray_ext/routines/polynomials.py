"""Polynomials as arrays of coefficients, the highest power first."""

from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..base.errors import Unsupported
from ..ndarray.dispatch import implements
from .creation import arange
from .joining import concatenate
from .shape import at_least


def _coefficients(p: Any) -> CLArray:
    if isinstance(p, np.poly1d):
        raise Unsupported("a poly1d lives on the host")
    if np.ndim(p) > 1:
        raise Unsupported("coefficients with several axes have no device version")
    return at_least(p, 1)


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    if isinstance(x, np.poly1d):
        raise Unsupported("a poly1d lives on the host")
    x = asarray(x)
    y = np.zeros_like(x)
    for coefficient in p if isinstance(p, CLArray) else np.asarray(p):
        y = y * x + coefficient
    return y


def _equally_long(a1: Any, a2: Any) -> list[Any]:
    pair = _coefficients(a1), _coefficients(a2)
    return [np.pad(p, (max(map(len, pair)) - len(p), 0)) if len(p) < max(map(len, pair)) else p for p in pair]


@implements(np.polyadd)
def polyadd(a1: Any, a2: Any) -> Any:
    return np.add(*_equally_long(a1, a2))


@implements(np.polysub)
def polysub(a1: Any, a2: Any) -> Any:
    return np.subtract(*_equally_long(a1, a2))


@implements(np.polymul)
def polymul(a1: Any, a2: Any) -> Any:
    def trimmed(p: CLArray) -> Any:
        return p[int((p != 0).argmax()) :] if p.any() else np.zeros(1, p.dtype, like=p)

    return np.convolve(trimmed(_coefficients(a1)), trimmed(_coefficients(a2)))


@implements(np.polyder)
def polyder(p: Any, m: int = 1) -> Any:
    if m < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    p = _coefficients(p)
    for _ in range(int(m)):
        p = p[:-1] * arange(len(p) - 1, 0, -1)
    return p


@implements(np.polyint)
def polyint(p: Any, m: int = 1, k: Any = None) -> Any:
    if m < 0:
        raise ValueError("Order of integral must be positive (see polyder)")
    p, constants = _coefficients(p), at_least(0.0 if k is None else k, 1)
    if len(constants) != 1 and len(constants) < m:
        raise ValueError("k must be a scalar or a rank-1 array of length 1 or >m.")
    for step in range(int(m)):
        p = concatenate([p / arange(len(p), 0, -1), constants[step % len(constants), None]])
    return p
