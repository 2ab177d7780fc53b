"""When part of a graph is stored rather than fused into a kernel. This changes speed, never a result."""

from ..cl.device import Device
from .structure import BUFFER, HELD, SEEN, SEEN_ONCE, Graph

MAX_BUFFERS = 40  # that one kernel reads
MAX_REPEATED_COST = 12  # per element, of evaluating a value more than once within a kernel
CHEAP_OPS = 5  # so few operations are not worth storing or sharing
GPU_OPERATIONS_PER_BYTE, CPU_OPERATIONS_PER_BYTE = 8, 2  # that take as long as moving it
LARGE = 1 << 16  # elements from which a pass over memory costs more than a few microseconds of planning
GPU_SMALL = 1 << 18  # elements that a GPU takes in about the time of a launch, however it reads them
GPU_BRIEF_BYTES, CPU_BRIEF_BYTES = 1 << 23, 1 << 16  # written and read back in the time of a launch
CPU_STORABLE_BYTES = 1 << 20  # written to the cache


class ComputeFirst(Exception):
    """The planner's verdict that one entry has to be stored before the rest can be fused."""

    def __init__(self, position: int) -> None:
        self.position = position


def brief_bytes(device: Device) -> int:
    """The size of an array that the device passes over in the time that the host takes over a launch."""
    return CPU_BRIEF_BYTES if device.is_cpu else GPU_BRIEF_BYTES


def check_repetition(graph: Graph, position: int, reads: float, size: int) -> None:
    """Refuse to inline a value that a kernel over `size` elements evaluates `reads` times for each.

    So a cast inlines under a broadcast or a stencil, and `exp(row)` under a matrix does not.
    """
    own = graph.entries[position].layout.size
    if reads == 1 and own >= size:
        return
    cost = graph.cost(position)
    if cost * reads > MAX_REPEATED_COST and (reads * size - own) * cost > MAX_REPEATED_COST * size:
        raise ComputeFirst(position)


def worth_storing(graph: Graph, can_store: bool) -> set[int]:
    """The held values to store now, rather than evaluate yet again. Having a name is not enough.

    A value is stored once evaluating it again has cost more than storing it would: a write, and a read
    as well if this kernel cannot store it in passing. That loses when the next use is the last:
    `t = a*b + c*d; t.min(); t.max()` makes 4 + 5 + 1 passes, where never storing makes 8.

    It is also stored if it is built on work that was evaluated before and has lost its name. That is a
    loop which reads its state each round, and whose graph would otherwise grow.

    A small value is stored sooner, if that takes no launch. It costs next to nothing, and each statement of a
    program then gives the same short kernel every round, which saves builds.
    """
    stored: set[int] = set()
    history: set[int] = set()
    storable = CPU_STORABLE_BYTES if graph.device.is_cpu else GPU_BRIEF_BYTES
    per_byte = CPU_OPERATIONS_PER_BYTE if graph.device.is_cpu else GPU_OPERATIONS_PER_BYTE
    for position, entry in enumerate(graph.entries):
        seen = (entry.state & SEEN) // SEEN_ONCE if entry.is_pending else 0
        has_history = not history.isdisjoint(entry.sources)
        if entry.is_pending and entry.state & HELD and not entry.form.design:
            parts, layout = [graph.entries[p] for p in graph.below[position]], entry.layout
            is_cheap = sum(part.is_pending for part in parts) <= CHEAP_OPS
            reads = sum(part.layout.nbytes for part in parts if part.form is None)
            if not is_cheap and (has_history or (can_store and layout.nbytes <= storable)):
                stored.add(position)
                continue
            if seen:
                excess = max(reads, graph.cost(position) * layout.size / per_byte) - layout.nbytes
                price = layout.nbytes * (0 if entry.state & SEEN == SEEN else 1 if can_store else 2)
                if seen * excess > price or (can_store and excess >= 0 and layout.nbytes <= storable):
                    stored.add(position)
                    continue
        if has_history or (seen and not entry.state & HELD):
            history.add(position)
    return stored


def check_buffers(graph: Graph) -> None:
    """Store the largest proper part of the graph that reads few enough buffers, if the whole does not."""
    if graph.arguments.count(BUFFER) <= MAX_BUFFERS:
        return
    fitting = [
        (size, position)
        for size, position in _proper_parts(graph)
        if sum(graph.entries[p].form is None for p in graph.below[position]) <= MAX_BUFFERS
    ]
    if fitting:
        raise ComputeFirst(max(fitting)[1])


def halve(graph: Graph) -> None:
    """Store about half of a graph whose arguments overflow the device's limit."""
    if parts := [(abs(2 * size - len(graph.entries)), position) for size, position in _proper_parts(graph)]:
        raise ComputeFirst(min(parts)[1])


def _proper_parts(graph: Graph) -> list[tuple[int, int]]:
    """The size and position of each pending entry that does not read all the others."""
    return [
        (len(below), position)
        for position, below in graph.below.items()
        if graph.entries[position].is_pending and len(below) < len(graph.entries)
    ]
