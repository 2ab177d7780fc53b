"""Where an array's elements lie in its buffer: broadcasting, views and axis merging.

Strides and offsets count elements. Offsets are kept apart from layouts, so that slices at different
positions share one.
"""

import operator
from collections.abc import Sequence
from functools import cached_property, lru_cache
from math import prod
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import as_strided

from .dtypes import DType
from .tracing import Trace, Traced, cached_on_sizes, identity_of, is_traced, open_traces, peek

Shape: TypeAlias = tuple[int, ...]

MAX_IDLE_LAYOUTS = 1 << 14

_NOTHING = np.dtype([])
_interned: dict[tuple[Any, ...], "Layout"] = {}
_room = [MAX_IDLE_LAYOUTS]  # the size at which `_interned` is next thinned out
_new = object.__new__


class Layout:
    """A dtype, shape and strides. Equal layouts are one object, so they compare and hash in nanoseconds."""

    __slots__ = ("__dict__", "__weakref__", "dtype", "nbytes", "shape", "size", "strides")

    dtype: DType
    shape: Shape
    strides: Shape
    size: int
    nbytes: int

    def __new__(cls, dtype: DType, shape: Shape, strides: Shape) -> "Layout":
        return layout_of(dtype, shape, strides)

    def __repr__(self) -> str:
        return f"Layout({self.dtype}, {self.shape}, {self.strides})"

    def spell(self, trace: Trace) -> str:
        if self in trace.objects:
            return trace.objects[self]
        if not any(map(is_traced, self.shape + self.strides)):
            return trace.constant(layout_of(self.dtype, self.shape, self.strides))
        parts = ", ".join(map(trace.text, (self.dtype, self.shape, self.strides)))
        return trace.variable(f"{trace.constant(layout_of)}({parts})")

    @cached_property
    def low(self) -> int:
        """The lowest element reached, relative to the first."""
        return sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True) if n and step < 0)

    @cached_property
    def high(self) -> int:
        return sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True) if n and step > 0)

    @cached_property
    def dense(self) -> bool:
        """Whether the elements fill a gapless range upward, in some order of axes."""
        return self.c_contiguous or self.is_contiguous(self.memory_order())

    @cached_property
    def c_contiguous(self) -> bool:
        return self.is_contiguous(range(len(self.shape)))

    @cached_property
    def f_contiguous(self) -> bool:
        return self.is_contiguous(range(len(self.shape))[::-1])

    @cached_property
    def may_repeat(self) -> bool:
        """Whether two indices might reach one element, as in a sliding window."""
        reach = 0
        for axis in reversed(self.memory_order()):
            if self.shape[axis] > 1:
                if abs(self.strides[axis]) <= reach:
                    return True
                reach += abs(self.strides[axis]) * (self.shape[axis] - 1)
        return False

    @cached_property
    def inner(self) -> "Layout":
        """Without its first axis."""
        return layout_of(self.dtype, self.shape[1:], self.strides[1:])

    def memory_order(self) -> list[int]:
        """The axes from the longest stride to the shortest."""
        return sorted(range(len(self.shape)), key=lambda axis: -abs(self.strides[axis]))

    def is_contiguous(self, order: Sequence[int]) -> bool:
        step = 1
        for axis in reversed(order):
            if self.strides[axis] != step and self.shape[axis] != 1:
                return not self.size
            step *= self.shape[axis]
        return True


def layout_of(dtype: DType, shape: Shape, strides: Shape) -> Layout:
    """`Layout(...)`, without the cost of calling a class."""
    table, key = _interned, (dtype, shape, strides)
    if open_traces:
        shape, strides = (tuple(n if is_traced(n) else peek(n) for n in part) for part in (shape, strides))
        key = dtype, identity_of(shape), identity_of(strides)
        numbers: Any = shape + strides
        table = next((n.trace.objects for n in numbers if type(n) is Traced), table)
    layout = table.get(key)
    if layout is None:
        layout = _new(Layout)
        layout.dtype, layout.shape, layout.strides = dtype, shape, strides
        layout.size = size = prod(shape)
        layout.nbytes = size * dtype.itemsize
        layout = table.setdefault(key, layout)
        if len(_interned) > _room[0]:
            _forget_idle_layouts()
    return layout


def _forget_idle_layouts() -> None:
    in_use = WeakValueDictionary(_interned.copy())
    _interned.clear()
    _interned.update(in_use)
    _room[0] = 2 * len(_interned) + MAX_IDLE_LAYOUTS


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


def dense(dtype: DType, shape: Shape, order: Shape | None = None) -> Layout:
    """A gapless layout whose axes run from slowest to fastest in `order` (default: C order)."""
    strides = _packed_strides(shape, order or range(len(shape))) if len(shape) != 1 else (1,)
    layout = layout_of(dtype, shape, strides)
    if layout.nbytes >= 2**63:
        raise ValueError(f"array is too big: shape {shape} of {dtype}")
    return layout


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
    if shapes and shapes.count(shapes[0]) == len(shapes):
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
    is_c_order = len(shape) < 2 or all(map(_descends, operands))
    return dense(dtype, shape, None if is_c_order else _walking_order(shape, operands))


def _descends(layout: Layout) -> bool:
    """Whether no axis has a longer stride than the one before it."""
    before = None
    for n, stride in zip(layout.shape, layout.strides, strict=True):
        if n != 1 and stride:
            if before is not None and abs(stride) > before:
                return False
            before = abs(stride)
    return True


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


def new_shape(layout: Layout, given: tuple[Any, ...], order: Any) -> Shape:
    """What the arguments of `ndarray.reshape` mean."""
    lengths = tuple(given[0]) if len(given) == 1 and type(given[0]) in (tuple, list) else given
    if not open_traces or order != "C" or not layout.size or any(type(peek(n)) is not int for n in lengths):
        return ghost(layout.shape).reshape(*given, order=order).shape
    # NumPy would pin traced lengths, so it only checks those at hand.
    ghost(tuple(map(peek, layout.shape))).reshape(tuple(map(peek, lengths)))
    known = prod(n for n in lengths if n >= 0)
    shape = tuple(n if n >= 0 else layout.size // known for n in lengths)
    return shape if prod(shape) == layout.size else ghost(layout.shape).reshape(shape).shape


@cached_on_sizes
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


def indexed(layout: Layout, key: Any) -> tuple[Layout, int, bool] | None:
    """Basic indexing: (layout, offset, whether NumPy gives a scalar). None for an advanced index."""
    shape, strides = layout.shape, layout.strides
    if type(key) is int and shape and 0 <= key < shape[0]:
        return layout.inner, key * strides[0] if layout.size else 0, len(shape) == 1
    lengths: Shape = ()
    steps: Shape = ()
    offset = axis = 0
    is_scalar = True
    try:
        for item in key if type(key) is tuple else (key,):
            kind = type(item)
            if kind is slice:
                start, stop, step = _bounds(item, shape[axis]) if open_traces else item.indices(shape[axis])
                length = stop - start if step == 1 else -((start - stop) // step)
                if length <= 0:
                    start, length, step = 0, 0, 1
                lengths += (length,)
                steps += (strides[axis] * step,)
                offset += strides[axis] * start
                axis += 1
            elif kind is int or (isinstance(item, _INTEGERS) and not isinstance(item, bool)):
                place = item if kind is int else as_int(item)
                if place < 0:
                    place += shape[axis]
                    if place < 0:
                        raise IndexError
                elif place >= shape[axis]:
                    raise IndexError
                offset += strides[axis] * place
                axis += 1
            elif item is None:
                lengths += (1,)
                steps += (0,)
            elif item is Ellipsis:
                end = len(shape) - _axes_after_ellipsis(key)
                if end < axis or not is_scalar:
                    raise IndexError
                lengths += shape[axis:end]
                steps += strides[axis:end]
                axis, is_scalar = end, False
            else:
                return None
    except IndexError:
        if not all(isinstance(item, _BASIC) for item in (key if type(key) is tuple else (key,))):
            return None
        strided_ghost(layout)[key]  # raises it in NumPy's words
        raise
    if axis < len(shape):
        lengths += shape[axis:]
        steps += strides[axis:]
    dtype = layout.dtype
    part = (not open_traces and _interned.get((dtype, lengths, steps))) or layout_of(dtype, lengths, steps)
    return part, offset if part.size else 0, is_scalar and not lengths


_INTEGERS = (int, np.integer)
_BASIC = (*_INTEGERS, slice, type(None), type(Ellipsis))


def as_int(value: Any) -> int:
    """`operator.index`, which would pin a traced integer."""
    return value if type(peek(value)) is int else operator.index(value)


def _axes_after_ellipsis(key: Any) -> int:
    count = 0
    for item in reversed(key) if type(key) is tuple else ():
        if item is Ellipsis:
            break
        count += item is not None
    return count


def _bounds(item: slice, length: int) -> tuple[int, int, int]:
    """`slice.indices`, in arithmetic that can be traced."""
    step = slice(None, None, item.step).indices(0)[2]
    first, last = (0, length) if step > 0 else (-1, length - 1)

    def place(bound: Any, default: int) -> int:
        if bound is None:
            return default
        bound = as_int(bound)
        return max(bound + length, first) if bound < 0 else min(bound, last)

    start, stop = (first, last) if step > 0 else (last, first)
    return place(item.start, start), place(item.stop, stop), step
