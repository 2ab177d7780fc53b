"""How a product is shared out. That, and so the order of its sums, depends only on sizes and dtypes."""

from typing import NamedTuple

from ...base.dtypes import FLOAT32, FLOAT64, INT32, DType
from ...base.integers import ceil_div, round_up
from ...base.layout import Shape
from ...base.tracing import cached_on_sizes
from ...cl.device import Device
from ...codegen import vendor
from ...codegen.loader import vector_lanes

SIDES = (16, 32, 64, 128)  # of a tile
GPU_DEPTH, CPU_DEPTH = 64, 256  # bytes of each row that are staged at a time
MIN_SPAN = 256  # summed elements that make a split worth its partial results
MAX_SPAN = 1 << 15  # beyond this, a running float32 sum loses too much, and products of bytes overflow int32
GROUPS_PER_UNIT = 2  # of the largest size, to keep a compute unit busy
LEAST_IN_PARTS = 128  # summed elements, below which float32 is more accurate by multiply-adds
MAX_STAGES = 4
LARGEST = {4: (128, 128), 8: (128, 64)}  # tile on matrix instructions, by the size of a sum
WARP_TILES = {"": (64, 64), "float32": (64, 32), "float64": (32, 32)}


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
    batches, rows, columns, length = extents

    def tiles(tiling: Tiling) -> int:
        return batches * ceil_div(rows, tiling.height) * ceil_div(columns, tiling.width)

    on_tensors = vendor.multiplies(device, operand) and (operand != FLOAT32 or length >= LEAST_IN_PARTS)
    make = _tensor_tiling if on_tensors else _cpu_tiling if device.is_cpu else _gpu_tiling
    for largest in SIDES[-1], SIDES[-2]:
        height, width = (next(s for s in SIDES if s >= min(n, largest)) for n in (rows, columns))
        tiling = make(height, width, operand if on_tensors else result, device)
        if tiles(tiling) >= device.compute_units:
            break
    # Small groups mean thin tiles, which wait on memory and so want twice the threads.
    is_thin = not device.is_cpu and tiling.threads < device.group_size
    share = 1 if not is_thin else 2 if on_tensors else 2 * device.group_size // tiling.threads
    wanted = GROUPS_PER_UNIT * share * device.compute_units
    if on_tensors and tiles(tiling) >= device.compute_units:
        wanted = 0
    splits = max(min(wanted // tiles(tiling), length // MIN_SPAN), ceil_div(length, MAX_SPAN))
    span = round_up(ceil_div(length, splits), tiling.depth)
    if (
        device.is_cpu and result == INT32
    ):  # floats multiply faster, and one stage's sum of bytes fits in 24 bits
        tiling = tiling._replace(staged=FLOAT32)
    return Plan(tiling, span, ceil_div(length, span))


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


def _tensor_tiling(height: int, width: int, dtype: DType, device: Device) -> Tiling:
    tallest, widest = LARGEST[8 if dtype == FLOAT64 else 4]
    if height > tallest // 2 and width > widest:
        height, width = min(height, tallest), widest
    rows, columns = WARP_TILES.get(dtype.name, WARP_TILES[""])
    rows, columns = min(rows, height), min(columns, width)
    while height // rows * (width // columns) < 4 and max(rows, columns) > SIDES[0]:
        rows, columns = (rows // 2, columns) if rows > columns else (rows, columns // 2)
    stages = min(MAX_STAGES, device.local_memory // ((height + width) * GPU_DEPTH))
    return Tiling(height, width, height // rows, width // columns, GPU_DEPTH // dtype.itemsize, dtype, stages)
