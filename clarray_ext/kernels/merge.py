"""A merge sort of long rows of keys, in a CPU's vector registers."""

from math import prod
from typing import NamedTuple

from ..base.integers import ceil_div
from ..base.layout import dense
from ..codegen.design import Design
from ..codegen.loader import MAX_LANES, make_loader
from ..codegen.lowering import lower
from ..codegen.op import Op, read_source
from ..codegen.structure import BUFFER, Graph
from ..graph.launcher import launch
from ..graph.node import Node, computed
from .spans import wanted_groups

CHUNK_BYTES = 512
SPAN_BYTES = 1 << 18  # for one task; twice this should fit in a core's cache


class _Job(NamedTuple):
    rows: int
    length: int
    chunk: int
    pitch: int  # a row's length in whole chunks
    span: int
    splits: int
    groups: int


def sort_by_merging(keys: Node, finish: Op) -> Node:
    """In C order, `finish` of the keys sorted along their last axis."""
    context, shape, key = keys.context, keys.shape, keys.dtype
    rows, length, chunk = prod(shape[:-1]), shape[-1], CHUNK_BYTES // key.itemsize
    pitch = ceil_div(length, chunk) * chunk
    span = min(pitch, SPAN_BYTES // key.itemsize)
    splits = ceil_div(pitch, span)
    job = _Job(rows, length, chunk, pitch, span, splits, min(wanted_groups(context.device), rows * splits))
    source, root = computed(context, dense(key, (job.groups, 2, span + chunk))), keys
    merges = (splits - 1).bit_length()
    for level in range(merges + 1):
        last = level == merges
        out = computed(context, dense(finish.result, shape) if last else dense(key, (rows * pitch + chunk,)))
        launch(context, _design, (job, level, finish if last else None), [root], (source.buffer, out.buffer))
        source = root = out
    return root


def _design(graph: Graph, job: _Job, level: int, finish: Op | None) -> Design:
    key, outer = graph.layout().dtype, len(graph.layout().shape) - 1
    axes = [range(outer), [outer]]
    nbytes = job.rows * job.pitch * key.itemsize
    return Design(
        "sort",
        read_source(__file__, "merge.cl"),
        groups=job.groups,
        group_size=1,
        loaders=[] if level else [make_loader("a", lower(graph), axes, MAX_LANES, graph.device)],
        parameters={"source": BUFFER, "out": BUFFER},
        sizes={
            "length": job.length,
            "pitch": job.pitch,
            "span": job.span,
            "run_length": job.span << level >> 1,
            "splits": job.splits,
            "tasks": job.rows * job.splits,
            "reach": job.rows * job.pitch + job.chunk,
        },
        defines={"VECTORS": job.chunk // MAX_LANES, "FIRST": int(not level), "LAST": int(finish is not None)},
        types={"sort_key": (key, MAX_LANES), "result": (finish.result if finish else key, MAX_LANES)},
        functions={"finish": (finish, MAX_LANES)} if finish else {},
        nbytes=nbytes * (2 if level else 1),
        work=nbytes * (2 if level else job.span.bit_length()),
    )
