"""Interpolation and convolution of vectors."""

from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import (
    COMPLEX128,
    FLOAT64,
    DType,
    device_dtype,
    is_float,
    real_dtype,
    widened,
)
from ..base.layout import Layout
from ..kernels import correlate as kernel
from ..kernels.keys import key_dtype
from ..ndarray.dispatch import implements
from . import creation
from .results import deliver
from .selection import pick
from .sorting import argsort, insertion_points

FEW_OUTPUTS = 1024  # too few to occupy a device, if each takes a long loop


def _complex(real: Any, imag: Any, dtype: DType) -> CLArray:
    result = CLArray(real.shape, dtype)
    result.real, result.imag = real, imag
    return result


def _interpolated(x: CLArray, xp: CLArray, fp: CLArray, left: Any, right: Any) -> Any:
    result: Any = fp.reshape(()) if len(xp) == 1 else None
    if result is None:
        piece = insertion_points(xp[1:-1], x, right=True)
        x0, x1, f0, f1 = (pick(table, piece) for table in (xp[:-1], xp[1:], fp[:-1], fp[1:]))
        slope = (f1 - f0) / (x1 - x0)
        # An infinite value makes NaN from one side, and perhaps not from the other.
        forward, backward = slope * (x - x0) + f0, slope * (x - x1) + f1
        result = np.where(
            forward == forward, forward, np.where((backward != backward) & (f0 == f1), f0, backward)
        )
        result = np.where(x != x, x, np.where(x == x1, f1, np.where(x == x0, f0, result)))
    result = np.where(x < xp[0], fp[0] if left is None else left, result)
    return np.where(x > xp[-1], fp[-1] if right is None else right, result)


@implements(np.interp)
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Any:
    x, xp, fp = asarray(x), asarray(xp), asarray(fp)
    if xp.ndim != 1 or fp.ndim != 1:
        raise ValueError("Data points must be 1-D sequences")
    if len(xp) != len(fp):
        raise ValueError("fp and xp are not of the same length.")
    if not len(xp):
        raise ValueError("array of sample points is empty")
    if period == 0:
        raise ValueError("period must be a non-zero value")
    x, xp = (array.astype(FLOAT64, casting="safe", copy=False) for array in (x, xp))
    if period is not None:
        period, left, right = abs(period), None, None
        x, xp = x % period, xp % period
        order = argsort(xp)
        xp, fp = pick(xp, order), pick(fp, order)
        xp = np.concatenate([xp[-1:] - period, xp, xp[:1] + period])
        fp = np.concatenate([fp[-1:], fp, fp[:1]])
    if fp.dtype.kind != "c":
        return deliver(_interpolated(x, xp, fp.astype(FLOAT64, copy=False), left, right))
    fp = fp.astype(COMPLEX128, copy=False)
    real, imag = (
        _interpolated(x, xp, part(fp), *(None if end is None else part(end) for end in (left, right)))
        for part in (np.real, np.imag)
    )
    return deliver(_complex(real, imag, COMPLEX128))


def _sliding_dot(signal: CLArray, taps: CLArray, shift: int, length: int, dtype: DType) -> Any:
    """`result[i] = sum(signal[i + shift + k] * taps[k])`, as `dtype`."""
    if dtype.kind == "c":
        signal, taps = signal.astype(dtype, copy=False), taps.astype(dtype, copy=False)
        rr, ri, ir, ii = (
            _sliding_dot(x, y, shift, length, real_dtype(dtype))
            for x in (signal.real, signal.imag)
            for y in (taps.real, taps.imag)
        )
        return _complex(rr - ii, ri + ir, dtype)
    working = key_dtype(dtype) if not is_float(dtype) else widened(dtype)
    signal, taps = (array.astype(working, "C", copy=False) for array in (signal, taps))
    if not shift and length + len(taps) <= len(signal) + 1 and length < min(FEW_OUTPUTS, len(taps)):
        windows = signal._view(Layout(working, (length, len(taps)), (1, 1)))
        return (windows * taps).sum(1, working).astype(dtype, copy=False)
    sums = kernel.correlate(signal._value(), taps._value(), shift, length)
    return CLArray._of(sums).astype(dtype, copy=False)


def _vectors(a: Any, v: Any, mode: Any, ndmin: int) -> tuple[CLArray, CLArray]:
    a, v = (creation.array(array, copy=None, ndmin=ndmin) for array in (a, v))
    if a.ndim != 1 or v.ndim != 1:
        raise ValueError("both arguments must be one dimensional")
    if not a.size or not v.size:
        raise ValueError("neither argument can be empty")
    if mode not in ("valid", "same", "full"):
        raise ValueError(f"mode must be one of 'valid', 'same', or 'full' (got {mode!r})")
    return a, v


def _correlated(longer: CLArray, shorter: CLArray, mode: str) -> Any:
    n, m = len(longer), len(shorter)
    shift, length = {"valid": (0, n - m + 1), "same": (-(m // 2), n), "full": (1 - m, n + m - 1)}[mode]
    return _sliding_dot(longer, shorter, shift, length, device_dtype(np.result_type(longer, shorter)))


@implements(np.correlate)
def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    a, v = _vectors(a, v, mode, 0)
    return _correlated(a, v.conj(), mode) if len(a) >= len(v) else _correlated(v.conj(), a, mode)[::-1].copy()


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    a, v = _vectors(a, v, mode, 1)
    return _correlated(a, v[::-1], mode) if len(a) >= len(v) else _correlated(v, a[::-1], mode)
