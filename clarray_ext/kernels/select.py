"""Radix selection: the keys that sorting would put at a few ranks, in a few readings of each row."""

from math import prod
from typing import NamedTuple

from ..base.dtypes import UINT32, c_type
from ..base.integers import ceil_div, next_power_of_two
from ..base.layout import dense
from ..base.tracing import pin
from ..codegen.design import Design
from ..codegen.loader import make_loader, vector_lanes
from ..codegen.lowering import lower
from ..codegen.op import read_source
from ..codegen.structure import BUFFER, Graph
from ..codegen.vendor import COLLECTIVES
from ..graph.launcher import compute, launch, new_result
from ..graph.node import Node
from ..graph.record import fill
from .keys import Keys, lane_numbers
from .spans import group_size, share_out

SELECT_FROM = 4096  # elements in a row, from which counting digits beats sorting
MAX_RANKS = 16  # that one selection finds
DIGIT_BITS = 11  # at most
LEAST_SPAN = 1 << 14
UNSPLIT = 1 << 16  # the longest row that a work-group passes over sooner than the host launches kernels
GPU_DEPTH = 4  # loads in flight for each thread


class _Plan(NamedTuple):
    """See select.cl."""

    slots: int
    digit_bits: int
    passes: int
    is_split: bool
    nans: tuple[int, int] | None


def can_select(length: int, ranks: int) -> bool:
    return SELECT_FROM <= length < 2**32 and ranks <= MAX_RANKS


def select_keys(keys: Keys, ranks: Node, nans: tuple[int, int] | None = None) -> Node:
    """In C order, the keys that sorting would put at `ranks` along the last axis.

    `ranks` broadcasts to the keys' other axes. Given the keys' `nans` (see `nan_keys`), a row with a NaN
    gives only NaNs.
    """
    context, device, key = keys.node.context, keys.node.context.device, keys.node.dtype
    *outer, length = keys.node.shape
    rows, slots = prod(outer), pin(next_power_of_two(ranks.shape[-1]))
    result = table = new_result(context, dense(key, (*outer, ranks.shape[-1])))
    if not rows:
        return result
    room = (device.local_memory - 4096) // (4 * slots)
    passes = ceil_div(keys.bits, min(DIGIT_BITS, room.bit_length() - 1))
    span, splits = share_out(device, rows, length, 1024, LEAST_SPAN) if length > UNSPLIT else (length, 1)
    plan = _Plan(slots, ceil_div(keys.bits, passes), passes, bool(splits > 1), nans)
    if plan.is_split:
        record = (slots << plan.digit_bits) + vector_lanes(device, key.itemsize) + 1 + 3 * slots
        compute(table := fill(context, dense(UINT32, (rows, passes + 1, record)), 0))
    for number in range(passes + 1) if plan.is_split else [passes]:
        settings = plan, span, splits if number < passes else 1
        launch(context, _design, settings, [keys.node, ranks], (table.buffer, result.buffer, number))
    return result


def _design(graph: Graph, plan: _Plan, span: int, splits: int) -> Design:
    device, key, (*outer, _) = graph.device, graph.layout().dtype, graph.layout().shape
    lanes, axes = vector_lanes(device, key.itemsize), [range(len(outer)), [len(outer)]]
    ranks = lower(graph, [1], (*outer, graph.layout(1).shape[-1]), dtypes=[UINT32])
    keys = lower(graph, reads=1 if plan.is_split else plan.passes)
    nans = [f"(({c_type(key)}){number:#x})" for number in plan.nans or (0, 0)]
    return Design(
        "select",
        COLLECTIVES + read_source(__file__, "select.cl"),
        groups=prod(outer) * splits,
        group_size=group_size(device),
        loaders=[make_loader("a", keys, axes, lanes, device), make_loader("b", ranks, axes, 1, device)],
        parameters={"table": BUFFER, "out": BUFFER, "pass": UINT32},
        sizes={"span": span, "splits": splits},
        defines={
            "LANES": lanes,
            "NUMBERS": lane_numbers(lanes),
            "DEPTH": 1 if device.is_cpu else GPU_DEPTH,
            "SLOTS": plan.slots,
            "DIGIT_BITS": plan.digit_bits,
            "PASSES": plan.passes,
            "SPLIT": int(plan.is_split),
            "NAN_KEY": nans[1],
            **({"LAST_NUMBER": nans[0]} if plan.nans else {}),
        },
        types={"sort_key": (key, lanes)},
    )
