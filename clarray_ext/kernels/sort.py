"""Stable sorting and selection of real values along one axis, by whichever method suits its length."""

from ..base.dtypes import INT64, UINT32, UINT64, DType
from ..base.layout import Layout, dense, dense_like, transposed
from ..codegen.casts import cast_op
from ..codegen.op import Op
from ..graph.launcher import launch_dropped
from ..graph.node import Node, computed
from ..graph.record import apply, convert, fill, index, view
from . import merge, network, radix
from .gather import index_dtype
from .keys import Keys, axis_last, decode_op, key_dtype, keys_of, nan_keys
from .partition import partition_keys
from .select import select_keys

MERGE_FROM = 512  # elements in a row, from which merging beats a network on a CPU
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


def select(node: Node, ranks: Node, nans_spread: bool) -> Node:
    """`take_along_axis(sort(node), ranks)` on the last axis. If `nans_spread`, one spoils its row."""
    keys = keys_of(node).in_rows(len(node.shape) - 1)
    found = select_keys(keys, ranks, nan_keys(node.dtype) if nans_spread else None)
    return apply(decode_op(node.dtype), found)


def partition(node: Node, axis: int, rank: int) -> Node:
    """The values below the one at `rank`, those equal to it and those above it, each in their own order."""
    rows = _partition(keys_of(node).in_rows(axis), rank, node.shape[axis], decode_op(node.dtype), False)
    return _from_rows(rows, axis, dense_like(node.layout, node.dtype))


def argpartition(keys: Keys, axis: int, rank: int, kept: int) -> Node:
    """The first `kept` of the positions that `partition` the keys."""
    rows = _partition(keys.in_rows(axis), rank, kept, cast_op(keys.node.dtype, INT64), True)
    shape = keys.node.shape
    return _from_rows(rows, axis, dense(INT64, (*shape[:axis], kept, *shape[axis + 1 :])))


def _partition(rows: Keys, rank: int, kept: int, finish: Op, positions: bool) -> Node:
    pivots = select_keys(rows, fill(rows.node.context, dense(UINT32, (1,)), rank))
    return partition_keys(rows.node, pivots, kept, finish, positions)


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
    elif positions:
        keys = keys.in_rows(axis)
        along = index(context, keys.node.shape, (0,) * (len(layout.shape) - 1) + (1,))
        (rows,) = radix.sort_by_radix(keys, None, along, finish)
    else:
        (rows,) = radix.sort_by_radix(keys.in_rows(axis), finish)
    return _from_rows(rows, axis, layout)


def _from_rows(rows: Node, axis: int, layout: Layout) -> Node:
    """With the last axis back at `axis`."""
    order = axis_last(len(layout.shape), axis)
    result = view(rows, transposed(rows.layout, tuple(order.index(k) for k in range(len(order)))))
    return result if result.layout is layout and result is rows else convert(result, layout)
