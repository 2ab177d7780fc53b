"""Polynomials as arrays of coefficients, the highest power first."""

import warnings
from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import FLOAT64, is_inexact
from ..base.errors import Unsupported
from ..ndarray.dispatch import implements, replayed
from .creation import arange
from .fallback import user_level
from .joining import concatenate
from .linalg.least_squares import Fit, fit, lstsq_cutoff, reported_residuals
from .linalg.lu import inv
from .linalg.matrices import on_failure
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


def _warn_of_rank(_: int) -> None:
    warnings.warn("Polyfit may be poorly conditioned", np.exceptions.RankWarning, stacklevel=user_level())


@replayed
def _fit_powers(x: CLArray, y: CLArray, w: CLArray | None, order: int, cutoff: float) -> tuple[Fit, Any, Any]:
    """The fit to columns of unit length; those columns; and the lengths that they had."""
    powers: Any = np.vander(x, order)
    if w is not None:
        powers, y = powers * w[:, None], (y * w[:, None]).astype(y.dtype)
    lengths = np.sqrt((powers * powers).sum(0))
    powers = powers / lengths
    return fit(powers, y, cutoff), powers, lengths


@implements(np.polyfit, repeatable=False)
def polyfit(
    x: Any, y: Any, deg: Any, rcond: Any = None, full: bool = False, w: Any = None, cov: Any = False
) -> Any:
    order, w = int(deg) + 1, None if w is None else asarray(w)
    x, y = (a if is_inexact(a.dtype) else a.astype(FLOAT64) for a in (asarray(x), asarray(y)))
    if deg < 0:
        raise ValueError("expected deg >= 0")
    if x.ndim != 1 or not x.size:
        raise TypeError("expected 1D vector for x" if x.ndim != 1 else "expected non-empty vector for x")
    if y.ndim not in (1, 2):
        raise TypeError("expected 1D or 2D array for y")
    if len(x) != len(y):
        raise TypeError("expected x and y to have same length")
    if w is not None and w.shape != x.shape:
        raise TypeError(f"expected a 1-d array of {len(x)} weights, but it has the shape {w.shape}")
    is_scaled = cov and cov != "unscaled" and not full
    if is_scaled and len(x) <= order:
        raise ValueError("the number of data points must exceed order to scale the covariance matrix")
    rcond = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    found, powers, lengths = _fit_powers(x, y.reshape(len(y), -1), w, order, lstsq_cutoff(rcond, len(x)))
    coefficients = (found.solution / lengths[:, None]).reshape(order, *y.shape[1:])
    if full:
        return coefficients, reported_residuals(found, len(x)), found.rank, found.values, rcond
    on_failure(found.rank != order, _warn_of_rank)
    if not cov:
        return coefficients
    covariance = inv(powers.T @ powers) / np.outer(lengths, lengths)
    covariance = covariance if y.ndim == 1 else covariance[..., None]
    return coefficients, covariance * (found.residuals / (len(x) - order)) if is_scaled else covariance
