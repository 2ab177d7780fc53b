"""Which elements of a store an array stands for."""

from functools import lru_cache
from math import prod
from operator import index as as_index
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import INT32, INT64, DType
from ..base.layout import Layout, Shape, broadcast_strides, ghost
from ..base.options import options
from ..cl.context import Context
from ..graph import record
from ..graph.node import Node


def position_dtype(size: int) -> DType:
    """What indexes `size` elements, with room to round up to a block."""
    return INT32 if size < 2**31 - 256 else INT64


class Window(NamedTuple):
    """What slices and transposes select. Packed codes have no strides, so this is kept by axis."""

    shape: Shape
    axes: tuple[int | None, ...]  # the store's axis that each runs along; None for a new axis
    steps: Shape
    starts: Shape  # the first element's index in the store

    @staticmethod
    def whole(shape: Shape) -> "Window":
        return Window(shape, tuple(range(len(shape))), (1,) * len(shape), (0,) * len(shape))

    @property
    def size(self) -> int:
        return prod(self.shape)

    def find(self, stored_axis: int | None) -> int | None:
        """The axis that runs along one of the store's, if any does."""
        return self.axes.index(stored_axis) if stored_axis is not None and stored_axis in self.axes else None

    def transposed(self, order: Shape) -> "Window":
        shape, axes, steps = (tuple(part[axis] for axis in order) for part in self[:3])
        return Window(shape, axes, steps, self.starts)  # type: ignore[arg-type]

    def reversed(self) -> "Window":
        return Window(self.shape[::-1], self.axes[::-1], self.steps[::-1], self.starts)

    def moved(self, source: int, destination: int) -> "Window":
        order = [axis for axis in range(len(self.shape)) if axis != source]
        return self.transposed((*order[:destination], source, *order[destination:]))

    def indexed(self, key: tuple[Any, ...]) -> "Window":
        """Basic indexing."""
        ghost(self.shape)[key]  # for NumPy's errors
        starts, axis = list(self.starts), 0
        kept: list[tuple[int, int | None, int]] = []
        for item in spelled_out(key, len(self.shape)):
            if item is None:
                kept.append((1, None, 1))
                continue
            stored, step = self.axes[axis], self.steps[axis]
            chosen = range(self.shape[axis])[item if type(item) is slice else as_index(item)]
            first = chosen if isinstance(chosen, int) else chosen.start if chosen else 0
            if stored is not None:
                starts[stored] += first * step
            if isinstance(chosen, range):
                kept.append((len(chosen), stored, step * chosen.step if len(chosen) > 1 else 1))
            axis += 1
        shape, axes, steps = zip(*kept, strict=True) if kept else ((), (), ())
        return Window(shape, axes, steps, tuple(starts))

    def over(self, strides: Shape) -> tuple[Shape, int]:
        """This window's strides and offset in memory where the store's axes have `strides`."""
        return _over(self, strides)

    def of(self, array: CLArray) -> CLArray:
        """A view of an array that broadcasts to the store's shape."""
        return array._view(*_viewed(self, array._layout))

    def spread(self, values: CLArray) -> CLArray:
        """The inverse of `of`, for a window that holds all of its store."""
        forwards = values[(*(slice(None, None, step) for step in self.steps), ...)]
        order = [self.find(stored) for stored in range(len(self.starts))]
        shape = [1 if axis is None else self.shape[axis] for axis in order]
        added = [axis for axis, stored in enumerate(self.axes) if stored is None]
        return forwards.transpose([axis for axis in order if axis is not None] + added).reshape(shape)

    def positions(self, context: Context, strides: Shape) -> tuple[Node, int]:
        """Each element's offset under the store's `strides`, as a node and a number to add to it."""
        own, offset = self.over(strides)
        return record.index(context, self.shape, own), offset


@lru_cache(4096)
def _over(window: Window, strides: Shape) -> tuple[Shape, int]:
    pairs = zip(window.axes, window.steps, strict=True)
    return (
        tuple(0 if axis is None else strides[axis] * step for axis, step in pairs),
        sum(start * stride for start, stride in zip(window.starts, strides, strict=True)),
    )


@lru_cache(4096)
def _viewed(window: Window, layout: Layout) -> tuple[Layout, int]:
    strides, offset = window.over(broadcast_strides(layout, layout.shape))
    return Layout(layout.dtype, window.shape, strides), offset if window.size else 0


def spelled_out(key: tuple[Any, ...], ndim: int) -> tuple[Any, ...]:
    """A key whose items each take one axis or none, with full slices for the axes that it leaves out."""
    rest = (slice(None),) * (ndim - sum(item is not None and item is not Ellipsis for item in key))
    cut = next((place for place, item in enumerate(key) if item is Ellipsis), len(key))
    return (*key[:cut], *rest, *key[cut + 1 :])


class Picked(NamedTuple):
    """What an advanced index selects from a window."""

    window: Window
    key: tuple[Any, ...]

    def of(self, array: CLArray) -> CLArray:
        return self.window.of(array)[self.key]

    def positions(self, context: Context, strides: Shape) -> tuple[Node, int]:
        """Indexes each axis's own offsets, so that no array has the size of the whole."""
        own, offset = self.window.over(strides)
        shape = self.window.shape or (1,)
        terms = []
        for axis, stride in enumerate(own or (0,)):
            offsets = asarray(np.arange(shape[axis], dtype=INT64) * stride, device=context)
            along = tuple(int(other == axis) for other in range(len(own)))
            terms.append(offsets._view(Layout(INT64, self.window.shape, along))[self.key])
        with options(saturate=False, activation=None):
            return sum(terms[1:], terms[0])._value(), offset


Selection: TypeAlias = Window | Picked
