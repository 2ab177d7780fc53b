"""The reduce skeleton.

The order in which floats are combined depends only on the operand's layout and dtype, never on the work
that is fused into it. So a sum is the same on every run, fused or not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from math import prod
from typing import Any, NamedTuple

from ..base.dtypes import UINT8, DType, c_type, is_double, register_dtype, scalar_converter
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
from ..graph.launcher import launch
from ..graph.node import Node, computed
from ..graph.record import fill, follow_reduction, produce, record
from . import spans

SHORT_RUN = 16  # a reduced run shorter than this is not worth lanes of its own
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


@dataclass(frozen=True, eq=False)
class Reducer:
    """How to combine states. A state is a value, or a value and an extra field.

    `merge` has one Op for each field, taking both values and then both extras. `finish` takes the fields.
    """

    name: str
    merge: tuple[Op, ...]
    finish: Op
    identity: Any
    indexed: bool = False  # the extra field starts as the element's flat index over the reduced axes
    exact: bool = False  # the result does not depend on the order
    ordered: bool = False  # elements must be combined one by one, from the first

    @property
    def result(self) -> DType:
        return self.finish.result

    @property
    def dtypes(self) -> list[DType]:
        return [op.result for op in self.merge]

    @cached_property
    def start(self) -> Any:
        """The identity, as a kernel argument."""
        return scalar_converter(self.dtypes[0])(self.identity)

    @property
    def words(self) -> list[int]:
        """The 32-bit words that each field takes."""
        return [-(-register_dtype(dtype).itemsize // 4) for dtype in self.dtypes]


class _Pass(NamedTuple):
    kept: Shape  # axes, slowest first
    reduced: Shape
    along: bool  # the lanes run along the reduced axes
    lanes: int
    team: int  # threads that share one output
    span: int  # reduced elements for one work-group
    splits: int
    is_final: bool  # or else it leaves partial states, for another pass


def reduce(node: Node, reducer: Reducer, axes: Shape, keepdims: bool = False) -> Node:
    """Reduce over sorted, distinct `axes`. Each element is first cast to the reducer's value dtype.

    The last pass is recorded, so that its kernel can take in the work that follows.
    """
    context, device = node.context, node.context.device
    if not device.float64 and any(map(is_double, (node.dtype, reducer.result, *reducer.dtypes))):
        raise Unsupported(f"{reducer.name} needs float64, which {device} lacks")
    result = _result_layout(node.layout, reducer, axes, keepdims)
    if not node.layout.size:
        return fill(context, result, reducer.identity if result.size else 0)
    if node.layout.size > CPU_SPAN and not _plan_pass(node.layout, reducer, axes, False, device).is_final:
        return produce(
            _reduce_in_passes, result, (node,), reducer, axes
        )  # fewer elements always take one pass
    return _record_last_pass(result, (node,), reducer, axes, False)


def _reduce_in_passes(result: Layout, sources: Sequence[Node], reducer: Reducer, axes: Shape) -> Node:
    context, resumes = sources[0].context, False
    while not (plan := _plan_pass(sources[0].layout, reducer, axes, resumes, context.device)).is_final:
        shape = (result.size, plan.splits) if plan.along else (plan.splits, result.size)
        partials = [computed(context, dense(dtype, shape)) for dtype in reducer.dtypes]
        parameters = partials[0].buffer, partials[-1].buffer, reducer.start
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
    return Form(REDUCTION, op, (*operands, None), _design_results, (reducer, axes, resumes))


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
    fits_board = outputs <= TICKETS * width and sum(reducer.words) * outputs * splits <= BOARD_WORDS - TICKETS
    meets = not device.is_cpu and fits_board and splits <= _most_to_meet(along, lanes, team)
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
    steps, columns = (-(-length // lanes), outputs) if along else (length, -(-outputs // lanes))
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
    design = _design(graph, graph.roots, reducer, axes, resumes, 0)
    design.parameters = {"out": BUFFER, "out_extra": BUFFER, "identity": reducer.dtypes[0]}
    return with_outputs(design, design.outputs)


def _design_results(graph: Graph, position: int, goal: Goal) -> Design | None:
    """Whoever has a result goes on to evaluate the goal for it, and stores that: the epilogue."""
    entry = graph.entries[position]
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
    design = _design(graph, entry.sources, reducer, axes, resumes, len(stored))
    order = sorted(range(len(goal.shape)), key=lambda axis: -flow.known[position][axis])
    design.loaders = [*design.loaders, make_loader("b", flow, [[], order], 1, graph.device, stores=stores)]
    design.variables = {"reduced": entry.layout.dtype}
    design.defines = {
        **design.defines,
        "identity": f"p{entry.argument}",
        "IS_COMPLEX": int(entry.layout.dtype.kind == "c"),
        "STORE_ALL": store_calls("b", len(stores)),
    }
    design.uses_board = bool(design.defines["MEETS"])
    design.parameters = {"board": BUFFER} if design.uses_board else {}
    design.reads_first = not goal.shape
    design.may_chain = not graph.device.is_cpu and not design.uses_board and design.groups == 1
    return with_outputs(design, [*stored, *design.outputs])


def _design(
    graph: Graph, sources: Sequence[int], reducer: Reducer, axes: Shape, resumes: bool, first: int
) -> Design:
    """Its outputs are the named values that it stores as it reads them, from the buffer number `first`."""
    device, layout, dtypes = graph.device, graph.entries[sources[0]].layout, reducer.dtypes
    shape, plan = layout.shape, _plan_pass(layout, reducer, axes, resumes, device)
    flow = lower_entries(graph, sources, shape, dtypes=dtypes, can_store=True)
    stores = output_stores(graph, flow.stored, first)
    lanes = pin(vector_lanes(device, flow.widest) if reducer.exact and plan.along else plan.lanes)
    starts = ANYWHERE if not device.is_cpu and layout.size <= limits.GPU_SMALL else AT_MULTIPLES
    groups = [plan.kept, plan.reduced] if plan.along else [plan.reduced, plan.kept]
    outputs, length = prod(shape[a] for a in plan.kept), prod(shape[a] for a in plan.reduced)
    group_size = spans.group_size(device)
    tile = 1 if not device.is_cpu else min(CPU_TILE, -(-CPU_SPAN // length)) if plan.along else CPU_TILE
    blocks = -(-outputs // (group_size // plan.team * tile * (1 if plan.along else lanes)))
    value, extra = dtypes[0], dtypes[1] if len(dtypes) > 1 else UINT8
    functions = {"finish": (reducer.finish, 1)}
    for field, op in zip(("value", "extra"), reducer.merge, strict=False):
        functions |= {f"merge_{field}_v": (op, lanes), f"merge_{field}_t": (op, 1)}
    no_index = "INT_MAX" if extra.itemsize == 4 else "LONG_MAX"
    return Design(
        reducer.name,
        read_source(__file__, "reduce.cl"),
        groups=blocks * plan.splits,
        group_size=group_size,
        loaders=[make_loader("a", flow, groups, lanes, device, stores=stores, starts=starts)],
        outputs=list(flow.stored),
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
            "HAS_EXTRA": len(dtypes) - 1,
            "INDEXED": int(reducer.indexed),
            "ORDERED": int(reducer.ordered),
            "RESUMES": int(resumes),
            "SPLIT": int(plan.splits > 1),
            "FINAL": int(plan.is_final),
            "MEETS": int(plan.splits > 1 and plan.is_final),
            "TICKETS": TICKETS,
            "VALUE_WORDS": reducer.words[0],
            "EXTRA_WORDS": sum(reducer.words[1:]),
            "NO_EXTRA": no_index if reducer.indexed else "((extra_t){0})",
            "LANE_NUMBERS": f"({c_type(extra, lanes)})({', '.join(map(str, range(lanes)))})",
        },
        types={"value": (value, lanes), "extra": (extra, lanes), "result": (reducer.result, 1)},
        functions=functions,
    )
