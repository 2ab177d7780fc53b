"""The partition skeleton: each row's keys in three parts, by how they compare with a pivot."""

from math import prod

from ..base.dtypes import UINT32
from ..base.layout import dense
from ..codegen.design import Design
from ..codegen.loader import make_loader, vector_lanes
from ..codegen.lowering import lower
from ..codegen.op import Op, read_source
from ..codegen.structure import BUFFER, Graph
from ..codegen.vendor import COLLECTIVES
from ..graph.launcher import launch
from ..graph.node import Node, computed
from .keys import lane_numbers
from .spans import group_size, share_out

GPU_VECTORS = 2  # that a thread holds
GRANULE = 2048  # of a span: whole tiles


def partition_keys(keys: Node, pivots: Node, kept: int, finish: Op, positions: bool) -> Node:
    """In C order, `finish` of each row's first `kept` keys after a stable partition, or of their `positions`.

    `pivots` is in memory, with one of its keys for each row. A position has the keys' dtype.
    """
    context, (*outer, length) = keys.context, keys.shape
    span, splits = share_out(context.device, prod(outer), length, GRANULE, 2 * GRANULE)
    counts = computed(context, dense(UINT32, (*outer, splits, 2)))
    result = computed(context, dense(finish.result, (*outer, kept)))
    buffers = pivots.buffer, counts.buffer, result.buffer
    launch(context, _design, (span, splits, kept, None, False), [keys], buffers)
    launch(context, _design, (span, splits, kept, finish, positions), [keys], buffers)
    return result


def _design(graph: Graph, span: int, splits: int, kept: int, finish: Op | None, positions: bool) -> Design:
    device, key, (*outer, _) = graph.device, graph.layout().dtype, graph.layout().shape
    lanes = vector_lanes(device, key.itemsize)
    result_lanes = lanes if device.is_cpu else 1
    return Design(
        "partition" if finish else "count",
        COLLECTIVES + read_source(__file__, "partition.cl"),
        groups=prod(outer) * splits,
        group_size=group_size(device),
        loaders=[make_loader("a", lower(graph), [range(len(outer)), [len(outer)]], lanes, device)],
        parameters=dict.fromkeys(("pivots", "table", "out"), BUFFER),
        sizes={"span": span, "splits": splits, "kept": kept},
        defines={
            "LANES": lanes,
            "NUMBERS": lane_numbers(lanes),
            "VECTORS": 1 if device.is_cpu else GPU_VECTORS,
            "COUNTS": int(finish is None),
            "POSITIONS": int(positions),
        },
        types={"sort_key": (key, lanes), "result": (finish.result if finish else key, result_lanes)},
        functions={"finish": (finish, result_lanes)} if finish else {},
        nbytes=prod(outer) * kept * finish.result.itemsize if finish else 0,
    )
