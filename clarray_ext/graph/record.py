"""Recording: every way to make a pending node."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from operator import call
from typing import Any
from weakref import ref

from ..base.dtypes import BOOL, INT32, INT64, DType
from ..base.errors import Unsupported
from ..base.integers import NARROW_INDEX_LIMIT
from ..base.layout import Layout, Shape, broadcast, dense, dense_like, elementwise_result
from ..base.options import LOOP_OPS, current_options
from ..base.tracing import cached_on_sizes
from ..cl.context import Context, current_context
from ..codegen.casts import cast_op, copy_op
from ..codegen.form import INDEX_FORM, OPAQUE, VIEW_FORM, Form, elementwise_form
from ..codegen.op import Op, Pointer
from ..codegen.plans import upstream
from . import policy
from .launcher import catch_up, compute, compute_together, look_for_dropped, mixed_contexts
from .node import EXCUSED, FIRST_MEMORY_BIT, OPERATIONS, Node, new_node, operation_bit
from .policy import COUNTING_ERROR, LEAST_EFFORT

_ANY_MEMORY = 1 << FIRST_MEMORY_BIT


def record(
    context: Context, form: Form, layout: Layout, sources: tuple[Node, ...], scalars: tuple[Any, ...] = ()
) -> Node:
    """A pending node. The scalars have been through the form's converters."""
    if form.needs_float64 and not context.device.float64:
        raise Unsupported(f"{form.op.name} needs float64, which {context.device} lacks")
    members = bit = operation_bit()
    for source in sources:
        if source.context is not context:
            raise mixed_contexts(context, source.context)
        members |= source.members
        source.is_read = True
    node = new_node(context, layout, form, sources, scalars, members, bit)
    if not context.is_rehearsal:
        context.patience -= layout.size + LEAST_EFFORT
        if context.patience < 0:
            look_for_dropped(context)
    if members.bit_count() >= current_options().review_from:
        _review(node)
    return node


def _review(node: Node) -> None:
    """Compute part of a graph that has grown large."""
    members, limit = node.members, current_options().graph_limit
    allowed = limit if members & EXCUSED or limit < LOOP_OPS else LOOP_OPS
    if (members & OPERATIONS).bit_count() + COUNTING_ERROR < allowed and members < _ANY_MEMORY:
        return
    with node.context.lock:
        while node.form is not None and (cuts := policy.next_cuts(node, limit)):
            catch_up(node.context, {member for cut in cuts for member in cut} if len(cuts) == 1 else ())
            for cut in cuts:
                if waiting := [member for member in cut if member.form is not None]:
                    compute_together(waiting, may_take=True)


def follow_reduction(node: Node) -> Node:
    """Only the latest reduction waits, with any that can share its pass. So a graph never holds many."""
    context = node.context
    if node.form is None:
        return node
    elements = node.sources[0].layout.size
    with context.lock:
        earlier = policy.waiting_reductions(context) if context.reductions else []
        if earlier and not policy.can_share_pass(earlier, node):
            _compute_before(earlier[-1], node)
            earlier = []
        context.reductions = [*map(ref, earlier), ref(node)]
        if not context.is_rehearsal:
            context.patience -= elements
            if context.patience < 0:
                look_for_dropped(context)
    return node


def _compute_before(earlier: Node, later: Node) -> None:
    goal = policy.with_epilogue(earlier, later)
    goal.is_read = True
    catch_up(later.context, (goal,))
    if goal.form is not None:
        compute_together([goal])
    if (
        later.members.bit_count() > LOOP_OPS // 2
    ):  # or the bits of finished work would pile up, round by round
        policy.recount(upstream([later]))


def produce(make: Callable[..., Node], layout: Layout, sources: Sequence[Node], *settings: Any) -> Node:
    """`make(layout, sources, *settings)`, which launches kernels and gives a node of that layout.

    A routine's tape repeats this call and not its launches, so that whatever is pending then is still fused.
    """
    context = sources[0].context
    if not context.defers_producers:
        return make(layout, sources, *settings)
    return record(context, _producer_form(make), layout, tuple(sources), settings)


@cache
def _producer_form(make: Callable[..., Node]) -> Form:
    def perform(node: Node) -> None:
        compute(made := make(node.layout, node.sources, *node.scalars))
        node.settle(made.buffer)

    return Form(OPAQUE, Op(make.__name__, (), BOOL, ""), (), perform, make)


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
    form, layout = outline(op, layouts, layout)
    if form.pointed:
        compute_pointed(form, sources)
    if scalars:
        scalars = tuple(map(call, form.converters, scalars))
    return record(
        sources[0].context if sources else context or current_context(), form, layout, sources, scalars
    )


def compute_pointed(form: Form, sources: Sequence[Node]) -> None:
    """What an operation indexes itself has to be in memory. That is simplest while its graph is small."""
    for number in form.pointed:
        source = sources[number]
        compute(source.sources[0] if source.form is VIEW_FORM else source)


@lru_cache(4096)
def outline(op: Op, operands: tuple[Layout | None, ...], layout: Layout | None = None) -> tuple[Form, Layout]:
    """The form of `op` on arrays of these layouts, and by default the layout that NumPy gives its result."""
    if layout is None:
        pairs = zip(op.parameters, operands, strict=True)
        layout = elementwise_result(op.result, [o for p, o in pairs if o and not isinstance(p, Pointer)])
    return elementwise_form(op, *[operand and operand.dtype.char for operand in operands]), layout


def view(node: Node, layout: Layout, offset: int = 0) -> Node:
    """Read a node's memory through another layout, whose first element is `offset` past the node's."""
    if node.form is VIEW_FORM:
        offset += node.scalars[0] * node.layout.dtype.itemsize // layout.dtype.itemsize
        node.is_read = True
        node = node.sources[0]
    node.is_read = True
    if layout is node.layout:
        return node
    return new_node(node.context, layout, VIEW_FORM, (node,), (offset,), node.members)


def element(node: Node, layout: Layout, offset: int) -> Node:
    """One element, as a value that an array can hold. That may be computed, so its readers need a bit."""
    found = view(node, layout, offset) if layout is not node.layout else convert(node, layout)
    found.bit = found.bit or operation_bit()
    found.members |= found.bit
    found.is_read = node.form is None  # dropping it drops no work
    return found


def index(context: Context, shape: Shape, strides: Shape | None = None) -> Node:
    """An operand whose elements are `sum(position * strides)`: by default, their index in C order.

    Its dtype is int32 where that is enough, else int64.
    """
    return new_node(context, _index_layout(shape, strides), INDEX_FORM)


@cached_on_sizes
def _index_layout(shape: Shape, strides: Shape | None) -> Layout:
    layout = dense(INT64, shape) if strides is None else Layout(INT64, shape, strides)
    return Layout(INT32, shape, layout.strides) if layout.high - layout.low < NARROW_INDEX_LIMIT else layout


def convert(node: Node, layout: Layout) -> Node:
    """A new node with these values, broadcast and cast to a dense layout."""
    if node.layout.shape != layout.shape:
        broadcast(node.layout, layout.shape)
    return record(node.context, cast_form(node.layout.dtype, layout.dtype), layout, (node,))


@cache
def cast_form(source: DType, target: DType) -> Form:
    return elementwise_form(cast_op(source, target), source.char)


def cast(node: Node, dtype: DType) -> Node:
    return node if node.dtype == dtype else apply(cast_op(node.dtype, dtype), node)


def own_memory(node: Node) -> Node:
    """The node itself if it is a buffer or can become one; else a copy of it."""
    if node.form is None or node.is_pending:
        return node
    return convert(node, dense_like(node.layout, node.dtype))


def fill(context: Context, layout: Layout, value: Any) -> Node:
    form = _fill_form(layout.dtype)
    return record(context, form, layout, (), (form.converters[0](value),))


@cache
def _fill_form(dtype: DType) -> Form:
    return elementwise_form(copy_op(dtype, "fill"), None)
