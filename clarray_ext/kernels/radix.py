"""Radix sorting, a byte at a time, for long rows."""

from functools import cache
from math import prod
from typing import NamedTuple

from ..base.dtypes import INT32, UINT32, DType, register_dtype
from ..base.integers import ceil_div
from ..base.layout import dense, transposed
from ..cl.device import Device
from ..cl.fast_forms import warp_size
from ..codegen.casts import copy_op
from ..codegen.design import Design
from ..codegen.loader import make_loader, vector_lanes
from ..codegen.lowering import lower
from ..codegen.op import Op, Uniform, read_source
from ..codegen.structure import BUFFER, Graph
from ..codegen.vendor import COLLECTIVES
from ..graph.launcher import compute, launch
from ..graph.node import Node, computed
from ..graph.record import apply, fill, view
from .count import LEAST_SPAN, add_op, count_spans
from .gather import index_dtype
from .keys import Keys
from .scan import scan
from .spans import can_relay, group_size, share_out

DIGITS = 256
THREAD_BYTES = 64  # of keys that a GPU thread holds
WIDE_BYTES, WIDE_CARGO_BYTES = 128, 96  # likewise in warps of 32, which have more registers; and with cargo
LOOKS = 4  # earlier tiles whose notes a thread reads at a time
RELAY_LIMIT = 2**29  # of a row's length. A note has 30 bits for its count


class _Plan(NamedTuple):
    """See radix.cl and ranks.cl."""

    threads: int
    items: int  # keys for each thread
    by_warps: bool
    whole: bool
    relays: bool
    span: int
    splits: int


@cache
def _digit_op(key: DType) -> Op:
    return Op("digit", (key, Uniform(INT32)), UINT32, "convert_$R(x >> y) & 255u")


def _plan(device: Device, rows: int, length: int, slot_bytes: int, carries: bool) -> _Plan:
    """The tile fits the local memory that radix.cl declares."""
    warp = 1 if device.is_cpu else warp_size(device.fast_forms)
    by_warps = warp > 1 and device.group_size == DIGITS and device.local_memory >= DIGITS * (WIDE_BYTES + 32)
    is_wide = by_warps and warp == 32
    threads, items = group_size(device), THREAD_BYTES // slot_bytes
    while not device.is_cpu and threads * (THREAD_BYTES + 44) + 20 * DIGITS > device.local_memory:
        threads //= 2
    most = WIDE_BYTES // slot_bytes if is_wide else items
    if not device.is_cpu and length <= threads * most:
        items = next(n for n in range(4, most + 1, 4) if length <= threads * n)
        return _Plan(threads, items, by_warps, True, False, length, 1)
    if is_wide and rows * length > 4 * device.compute_units * threads * most:
        items = (WIDE_CARGO_BYTES if carries else WIDE_BYTES) // slot_bytes
    tile = threads * items
    if by_warps and can_relay(device) and length < RELAY_LIMIT:
        return _Plan(threads, items, True, False, True, tile, ceil_div(length, tile))
    return _Plan(threads, items, by_warps, False, False, *share_out(device, rows, length, tile, tile))


def sort_by_radix(
    keys: Keys, finish: Op | None, cargo: Node | None = None, deliver: Op | None = None
) -> list[Node]:
    """Sort along the last axis, and move real `cargo` of the same shape likewise. The results are in C order.

    They are `finish` of the keys, unless that is None, and `deliver` of any cargo.
    """
    roots = [keys.node, cargo] if cargo else [keys.node]
    context, shape, passes = keys.node.context, keys.node.shape, ceil_div(max(keys.bits, 1), 8)
    slot_bytes = max(register_dtype(root.dtype).itemsize for root in roots)
    plan = _plan(context.device, prod(shape[:-1]), shape[-1], slot_bytes, bool(cargo))
    table = _count_all_digits(keys.node, passes, plan) if plan.relays else None
    width = 8 * passes if plan.whole else 8
    for shift in range(0, 8 * passes, width):
        if not plan.whole and not plan.relays:
            table = _digit_ends(roots[0], shift, plan)
        ops: tuple[Op | None, ...] = copy_op(roots[0].dtype), copy_op(roots[-1].dtype) if cargo else None
        if shift + width == 8 * passes:
            ops = finish, deliver or ops[1]
        outputs = [computed(context, dense(op.result, shape)) for op in ops if op]
        parameters = (table or outputs[0]).buffer, outputs[0].buffer, outputs[-1].buffer, shift
        launch(context, _design, (*ops, width, plan), roots, parameters)
        roots = outputs
    return roots


def _digit_ends(keys: Node, shift: int, plan: _Plan) -> Node:
    digits = apply(_digit_op(keys.dtype), keys, shift)
    counts = count_spans(digits, DIGITS, len(keys.shape) - 1, plan.span, plan.splits)
    by_digit = view(counts, transposed(counts.layout, (0, 2, 1)))
    return scan(by_digit, add_op(index_dtype(keys.shape[-1])), (1, 2))


def _pitch(rows: int, plan: _Plan) -> int:
    """See digits.cl."""
    return (1 + rows + rows * plan.splits) * DIGITS


def _count_all_digits(keys: Node, passes: int, plan: _Plan) -> Node:
    pitch = _pitch(prod(keys.shape[:-1]), plan)
    compute(table := fill(keys.context, dense(UINT32, (passes, pitch)), 0))
    launch(keys.context, _design_counting, (passes, pitch), [keys], (table.buffer,))
    return table


def _design_counting(graph: Graph, passes: int, pitch: int) -> Design:
    device, key, (*outer, length) = graph.device, graph.layout().dtype, graph.layout().shape
    lanes = vector_lanes(device, key.itemsize)
    span, splits = share_out(device, prod(outer), length, LEAST_SPAN, LEAST_SPAN)
    return Design(
        "count digits",
        COLLECTIVES + read_source(__file__, "digits.cl"),
        groups=prod(outer) * splits,
        group_size=device.group_size,
        loaders=[make_loader("a", lower(graph), [range(len(outer)), [len(outer)]], lanes, device)],
        parameters={"table": BUFFER},
        sizes={"span": span, "splits": splits, "pitch": pitch},
        defines={"LANES": lanes, "DIGITS": DIGITS, "PASSES": passes},
        types={"sort_key": (key, lanes)},
    )


def _design(graph: Graph, finish: Op | None, deliver: Op | None, width: int, plan: _Plan) -> Design:
    device, (*outer, length) = graph.device, graph.layout().shape
    key, cargo, rows = graph.layout().dtype, graph.layout(len(graph.roots) - 1).dtype, prod(outer)
    lanes = 1 if plan.by_warps else vector_lanes(device, max(key.itemsize, cargo.itemsize))
    axes, ops = [range(len(outer)), [len(outer)]], {"finish": finish, "deliver": deliver}
    pitch = _pitch(rows, plan)
    return Design(
        "sort",
        COLLECTIVES + read_source(__file__, "ranks.cl") + read_source(__file__, "radix.cl"),
        groups=rows * plan.splits,
        group_size=plan.threads,
        loaders=[
            make_loader("ab"[root], lower(graph, [root]), axes, lanes, device)
            for root in range(len(graph.roots))
        ],
        parameters={"table": BUFFER, "out": BUFFER, "out_cargo": BUFFER, "shift": UINT32},
        sizes={"span": plan.span, "splits": plan.splits, "rows": rows, "pitch": pitch},
        defines={
            "LANES": lanes,
            "ITEMS": plan.items,
            "DIGITS": DIGITS,
            "WIDTH": width,
            "LOOKS": LOOKS,
            "BY_WARPS": int(plan.by_warps),
            "WHOLE": int(plan.whole),
            "RELAYS": int(plan.relays),
            "KEEPS": int(finish is not None),
            "CARRIES": int(deliver is not None),
        },
        types={
            "sort_key": (key, lanes),
            "cargo": (cargo, lanes),
            "position": (index_dtype(length), 1),
            "result": (finish.result if finish else key, 1),
            "delivered": (deliver.result if deliver else key, 1),
        },
        functions={name: (op, 1) for name, op in ops.items() if op},
        nbytes=rows * length * sum(op.result.itemsize for op in ops.values() if op),
    )
