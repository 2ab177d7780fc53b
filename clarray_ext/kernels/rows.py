"""Reductions along the last axis. They are recorded, and fuse with what they are broadcast into.

So a softmax or a layer norm is one kernel, and one pass over memory. The order in which floats are
combined depends only on the rows' length and dtype.
"""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate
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
from ..codegen.vendor import COLLECTIVES
from ..graph.node import Node
from ..graph.record import record
from . import spans
from .states import Reducer, state_code

GPU_SHORTEST, CPU_SHORTEST, CPU_LONGEST = 64, 512, 1 << 16  # rows
MEMBER_BYTES = 80  # of a row, at most, for a GPU thread. With more, the rows under way overflow the cache
LEAST_TEAM, LARGEST_TEAM = 8, 512
MAX_REDUCTIONS = 4  # in one kernel, since each pass evaluates its operands anew
_SUITABLE = ("add.reduce", "maximum.reduce", "minimum.reduce")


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
    return fits and is_busy and is_suitable and reducer.name in _SUITABLE and reducer.dtypes[0].kind != "c"


def defer(node: Node, reducer: Reducer, keepdims: bool) -> Node:
    layout = dense(reducer.result, node.shape[:-1] + (1,) * keepdims)
    return record(node.context, _form(reducer, node.dtype), layout, (node,), (reducer.start,))


@cache
def _form(reducer: Reducer, operand: DType) -> Form:
    op = Op(reducer.name, (reducer.dtypes[0],) * 2, reducer.result, "")
    return Form(ROW_REDUCTION, op, (operand, None), _design, reducer)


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

    def __init__(self, graph: Graph, shape: Shape, group_size: int) -> None:
        self.graph, self.shape, self.group_size = graph, shape, group_size
        self.names: dict[int, str] = {}  # of the stages so far
        self.loaders: list[Loader] = []
        self.outputs: list[int] = []
        self.types: dict[str, Any] = {}
        self.functions: dict[str, tuple[Op, int]] = {}
        self.source, self.state_words = COLLECTIVES, 0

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

    def evaluate(self, position: int) -> str:
        """A statement that sets a variable to an entry's value for this row."""
        name, shape = f"stage{len(self.names)}", self.graph.entries[position].layout.shape
        self._add_loader(
            f"{name}_value", lower_entries(self.graph, [position], shape, known=self._known(shape)), 1
        )
        self.names[position] = name
        return f"{name} = {name}_value_load(row, 0, true).v0;"

    def reduce(self, positions: Sequence[int]) -> str:
        """A block that sets a variable for each of some reductions, in one pass over the row."""
        name, entries = f"pass{len(self.names)}", [self.graph.entries[position] for position in positions]
        reducers, sources = [entry.form.detail for entry in entries], [entry.sources[0] for entry in entries]
        dtypes = [reducer.dtypes[0] for reducer in reducers]
        flow = lower_entries(self.graph, sources, self.shape, dtypes=dtypes, known=self._known(self.shape))
        lanes = vector_lanes(self.graph.device, entries[0].form.operands[0].itemsize)
        self._add_loader(name, flow, lanes)
        state = state_code(name, reducers, [f"p{entry.argument}" for entry in entries], lanes)
        self.types |= state.types
        self.functions |= state.functions
        self.source += state.source + Template(read_source(__file__, "row_reduction.cl")).substitute(
            s=name, LANES=lanes
        )
        self.state_words = max(self.state_words, sum(reducer.words for reducer in reducers))
        block = f"{name} s = {name}_reduce(ARGUMENTS, row, member, (local {name} *)shared);"
        for position, result in zip(positions, state.results, strict=True):
            self.names[position] = f"stage{len(self.names)}"
            block += f" {self.names[position]} = {result};"
        return f"{{ {block} }}"

    def go_through(self, stages: Sequence[int]) -> str:
        """Reductions that need nothing of each other share a pass, as far as local memory allows."""
        graph, waiting, statements = self.graph, list(stages), []
        room = graph.device.local_memory // (4 * self.group_size)
        while waiting:
            ready = [p for p in waiting if len(graph.below[p].intersection(waiting)) == 1]
            taken = ready[:1]
            if _is_reduction(graph, taken[0]):
                forms = {p: graph.entries[p].form for p in ready if _is_reduction(graph, p)}
                alike = [p for p, form in forms.items() if form.operands[0] == forms[taken[0]].operands[0]]
                words = accumulate(forms[p].detail.words + 1 for p in alike)
                taken = [p for p, total in zip(alike, words, strict=True) if total <= room] or taken
            statements.append(
                self.reduce(taken) if _is_reduction(graph, taken[0]) else self.evaluate(taken[0])
            )
            waiting = [p for p in waiting if p not in taken]
        return " ".join(statements)

    def store(self, wanted: list[int], shape: Shape) -> str:
        """A block that writes entries of one shape: a vector of each if they are wide, else this row's."""
        name, first, is_wide = f"store{len(self.outputs)}", len(self.outputs), shape == self.shape
        flow, stores, stored = lower_goal(self.graph, Goal(wanted, shape), self._known(shape), first)
        widest = max(flow.widest, *(store.dtype.itemsize for store in stores))
        self._add_loader(name, flow, vector_lanes(self.graph.device, widest) if is_wide else 1, stores)
        self.outputs += stored
        place = "row, i, full" if is_wide else "row, 0, true"
        return f"{{ {name}_values values = {name}_load({place}); {store_calls(name, len(stores), place)} }}"


def _design(graph: Graph, last: int, goal: Goal) -> Design:
    if goal.target:
        raise limits.ComputeFirst(graph.base(graph.roots[0]))
    shape, team, stages = _stages(graph)
    rows, group_size = prod(shape[:-1]), max(team, spans.group_size(graph.device))
    kernel, entries = _Kernel(graph, shape, group_size), graph.entries
    defines: dict[str, Any] = {"STAGES": kernel.go_through(stages), "STORE_NARROW": ""}
    defines["STATE_LONGS"] = kernel.state_words // 2 + 1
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
