"""The Sobel, Prewitt and Laplace filters, and gradient magnitudes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial, reduce
from operator import add
from typing import Any

import numpy as np

from ...array import CLArray
from ...base.dtypes import BOOL, is_inexact
from ...image.weighing import EVEN, Stage
from .._names import routine
from .arguments import Output, checked_axes, per_axis, spread
from .linear import correlate1d, gaussian_filter
from .sums import Filter, apply_filters, as_array, line_filter
from .windows import borders_of, box, masked

__all__ = [
    "gaussian_gradient_magnitude",
    "gaussian_laplace",
    "generic_gradient_magnitude",
    "generic_laplace",
    "laplace",
    "prewitt",
    "sobel",
]


@routine("ndimage")
def sobel(input: Any, axis: int = -1, output: Any = None, mode: Any = "reflect", cval: Any = 0.0) -> Any:
    """See `scipy.ndimage.sobel`."""
    return _edges(input, axis, output, mode, cval, middle=2)


@routine("ndimage")
def prewitt(input: Any, axis: int = -1, output: Any = None, mode: Any = "reflect", cval: Any = 0.0) -> Any:
    """See `scipy.ndimage.prewitt`."""
    return _edges(input, axis, output, mode, cval, middle=1)


def _edges(input: Any, axis: int, output: Any, mode: Any, cval: Any, middle: int) -> Any:
    image = as_array(input)
    (axis,) = checked_axes([axis], image.ndim)
    target = Output.of(output, image.dtype, image.shape, image.dtype.kind == "c")
    filters, borders = (
        _edge_filters(axis, image.ndim, middle),
        borders_of(mode, range(image.ndim), image.ndim),
    )
    return target.deliver(apply_filters(image, filters, borders, cval, target.dtype))


@lru_cache(64)
def _edge_filters(axis: int, ndim: int, middle: int) -> list[Filter]:
    lines = {axis: [-1, 0, 1]} | {other: [1, middle, 1] for other in range(ndim) if other != axis}
    return [line_filter(box(3, 0, [along], ndim), np.array(line, float)) for along, line in lines.items()]


@routine("ndimage")
def laplace(
    input: Any, output: Any = None, mode: Any = "reflect", cval: Any = 0.0, *, axes: Any = None
) -> Any:
    """See `scipy.ndimage.laplace`."""
    image = as_array(input)
    target = Output.of(output, image.dtype, image.shape, image.dtype.kind == "c")
    axes = checked_axes(axes, image.ndim)
    has_fractions = is_inexact(image.dtype) or np.any(np.real(cval) % 1)
    if len(axes) < 2 or target.dtype == BOOL or (has_fractions and not is_inexact(target.dtype)):
        # Each axis's term is cast by itself.
        return generic_laplace(image, _second_difference, output, mode, cval, axes=axes)
    cross, borders = _cross(axes, image.ndim), borders_of(mode, axes, image.ndim)
    return target.deliver(apply_filters(image, [cross], borders, cval, target.dtype))


def _second_difference(image: CLArray, axis: int, output: Any, mode: str, cval: Any) -> Any:
    return correlate1d(image, [1, -2, 1], axis, output, mode, cval)


@lru_cache(64)
def _cross(axes: tuple[int, ...], ndim: int) -> Filter:
    distance = np.abs(np.indices((3,) * len(axes)) - 1).sum(0)
    weights = np.where(distance, 1.0, -2.0 * len(axes))[distance <= 1]
    return Filter(Stage(masked("weights", distance <= 1, 0, axes, ndim), EVEN), weights)


def _derivatives(
    image: CLArray,
    derivative: Callable[..., Any],
    target: Output,
    mode: Any,
    cval: Any,
    axes: Sequence[int],
    arguments: Sequence[Any],
    keywords: Mapping[str, Any] | None,
) -> Iterator[CLArray]:
    for axis, name in zip(axes, per_axis("mode", mode, len(axes)), strict=True):
        yield as_array(derivative(image, axis, target.dtype, name, cval, *arguments, **(keywords or {})))


@routine("ndimage")
def generic_laplace(
    input: Any,
    derivative2: Callable[..., Any],
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    extra_arguments: Sequence[Any] = (),
    extra_keywords: Mapping[str, Any] | None = None,
    *,
    axes: Any = None,
) -> Any:
    """See `scipy.ndimage.generic_laplace`. `derivative2` gets a dtype as its output, and returns an array."""
    image = as_array(input)
    target, axes = Output.of(output, image.dtype, image.shape), checked_axes(axes, image.ndim)
    terms = _derivatives(image, derivative2, target, mode, cval, axes, extra_arguments, extra_keywords)
    return target.deliver(reduce(add, terms) if axes else image.copy("K"))


@routine("ndimage")
def generic_gradient_magnitude(
    input: Any,
    derivative: Callable[..., Any],
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    extra_arguments: Sequence[Any] = (),
    extra_keywords: Mapping[str, Any] | None = None,
    *,
    axes: Any = None,
) -> Any:
    """See `scipy.ndimage.generic_gradient_magnitude`. `derivative` is called as in `generic_laplace`."""
    image = as_array(input)
    target, axes = Output.of(output, image.dtype, image.shape), checked_axes(axes, image.ndim)
    terms = _derivatives(image, derivative, target, mode, cval, axes, extra_arguments, extra_keywords)
    return target.deliver(np.sqrt(reduce(add, (term * term for term in terms))) if axes else image.copy("K"))


def _gaussian_derivative(
    order: int, sigmas: Any, image: CLArray, axis: int, output: Any, mode: str, cval: Any, **settings: Any
) -> Any:
    orders = spread("order", order, [axis], image.ndim, 0)
    return gaussian_filter(image, sigmas, orders, output, mode, cval, **settings)


@routine("ndimage")
def gaussian_laplace(
    input: Any,
    sigma: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    *,
    axes: Any = None,
    **kwargs: Any,
) -> Any:
    """See `scipy.ndimage.gaussian_laplace`."""
    image = as_array(input)
    sigmas = spread("sigma", sigma, checked_axes(axes, image.ndim), image.ndim, 0)
    derivative = partial(_gaussian_derivative, 2, sigmas)
    return generic_laplace(image, derivative, output, mode, cval, (), kwargs, axes=axes)


@routine("ndimage")
def gaussian_gradient_magnitude(
    input: Any,
    sigma: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    *,
    axes: Any = None,
    **kwargs: Any,
) -> Any:
    """See `scipy.ndimage.gaussian_gradient_magnitude`. As there, it also smooths outside `axes`."""
    derivative = partial(_gaussian_derivative, 1, sigma)
    return generic_gradient_magnitude(input, derivative, output, mode, cval, (), kwargs, axes=axes)
