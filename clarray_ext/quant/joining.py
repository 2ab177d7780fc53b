"""NumPy's joins and splits on packed codes. No value changes: each element keeps its code and parameters.

A join gives None unless its arrays share a scheme, and its elements can go on sharing parameters.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import gcd, prod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..array import CLArray, asarray
from ..base.layout import Shape, ghost
from .arguments import Granularity
from .blocks import BlockStore
from .coded import PARAMETERS, CodedStore, Parameter, stored_codes
from .groups import group_shape
from .reshaping import expand_dims, reshape

if TYPE_CHECKING:
    from .array import QuantizedArray


def _is_quantized(value: Any) -> bool:
    return hasattr(value, "_window")


def concatenate(arrays: Any, /, axis: Any = 0, *others: Any, **options: Any) -> "QuantizedArray | None":
    arrays = list(arrays)
    if any(value is not None for value in (*others, *options.values())) or not all(
        map(_is_quantized, arrays)
    ):
        return None
    if axis is None:
        return concatenate([reshape(a, -1) for a in arrays])
    shape = np.concatenate([ghost(a.shape) for a in arrays], axis).shape  # with NumPy's errors
    axis, first = normalize_axis_index(axis, len(shape)), arrays[0]
    if any(a.scheme != first.scheme or a.context is not first.context for a in arrays):
        return None
    arrays = [a for a in arrays if a.size]
    if not arrays:
        return None
    return (_join_blocks if isinstance(first._store, BlockStore) else _join_codes)(arrays, axis, shape)


def _join_blocks(arrays: Sequence[Any], axis: int, shape: Shape) -> "QuantizedArray | None":
    first = arrays[0]
    if not all(a.axis == first.axis and a._store.holds_whole_blocks(a._window) for a in arrays):
        return None
    shared = Granularity(shape, first.axis, first.block_size)
    stored_shape = shared.to_store(ghost(shape)).shape
    stored_axis = shared.window(stored_shape).axes[axis]
    by_field = zip(*(a._store.fields(shared.to_store(a)._window) for a in arrays), strict=True)
    fields = [asarray(np.concatenate(parts, stored_axis), order="C") for parts in by_field]
    return first._over(replace(first._store, shape=stored_shape, arrays=fields), shared.window(stored_shape))


def _join_codes(arrays: Sequence[Any], axis: int, shape: Shape) -> "QuantizedArray | None":
    is_uniform = all(_have_same_parameters(arrays[0], a, axis) for a in arrays)
    if (shared := _joint_granularity(arrays, None if is_uniform else axis, shape)) is None:
        return None

    def parameter(name: str) -> Parameter:
        given = [getattr(a._store, name) for a in arrays]
        if not any(isinstance(value, CLArray) for value in given) and len(set(given)) == 1:
            return given[0]
        parts = [_for_each_group(a, name, shared) for a in arrays[: 1 if is_uniform else None]]
        return asarray(shared.to_store(np.concatenate(parts, axis)), order="C")

    scheme, codes = arrays[0]._store.scheme, shared.to_store(np.concatenate([a.codes for a in arrays], axis))
    calibrated = [name for name in PARAMETERS if any(name in a._store.calibrated for a in arrays)]
    parts = stored_codes(codes, scheme), parameter("scale"), parameter("zero_point")
    store = CodedStore(scheme, codes.shape, *parts, shared.stored_axis, shared.block_size)
    return arrays[0]._over(store.calibrating(calibrated), shared.window(codes.shape))


def _have_same_parameters(a: Any, b: Any, axis: int) -> bool:
    """Whether it is known, with no look at the device, that they do not vary along an axis of both."""
    if a._store.block_size or a.axis == axis or a.axis != b.axis:
        return False
    if a._store is not b._store:
        mine, theirs = ([getattr(x._store, name) for name in PARAMETERS] for x in (a, b))
        return not any(isinstance(value, CLArray) for value in (*mine, *theirs)) and mine == theirs
    stored, one, other = a._store.axis, a._window, b._window
    if stored is not None and one.starts[stored] != other.starts[stored]:
        return False
    return a.axis is None or one.steps[a.axis] == other.steps[a.axis]


def _joint_granularity(arrays: Sequence[Any], along: int | None, shape: Shape) -> Granularity | None:
    """The coarsest under which no group spans two old ones. The arrays' parameters differ `along` an axis."""
    by_index = {a.axis for a in arrays if not a.block_size} - {None}
    blocked = {a.axis for a in arrays if a.block_size}
    varying = by_index | {along} - {None}
    if not blocked and len(varying) <= 1:
        axis = varying.pop() if varying else None
        if axis is None or shape[axis] < prod(shape) or all(a.axis == axis for a in arrays):
            return Granularity(shape, axis, None)
    if len(blocked) > 1:
        return None
    for axis in blocked or reversed(range(len(shape))):  # products sum along the last axis
        size = _joint_block_size(arrays, axis, axis == along) or shape[axis]
        if axis not in by_index and (size > 1 or all(a.block_size == 1 for a in arrays)):
            return Granularity(shape, axis, size)
    return None


def _joint_block_size(arrays: Sequence[Any], axis: int, is_joined: bool) -> int:
    """The longest blocks that cross no edge of an old block or of an array. 0 if there is no such edge."""
    seams = [a.shape[axis] for a in arrays[:-1]] if is_joined else []
    sizes = {a.block_size for a in arrays}
    if len(sizes) == 1 and (size := sizes.pop()) and not any(seam % size for seam in seams):
        return size
    return gcd(*seams, *(a.block_size for a in arrays if a.block_size and a.block_size < a.shape[axis]))


def _for_each_group(a: Any, name: str, shared: Granularity) -> Any:
    """An array's parameter for each of the groups that a finer granularity makes of it."""
    values, groups = getattr(a, name), group_shape(a.shape, shared.axis, shared.block_size)
    values = values.reshape(group_shape(a.shape, a.axis, a.block_size))
    if a.block_size and shared.block_size and 1 < values.shape[a.axis] < groups[a.axis]:
        repeated = np.repeat(values, a.block_size // shared.block_size, a.axis)
        values = repeated[(*[slice(None)] * a.axis, slice(groups[a.axis]))]
    return np.broadcast_to(values, groups)


def _stack(arrays: Any, axis: Any = 0, *others: Any, **options: Any) -> "QuantizedArray | None":
    if not all(map(_is_quantized, arrays)) or len({a.shape for a in arrays}) != 1:
        return None
    return concatenate(
        [expand_dims(a, normalize_axis_index(axis, a.ndim + 1)) for a in arrays], axis, *others, **options
    )


def _stacking(ndim: int, axis: int) -> Callable[..., Any]:
    """`vstack` or `hstack`, which first give each array at least `ndim` axes."""

    def join(tup: Any, **options: Any) -> "QuantizedArray | None":
        if not all(map(_is_quantized, tup)):
            return None
        arrays = [a[(None,) * (ndim - a.ndim)] for a in tup]
        return concatenate(arrays, min(axis, arrays[0].ndim - 1), **options)

    return join


def _splitting(function: Any) -> Callable[..., Any]:
    """NumPy's own code only slices and swaps axes, and so gives quantized views."""

    def split(ary: Any, *args: Any, **kwargs: Any) -> Any:
        return function.__wrapped__(ary, *args, **kwargs) if _is_quantized(ary) else None

    return split


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.concatenate: concatenate,
    np.append: lambda arr, values, axis=None: concatenate([arr, values], axis),
    np.stack: _stack,
    np.vstack: _stacking(2, 0),
    np.hstack: _stacking(1, 1),
    **{f: _splitting(f) for f in (np.split, np.array_split, np.vsplit, np.hsplit, np.dsplit, np.unstack)},
}
