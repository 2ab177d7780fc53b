"""Reductions along rows that keep their axis. They are recorded, and fuse with what they are broadcast into.

So a softmax or a layer norm is one kernel, and one pass over memory. The order in which floats are
combined depends only on the rows' length and dtype.
"""

from functools import cache
from string import Template
from typing import Any

from ..cl.device import Device
from ..graph import policy
from ..graph.design import Design
from ..graph.loader import AFTER_LEAD, make_loader, vector_lanes
from ..graph.map import lower_outputs, store_calls
from ..graph.node import Node, elementwise_form
from ..graph.op import Op, read_source
from ..graph.planner import lower_entries
from ..graph.record import record
from ..graph.trace import BUFFER, Graph
from ..layout import Layout, Shape, dense
from . import spans
from .reduce import Reducer

GPU_SHORTEST, CPU_SHORTEST, CPU_LONGEST = 64, 512, 1 << 16  # rows
MEMBER_BYTES = 64  # of a row, for a GPU thread. With more, the rows under way overflow the cache
LEAST_TEAM, LARGEST_TEAM = 8, 512
MAX_REDUCTIONS = 4  # in one kernel, since each evaluates its operand anew
_STARTS_AT_ZERO = {"add.reduce": True, "maximum.reduce": False, "minimum.reduce": False}


def can_defer(node: Node, reducer: Reducer, axes: Shape) -> bool:
    """Whether this is a suitable reduction over the last axis, of enough rows to keep the device busy."""
    layout, device = node.layout, node.context.device
    if axes != (len(layout.shape) - 1,) or layout.size < policy.LARGE or not layout.c_contiguous:
        return False
    length = layout.shape[-1]
    if device.is_cpu:
        fits = CPU_SHORTEST <= length <= CPU_LONGEST
    else:
        fits = length >= GPU_SHORTEST and _team(device, layout) <= min(LARGEST_TEAM, device.max_group_size)
    is_busy = layout.size >= 2 * device.compute_units * length
    return fits and is_busy and reducer.name in _STARTS_AT_ZERO and reducer.dtypes[0].kind != "c"


def defer(node: Node, reducer: Reducer) -> Node:
    layout = dense(reducer.result, (*node.shape[:-1], 1))
    return record(node.context, elementwise_form(_op(reducer), (node.layout,), layout), (node,), ())


@cache
def _op(reducer: Reducer) -> Op:
    return Op(reducer.name, (reducer.dtypes[0],), reducer.result, "", design=_design, detail=reducer)


def _stages(graph: Graph) -> tuple[Shape, int, list[int]]:
    """The shape of the rows; their team; and the entries, sources first, that have one value for each row."""
    entries = graph.entries
    reductions = [p for p in graph.below if entries[p].is_pending and entries[p].form.op.design]
    kinds = [(rows.shape, _team(graph.device, rows)) for p in reductions for rows in entries[p].form.operands]
    shape, team = kinds[-1]
    narrow = (*shape[:-1], 1)
    if graph.layout().shape not in (shape, narrow):
        raise policy.ComputeFirst(reductions[-1])
    for number, position in enumerate(reductions):
        is_last_allowed = number == MAX_REDUCTIONS - 1 < len(reductions) - 1
        if is_last_allowed or kinds[number] != kinds[-1]:
            raise policy.ComputeFirst(position)
    broadcast = {source for entry in entries if entry.layout.shape == shape for source in entry.sources}
    return (
        shape,
        team,
        [
            position
            for position, below in graph.below.items()
            if entries[position].is_pending
            and entries[position].layout.shape == narrow
            and (position in reductions or (position in broadcast and not below.isdisjoint(reductions)))
        ],
    )


def _team(device: Device, rows: Layout) -> int:
    members = rows.shape[-1] * max(rows.dtype.itemsize, 4) // MEMBER_BYTES
    return 1 if device.is_cpu else max(spans.next_power_of_two(members), LEAST_TEAM)


def _design(graph: Graph) -> Design:
    device, entries = graph.device, graph.entries
    shape, team, stages = _stages(graph)
    narrow, axes = (*shape[:-1], 1), [range(len(shape) - 1), [len(shape) - 1]]
    rows, group_size = entries[stages[0]].layout.size, max(team, spans.group_size(device))
    loaders, calls, sources = [], [], []
    known: dict[int, str] = {}
    types: dict[str, Any] = {}
    functions: dict[str, tuple[Op, int]] = {}
    for number, position in enumerate(stages):
        name, entry = f"stage{number}", entries[position]
        if reducer := entry.form.op.detail:
            flow = lower_entries(graph, entry.sources, shape, dtypes=reducer.dtypes, known=known)
            lanes = vector_lanes(device, entry.form.operands[0].dtype.itemsize)
            sources.append(_reduction_source(name, reducer, lanes, types, functions))
            calls.append(f"{name} = {name}_reduce(ARGUMENTS, row, member, (local {name}_state *)shared);")
        else:
            flow, lanes = lower_entries(graph, [position], narrow, known=known), 1
            calls.append(f"{name} = {name}_load(row, 0, true).v0;")
        loaders.append(make_loader(name, flow, axes, lanes, device))
        known[position] = name

    # The reductions are always stored, since that costs next to nothing and they are costly to repeat.
    is_wide = graph.layout().shape == shape
    kept = [p for p in stages if entries[p].form.op.design]
    outputs: list[int] = []
    defines: dict[str, Any] = {"STAGES": " ".join(calls)}
    parts = [("wide", graph.roots, shape)] * is_wide
    for name, wanted, extents in [*parts, ("narrow", kept if is_wide else [*graph.roots, *kept], narrow)]:
        flow, stores, stored = lower_outputs(graph, list(dict.fromkeys(wanted)), extents, len(outputs), known)
        widest = max(flow.widest, *(store.dtype.itemsize for store in stores))
        lanes = vector_lanes(device, widest) if name == "wide" else 1
        loaders.append(make_loader(name, flow, axes, lanes, device, stores=stores, starts=AFTER_LEAD))
        defines.setdefault("LANES", lanes)
        defines[f"STORE_{name.upper()}"] = store_calls(
            name, len(stores), "i, full" if name == "wide" else "0, true"
        )
        outputs += stored
    for loader in loaders[:-2] if is_wide else loaders[: len(stages) - 1]:
        loader.nbytes = 0  # the later passes read the same
    return Design(
        "rows",
        "".join(sources) + read_source(__file__, "rows.cl"),
        groups=-(-rows * team // group_size),
        group_size=group_size,
        loaders=loaders,
        parameters={f"out{number}": BUFFER for number in range(len(outputs))},
        sizes={"rows": rows, "length": shape[-1], "team": team},
        defines=defines,
        types=types,
        functions=functions,
        variables={name: entries[position].layout.dtype for position, name in known.items()},
        outputs=outputs,
    )


def _reduction_source(
    name: str, reducer: Reducer, lanes: int, types: dict[str, Any], functions: dict[str, tuple[Op, int]]
) -> str:
    """Also adds the types and functions that the source needs."""
    types |= {f"{name}_value": (reducer.dtypes[0], lanes), f"{name}_result": (reducer.result, 1)}
    functions[f"{name}_finish"] = reducer.finish, 1
    for field, op in zip(("merge", "error"), reducer.merge, strict=False):
        functions |= {f"{name}_{field}_v": (op, lanes), f"{name}_{field}_t": (op, 1)}
    if reducer.then:
        functions[f"{name}_then"] = reducer.then, 1
    return Template(read_source(__file__, "row_reduction.cl")).substitute(
        s=name,
        LANES=lanes,
        COMPENSATED=len(reducer.merge) - 1,
        IS_SUM=int(_STARTS_AT_ZERO[reducer.name]),
        THEN=f"{name}_then" if reducer.then else "",
        COVERED=", length" if reducer.then else "",
    )
