"""The skeleton for the minima of labelled regions, behind their extremes and bounding boxes."""

from collections.abc import Sequence
from math import prod

from ...base.dtypes import UINT32, UINT64
from ...base.integers import ceil_div
from ...base.layout import dense
from ...codegen.design import Design
from ...codegen.loader import MAX_LANES, make_loader
from ...codegen.lowering import lower
from ...codegen.op import read_source
from ...codegen.structure import BUFFER, Graph
from ...graph.launcher import compute, launch
from ...graph.node import Node
from ...graph.record import fill

NOTHING = 2**32 - 1  # the result for an empty bin
GPU_PIECE, CPU_PIECE = 16, 512  # elements for one work-item
GPU_LANES = 4


def least(numbers: Node, bins: int, keys: Sequence[Node]) -> Node:
    """The least of each array of keys for each of `range(bins)`: uint32, of shape (len(keys), bins).

    The keys broadcast to the numbers. Other numbers are ignored.
    """
    compute(table := fill(numbers.context, dense(UINT32, (len(keys), bins)), NOTHING))
    if bins and numbers.layout.size:
        launch(numbers.context, _design, (bins,), [numbers, *keys], (table.buffer,))
    return table


def _design(graph: Graph, bins: int) -> Design:
    device, layout, fields = graph.device, graph.layout(), len(graph.roots) - 1
    number = UINT64 if layout.dtype.itemsize == 8 else UINT32  # negative numbers wrap out of range
    flow = lower(graph, range(1 + fields), dtypes=[number, *[UINT32] * fields])
    lanes, piece = (MAX_LANES, CPU_PIECE) if device.is_cpu else (GPU_LANES, GPU_PIECE)
    order = layout.memory_order()
    cut = len(order) - 1 if order and layout.shape[order[-1]] >= MAX_LANES else 0
    rows = prod(layout.shape[axis] for axis in order[:cut])
    pieces = ceil_div(prod(layout.shape[axis] for axis in order[cut:]), piece)
    return Design(
        "least",
        read_source(__file__, "least.cl"),
        groups=ceil_div(rows * pieces, device.group_size),
        group_size=device.group_size,
        loaders=[make_loader("a", flow, [order[:cut], order[cut:]], lanes, device)],
        parameters={"out": BUFFER},
        sizes={"bins": bins, "rows": rows, "pieces": pieces, "reach": fields * bins},
        defines={
            "LANES": lanes,
            "PIECE": piece,
            "FIELDS": fields,
            "KEYS": ", ".join(f"values.v{1 + k}" for k in range(fields)),
            "PLAIN_ACCESS": int(device.groups_can_meet),
        },
        types={"bin": (number, lanes), "key": (UINT32, lanes)},
    )
