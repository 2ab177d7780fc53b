"""How the rows of a Fourier transform are shared out in tiles. It depends only on layouts and the device.

There are two kernels. The *general* one takes the length as an argument, so a new length builds nothing. A
*fitted* one is built for one length, and is for arrays that are large enough to keep a GPU busy.
"""

from typing import NamedTuple

from ...base.dtypes import DType
from ...base.integers import ceil_div, round_up
from ...base.layout import Layout, Shape
from ...cl.device import Device
from ...codegen.loader import MAX_LANES
from . import lengths

COMPLEX, FROM_REAL, TO_REAL = "complex", "from real", "to real"

FITTED_FROM = 1 << 18  # points in all
LARGEST_PRIME, LARGEST_FITTED_PRIME = 127, 31
LOCAL_BYTES = 48 * 1024  # more would leave too few work-groups on a compute unit
LOCAL_RESERVE = 128  # bytes that a driver may take for itself
# Bytes side by side, where a GPU's tile lies across memory. Writing part of a sector is several times slower.
SECTOR, WIDE = 32, 128
TILE_POINTS = 1024  # that a GPU's tile of short rows is filled up to
ITEM_BYTES, LARGEST_GROUP = 128, 512  # of the points that a work-item holds; work-items
ITEM_POINTS = 17  # the most that it holds, on average over a tile
# On a GPU the general kernel is for small arrays, where a short build is worth more than fewer passes.
CPU_BUTTERFLIES, GPU_BUTTERFLIES = (2, 3, 4, 5, 7, 8), (2, 3, 4, 5)
WARP = 32
CPU_LONGEST, CPU_STEP, CPU_PART = 16384, 1024, 4096  # points of a row; of a step; of a row's lane
CPU_LONE = 512  # the longest row that is worth a whole vector's work when the other lanes are idle


class Tiling(NamedTuple):
    dtype: DType  # complex
    kind: str
    axis: int
    points: int  # half of a real transform's length
    radices: Shape
    loads_along: bool  # the axis, as opposed to across the rows
    stores_along: bool
    width: int  # rows
    is_fitted: bool = False
    in_halves: bool = False  # real and imaginary parts take turns in local memory
    interleaved: int = 0  # if a CPU's lanes are not rows, but so many parts of one. Each has `points`

    @property
    def is_along(self) -> bool:
        return self.loads_along and self.stores_along


def lanes_of(device: Device, dtype: DType) -> int:
    return min(2 * max(device.register_bytes, 32) // dtype.itemsize, MAX_LANES) if device.is_cpu else 1


def butterflies_of(device: Device) -> Shape:
    """The radices that the general kernel has code for. Other primes take a slower loop."""
    return CPU_BUTTERFLIES if device.is_cpu else GPU_BUTTERFLIES


def local_slots(device: Device, dtype: DType) -> int:
    return (min(device.local_memory, LOCAL_BYTES) - LOCAL_RESERVE) // dtype.itemsize


def _capacity(device: Device, dtype: DType, is_fitted: bool, in_halves: bool = False) -> int:
    """The most points of a GPU's tile."""
    if not is_fitted:
        return local_slots(device, dtype) // 2
    return min(
        local_slots(device, dtype) << in_halves, ITEM_POINTS * min(device.max_group_size, LARGEST_GROUP)
    )


def _is_fitted(device: Device, points: int, rows: int) -> bool:
    is_large = not device.is_cpu and points * rows >= FITTED_FROM
    return is_large and 1 < lengths.largest_prime(points) <= LARGEST_FITTED_PRIME


def longest_step(device: Device, dtype: DType, points: int, rows: int) -> int:
    """The longest factors that a transform should be broken into, if it is too long for one tile."""
    if device.is_cpu:
        return CPU_STEP
    return _capacity(device, dtype, _is_fitted(device, points, rows)) * dtype.itemsize // SECTOR


def _is_along(layout: Layout, axis: int) -> bool:
    steps = [abs(step) for n, step in zip(layout.shape, layout.strides, strict=True) if n > 1 and step]
    return abs(layout.strides[axis]) <= min(steps, default=0)


def direct_width(dtype: DType) -> int:
    """The most rows that a warp can walk along side by side, and still use whole sectors."""
    return WARP * dtype.itemsize // SECTOR


def choose(device: Device, source: Layout, result: Layout, dtype: DType, axis: int, n: int) -> Tiling | None:
    """For transforms of length n along an axis, if one kernel can do them."""
    is_halved = source.dtype.kind != "c" and n % 2 == 0 and result.shape[axis] == n // 2 + 1
    kind = TO_REAL if result.dtype.kind != "c" else FROM_REAL if is_halved else COMPLEX
    points, rows = n if kind == COMPLEX else n // 2, result.size // result.shape[axis]
    if lengths.largest_prime(points) > LARGEST_PRIME:
        return None
    lanes = lanes_of(device, dtype)
    loads_along, stores_along = (_is_along(x, axis) and x.shape[axis] >= lanes for x in (source, result))
    radices = lengths.general_radices(points, butterflies_of(device))
    tiling = Tiling(dtype, kind, axis, points, radices, loads_along, stores_along, lanes)
    return _on_cpu(tiling, rows) if device.is_cpu else _on_gpu(device, tiling, rows)


def _on_cpu(tiling: Tiling, rows: int) -> Tiling | None:
    lanes, part = tiling.width, tiling.points // tiling.width
    if tiling.kind == COMPLEX and tiling.is_along and tiling.points % lanes**2 == 0 and part <= CPU_PART:
        return tiling._replace(
            points=part, radices=lengths.general_radices(part, CPU_BUTTERFLIES), width=1, interleaved=lanes
        )
    return tiling if tiling.points <= (CPU_LONGEST if 2 * rows >= lanes else CPU_LONE) else None


def _on_gpu(device: Device, tiling: Tiling, rows: int) -> Tiling | None:
    size = tiling.dtype.itemsize
    least = 1 if tiling.is_along or tiling.points <= LARGEST_PRIME else SECTOR // size
    if _is_fitted(device, tiling.points, rows):
        tiling = tiling._replace(radices=lengths.fitted_radices(tiling.points), is_fitted=True)
        if tiling.kind == COMPLEX and _width(device, tiling) < (1 if tiling.is_along else 2 * SECTOR // size):
            tiling = tiling._replace(in_halves=True)
    width = _width(device, tiling)
    return tiling._replace(width=width) if width >= least else None


def _width(device: Device, tiling: Tiling) -> int:
    dtype, points = tiling.dtype, tiling.points
    most = _capacity(device, dtype, tiling.is_fitted, tiling.in_halves) // (points + (tiling.kind != COMPLEX))
    width = min(max(TILE_POINTS // points, 1), most)
    if not tiling.is_along:
        width = min(max(width, (WIDE if tiling.is_fitted else SECTOR) // dtype.itemsize), most)
    elif tiling.is_fitted and points >= WARP:
        width = min(width, direct_width(dtype))
    else:
        return width and width - 1 | 1  # an odd width has no bank conflicts
    return width and 1 << width.bit_length() - 1


def fitted_group_size(device: Device, tiling: Tiling) -> int:
    held = max(ITEM_BYTES // tiling.dtype.itemsize, *tiling.radices)
    total = tiling.width * tiling.points
    items = max(ceil_div(total // radix, (held + radix // 3) // radix) for radix in tiling.radices)
    return min(round_up(items, WARP), LARGEST_GROUP, device.max_group_size)
