"""Grey morphology."""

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


def _arguments(
    input: Any,
    size: Any,
    footprint: Any,
    structure: Any,
    output: Any,
    mode: Any,
    cval: float,
    origin: Any,
    axes: Any,
) -> tuple[CLArray, Element, Output]:
    image, heights = as_image(input), None
    axes = checked_axes(axes, image.ndim)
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
    window = size_or_footprint(size, footprint, origin, axes, image.ndim)
    element = Element(window, heights, borders_of(mode, axes, image.ndim), cval)
    return image, element, Output.of(output, image.dtype, image.shape)


def _difference(larger: CLArray, smaller: CLArray) -> CLArray:
    return larger ^ smaller if larger.dtype == smaller.dtype == BOOL else larger - smaller


@routine("ndimage")
def grey_erosion(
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
    """See `scipy.ndimage.grey_erosion`."""
    image, element, target = _arguments(input, size, footprint, structure, output, mode, cval, origin, axes)
    return target.deliver(element.erode(image, target.dtype))


@routine("ndimage")
def grey_dilation(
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
    """See `scipy.ndimage.grey_dilation`."""
    image, element, target = _arguments(input, size, footprint, structure, output, mode, cval, origin, axes)
    return target.deliver(element.dilate(image, target.dtype))


@routine("ndimage")
def grey_opening(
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
    """See `scipy.ndimage.grey_opening`."""
    image, element, target = _arguments(input, size, footprint, structure, output, mode, cval, origin, axes)
    return target.deliver(element.open(image, target.dtype))


@routine("ndimage")
def grey_closing(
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
    """See `scipy.ndimage.grey_closing`."""
    image, element, target = _arguments(input, size, footprint, structure, output, mode, cval, origin, axes)
    return target.deliver(element.close(image, target.dtype))


@routine("ndimage")
def morphological_gradient(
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
    """See `scipy.ndimage.morphological_gradient`."""
    image, element, target = _arguments(input, size, footprint, structure, output, mode, cval, origin, axes)
    dtype = image.dtype if target.array is None else target.dtype
    return target.deliver(element.dilate(image, image.dtype) - element.erode(image, dtype))


@routine("ndimage")
def morphological_laplace(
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
    """See `scipy.ndimage.morphological_laplace`."""
    image, element, target = _arguments(input, size, footprint, structure, output, mode, cval, origin, axes)
    dtype = image.dtype if target.array is None else target.dtype
    total = element.dilate(image, image.dtype) + element.erode(image, dtype)
    return target.deliver(total - image - image)


@routine("ndimage")
def white_tophat(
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
    """See `scipy.ndimage.white_tophat`."""
    image, element, target = _arguments(input, size, footprint, structure, output, mode, cval, origin, axes)
    return target.deliver(_difference(image, element.open(image, target.dtype)))


@routine("ndimage")
def black_tophat(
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
    """See `scipy.ndimage.black_tophat`."""
    image, element, target = _arguments(input, size, footprint, structure, output, mode, cval, origin, axes)
    return target.deliver(_difference(element.close(image, target.dtype), image))
