"""Reductions along the last axis. They are recorded, and fuse with what they are broadcast into.

So a softmax or a layer norm is one kernel, and one pass over memory. The order in which floats are
combined depends only on the rows' length and dtype.
"""

from collections.abc import Sequence
from functools import cache
from math import prod
from string import Template
from typing import Any

from ..base.dtypes import DType, is_float
from ..base.integers import next_power_of_two
from ..base.layout import Layout, Shape, broadcast_strides, dense
from ..base.tracing import peek, pin
from ..cl.device import Device
from ..codegen import limits
from ..codegen.design import Design
from ..codegen.form import ROW_REDUCTION, Form
from ..codegen.loader import AFTER_LEAD, AT_MULTIPLES, Loader, make_loader, vector_lanes
from ..codegen.lowering import Access, Flow, Known, lower_entries
from ..codegen.map import Goal, lower_goal, store_calls
from ..codegen.op import Op, read_source
from ..codegen.structure import BUFFER, Graph
from ..graph.node import Node
from ..graph.record import record
from . import spans
from .reduce import Reducer

GPU_SHORTEST, CPU_SHORTEST, CPU_LONGEST = 64, 512, 1 << 16  # rows
MEMBER_BYTES = 80  # of a row, at most, for a GPU thread. With more, the rows under way overflow the cache
LEAST_TEAM, LARGEST_TEAM = 8, 512
MAX_REDUCTIONS = 4  # in one kernel, since each evaluates its operand anew
_STARTS_AT_ZERO = {"add.reduce": True, "maximum.reduce": False, "minimum.reduce": False}


def can_defer(node: Node, reducer: Reducer, axes: Shape) -> bool:
    """Whether this is a suitable reduction over the last axis, of enough rows to keep the device busy."""
    layout, device = node.layout, node.context.device
    if axes != (len(layout.shape) - 1,) or layout.size < limits.LARGE or not layout.c_contiguous:
        return False
    length = layout.shape[-1]
    if device.is_cpu:
        fits = CPU_SHORTEST <= length <= CPU_LONGEST
    else:
        fits = length >= GPU_SHORTEST and _team(device, layout) <= min(LARGEST_TEAM, device.max_group_size)
    is_busy = layout.size >= 2 * device.compute_units * length
    # A vector of small integers has too many lanes to combine, for so few of them to a thread.
    is_suitable = is_float(layout.dtype) or (layout.dtype.kind in "iu" and layout.dtype.itemsize >= 4)
    return (
        fits and is_busy and is_suitable and reducer.name in _STARTS_AT_ZERO and reducer.dtypes[0].kind != "c"
    )


def defer(node: Node, reducer: Reducer, keepdims: bool) -> Node:
    layout = dense(reducer.result, node.shape[:-1] + (1,) * keepdims)
    return record(node.context, _form(reducer, node.dtype), layout, (node,))


@cache
def _form(reducer: Reducer, operand: DType) -> Form:
    op = Op(reducer.name, (reducer.dtypes[0],), reducer.result, "")
    return Form(ROW_REDUCTION, op, (operand,), _design, reducer)


def _is_reduction(graph: Graph, position: int) -> bool:
    return graph.entries[position].is_pending and graph.entries[position].form.kind == ROW_REDUCTION


def _stages(graph: Graph) -> tuple[Shape, int, list[int]]:
    """The shape of the rows; their team; and the entries, sources first, that have one value for each row."""
    entries = graph.entries
    reductions = [p for p in graph.below if _is_reduction(graph, p)]
    operands = [entries[entries[p].sources[0]].layout for p in reductions]
    kinds = [(rows.shape, _team(graph.device, rows)) for rows in operands]
    shape, team = kinds[-1][0], pin(kinds[-1][1])
    narrow = shape[:-1], (*shape[:-1], 1)
    if graph.layout().shape not in (shape, *narrow):
        raise limits.ComputeFirst(reductions[-1])
    for number, position in enumerate(reductions):
        is_last_allowed = number == MAX_REDUCTIONS - 1 < len(reductions) - 1
        if is_last_allowed or kinds[number] != kinds[-1]:
            raise limits.ComputeFirst(position)
    broadcast = {source for entry in entries if entry.layout.shape == shape for source in entry.sources}
    broadcast |= {source for p in broadcast if not entries[p].is_pending for source in entries[p].sources}
    stages = [
        position
        for position, below in graph.below.items()
        if entries[position].is_pending
        and entries[position].layout.shape in narrow
        and (position in reductions or (position in broadcast and not below.isdisjoint(reductions)))
    ]
    return shape, team, stages


def _team(device: Device, rows: Layout) -> int:
    members = rows.shape[-1] * rows.dtype.itemsize // MEMBER_BYTES
    return 1 if device.is_cpu else max(next_power_of_two(members), LEAST_TEAM)


class _Kernel:
    """Gathers the loaders and the C that take a row through its stages."""

    def __init__(self, graph: Graph, shape: Shape) -> None:
        self.graph, self.shape = graph, shape
        self.names: dict[int, str] = {}  # of the stages so far
        self.loaders: list[Loader] = []
        self.outputs: list[int] = []
        self.types: dict[str, Any] = {}
        self.functions: dict[str, tuple[Op, int]] = {}
        self.source = ""

    def _known(self, shape: Shape) -> Known:
        outer, known = len(self.shape) - 1, {}
        for position, name in self.names.items():
            layout = self.graph.entries[position].layout
            strides = broadcast_strides(layout, layout.shape)[:outer] + (0,) * (len(shape) - outer)
            known[position] = name, (0, strides)
        return known

    def _add_loader(self, name: str, flow: Flow, lanes: int, stores: Sequence[Access] = ()) -> None:
        outer = len(self.shape) - 1
        axes, starts = [range(outer), range(outer, len(flow.shape))], AFTER_LEAD if stores else AT_MULTIPLES
        loader = make_loader(name, flow, axes, lanes, self.graph.device, stores=stores, starts=starts)
        self.loaders.append(loader)

    def stage(self, position: int) -> str:
        """A statement that sets a variable to an entry's value for this row."""
        name, entry = f"stage{len(self.names)}", self.graph.entries[position]
        if _is_reduction(self.graph, position):
            reducer = entry.form.detail
            known = self._known(self.shape)
            flow = lower_entries(self.graph, entry.sources, self.shape, dtypes=reducer.dtypes, known=known)
            lanes = vector_lanes(self.graph.device, entry.form.operands[0].itemsize)
            self._add_reduction(name, reducer, lanes)
            value = f"{name}_reduce(ARGUMENTS, row, member, (local {name}_state *)shared)"
        else:
            shape = entry.layout.shape
            flow, lanes = lower_entries(self.graph, [position], shape, known=self._known(shape)), 1
            value = f"{name}_load(row, 0, true).v0"
        self._add_loader(name, flow, lanes)
        self.names[position] = name
        return f"{name} = {value};"

    def store(self, wanted: list[int], shape: Shape) -> str:
        """A block that writes entries of one shape: a vector of each if they are wide, else this row's."""
        name, first, is_wide = f"store{len(self.outputs)}", len(self.outputs), shape == self.shape
        flow, stores, stored = lower_goal(self.graph, Goal(wanted, shape), self._known(shape), first)
        widest = max(flow.widest, *(store.dtype.itemsize for store in stores))
        self._add_loader(name, flow, vector_lanes(self.graph.device, widest) if is_wide else 1, stores)
        self.outputs += stored
        place = "row, i, full" if is_wide else "row, 0, true"
        return f"{{ {name}_values values = {name}_load({place}); {store_calls(name, len(stores), place)} }}"

    def _add_reduction(self, name: str, reducer: Reducer, lanes: int) -> None:
        self.types |= {f"{name}_value": (reducer.dtypes[0], lanes), f"{name}_result": (reducer.result, 1)}
        self.functions[f"{name}_finish"] = reducer.finish, 1
        for field, op in zip(("merge", "error"), reducer.merge, strict=False):
            self.functions |= {f"{name}_{field}_v": (op, lanes), f"{name}_{field}_t": (op, 1)}
        self.source += Template(read_source(__file__, "row_reduction.cl")).substitute(
            s=name,
            LANES=lanes,
            COMPENSATED=len(reducer.merge) - 1,
            IS_SUM=int(_STARTS_AT_ZERO[reducer.name]),
        )


def _design(graph: Graph, last: int, goal: Goal) -> Design:
    if goal.target:
        raise limits.ComputeFirst(graph.base(graph.roots[0]))
    shape, team, stages = _stages(graph)
    kernel, entries = _Kernel(graph, shape), graph.entries
    defines: dict[str, Any] = {"STAGES": " ".join(map(kernel.stage, stages)), "STORE_NARROW": ""}
    # The reductions are always stored, since that costs next to nothing and they are costly to repeat.
    reductions = [p for p in stages if _is_reduction(graph, p)]
    outputs = list(dict.fromkeys((*graph.roots, *reductions)))
    while outputs:
        extents = entries[outputs[0]].layout.shape
        wanted = [p for p in outputs if entries[p].layout.shape == extents]
        outputs = [p for p in outputs if p not in wanted]
        block = kernel.store(wanted, extents)
        if extents == shape:
            defines |= {"STORE_WIDE": block, "LANES": kernel.loaders[-1].structure.lanes}
        else:
            defines["STORE_NARROW"] += block
    for loader in sorted(kernel.loaders, key=lambda loader: peek(loader.nbytes))[:-1]:
        loader.nbytes = 0  # the passes read much the same
    rows, group_size = prod(shape[:-1]), max(team, spans.group_size(graph.device))
    return Design(
        ", ".join(entries[p].form.op.name for p in reductions),
        kernel.source + read_source(__file__, "rows.cl"),
        groups=-(-rows * team // group_size),
        group_size=group_size,
        loaders=kernel.loaders,
        parameters={f"out{number}": BUFFER for number in range(len(kernel.outputs))},
        sizes={"rows": rows, "length": shape[-1], "team": team},
        defines=defines,
        types=kernel.types,
        functions=kernel.functions,
        variables={name: entries[position].layout.dtype for position, name in kernel.names.items()},
        outputs=kernel.outputs,
    )
