"""SciPy's ways to describe a window and its border, as the filter kernels take them."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...array import asnumpy
from ...base.errors import warn
from ...base.layout import Shape
from ...image.window import Window
from .arguments import ArgumentError, checked_mode, spread

BORDERS = {
    "nearest": "replicate",
    "grid-constant": "constant",
    "grid-wrap": "wrap",
}  # the rest keep their names


def borders_of(mode: Any, axes: Sequence[int], ndim: int) -> list[str]:
    """One for each axis of the array."""
    names = map(checked_mode, spread("mode", mode, axes, ndim, "nearest"))
    return [BORDERS.get(name, name) for name in names]


def placed(shape: Shape, mask: np.ndarray | None, origins: Sequence[Any]) -> Window:
    """`shape` and `origins` have an entry for each axis of the array."""
    window = Window.of(shape, mask, [operator.index(origin) for origin in origins])
    if not all(0 <= before < n for before, n in zip(window.before, shape, strict=True)):
        raise ValueError(f"invalid origin: {tuple(origins)} lies outside a window of shape {shape}")
    return window


def box(size: Any, origin: Any, axes: Sequence[int], ndim: int) -> Window:
    try:
        shape = tuple(map(operator.index, spread("size", size, axes, ndim, 1)))
    except TypeError:
        raise TypeError(f"size must be made of integers, not {size!r}") from None
    if any(n < 1 for n in shape):
        raise ArgumentError(f"incorrect filter size: it must be positive, not {size!r}")
    return placed(shape, None, spread("origin", origin, axes, ndim, 0))


def full_shape(name: str, shape: Shape, axes: Sequence[int], ndim: int) -> Shape:
    """The shape of a footprint or of weights, whose axes are the filtered ones in ascending order."""
    if len(shape) != len(axes):
        raise ArgumentError(f"{name}.ndim ({len(shape)}) must match len(axes) ({len(axes)})")
    if 0 in shape:
        raise ArgumentError(f"{name} must not be empty, but has shape {shape}")
    return spread(name, shape, sorted(axes), ndim, 1)


def masked(name: str, mask: np.ndarray, origin: Any, axes: Sequence[int], ndim: int) -> Window:
    return placed(full_shape(name, mask.shape, axes, ndim), mask, spread("origin", origin, axes, ndim, 0))


def size_or_footprint(size: Any, footprint: Any, origin: Any, axes: Sequence[int], ndim: int) -> Window:
    if footprint is None:
        if size is None:
            raise ArgumentError("a filter needs a size or a footprint")
        return box(size, origin, axes, ndim)
    if size is not None:
        warn("ignoring size because footprint is set", UserWarning, stacklevel=2)
    return masked("footprint", asnumpy(footprint).astype(bool), origin, axes, ndim)
