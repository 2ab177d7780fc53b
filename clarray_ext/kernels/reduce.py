"""The reduce skeleton.

The order in which floats are combined depends only on the operand's layout and dtype, never on the work
that is fused into it. So a sum is the same on every run, fused or not.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod
from typing import Any

from ..cl.context import BOARD_WORDS, TICKETS
from ..cl.device import Device
from ..dtypes import UINT8, DType, c_type, is_double, register_dtype, scalar_converter
from ..errors import Unsupported
from ..graph.design import Design
from ..graph.launcher import launch, launch_dropped
from ..graph.loader import make_loader, vector_lanes
from ..graph.node import Node, computed
from ..graph.op import Op, read_source
from ..graph.planner import lower
from ..graph.record import fill
from ..graph.trace import BUFFER, Graph
from ..layout import Layout, Shape, dense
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
    then: Op | None = None  # takes a result and how many elements went into it, which must not be none

    @property
    def result(self) -> DType:
        return (self.then or self.finish).result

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


@dataclass(frozen=True, eq=False)
class _Pass:
    kept: Shape  # axes, slowest first
    reduced: Shape
    along: bool  # the lanes run along the reduced axes
    lanes: int
    team: int  # threads that share one output
    span: int  # reduced elements for one work-group
    splits: int
    resumes: bool  # its input is partial states
    outputs: tuple[Layout, ...]  # the result, or each field of the partial states
    following: "_Pass | None"  # which reduces those states


def reduce(node: Node, reducer: Reducer, axes: Shape, keepdims: bool = False) -> Node:
    """Reduce over sorted, distinct `axes`. Each element is first cast to the reducer's value dtype."""
    context = node.context
    plan: _Pass | None = _plan_pass(node.layout, reducer, axes, keepdims, context.device)
    if not node.layout.size:
        result = _result_layout(node.layout, reducer, axes, keepdims)
        return fill(context, result, reducer.identity if result.size else 0)
    roots = [node]
    with context.lock:
        launch_dropped(context)
        while plan is not None:
            outputs = [computed(context, layout, context.allocate(layout.nbytes)) for layout in plan.outputs]
            parameters = outputs[0].buffer, outputs[-1].buffer, context.board, reducer.start
            launch(context, _design, (reducer, plan, node.layout.size), roots, parameters)
            roots, plan = outputs, plan.following
    return roots[0]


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
def _plan_pass(
    layout: Layout,
    reducer: Reducer,
    axes: Shape,
    keepdims: bool,
    device: Device,
    result: Layout | None = None,
) -> _Pass:
    """`result` is given for the passes after the first."""
    if not device.float64 and any(map(is_double, (layout.dtype, reducer.result, *reducer.dtypes))):
        raise Unsupported(f"{reducer.name} needs float64, which {device} lacks")
    resumes, result = result is not None, result or _result_layout(layout, reducer, axes, keepdims)
    shape, order = layout.shape, layout.memory_order()
    kept = tuple(axis for axis in order if axis not in axes)
    reduced = axes if reducer.indexed or reducer.ordered else tuple(a for a in order if a in axes)
    outputs, length = prod(shape[a] for a in kept), prod(shape[a] for a in reduced)
    moving = [axis for axis in order if shape[axis] > 1 and layout.strides[axis]]
    along = not reducer.ordered and (
        outputs == 1 or (length >= SHORT_RUN and all(a in axes for a in moving[-1:]))
    )
    lanes, is_brief = vector_lanes(device, layout.dtype.itemsize), layout.nbytes <= LAUNCH_BYTES
    if not along:
        lanes = min(lanes, spans.next_power_of_two(outputs))
        if (is_brief or length < SHORT_RUN) and not device.is_cpu:  # lanes are finished one after another
            lanes = min(lanes, BRIEF_LANES)
    team, span = _share_out(device, along, lanes, max(outputs, 1), max(length, 1), resumes, is_brief)
    if reducer.ordered:
        team, span = 1, length
    splits = -(-length // max(span, 1))
    width = device.group_size // team * (1 if along else lanes)
    fits_board = outputs <= TICKETS * width and sum(reducer.words) * outputs * splits <= BOARD_WORDS - TICKETS
    meets = not device.is_cpu and fits_board and splits <= _most_to_meet(along, lanes, team)
    if splits <= 1 or not outputs or meets:
        return _Pass(kept, reduced, along, lanes, team, span, splits, resumes, (result,), None)
    partials = tuple(
        dense(dtype, (outputs, splits) if along else (splits, outputs)) for dtype in reducer.dtypes
    )
    following = _plan_pass(partials[0], reducer, (int(along),), False, device, result)
    return _Pass(kept, reduced, along, lanes, team, span, splits, resumes, partials, following)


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
            group // min(GPU_WIDTH // 8 if resumes else GPU_WIDTH, spans.next_power_of_two(columns), group),
        )
    blocks = -(-columns // (group // team))
    splits = (
        1 if steps <= 4 * MIN_STEPS * team else min(max(wanted // blocks, 1), steps // (MIN_STEPS * team))
    )
    if is_brief:
        splits = min(splits, _most_to_meet(along, lanes, team))
    # A multiple of the most lanes, since an exact reducer's lanes are chosen later.
    granule = team * (16 if along else 1)
    return team, -(-length // (splits * granule)) * granule


def _design(graph: Graph, reducer: Reducer, plan: _Pass, elements: int) -> Design:
    device, shape, dtypes = graph.device, graph.layout().shape, reducer.dtypes
    flow = lower(graph, range(len(graph.roots)), dtypes=dtypes)
    lanes = vector_lanes(device, flow.widest) if reducer.exact and plan.along else plan.lanes
    groups = [plan.kept, plan.reduced] if plan.along else [plan.reduced, plan.kept]
    outputs, length = prod(shape[a] for a in plan.kept), prod(shape[a] for a in plan.reduced)
    group_size = spans.group_size(device)
    tile = 1 if not device.is_cpu else min(CPU_TILE, -(-CPU_SPAN // length)) if plan.along else CPU_TILE
    blocks = -(-outputs // (group_size // plan.team * tile * (1 if plan.along else lanes)))
    value, extra = dtypes[0], dtypes[1] if len(dtypes) > 1 else UINT8
    functions = {"finish": (reducer.finish, 1)} | ({"then": (reducer.then, 1)} if reducer.then else {})
    for field, op in zip(("value", "extra"), reducer.merge, strict=False):
        functions |= {f"merge_{field}_v": (op, lanes), f"merge_{field}_t": (op, 1)}
    no_index = "INT_MAX" if extra.itemsize == 4 else "LONG_MAX"
    return Design(
        reducer.name,
        read_source(__file__, "reduce.cl"),
        groups=blocks * plan.splits,
        group_size=group_size,
        loaders=[make_loader("a", flow, groups, lanes, device)],
        parameters={"out": BUFFER, "out_extra": BUFFER, "board": BUFFER, "identity": value},
        sizes={
            "outputs": outputs,
            "length": length,
            "team": plan.team,
            "tile": tile,
            "span": plan.span,
            "splits": plan.splits,
            "blocks": blocks,
            **({"covered": elements // outputs} if reducer.then else {}),
        },
        defines={
            "LANES": lanes,
            "TILE": CPU_TILE if device.is_cpu else 1,
            "ALONG": int(plan.along),
            "HAS_EXTRA": len(dtypes) - 1,
            "INDEXED": int(reducer.indexed),
            "ORDERED": int(reducer.ordered),
            "RESUMES": int(plan.resumes),
            "SPLIT": int(plan.splits > 1),
            "FINAL": int(plan.following is None),
            "MEETS": int(plan.splits > 1 and plan.following is None),
            "TICKETS": TICKETS,
            "VALUE_WORDS": reducer.words[0],
            "EXTRA_WORDS": sum(reducer.words[1:]),
            "NO_EXTRA": no_index if reducer.indexed else "((extra_t){0})",
            "LANE_NUMBERS": f"({c_type(extra, lanes)})({', '.join(map(str, range(lanes)))})",
        },
        types={"value": (value, lanes), "extra": (extra, lanes), "result": (reducer.result, 1)},
        functions=functions,
    )
