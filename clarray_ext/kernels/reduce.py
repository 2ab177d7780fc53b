"""The reduce skeleton.

The order in which floats are combined depends only on the operand's layout and dtype, never on the work
that is fused into it. So a sum is the same on every run, fused or not.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from math import prod
from typing import NamedTuple

from ..base.dtypes import DType, is_double
from ..base.errors import Unsupported
from ..base.integers import ceil_div, next_power_of_two, round_up
from ..base.layout import Layout, Shape, dense
from ..base.tracing import pin
from ..cl.context import BOARD_WORDS, TICKETS
from ..cl.device import Device
from ..codegen import limits
from ..codegen.design import Design
from ..codegen.form import REDUCTION, Form
from ..codegen.loader import ANYWHERE, AT_MULTIPLES, make_loader, vector_lanes
from ..codegen.lowering import lower_entries
from ..codegen.map import Goal, lower_goal, output_stores, store_calls, with_outputs
from ..codegen.op import TRANSCENDENTAL, Op, read_source
from ..codegen.structure import BUFFER, Graph
from ..codegen.vendor import COLLECTIVES
from ..graph.launcher import launch
from ..graph.node import Node, computed
from ..graph.record import fill, follow_reduction, produce, record
from . import spans
from .states import Reducer, state_code

SHORT_RUN = 16  # a reduced run shorter than this is not worth lanes of its own
MAX_WINDOW = 256  # nor, on a CPU, is a window of up to this many elements, whose rows are short or overlap
MIN_STEPS = 8  # that a GPU thread takes before sharing an output with another is worth it
GROUPS_PER_UNIT = 16  # enough work-groups to keep a GPU's compute unit busy to the end
GPU_WIDTH = 32  # threads side by side across outputs: one warp
LAST_STEPS = 16  # states for each thread of the work-group that combines the splits
LAUNCH_BYTES = 1 << 25  # that a GPU reads in the time that the host takes to launch a kernel
BRIEF_LANES = 4
CPU_SPAN = 1 << 16  # elements for one CPU work-item
CPU_TILE = 64  # vectors of outputs for one CPU work-item
FEW_OUTPUTS, LONG_RUN = 4096, 64  # with either, work on the results costs little beside the reduction
CPU_ROWS = 256  # the fewest rows that it takes, so that partial results stay small


class _Pass(NamedTuple):
    kept: Shape  # axes, slowest first
    reduced: Shape
    along: bool  # the lanes run along the reduced axes
    lanes: int
    team: int  # threads that share one output
    span: int  # reduced elements for one work-group
    splits: int
    is_final: bool  # or else it leaves partial states, for another pass


def reduce(
    node: Node, reducer: Reducer, axes: Shape, keepdims: bool = False, more: Sequence[Node] = ()
) -> Node:
    """Reduce over sorted, distinct `axes`. Each element is first cast to its field's dtype.

    `more` are the reducer's other operands, which broadcast to the first. The last pass is recorded, so that
    its kernel can take in the work that follows.
    """
    context, device = node.context, node.context.device
    if not device.float64 and any(map(is_double, (node.dtype, reducer.result, *reducer.dtypes))):
        raise Unsupported(f"{reducer.name} needs float64, which {device} lacks")
    result = _result_layout(node.layout, reducer, axes, keepdims)
    if not node.layout.size:
        return fill(context, result, reducer.identity if result.size else 0)
    may_split = node.layout.size > CPU_SPAN or not device.groups_can_meet  # a quick test, before planning
    if may_split and not _plan_pass(node.layout, reducer, axes, False, device).is_final:
        return produce(_reduce_in_passes, result, (node, *more), reducer, axes)
    return _record_last_pass(result, (node, *more), reducer, axes, False)


def _reduce_in_passes(result: Layout, sources: Sequence[Node], reducer: Reducer, axes: Shape) -> Node:
    context, resumes = sources[0].context, False
    while not (plan := _plan_pass(sources[0].layout, reducer, axes, resumes, context.device)).is_final:
        shape = (result.size, plan.splits) if plan.along else (plan.splits, result.size)
        partials = [computed(context, dense(dtype, shape)) for dtype in reducer.dtypes]
        parameters = *(partial.buffer for partial in partials), reducer.start
        launch(context, _design_partials, (reducer, axes, resumes), sources, parameters)
        sources, resumes, axes = partials, True, (1 if plan.along else 0,)
    return _record_last_pass(result, sources, reducer, axes, resumes)


def _record_last_pass(
    result: Layout, sources: Sequence[Node], reducer: Reducer, axes: Shape, resumes: bool
) -> Node:
    form = _form(reducer, axes, resumes, *[source.dtype for source in sources])
    return follow_reduction(record(sources[0].context, form, result, tuple(sources), (reducer.start,)))


@cache
def _form(reducer: Reducer, axes: Shape, resumes: bool, *operands: DType) -> Form:
    parameters = (*reducer.dtypes[: len(operands)], reducer.dtypes[0])
    op = Op(reducer.name, parameters, reducer.result, "", TRANSCENDENTAL)
    return Form(REDUCTION, op, (*operands, None), _design_results, (reducer, axes, resumes), _can_share_pass)


def _can_share_pass(nodes: Sequence[Node]) -> bool:
    """Whether one kernel can do these reductions, each in the very order that it would take alone."""
    layout, device = nodes[0].sources[0].layout, nodes[0].context.device
    if any(node.form.design is not _design_results or node.sources[0].layout is not layout for node in nodes):
        return False
    details = [node.form.detail for node in nodes]
    if any(resumes or reducer.indexed or reducer.ordered for reducer, _, resumes in details):
        return False
    plan, *others = (_plan_pass(layout, *detail, device) for detail in details)
    words = sum(reducer.words for reducer, _, _ in details)
    fits_board = plan.splits == 1 or words * nodes[0].layout.size * plan.splits <= BOARD_WORDS - TICKETS
    fits = fits_board and 8 * words * spans.group_size(device) <= device.local_memory
    return fits and all(other == plan for other in others)


def _result_layout(layout: Layout, reducer: Reducer, axes: Shape, keepdims: bool) -> Layout:
    remaining = [axis for axis in range(len(layout.shape)) if keepdims or axis not in axes]
    return dense(
        reducer.result,
        tuple(1 if axis in axes else layout.shape[axis] for axis in remaining),
        tuple(remaining.index(axis) for axis in layout.memory_order() if axis in remaining),
    )


def _power_of_two(at_most: int) -> int:
    return 1 << (max(at_most, 1).bit_length() - 1)


@lru_cache(1024)
def _plan_pass(layout: Layout, reducer: Reducer, axes: Shape, resumes: bool, device: Device) -> _Pass:
    """With `resumes`, the input is partial states."""
    shape, order = layout.shape, layout.memory_order()
    kept = tuple(axis for axis in order if axis not in axes)
    reduced = axes if reducer.indexed or reducer.ordered else tuple(a for a in order if a in axes)
    outputs, length = prod(shape[a] for a in kept), prod(shape[a] for a in reduced)
    moving = [axis for axis in order if shape[axis] > 1 and layout.strides[axis]]
    along = not reducer.ordered and bool(
        outputs == 1 or (length >= SHORT_RUN and all(a in axes for a in moving[-1:]))
    )
    if along and moving and device.is_cpu and length <= MAX_WINDOW and outputs >= FEW_OUTPUTS:
        slides = any(layout.strides[axis] == 1 and shape[axis] >= SHORT_RUN for axis in kept)
        along = not (slides or shape[moving[-1]] < SHORT_RUN)
    lanes, is_brief = vector_lanes(device, layout.dtype.itemsize), layout.nbytes <= LAUNCH_BYTES
    if not along:
        lanes = min(lanes, next_power_of_two(outputs))
        if (is_brief or length < SHORT_RUN) and not device.is_cpu:  # lanes are finished one after another
            lanes = min(lanes, BRIEF_LANES)
    team, span = _share_out(device, along, lanes, outputs, length, resumes, is_brief)
    if reducer.ordered:
        team, span = 1, length
    if span >= length:
        return _Pass(kept, reduced, along, lanes, team, span, 1, True)
    splits, width = ceil_div(length, span), device.group_size // team * (1 if along else lanes)
    fits_board = outputs <= TICKETS * width and reducer.words * outputs * splits <= BOARD_WORDS - TICKETS
    meets = (
        not device.is_cpu
        and device.groups_can_meet
        and fits_board
        and splits <= _most_to_meet(along, lanes, team)
    )
    return _Pass(kept, reduced, along, lanes, team, span, splits, bool(meets))


def _most_to_meet(along: bool, lanes: int, team: int) -> int:
    """The most splits that one work-group combines faster than another launch would."""
    return team * max(LAST_STEPS // (1 if along else lanes), 1)


def _share_out(
    device: Device, along: bool, lanes: int, outputs: int, length: int, resumes: bool, is_brief: bool
) -> tuple[int, int]:
    """(threads for each output, reduced elements for each work-group)"""
    if device.is_cpu:
        return 1, CPU_SPAN if along else max(CPU_ROWS, CPU_SPAN // outputs)
    steps, columns = (ceil_div(length, lanes), outputs) if along else (length, ceil_div(outputs, lanes))
    group, wanted = device.group_size, GROUPS_PER_UNIT * device.compute_units
    min_steps = 1 if columns * steps <= wanted * group else MIN_STEPS
    team = min(group, _power_of_two(max(steps // min_steps, min(steps // 4, 8) if along else 1)))
    if not along:
        team = min(
            team,
            group // min(GPU_WIDTH // 8 if resumes else GPU_WIDTH, next_power_of_two(columns), group),
        )
    if steps <= 4 * MIN_STEPS * team:
        return team, length
    splits = min(max(wanted // ceil_div(columns, group // team), 1), steps // (MIN_STEPS * team))
    if is_brief:
        splits = min(splits, _most_to_meet(along, lanes, team))
    # A multiple of the most lanes, since an exact reducer's lanes are chosen later.
    return team, round_up(ceil_div(length, splits), team * (16 if along else 1))


def _design_partials(graph: Graph, reducer: Reducer, axes: Shape, resumes: bool) -> Design:
    fields = range(len(reducer.merge))
    emit = " ".join(f"state_f{k}_write(field{k}, i, s.f{k});" for k in fields)
    design = _design(graph, graph.roots, {"identity": reducer}, axes, resumes, 0, lambda results: emit)
    design.parameters = {**{f"field{k}": BUFFER for k in fields}, "identity": reducer.dtypes[0]}
    return with_outputs(design, design.outputs)


def _design_siblings(graph: Graph, positions: Sequence[int]) -> Design:
    """Several reductions in one pass. Their results are stored as they are."""
    entries = [graph.entries[position] for position in positions]
    sources = [source for entry in entries for source in entry.sources]
    reducers = {f"p{entry.argument}": entry.form.detail[0] for entry in entries}

    def emit(results: list[str]) -> str:
        return " ".join(f"result{k}_write(out{k}, i, {result});" for k, result in enumerate(results))

    types = {f"result{k}": (entry.layout.dtype, 1) for k, entry in enumerate(entries)}
    design = _design(graph, sources, reducers, entries[0].form.detail[1], False, len(entries), emit)
    design.types = {**design.types, **types}
    return with_outputs(design, [*positions, *design.outputs])


def _design_results(graph: Graph, position: int, goal: Goal) -> Design | None:
    """Whoever has a result goes on to evaluate the goal for it, and stores that: the epilogue."""
    entry = graph.entries[position]
    forms = [graph.entries[wanted].form for wanted in goal.wanted]
    if len(forms) > 1 and all(form is not None and form.design is _design_results for form in forms):
        return _design_siblings(graph, goal.wanted)
    outputs, elements = entry.layout.size, graph.entries[entry.sources[0]].layout.size
    is_plain = not goal.target and [*goal.wanted] == [position]
    if not is_plain and (
        prod(goal.shape) != outputs or (outputs > FEW_OUTPUTS and elements < LONG_RUN * outputs)
    ):
        return None
    flow, stores, stored = lower_goal(graph, goal, {position: ("reduced", None)})
    if position not in flow.known:
        return None
    reducer, axes, resumes = entry.form.detail
    keep = (
        "reduced.x = result.re, reduced.y = result.im;" if reducer.result.kind == "c" else "reduced = result;"
    )

    def emit(results: list[str]) -> str:
        evaluate = f"b_values values = b_load(row, i, full); {store_calls('b', len(stores))}"
        return f"result_t result = {results[0]}; {keep} {evaluate}"

    design = _design(graph, entry.sources, {f"p{entry.argument}": reducer}, axes, resumes, len(stored), emit)
    order = sorted(range(len(goal.shape)), key=lambda axis: -flow.known[position][axis])
    design.loaders = [*design.loaders, make_loader("b", flow, [[], order], 1, graph.device, stores=stores)]
    design.types = {**design.types, "result": (reducer.result, 1)}
    design.variables = {"reduced": entry.layout.dtype}
    design.reads_first = not goal.shape
    design.may_chain = not graph.device.is_cpu and not design.uses_board and design.groups == 1
    return with_outputs(design, [*stored, *design.outputs])


def _design(
    graph: Graph,
    sources: Sequence[int],
    reducers: Mapping[str, Reducer],
    axes: Shape,
    resumes: bool,
    first: int,
    emit: Callable[[list[str]], str],
) -> Design:
    """`reducers` go by the parameters that hold their identities. `emit` makes a statement of their results.

    Its outputs are the named values that it stores as it reads them, from the buffer number `first`.
    """
    device, layout, every = graph.device, graph.entries[sources[0]].layout, list(reducers.values())
    shape, plan = layout.shape, _plan_pass(layout, every[0], axes, resumes, device)
    dtypes = [dtype for reducer in every for dtype in reducer.dtypes[: None if resumes else reducer.operands]]
    flow = lower_entries(graph, sources, shape, dtypes=dtypes, can_store=True)
    stores = output_stores(graph, flow.stored, first)
    is_exact = all(reducer.exact for reducer in every)
    lanes = pin(vector_lanes(device, flow.widest) if is_exact and plan.along else plan.lanes)
    starts = ANYWHERE if not device.is_cpu and layout.size <= limits.GPU_SMALL else AT_MULTIPLES
    groups = [plan.kept, plan.reduced] if plan.along else [plan.reduced, plan.kept]
    outputs, length = prod(shape[a] for a in plan.kept), prod(shape[a] for a in plan.reduced)
    group_size = spans.group_size(device)
    tile = 1 if not device.is_cpu else min(CPU_TILE, ceil_div(CPU_SPAN, length)) if plan.along else CPU_TILE
    blocks = ceil_div(outputs, group_size // plan.team * tile * (1 if plan.along else lanes))
    state, meets = (
        state_code("state", every, list(reducers), lanes, resumes),
        plan.splits > 1 and plan.is_final,
    )
    return Design(
        ", ".join(reducer.name for reducer in every),
        f"{COLLECTIVES}{state.source}#define EMIT {emit(state.results)}\n"
        + read_source(__file__, "reduce.cl"),
        groups=blocks * plan.splits,
        group_size=group_size,
        loaders=[make_loader("a", flow, groups, lanes, device, stores=stores, starts=starts)],
        outputs=list(flow.stored),
        uses_board=bool(meets),
        parameters={"board": BUFFER} if meets else {},
        sizes={
            "outputs": outputs,
            "length": length,
            "team": plan.team,
            "tile": tile,
            "span": plan.span,
            "splits": plan.splits,
            "blocks": blocks,
        },
        defines={
            "STORE_READ": store_calls("a", len(stores), "ALONG ? k : r, ALONG ? r : k, full", len(sources)),
            "LANES": lanes,
            "TILE": CPU_TILE if device.is_cpu else 1,
            "ALONG": int(plan.along),
            "SKIPS_LOSERS": int(device.is_cpu and every[0].indexed and plan.along and not resumes),
            "ORDERED": int(every[0].ordered),
            "SPLIT": int(plan.splits > 1),
            "MEETS": int(meets),
            "TICKETS": TICKETS,
        },
        types=state.types,
        functions=state.functions,
    )
