"""Radix sorting and radix selection, a byte at a time, for long rows."""

from functools import cache
from math import prod

from ..base.dtypes import INT32, INT64, UINT32, DType
from ..base.integers import ceil_div, next_power_of_two
from ..base.layout import Layout, dense, transposed
from ..cl.device import Device
from ..codegen.design import Design
from ..codegen.loader import make_loader, vector_lanes
from ..codegen.lowering import lower
from ..codegen.op import Op, Uniform, read_source
from ..codegen.structure import BUFFER, Graph
from ..graph.launcher import compute, launch
from ..graph.node import Node, computed
from ..graph.record import apply, convert, fill, view
from .count import add_op, count, count_spans
from .gather import index_dtype
from .keys import Keys
from .scan import scan
from .spans import group_size, share_out

DIGITS = 256
THREAD_BYTES = 64  # of keys that a GPU thread holds
MAX_RANKS = 16  # that one selection finds


@cache
def _digit_op(key: DType) -> Op:
    return Op("digit", (key, Uniform(INT32)), UINT32, "convert_$R(x >> y) & 255u")


def _tile_shape(device: Device, slot: DType) -> tuple[int, int]:
    """(threads, keys for each), within the local memory that radix.cl declares."""
    threads, items = group_size(device), THREAD_BYTES // slot.itemsize
    while not device.is_cpu and threads * (THREAD_BYTES + 44) + 20 * DIGITS > device.local_memory:
        threads //= 2
    return threads, items


def sort_by_radix(keys: Keys, finish: Op, positions: bool) -> Node:
    """In C order, `finish` of the keys sorted along their last axis, or of the `positions` they came from."""
    roots = [keys.node]
    context, shape, key = keys.node.context, keys.node.shape, keys.node.dtype
    position = index_dtype(shape[-1])
    slot = position if positions and position.itemsize > key.itemsize else key
    tile = prod(_tile_shape(context.device, slot))
    span, splits = share_out(context.device, prod(shape[:-1]), shape[-1], tile, tile)
    shifts = range(0, max(keys.bits, 1), 8)
    for shift in shifts:
        digits = apply(_digit_op(key), roots[0], shift)
        counts = count_spans(digits, DIGITS, len(shape) - 1, span, splits)
        ends = scan(view(counts, transposed(counts.layout, (0, 2, 1))), add_op(position), (1, 2))
        last = shift == shifts[-1]
        dtypes = [finish.result] if last else [key, position][: 1 + positions]
        outputs = [computed(context, dense(dtype, shape)) for dtype in dtypes]
        parameters = ends.buffer, outputs[0].buffer, outputs[-1].buffer, shift
        launch(context, _design, (finish if last else None, positions, slot, span, splits), roots, parameters)
        roots = outputs
    return roots[0]


def _design(graph: Graph, finish: Op | None, positions: bool, slot: DType, span: int, splits: int) -> Design:
    device, key = graph.device, graph.layout().dtype
    flow = lower(graph, range(len(graph.roots)))
    *outer, length = flow.shape
    (threads, items), lanes = _tile_shape(device, slot), vector_lanes(device, slot.itemsize)
    return Design(
        "sort",
        read_source(__file__, "group.cl") + read_source(__file__, "radix.cl"),
        groups=prod(outer) * splits,
        group_size=threads,
        loaders=[make_loader("a", flow, [range(len(outer)), [len(outer)]], lanes, device)],
        parameters={"table": BUFFER, "out": BUFFER, "out_positions": BUFFER, "shift": UINT32},
        sizes={"span": span, "splits": splits, "reach": prod(outer) * splits * DIGITS},
        defines={
            "LANES": lanes,
            "ITEMS": items,
            "POSITIONS": int(positions),
            "FIRST": int(positions and len(graph.roots) == 1),
            "LAST": int(finish is not None),
        },
        types={
            "sort_key": (key, lanes),
            "position": (index_dtype(length), lanes),
            "slot": (slot, 1),
            "result": (finish.result if finish else key, 1),
        },
        functions={"finish": (finish, 1)} if finish else {},
        nbytes=prod(flow.shape) * key.itemsize * (1 + positions),
    )


@cache
def _candidate_op(key: DType, slots: int) -> Op:
    """A key's digit, in the bins of the first slot whose prefix it has; negative if there is none."""
    names = ("x", "shift", *(f"prefix{slot}" for slot in range(slots)))
    choice = "".join(f"high == prefix{slot} ? ($T){slot * DIGITS} : " for slot in range(slots))
    code = f"$T high = x >> shift >> 8; return convert_$R(({choice}~($T)0) | (x >> shift & ($T)255));"
    return Op("candidate", (key, Uniform(INT32), *[key] * slots), INT32, code, 2 + slots, names=names)


def select(keys: Keys, ranks: Node) -> Node:
    """The keys that sorting would put at `ranks` along the last axis, in one reading for each byte.

    `ranks` has the keys' shape, but for a last axis of at most MAX_RANKS.
    """
    context, key = keys.node.context, keys.node.dtype
    *outer, wanted = ranks.shape
    layout = dense(key, ranks.shape)
    compute(prefixes := fill(context, layout, 0))
    compute(ranks := convert(ranks, dense(INT64, layout.shape)))
    column = Layout(key, (*outer, 1), layout.strides)
    slots = max(2, next_power_of_two(wanted))
    for shift in reversed(range(0, keys.bits, 8)):
        columns = [view(prefixes, column, min(slot, wanted - 1)) for slot in range(slots)]
        digits = apply(_candidate_op(key, slots), keys.node, shift, *columns)
        compute(counts := count(digits, wanted * DIGITS, len(outer)))
        longer = computed(context, layout)
        buffers = counts.buffer, prefixes.buffer, longer.buffer, ranks.buffer
        launch(context, _design_narrowing, (), [prefixes], buffers)
        prefixes = longer
    return prefixes


def _design_narrowing(graph: Graph) -> Design:
    layout, threads = graph.layout(), graph.device.group_size
    return Design(
        "select",
        read_source(__file__, "select.cl"),
        groups=ceil_div(layout.size, threads),
        group_size=threads,
        parameters=dict.fromkeys(("table", "prefixes", "out", "ranks"), BUFFER),
        sizes={"slots": layout.shape[-1], "total": layout.size, "reach": layout.size * DIGITS},
        defines={"DIGITS": DIGITS},
        types={"sort_key": (layout.dtype, 1)},
    )
