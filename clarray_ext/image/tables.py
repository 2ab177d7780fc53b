"""Filters with large windows. They read a padded copy, through a table of their cells' offsets."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ..base.dtypes import INT32, INT64, UINT16, UINT32, c_type, int_range
from ..base.integers import ceil_div
from ..cl.device import Device
from ..codegen.design import Design
from ..codegen.loader import MAX_LANES
from ..codegen.op import read_source
from ..codegen.structure import BUFFER, Graph
from ..graph.node import Node, computed
from ..kernels.fft.tables import on_device
from .job import launch_in_parts
from .pad import Padding
from .runs import cover_with_runs
from .selection import Selection
from .weighing import SIGNS, Weighing

BINS = 256
HISTOGRAM_GROUP = 64
UPDATE_COST = 8  # of one change to a histogram, against comparing one key
RUN_WINDOWS, MIN_RUN = 2, 32  # a histogram slides this far, in window heights or rows, to repay filling it
LISTED_ROWS = 8


@dataclass(frozen=True, eq=False)
class Table:
    method: str  # the kernel's file
    padding: Padding
    offsets: np.ndarray
    lanes: int  # columns for each work-item
    group_size: int
    sizes: dict[str, int]
    defines: dict[str, int | str]
    groups: int
    operations: int
    levels: int = 1  # of runs, in the padded copy


@lru_cache(64)
def plan_weighing(padding: Padding, job: Weighing, device: Device) -> Table:
    (stage,) = job.stages
    first, others = stage.terms
    defines: dict[str, int | str] = {"PAIRING": SIGNS[stage.order]} if stage.order in SIGNS else {}
    return _listed(padding, device, job.cells(stage) @ padding.steps, first, others, defines)


@lru_cache(64)
def plan_extreme(padding: Padding, device: Device) -> Table:
    levels, corners = cover_with_runs(padding.job.frame.window.as_array())
    offsets = corners @ padding.steps + levels * padding.layout.size
    return _listed(padding, device, offsets, 0, range(1, len(offsets)), {}, int(levels.max()) + 1)


def _listed(
    padding: Padding,
    device: Device,
    offsets: np.ndarray,
    first: int,
    others: range,
    defines: dict[str, int | str],
    levels: int = 1,
) -> Table:
    rows = LISTED_ROWS if padding.job.frame.extents[2] > 1 else 1
    sizes = {"cells": len(offsets), "first": first, "start": others.start, "stop": others.stop}
    shape = _lanes(device), rows, device.group_size
    cost = 2 * len(offsets) * rows
    return _table("listed", padding, offsets, shape, cost, sizes, {"ROWS": rows, **defines}, levels)


@lru_cache(64)
def plan_counting(padding: Padding, job: Selection, device: Device) -> Table:
    """Any rank, by counting keys: in a sliding histogram, or one bit at a time."""
    window = job.frame.window
    mask, cells, lanes = window.as_array(), window.cells, _lanes(device)
    # Moving down a row changes the cells at the ends of the mask's vertical runs. Offsets count from below.
    change = np.diff(mask.astype(np.int8), axis=1, prepend=0, append=0)
    entering, leaving = (np.argwhere(change == sign) - (0, 1, 0) for sign in (-1, 1))
    sizes = {"rank": job.rank, "cells": cells}
    radix_cost = cells * (8 * job.keys.itemsize + 2)
    histogram_cost = 2 * len(entering) * UPDATE_COST
    if job.keys.itemsize > 1 or histogram_cost >= radix_cost / np.sqrt(lanes):
        offsets = np.argwhere(mask) @ padding.steps
        to_keys = f"convert_{c_type(job.keys, lanes)}"
        defines: dict[str, int | str] = {"TO_KEYS": to_keys, "LOOKS_FOR_NAN": int(job.looks_for_nan)}
        return _table("radix", padding, offsets, (lanes, 1, device.group_size), radix_cost, sizes, defines)
    counter = UINT16 if cells <= int_range(UINT16)[1] else UINT32
    histograms = device.local_memory // (BINS * counter.itemsize)
    group_size = min(HISTOGRAM_GROUP, device.group_size, 1 << (histograms.bit_length() - 1))
    run = max(MIN_RUN, RUN_WINDOWS * window.shape[1])
    return _table(
        "histogram",
        padding,
        np.concatenate([np.argwhere(mask), entering, leaving]) @ padding.steps,
        (1, run, 1 if device.is_cpu else group_size),
        cells * UPDATE_COST + min(run, job.frame.extents[2]) * histogram_cost,
        sizes | {"changes": len(entering)},
        {"BINS": BINS, "counter_t": c_type(counter)},
    )


def _lanes(device: Device) -> int:
    return MAX_LANES if device.is_cpu else 1


def _table(
    method: str,
    padding: Padding,
    offsets: np.ndarray,
    shape: tuple[int, int, int],
    cost: int,
    sizes: dict[str, int],
    defines: dict[str, int | str],
    levels: int = 1,
) -> Table:
    """`shape` is a work-item's columns and rows, and the size of a work-group. `cost` is that of a column."""
    (images, depth, height, length), (lanes, run, group_size) = padding.job.frame.extents, shape
    columns, runs = ceil_div(length, lanes), ceil_div(height, run)
    items = images * depth * runs * columns
    sizes = sizes | {"items": items, "columns": columns, "runs": runs, "run_length": run}
    sizes |= {"depth": depth, "height": height, "length": length}
    sizes |= dict(zip(("image_pitch", "plane_pitch", "pitch"), padding.layout.strides, strict=False))
    dtype = INT32 if levels * padding.layout.size <= int_range(INT32)[1] else INT64
    defines = defines | {"LANES": lanes, "offset_t": c_type(dtype)}
    groups, operations = ceil_div(items, group_size), cost * lanes * group_size
    offsets = (offsets + padding.corner).astype(dtype)
    return Table(method, padding, offsets, lanes, group_size, sizes, defines, groups, operations, levels)


def filter_by_table(padded: Node, plan: Table, parameters: list[Any]) -> Node:
    context = padded.context
    result = computed(context, plan.padding.job.frame.result)
    offsets = on_device(context, (plan.offsets.dtype, getattr, plan, "offsets"))
    launch_in_parts(context, _design, plan, [padded], (result.buffer, offsets.buffer, *parameters))
    return result


def _design(graph: Graph, plan: Table, groups: int) -> Design:
    job = plan.padding.job
    design = Design(
        f"filter by {plan.method}",
        read_source(__file__, "place.cl") + read_source(__file__, f"{plan.method}.cl"),
        groups,
        plan.group_size,
        parameters={"first_group": INT32, "out": BUFFER, "table": BUFFER},
        sizes=plan.sizes,
        defines={"PADDED": f"p{graph.entries[graph.roots[0]].argument}", **plan.defines},
        types={"key": (job.keys, plan.lanes)},
        nbytes=(job.frame.result.nbytes + graph.layout().nbytes) * groups // plan.groups,
        work=groups * plan.operations // 4,
    )
    return job.complete(design, plan.lanes)
