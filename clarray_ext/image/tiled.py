"""Filters with small windows: a network of straight-line code, run over tiles in local memory."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from ..base.dtypes import c_type
from ..base.integers import ceil_div, round_up
from ..cl.device import Device
from ..codegen.design import Design
from ..codegen.loader import MAX_LANES, vector_lanes
from ..codegen.structure import Graph
from ..graph.node import Node, computed
from .job import Job, launch_in_parts, reading_design
from .network import Network

GPU_TILE, CPU_TILE = (32, 512), (16, 1024)  # rows, and bytes in each
MAX_TILE_BYTES = 1 << 15
MAX_UNSHARED_CELLS = 136  # in a network whose rows share none. More only take a GPU's compiler seconds
MIN_TILE_WIDTH, NARROWEST_BYTES = 64, 128  # the second only if nothing else fits
GPU_TEAM = 64  # threads side by side
CPU_REGISTER_BYTES = 64
LONG_VECTOR_PLATFORMS = ("Intel", "Portable Computing Language")  # compile vectors of over 16 lanes


@dataclass(frozen=True, eq=False)
class Tiling:
    job: Job
    network: Network
    rows: int  # that the network gives
    height: int
    width: int
    margin: int  # columns before the tile's first
    pitch: int
    across: int  # tiles
    down: int
    groups: int
    operations: int


@lru_cache(256)
def plan_tiles(job: Job, device: Device) -> Tiling | None:
    """None if the window is too large for this method."""
    frame, itemsize, rows = job.frame, job.keys.itemsize, job.network_rows
    window, (images, depth, image_height, length) = frame.window, frame.extents
    if not rows:
        return None
    while rows > 1 and window.shape[1] == 1 and rows * window.cells > MAX_UNSHARED_CELLS:
        rows //= 2
    height, row_bytes = CPU_TILE if device.is_cpu else GPU_TILE
    if image_height == window.shape[1] == 1:  # one long signal
        rows, height, row_bytes = 1, 1, row_bytes * height // 2
    while height < window.shape[1]:  # or most of what is read would be the tile's surroundings
        height *= 2
    width = max(row_bytes // itemsize, MIN_TILE_WIDTH)
    lanes = vector_lanes(device, itemsize)
    margin = round_up(window.before[2] * frame.channels, lanes)
    sides = margin + round_up((window.shape[2] - 1 - window.before[2]) * frame.channels, lanes)
    room = min(device.local_memory, MAX_TILE_BYTES) // itemsize
    while window.shape[0] * (height + window.shape[1] - 1) * (width + sides) > room:
        if width > MIN_TILE_WIDTH:
            width //= 2
        elif height > max(rows, window.shape[1] // 2):
            height //= 2
        elif width * itemsize > NARROWEST_BYTES:
            width //= 2
        else:
            return None
    network = job.network(rows)
    across, down = ceil_div(length, width), ceil_div(image_height, height)
    groups, operations = images * depth * down * across, height // rows * width * network.steps
    return Tiling(job, network, rows, height, width, margin, width + sides, across, down, groups, operations)


def filter_tiles(node: Node, tiling: Tiling, parameters: tuple[Any, ...]) -> Node:
    result = computed(node.context, tiling.job.frame.result)
    launch_in_parts(node.context, _design, tiling, [node], (result.buffer, *parameters))
    return result


def _network_lanes(device: Device, itemsize: int) -> int:
    if not device.is_cpu:
        return 1
    has_long_vectors = device.platform.startswith(LONG_VECTOR_PLATFORMS)
    return max(MAX_LANES, CPU_REGISTER_BYTES // itemsize) if has_long_vectors else MAX_LANES


def _design(graph: Graph, tiling: Tiling, groups: int) -> Design:
    device, job = graph.device, tiling.job
    window, itemsize = job.frame.window, job.keys.itemsize
    group_size = 1 if device.is_cpu else device.group_size
    base = reading_design(graph, job, "tiled", vector_lanes(device, itemsize), groups, group_size)
    defines: dict[str, int | str] = {
        "NETWORK": tiling.network.code,
        "ROWS": tiling.rows,
        "LANES": _network_lanes(device, itemsize),
        "word_t": c_type(job.keys) if itemsize >= 4 else "uint",
        "RESULT_BYTES": job.frame.result.dtype.itemsize,
        "ACROSS": group_size if tiling.height == 1 else min(GPU_TEAM, tiling.width),
        "TILE_HEIGHT": tiling.height,
        "TILE_WIDTH": tiling.width,
        "MARGIN": tiling.margin,
        "PITCH": tiling.pitch,
        "BEFORE_X": window.before[2],
        **dict(zip(("WINDOW_DEPTH", "WINDOW_HEIGHT", "WINDOW_WIDTH"), window.shape, strict=True)),
    }
    sizes = {
        "tiles_across": tiling.across,
        "tiles_down": tiling.down,
        "before_z": window.before[0],
        "before_y": window.before[1],
    }
    design = replace(
        base,
        label="filter",
        sizes={**base.sizes, **sizes},
        defines={**base.defines, **defines},
        nbytes=job.frame.result.nbytes * groups // tiling.groups,
        work=groups * tiling.operations // 4,
    )
    return job.complete(design, _network_lanes(device, itemsize))
