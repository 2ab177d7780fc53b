"""Any rank of a large window, by counting keys: in a sliding histogram, or one bit at a time."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..base.dtypes import INT32, INT64, UINT16, UINT32, DType, c_type, int_range
from ..base.integers import ceil_div
from ..cl.device import Device
from ..codegen.design import Design
from ..codegen.loader import MAX_LANES
from ..codegen.op import read_source
from ..codegen.structure import BUFFER, Graph
from ..graph.host import upload
from ..graph.node import Node, computed
from .job import launch_in_parts
from .pad import Padding

BINS = 256
HISTOGRAM_GROUP = 64
UPDATE_COST = 8  # of one change to a histogram, against comparing one key
RUN_WINDOWS, MIN_RUN = 2, 32  # a histogram slides this far, in window heights or rows, to repay filling it


@dataclass(frozen=True, eq=False)
class Counting:
    method: str
    padding: Padding
    offsets: np.ndarray  # of the window's cells; for a histogram, then of those that enter and that leave
    counter: DType
    lanes: int  # columns for each work-item
    run: int  # rows for each work-item
    group_size: int
    sizes: dict[str, int]
    groups: int
    operations: int


@lru_cache(64)
def plan_counting(padding: Padding, device: Device) -> Counting:
    job = padding.job
    (images, depth, height, length), window = job.frame.extents, job.frame.window
    mask, cells = window.as_array(), window.cells
    # Moving down a row changes the cells at the ends of the mask's vertical runs. Offsets count from below.
    change = np.diff(mask.astype(np.int8), axis=1, prepend=0, append=0)
    entering, leaving = (np.argwhere(change == sign) - (0, 1, 0) for sign in (-1, 1))
    counter = UINT16 if cells <= int_range(UINT16)[1] else UINT32
    histograms = device.local_memory // (BINS * counter.itemsize)

    lanes = MAX_LANES if device.is_cpu else 1
    radix_cost = cells * (1 if job.is_extreme else 8 * job.keys.itemsize + 2)
    histogram_cost = 2 * len(entering) * UPDATE_COST
    listed = [np.argwhere(mask)]
    if job.keys.itemsize == 1 and histogram_cost < radix_cost / np.sqrt(lanes):
        method, lanes, run = "histogram", 1, max(MIN_RUN, RUN_WINDOWS * window.shape[1])
        group_size = min(HISTOGRAM_GROUP, device.group_size, 1 << (histograms.bit_length() - 1))
        group_size = 1 if device.is_cpu else group_size
        operations = cells * UPDATE_COST + min(run, height) * histogram_cost
        listed += [entering, leaving]
    else:
        method, run, group_size, operations = "radix", 1, device.group_size, radix_cost * lanes
    offsets = (np.concatenate(listed) @ padding.steps + padding.corner).astype(_offset_dtype(padding))
    columns, runs = ceil_div(length, lanes), ceil_div(height, run)
    items = images * depth * runs * columns
    sizes = {"items": items, "columns": columns, "runs": runs, "run_length": run, "rank": job.rank}
    sizes |= {"cells": cells, "changes": len(entering), "depth": depth, "height": height, "length": length}
    sizes |= dict(zip(("image_pitch", "plane_pitch", "pitch"), padding.layout.strides, strict=False))
    groups = ceil_div(items, group_size)
    return Counting(
        method, padding, offsets, counter, lanes, run, group_size, sizes, groups, operations * group_size
    )


def _offset_dtype(padding: Padding) -> DType:
    return INT32 if padding.layout.size <= int_range(INT32)[1] else INT64


def filter_by_counting(padded: Node, plan: Counting) -> Node:
    context = padded.context
    result, offsets = computed(context, plan.padding.job.frame.result), upload(context, plan.offsets)
    launch_in_parts(context, _design, plan, [padded], (result.buffer, offsets.buffer))
    return result


def _design(graph: Graph, plan: Counting, groups: int) -> Design:
    job = plan.padding.job
    defines: dict[str, int | str] = {
        "PADDED": f"p{graph.entries[graph.roots[0]].argument}",
        "LANES": plan.lanes,
        "BINS": BINS,
        "TO_KEYS": f"convert_{c_type(job.keys, plan.lanes)}",
        "offset_t": c_type(plan.offsets.dtype),
        "counter_t": c_type(plan.counter),
        "LOOKS_FOR_NAN": int(job.looks_for_nan),
    }
    return Design(
        f"filter by {plan.method}",
        read_source(__file__, "counting.cl") + read_source(__file__, f"{plan.method}.cl"),
        groups,
        plan.group_size,
        parameters={"first_group": INT32, "out": BUFFER, "table": BUFFER},
        sizes=plan.sizes,
        defines=job.defines | defines,
        types={"key": (job.keys, plan.lanes)},
        nbytes=(job.frame.result.nbytes + plan.padding.layout.nbytes) * groups // plan.groups,
        work=groups * plan.operations // 4,
    )
