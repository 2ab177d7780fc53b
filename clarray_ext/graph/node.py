"""Nodes: the values that arrays hold.

A node is pending (a form and its sources) or computed (a buffer). Strong links go to sources and weak
links to users. No node points at an array, so the graph has no cycles and frees itself.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import cycle, islice
from operator import call
from typing import Any
from weakref import ReferenceType, ref

from ..cl.context import Context
from ..cl.memory import Buffer
from ..dtypes import DType, is_double, scalar_converter
from ..layout import Layout, Shape, elementwise_result
from .op import Op, Pointer, dtype_of

# Bits of Node.state.
HELD = 1  # some array's storage points here
EXPORTED = 2  # foreign code has the buffer, and may change it at any time
SUPERSEDED = 4  # its array was overwritten in full, so its last reader may take the buffer
SEEN_ONCE, SEEN = 8, 24  # two bits count the kernels that have evaluated this without storing it
SUCCESSOR = 32  # it overwrote an array in full

MAX_LANES = 16
# A buffer weighs on the graph limit by its share of device memory: an eighth counts as 64 operations.
FULL_MEMORY_WEIGHT = 512

_bits = cycle(range(2048))

# Form.kind
ELEMENTWISE, VIEW, INDEX = range(3)


class Form:
    """All that is static about a pending node. Forms are cached, and compared by identity.

    An ELEMENTWISE form applies `op` to operands that broadcast to `layout`; an operand is a source's
    layout, or None for a scalar. A VIEW reads its source through `layout`, at an offset that is its one
    scalar. An INDEX has no source: each element's value is its own offset under `layout`.
    """

    __slots__ = ("converters", "kind", "layout", "needs_float64", "op", "operands")

    def __init__(
        self, kind: int, layout: Layout, operands: tuple[Layout | None, ...], op: Any = None
    ) -> None:
        self.kind, self.layout, self.operands = kind, layout, operands
        self.op: Op = op
        pairs = list(zip(map(dtype_of, op.parameters), operands, strict=True)) if op else []
        self.converters = tuple(scalar_converter(dtype) for dtype, operand in pairs if operand is None)
        self.needs_float64 = bool(op and op.needs_float64) or any(
            operand and operand.dtype != dtype and (is_double(dtype) or is_double(operand.dtype))
            for dtype, operand in pairs
        )


@lru_cache(8192)
def elementwise_form(op: Op, operands: tuple[Layout | None, ...], layout: Layout | None = None) -> Form:
    """The form of `op` on these operands. By default the result is laid out as NumPy's would be."""
    if layout is None:
        pairs = zip(op.parameters, operands, strict=True)
        layout = elementwise_result(op.result, [o for p, o in pairs if o and not isinstance(p, Pointer)])
    return Form(ELEMENTWISE, layout, operands, op)


@lru_cache(8192)
def view_form(layout: Layout, base: Layout) -> Form:
    return Form(VIEW, layout, (base,))


@lru_cache(1024)
def index_form(layout: Layout) -> Form:
    return Form(INDEX, layout, ())


class Claim(ReferenceType[Any]):
    """A storage's hold on a node. When the storage dies, this lands in its context's `dropped` list.

    No Python code runs then, unlike with `__del__`, which would swallow a KeyboardInterrupt.
    """

    __slots__ = ("node",)
    node: "ReferenceType[Node]"


class Node:
    __slots__ = (
        "__weakref__",
        "bit",
        "bound",
        "buffer",
        "claim",
        "context",
        "crowd",
        "form",
        "layout",
        "members",
        "scalars",
        "sources",
        "state",
        "users",
        "weight",
    )

    # Made by `new_node`: a plain function is a third faster than `__init__`.
    context: Context
    layout: Layout
    form: Form
    sources: "tuple[Node, ...]"
    scalars: tuple[Any, ...]
    buffer: Buffer
    users: "list[ReferenceType[Node]]"  # any thread may append, with no lock
    crowd: int  # the length at which `users` is pruned
    state: int  # for a view: the part of its offset that a plan depends on
    members: int | None  # see `members_of`
    bit: int
    weight: int  # an upper estimate of how much of the graph limit this uses up
    bound: int  # if not 0, its integers are known to be valid indices for this length
    claim: Claim | None  # set only once a storage has held this

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def dtype(self) -> DType:
        return self.layout.dtype

    @property
    def is_pending(self) -> bool:
        """An operation that has yet to be computed, as opposed to a buffer, a view or an index."""
        return self.buffer is None and self.form.kind == ELEMENTWISE

    @property
    def is_held(self) -> bool:
        return bool(self.state & HELD) and (self.buffer is not None or self.form.kind == ELEMENTWISE)

    def readers(self) -> list["Node"]:
        """The live, uncomputed nodes that read this one directly. Forgets the others."""
        with self.context.lock:
            links = self.users[:]
            readers = [user for user in filter(None, map(call, links)) if user.buffer is None]
            self.users[: len(links)] = map(ref, readers)
            self.crowd = 2 * len(readers) + 64
        return readers

    def note_bound(self, length: int) -> None:
        """Remember that its integers have passed as indices, unless foreign code may change them."""
        self.bound = 0 if self.state & EXPORTED else length

    def will_change(self) -> None:
        """Told before a kernel writes into this node's buffer."""
        self.bound = 0
        self.context.will_overwrite(self.buffer)

    def settle(self, buffer: Buffer) -> None:
        """Become computed, and let go of the sources."""
        context = self.context
        self.buffer = buffer  # first, so that an interrupt below loses nothing
        self.sources = self.scalars = ()
        self.members = None
        self.weight = self.layout.nbytes * FULL_MEMORY_WEIGHT // context.pool.limit
        context.pending.pop(self, None)


def new_node(context: Context, layout: Layout, form: Any, sources: Any = (), scalars: Any = ()) -> Node:
    """A node that its sources do not know of yet."""
    node = Node()
    node.context = context
    node.layout = layout
    node.form = form
    node.sources = sources
    node.scalars = scalars
    node.buffer = node.members = None
    node.users = []
    node.crowd = 64
    node.state = node.weight = node.bound = node.bit = 0
    return node


def computed(context: Context, layout: Layout, buffer: Buffer = None) -> Node:
    """A computed node with a dense layout, over `buffer` or over new, uninitialised memory."""
    if buffer is None:
        with context.lock:
            buffer = context.allocate(layout.nbytes)
    node = new_node(context, layout, None)
    node.buffer = buffer
    node.weight = layout.nbytes * FULL_MEMORY_WEIGHT // context.pool.limit
    return node


def upstream(roots: Iterable[Node]) -> list[Node]:
    """The roots and all that they read, each after its sources."""
    order: dict[Node, None] = {}
    for root in roots:
        _visit(root, order)
    return list(order)


def _visit(node: Node, order: dict[Node, None]) -> None:
    if node.buffer is None:
        for source in node.sources:
            if source not in order:
                _visit(source, order)
    order[node] = None


def members_of(node: Node) -> int:
    """One bit for each unit of a graph's weight, so that shared parts count once.

    It is an estimate. It is remembered, so it overcounts once part of the graph has been computed, and
    the bits are handed out in a cycle, so now and then two nodes have the same one.
    """
    members = node.members
    if members is None:
        if node.buffer is not None:
            members = sum(1 << place for place in islice(_bits, min(node.weight, FULL_MEMORY_WEIGHT)))
        else:
            members = bit_of(node) if node.form.kind == ELEMENTWISE else 0
            for source in node.sources:
                if source.weight:
                    members |= source.members or members_of(source)
        node.members = members
    return members


def bit_of(node: Node) -> int:
    if not node.bit:
        node.bit = 1 << next(_bits)
    return node.bit


def downstream(start: Iterable[Node]) -> list[Node]:
    """`start` and every uncomputed node that reads any of it, directly or not."""
    found = dict.fromkeys(start)
    queue = list(found)
    for node in queue:
        for reader in node.readers():
            if reader not in found:
                found[reader] = None
                queue.append(reader)
    return queue
