"""The places of an array's elements, as arrays that take no memory."""

from ...array import CLArray
from ...base.layout import Shape, dense
from ...cl.context import Context
from ...graph.node import Node
from ...graph.record import convert, index


def counter(context: Context, shape: Shape, axis: int) -> Node:
    """Each element's index along an axis, as int32 where that is enough."""
    return index(context, shape, tuple(int(other == axis) for other in range(len(shape))))


def coordinate(like: CLArray, axis: int) -> CLArray:
    return _in_c_order(counter(like.context, like.shape, axis))


def positions(like: CLArray) -> CLArray:
    """Each element's index in C order."""
    return _in_c_order(index(like.context, like.shape))


def _in_c_order(node: Node) -> CLArray:
    return CLArray._of(convert(node, dense(node.dtype, node.shape)))
