"""Interpolation and convolution."""

from math import prod
from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import (
    COMPLEX128,
    FLOAT64,
    device_dtype,
    is_float,
    widened,
)
from ..base.integers import ceil_div
from ..base.layout import Layout, Shape
from ..kernels import correlate as kernel
from ..kernels.fft.lengths import padded_length
from ..kernels.keys import key_dtype
from ..ndarray.dispatch import implements
from . import creation
from .contraction import from_parts
from .results import deliver
from .selection import pick
from .sorting import argsort, insertion_points

FEW_OUTPUTS = 1024  # too few to occupy a device, if each takes a long loop
FFT_LEAST_LENGTH, FFT_LEAST_PRODUCTS = 256, 1 << 26  # of taps and of outputs, and of both multiplied
FFT_RANGE = 32  # how much smaller a result's terms may be than another's, for an FFT to do for it
BLOCK_TAPS, LEAST_BLOCK = 2, 4096  # the length of a block: in multiples of the taps, and at least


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
    return deliver(asarray(from_parts(real, imag, COMPLEX128), order="C"))


def sliding_dot(signal: CLArray, taps: CLArray, shifts: Shape, shape: Shape, direct: bool = False) -> Any:
    """`result[i] = sum(signal[i + shifts + k] * taps[k])`, with zeros outside the signal, and shifts <= 0."""
    dtype = device_dtype(np.result_type(signal, taps))
    if dtype.kind == "c":
        signal, taps = signal.astype(dtype, copy=False), taps.astype(dtype, copy=False)
        rr, ri, ir, ii = (
            sliding_dot(x, y, shifts, shape, direct)
            for x in (signal.real, signal.imag)
            for y in (taps.real, taps.imag)
        )
        return asarray(from_parts(rr - ii, ri + ir, dtype), order="C")
    working, outputs = key_dtype(dtype) if not is_float(dtype) else widened(dtype), prod(shape)
    signal, taps = (array.astype(working, "C", copy=False) for array in (signal, taps))
    extents = zip(shifts, shape, signal.shape, taps.shape, strict=True)
    rims = [(-shift, max(shift + length + m - 1 - n, 0)) for shift, length, n, m in extents]
    is_inside, shift = not any(before or after for before, after in rims), shifts[0]
    if signal.ndim > 1 and not is_inside:
        signal, is_inside, shift = np.pad(signal, rims), True, 0  # type: ignore[assignment]
    is_long = min(outputs, taps.size) >= FFT_LEAST_LENGTH and outputs * taps.size >= FFT_LEAST_PRODUCTS
    estimate = None
    if is_long and is_float(dtype) and not direct:
        estimate = _estimate(signal, taps, shift, shape)._value()
    elif is_inside and outputs < min(FEW_OUTPUTS, taps.size):
        windows = signal._view(Layout(working, shape + taps.shape, signal._layout.strides * 2))
        return (windows * taps).sum(tuple(range(taps.ndim, windows.ndim)), working).astype(dtype, copy=False)
    sums = kernel.correlate(signal._value(), taps._value(), shift, shape, estimate)
    return CLArray._of(sums).astype(dtype, copy=False)


def _estimate(signal: Any, taps: CLArray, shift: int, shape: Shape) -> Any:
    """Sliding dot products by FFT, and NaN wherever that is not about as accurate as summing the terms.

    An FFT spreads the errors of its largest results over all of them, and a NaN too. So the terms' magnitudes
    are summed as well, to find the results that are made of much smaller terms than others.
    """
    axes, kept = tuple(range(-taps.ndim, 0)), shape
    lengths = [padded_length(n + m - 1) for n, m in zip(shape, taps.shape, strict=True)]
    if taps.ndim == 1:  # overlapping blocks, which stay in the cache
        lengths = [min(lengths[0], padded_length(max(BLOCK_TAPS * len(taps), LEAST_BLOCK)))]
        hop = lengths[0] - len(taps) + 1
        blocks, kept = ceil_div(shape[0], hop), (hop,)
        signal = np.pad(signal, (-shift, max(blocks * hop + len(taps) - 1 + shift - len(signal), 0)))
        signal = signal._view(Layout(signal.dtype, (blocks, lengths[0]), (hop, 1)))

    is_second: Any = np.arange(2, like=taps).reshape(2, *[1] * signal.ndim) == 1
    response, spectrum = (np.fft.rfftn(np.where(is_second, abs(x), x), lengths, axes) for x in (taps, signal))
    sums, magnitudes = np.fft.irfftn(spectrum * response.conj(), lengths, axes)
    is_accurate = (magnitudes >= magnitudes.max(axes, keepdims=True) / FFT_RANGE) & np.isfinite(sums)
    estimate: Any = np.where(is_accurate, sums, np.nan)
    estimate = estimate[(..., *map(slice, kept))]
    return estimate.ravel()[: shape[0]] if taps.ndim == 1 else estimate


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
    return sliding_dot(longer, shorter, (shift,), (length,))


@implements(np.correlate)
def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    a, v = _vectors(a, v, mode, 0)
    return _correlated(a, v.conj(), mode) if len(a) >= len(v) else _correlated(v.conj(), a, mode)[::-1].copy()


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    a, v = _vectors(a, v, mode, 1)
    return _correlated(a, v[::-1], mode) if len(a) >= len(v) else _correlated(v, a[::-1], mode)
