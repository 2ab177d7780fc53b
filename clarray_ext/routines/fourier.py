"""`numpy.fft`."""

import operator
from collections.abc import Sequence
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..array import CLArray, asarray
from ..base import errors
from ..base.dtypes import COMPLEX64, FLOAT64, DType, is_double, is_inexact, real_dtype, widened
from ..base.errors import Unsupported
from ..base.layout import dense, dense_like
from ..base.tracing import pin
from ..kernels.fft.elementwise import with_item
from ..kernels.fft.tile import Scaling
from ..kernels.fft.transform import Stage, transform
from ..ndarray.dispatch import implements
from .fallback import on_host
from .results import deliver


class Kind(NamedTuple):
    """A transform along one axis."""

    is_inverse: bool  # which decides what `norm` means
    sign: int  # of the exponent
    from_real: bool = False
    to_real: bool = False


KINDS = {
    "fft": Kind(False, -1),
    "ifft": Kind(True, 1),
    "rfft": Kind(False, -1, from_real=True),
    "irfft": Kind(True, 1, to_real=True),
    "hfft": Kind(False, -1, to_real=True),
    "ihfft": Kind(True, 1, from_real=True),
}


def working_dtype(a: CLArray) -> DType:
    """The complex dtype in which an array is transformed."""
    dtype = np.result_type(widened(a.dtype) if is_inexact(a.dtype) else FLOAT64, COMPLEX64)
    if is_double(dtype) and not a.context.device.float64:
        raise Unsupported(f"a transform of {a.dtype} needs float64, which {a.context.device} lacks")
    return dtype


def scale_of(norm: Any, n: int, is_inverse: bool) -> float:
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f'Invalid norm value {norm}; should be "backward", "ortho" or "forward".')
    return 1 / sqrt(n) if norm == "ortho" else 1 / n if is_inverse != (norm == "forward") else 1.0


def checked_length(n: Any) -> int:
    n = operator.index(on_host(n))
    if n < 1:
        raise ValueError(f"Invalid number of FFT data points ({n}) specified.")
    return n


def transformed(a: CLArray, steps: Sequence[tuple[Kind, Any, Any]], norm: Any) -> CLArray:
    """Transforms along one axis after another. Each step is a kind, a length or None, and an axis."""
    dtype, shape, stages = working_dtype(a), tuple(map(pin, a.shape)), []
    order = tuple(dense_like(a._layout, dtype).memory_order())
    for kind, n, axis in steps:
        axis = normalize_axis_index(axis, a.ndim)
        n = checked_length((2 * shape[axis] - 2 if kind.to_real else shape[axis]) if n is None else n)
        if kind.from_real and a.dtype.kind == "c":
            raise TypeError(f"a real transform needs real input, not {a.dtype}: use fft, or the real part")
        shape, scale = (
            with_item(shape, axis, n // 2 + 1 if kind.from_real else n),
            scale_of(norm, n, kind.is_inverse),
        )
        layout = dense(real_dtype(dtype) if kind.to_real else dtype, shape, order)
        a.context.check_fits(layout.nbytes)
        stages.append(Stage(axis, n, layout, Scaling(-1.0 * kind.sign, scale, -kind.sign * scale)))
    return CLArray._of(transform(a._value(), stages))


def steps_over(kind: Kind, sizes: Sequence[Any], axes: Sequence[int]) -> list[tuple[Kind, Any, Any]]:
    """A real transform is along the last of the axes, with complex ones along the others."""
    others = [(Kind(*kind[:2]), n, axis) for n, axis in zip(sizes[:-1], axes[:-1], strict=True)]
    last = kind, sizes[-1], axes[-1]
    return [*others, last] if kind.to_real else [last, *reversed(others)]


def _delivered(a: CLArray, steps: Sequence[tuple[Kind, Any, Any]], norm: Any, out: Any) -> Any:
    result = transformed(a, steps, norm)
    if out is None:  # NumPy gives float16 for a real result, if the spectrum had that dtype
        return result.astype(a.dtype) if steps[0][0].to_real and a.dtype == np.float16 else result
    if isinstance(out, CLArray | np.ndarray) and out.shape != result.shape:
        axis = steps[-1][2]
        if out.ndim != result.ndim or out.shape[axis] != result.shape[axis]:
            raise ValueError("output array has wrong shape.")
        result = np.broadcast_to(result, out.shape)  # type: ignore[assignment]
    return deliver(result, out)


def _register_one_axis(function: Any, kind: Kind) -> None:
    @implements(function)
    def routine(a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None) -> Any:
        return _delivered(asarray(a), [(kind, n, axis)], norm, out)


def _register_many_axes(function: Any, kind: Kind, default_axes: Any) -> None:
    @implements(function)
    def routine(a: Any, s: Any = None, axes: Any = default_axes, norm: Any = None, out: Any = None) -> Any:
        a, s = asarray(a), None if s is None else list(on_host(s))
        if s is not None and axes is None:
            _deprecated("`axes` should not be `None` if `s` is not `None`")
        if s is not None and None in s:
            _deprecated("Passing an array containing `None` values to `s` is deprecated")
        axes = list(range(-(a.ndim if s is None else len(s)), 0) if axes is None else on_host(axes))
        if s is not None and len(s) != len(axes):
            raise ValueError("Shape and axes have different lengths.")
        if not axes and (kind.from_real or kind.to_real):
            raise IndexError("a real transform needs at least one axis")
        if not axes:
            return a
        sizes = [a.shape[axis] for axis in axes]
        if s is not None:
            sizes = [own if n == -1 else n for n, own in zip(s, sizes, strict=True)]
        elif kind.to_real:
            sizes[-1] = 2 * sizes[-1] - 2
        return _delivered(a, steps_over(kind, sizes, axes), norm, out)


def _deprecated(message: str) -> None:
    errors.warn(f"{message} (Deprecated in NumPy 2.0).", DeprecationWarning, 7)


for _name, _kind in KINDS.items():
    _register_one_axis(getattr(np.fft, _name), _kind)
    if "hfft" not in _name:
        _register_many_axes(getattr(np.fft, f"{_name}2"), _kind, (-2, -1))
        _register_many_axes(getattr(np.fft, f"{_name}n"), _kind, None)
