"""Chooses a tile and a split for tensor.cl, by an estimate of the time."""

from functools import lru_cache

from ...base.dtypes import FLOAT32, DType
from ...base.integers import ceil_div
from ...base.layout import Shape
from ...base.tracing import derive, pin
from ...cl.device import Device
from ...codegen import vendor
from .tiling import MIN_SPAN, Tiling

LEAST_IN_PARTS = 128  # summed elements, below which float32 is more accurate by multiply-adds
MAX_STAGES, MAX_SPLITS = 4, 1024
SHALLOW, DEEP = 64, 128  # bytes of each row in a stage
LONG = 4 * DEEP  # bytes of a row, from which deep stages pay
# Tiles, each with the part that one warp takes.
TILES = {
    (128, 128): (64, 64),
    (128, 64): (32, 64),
    (64, 128): (32, 64),
    (64, 64): (32, 32),
    (128, 32): (32, 32),
    (32, 128): (32, 32),
    (128, 16): (32, 16),
    (16, 128): (16, 32),
    (32, 32): (16, 16),
    (16, 16): (16, 16),
}
# Costs, in multiply-adds of one compute unit: of fetching a value; and, by item size, of another launch.
FETCH_COST, LAUNCH_COST = 40, {1: 64 << 20, 2: 32 << 20, 4: 8 << 20, 8: 4 << 20}
STRIP_COST = 0.6  # against the same tile by single warps


def apply(device: Device, operand: DType, length: int) -> bool:
    return vendor.multiplies(device, operand) and (operand != FLOAT32 or length >= LEAST_IN_PARTS)


def choose(extents: Shape, operand: DType, device: Device) -> tuple[Tiling, int]:
    """(the tiling, the splits)"""
    choices = _choices(operand, bool(extents[3] * operand.itemsize > LONG), device)
    best = derive(_cheapest, choices, device.compute_units, *extents)
    return choices[pin(best % len(choices))], best // len(choices)


@lru_cache(64)
def _choices(dtype: DType, is_long: bool, device: Device) -> tuple[Tiling, ...]:
    size, memory = dtype.itemsize, vendor.matrix_memory(device)
    if memory > 2 * device.local_memory:  # leave room for a second work-group
        memory = memory // 2 - 1024
    found = []
    for (height, width), (rows, columns) in TILES.items():
        depth = DEEP if is_long and 3 * _stage_bytes(height, width, DEEP, size) <= memory else SHALLOW
        stages = min(MAX_STAGES if is_long else 3, memory // _stage_bytes(height, width, depth, size))
        if stages >= 2 and (size < 4 or height * width < 128 * 128):  # the others would run out of registers
            found.append(
                Tiling(height, width, height // rows, width // columns, depth // size, dtype, stages)
            )
    if is_long and vendor.multiplies_strips(device, dtype):
        found.append(Tiling(128, 128 if size == 4 else 256, 8, 1, DEEP // size, dtype, MAX_STAGES, True))
    return tuple(found)


def _stage_bytes(height: int, width: int, depth: int, size: int) -> int:
    """At most, with the padding of tensor.cl."""
    padded = depth + (32 if size == 8 else 16)
    return sum(max(side * padded, depth // size * (side * size + 32)) for side in (height, width))


@lru_cache(1024)
def _cheapest(
    choices: tuple[Tiling, ...], units: int, batches: int, rows: int, columns: int, length: int
) -> int:
    """The splits and the number of the choice, in one integer."""
    costs = []
    for number, tiling in enumerate(choices):
        height, width, size = tiling.height, tiling.width, tiling.staged.itemsize
        tiles = batches * ceil_div(rows, height) * ceil_div(columns, width)
        step = (height * width + FETCH_COST * (height + width)) * (STRIP_COST if tiling.in_strips else 1)
        most = min(max(4 * units // tiles, 1), length // MIN_SPAN, MAX_SPLITS)
        for splits in {1, *(max(most * part // 4, 1) for part in (1, 2, 4))}:
            is_alone = tiles * splits < 2 * units  # then nothing hides a group's waits
            waves = ceil_div(tiles * splits, units) + is_alone / 4
            cost = waves * (length / splits + LONG / size) * step + (splits > 1) * LAUNCH_COST[size]
            costs.append((cost, splits * len(choices) + number))
    return min(costs)[1]


def with_spare_registers(tiling: Tiling) -> Tiling:
    """For operands that pass through registers on their way. The sums keep their order."""
    if tiling.in_strips:
        return tiling
    if tiling.height * tiling.width > 64 * 64:
        tiling = tiling._replace(down=2 * tiling.down)
    return tiling._replace(depth=SHALLOW // tiling.staged.itemsize, stages=2)
