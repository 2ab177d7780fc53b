"""`scipy.signal` for CLArrays. Convolutions run on the device, and other names take the host fallback."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..array import asarray
from ..base.dtypes import device_dtype, is_inexact
from ..base.layout import Shape
from ..kernels.fft.lengths import padded_length
from ..routines.fallback import on_host
from ..routines.results import deliver
from ..routines.signals import sliding_dot
from ._names import host_name, routine

__all__ = ["convolve", "convolve2d", "correlate", "correlate2d", "fftconvolve", "oaconvolve"]

_PAD_MODES = {
    "fill": "constant",
    "pad": "constant",
    "wrap": "wrap",
    "circular": "wrap",
    "symm": "symmetric",
    "symmetric": "symmetric",
}


def __getattr__(name: str) -> Any:
    return host_name("signal", name)


def _operands(in1: Any, in2: Any, mode: Any) -> tuple[Any, Any]:
    a, v = asarray(in1), asarray(in2)
    if a.ndim != v.ndim:
        raise ValueError(f"in1 and in2 should have the same dimensionality, not {a.ndim} and {v.ndim}")
    if mode not in ("valid", "same", "full"):
        raise ValueError(f"acceptable mode flags are 'valid', 'same', or 'full' (got {mode!r})")
    return a, v


def _window(a: Shape, v: Shape, mode: str) -> tuple[Shape, Shape]:
    """The start and the shape of the part of the full convolution that a mode keeps."""
    pairs = list(zip(a, v, strict=True))
    if mode == "full":
        return (0,) * len(a), tuple(n + m - 1 for n, m in pairs)
    if mode == "same":
        return tuple((m - 1) // 2 for m in v), a
    if any(n < m for n, m in pairs) and any(n > m for n, m in pairs):
        raise ValueError("For 'valid' mode, one must be at least as large as the other in every dimension")
    return tuple(min(n, m) - 1 for n, m in pairs), tuple(abs(n - m) + 1 for n, m in pairs)


def _summed(a: Any, v: Any, starts: Shape, shape: Shape, direct: bool = False) -> Any:
    """Part of the full convolution."""
    if not a.size or not v.size:
        raise ValueError("neither argument can be empty")
    if v.size > a.size and all(start < n for start, n in zip(starts, a.shape, strict=True)):
        a, v = v, a
    shifts = tuple(start + 1 - m for start, m in zip(starts, v.shape, strict=True))
    return sliding_dot(a, np.flip(v), shifts, shape, direct)


@routine("signal")
def fftconvolve(in1: Any, in2: Any, mode: Any = "full", axes: Any = None) -> Any:
    """See `scipy.signal.fftconvolve`."""
    a, v = _operands(in1, in2, mode)
    if not a.size or not v.size:
        return np.empty(0, like=a)
    if not a.ndim:
        return a * v
    axes = normalize_axis_tuple(range(a.ndim) if axes is None else on_host(axes), a.ndim)
    if not axes:
        raise ValueError("when provided, axes cannot be empty")
    axes = [axis for axis in sorted(axes) if a.shape[axis] > 1 and v.shape[axis] > 1]  # the others broadcast
    pairs = zip(a.shape, v.shape, strict=True)
    if any(axis not in axes and n != m and 1 not in (n, m) for axis, (n, m) in enumerate(pairs)):
        raise ValueError(f"incompatible shapes for in1 and in2: {a.shape} and {v.shape}")
    starts, shape = _window(tuple(a.shape[k] for k in axes), tuple(v.shape[k] for k in axes), mode)
    # A cyclic convolution has to be only so long that nothing wraps around into the part that is kept.
    lengths = [
        padded_length(max(start + length, a.shape[axis] + v.shape[axis] - 1 - start))
        for axis, start, length in zip(axes, starts, shape, strict=True)
    ]
    is_complex = "c" in (a.dtype.kind, v.dtype.kind)
    forward, inverse = (np.fft.fftn, np.fft.ifftn) if is_complex else (np.fft.rfftn, np.fft.irfftn)
    full = inverse(forward(v, lengths, axes) * forward(a, lengths, axes), lengths, axes) if axes else a * v
    kept = {axis: slice(start, start + n) for axis, start, n in zip(axes, starts, shape, strict=True)}
    for axis, (n, m) in enumerate(zip(a.shape, full.shape, strict=True)):
        kept.setdefault(axis, slice((m - n) // 2, (m - n) // 2 + n) if mode == "same" else slice(None))
    return full[tuple(kept[axis] for axis in range(a.ndim))].copy()


@routine("signal")
def oaconvolve(in1: Any, in2: Any, mode: Any = "full", axes: Any = None) -> Any:
    """See `scipy.signal.oaconvolve`. This is `fftconvolve`, whose results it shares."""
    return fftconvolve(in1, in2, mode, axes)


@routine("signal")
def convolve(in1: Any, in2: Any, mode: Any = "full", method: Any = "auto") -> Any:
    """See `scipy.signal.convolve`."""
    a, v = _operands(in1, in2, mode)
    if method not in ("auto", "direct", "fft"):
        raise ValueError(f"acceptable method flags are 'auto', 'direct', or 'fft' (got {method!r})")
    if not a.ndim:
        return deliver(a * v)
    starts, shape = _window(a.shape, v.shape, mode)
    dtype = device_dtype(np.result_type(a, v))
    if method != "fft":
        return _summed(a, v, starts, shape, method == "direct")
    result = fftconvolve(a, v, mode)
    return (result if is_inexact(dtype) else np.rint(result)).astype(dtype, copy=False)


@routine("signal")
def correlate(in1: Any, in2: Any, mode: Any = "full", method: Any = "auto") -> Any:
    """See `scipy.signal.correlate`."""
    return convolve(in1, np.flip(asarray(in2)).conj(), mode, method)


def _convolved_2d(a: Any, v: Any, mode: str, boundary: Any, fillvalue: Any, lean: int) -> Any:
    """In mode "same", a `lean` of 1 moves the centre of an even number of taps on by one."""
    if a.ndim != 2:
        raise ValueError(f"both inputs must be 2-D arrays, not {a.ndim}-D")
    if boundary not in _PAD_MODES:
        raise ValueError(f"acceptable boundary flags are 'fill', 'wrap', or 'symm' (got {boundary!r})")
    starts, shape = _window(a.shape, v.shape, mode)
    starts = tuple((m - 1 + lean) // 2 for m in v.shape) if mode == "same" else starts
    dtype, fill = device_dtype(np.result_type(a, v)), np.asarray(on_host(fillvalue))
    if fill.size != 1 or (fill.dtype.kind == "c" and dtype.kind != "c"):
        raise ValueError(f"`fillvalue` must be one value that {dtype} can hold, not {fillvalue!r}")
    if mode != "valid" and a.size and v.size:
        extents = zip(starts, shape, a.shape, v.shape, strict=True)
        rims = [(m - 1 - start, start + length - n) for start, length, n, m in extents]
        how: Any = _PAD_MODES[boundary]
        values: Any = {"constant_values": fill.astype(dtype).item()} if how == "constant" else {}
        a, starts = (
            np.pad(a.astype(dtype, "C", copy=False), rims, how, **values),
            tuple(m - 1 for m in v.shape),
        )
    return _summed(a, v, starts, shape)


@routine("signal")
def convolve2d(in1: Any, in2: Any, mode: Any = "full", boundary: Any = "fill", fillvalue: Any = 0) -> Any:
    """See `scipy.signal.convolve2d`."""
    return _convolved_2d(*_operands(in1, in2, mode), mode, boundary, fillvalue, 0)


@routine("signal")
def correlate2d(in1: Any, in2: Any, mode: Any = "full", boundary: Any = "fill", fillvalue: Any = 0) -> Any:
    """See `scipy.signal.correlate2d`."""
    a, v = _operands(in1, in2, mode)
    return _convolved_2d(a, np.flip(v).conj(), mode, boundary, fillvalue, 1)
