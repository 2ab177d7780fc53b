"""When pending values are computed although nobody has asked for them yet.

These choices change speed and memory, never a result. For those within one kernel, see codegen/limits.py.
"""

from collections.abc import Collection, Sequence
from itertools import chain, islice

from ..base.options import LOOP_OPS
from ..cl.context import Context
from ..codegen.form import ELEMENTWISE, ROW_REDUCTION, VIEW, VIEW_FORM
from ..codegen.limits import CHEAP_OPS, LARGE, brief_bytes
from ..codegen.plans import upstream
from ..codegen.structure import EXPORTED, SEEN_ONCE
from .node import BIG_BYTES, EXCUSED, OPERATIONS, Node, downstream, operation_bit

MAX_YOUNG, MAX_SURVIVORS = 1024, 32  # values that are not linked: between launches, and through one
# Dropped results are looked for after so many elements' worth of operations. Each counts for some at least.
PATIENCE, LEAST_EFFORT = 1 << 16, 1 << 11
MAX_SEARCHED, MAX_OUTPUTS = 32, 8
MAX_SHARING = 4  # reductions in one pass
MAX_RECENT = 12  # held values that are looked at for work in common
WATCHED_BYTES = 1 << 16  # from which it matters that a buffer has lost its array
# A big buffer is not kept alive just for a much smaller result.
MAX_PINNED = 1 << 26  # nor a smaller one, if one such for each named value would come to this
COUNTING_ERROR = 2  # operations that `members` may miss. Cuts go by a true count, so that they recur exactly
LEAST_REPEATS = 2.5  # of each kind of operation, on average, in a loop
MEMORY_SHARE = 8  # buffers that only one graph keeps alive may take this part of the memory


def _shared(one: Node, other: Node) -> int:
    """Roughly how many operations two graphs have in common."""
    return (one.members & other.members & OPERATIONS).bit_count()


def _can_join(node: Node, root: Node) -> bool:
    return node.is_pending and node.form.kind == ELEMENTWISE and node.layout.shape == root.layout.shape


def parts(root: Node, earlier: Sequence[Node]) -> list[Node]:
    """Those of some wanted values, listed oldest first, that the kernel for `root` evaluates anyway."""
    inside = [n for n in reversed(earlier) if n.bit & root.members and _can_join(n, root)]
    return inside[: 2 * MAX_OUTPUTS] if root.form.kind == ELEMENTWISE else []


def siblings(root: Node, others: Sequence[Node] | None = None) -> list[Node]:
    """The finished results that share real work with `root`: among `others`, or else the held values."""
    if root.members.bit_count() <= CHEAP_OPS or root.form.kind != ELEMENTWISE:
        return []
    found = [
        node
        for node in (held(root.context, MAX_SEARCHED) if others is None else others)
        if not node.is_read
        and not node.members & root.bit
        and _can_join(node, root)
        and _shared(node, root) > CHEAP_OPS
    ]
    return found[: MAX_OUTPUTS - 1]


def waiting_reductions(context: Context) -> list[Node]:
    return [n for link in context.reductions if (n := link()) and n.form and (n.is_read or n.is_held)]


def _reads_alike(earlier: Sequence[Node], later: Node) -> bool:
    """Whether a reduction reads a buffer that others do, and none of their results."""
    below = {*upstream([later])}
    return below.isdisjoint(earlier) and any(n.form is None and n in below for n in upstream(earlier))


def can_share_pass(earlier: Sequence[Node], later: Node) -> bool:
    """As in `x.min(), x.max()`. They give up their epilogues, so a pass must cost more than a launch."""
    return (
        later.sources[0].layout.nbytes > brief_bytes(later.context.device)
        and len(earlier) < MAX_SHARING
        and later.form.joins is not None
        and later.form.joins([*earlier, later])
        and _reads_alike(earlier, later)
    )


def row_siblings(root: Node) -> list[Node]:
    """The held row reductions that can share the pass of one that is wanted by itself."""
    found: list[Node] = []
    for node in held(root.context, MAX_RECENT):
        if node is not root and node.form.kind == ROW_REDUCTION and node.layout.shape == root.layout.shape:
            is_alike = node.sources[0].layout is root.sources[0].layout
            if is_alike and _reads_alike([root, *found], node) and _reads_alike([node], root):
                found.append(node)
    return found[: MAX_SHARING - 1]


def keep_if_wanted_again(context: Context, launched: Collection[Node]) -> None:
    """Have a costly reduction stored if values that are about to be launched read it, and held ones too."""
    for node in waiting_reductions(context):
        is_costly = not node.state and node.sources[0].layout.size + node.layout.size >= LARGE
        if is_costly and any(n.members & node.bit for n in launched):
            others = (n for n in held(context, MAX_SEARCHED) if n not in launched)
            node.state = SEEN_ONCE * any(n.members & node.bit for n in others)


def with_epilogue(reduction: Node, later: Node) -> Node:
    """What a reduction's kernel should go on to compute, now that a later reduction makes it run."""
    size, bit = reduction.layout.size, reduction.bit
    node: Node | None = later
    while node is not None and node is not reduction:
        if node is not later and node.form.kind == ELEMENTWISE and node.layout.size == size:
            return node
        node = next((source for source in node.sources if source.members & bit and source.form), None)
    for node in held(reduction.context, MAX_SEARCHED):
        # A value that is built on the reduction, and is no larger, such as a running total.
        if node.members & bit and node.layout.size == size:
            return node if node.form.kind == ELEMENTWISE else reduction
    return reduction


def still_wanted(dropped: Node) -> list[Node]:
    """The nameless parts of a dropped result that other work reads too. Storing them ends their past.

    Otherwise `b = b + 1; c = b + a` would evaluate an ever longer chain for each `c`.
    """
    return [
        source
        for source in dropped.sources
        if source.is_pending
        and source.members.bit_count() > CHEAP_OPS
        and _can_join(source, dropped)
        and not source.is_held
        and any(node.members & source.bit for node in held(dropped.context, MAX_RECENT))
    ]


def is_worth_freeing(node: Node) -> bool:
    nbytes = node.layout.nbytes
    return nbytes >= BIG_BYTES or nbytes * len(node.context.named) >= MAX_PINNED


def pinning_readers(node: Node) -> list[Node]:
    """The small results that keep a large, ownerless buffer alive."""
    # A selection by a mask has no length yet, and may be the very node whose launch is asking.
    held = [n for n in downstream(node.readers()) if n.is_held and n.layout.size]
    return [n for n in held if 8 * n.layout.nbytes <= node.layout.nbytes]


def next_cuts(node: Node, limit: int) -> list[list[Node]]:
    """What to compute, group by group, so that a new node's graph keeps within its limits.

    A loop is cut early, at the variables that it carries: that lets go of their past, and gives the same
    kernels every round. A formula is left to grow up to `limit`, since most of its named values will die.
    """
    if limit == 1:
        return [[node]]
    nodes = upstream([node])
    recount(nodes)
    buffers = [n for n in nodes if n.form is None]
    if any(n.state & EXPORTED for n in buffers):
        return [[node]]
    earlier = [n for n in nodes[:-1] if n.is_pending]
    pinned = sum(n.layout.nbytes for n in buffers if not n.is_held)
    is_over = len(earlier) >= limit or pinned > node.context.pool.limit // MEMORY_SHARE
    if not earlier or not (is_over or len(earlier) + 1 + COUNTING_ERROR >= LOOP_OPS):
        return []
    least_past = max(min(limit, LOOP_OPS) // 2, 2)
    # A lasting tape is planned once, so there a loop that only works element by element need not recur.
    may_unroll = node.context.is_lasting and all(n.form.kind == ELEMENTWISE for n in earlier)
    may_unroll = may_unroll and not any(n.form is VIEW_FORM and n.sources[0].form for n in nodes)
    if (is_over or (not may_unroll and _repeats(earlier))) and any(
        n.is_held and _has_nameless_past(n, least_past) for n in earlier
    ):
        is_due = is_over or len(earlier) >= LOOP_OPS
        state = reversed(held(node.context)) if is_due else ()
        return _grouped([n for n in state if _has_nameless_past(n, least_past // 2)])
    if is_over:
        return [[max(earlier, key=lambda n: _shared(n, n))]]
    for member in (node, *earlier):
        member.members |= EXCUSED
    return []


def _repeats(nodes: list[Node]) -> bool:
    kinds = {(node.form, *[source.form for source in node.sources]) for node in nodes}
    return LEAST_REPEATS * len(kinds) <= len(nodes)


def held(context: Context, most: int | None = None) -> list[Node]:
    """The pending values that arrays hold, newest first."""
    known = chain(reversed(context.young), reversed(context.named))
    found = [*islice((n for n in known if n.form and n.holder() is not None and n.form.kind < VIEW), most)]
    if context.named and found:  # which are linked is partly chance, and must not change any kernel
        now = operation_bit().bit_length()
        found.sort(key=lambda node: (now - node.bit.bit_length()) % OPERATIONS.bit_count())
    return found


def recount(nodes: Sequence[Node]) -> None:
    """Drop the bits of work that has been done. Sources are listed first."""
    for node in nodes:
        if node.form is not None:
            members = node.bit
            for source in node.sources:
                members |= source.members
            node.members = members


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
