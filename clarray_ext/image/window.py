"""A filter's window, and how an array's axes map onto the loops of the filter kernels."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from ..base.dtypes import DType
from ..base.layout import Layout, Shape, dense, dense_like

MAX_FILTERED_AXES = 3
SHORT_ROW = 12  # filtered rows up to this length would leave most lanes idle, so the kernels run across them
MAX_CHANNELS = 4  # channels that travel inside the rows; any more make an axis of their own
MAX_LISTED_CELLS = 1 << 24  # planning lists each cell on the host, in some tens of bytes


def check_cells(cells: int) -> None:
    if cells > MAX_LISTED_CELLS:
        raise MemoryError(f"a window of {cells:,} cells is too large: the limit is {MAX_LISTED_CELLS:,}")


class Window(NamedTuple):
    """One extent for each axis of the array."""

    shape: Shape
    before: Shape  # how far it reaches back from the pixel that it gives
    mask: bytes | None = None  # in C order; None if every cell is set

    @classmethod
    def of(cls, shape: Shape, mask: np.ndarray | None = None, origins: Sequence[int] = ()) -> "Window":
        if mask is not None and not mask.any():
            raise ValueError("the mask is empty: it must select at least one cell")
        before = tuple(n // 2 + origin for n, origin in zip(shape, origins or [0] * len(shape), strict=True))
        return cls(shape, before, None if mask is None or mask.all() else mask.astype(bool).tobytes())

    @classmethod
    def around(cls, windows: Sequence["Window"]) -> "Window":
        """All that a result depends on, after filters with these windows, which lie along different axes."""
        if len(windows) == 1:
            return windows[0]
        shapes, befores, _ = zip(*windows, strict=True)
        return cls(tuple(map(max, *shapes)), tuple(map(max, *befores)))

    @property
    def sides(self) -> list[int]:
        """Along the axes that it extends along."""
        return [n for n in self.shape if n > 1]

    @property
    def cells(self) -> int:
        return prod(self.shape) if self.mask is None else self.mask.count(1)

    def lines(self) -> Iterator["Window"]:
        """A box as one window for each axis that it extends along."""
        for axis, n in enumerate(self.shape):
            if n > 1:
                shape = tuple(n if other == axis else 1 for other in range(len(self.shape)))
                yield Window(shape, tuple(b if m > 1 else 0 for b, m in zip(self.before, shape, strict=True)))

    def mirrored(self) -> "Window":
        """Reflected through its pixel, as convolution and dilation need it."""
        before = tuple(n - 1 - b for n, b in zip(self.shape, self.before, strict=True))
        return Window(self.shape, before, self.mask and self.mask[::-1])

    def as_array(self) -> np.ndarray:
        if self.mask is None:
            check_cells(self.cells)
            return np.ones(self.shape, bool)
        return np.frombuffer(self.mask, bool).reshape(self.shape)


class Frame(NamedTuple):
    """An array as a batch of volumes, whose rows hold interleaved channels."""

    groups: tuple[Shape, ...]  # the array's axes that make up the batch, z, y and x
    extents: Shape  # of the groups
    channels: int
    filtered: tuple[int | None, ...]  # for z, y and x: the array's axis, if the window extends along it
    window: Window  # over z, y and x, in pixels
    result: Layout  # dense, in the order of the groups


@lru_cache(256)
def frame_of(layout: Layout, window: Window, dtype: DType) -> Frame:
    """Follows the array's order in memory, so that x is the direction of consecutive elements."""
    shape, packed = layout.shape, dense_like(layout, dtype)
    order = [axis for axis in packed.memory_order() if shape[axis] > 1 or window.shape[axis] > 1]
    wide = [axis for axis in order if window.shape[axis] > 1]
    row = order[order.index(wide[-1]) + 1 :] if wide else order
    channels = prod(shape[axis] for axis in row)
    if channels > MAX_CHANNELS and len(wide) == MAX_FILTERED_AXES:
        row, channels = [], 1
    elif wide and len(wide) < MAX_FILTERED_AXES and shape[wide[-1]] * channels <= SHORT_ROW:
        across = [axis for axis in order if axis not in wide]
        if prod(shape[axis] for axis in across) > SHORT_ROW**2:
            row, channels = across, prod(shape[axis] for axis in across)
    x = wide.pop() if wide and channels <= MAX_CHANNELS else None
    y = wide.pop() if wide else None
    z = wide.pop() if wide else None
    others = tuple(axis for axis in order if axis not in (z, y, x, *row))
    zs, ys, xs = (() if axis is None else (axis,) for axis in (z, y, x))
    groups = (others, zs, ys, (*xs, *row)) if ys else ((), (), others, (*xs, *row))
    used = [axis for group in groups for axis in group]
    unused = [axis for axis in range(len(shape)) if axis not in used]
    sizes = tuple(1 if axis is None else window.shape[axis] for axis in (z, y, x))
    before = tuple(0 if axis is None else window.before[axis] for axis in (z, y, x))
    mask = window.mask and window.as_array().transpose(*unused, *used).tobytes()
    return Frame(
        groups,
        tuple(prod(shape[axis] for axis in group) for group in groups),
        1 if x is None else channels,
        (z, y, x),
        Window(sizes, before, mask),
        packed if packed.is_contiguous(used) else dense(dtype, shape, (*unused, *used)),
    )
