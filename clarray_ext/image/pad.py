"""A copy of a frame as keys, with its border written out. In it, each cell of a window is a fixed offset."""

from dataclasses import dataclass, replace
from functools import lru_cache

from ..base.integers import ceil_div, round_up
from ..base.layout import Layout, Shape, dense
from ..cl.device import Device
from ..codegen.design import Design
from ..codegen.loader import MAX_LANES, vector_lanes
from ..codegen.structure import Graph
from ..graph.node import Node, computed
from .job import Border, Job, launch_in_parts, reading_design

OPERATIONS_PER_KEY = 16
CACHE_PERIOD, SKEW = 1024, 128  # bytes. Rows a multiple of the first apart would evict one another


@dataclass(frozen=True, eq=False)
class Padding:
    job: Job
    layout: Layout  # batch, z, y, x. Rows are long enough to read whole vectors for the last pixels too
    margin: int  # columns before the image's first
    corner: int  # the offset of the first pixel's window
    lanes: int
    groups: int
    operations: int

    @property
    def steps(self) -> Shape:
        """The offsets from a cell to the next along z, y and x."""
        return (*self.layout.strides[1:3], self.job.frame.channels)


@lru_cache(256)
def plan_padding(job: Job, device: Device) -> Padding:
    frame, lanes = job.frame, vector_lanes(device, job.dtype.itemsize)
    (images, depth, height, length), (deep, high, wide) = frame.extents, frame.window.shape
    reach = frame.window.before[2] * frame.channels
    margin = round_up(reach, lanes)
    columns = margin - reach + round_up(length, MAX_LANES) + (wide - 1) * frame.channels
    columns = round_up(columns, lanes)
    if high > 1 and columns * job.keys.itemsize % CACHE_PERIOD == 0:
        columns += SKEW // job.keys.itemsize
    layout = dense(job.keys, (images, depth + deep - 1, height + high - 1, columns))
    per_group = lanes * device.group_size
    groups = ceil_div(layout.size, per_group)
    return Padding(job, layout, margin, margin - reach, lanes, groups, per_group * OPERATIONS_PER_KEY)


def pad(node: Node, padding: Padding, border: Border, levels: int = 1) -> Node:
    """The copy, flat, at the start of a buffer that is `levels` times as long."""
    padded = computed(node.context, dense(padding.layout.dtype, (levels * padding.layout.size,)))
    launch_in_parts(node.context, _design, padding, [node], (padded.buffer, *border))
    return padded


def _design(graph: Graph, padding: Padding, groups: int) -> Design:
    layout, before = padding.layout, padding.job.frame.window.before
    base = reading_design(graph, padding.job, "pad", padding.lanes, groups, graph.device.group_size)
    sizes = {
        "keys": layout.size,
        "items": layout.size // padding.lanes,
        "padded_depth": layout.shape[1],
        "padded_height": layout.shape[2],
        "vectors": layout.shape[3] // padding.lanes,
        "before_z": before[0],
        "before_y": before[1],
        "margin": padding.margin,
    }
    return replace(base, sizes={**base.sizes, **sizes}, nbytes=layout.nbytes * groups // padding.groups)
