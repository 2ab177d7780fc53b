"""Grey morphology."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...array import CLArray, asnumpy
from ...base.dtypes import BOOL, FLOAT32, FLOAT64, UINT8, DType, is_float, widened
from ...image.arguments import as_image, constant_of
from ...image.methods import select, weigh
from ...image.weighing import HIGHEST, LOWEST, Stage
from ...image.window import Window
from .._names import routine
from .arguments import ArgumentError, Output, checked_axes
from .sums import float_for
from .windows import borders_of, size_or_footprint

__all__ = [
    "black_tophat",
    "grey_closing",
    "grey_dilation",
    "grey_erosion",
    "grey_opening",
    "morphological_gradient",
    "morphological_laplace",
    "white_tophat",
]


class Element(NamedTuple):
    """A structuring element, and the border that it sees."""

    window: Window
    heights: np.ndarray | None  # of its cells; None if it is flat
    borders: list[str]
    cval: float

    def erode(self, image: CLArray, dtype: DType) -> CLArray:
        if self.heights is None:
            return select(image, self.window, 0, self.borders, self.cval).astype(dtype, copy=False)
        return self._extreme(image, LOWEST, self.window, -self.heights, dtype)

    def dilate(self, image: CLArray, dtype: DType) -> CLArray:
        window = self.window.mirrored()
        if self.heights is None:
            return select(image, window, window.cells - 1, self.borders, self.cval).astype(dtype, copy=False)
        return self._extreme(image, HIGHEST, window, self.heights[::-1], dtype)

    def open(self, image: CLArray, dtype: DType) -> CLArray:
        return self.dilate(self.erode(image, self._halfway(image)), dtype)

    def close(self, image: CLArray, dtype: DType) -> CLArray:
        return self.erode(self.dilate(image, self._halfway(image)), dtype)

    def _halfway(self, image: CLArray) -> DType:
        """SciPy's bool is a byte, which keeps the heights that are added to it."""
        return UINT8 if image.dtype == BOOL and self.heights is not None else image.dtype

    def _extreme(
        self, image: CLArray, combine: str, window: Window, added: np.ndarray, dtype: DType
    ) -> CLArray:
        """As in SciPy, all cells but the first add their heights in the image's dtype, which may wrap."""
        image = image.astype(UINT8) if image.dtype == BOOL else image
        rounded = added.astype(widened(image.dtype)) if is_float(image.dtype) else np.trunc(added)
        weights = np.concatenate([added[:1], rounded[1:]])
        if is_float(image.dtype):
            is_exact = rounded[0] == added[0] and dtype == image.dtype != FLOAT64
        else:
            is_exact = rounded[0] == added[0] and image.itemsize <= 2 and np.abs(added).max() < 2**23
        constant = constant_of(image.dtype, self.cval if "constant" in self.borders else 0)
        if is_float(image.dtype):
            constant = float(image.dtype.type(constant))
        work = FLOAT32 if is_exact else float_for(image, dtype)
        stored = UINT8 if dtype == BOOL else dtype
        result = weigh(image, combine, [Stage(window)], [weights], self.borders, constant, work, stored)
        return result.astype(dtype, copy=False)


def _element(
    size: Any,
    footprint: Any,
    structure: Any,
    mode: Any,
    cval: float,
    origin: Any,
    axes: Sequence[int],
    ndim: int,
) -> Element:
    heights = None
    if structure is not None:
        structure = asnumpy(structure).astype(FLOAT64)
        if footprint is None:
            size, footprint = None, np.ones(structure.shape, bool)
        footprint = asnumpy(footprint).astype(bool)
        if footprint.shape != structure.shape:
            raise ArgumentError(f"structure has shape {structure.shape}, but footprint has {footprint.shape}")
        heights = structure[footprint] if structure[footprint].any() else None
    elif size is None and footprint is None:
        raise ValueError("size, footprint, or structure must be specified")
    window = size_or_footprint(size, footprint, origin, axes, ndim)
    return Element(window, heights, borders_of(mode, axes, ndim), cval)


def _operator(formula: Callable[[CLArray, Element, Output], CLArray]) -> Callable[..., Any]:
    """Gives a formula the signature that all of SciPy's grey operators share."""

    def call(
        input: Any,
        size: Any = None,
        footprint: Any = None,
        structure: Any = None,
        output: Any = None,
        mode: Any = "reflect",
        cval: float = 0.0,
        origin: Any = 0,
        *,
        axes: Any = None,
    ) -> Any:
        image = as_image(input)
        axes = checked_axes(axes, image.ndim)
        element = _element(size, footprint, structure, mode, cval, origin, axes, image.ndim)
        target = Output.of(output, image.dtype, image.shape)
        return target.deliver(formula(image, element, target))

    call.__name__ = call.__qualname__ = formula.__name__
    call.__doc__ = f"See `scipy.ndimage.{formula.__name__}`."
    return routine("ndimage")(call)


@_operator
def grey_erosion(image: CLArray, element: Element, target: Output) -> CLArray:
    return element.erode(image, target.dtype)


@_operator
def grey_dilation(image: CLArray, element: Element, target: Output) -> CLArray:
    return element.dilate(image, target.dtype)


@_operator
def grey_opening(image: CLArray, element: Element, target: Output) -> CLArray:
    return element.open(image, target.dtype)


@_operator
def grey_closing(image: CLArray, element: Element, target: Output) -> CLArray:
    return element.close(image, target.dtype)


@_operator
def morphological_gradient(image: CLArray, element: Element, target: Output) -> CLArray:
    highest, lowest = _extremes(image, element, target)
    return highest - lowest


@_operator
def morphological_laplace(image: CLArray, element: Element, target: Output) -> CLArray:
    highest, lowest = _extremes(image, element, target)
    return highest + lowest - image - image


@_operator
def white_tophat(image: CLArray, element: Element, target: Output) -> CLArray:
    return _difference(image, element.open(image, target.dtype))


@_operator
def black_tophat(image: CLArray, element: Element, target: Output) -> CLArray:
    return _difference(element.close(image, target.dtype), image)


def _extremes(image: CLArray, element: Element, target: Output) -> tuple[CLArray, CLArray]:
    """SciPy erodes into an output array, whose dtype then decides that of the arithmetic."""
    dtype = image.dtype if target.array is None else target.dtype
    return element.dilate(image, image.dtype), element.erode(image, dtype)


def _difference(larger: CLArray, smaller: CLArray) -> CLArray:
    return larger ^ smaller if larger.dtype == smaller.dtype == BOOL else larger - smaller
