"""Launches skeletons on graphs, through the cache of plans."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ..cl.context import Context
from ..cl.memory import Buffer
from ..cl.rehearsal import Rehearsal
from ..errors import BuildError
from . import policy
from .design import Design, Plan
from .map import design_assign, design_compute
from .matcher import make_matcher
from .node import HELD, SEEN, SEEN_ONCE, Node, members_of
from .trace import Graph, trace

Skeleton: TypeAlias = Callable[..., Design]

MAX_PLANS = 4096
USES_BEFORE_MATCHER = 200  # by when tracing has cost as much as making one


def _plan(
    context: Context, skeleton: Skeleton, settings: tuple[Any, ...], roots: Sequence[Node]
) -> tuple[Any, list[Node], list[Any]]:
    """The plan, or else the position of a node to compute first; then the nodes and the arguments."""
    tokens = [skeleton, settings, len(roots)]
    nodes, arguments = trace(tokens, roots)
    key = tuple(tokens)
    plan = context.plans.get(key)
    if type(plan) is Plan and skeleton is design_compute and len(roots) == len(plan.outputs) == 1:
        _note_use(context, plan, key, roots[0])
    elif plan is None:
        graph = Graph(key[3:], len(roots), context.device)
        try:
            policy.check_buffers(graph)
            plan = Plan(context, graph, skeleton(graph, *settings))
        except policy.ComputeFirst as verdict:
            plan = verdict.position
        if len(context.plans) >= MAX_PLANS:
            del context.plans[next(iter(context.plans))]
        context.plans[key] = plan
    return plan, nodes, arguments


def _note_use(context: Context, plan: Plan, key: tuple[Any, ...], root: Node) -> None:
    """Give a plan that is used often a matcher, and try that first for the next root of this form."""
    plan.uses += 1
    if plan.uses >= USES_BEFORE_MATCHER:
        plan.matcher = plan.matcher or make_matcher(Graph(key[3:], 1, context.device))
        if len(context.likely_plans) >= MAX_PLANS:
            context.likely_plans.clear()
        context.likely_plans[root.form] = plan


def launch(
    context: Context,
    skeleton: Skeleton,
    settings: tuple[Any, ...],
    roots: Sequence[Node],
    parameters: Sequence[Any] = (),
) -> None:
    """Run the kernel that `skeleton(graph, *settings)` designs, with the roots' pending work fused in.

    The design is cached, so it must depend on nothing but the graph and the hashable `settings`.
    `parameters` are the values of the design's own parameters. No root may be empty.
    """
    with context.lock:
        if context.dropped:
            note_releases(context)
        for root in roots:
            if root.context is not context:
                raise mixed_contexts(context, root.context)
        while True:
            plan, nodes, arguments = _plan(context, skeleton, settings, roots)
            if type(plan) is Plan:
                break
            compute_together([nodes[plan]])
        context.launch(plan, [*arguments, *parameters, *plan.sizes])
        for position in plan.seen:
            nodes[position].state += SEEN_ONCE


def compute(node: Node) -> None:
    """Give a pending node its buffer. Results that share its work may get theirs in the same kernel."""
    if node.buffer is None:
        with node.context.lock:
            if node.context.dropped:
                note_releases(node.context)
            if node.buffer is None:
                compute_together([node, *policy.siblings(node, node.context.pending)])


def compute_all(nodes: Sequence[Node]) -> None:
    """Compute nodes that are listed oldest first, in one kernel where they share work."""
    wanted, age = {id(node): node for node in nodes}, {node: n for n, node in enumerate(nodes)}
    for node in reversed(nodes):
        with node.context.lock:
            if node.buffer is None:
                inside = (
                    [wanted[token] for token in wanted.keys() & members_of(node)] if len(nodes) > 1 else []
                )
                parts = [n for n in inside if n is not node and n.buffer is None and n.shape == node.shape]
                parts.sort(key=age.__getitem__, reverse=True)  # so that the kernel is the same each time
                siblings = policy.siblings(node, node.context.pending)
                compute_together([node, *parts[: policy.MAX_BUFFERS], *siblings])


def compute_together(roots: list[Node]) -> None:
    """Compute pending nodes of one shape, in one kernel if the limits allow. The caller holds the lock."""
    root = roots[0]
    context = root.context
    plan: Any = context.likely_plans.get(root.form)
    if plan is not None and len(roots) == 1 and (found := plan.matcher(root)):
        nodes, arguments = found
    elif not root.layout.size:
        for root in roots:
            root.settle(context.allocate(0))
        return
    else:
        plan, nodes, arguments = _plan(context, design_compute, (), roots)
        while type(plan) is not Plan:
            compute_together([nodes[plan]])
            roots = [root for root in roots if root.buffer is None]
            if not roots:
                return
            plan, nodes, arguments = _plan(context, design_compute, (), roots)
    spare = plan.nbytes >= policy.LARGE and policy.spare_buffers(nodes, plan.outputs)
    if spare or len(plan.outputs) > 1:
        _launch_into(plan, nodes, arguments, spare or {})
    else:
        node = nodes[0]
        buffer = context.allocate(node.layout.nbytes)
        context.launch(plan, (*arguments, buffer, *plan.sizes))
        node.settle(buffer)
    for position in plan.seen:
        nodes[position].state += SEEN_ONCE


def _launch_into(plan: Plan, nodes: list[Node], arguments: list[Any], spare: dict[Node, Buffer]) -> None:
    context, outputs = nodes[0].context, [nodes[position] for position in plan.outputs]
    buffers = {node: spare.get(node) or context.allocate(node.layout.nbytes) for node in outputs}
    receipt: list[Any] = []
    try:
        context.launch(plan, (*arguments, *buffers.values(), *plan.sizes), receipt)
        for node, buffer in buffers.items():
            node.settle(buffer)
    except BaseException:
        # A kernel that overwrites its input must not run twice, even after an interrupt.
        for node, buffer in buffers.items() if receipt else ():
            node.settle(buffer)
        raise


def _release(context: Context) -> list[Node]:
    """Empty `context.dropped`. Returns the values in it that call for a launch."""
    dropped, found = context.dropped, []
    while dropped:
        entry = dropped.pop()
        if type(entry) is Node:
            found.append(entry)
        elif (node := entry.node()) is not None and node.claim is entry:
            node.claim = None
            node.state &= ~HELD
            if node.buffer is None:
                context.pending.pop(node, None)
                if not node.users and not node.state & SEEN:
                    found.append(node)
            elif node.layout.nbytes >= policy.PINNED_BYTES:
                found.append(node)
    return found


def note_releases(context: Context) -> None:
    """Bring up to date which values are held, and launch nothing. The caller holds the lock."""
    context.dropped.extend(_release(context))


def launch_dropped(context: Context) -> None:
    """Deal with the values that users have let go of since the last call.

    Work may be merged but is never skipped, or `%timeit a * b` would time the recording alone.
    """
    if not context.dropped:
        return
    with context.lock:
        found = _release(context)
        while found:
            node = found.pop()
            try:
                if node.buffer is not None:
                    compute_all(policy.pinning_readers(node))
                elif not node.state & HELD and not node.users:
                    compute_together([node, *policy.siblings(node, found)] if found else [node])
            except (MemoryError, BuildError):
                continue  # nobody is waiting for this result, and the caller asked for something else


def assign(target: Node, value: Node) -> None:
    """Write `value` through a view of a computed node, with no regard for readers or overlap."""
    launch(target.context, design_assign, (), (value, target))


def mixed_contexts(one: Context, other: Context) -> ValueError:
    if isinstance(one, Rehearsal) or isinstance(other, Rehearsal):
        return ValueError(
            "a function that is being configured shares no device arrays with the code around it: "
            "pass each as an argument, with a Spec of its own, and return the results"
        )
    return ValueError(
        f"the operands belong to different contexts, on {one.device} and on {other.device}: "
        "move one with x.to_device(other.device)"
    )
