"""How a product is shared out. That, and so the order of its sums, depends only on sizes and dtypes."""

from typing import NamedTuple

from ...base.dtypes import FLOAT32, INT32, DType
from ...base.integers import ceil_div, round_up
from ...base.layout import Shape
from ...base.tracing import cached_on_sizes
from ...cl.device import Device
from ...codegen.loader import vector_lanes
from . import tensor_tilings
from .tiling import MIN_SPAN, Tiling

SIDES = (16, 32, 64, 128)  # of a tile
GPU_DEPTH, CPU_DEPTH = 64, 256  # bytes of each row that are staged at a time
MAX_SPAN = 1 << 15  # beyond this, a running float32 sum loses too much, and products of bytes overflow int32
GROUPS_PER_UNIT = 2  # of the largest size, to keep a compute unit busy


class Plan(NamedTuple):
    tiling: Tiling
    span: int  # summed elements for each work-group
    splits: int


@cached_on_sizes
def plan(extents: Shape, operand: DType, result: DType, device: Device) -> Plan:
    """`operand` is the result's dtype, a narrow float, or a byte of either sign."""
    length = extents[3]
    if tensor_tilings.apply(device, operand, length):
        tiling, splits = tensor_tilings.choose(extents, operand, device)
    else:
        tiling, splits = _in_registers(extents, result, device)
    span = round_up(ceil_div(length, max(splits, ceil_div(length, MAX_SPAN))), tiling.depth)
    return Plan(tiling, span, ceil_div(length, span))


def _in_registers(extents: Shape, result: DType, device: Device) -> tuple[Tiling, int]:
    batches, rows, columns, length = extents
    for largest in SIDES[-1], SIDES[-2]:
        height, width = (next(s for s in SIDES if s >= min(n, largest)) for n in (rows, columns))
        tiling = (_cpu_tiling if device.is_cpu else _gpu_tiling)(height, width, result, device)
        tiles = batches * ceil_div(rows, tiling.height) * ceil_div(columns, tiling.width)
        if tiles >= device.compute_units:
            break
    if device.is_cpu and result == INT32:  # floats multiply faster, and a stage's sum of bytes is exact
        tiling = tiling._replace(staged=FLOAT32)
    # Small groups mean thin tiles, which wait on memory and so want twice the threads.
    share = 1 if device.is_cpu else device.group_size // tiling.threads
    wanted = GROUPS_PER_UNIT * (2 * share if share > 1 else 1) * device.compute_units
    return tiling, min(wanted // tiles, length // MIN_SPAN)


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
