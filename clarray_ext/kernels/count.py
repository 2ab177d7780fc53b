"""The counting skeleton, behind histograms and portable radix sorts."""

from functools import cache
from math import prod

from ..base.dtypes import INT64, UINT32, UINT64, DType
from ..base.layout import dense
from ..codegen.casts import copy_op
from ..codegen.design import Design
from ..codegen.loader import make_loader, vector_lanes
from ..codegen.lowering import lower
from ..codegen.op import Op, read_source
from ..codegen.structure import BUFFER, Graph
from ..codegen.vendor import COLLECTIVES
from ..graph.launcher import compute, launch, launch_dropped
from ..graph.node import Node, computed
from ..graph.record import convert, fill
from .reduce import reduce
from .spans import group_size, share_out
from .states import Reducer
from .tally import tally

CAPACITY = 1 << 12  # bins in local memory
GPU_DEPTH = 2  # loads in flight for each thread
LEAST_SPAN = 4096


@cache
def add_op(dtype: DType) -> Op:
    """For counts, which cannot overflow."""
    return Op("add", (dtype, dtype), dtype, "x + y")


_TOTAL = Reducer("total", (add_op(INT64),), copy_op(INT64), 0, exact=True)


def count(numbers: Node, bins: int, row_axes: int = 0) -> Node:
    """How often each of `range(bins)` occurs: int64, of shape (rows, bins). Other numbers are ignored.

    The first `row_axes` axes tell the rows apart.
    """
    context, device = numbers.context, numbers.context.device
    rows, length = prod(numbers.shape[:row_axes]), prod(numbers.shape[row_axes:])
    if not rows * length * bins:
        return fill(context, dense(INT64, (rows, bins)), 0)
    if bins > CAPACITY and not device.is_cpu and rows == 1:
        dtype = UINT32 if length < 2**32 else INT64
        table = tally("add", numbers, fill(context, dense(dtype, ()), 1), bins, dtype)
        return convert(table, dense(INT64, (1, bins)))
    span, splits = share_out(device, rows, length, LEAST_SPAN, max(LEAST_SPAN, 2 * bins))
    return reduce(count_spans(numbers, bins, row_axes, span, splits), _TOTAL, (1,))


def count_spans(numbers: Node, bins: int, row_axes: int, span: int, splits: int) -> Node:
    """The counts for each span of each row: uint32, of shape (rows, splits, bins)."""
    context, device = numbers.context, numbers.context.device
    launch_dropped(context)
    layout = dense(UINT32, (prod(numbers.shape[:row_axes]), splits, bins))
    capacity = min(CAPACITY, device.local_memory // (32 if device.is_cpu else 8))
    if bins <= capacity:
        table = computed(context, layout)
    else:
        capacity = 0
        compute(table := fill(context, layout, 0))
    launch(context, _design, (bins, row_axes, span, splits, capacity), [numbers], (table.buffer,))
    return table


def _design(graph: Graph, bins: int, row_axes: int, span: int, splits: int, capacity: int) -> Design:
    device, layout = graph.device, graph.layout()
    dtype = UINT64 if layout.dtype.itemsize == 8 else UINT32  # negative numbers wrap out of range
    flow = lower(graph, dtypes=[dtype])
    lanes = vector_lanes(device, flow.widest)
    groups = prod(layout.shape[:row_axes]) * splits
    axes = [range(row_axes), [axis for axis in layout.memory_order() if axis >= row_axes]]
    return Design(
        "count",
        COLLECTIVES + read_source(__file__, "count.cl"),
        groups=groups,
        group_size=group_size(device),
        loaders=[make_loader("a", flow, axes, lanes, device)],
        parameters={"out": BUFFER},
        sizes={"bins": bins, "span": span, "splits": splits, "reach": groups * bins},
        defines={"LANES": lanes, "CAPACITY": capacity, "DEPTH": 1 if device.is_cpu else GPU_DEPTH},
        types={"bin": (dtype, lanes)},
    )
