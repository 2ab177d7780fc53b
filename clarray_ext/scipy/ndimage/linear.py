"""Correlation and convolution, and the Gaussian and uniform filters."""

import numbers
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.polynomial import polynomial

from ...array import CLArray
from ...base.dtypes import DType, real_dtype
from ...image.weighing import MEAN, SPARSE_SUM, Stage
from ...image.window import Window, check_cells
from ...routines.contraction import from_parts
from ...routines.creation import zeros_like
from .._names import routine
from .arguments import ArgumentError, Output, checked_axes, per_axis, spread
from .sums import EPSILON, Filter, apply_filters, as_array, as_weights, line_filter
from .windows import borders_of, box, full_shape, placed

__all__ = [
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "gaussian_filter",
    "gaussian_filter1d",
    "uniform_filter",
    "uniform_filter1d",
]

NO_SIGMA = 1e-15  # up to which an axis is left alone


@routine("ndimage")
def correlate(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """See `scipy.ndimage.correlate`."""
    return _correlate(input, weights, output, mode, cval, origin, axes, _over_window, mirrored=False)


@routine("ndimage")
def convolve(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """See `scipy.ndimage.convolve`."""
    return _correlate(input, weights, output, mode, cval, origin, axes, _over_window, mirrored=True)


@routine("ndimage")
def correlate1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    """See `scipy.ndimage.correlate1d`."""
    return _correlate(input, weights, output, mode, cval, origin, [axis], _along_line, mirrored=False)


@routine("ndimage")
def convolve1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    """See `scipy.ndimage.convolve1d`."""
    return _correlate(input, weights, output, mode, cval, origin, [axis], _along_line, mirrored=True)


def _along_line(
    image: CLArray, window: Window, weights: Any, borders: Sequence[str], cval: Any, dtype: DType
) -> CLArray:
    return apply_filters(image, [line_filter(window, weights)], borders, cval, dtype)


def _over_window(
    image: CLArray, window: Window, weights: Any, borders: Sequence[str], cval: Any, dtype: DType
) -> CLArray:
    """As in SciPy, a cell of weight 0 is no part of the window, so a NaN there does not spread."""
    if isinstance(weights, CLArray):
        return apply_filters(image, [Filter(Stage(window), weights)], borders, cval, dtype, SPARSE_SUM)
    sparse = _without_zeros(window, weights.tobytes())
    return apply_filters(image, [sparse], borders, cval, dtype) if sparse else zeros_like(image, dtype)


@lru_cache(16)
def _without_zeros(window: Window, packed: bytes) -> Filter | None:
    weights = np.frombuffer(packed)
    mask = ~(np.abs(weights) <= EPSILON * min(1, np.nan_to_num(np.abs(weights)).max()))
    if not mask.any():
        return None
    return Filter(Stage(Window.of(window.shape, mask)._replace(before=window.before)), weights[mask])


def _correlate(
    input: Any,
    weights: Any,
    output: Any,
    mode: Any,
    cval: Any,
    origin: Any,
    axes: Any,
    weighted_sum: Callable[..., CLArray],
    mirrored: bool,
) -> Any:
    image = as_array(input)
    axes = checked_axes(axes, image.ndim)
    weights = weights if isinstance(weights, CLArray) else np.asarray(weights)
    target = Output.of(output, image.dtype, image.shape, "c" in (image.dtype.kind, weights.dtype.kind))
    shape = full_shape("weights", weights.shape, axes, image.ndim)
    window = placed(shape, None, spread("origin", origin, axes, image.ndim, 0))
    weights, borders = as_weights(weights, target.dtype).ravel(), borders_of(mode, axes, image.ndim)
    if mirrored:
        window, weights = window.mirrored(), weights[::-1]
    if weights.dtype.kind != "c":
        return target.deliver(weighted_sum(image, window, weights, borders, cval, target.dtype))
    if image.dtype.kind != "c" and np.iscomplexobj(cval):
        raise ValueError("Cannot provide a complex-valued cval when the input is real.")
    dtype = target.dtype if image.dtype.kind == "c" else real_dtype(target.dtype)
    parts = weights.real, weights.imag if mirrored else -weights.imag  # a correlation conjugates its weights
    real, imaginary = (weighted_sum(image, window, part, borders, cval, dtype) for part in parts)
    if image.dtype.kind == "c":
        real, imaginary = real.real - imaginary.imag, real.imag + imaginary.real
    return target.deliver(from_parts(real, imaginary, target.dtype))


@routine("ndimage")
def gaussian_filter(
    input: Any,
    sigma: Any,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: float = 4.0,
    *,
    radius: Any = None,
    axes: Any = None,
) -> Any:
    """See `scipy.ndimage.gaussian_filter`."""
    image = as_array(input)
    target = Output.of(output, image.dtype, image.shape, image.dtype.kind == "c")
    axes = checked_axes(axes, image.ndim)
    named = {"sigma": sigma, "order": order, "radius": radius}
    settings = zip(axes, *(per_axis(name, value, len(axes)) for name, value in named.items()), strict=True)
    filters = [_gaussian(image.ndim, truncate, *setting) for setting in settings if setting[1] > NO_SIGMA]
    return target.deliver(
        apply_filters(image, filters, borders_of(mode, axes, image.ndim), cval, target.dtype)
    )


@routine("ndimage")
def gaussian_filter1d(
    input: Any,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Any:
    """See `scipy.ndimage.gaussian_filter1d`."""
    if not sigma > 0:
        raise ValueError(f"sigma must be positive, not {sigma!r}")
    return gaussian_filter(
        input, [sigma], [order], output, [mode], cval, truncate, radius=[radius], axes=[axis]
    )


def _gaussian(ndim: int, truncate: float, axis: int, sigma: float, order: int, radius: Any) -> Filter:
    if radius is None:
        radius = int(truncate * float(sigma) + 0.5)
    if not isinstance(radius, numbers.Integral) or radius < 0:
        raise ValueError(f"Radius must be a nonnegative integer, not {radius!r}")
    if not isinstance(order, numbers.Integral) or order < 0:
        raise ValueError(f"order must be non-negative, and an integer, not {order!r}")
    check_cells(2 * int(radius) + 1)
    return _gaussian_filter(ndim, axis, float(sigma), int(order), int(radius))


@lru_cache(64)
def _gaussian_filter(ndim: int, axis: int, sigma: float, order: int, radius: int) -> Filter:
    """Each derivative of a Gaussian is a polynomial times it: (p g)' = (p' - p x / variance) g."""
    x, variance, factor = np.arange(radius, -radius - 1, -1), sigma * sigma, np.ones(1)
    bell = np.exp(-0.5 / variance * x**2)
    for _ in range(order):
        factor = polynomial.polyadd(polynomial.polyder(factor), polynomial.polymulx(factor) * (-1 / variance))
    weights = polynomial.polyvander(x, len(factor) - 1).dot(factor) * (bell / bell.sum())
    return line_filter(box(len(x), 0, [axis], ndim), weights)


@routine("ndimage")
def uniform_filter(
    input: Any,
    size: Any = 3,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """See `scipy.ndimage.uniform_filter`."""
    image = as_array(input)
    target = Output.of(output, image.dtype, image.shape, image.dtype.kind == "c")
    axes = checked_axes(axes, image.ndim)
    settings = zip(
        axes, per_axis("size", size, len(axes)), per_axis("origin", origin, len(axes)), strict=True
    )
    lines = [box(int(n), shift, [axis], image.ndim) for axis, n, shift in settings if n > 1]
    filters, borders = [Filter(Stage(line), None) for line in lines], borders_of(mode, axes, image.ndim)
    return target.deliver(apply_filters(image, filters, borders, cval, target.dtype, MEAN))


@routine("ndimage")
def uniform_filter1d(
    input: Any,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    """See `scipy.ndimage.uniform_filter1d`."""
    if size < 1:
        raise ArgumentError(f"incorrect filter size: it must be positive, not {size!r}")
    return uniform_filter(input, [size], output, [mode], cval, [origin], axes=[axis])
