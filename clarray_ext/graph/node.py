"""Nodes: the values that arrays hold.

A node is pending (a form and its sources) or computed (a buffer). Strong links go to sources. The links back,
to users and to the array that holds a node, are weak, so the graph has no cycles and frees itself.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle, islice
from operator import call
from typing import Any
from weakref import ReferenceType, ref

import numpy as np

from ..base.dtypes import DType
from ..base.layout import Layout, Shape
from ..base.tracing import peek
from ..cl.context import Context
from ..cl.memory import Buffer
from ..codegen.form import VIEW
from ..codegen.structure import EXPORTED

# Each operation and each buffer has a bit, and `Node.members` has those of all that a node reads. So shared
# parts count once, and one `&` can tell that a value does not read a buffer. It cannot tell that it does: the
# bits are handed out in a cycle, and stay when part of the graph is computed.
EXCUSED = 1  # the graph was found to be no loop, and is left to grow
BIG_BUFFER = 2
BIG_BYTES, WEIGHTY_BYTES = 1 << 22, 1 << 19
FIRST_OPERATION_BIT = 60
FIRST_MEMORY_BIT = 1080  # from here on, a buffer has a bit for each 512th of the memory limit
OPERATIONS = (1 << FIRST_MEMORY_BIT) - (1 << FIRST_OPERATION_BIT)
MEMORY_SHARES = 512
operation_bit = cycle([1 << place for place in range(FIRST_OPERATION_BIT, FIRST_MEMORY_BIT)]).__next__
_buffer_bit = cycle([1 << place for place in range(BIG_BUFFER.bit_length(), FIRST_OPERATION_BIT)]).__next__
_memory_places = cycle(range(FIRST_MEMORY_BIT, FIRST_MEMORY_BIT + 2 * MEMORY_SHARES))
ALL_MEMORY = ((1 << 2 * MEMORY_SHARES) - 1) << FIRST_MEMORY_BIT

NOBODY: ReferenceType[Any] = ref(set())  # dead at once


@dataclass(slots=True)
class Facts:
    """What the host knows of a node's values. It is forgotten when they are written to."""

    bound: int = 0  # if not 0, its integers are valid indices for this length
    page: np.ndarray | None = None  # a copy of the bytes from `start` on
    start: int = 0
    counts: Any = None  # of a mask: see kernels/compact.py


class Node:
    __slots__ = (
        "__weakref__",
        "bit",
        "buffer",
        "context",
        "facts",
        "form",
        "holder",
        "is_read",
        "layout",
        "members",
        "scalars",
        "sources",
        "state",
        "users",
    )

    # Made by `new_node`: a plain function is a third faster than `__init__`.
    context: Context
    layout: Layout
    form: Any  # a Form, and None once computed
    sources: "tuple[Node, ...]"
    scalars: tuple[Any, ...]
    buffer: Buffer
    bit: int
    members: int
    state: int  # see codegen/structure.py
    holder: ReferenceType[Any]  # the storage that points here
    is_read: bool  # by anything, ever. If not, and nobody holds it, it is a dropped result
    users: (
        "list[ReferenceType[Node]] | None"  # the linked nodes that read it, if it is linked: see liveness.py
    )
    facts: Facts | None

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def dtype(self) -> DType:
        return self.layout.dtype

    @property
    def is_pending(self) -> bool:
        """Work that has yet to be done, as opposed to a buffer, a view or an index."""
        return self.form is not None and self.form.kind < VIEW

    @property
    def is_held(self) -> bool:
        return self.holder() is not None

    @property
    def bound(self) -> int:
        """A length for which its integers are known to be valid indices, or 0."""
        facts = self.facts
        if facts is None:
            return 0
        if facts.page is not None and not facts.bound and facts.page.size == self.layout.nbytes:
            values = facts.page.view(self.dtype)
            facts.bound = max(int(values.max()) + 1, -int(values.min())) if self.dtype.kind in "iu" else 0
        return facts.bound

    @bound.setter
    def bound(self, length: int) -> None:
        self.learn().bound = length

    def learn(self) -> Facts:
        """The facts, to add to. Nothing is kept about memory that foreign code may change."""
        facts = self.facts or Facts()
        if not self.state & EXPORTED:
            self.facts = facts
        return facts

    def readers(self) -> list["Node"]:
        """The live, linked, uncomputed nodes that read this one directly. Forgets the others."""
        if not self.users:
            return []
        readers = [user for user in map(call, self.users) if user and user.form and self in user.sources]
        self.users = [*map(ref, readers)]
        return readers

    def will_change(self) -> None:
        """Told before a kernel writes into this node's buffer."""
        self.facts = None
        if self.context.is_rehearsal:
            self.buffer.overwritten = True

    def settle(self, buffer: Buffer) -> None:
        """Become computed, and let go of the sources."""
        bit = _buffer_bit()
        # No call, so no interrupt, comes between these. Its earlier readers know it by its operation's bit.
        self.buffer, self.form, self.state = buffer, None, 0
        self.sources = self.scalars = ()
        self.members = bit
        self.bit |= bit
        if type(nbytes := self.layout.nbytes) is not int or nbytes >= WEIGHTY_BYTES:
            self.members |= _weight(self)
        if self.users is not None:
            self.context.named.pop(self, None)


def new_node(
    context: Context,
    layout: Layout,
    form: Any,
    sources: tuple[Node, ...] = (),
    scalars: tuple[Any, ...] = (),
    members: int = 0,
    bit: int = 0,
) -> Node:
    node = Node()
    node.context = context
    node.layout = layout
    node.form = form
    node.sources = sources
    node.scalars = scalars
    node.bit = bit
    node.members = members
    node.buffer = node.users = node.facts = None
    node.state = 0
    node.holder = NOBODY
    node.is_read = False
    return node


def computed(context: Context, layout: Layout, buffer: Buffer = None) -> Node:
    """A computed node with a dense layout, over `buffer` or over new, uninitialised memory."""
    if buffer is None:
        with context.lock:
            buffer = context.allocate(layout.nbytes)
    node = new_node(context, layout, None)
    node.settle(buffer)
    return node


def _weight(node: Node) -> int:
    nbytes = peek(node.layout.nbytes)
    shares = min(nbytes * MEMORY_SHARES // node.context.pool.limit, MEMORY_SHARES)
    return sum(1 << place for place in islice(_memory_places, shares)) | BIG_BUFFER * (nbytes >= BIG_BYTES)


def downstream(start: Iterable[Node]) -> list[Node]:
    """`start` and every linked node that reads any of it, directly or not."""
    found = dict.fromkeys(start)
    queue = list(found)
    for node in queue:
        for reader in node.readers():
            if reader not in found:
                found[reader] = None
                queue.append(reader)
    return queue
