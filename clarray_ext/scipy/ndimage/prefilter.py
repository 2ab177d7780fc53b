"""Turns samples into the coefficients of the B-spline that passes through them.

SciPy does this with a recursion along each line. Its response to one sample dies away so fast that a short
correlation gives the same numbers, and that has no chain of dependent steps.
"""

import operator
from collections.abc import Callable, Iterable
from functools import cache, reduce
from math import ceil, log
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...array import CLArray
from ...base.dtypes import FLOAT32, FLOAT64, DType, is_float, is_inexact, real_dtype, widened
from ...routines.contraction import from_parts
from .._names import routine
from .arguments import ArgumentError, Output, check_fits, checked_mode
from .linear import correlate1d
from .sums import as_array

__all__ = ["spline_filter", "spline_filter1d"]

# Each B-spline's values at the integers, up to a factor.
SAMPLES = {2: (1, 6, 1), 3: (1, 4, 1), 4: (1, 76, 230, 76, 1), 5: (1, 26, 66, 26, 1)}
BORDERS = {"reflect": "reflect", "nearest": "reflect", "grid-wrap": "wrap"}  # other modes mirror


@routine("ndimage")
def spline_filter1d(
    input: Any, order: int = 3, axis: int = -1, output: Any = np.float64, mode: str = "mirror"
) -> Any:
    """See `scipy.ndimage.spline_filter1d`."""
    image, order = as_array(input), checked_order(order)
    axes = [normalize_axis_index(axis, image.ndim)] if order > 1 else []
    return _filter(image, order, axes, output, checked_mode(mode))


@routine("ndimage")
def spline_filter(input: Any, order: int = 3, output: Any = np.float64, mode: str = "mirror") -> Any:
    """See `scipy.ndimage.spline_filter`."""
    image = as_array(input)
    return _filter(image, checked_order(order, 2), range(image.ndim), output, checked_mode(mode))


def checked_order(order: Any, lowest: int = 0) -> int:
    if not lowest <= order <= 5:
        raise ArgumentError(f"spline order not supported: {order!r} is not between {lowest} and 5")
    return operator.index(order)


def working_dtype(image: CLArray, result: DType) -> DType:
    """float32 where neither the pixels nor the result would gain from more, or the device has no more."""
    is_enough = is_inexact(result) and all(
        np.can_cast(widened(real_dtype(dtype)), FLOAT32) for dtype in (image.dtype, result)
    )
    return FLOAT32 if is_enough or not image.device.float64 else FLOAT64


def by_parts(image: CLArray, dtype: DType, work: Callable[[CLArray, str], CLArray]) -> CLArray:
    """`work(image, "real")`, or for a complex image, the complex `dtype` made of its two parts' results."""
    if image.dtype.kind != "c":
        return work(image, "real")
    return from_parts(work(image.real, "real"), work(image.imag, "imag"), dtype)


def _filter(image: CLArray, order: int, axes: Iterable[int], output: Any, mode: str) -> Any:
    is_complex = image.dtype.kind == "c"
    if output is np.float64 and not image.device.float64:  # the default
        output = np.float32
    target = Output.of(output, image.dtype, image.shape, is_complex)
    work = working_dtype(image, target.dtype)
    check_fits("the spline's coefficients", image, image.shape, work)
    stored = work if is_float(real_dtype(target.dtype)) else target.dtype

    def filtered(part: CLArray, _: str) -> CLArray:
        for axis in axes:  # SciPy truncates an integer result after each axis
            part = coefficients_along(part, order, axis, mode, work).astype(stored, copy=False)
        return part

    result = by_parts(image, target.dtype, filtered)
    return target.deliver(result.copy() if result is image else result)


def coefficients_along(image: CLArray, order: int, axis: int, mode: str, work: DType) -> CLArray:
    length, border, weights = image.shape[axis], BORDERS.get(mode, "mirror"), _response(order, work)
    if length < 2 or not image.size:
        return image.astype(work, copy=False)
    return correlate1d(image, weights, axis, work, border)


@cache
def _poles(order: int) -> tuple[float, ...]:
    """The largest first."""
    return tuple(sorted(float(root) for root in np.roots(SAMPLES[order]).real if root > -1))


@cache
def _radius(order: int, work: DType) -> int:
    """The distance at which a sample's effect is lost in rounding."""
    return ceil(log(np.finfo(work).eps / 2) / log(-_poles(order)[0]))


@cache
def _response(order: int, work: DType) -> np.ndarray:
    radius = _radius(order, work)
    distances = np.abs(np.arange(-radius, radius + 1))
    whole = reduce(np.convolve, [(1 - pole) / (1 + pole) * pole**distances for pole in _poles(order)])
    weights = whole[len(whole) // 2 - radius :][: radius + 1]
    return np.concatenate([weights, weights[-2::-1]])
