"""Binary morphology: minimum and maximum filters over bools, with a constant border."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...array import CLArray, asnumpy
from ...base.dtypes import BOOL, UINT32
from ...image.arguments import as_image
from ...image.methods import select
from ...image.window import Window
from ...kernels.spatial.least import NOTHING, least
from ...routines.creation import full_like, zeros, zeros_like
from .._names import routine
from .arguments import ArgumentError, Output, checked_axes, per_axis, spread
from .labelling import label
from .windows import full_shape, masked

__all__ = [
    "binary_closing",
    "binary_dilation",
    "binary_erosion",
    "binary_fill_holes",
    "binary_hit_or_miss",
    "binary_opening",
    "binary_propagation",
    "generate_binary_structure",
    "iterate_structure",
]

MAX_BATCH = 32  # steps between two looks at whether anything still changes


def generate_binary_structure(rank: int, connectivity: int) -> np.ndarray:
    """See `scipy.ndimage.generate_binary_structure`. A NumPy array, since kernels are built around it."""
    steps = np.abs(np.indices((3,) * max(rank, 0)) - 1).sum(0)
    return np.asarray(steps <= max(connectivity, 1))


def iterate_structure(structure: Any, iterations: int, origin: Any = None) -> Any:
    """See `scipy.ndimage.iterate_structure`. It is a NumPy array too."""
    structure = grown = asnumpy(structure).copy()
    if iterations < 2:
        return grown
    for _ in range(iterations - 1):
        smaller, grown = grown != 0, np.zeros(np.add(grown.shape, structure.shape) - 1, bool)
        for cell in np.argwhere(structure):
            grown[tuple(map(slice, cell, cell + smaller.shape))] |= smaller
    if origin is None:
        return grown
    return grown, [iterations * shift for shift in per_axis("origin", origin, structure.ndim)]


class Step(NamedTuple):
    """One erosion or dilation."""

    window: Window | None  # None if the structure has no cell
    dilates: bool
    border: bool
    mask: CLArray | None = None  # where it may change a pixel

    def __call__(self, image: CLArray) -> CLArray:
        if self.window is None:
            result = full_like(image, not self.dilates)
        else:
            rank = self.window.cells - 1 if self.dilates else 0
            result = select(image, self.window, rank, ["constant"] * image.ndim, self.border)
        return result if self.mask is None else np.where(self.mask, result, image)  # type: ignore[return-value]

    @property
    def is_monotonic(self) -> bool:
        """A window that holds its own pixel only ever clears pixels, or only sets them."""
        return self.window is None or self.window.mask is None or self.window.as_array()[self.window.before]

    @property
    def joins_neighbours(self) -> bool:
        """Whether it is a structure for `label`: its own pixel, and neighbours that reach back."""
        window = self.window
        return bool(
            window and window == window.mirrored() and max(window.shape, default=0) == 3 and self.is_monotonic
        )

    def repeat(self, image: CLArray, iterations: Any) -> CLArray:
        """Fewer than one iteration means until nothing changes."""
        try:
            iterations = operator.index(iterations)
        except TypeError:
            raise TypeError(f"iterations parameter should be an integer, not {iterations!r}") from None
        if iterations < 1 and image.size:
            return self._flood(image) if self.joins_neighbours else self._settle(image)
        if iterations > 1 and self.window and self.window.mask is None and self.mask is None:
            return self._replace(window=_grown(self.window, iterations, image.shape))(image)
        for _ in range(max(iterations, 1)):
            image = self(image)
        return image

    def _flood(self, image: CLArray) -> CLArray:
        """What steps end in: a connected part of the mask changes whole if one step reaches any of it."""
        assert self.window is not None
        mask = full_like(image, True) if self.mask is None else self.mask
        structure = np.pad(self.window.as_array(), [((3 - n) // 2,) * 2 for n in self.window.shape])
        labels, _ = label(mask, structure)
        reached: Any = np.where(mask & (self(image) == self.dilates), labels, -1)
        marks = least(reached._value(), image.size + 1, [zeros((), UINT32)._value()])
        is_flooded = np.take(CLArray._of(marks), labels, mode="clip") != NOTHING
        return image | is_flooded if self.dilates else image & ~is_flooded

    def _settle(self, image: CLArray) -> CLArray:
        batch = 1
        while self.is_monotonic:
            before, image = image, self.repeat(image, batch)
            if np.array_equal(before, image):
                return image
            batch = min(2 * batch, MAX_BATCH)
        while True:  # the image may come back to an earlier state. Brent's search finds such a cycle
            earlier = image
            for _ in range(batch):
                before, image = image, self(image)
                if np.array_equal(before, image):
                    return image
                if np.array_equal(earlier, image):
                    raise ValueError(
                        "the image never settles, since the structure lacks its centre: give iterations"
                    )
            batch *= 2


def _grown(box: Window, times: int, lengths: Sequence[int]) -> Window:
    """A box that does what this one does in several steps. Reaching past the whole image adds nothing."""
    before = [min(times * b, length) for b, length in zip(box.before, lengths, strict=True)]
    after = [min(times * a, length) for a, length in zip(box.mirrored().before, lengths, strict=True)]
    return Window(tuple(b + 1 + a for b, a in zip(before, after, strict=True)), tuple(before))


def _as_bools(input: Any) -> CLArray:
    return as_image(input).astype(BOOL, copy=False)


def _window(image: CLArray, structure: Any, origin: Any, axes: Any) -> Window | None:
    axes = checked_axes(axes, image.ndim)
    cells = generate_binary_structure(len(axes), 1) if structure is None else asnumpy(structure).astype(bool)
    full_shape("structure", cells.shape, axes, image.ndim)
    spread("origin", origin, axes, image.ndim, 0)
    return masked("structure", cells, origin, axes, image.ndim) if cells.any() else None


def _steps(
    image: CLArray, structure: Any, mask: Any, border_value: Any, origin: Any, axes: Any
) -> tuple[Step, Step]:
    """The erosion and the dilation."""
    window, border = _window(image, structure, origin, axes), bool(border_value)
    if mask is not None and (mask := _as_bools(mask)).shape != image.shape:
        raise ArgumentError(f"mask and input must have equal sizes, not {mask.shape} and {image.shape}")
    return Step(window, False, border, mask), Step(window and window.mirrored(), True, border, mask)


def _output(output: Any, image: CLArray) -> Output:
    """As in SciPy, only an array counts: a dtype is ignored."""
    target = Output.of(output if isinstance(output, CLArray | np.ndarray) else None, BOOL, image.shape)
    if target.dtype.kind == "c":
        raise TypeError("Complex output type not supported")
    return target


@routine("ndimage")
def binary_erosion(
    input: Any,
    structure: Any = None,
    iterations: int = 1,
    mask: Any = None,
    output: Any = None,
    border_value: int = 0,
    origin: Any = 0,
    brute_force: bool = False,
    *,
    axes: Any = None,
) -> Any:
    """See `scipy.ndimage.binary_erosion`."""
    image = _as_bools(input)
    erosion, _ = _steps(image, structure, mask, border_value, origin, axes)
    return _output(output, image).deliver(erosion.repeat(image, iterations))


@routine("ndimage")
def binary_dilation(
    input: Any,
    structure: Any = None,
    iterations: int = 1,
    mask: Any = None,
    output: Any = None,
    border_value: int = 0,
    origin: Any = 0,
    brute_force: bool = False,
    *,
    axes: Any = None,
) -> Any:
    """See `scipy.ndimage.binary_dilation`."""
    image = _as_bools(input)
    _, dilation = _steps(image, structure, mask, border_value, origin, axes)
    return _output(output, image).deliver(dilation.repeat(image, iterations))


@routine("ndimage")
def binary_opening(
    input: Any,
    structure: Any = None,
    iterations: int = 1,
    output: Any = None,
    origin: Any = 0,
    mask: Any = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Any = None,
) -> Any:
    """See `scipy.ndimage.binary_opening`."""
    image = _as_bools(input)
    erosion, dilation = _steps(image, structure, mask, border_value, origin, axes)
    return _output(output, image).deliver(dilation.repeat(erosion.repeat(image, iterations), iterations))


@routine("ndimage")
def binary_closing(
    input: Any,
    structure: Any = None,
    iterations: int = 1,
    output: Any = None,
    origin: Any = 0,
    mask: Any = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Any = None,
) -> Any:
    """See `scipy.ndimage.binary_closing`."""
    image = _as_bools(input)
    erosion, dilation = _steps(image, structure, mask, border_value, origin, axes)
    return _output(output, image).deliver(erosion.repeat(dilation.repeat(image, iterations), iterations))


@routine("ndimage")
def binary_hit_or_miss(
    input: Any,
    structure1: Any = None,
    structure2: Any = None,
    output: Any = None,
    origin1: Any = 0,
    origin2: Any = None,
    *,
    axes: Any = None,
) -> Any:
    """See `scipy.ndimage.binary_hit_or_miss`."""
    image = _as_bools(input)
    target, count = _output(output, image), len(checked_axes(axes, image.ndim))
    hits = generate_binary_structure(count, 1) if structure1 is None else asnumpy(structure1)
    misses = hits == 0 if structure2 is None else structure2
    all_set = Step(_window(image, hits, origin1, axes), False, False)
    any_set = Step(_window(image, misses, origin1 if origin2 is None else origin2, axes), True, False)
    return target.deliver(all_set(image) & ~any_set(image))


@routine("ndimage")
def binary_propagation(
    input: Any,
    structure: Any = None,
    mask: Any = None,
    output: Any = None,
    border_value: int = 0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """See `scipy.ndimage.binary_propagation`."""
    return binary_dilation(input, structure, -1, mask, output, border_value, origin, axes=axes)


@routine("ndimage")
def binary_fill_holes(
    input: Any, structure: Any = None, output: Any = None, origin: Any = 0, *, axes: Any = None
) -> Any:
    """See `scipy.ndimage.binary_fill_holes`."""
    image = _as_bools(input)
    _, dilation = _steps(image, structure, ~image, True, origin, axes)
    return _output(output, image).deliver(~dilation.repeat(zeros_like(image), -1))
