"""The compaction skeleton: the elements that a mask selects, packed in C order."""

import numpy as np

from ..base.dtypes import BOOL, INT64, DType, register_dtype
from ..base.layout import dense
from ..codegen.design import Design
from ..codegen.loader import make_loader, vector_lanes
from ..codegen.lowering import lower
from ..codegen.op import read_source
from ..codegen.structure import BUFFER, Graph
from ..codegen.vendor import COLLECTIVES
from ..graph.host import download, upload
from ..graph.launcher import compute, launch
from ..graph.node import Node, computed
from .spans import group_size, share_out

THREAD_BYTES = 32  # of values that a GPU thread holds


def compact(mask: Node, values: Node, dtype: DType) -> Node:
    """`values[mask]` as `dtype`, for nodes of one shape. Waits for the device, to learn the length."""
    context, size = mask.context, mask.layout.size
    if not size:
        return computed(context, dense(dtype, (0,)))
    if mask.is_pending:  # it is read twice
        compute(mask)
    span, splits = share_out(context.device, 1, size, group_size(context.device) * THREAD_BYTES)
    if not (counted := mask.facts and mask.facts.counts):
        counts = computed(context, dense(INT64, (splits,)))
        launch(context, _design, (BOOL, span, splits), [mask], (counts.buffer, counts.buffer))
        starts = np.concatenate([[0], download(counts).cumsum()])
        # A GPU reads only where each span starts, and the board starts with zeros.
        is_zero = splits == 1 and not context.device.is_cpu
        counted = int(starts[-1]), context.board if is_zero else upload(context, starts).buffer
        if mask.form is None:
            mask.learn().counts = counted
    total, table = counted
    result = computed(context, dense(dtype, (total,)))
    if total:
        launch(context, _design, (dtype, span, splits), [mask, values], (table, result.buffer))
    return result


def _design(graph: Graph, dtype: DType, span: int, splits: int) -> Design:
    device, counts = graph.device, len(graph.roots) == 1
    flow = lower(graph, range(len(graph.roots)), dtypes=[BOOL, dtype])
    items = THREAD_BYTES // register_dtype(dtype).itemsize
    lanes = vector_lanes(device, flow.widest)
    if not device.is_cpu:
        lanes = min(lanes, items)
    return Design(
        "count" if counts else "compact",
        COLLECTIVES + read_source(__file__, "compact.cl"),
        groups=splits,
        group_size=group_size(device),
        loaders=[make_loader("a", flow, [range(len(flow.shape))], lanes, device)],
        parameters={"table": BUFFER, "out": BUFFER},
        sizes={"span": span},
        defines={"LANES": lanes, "VECTORS": 1 if device.is_cpu else items // lanes, "COUNTS": int(counts)},
        types={"mask": (BOOL, lanes), "value": (dtype, lanes)},
    )
