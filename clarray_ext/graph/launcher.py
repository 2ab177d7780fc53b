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
from .node import HELD, SEEN, SEEN_ONCE, Node
from .trace import Graph, trace

Skeleton: TypeAlias = Callable[..., Design]

MAX_PLANS = 4096
USES_BEFORE_MATCHER = 4  # making one costs a fraction of what the plan did
MAX_LIKELY = 8  # plans to try for one kind of call before tracing


def _plan(
    context: Context, skeleton: Skeleton, settings: tuple[Any, ...], roots: Sequence[Node]
) -> tuple[Any, list[Node], list[Any]]:
    """The plan, or else the position of a node to compute first; then the nodes and the arguments."""
    call = skeleton, settings, roots[0].form or roots[0].layout if roots else None
    likely = context.likely_plans.get(call, ())
    for plan in likely:
        if found := plan.matcher(roots):
            return plan, found[0], found[1]
    tokens = [skeleton, settings, len(roots)]
    nodes, arguments = trace(tokens, roots)
    key = tuple(tokens)
    plan = context.plans.get(key)
    if type(plan) is Plan:
        plan.uses += 1
        if plan.uses >= USES_BEFORE_MATCHER:
            plan.matcher = plan.matcher or make_matcher(
                Graph(key[3:], len(roots), context.device), plan.outputs
            )
            _remember(context.likely_plans, call, (plan, *likely[: MAX_LIKELY - 1]))
    elif plan is None:
        graph = Graph(key[3:], len(roots), context.device)
        try:
            policy.check_buffers(graph)
            plan = Plan(context, graph, skeleton(graph, *settings))
        except policy.ComputeFirst as verdict:
            plan = verdict.position
        _remember(context.plans, key, plan)
    return plan, nodes, arguments


def _remember(table: dict[Any, Any], key: Any, value: Any) -> None:
    if len(table) >= MAX_PLANS:
        del table[next(iter(table))]
    table[key] = value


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
    for number in reversed(range(len(nodes))):
        node = nodes[number]
        if node.buffer is not None:
            continue
        with node.context.lock:
            if node.buffer is None:
                parts = policy.parts(node, nodes[max(number - policy.MAX_SEARCHED, 0) : number])
                compute_together([node, *parts, *policy.siblings(node, node.context.pending)])


def compute_together(roots: list[Node]) -> None:
    """Compute pending nodes of one shape, in one kernel if the limits allow. The caller holds the lock."""
    context = roots[0].context
    if not roots[0].layout.size:
        for root in roots:
            root.settle(context.allocate(0))
        return
    plan, nodes, arguments = _plan(context, design_compute, (), roots)
    while type(plan) is not Plan:
        compute_together([nodes[plan]])
        roots = [root for root in roots if root.buffer is None]
        if not roots:
            return
        plan, nodes, arguments = _plan(context, design_compute, (), roots)
    spare = plan.may_reuse and policy.spare_buffers(nodes, plan.outputs)
    if spare or len(plan.outputs) > 1:
        _launch_into(plan, nodes, arguments, spare or {})
    else:
        node = nodes[0]
        arguments.append(buffer := context.allocate(node.layout.nbytes))
        context.launch(plan, arguments + plan.sizes)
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
            elif node.users and (
                node.layout.nbytes >= policy.PINNED_BYTES
                or node.layout.nbytes * len(context.pending) >= policy.MAX_PINNED
            ):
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


def assign(targets: Sequence[Node], values: Sequence[Node]) -> None:
    """Write values through views of computed nodes, in one kernel, with no regard for readers or overlap."""
    launch(targets[0].context, design_assign, (), (*values, *targets))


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
