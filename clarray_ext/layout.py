"""Where an array's elements lie in its buffer: broadcasting, views and axis merging.

Strides and offsets count elements. Offsets are kept apart from layouts, so that slices at
different positions share their cached plans.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from types import EllipsisType, NoneType
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import as_strided

from .dtypes import DType

Shape: TypeAlias = tuple[int, ...]

_NOTHING = np.dtype([])
_interned: "WeakValueDictionary[tuple[Any, ...], Layout]" = WeakValueDictionary()


class Layout:
    """A dtype, shape and strides. Equal layouts are one object, so they hash in nanoseconds."""

    __slots__ = (
        "__weakref__",
        "c_contiguous",
        "dense",
        "dtype",
        "f_contiguous",
        "high",
        "low",
        "nbytes",
        "shape",
        "size",
        "strides",
    )

    dtype: DType
    shape: Shape
    strides: Shape
    size: int
    nbytes: int
    low: int  # the lowest and highest element reached, relative to the first
    high: int
    dense: bool  # the elements fill a gapless range upward, in some order of axes
    c_contiguous: bool
    f_contiguous: bool

    def __new__(cls, dtype: DType, shape: Shape, strides: Shape) -> "Layout":
        self = _interned.get((dtype, shape, strides))
        if self is not None:
            return self
        self = super().__new__(cls)
        self.dtype, self.shape, self.strides = dtype, shape, strides
        self.size = prod(shape)
        self.nbytes = self.size * dtype.itemsize
        reach = [(n - 1) * stride for n, stride in zip(shape, strides, strict=True)]
        self.low = sum(r for r in reach if r < 0)
        self.high = sum(r for r in reach if r > 0)
        self.dense = self.is_contiguous(self.memory_order())
        self.c_contiguous = self.dense and self.is_contiguous(range(len(shape)))
        self.f_contiguous = self.dense and self.is_contiguous(range(len(shape))[::-1])
        return _interned.setdefault((dtype, shape, strides), self)

    def __repr__(self) -> str:
        return f"Layout({self.dtype}, {self.shape}, {self.strides})"

    def memory_order(self) -> list[int]:
        """The axes from the longest stride to the shortest."""
        return sorted(range(len(self.shape)), key=lambda axis: -abs(self.strides[axis]))

    def is_contiguous(self, order: Sequence[int]) -> bool:
        packed = _packed_strides(self.shape, order)
        return not self.size or all(
            n == 1 or have == want for n, have, want in zip(self.shape, self.strides, packed, strict=True)
        )


def _packed_strides(shape: Shape, order: Sequence[int]) -> Shape:
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis] = step
        step *= shape[axis] or 1
    return tuple(strides)


def ghost(shape: Any) -> np.ndarray:
    """An ndarray of zero-byte elements: NumPy checks shapes, axes and indices on it for free."""
    return np.empty(shape, _NOTHING)


def strided_ghost(layout: Layout) -> np.ndarray:
    """A ghost on which NumPy works out views: see `ghost_part`."""
    return as_strided(ghost(()), layout.shape, layout.strides)


def ghost_part(dtype: DType, whole: np.ndarray, part: np.ndarray) -> tuple[Layout, int]:
    """The layout and offset of a view of a strided ghost."""
    distance = part.__array_interface__["data"][0] - whole.__array_interface__["data"][0]
    offset = (distance + 2**63) % 2**64 - 2**63 if part.size else 0
    return Layout(dtype, part.shape, part.strides), offset


@lru_cache(4096)
def dense(dtype: DType, shape: Shape, order: Shape | None = None) -> Layout:
    """A gapless layout whose axes run from slowest to fastest in `order` (default: C order)."""
    if prod(shape) * dtype.itemsize >= 2**63:
        raise ValueError(f"array is too big: shape {shape} of {dtype}")
    return Layout(dtype, shape, _packed_strides(shape, order or range(len(shape))))


def order_letter(order: Any, default: str) -> str:
    """An `order` argument as "C", "F", "A" or "K"."""
    if order is None:
        return default
    if not isinstance(order, str | bytes):
        raise TypeError(f"order must be str, not {type(order).__name__}")
    letter = (order.decode() if isinstance(order, bytes) else order).upper()
    if letter not in ("C", "F", "A", "K"):
        raise ValueError(f"order must be one of 'C', 'F', 'A', or 'K' (got {order!r})")
    return letter


@lru_cache(4096)
def dense_like(model: Layout, dtype: DType, order: str | None = "K") -> Layout:
    """The layout of NumPy's `empty_like(model, dtype, order)`."""
    letter = order_letter(order, "K")
    if letter == "C" or (letter != "F" and model.c_contiguous):
        return dense(dtype, model.shape)
    if letter == "F" or model.f_contiguous:
        return dense(dtype, model.shape, tuple(range(len(model.shape)))[::-1])
    return dense(dtype, model.shape, tuple(model.memory_order()) if letter == "K" else None)


def broadcast_shapes(shapes: Sequence[Shape]) -> Shape:
    if len(set(shapes)) == 1:
        return shapes[0]
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, n in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = n
            elif n not in (1, result[axis]):
                listed = " ".join(str(shape).replace(" ", "") for shape in shapes)
                raise ValueError(f"operands could not be broadcast together with shapes {listed}")
    return tuple(result)


def broadcast_strides(layout: Layout, shape: Shape) -> Shape:
    """The strides that read `layout` as if it had `shape`. Axes of length 1 get stride 0."""
    own = tuple(stride if n != 1 else 0 for n, stride in zip(layout.shape, layout.strides, strict=True))
    return (0,) * (len(shape) - len(own)) + own


def broadcast(layout: Layout, shape: Shape) -> Layout:
    extra = len(shape) - len(layout.shape)
    if extra < 0 or any(n not in (1, m) for n, m in zip(layout.shape, shape[extra:], strict=True)):
        raise ValueError(f"could not broadcast input array from shape {layout.shape} into shape {shape}")
    return Layout(layout.dtype, shape, broadcast_strides(layout, shape))


def elementwise_result(dtype: DType, operands: Sequence[Layout]) -> Layout:
    """The layout that NumPy gives a ufunc's result: the operands' order of axes, C where they differ."""
    shape = broadcast_shapes([operand.shape for operand in operands])
    return dense(dtype, shape, _walking_order(shape, operands))


def _walking_order(shape: Shape, operands: Sequence[Layout]) -> Shape:
    """The axes, slowest first, as NumPy's iterator takes them. An axis of stride 0 has no say."""
    strides = [broadcast_strides(operand, shape) for operand in operands]
    fastest_first: list[int] = []
    for axis in reversed(range(len(shape))):
        place = len(fastest_first)
        for position, other in reversed(list(enumerate(fastest_first))):
            votes = [abs(s[axis]) < abs(s[other]) for s in strides if s[axis] and s[other]]
            if not all(votes):
                break
            if votes:
                place = position
        fastest_first.insert(place, axis)
    return tuple(reversed(fastest_first))


@lru_cache(4096)
def flattening_order(layout: Layout, letter: str) -> Shape:
    """The axes, slowest first, as `ravel` reads them."""
    if letter == "K":
        return _walking_order(layout.shape, [layout])
    axes = tuple(range(len(layout.shape)))
    is_fortran = letter == "F" or (letter == "A" and layout.f_contiguous and not layout.c_contiguous)
    return axes[::-1] if is_fortran else axes


def merge_axes(shape: Shape, axes: Sequence[int], strides: Sequence[Shape]) -> tuple[Shape, list[Shape]]:
    """Walk `axes` in as few loops as every one of `strides` allows: (extents, each one's strides)."""
    extents: list[int] = []
    innermost: list[int] = []
    for axis in axes:
        if shape[axis] == 1:
            continue
        if extents and all(s[innermost[-1]] == s[axis] * shape[axis] for s in strides):
            extents[-1] *= shape[axis]
            innermost[-1] = axis
        else:
            extents.append(shape[axis])
            innermost.append(axis)
    return tuple(extents), [tuple(s[axis] for axis in innermost) for s in strides]


def axis_order(arguments: tuple[Any, ...], ndim: int) -> Shape:
    """The permutation that the arguments of `ndarray.transpose` mean."""
    given = arguments[0] if len(arguments) == 1 else arguments or None
    order = tuple(range(ndim))[::-1] if given is None else normalize_axis_tuple(given, ndim)
    if len(order) != ndim:
        raise ValueError("axes don't match array")
    return order


@lru_cache(4096)
def transposed(layout: Layout, axes: Shape | None = None) -> Layout:
    axes = axis_order((), len(layout.shape)) if axes is None else axes
    return Layout(layout.dtype, tuple(layout.shape[a] for a in axes), tuple(layout.strides[a] for a in axes))


@lru_cache(4096)
def reshaped(layout: Layout, shape: Shape) -> Layout | None:
    """The same elements, read in C order, under a new shape; None if that takes a copy."""
    if layout.c_contiguous:
        return dense(layout.dtype, shape)
    extents, (steps,) = merge_axes(layout.shape, range(len(layout.shape)), [layout.strides])
    runs = list(zip(extents, steps, strict=True))
    strides, (left, step) = [], runs.pop()
    for n in reversed(shape):
        if left == 1 and runs:
            left, step = runs.pop()
        if left % n:
            return None
        strides.append(step)
        left, step = left // n, step * n
    return Layout(layout.dtype, shape, tuple(reversed(strides)))


def reinterpreted(layout: Layout, offset: int, dtype: DType) -> tuple[Layout, int]:
    """The same bytes as another dtype, by the rules of `ndarray.view`."""
    old, new = layout.dtype.itemsize, dtype.itemsize
    if old == new:
        return Layout(dtype, layout.shape, layout.strides), offset
    if not layout.shape:
        raise ValueError("Changing the dtype of a 0d array is only supported if the itemsize is unchanged")
    *outer, last = layout.shape
    if last != 1 and layout.size and layout.strides[-1] != 1:
        raise ValueError("To change to a dtype of a different size, the last axis must be contiguous")
    if last * old % new:
        raise ValueError(f"the last axis has {last * old} bytes, which is no multiple of {dtype}'s size")
    steps = [stride * old if n > 1 else 0 for n, stride in zip(outer, layout.strides, strict=False)]
    if any(step % new for step in (*steps, offset * old)):
        raise ValueError(
            f"a {dtype} view must start, and step, at multiples of {new} bytes: use x.copy().view(...)"
        )
    strides = (*(step // new for step in steps), 1)
    return Layout(dtype, (*outer, last * old // new), strides), offset * old // new


def field(layout: Layout, offset: int, dtype: DType, start: int) -> tuple[Layout, int]:
    """The `dtype` that lies `start` bytes into each element, as for `ndarray.getfield`."""
    old, new = layout.dtype.itemsize, dtype.itemsize
    if not 0 <= start <= old - new or start % new:
        raise ValueError(f"{layout.dtype} holds no aligned {dtype} at byte {start}")
    strides = tuple(stride * old // new for stride in layout.strides)
    return Layout(dtype, layout.shape, strides), (offset * old + start) // new


_SLICE = object()
_CACHEABLE = (int, np.integer, NoneType, EllipsisType)


def indexed(layout: Layout, key: tuple[Any, ...]) -> tuple[Layout, int, bool] | None:
    """Basic indexing: (layout, offset, whether NumPy gives a scalar). None for an advanced index."""
    flat: list[Any] = []  # slices are not hashable before Python 3.12
    for item in key:
        kind = type(item)
        if kind is slice:
            flat += (_SLICE, item.start, item.stop, item.step)
        elif kind is int or item is None or item is Ellipsis or isinstance(item, np.integer):
            flat.append(item)
        else:
            return None
    try:
        return _indexed(layout, *flat)
    except TypeError:  # a bound such as a 0-d array, which has __index__ but must not become a key
        return _locate(layout, flat)


@lru_cache(8192, typed=True)
def _indexed(layout: Layout, *flat: Any) -> tuple[Layout, int, bool]:
    # Checked here, so that a hit costs nothing. The cache keeps no call that raises.
    if not all(item is _SLICE or isinstance(item, _CACHEABLE) for item in flat):
        raise TypeError("only plain integers are cached")
    return _locate(layout, flat)


def _locate(layout: Layout, flat: Sequence[Any]) -> tuple[Layout, int, bool]:
    items = iter(flat)
    key = tuple(slice(next(items), next(items), next(items)) if i is _SLICE else i for i in items)
    whole = strided_ghost(layout)
    has_ellipsis = any(item is Ellipsis for item in key)
    part = whole[key if has_ellipsis else (*key, ...)]
    return *ghost_part(layout.dtype, whole, part), not part.ndim and not has_ellipsis
