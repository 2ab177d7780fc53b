"""When pending values are computed although nobody has asked for them yet.

These choices change speed and memory, never a result. For those within one kernel, see codegen/limits.py.
"""

from collections.abc import Collection, Sequence
from itertools import islice

from ..base.options import LOOP_OPS
from ..codegen import limits
from ..codegen.form import ELEMENTWISE
from ..codegen.limits import CHEAP_OPS
from ..codegen.plans import upstream
from ..codegen.structure import EXPORTED
from .node import EXCUSES, FIRST_MEMORY_BIT, Node, downstream, operation_bits

MAX_YOUNG = 1024
# Dropped results are looked for after so many elements' worth of operations. Each counts for some at least.
PATIENCE, LEAST_EFFORT = 1 << 16, 1 << 11
MAX_SIBLINGS, MAX_SEARCHED, MAX_OUTPUTS = 3, 32, 8
MAX_SUSPECTS = 12  # recent named values that are looked at for the state of a loop
WATCHED_BYTES = 1 << 16  # from which it matters that a buffer has lost its array
PINNED_BYTES = 1 << 22  # a buffer this large is not kept alive just for a much smaller result
MAX_PINNED = 1 << 26  # nor a smaller one, if one such for each named value would come to this
MEMORY_SHARE = 8  # buffers that only one graph keeps alive may take this part of the memory


def _shared(one: Node, other: Node) -> int:
    """Roughly how many operations two graphs have in common."""
    return (one.members & other.members & (1 << FIRST_MEMORY_BIT) - 1).bit_count()


def _can_join(node: Node, root: Node) -> bool:
    return node.is_pending and node.form.kind == ELEMENTWISE and node.layout.shape == root.layout.shape


def parts(root: Node, earlier: Sequence[Node]) -> list[Node]:
    """Those of some wanted values, listed oldest first, that the kernel for `root` evaluates anyway."""
    inside = [n for n in reversed(earlier) if n.members & root.members == n.members and _can_join(n, root)]
    return inside[: 2 * MAX_OUTPUTS] if root.form.kind == ELEMENTWISE else []


def siblings(root: Node, others: Collection[Node]) -> list[Node]:
    """Those of `others` that are finished results and share real work with `root`."""
    if root.members.bit_count() <= CHEAP_OPS or len(others) > MAX_SEARCHED or root.layout.size < limits.LARGE:
        return []
    found = [
        node
        for node in others
        if not node.is_read
        and _can_join(node, root)
        and CHEAP_OPS <= _shared(node, root) < _shared(root, root)
    ]
    return found[:MAX_SIBLINGS] if root.form.kind == ELEMENTWISE else []


def still_wanted(dropped: Node) -> list[Node]:
    """The nameless parts of a dropped result that other work reads too. Storing them ends their past.

    Otherwise `b = b + 1; c = b + a` would evaluate an ever longer chain for each `c`.
    """
    return [
        source
        for source in dropped.sources
        if source.state
        and source.members.bit_count() > CHEAP_OPS
        and _can_join(source, dropped)
        and not source.is_held
        and any(reader is not dropped for reader in source.readers())
    ]


def is_worth_freeing(node: Node) -> bool:
    nbytes = node.layout.nbytes
    return nbytes >= PINNED_BYTES or nbytes * len(node.context.named) >= MAX_PINNED


def pinning_readers(node: Node) -> list[Node]:
    """The small results that keep a large, ownerless buffer alive."""
    return [n for n in downstream(node.readers()) if n.is_held and 8 * n.layout.nbytes <= node.layout.nbytes]


def next_cuts(node: Node, limit: int) -> list[list[Node]]:
    """What to compute, group by group, so that a new node's graph keeps within its limits.

    A loop is cut early, at the variables that it carries: that lets go of their past, and gives the same
    kernels every round. A formula is left to grow up to `limit`, since most of its named values will die.
    """
    if limit == 1:
        return [[node]]
    excuses, nodes = node.members & EXCUSES, []
    is_over = False
    if not excuses or node.members >> FIRST_MEMORY_BIT or node.members.bit_count() > limit:
        nodes = upstream([node])
        buffers = [n for n in nodes if n.form is None]
        if any(n.state & EXPORTED for n in buffers):
            return [[node]]
        earlier = [n for n in nodes[:-1] if n.is_pending]
        pinned = sum(n.layout.nbytes for n in buffers if not n.is_held)
        is_over = bool(earlier) and (
            len(earlier) >= limit or pinned > node.context.pool.limit // MEMORY_SHARE
        )
        if len(earlier) + CHEAP_OPS < _shared(node, node) or (not is_over and limit < LOOP_OPS):
            _recount(nodes)
        if not is_over and len(earlier) + CHEAP_OPS < LOOP_OPS << excuses.bit_count():
            return []
    least_past = max(min(limit, LOOP_OPS) // 2, 2)
    recent = _held(node, None if is_over else MAX_SUSPECTS)
    if any(_shared(n, node) >= least_past and _has_nameless_past(n, least_past) for n in recent):
        return _grouped([n for n in reversed(_held(node)) if _has_nameless_past(n, least_past // 2)])
    if is_over:
        return [[max(earlier, key=lambda n: _shared(n, n))]]
    for member in (node, *nodes, *recent):
        member.members |= (excuses << 1 | 1) & EXCUSES if member.is_pending else 0
    return []


def _held(node: Node, most: int | None = None) -> list[Node]:
    """The pending values that arrays hold in a node's context, newest first."""
    known = (*node.context.named, *node.context.young)
    return [*islice((n for n in reversed(known) if n.holder() is not None and n.is_pending), most)]


def _recount(nodes: list[Node]) -> None:
    for node in nodes:
        if node.form is not None:
            node.members = next(operation_bits) if node.is_pending else 0
            for source in node.sources:
                node.members |= source.members


def _has_nameless_past(node: Node, length: int) -> bool:
    past, queue = set(), [node]
    for later in queue:
        for source in later.sources:
            if source.form is not None and source.holder() is None and source not in past:
                past.add(source)
                queue.append(source)
        if len(past) >= length:
            return True
    return False


def _grouped(state: list[Node]) -> list[list[Node]]:
    """Values that do much of their work in common share a kernel."""
    groups: list[list[Node]] = []
    for node in state:
        for group in groups:
            is_kin = 4 * _shared(node, group[-1]) >= _shared(node, node)
            if (
                len(group) < MAX_OUTPUTS
                and is_kin
                and _can_join(node, group[0])
                and _can_join(group[0], node)
            ):
                group.append(node)
                break
        else:
            groups.append([node])
    return groups
