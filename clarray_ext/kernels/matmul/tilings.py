"""How a product is shared out. That, and so the order of its sums, depends only on sizes and dtypes."""

from functools import lru_cache
from typing import NamedTuple

from ...base.dtypes import FLOAT32, INT32, DType
from ...base.integers import ceil_div, round_up
from ...base.layout import Shape
from ...base.tracing import cached_on_sizes, derive, pin
from ...cl.device import Device
from ...codegen import vendor
from ...codegen.loader import vector_lanes

SIDES = (16, 32, 64, 128)  # of a tile
GPU_DEPTH, CPU_DEPTH = 64, 256  # bytes of each row that are staged at a time
MIN_SPAN = 256  # summed elements that make a split worth its partial results
MAX_SPAN = 1 << 15  # beyond this, a running float32 sum loses too much, and products of bytes overflow int32
GROUPS_PER_UNIT = 2  # of the largest size, to keep a compute unit busy
LEAST_IN_PARTS = 128  # summed elements, below which float32 is more accurate by multiply-adds
MAX_STAGES, DEEP_STAGE = 4, 128  # the latter in bytes of each row
MAX_SPLITS = 1024
# Tiles for matrix instructions, each with the part that one warp takes.
TENSOR_TILES = {
    (256, 128): (64, 64),
    (128, 128): (64, 64),
    (128, 64): (64, 32),
    (64, 128): (32, 64),
    (64, 64): (32, 32),
    (128, 32): (32, 32),
    (32, 128): (32, 32),
    (128, 16): (32, 16),
    (16, 128): (16, 32),
    (32, 32): (16, 16),
    (16, 16): (16, 16),
}
WARP_SUM_BYTES = 64 * 64 * 4  # that its registers hold
# Costs, in multiply-adds of one compute unit: of fetching a value; and, by item size, of another launch.
FETCH_COST, LAUNCH_COST = 40, {1: 64 << 20, 2: 32 << 20, 4: 8 << 20, 8: 4 << 20}


class Tiling(NamedTuple):
    """A tile of `height` by `width` has `down` by `across` members: work-items, or warps if it has stages."""

    height: int
    width: int
    down: int
    across: int
    depth: int
    staged: DType  # what operands are kept as in local memory
    stages: int = 0

    @property
    def threads(self) -> int:
        return self.down * self.across * (vendor.MATRIX_WARP if self.stages else 1)


class Plan(NamedTuple):
    tiling: Tiling
    span: int  # summed elements for each work-group
    splits: int


@cached_on_sizes
def plan(extents: Shape, operand: DType, result: DType, device: Device) -> Plan:
    """`operand` is the result's dtype, a narrow float, or a byte of either sign."""
    length = extents[3]
    if uses_tensors(device, operand, length):
        choice = derive(
            _cheapest, *extents, operand.itemsize, device.compute_units, vendor.matrix_memory(device)
        )
        tile, splits = [*TENSOR_TILES][pin(choice % len(TENSOR_TILES))], choice // len(TENSOR_TILES)
        tiling = _tensor_tiling(
            tile[0], tile[1], operand, bool(length * operand.itemsize > 4 * DEEP_STAGE), device
        )
    else:
        tiling, splits = _in_registers(extents, result, device)
    span = round_up(ceil_div(length, max(splits, ceil_div(length, MAX_SPAN))), tiling.depth)
    return Plan(tiling, span, ceil_div(length, span))


def uses_tensors(device: Device, operand: DType, length: int) -> bool:
    return vendor.multiplies(device, operand) and (operand != FLOAT32 or length >= LEAST_IN_PARTS)


def _in_registers(extents: Shape, result: DType, device: Device) -> tuple[Tiling, int]:
    batches, rows, columns, length = extents
    for largest in SIDES[-1], SIDES[-2]:
        height, width = (next(s for s in SIDES if s >= min(n, largest)) for n in (rows, columns))
        tiling = (_cpu_tiling if device.is_cpu else _gpu_tiling)(height, width, result, device)
        tiles = batches * ceil_div(rows, tiling.height) * ceil_div(columns, tiling.width)
        if tiles >= device.compute_units:
            break
    if (
        device.is_cpu and result == INT32
    ):  # floats multiply faster, and a stage's sum of bytes fits in 24 bits
        tiling = tiling._replace(staged=FLOAT32)
    # Small groups mean thin tiles, which wait on memory and so want twice the threads.
    share = 1 if device.is_cpu else device.group_size // tiling.threads
    wanted = GROUPS_PER_UNIT * (2 * share if share > 1 else 1) * device.compute_units
    return tiling, min(wanted // tiles, length // MIN_SPAN)


@lru_cache(1024)
def _cheapest(batches: int, rows: int, columns: int, length: int, size: int, units: int, memory: int) -> int:
    """The splits and the number of the tile that an estimate favours, in one integer."""
    choices = []
    for number, (height, width) in enumerate(TENSOR_TILES):
        if (
            height * width * max(size, 4) > 8 * WARP_SUM_BYTES
            or 2 * _stage_bytes(height, width, GPU_DEPTH, size) > memory
        ):
            continue
        tiles, step = (
            batches * ceil_div(rows, height) * ceil_div(columns, width),
            height * width + FETCH_COST * (height + width),
        )
        most = min(max(4 * units // tiles, 1), length // MIN_SPAN, MAX_SPLITS)
        for splits in {1, *(max(most * part // 4, 1) for part in (1, 2, 4))}:
            waves = (
                ceil_div(tiles * splits, units) + (tiles * splits < 2 * units) / 4
            )  # a lone group waits more
            cost = waves * (length / splits + 4 * DEEP_STAGE / size) * step + (splits > 1) * LAUNCH_COST[size]
            choices.append((cost, splits * len(TENSOR_TILES) + number))
    return min(choices)[1]


def _cpu_tiling(height: int, width: int, dtype: DType, device: Device) -> Tiling:
    """A patch takes 16 of AVX-512's registers."""
    columns = min(width, 128 // dtype.itemsize)
    return Tiling(height, width, height // 8, width // columns, CPU_DEPTH // dtype.itemsize, dtype)


def _gpu_tiling(height: int, width: int, dtype: DType, device: Device) -> Tiling:
    size = dtype.itemsize
    rows, columns = (8 if side == SIDES[-1] else 4 for side in (height, width))
    if size == 8 and rows == columns == 8:  # too many registers
        width, columns = width // 2, 4
    down, across = height // rows, width // columns
    while down * across > device.group_size:
        down, across = (down // 2, across) if down > across else (down, across // 2)
    lanes, depth = vector_lanes(device, size), GPU_DEPTH // size
    staged = 2 * (down * rows + across * columns + 2 * lanes) * size
    while depth > lanes and depth * staged > device.local_memory:
        depth //= 2
    return Tiling(down * rows, across * columns, down, across, depth, dtype)


def _stage_bytes(height: int, width: int, depth: int, size: int) -> int:
    """At most, with the padding of tensor.cl."""
    return sum(
        max(side * (depth + (32 if size == 8 else 16)), depth // size * (side * size + 32))
        for side in (height, width)
    )


def _tensor_tiling(height: int, width: int, dtype: DType, is_long: bool, device: Device) -> Tiling:
    rows, columns = TENSOR_TILES[height, width]
    if rows * columns * dtype.itemsize > WARP_SUM_BYTES:
        columns //= 2
    warps, memory = height // rows * (width // columns), vendor.matrix_memory(device)
    if warps <= 4 and memory > 2 * device.local_memory:  # leave room for a second group
        memory = memory // 2 - 1024
    depth = (
        DEEP_STAGE
        if is_long and 3 * _stage_bytes(height, width, DEEP_STAGE, dtype.itemsize) <= memory
        else GPU_DEPTH
    )
    stages = min(MAX_STAGES if is_long else 3, memory // _stage_bytes(height, width, depth, dtype.itemsize))
    return Tiling(height, width, height // rows, width // columns, depth // dtype.itemsize, dtype, stages)


def with_spare_registers(tiling: Tiling) -> Tiling:
    """For operands that pass through registers on their way. The sums keep their order."""
    if tiling.height * tiling.width <= 64 * 64:
        return tiling._replace(depth=GPU_DEPTH // tiling.staged.itemsize, stages=2)
    height, width = (128, 64) if tiling.height >= tiling.width else (64, 128)
    return Tiling(
        height, width, height // 32, width // 32, GPU_DEPTH // tiling.staged.itemsize, tiling.staged, 2
    )
