"""Computes nodes, and launches skeletons on them."""

from collections.abc import Collection, Sequence
from typing import Any

from ..base.errors import BuildError
from ..base.layout import Layout
from ..cl.context import Context
from ..cl.memory import Buffer
from ..cl.programs import Job
from ..codegen.design import Plan
from ..codegen.form import OPAQUE, ROW_REDUCTION
from ..codegen.map import design_assign, design_compute
from ..codegen.plans import Skeleton, bind, upstream
from . import policy
from .liveness import has_dropped, take_stock
from .node import Node, computed, downstream


def launch(
    context: Context,
    skeleton: Skeleton,
    settings: tuple[Any, ...],
    roots: Sequence[Node],
    parameters: Sequence[Any] = (),
) -> None:
    """Run the kernel that `skeleton(graph, *settings)` designs, with the roots' pending work fused in.

    The design is traced and cached, so it must depend on nothing but the graph and the hashable `settings`.
    Integers and layouts in tuples there may vary at no cost. `parameters` are the values of the design's
    own parameters. No root may be empty.
    """
    with context.lock:
        for root in roots:
            if root.context is not context:
                raise mixed_contexts(context, root.context)
            root.is_read = True
        catch_up(context)
        plan, nodes, arguments, job = bind(context, skeleton, settings, roots)
        while type(plan) is int:
            compute_together([nodes[plan]])
            plan, nodes, arguments, job = bind(context, skeleton, settings, roots)
        if plan is not None:
            arguments += parameters
            run(plan, nodes, arguments, job)


def run(plan: Plan, nodes: Sequence[Node], arguments: list[Any], job: Job, may_take: bool = False) -> None:
    """Launch a bound plan, and give its outputs their buffers. With `may_take`, those may be its inputs'."""
    context = nodes[0].context
    taken = _spare_buffers(plan, nodes) if may_take and plan.spare else None
    if plan.uses_board:
        arguments.append(context.board)
    for position in plan.outputs:
        arguments.append((taken and taken.get(position)) or context.allocate(nodes[position].layout.nbytes))
    accepted = context.kernels.accepted
    try:
        context.kernels.launch(plan.kernel, arguments, job)
        if plan.has_results:
            _note_results(plan, nodes, arguments)
    except BaseException:
        if context.kernels.accepted != accepted:  # a kernel that overwrites its input must not run twice
            _note_results(plan, nodes, arguments)
        raise


def _note_results(plan: Plan, nodes: Sequence[Node], arguments: list[Any]) -> None:
    place = -len(plan.outputs)
    for position in plan.outputs:
        nodes[position].settle(arguments[place])
        place += 1
    for position, state in plan.seen:
        if nodes[position].form is not None:
            nodes[position].state = state
    if plan.reduces:
        nodes[0].context.reductions = []


def _spare_buffers(plan: Plan, nodes: Sequence[Node]) -> dict[int, Buffer]:
    """By output, the old buffers that no value will read once the kernel has run."""
    outputs, spare = [nodes[position] for position in plan.outputs], {}
    for heir, position in plan.spare:
        old = nodes[position]
        readers = downstream(old.readers()) + [n for n in old.context.young if n.members & old.bit and n.form]
        if not old.is_held and all(r in outputs or (r in nodes and not r.is_held) for r in readers):
            old.will_change()
            spare[heir] = old.buffer
    return spare


def compute(node: Node) -> None:
    """Give a pending node its buffer. Results that share its work may get theirs in the same kernel."""
    if node.form is not None:
        context = node.context
        with context.lock:
            node.is_read = True
            catch_up(context, (node,))
            if node.form is not None:
                compute_together([node, *policy.siblings(node)], may_take=True)
                if node in context.young:
                    context.young.remove(node)  # or its buffer would outlive its array


def compute_all(nodes: Sequence[Node]) -> None:
    """Compute nodes that are listed oldest first, in one kernel where they share work."""
    for number in reversed(range(len(nodes))):
        node = nodes[number]
        with node.context.lock:
            if node.form is not None:
                parts = policy.parts(node, nodes[max(number - policy.MAX_SEARCHED, 0) : number])
                compute_together([node, *parts, *policy.siblings(node)])


def compute_together(roots: list[Node], may_take: bool = False) -> None:
    """Compute pending nodes of one shape, in one kernel if the limits allow. The caller holds the lock.

    `may_take` promises that every other value that is still wanted is young or linked.
    """
    context = roots[0].context
    if len(context.reductions) > 1 and not (roots := _after_shared_pass(roots)):
        return
    if roots[0].form.kind == ROW_REDUCTION and len(roots) == 1:
        roots = [roots[0], *policy.row_siblings(roots[0])]
    if roots[0].form.kind == OPAQUE:
        roots[0].form.design(roots[0])
    elif not roots[0].layout.size:
        for root in roots:
            root.settle(context.allocate(0))
    else:
        plan, nodes, arguments, job = bind(context, design_compute, (), roots)
        while type(plan) is int:
            compute_together([nodes[plan]])
            roots = [root for root in roots if root.form is not None]
            if not roots:
                return
            plan, nodes, arguments, job = bind(context, design_compute, (), roots)
        run(plan, nodes, arguments, job, may_take)


def _after_shared_pass(roots: list[Node]) -> list[Node]:
    """Compute the reductions that wait together, if the roots need one. Returns the roots that are left."""
    context = roots[0].context
    together = policy.waiting_reductions(context)
    if len(together) > 1 and not {*upstream(roots)}.isdisjoint(together):
        context.reductions = []
        compute_together(together)
    return [root for root in roots if root.form is not None]


def catch_up(context: Context, spared: Collection[Node] = (), to_link: int = 0) -> None:
    """Deal with the values that users have made or let go of since the last launch, under the lock.

    Work may be merged but is never skipped, or `%timeit a * b` would time the recording alone.
    """
    # So that the next look for dropped results comes at the same place in every round of a loop.
    context.patience, context.young_to_scan = policy.PATIENCE, 2 * policy.MAX_SURVIVORS
    due = take_stock(context, spared, to_link)
    if context.reductions and (spared or due):
        policy.keep_if_wanted_again(context, (*spared, *due))
    while due:
        node = due.pop(0)  # so that each result's memory is free for the next
        try:
            if node.form is None:
                compute_all(policy.pinning_readers(node) if node.users else ())
            elif node.members.bit_count() <= policy.CHEAP_OPS:
                compute_together([node])
            else:
                others = policy.siblings(node, due[-policy.MAX_SEARCHED :]) + policy.still_wanted(node)
                compute_together([node, *others])
        except (MemoryError, BuildError):
            pass  # nobody is waiting for this result, and the caller asked for something else


def launch_dropped(context: Context) -> None:
    """Launch the results that were dropped unread, and let go of dead values, as before an allocation."""
    with context.lock:
        if has_dropped(context):
            catch_up(context)
        context.patience, context.young_to_scan = policy.PATIENCE, 2 * len(context.young) + policy.MAX_RECENT


def new_result(context: Context, layout: Layout) -> Node:
    """Memory for a skeleton to fill. Dropped results go first, since theirs may then serve."""
    launch_dropped(context)
    return computed(context, layout)


def look_for_dropped(context: Context) -> None:
    """A quicker `launch_dropped`. A timing loop's result is among the latest values, so they go first."""
    young = context.young
    for node in young[-2:]:
        if not node.is_read and node.holder() is None:
            return launch_dropped(context)
    if context.released or len(young) >= context.young_to_scan:
        return launch_dropped(context)
    context.patience = policy.PATIENCE


def assign(targets: Sequence[Node], values: Sequence[Node]) -> None:
    """Write values through views of computed nodes, in one kernel, with no regard for readers or overlap."""
    launch(targets[0].context, design_assign, (), (*values, *targets))


def mixed_contexts(one: Context, other: Context) -> ValueError:
    if one.is_rehearsal or other.is_rehearsal:
        return ValueError(
            "a function that is being configured shares no device arrays with the code around it: "
            "pass each as an argument, with a Spec of its own, and return the results"
        )
    return ValueError(
        f"the operands belong to different contexts, on {one.device} and on {other.device}: "
        "move one with x.to_device(other.device)"
    )
