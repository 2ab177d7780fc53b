"""Stable sorting of real values along one axis, by whichever method suits its length."""

from ..base.dtypes import INT64, UINT32, UINT64, DType
from ..base.layout import Layout, dense, dense_like, transposed
from ..codegen.casts import cast_op
from ..codegen.op import Op
from ..graph.launcher import launch_dropped
from ..graph.node import Node, computed
from ..graph.record import apply, convert, index, view
from . import merge, network, radix
from .gather import index_dtype
from .keys import Keys, axis_last, decode_op, key_dtype, keys_of

SELECT_FROM = 4096  # elements in a row, from which counting digits beats sorting
MERGE_FROM = 512  # likewise, from which merging beats a network on a CPU
_TAG = Op("tag", (UINT32, UINT32), UINT64, "upsample(x, y)")


def sort(node: Node, axis: int) -> Node:
    """The values in order, with -0.0 before 0.0 and NaNs last."""
    return _sort(keys_of(node), axis, decode_op(node.dtype), False, dense_like(node.layout, node.dtype))


def argsort(keys: Keys, axis: int, dtype: DType = INT64) -> Node:
    """The positions that put the keys in stable order."""
    node, shape = keys.node, keys.node.shape
    if _merges(keys, axis) and node.dtype == UINT32 and shape[axis] <= 2**32:
        # A key's position becomes its low half, which also makes the order stable.
        along = index(node.context, shape, tuple(int(other == axis) for other in range(len(shape))))
        untag = Op("position", (UINT64,), dtype, "convert_$R(convert_uint$N(x))")
        return _sort(Keys(apply(_TAG, node, along), 64), axis, untag, False, dense(dtype, shape))
    position = keys.node.dtype if _is_short(keys, axis, True) else index_dtype(shape[axis])
    return _sort(keys, axis, cast_op(position, dtype), True, dense(dtype, shape))


def can_select(length: int, ranks: int) -> bool:
    return length >= SELECT_FROM and ranks <= radix.MAX_RANKS


def select(node: Node, ranks: Node) -> Node:
    """`take_along_axis(sort(node), ranks)` on the last axis, without sorting."""
    found = radix.select(keys_of(node).in_rows(len(node.shape) - 1), ranks)
    return apply(decode_op(node.dtype), found)


def _merges(keys: Keys, axis: int) -> bool:
    """Short keys take a radix sort few passes."""
    device = keys.node.context.device
    is_wide_cpu = device.is_cpu and device.register_bytes >= 32
    return is_wide_cpu and keys.bits > 24 and keys.node.shape[axis] >= MERGE_FROM


def _is_short(keys: Keys, axis: int, positions: bool) -> bool:
    node = keys.node
    return node.shape[axis] <= network.capacity(node.context.device, key_dtype(node.dtype), positions)


def _sort(keys: Keys, axis: int, finish: Op, positions: bool, layout: Layout) -> Node:
    context = keys.node.context
    launch_dropped(context)
    if not layout.size:
        return computed(context, layout)
    if _merges(keys, axis) and not positions:
        rows = merge.sort_by_merging(keys.in_rows(axis).node, finish)
    elif _is_short(keys, axis, positions):
        return network.sort_by_network(keys.node, axis, finish, positions, layout)
    else:
        rows = radix.sort_by_radix(keys.in_rows(axis), finish, positions)
    order = axis_last(len(layout.shape), axis)
    result = view(rows, transposed(rows.layout, tuple(order.index(k) for k in range(len(order)))))
    return result if result.layout is layout and result is rows else convert(result, layout)
