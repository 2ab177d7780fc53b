"""The scan skeleton.

The order in which elements are combined depends only on the operand's layout and the dtype, so a
running sum of floats is the same on every run, fused or not.
"""

from functools import lru_cache
from math import isqrt, prod
from typing import NamedTuple

from ..base.dtypes import UINT64, DType, register_dtype
from ..base.integers import ceil_div, next_power_of_two
from ..base.layout import Layout, Shape, broadcast_strides, dense, dense_like
from ..cl.device import Device
from ..codegen.casts import copy_op
from ..codegen.design import Design
from ..codegen.loader import make_loader, vector_lanes
from ..codegen.lowering import Access, lower
from ..codegen.op import Op, read_source
from ..codegen.structure import BUFFER, Graph
from ..codegen.vendor import COLLECTIVES
from ..graph.launcher import compute, launch, launch_dropped
from ..graph.node import Node, computed
from ..graph.record import fill
from .spans import CPU_LEAST_SPAN, can_relay, group_size, share_out, wanted_groups

SHORT_RUN = 16  # a row shorter than this is not worth lanes of its own
FEW_ROWS = 32  # side by side, that cannot fill a warp
GPU_VECTORS = 4  # that a thread scans on its own before it joins its team
RELAY_VECTORS = 8  # likewise where groups wait for each other, which larger tiles do less often
GPU_DEPTH = 8  # loads in flight for each thread that walks across rows
CPU_VECTORS = 64  # side by side: a page, so that the prefetcher can follow


class _Plan(NamedTuple):
    others: Shape  # axes, slowest first
    axes: Shape
    along: bool
    lanes: int
    vectors: int
    team: int
    span: int
    splits: int
    pitch: int  # between the totals of successive spans
    result: Layout
    relays: bool = False


def scan(node: Node, combine: Op, axes: Shape, finish: Op | None = None, in_order: bool = False) -> Node:
    """Accumulate over `axes`, taken together in C order, in the op's dtype. Results go through `finish`.

    `combine` must be associative, unless `in_order`.
    """
    context, finish = node.context, finish or copy_op(combine.result)
    launch_dropped(context)
    plan = _plan(node.layout, combine.result, axes, finish.result, in_order, context.device)
    result = totals = computed(context, plan.result)
    if not node.layout.size:
        return result
    if plan.relays:  # a ticket counter, and a note for each span
        words = ceil_div(register_dtype(combine.result).itemsize, 4)
        compute(totals := fill(context, dense(UINT64, (1 + plan.splits * plan.pitch * words,)), 0))
    elif plan.splits > 1:
        totals = computed(context, dense(combine.result, (plan.splits, plan.pitch)))
        launch(context, _design, (combine, finish, plan, True), [node], (totals.buffer, totals.buffer))
        totals = totals if plan.along else scan(totals, combine, (0,), in_order=True)
    launch(context, _design, (combine, finish, plan, False), [node], (totals.buffer, result.buffer))
    return result


@lru_cache(1024)
def _plan(layout: Layout, value: DType, axes: Shape, dtype: DType, in_order: bool, device: Device) -> _Plan:
    result = dense_like(layout, dtype, "K" if len(axes) == 1 else "C")
    shape, order = layout.shape, result.memory_order()
    others = tuple(axis for axis in order if axis not in axes)
    rows, length = max(prod(shape[a] for a in others), 1), max(prod(shape[a] for a in axes), 1)
    fastest = [axis for axis in order if shape[axis] > 1][-1:]
    is_inner = all(axis in axes for axis in fastest)
    along = not in_order and length >= SHORT_RUN and (is_inner or (rows < FEW_ROWS and not device.is_cpu))
    lanes = vector_lanes(device, register_dtype(value).itemsize)
    if along:
        room = device.local_memory // (2 * 16 * device.group_size)  # half of it, in vectors for each thread
        vectors = 1 if device.is_cpu else min(GPU_VECTORS, room)
        team = min(group_size(device), next_power_of_two(ceil_div(length, vectors * lanes)))
        tile = team * vectors * lanes
        # Splitting costs a second pass, which must buy more than twice the busy cores.
        alone = 2 * rows >= device.compute_units * (1 if device.is_cpu else 4)
        span, splits = (length, 1) if alone else share_out(device, rows, length, tile, 4 * tile)
        if splits > 1 and can_relay(device):
            span = team * RELAY_VECTORS * lanes
            splits = ceil_div(length, span)
            return _Plan(others, axes, True, lanes, RELAY_VECTORS, team, span, splits, rows, result, True)
        return _Plan(others, axes, True, lanes, vectors, team, span, splits, rows, result)
    lanes = 1 if is_inner and not device.is_cpu else min(lanes, next_power_of_two(rows))
    vectors = CPU_VECTORS if device.is_cpu else 1
    spare = wanted_groups(device) * group_size(device) // ceil_div(rows, vectors * lanes)
    most = rows * length // CPU_LEAST_SPAN if device.is_cpu else length // SHORT_RUN
    splits = 1 if in_order or spare <= 8 else max(1, min(spare, most, isqrt(length)))
    span = ceil_div(length, splits)
    pitch = ceil_div(rows, lanes) * lanes
    return _Plan(others, axes, False, lanes, vectors, 1, span, ceil_div(length, span), pitch, result)


def _design(graph: Graph, combine: Op, finish: Op, plan: _Plan, totals: bool) -> Design:
    device, result, lanes = graph.device, plan.result, plan.lanes
    flow = lower(graph, dtypes=[combine.result])
    rows, length = (prod(result.shape[a] for a in axes) for axes in (plan.others, plan.axes))
    stores = [] if totals else [Access("out", result.dtype, broadcast_strides(result, result.shape))]
    groups = [plan.others, plan.axes] if plan.along else [plan.axes, plan.others]
    blocks = rows * plan.team if plan.along else ceil_div(rows, plan.vectors * lanes)
    sizes = {"rows": rows, "length": length, "blocks": blocks}
    return Design(
        f"{combine.name}.accumulate",
        COLLECTIVES + read_source(__file__, "scan.cl"),
        groups=ceil_div(blocks * plan.splits, group_size(device)),
        group_size=group_size(device),
        loaders=[make_loader("a", flow, groups, lanes, device, stores=stores)],
        parameters={"totals": BUFFER, "out": BUFFER},
        sizes=sizes | {"team": plan.team, "span": plan.span, "splits": plan.splits, "pitch": plan.pitch},
        defines={
            "LANES": lanes,
            "VECTORS": plan.vectors,
            "DEPTH": 1 if device.is_cpu else GPU_DEPTH,
            "ALONG": int(plan.along),
            "TOTALS": int(totals),
            "RESUMES": int(plan.splits > 1 and not totals and not plan.relays),
            "RELAYS": int(plan.relays),
        },
        types={"value": (combine.result, lanes)},
        functions={
            "combine_t": (combine, 1),
            "combine_v": (combine, lanes),
            "finish": (finish, lanes),
        },
    )
