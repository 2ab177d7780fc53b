"""Every reason to stop fusing, and when to store a value rather than evaluate it again.

These choices change speed and memory, never a result.
"""

from ..cl.memory import Buffer
from .node import ELEMENTWISE, EXPORTED, HELD, SEEN, SUPERSEDED, Node, downstream, upstream
from .op import Pointer
from .trace import BUFFER, Graph

MAX_BUFFERS = 16  # that one kernel reads
MAX_REPEATED_COST = 12  # per element, of evaluating a value more than once within a kernel
CHEAP_COST, CHEAP_OPS = 12, 5  # a value within both is evaluated again by every kernel that needs it
LARGE = 1 << 16  # elements from which a pass over memory costs more than a few microseconds of planning
MAX_SIBLINGS = 3
PINNED_BYTES = 1 << 22  # a buffer this large is not kept alive just for a much smaller result


class ComputeFirst(Exception):
    """The planner's verdict that one node has to be stored before the rest can be fused."""

    def __init__(self, position: int) -> None:
        self.position = position


def check_repetition(graph: Graph, position: int, reads: float, size: int) -> None:
    """Refuse to inline a value that a kernel over `size` elements evaluates `reads` times for each.

    So a cast inlines under a broadcast or a stencil, and `exp(row)` under a matrix does not.
    """
    repeats = reads - graph.entries[position].layout.size / size
    if repeats > 0 and repeats * graph.cost(position) > MAX_REPEATED_COST:
        raise ComputeFirst(position)


def worth_storing(graph: Graph) -> set[int]:
    """The held values that this kernel should store, because some of their work is being done again.

    Having a name is not enough, or readable code would run slower than one-liners. This loses when the
    second use is the last: `t = a*b + c; t.min(); t.max()` makes 3 + 4 + 1 passes, where never storing
    makes 6 and storing at once 6.
    """
    stored: set[int] = set()
    repeated: set[int] = set()
    for position, below in graph.below.items():
        entry = graph.entries[position]
        if not entry.is_pending or not (entry.state & SEEN or repeated.intersection(entry.sources)):
            continue
        parts = [graph.entries[p] for p in below]
        cheap = (
            graph.cost(position) <= CHEAP_COST
            and sum(part.is_pending for part in parts) <= CHEAP_OPS
            and sum(part.layout.nbytes for part in parts if part.form is None) <= 1.5 * entry.layout.nbytes
        )
        (stored if entry.state & HELD and not cheap else repeated).add(position)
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


def siblings(root: Node) -> list[Node]:
    """Other results that users hold and that share real work with `root`."""
    if root.weight <= CHEAP_OPS or root.layout.size < LARGE:
        return []
    nodes = upstream([root])
    inside = set(nodes)
    outside = [
        reader
        for node in nodes
        if node.weight >= CHEAP_OPS and node is not root and node.is_pending
        for reader in node.readers()
        if reader not in inside
    ]
    if not outside:
        return []
    after_root = set(downstream([root]))
    return [
        node
        for node in downstream(outside)
        if node.is_held and node.shape == root.shape and node not in after_root and not node.readers()
    ][:MAX_SIBLINGS]


def sharing_work(root: Node, others: list[Node]) -> list[Node]:
    """Those of a few other results that can share operations with `root` in one kernel."""
    alike = [node for node in others[-MAX_SIBLINGS:] if node.buffer is None and node.shape == root.shape]
    work = {node for node in upstream([root]) if node.is_pending} if alike else set()
    return [node for node in alike if not work.isdisjoint(upstream([node]))]


def next_cut(nodes: list[Node], limit: int) -> Node | None:
    """What to compute so that a new node's graph keeps within its limits; None if it does.

    `nodes` is that graph, sources first. A cut at a held node falls on a loop's iteration boundary, so
    every round of the loop gives the same kernel.
    """
    node = nodes[-1]
    pending = [n for n in nodes if n.is_pending]
    buffers = [n for n in nodes if n.buffer is not None]
    if limit == 1 or any(n.state & EXPORTED for n in buffers):
        return node
    if sum(n.layout.nbytes for n in buffers if not n.state & HELD) > node.context.pool.limit // 8:
        return max(pending[:-1], key=lambda n: n.weight, default=None)
    if len(pending) <= limit:
        return None
    late = [n for n in pending[limit // 2 : -1] if n.state & HELD and n.weight >= limit // 2]
    return late[0] if late else max(pending[:-1], key=lambda n: n.weight)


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
            old.context.will_overwrite(old.buffer)
            spare[heir] = old.buffer
    return spare


def reads_in_place(node: Node, shape: tuple[int, ...]) -> bool:
    """Whether a node's element at each index depends only on that index of its sources of this shape."""
    return (
        node.form.kind == ELEMENTWISE
        and node.shape == shape
        and not any(isinstance(parameter, Pointer) for parameter in node.form.op.parameters)
    )
