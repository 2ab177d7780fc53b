"""Every reason to stop fusing, and when to store a value rather than evaluate it again.

These choices change speed and memory, never a result.
"""

from collections.abc import Collection, Sequence

from ..cl.device import Device
from ..cl.memory import Buffer
from ..layout import Layout
from .node import (
    ELEMENTWISE,
    EXPORTED,
    HELD,
    SEEN,
    SEEN_ONCE,
    SUPERSEDED,
    Node,
    downstream,
    members_of,
)
from .op import Pointer
from .trace import BUFFER, Graph

MAX_BUFFERS = 16  # that one kernel reads
MAX_REPEATED_COST = 12  # per element, of evaluating a value more than once within a kernel
CHEAP_OPS = 5  # so few operations are not worth storing or sharing
GPU_OPERATIONS_PER_BYTE, CPU_OPERATIONS_PER_BYTE = 8, 2  # that take as long as moving it
LARGE = 1 << 16  # elements from which a pass over memory costs more than a few microseconds of planning
GPU_BRIEF_BYTES, CPU_BRIEF_BYTES = 1 << 23, 1 << 16  # written and read back in the time of a launch
LONG_RECIPE, RECORDS_PER_LAUNCH = 3, 4  # launches from which a recipe saves more than fusing a brief input
PLANNING_PER_LAUNCH = 4  # how much longer a routine takes to prepare a launch than to make it
MAX_SIBLINGS, MAX_SEARCHED = 3, 32
PINNED_BYTES = 1 << 22  # a buffer this large is not kept alive just for a much smaller result
MAX_PINNED = 1 << 26  # nor a smaller one, if one such for each pending value would come to this


class ComputeFirst(Exception):
    """The planner's verdict that one node has to be stored before the rest can be fused."""

    def __init__(self, position: int) -> None:
        self.position = position


def is_brief(layout: Layout, device: Device, launches: int = 1) -> bool:
    """Whether a pass over an array takes less time than the host takes over so many launches."""
    return layout.nbytes <= launches * (CPU_BRIEF_BYTES if device.is_cpu else GPU_BRIEF_BYTES)


def check_repetition(graph: Graph, position: int, reads: float, size: int) -> None:
    """Refuse to inline a value that a kernel over `size` elements evaluates `reads` times for each.

    So a cast inlines under a broadcast or a stencil, and `exp(row)` under a matrix does not.
    """
    repeats = reads - graph.entries[position].layout.size / size
    if repeats > 0 and repeats * graph.cost(position) > MAX_REPEATED_COST:
        raise ComputeFirst(position)


def worth_storing(graph: Graph, can_store: bool) -> set[int]:
    """The held values to store now, rather than evaluate yet again. Having a name is not enough.

    A value is stored once evaluating it again has cost more than storing it would: a write, and a read
    as well if this kernel cannot store it in passing. That loses when the next use is the last:
    `t = a*b + c*d; t.min(); t.max()` makes 4 + 5 + 1 passes, where never storing makes 8.

    It is also stored if it is built on work that was evaluated before and has lost its name. That is a
    loop which reads its state each round, and whose graph would otherwise grow.
    """
    stored: set[int] = set()
    history: set[int] = set()
    per_byte = CPU_OPERATIONS_PER_BYTE if graph.device.is_cpu else GPU_OPERATIONS_PER_BYTE
    for position, below in graph.below.items():
        entry = graph.entries[position]
        seen = (entry.state & SEEN) // SEEN_ONCE if entry.is_pending else 0
        has_history = not history.isdisjoint(entry.sources)
        if entry.is_pending and entry.state & HELD and (seen or has_history):
            parts, layout = [graph.entries[p] for p in below], entry.layout
            reads = sum(part.layout.nbytes for part in parts if part.form is None)
            excess = max(reads, graph.cost(position) * layout.size / per_byte) - layout.nbytes
            price = layout.nbytes * (0 if entry.state & SEEN == SEEN else 1 if can_store else 2)
            if seen * excess > price or (has_history and sum(part.is_pending for part in parts) > CHEAP_OPS):
                stored.add(position)
                continue
        if has_history or (seen and not entry.state & HELD):
            history.add(position)
    return stored


def check_buffers(graph: Graph) -> None:
    if graph.arguments.count(BUFFER) > MAX_BUFFERS:
        split(graph, MAX_BUFFERS)


def split(graph: Graph, buffers: int) -> None:
    """Store the largest proper part of the graph that reads at most `buffers` buffers, if there is one."""
    fitting = [
        (len(below), position)
        for position, below in graph.below.items()
        if graph.entries[position].is_pending
        and len(below) < len(graph.entries)
        and sum(graph.entries[p].form is None for p in below) <= buffers
    ]
    if fitting:
        raise ComputeFirst(max(fitting)[1])


def halve(graph: Graph) -> None:
    """Store about half of a graph whose arguments overflow the device's limit."""
    total = len(graph.entries)
    parts = [
        (abs(2 * len(below) - total), position)
        for position, below in graph.below.items()
        if graph.entries[position].is_pending and len(below) < total
    ]
    if parts:
        raise ComputeFirst(min(parts)[1])


def parts(root: Node, earlier: Sequence[Node]) -> list[Node]:
    """Those of some wanted values, listed oldest first, that the kernel for `root` evaluates anyway."""
    work, shape = members_of(root) if earlier else 0, root.layout.shape
    return [n for n in reversed(earlier) if n.bit & work and n.buffer is None and n.layout.shape == shape][
        :MAX_BUFFERS
    ]


def siblings(root: Node, others: Collection[Node]) -> list[Node]:
    """Those of `others` that are finished results and share real work with `root`."""
    if root.weight <= CHEAP_OPS or root.layout.size < LARGE or len(others) > MAX_SEARCHED:
        return []
    found = []
    for node in list(others):
        if (
            node is not root
            and node.buffer is None
            and not node.users
            and node.layout.shape == root.layout.shape
        ):
            shared = members_of(node) & members_of(root)
            if shared.bit_count() >= CHEAP_OPS and not shared & root.bit:
                found.append(node)
    return found[:MAX_SIBLINGS]


def next_cut(nodes: list[Node], limit: int) -> list[Node]:
    """What to compute so that a new node's graph, listed sources first, keeps within its limits."""
    node = nodes[-1]
    earlier = [n for n in nodes[:-1] if n.is_pending]
    buffers = [n for n in nodes if n.buffer is not None]
    if limit == 1 or any(n.state & EXPORTED for n in buffers):
        return [node]
    pinned = sum(n.layout.nbytes for n in buffers if not n.state & HELD)
    if not earlier or (len(earlier) < limit and pinned <= node.context.pool.limit // 8):
        return []
    # The held values with a long nameless past are a loop's state. Cutting at all of them at once lets
    # go of that past, and falls on an iteration boundary, so every round gives the same kernel.
    held = [n for n in list(node.context.pending)[-MAX_SEARCHED:] if n.buffer is None]
    work = members_of(node)
    related = [n for n in held if (members_of(n) & work).bit_count() >= limit // 2]
    state = [n for n in related if _has_nameless_past(n, limit // 2)][: MAX_BUFFERS // 2]
    return [n for n in state if n.shape == state[0].shape] or [
        max(earlier, key=lambda n: members_of(n).bit_count())
    ]


def _has_nameless_past(node: Node, length: int) -> bool:
    past, queue = set(), [node]
    for later in queue:
        for source in later.sources:
            if source.buffer is None and not source.state & HELD and source not in past:
                past.add(source)
                queue.append(source)
        if len(past) >= length:
            return True
    return False


def pinning_readers(node: Node) -> list[Node]:
    """The small results that keep a large, ownerless buffer alive."""
    return [n for n in downstream(node.readers()) if n.is_held and 8 * n.layout.nbytes <= node.layout.nbytes]


def spare_buffers(nodes: list[Node], positions: tuple[int, ...]) -> dict[Node, Buffer]:
    """For outputs such as that of `x += y`: an old buffer that only this kernel reads, at the same index."""
    spare: dict[Node, Buffer] = {}
    for old in nodes:
        if old.buffer is None or old.state & (SUPERSEDED | HELD | EXPORTED) != SUPERSEDED:
            continue
        outputs = [nodes[position] for position in positions]
        heir = next((node for node in outputs if node.layout is old.layout and node not in spare), None)
        if heir and all(
            reader in nodes
            and reads_in_place(reader, old.shape)
            and (reader in outputs or not reader.is_held)
            for reader in downstream(old.readers())
        ):
            old.will_change()
            spare[heir] = old.buffer
    return spare


def reads_in_place(node: Node, shape: tuple[int, ...]) -> bool:
    """Whether a node's element at each index depends only on that index of its sources of this shape."""
    return (
        node.form.kind == ELEMENTWISE
        and node.shape == shape
        and not node.form.op.design
        and not any(isinstance(parameter, Pointer) for parameter in node.form.op.parameters)
    )
