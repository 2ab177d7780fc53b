"""Joining arrays."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..array import CLArray, asarray
from ..base.dtypes import device_dtype
from ..base.layout import Layout, broadcast_strides, elementwise_result
from ..cl.device import Device
from ..codegen import limits
from ..graph.launcher import assign, new_result
from ..graph.node import Node, computed
from ..graph.record import produce, view
from ..ndarray.dispatch import implements
from ..ufuncs.operands import WEAK
from .results import deliver
from .shape import at_least

MAX_PARTS = 8  # for one kernel
CACHE_LINE = 128


def _listed(arrays: Any) -> list[Any]:
    if not hasattr(arrays, "__getitem__"):
        raise TypeError('arrays to join must be passed as a "sequence" type such as list or tuple.')
    return list(arrays)


@implements(np.concatenate)
def concatenate(
    arrays: Any, /, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    given = _listed(arrays)
    if not given:
        raise ValueError("need at least one array to concatenate")
    if out is not None and dtype is not None:
        raise TypeError("concatenate() only takes `out` or `dtype` as an argument, but both were provided.")
    given = [x if type(x) in WEAK and axis is None else asarray(x) for x in given]
    if dtype is None:
        kinds = dict.fromkeys(x.dtype for x in given if type(x) not in WEAK)
        dtype = np.result_type(*kinds, *(x for x in given if type(x) in WEAK)) if out is None else out.dtype
    dtype = device_dtype(dtype)
    parts = [asarray(x, dtype) if type(x) in WEAK else x for x in given]
    if axis is None:
        parts, axis = [part.ravel() for part in parts], 0
    axis = _joining_axis(parts, axis)
    for part in parts:
        if part.dtype != dtype and not np.can_cast(part.dtype, dtype, casting):
            raise TypeError(
                f"Cannot cast array data from {part.dtype!r} to {dtype!r} according to the rule {casting!r}"
            )
    shape = (*parts[0].shape[:axis], sum(part.shape[axis] for part in parts), *parts[0].shape[axis + 1 :])
    # The parts vote on the order of the axes, as a ufunc's operands do.
    votes = {Layout(dtype, shape, broadcast_strides(part._layout, shape)) for part in parts}
    layout = elementwise_result(dtype, list(votes))
    nodes = [part.astype(dtype, copy=False)._value() for part in parts if part.size]
    return deliver(produce(join, layout, nodes, axis) if nodes else computed(parts[0].context, layout), out)


def join(layout: Layout, parts: Sequence[Node], axis: int) -> Node:
    context = parts[0].context
    result = new_result(context, layout)
    for first, place, offsets in _groups(
        tuple([part.layout for part in parts]), layout, axis, context.device
    ):
        assign([view(result, place, offset) for offset in offsets], parts[first : first + len(offsets)])
    return result


@lru_cache(1024)
def _groups(
    parts: tuple[Layout, ...], result: Layout, axis: int, device: Device
) -> list[tuple[int, Layout, list[int]]]:
    """For each kernel: its first part, and the layout and offsets of its parts' places in the result.

    Neighbours of one shape share a kernel if they are finely interleaved, or brief.
    """
    groups, first, start = [], 0, 0
    for shape, alike in groupby(parts, attrgetter("shape")):
        count, place = len([*alike]), Layout(result.dtype, shape, result.strides)
        step = shape[axis] * result.strides[axis]
        room = device.max_argument_bytes // (8 * (2 * len(shape) + 6)) - 1
        shares = step * result.dtype.itemsize < CACHE_LINE or place.nbytes <= limits.brief_bytes(device)
        most = max(min(room, MAX_PARTS), 1) if shares else 1
        offsets = [start + k * step for k in range(count)]
        groups += [(first + k, place, offsets[k : k + most]) for k in range(0, count, most)]
        first, start = first + count, start + count * step
    return groups


def _joining_axis(parts: Sequence[CLArray], axis: int) -> int:
    first = parts[0].shape
    if not first:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = normalize_axis_index(axis, len(first))
    for number, shape in enumerate(part.shape for part in parts):
        if len(shape) != len(first) or shape[:axis] != first[:axis] or shape[axis + 1 :] != first[axis + 1 :]:
            raise ValueError(
                "all the input array dimensions except for the concatenation axis must match exactly, but "
                f"the array at index 0 has shape {first} and the array at index {number} has shape {shape}"
            )
    return axis


@implements(np.stack)
def stack(
    arrays: Any, axis: int = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    parts = [asarray(x) for x in _listed(arrays)]
    if not parts:
        raise ValueError("need at least one array to stack")
    if any(part.shape != parts[0].shape for part in parts):
        raise ValueError("all input arrays must have the same shape")
    axis = normalize_axis_index(axis, parts[0].ndim + 1)
    new_axis = (slice(None),) * axis + (None,)
    return concatenate([part[new_axis] for part in parts], axis, out, dtype=dtype, casting=casting)


@implements(np.vstack)
def vstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    return concatenate([at_least(x, 2) for x in _listed(tup)], dtype=dtype, casting=casting)


@implements(np.hstack)
def hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    parts = [at_least(x, 1) for x in _listed(tup)]
    return concatenate(parts, 0 if parts and parts[0].ndim == 1 else 1, dtype=dtype, casting=casting)


@implements(np.dstack)
def dstack(tup: Any) -> Any:
    return concatenate([np.atleast_3d(asarray(x)) for x in _listed(tup)], 2)


@implements(np.column_stack)
def column_stack(tup: Any) -> Any:
    parts = map(asarray, _listed(tup))
    return concatenate([part.reshape(part.size, 1) if part.ndim < 2 else part for part in parts], 1)


@implements(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return concatenate([asarray(arr), asarray(values)], axis)


@implements(np.block)
def block(arrays: Any) -> Any:
    leaves: list[tuple[int, CLArray]] = []  # with their depths

    def gather(item: Any, depth: int) -> Any:
        if isinstance(item, tuple):
            raise TypeError("only lists can be used to arrange blocks, not tuples")
        if not isinstance(item, list):
            leaves.append((depth, asarray(item)))
            return leaves[-1][1]
        if not item:
            raise ValueError("a list of blocks cannot be empty")
        return [gather(inner, depth + 1) for inner in item]

    def joined(item: Any, axis: int) -> Any:
        return (
            concatenate([joined(inner, axis + 1) for inner in item], axis) if axis else at_least(item, rank)
        )

    nested = gather(arrays, 0)
    depth = leaves[0][0]
    if any(other != depth for other, _ in leaves):
        raise ValueError("List depths are mismatched.")
    rank = max(depth, *(leaf.ndim for _, leaf in leaves))
    return joined(nested, -depth) if depth else nested.copy()
