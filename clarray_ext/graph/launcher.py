"""Launches skeletons on graphs, through the cache of plans."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ..cl.context import Context
from ..cl.rehearsal import Rehearsal
from ..errors import BuildError
from . import policy
from .design import Design, Plan
from .map import design_assign, design_compute
from .node import SEEN, Node, upstream
from .trace import Graph, trace

Skeleton: TypeAlias = Callable[..., Design]

MAX_PLANS = 4096


def _plan(
    context: Context, skeleton: Skeleton, settings: tuple[Any, ...], roots: Sequence[Node]
) -> tuple[Any, list[Node], list[Any]]:
    """The plan, or else the position of a node to compute first; then the nodes and the arguments."""
    tokens = [skeleton, settings, len(roots)]
    nodes, arguments = trace(tokens, roots)
    key = tuple(tokens)
    plan = context.plans.get(key)
    if plan is None:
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
        for root in roots:
            if root.context is not context:
                raise mixed_contexts(context, root.context)
        while True:
            plan, nodes, arguments = _plan(context, skeleton, settings, roots)
            if type(plan) is Plan:
                break
            compute_together([nodes[plan]])
        context.launch(plan, [*arguments, *parameters, *plan.sizes], [])
        for position in plan.seen:
            nodes[position].state |= SEEN


def compute(node: Node) -> None:
    """Give a pending node its buffer. Results that share its work may get theirs in the same kernel."""
    with node.context.lock:
        if node.buffer is None:
            large = node.layout.size >= policy.LARGE
            compute_together([node, *policy.siblings(node, upstream([node]))] if large else [node])


def compute_all(nodes: Sequence[Node]) -> None:
    """Compute nodes that are listed oldest first, in one kernel where one is part of another."""
    wanted = set(nodes)
    for node in reversed(nodes):
        with node.context.lock:
            if node.buffer is None:
                parts = [
                    n for n in upstream([node]) if n in wanted and n.is_pending and n.shape == node.shape
                ]
                compute_together(parts[::-1][: policy.MAX_BUFFERS])


def compute_together(roots: list[Node]) -> None:
    """Compute pending nodes of one shape, in one kernel if the limits allow. The caller holds the lock."""
    context = roots[0].context
    while True:
        if not roots[0].layout.size:
            for root in roots:
                root.settle(context.allocate(0))
            return
        plan, nodes, arguments = _plan(context, design_compute, (), roots)
        if type(plan) is Plan:
            break
        compute_together([nodes[plan]])
        roots = [root for root in roots if root.buffer is None]
        if not roots:
            return
    outputs = [nodes[position] for position in plan.outputs]
    spare = policy.spare_buffers(nodes, outputs) if plan.nbytes >= policy.LARGE else {}
    for node in spare:
        context.will_overwrite(spare[node])
    buffers = [spare.get(node) or context.allocate(node.layout.nbytes) for node in outputs]
    receipt: list[Any] = []
    try:
        context.launch(plan, [*arguments, *buffers, *plan.sizes], receipt)
        for node, buffer in zip(outputs, buffers):  # noqa: B905 (the keyword would triple the call's cost)
            node.settle(buffer)
    except BaseException:
        # A kernel that overwrites its input must not run twice, even after an interrupt.
        for node, buffer in zip(outputs, buffers, strict=True) if receipt else ():
            node.settle(buffer)
        raise
    for position in plan.seen:
        nodes[position].state |= SEEN


def launch_dropped(context: Context) -> None:
    """Deal with the values that users have let go of since the last call.

    Work may be merged but is never skipped, or `%timeit a * b` would time the recording alone.
    """
    with context.lock:
        while context.dropped:
            node = context.dropped.pop()
            try:
                if node.buffer is None:
                    compute_together([node])
                else:
                    compute_all(policy.pinning_readers(node))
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
