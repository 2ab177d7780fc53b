"""Recording: every way to make a pending node."""

from functools import lru_cache
from operator import call
from typing import Any
from weakref import ref

from ..cl.context import Context, current_context
from ..dtypes import INT32, INT64, DType
from ..errors import Unsupported
from ..layout import Layout, Shape, broadcast, dense, dense_like
from ..options import current_options
from . import policy
from .casts import cast_op, copy_op
from .launcher import compute_together, launch_dropped, mixed_contexts, note_releases
from .node import (
    MAX_LANES,
    VIEW,
    Form,
    Node,
    elementwise_form,
    index_form,
    members_of,
    new_node,
    upstream,
    view_form,
)
from .op import Op

MAX_DROPPED = 16


def record(context: Context, form: Form, sources: tuple[Node, ...], scalars: tuple[Any, ...]) -> Node:
    """A pending node. The scalars have been through the form's converters."""
    if form.needs_float64 and not context.device.float64:
        raise Unsupported(f"{form.op.name} needs float64, which {context.device} lacks")
    node = new_node(context, form.layout, form, sources, scalars)
    link = ref(node)
    weight = 1
    for source in sources:
        if source.context is not context:
            raise mixed_contexts(context, source.context)
        weight += source.weight
        users = source.users
        users.append(link)
        if len(users) > source.crowd:
            source.readers()
    node.weight = weight
    if dropped := context.dropped:
        # In the middle of an expression, what was dropped last is a temporary, and can wait.
        try:
            gone = dropped[-1]
            gone = gone if type(gone) is Node else gone.node()
        except IndexError:  # another thread has dealt with them
            gone = None
        if gone is None or not gone.users or gone.buffer is not None or len(dropped) > MAX_DROPPED:
            launch_dropped(context)
    if weight >= (limit := current_options().graph_limit):
        # The running weight counts shared nodes twice, so count properly before cutting.
        node.weight = members_of(node).bit_count()
        if node.weight > limit or limit == 1:
            with context.lock:
                _cut(node, limit)
    return node


def _cut(node: Node, limit: int) -> None:
    while node.buffer is None and (node.weight > limit or limit == 1):
        note_releases(node.context)
        nodes = upstream([node])
        cut = policy.next_cut(nodes, limit)
        if cut:
            compute_together(cut)
        for member in nodes:
            if member.buffer is None:
                member.members = None
        node.weight = members_of(node).bit_count()
        if not cut:
            return


def apply(op: Op, *operands: Any, layout: Layout | None = None, context: Context | None = None) -> Node:
    """Record `op` on nodes and host scalars, which are broadcast, and cast to its parameters' dtypes.

    `layout` is dense and has the op's result dtype. `context` matters only if no operand is a node.
    """
    sources: tuple[Node, ...] = ()
    scalars: tuple[Any, ...] = ()
    layouts: tuple[Layout | None, ...] = ()
    for operand in operands:
        if type(operand) is Node:
            sources += (operand,)
            layouts += (operand.layout,)
        else:
            scalars += (operand,)
            layouts += (None,)
    form = elementwise_form(op, layouts, layout)
    if scalars:
        scalars = tuple(map(call, form.converters, scalars))
    return record(sources[0].context if sources else context or current_context(), form, sources, scalars)


def view(node: Node, layout: Layout, offset: int = 0) -> Node:
    """Read a node's memory through another layout, whose first element is `offset` past the node's."""
    if node.buffer is None and node.form.kind == VIEW:
        offset += node.scalars[0] * node.dtype.itemsize // layout.dtype.itemsize
        node = node.sources[0]
    if layout is node.layout:
        return node
    result = new_node(node.context, layout, view_form(layout, node.layout), (node,), (offset,))
    # A plan needs the whole offset to push the view into pending work, and else only its alignment.
    result.state = offset if node.buffer is None else offset % MAX_LANES
    result.weight = node.weight
    node.users.append(ref(result))
    if len(node.users) > node.crowd:
        node.readers()
    return result


def index(context: Context, shape: Shape, strides: Shape | None = None) -> Node:
    """An operand whose elements are `sum(position * strides)`: by default, their index in C order.

    Its dtype is int32 where that is enough, else int64.
    """
    layout = _index_layout(shape, strides)
    return new_node(context, layout, index_form(layout))


@lru_cache(1024)
def _index_layout(shape: Shape, strides: Shape | None) -> Layout:
    layout = dense(INT64, shape) if strides is None else Layout(INT64, shape, strides)
    return Layout(INT32, shape, layout.strides) if layout.high - layout.low < 2**31 else layout


def convert(node: Node, layout: Layout) -> Node:
    """A new node with these values, broadcast and cast to a dense layout."""
    if node.layout.shape != layout.shape:
        broadcast(node.layout, layout.shape)
    return apply(cast_op(node.dtype, layout.dtype), node, layout=layout)


def cast(node: Node, dtype: DType) -> Node:
    return node if node.dtype == dtype else apply(cast_op(node.dtype, dtype), node)


def own_memory(node: Node) -> Node:
    """The node itself if it is a buffer or can become one; else a copy of it."""
    if node.buffer is not None or node.is_pending:
        return node
    return convert(node, dense_like(node.layout, node.dtype))


def fill(context: Context, layout: Layout, value: Any) -> Node:
    return apply(copy_op(layout.dtype, "fill"), value, layout=layout, context=context)
