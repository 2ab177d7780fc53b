"""The matrix product skeleton.

Its tiling, and so the order of its sums, depends only on shapes and dtypes, never on the work that is
fused into it.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from ..base.dtypes import DType, is_double, is_float
from ..base.errors import Unsupported
from ..base.integers import ceil_div
from ..base.layout import Layout, Shape, dense
from ..base.tracing import cached_on_sizes
from ..cl.device import Device
from ..codegen.design import Design
from ..codegen.loader import Loader, make_loader, vector_lanes
from ..codegen.lowering import lower
from ..codegen.op import Op, read_source
from ..codegen.structure import BUFFER, Graph
from ..graph.launcher import launch, new_result
from ..graph.node import Node
from ..graph.record import produce

SIDES = (16, 32, 64, 128)  # of a tile
GPU_DEPTH, CPU_DEPTH = 64, 256  # bytes of each row that are staged at a time
MIN_SPAN = 256  # summed elements that make a split worth its partial results
MAX_SPAN = 1 << 16  # beyond this, a running float32 sum loses too much
GROUPS_PER_UNIT = 2  # of the largest size, to keep a compute unit busy


class Axes(NamedTuple):
    """The roles of the axes that two operands share. They come in this order."""

    batch: Shape
    rows: Shape  # the second operand has length 1 here
    columns: Shape  # the first operand has length 1 here
    summed: Shape


class _Tiling(NamedTuple):
    down: int  # members of a work-group
    across: int
    rows: int  # of each member's patch
    columns: int
    depth: int

    @property
    def height(self) -> int:
        return self.down * self.rows

    @property
    def width(self) -> int:
        return self.across * self.columns


def matmul(a: Node, b: Node, shape: Shape, axes: Axes, dtype: DType) -> Node:
    """Partial sums of `a * b`, which has the non-empty `shape`, over `axes.summed`.

    The result has the other axes, after a first one that is left to add up if the sum was split.
    `dtype` is a float or an
    unsigned integer of 4 or 8 bytes.
    """
    context = a.context
    if not context.device.float64 and any(map(is_double, (a.dtype, b.dtype, dtype))):
        raise Unsupported(f"matmul needs float64, which {context.device} lacks")
    splits, kept = (
        _plan(_extents(shape, axes), dtype, context.device)[2],
        shape[: len(shape) - len(axes.summed)],
    )
    return produce(multiply, dense(dtype, (splits, *kept) if splits > 1 else kept), (a, b), shape, axes)


def multiply(layout: Layout, operands: Sequence[Node], shape: Shape, axes: Axes) -> Node:
    context = operands[0].context
    result = new_result(context, layout)
    launch(context, _design, (shape, axes, layout.dtype), operands, (result.buffer,))
    return result


def _extents(shape: Shape, axes: Axes) -> Shape:
    return tuple(prod(shape[axis] for axis in group) for group in axes)


@cached_on_sizes
def _plan(extents: Shape, dtype: DType, device: Device) -> tuple[_Tiling, int, int]:
    """(tiling, summed elements for each work-group, splits)"""
    batches, rows, columns, length = extents

    def tiles(tiling: _Tiling) -> int:
        return batches * ceil_div(rows, tiling.height) * ceil_div(columns, tiling.width)

    for largest in SIDES[-1], SIDES[-2]:
        height, width = (next(s for s in SIDES if s >= min(n, largest)) for n in (rows, columns))
        tiling = (_cpu_tiling if device.is_cpu else _gpu_tiling)(height, width, dtype.itemsize, device)
        if tiles(tiling) >= device.compute_units:
            break
    share = 1 if device.is_cpu else device.group_size // (tiling.down * tiling.across)
    # Small groups mean thin tiles, which wait on memory and so want twice the threads.
    wanted = GROUPS_PER_UNIT * (2 * share if share > 1 else 1) * device.compute_units
    splits = max(min(wanted // tiles(tiling), length // MIN_SPAN), ceil_div(length, MAX_SPAN))
    span = ceil_div(length, splits * tiling.depth) * tiling.depth
    return tiling, span, ceil_div(length, span)


def _cpu_tiling(height: int, width: int, itemsize: int, device: Device) -> _Tiling:
    """A patch takes 16 of AVX-512's registers."""
    columns = min(width, 128 // itemsize)
    return _Tiling(height // 8, width // columns, 8, columns, CPU_DEPTH // itemsize)


def _gpu_tiling(height: int, width: int, itemsize: int, device: Device) -> _Tiling:
    rows, columns = (8 if side == SIDES[-1] else 4 for side in (height, width))
    if itemsize == 8 and rows == columns == 8:  # too many registers
        width, columns = width // 2, 4
    down, across = height // rows, width // columns
    while down * across > device.group_size:
        down, across = (down // 2, across) if down > across else (down, across // 2)
    lanes, depth = vector_lanes(device, itemsize), GPU_DEPTH // itemsize
    staged = 2 * (down * rows + across * columns + 2 * lanes) * itemsize
    while depth > lanes and depth * staged > device.local_memory:
        depth //= 2
    return _Tiling(down, across, rows, columns, depth)


def _loader(
    graph: Graph, root: int, shape: Shape, axes: Axes, dtype: DType, reads: int
) -> tuple[Loader, bool]:
    """One operand's loader, and whether its lanes run along the summed axes."""
    layout, (own, other) = graph.layout(root), (axes[1 + root], axes[2 - root])
    below = (graph.entries[position] for position in graph.below[graph.roots[root]])
    if 0 < sum(entry.layout.nbytes for entry in below if entry.form is None) < layout.nbytes:
        reads = 1  # quantized data, say: decoding it in every tile saves the memory of the whole matrix
    outline = tuple(1 if axis in other else n for axis, n in enumerate(shape))
    flow = lower(graph, (root,), outline, dtypes=[dtype], reads=reads)
    moving = [
        a for a in layout.memory_order() if a not in axes.batch and outline[a] > 1 and layout.strides[a]
    ]
    along = not moving or moving[-1] in axes.summed
    groups = [axes.batch, own, axes.summed] if along else [axes.batch, axes.summed, own]
    lanes = vector_lanes(graph.device, dtype.itemsize)
    return make_loader("ab"[root], flow, groups, lanes, graph.device), along


def _design(graph: Graph, shape: Shape, axes: Axes, dtype: DType) -> Design:
    device, (batches, rows, columns, length) = graph.device, _extents(shape, axes)
    tiling, span, _ = _plan((batches, rows, columns, length), dtype, device)
    lanes = vector_lanes(device, dtype.itemsize)
    tiles_down, tiles_across = ceil_div(rows, tiling.height), ceil_div(columns, tiling.width)
    a, a_along = _loader(graph, 0, shape, axes, dtype, tiles_across)
    b, b_along = _loader(graph, 1, shape, axes, dtype, tiles_down)
    matrices = batches * ceil_div(length, span)
    multiply_add = Op("multiply_add", (dtype,) * 3, dtype, "fma(x, y, z)" if is_float(dtype) else "x * y + z")
    return Design(
        "matmul",
        read_source(__file__, "matmul.cl"),
        groups=matrices * tiles_down * tiles_across,
        group_size=1 if device.is_cpu else tiling.down * tiling.across,
        loaders=[a, b],
        parameters={"out": BUFFER},
        sizes={
            "batches": batches,
            "rows": rows,
            "columns": columns,
            "length": length,
            "span": span,
            "tiles_down": tiles_down,
            "tiles_across": tiles_across,
            "largest_index": max(matrices * rows * columns, length + span),
        },
        defines={
            "LANES": lanes,
            "DOWN": tiling.down,
            "ACROSS": tiling.across,
            "ROWS": tiling.rows,
            "VECTORS": tiling.columns // lanes,
            "DEPTH": tiling.depth,
            "A_ALONG": int(a_along),
            "B_ALONG": int(b_along),
            "WHOLE_VECTORS": int(columns % lanes == 0),
        },
        types={"sum": (dtype, lanes)},
        functions={"multiply_add": (multiply_add, lanes)},
        nbytes=matrices * rows * columns * dtype.itemsize,
        work=prod(shape) // 4,
    )
