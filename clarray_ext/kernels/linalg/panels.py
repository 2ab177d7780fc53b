"""The steps of blocked factorisations that are not matrix products. Each works in place, on a stack.

A *panel* is a few columns of a matrix, from the diagonal down. It is quickest if its columns are contiguous.
"""

from collections.abc import Sequence
from math import prod
from typing import Any

from ...base.dtypes import INT32, INT64, DType
from ...base.integers import ceil_div, next_power_of_two, round_up
from ...base.layout import dense
from ...cl.device import Device
from ...codegen.design import Design
from ...codegen.op import Op, Pointer, Uniform
from ...codegen.plans import Skeleton
from ...codegen.structure import BUFFER, Graph
from ...graph.launcher import launch, new_result
from ...graph.node import Node
from ...graph.record import apply, index
from ...graph.storage import View
from ...graph.write import writable_buffer
from .common import matrix_design, matrix_loader

WIDTH = 32  # of an LU or QR panel
TALL_WIDTH = 16  # of a QR panel that is too tall for a cache, and so is read again for each column
CHOLESKY_ROW_BYTES = 512  # that a work-item holds in registers
SMALL_GROUP, LARGE_GROUP = 64, 1024
LARGE_GROUP_MEMORY = 48 << 10  # devices with less local memory may not have the registers for one either
STRIPS_GROUP, STRIP_BYTES = 512, 256  # which each of those work-items holds in registers
STRIP_ROWS, WIDEST_STRIP = (4, 8, 16, 32), 8  # for each work-item. Each count is another kernel
STRIP_AHEAD = 2  # a strip is so many times as wide as the earlier columns that are read together
GPU_RUN, CPU_RUN = 8, 16  # loads that are made together
CPU_HEIGHT = 256  # rows of a triangle or of a Cholesky panel, for one work-group
TRIANGLE_AHEAD_BYTES = 128  # of its row, that a work-item reads early
GPU_RIGHT_SIDES, CPU_RIGHT_BYTES = 8, 256  # of a row, for one work-group
ONE_GROUP_ROWS, LEAST_SPAN, MOST_PARTS = 4096, 1024, 512  # of a QR panel


def _in_place(
    skeleton: Skeleton, settings: tuple[Any, ...], sources: Sequence[Node], target: View, *results: View
) -> None:
    """The sources may read the target's storage, but none of the elements that the kernel writes."""
    context = target._storage.node.context
    with context.lock:
        buffers = [writable_buffer(array) for array in (target, *results)]
        launch(context, skeleton, settings, [*sources, target._value()], buffers[1:])


def _extents(graph: Graph, root: int = 0) -> tuple[int, int, int]:
    *stack, rows, columns = graph.layout(root).shape
    return prod(stack), rows, columns


def _group_for(rows: int, dtype: DType, device: Device) -> int:
    """For a panel that one work-group takes alone."""
    if device.is_cpu:
        return 1
    is_able = device.max_group_size >= LARGE_GROUP and device.local_memory >= LARGE_GROUP_MEMORY
    if is_able and rows > 4 * device.group_size:
        return LARGE_GROUP if dtype.itemsize <= 8 else LARGE_GROUP // 2
    return device.group_size if rows > 4 * SMALL_GROUP else min(SMALL_GROUP, device.group_size)


def _run(device: Device) -> int:
    return CPU_RUN if device.is_cpu else GPU_RUN


# LU


def lu_width(dtype: DType, device: Device) -> int:
    return WIDTH if 2 * WIDTH * WIDTH * dtype.itemsize <= device.local_memory else WIDTH // 2


def factor_lu(matrix: View, panel: View, pivots: View, corner: int) -> None:
    """Factor the panel that starts at (corner, corner), and interchange whole rows of the matrix."""
    steps, width = pivots._layout.shape[-1], panel._layout.shape[-1]
    _in_place(_design_lu, (corner, steps), (), panel, pivots)
    if matrix._layout.shape[-1] > width:
        _in_place(_design_interchange, (corner, width, steps), (), matrix, pivots)


def _design_lu(graph: Graph, corner: int, steps: int) -> Design:
    device, dtype, (matrices, rows, columns) = graph.device, graph.layout(0).dtype, _extents(graph)
    size, held = min(_group_for(rows, dtype, device), STRIPS_GROUP), STRIP_BYTES // max(dtype.itemsize, 8)
    each = next((count for count in STRIP_ROWS if rows <= count * size and count <= held), 0)
    in_registers = each and size >= SMALL_GROUP
    defines = {"WIDTH": lu_width(dtype, device), "RUN": CPU_RUN}
    if in_registers:
        strip = min(held // each, WIDEST_STRIP)
        defines |= {"ROWS": each, "STRIP": strip, "AHEAD": ceil_div(strip, STRIP_AHEAD)}
    return matrix_design(
        ("pivots", "lu_strips" if in_registers else "lu_panel"),
        dtype,
        defines,
        groups=matrices,
        group_size=size,
        loaders=[matrix_loader(graph, 0, dtype, is_target=True)],
        parameters={"pivots": BUFFER},
        sizes={"rows": rows, "columns": columns, "corner": corner, "steps": steps},
        work=graph.layout(0).nbytes * columns,
    )


def _design_interchange(graph: Graph, corner: int, width: int, steps: int) -> Design:
    device, dtype, (matrices, _, columns) = graph.device, graph.layout(0).dtype, _extents(graph)
    loader, parts = matrix_loader(graph, 0, dtype, is_target=True), ceil_div(columns - width, GPU_RUN)
    loader.nbytes = loader.work = 4 * matrices * columns * width * dtype.itemsize
    return matrix_design(
        ("pivots", "interchange"),
        dtype,
        {"RUN": GPU_RUN},
        groups=matrices * parts,
        group_size=1 if device.is_cpu or device.group_size < 2 * WIDTH else 2 * WIDTH,
        loaders=[loader],
        parameters={"pivots": BUFFER},
        sizes={"parts": parts, "columns": columns, "corner": corner, "width": width, "steps": steps},
    )


_ORIGIN = Op(
    "row_origin",
    (INT64, Pointer(INT32), Uniform(INT64)),
    INT32,
    """
    int row = x % z;
    global const int *pivots = y + (x - row);
    for (int step = z - 1; step >= 0; step--)
        row = row == step ? pivots[step] : row == pivots[step] ? step : row;
    return row;
    """,
    cost=256,
    lanewise=True,
)


def row_order(pivots: Node) -> Node:
    """The row that a square matrix's interchanges leave in each place. `pivots` is in C order."""
    places = index(pivots.context, pivots.shape)
    return apply(_ORIGIN, places, pivots, pivots.shape[-1], layout=dense(INT32, pivots.shape))


# Cholesky


def cholesky_width(dtype: DType, device: Device) -> int:
    return min(CHOLESKY_ROW_BYTES // max(dtype.itemsize, 8), device.group_size // 2)


def factor_cholesky(updated: Node, panel: View) -> None:
    """Fill in a panel of the factor, from that of the matrix less the products of the earlier panels."""
    _in_place(_design_cholesky, (), [updated], panel)


def _design_cholesky(graph: Graph) -> Design:
    device, dtype, (matrices, rows, columns) = graph.device, graph.layout(1).dtype, _extents(graph)
    width = cholesky_width(dtype, device)
    height = CPU_HEIGHT if device.is_cpu else 2 * width
    parts = ceil_div(rows - width, height - width) if rows > width else 1
    return matrix_design(
        ("cholesky_panel",),
        dtype,
        {"WIDTH": width, "HEIGHT": height},
        groups=matrices * parts,
        group_size=1 if device.is_cpu else height,
        loaders=[matrix_loader(graph, 0, dtype), matrix_loader(graph, 1, dtype, is_target=True)],
        sizes={"rows": rows, "columns": columns, "parts": parts},
        work=matrices * rows * columns * width,
    )


# QR


def qr_width(rows: int) -> int:
    return WIDTH if rows <= ONE_GROUP_ROWS else TALL_WIDTH


def factor_qr(panel: View, taus: View, corner: int) -> None:
    """Factor the panel that starts at (corner, corner). No column's size may be far from 1."""
    context, (*stack, rows, columns) = panel._storage.node.context, panel._layout.shape
    span = rows if rows <= ONE_GROUP_ROWS else round_up(ceil_div(rows, MOST_PARTS), LEAST_SPAN)
    parts = ceil_div(rows, span)
    notes = View._of(new_result(context, dense(panel._layout.dtype, (2, prod(stack), parts + 1, WIDTH))))
    for first, last in [(0, columns + 1)] if parts == 1 else [(n, n + 1) for n in range(columns + 1)]:
        _in_place(_design_qr, (corner, taus._layout.shape[-1], span, first, last), (), panel, taus, notes)


def _design_qr(graph: Graph, corner: int, steps: int, span: int, first: int, last: int) -> Design:
    device, dtype, (matrices, rows, columns) = graph.device, graph.layout(0).dtype, _extents(graph)
    parts = ceil_div(rows, span)
    sizes = {"matrices": matrices, "rows": rows, "columns": columns, "corner": corner, "steps": steps}
    sizes |= {"span": span, "parts": parts, "first": first, "last": last}
    # A GPU gives a team to each of WIDTH columns, and idle teams would leave a tall panel short of loads.
    width = max(next_power_of_two(columns), 4) if parts > 1 and not device.is_cpu else WIDTH
    return matrix_design(
        ("qr_panel",),
        dtype,
        {"WIDTH": width, "RUN": _run(device)},
        groups=matrices * parts,
        group_size=1
        if device.is_cpu
        else max(_group_for(span * (parts == 1), dtype, device), device.group_size),
        loaders=[matrix_loader(graph, 0, dtype, is_target=True)],
        parameters={"taus": BUFFER, "notes": BUFFER},
        sizes=sizes | {"largest_index": 2 * matrices * (parts + 1) * WIDTH},
        work=graph.layout(0).nbytes * (last - first),
    )


# Triangular systems


def triangle_side(device: Device) -> int:
    """The most that one launch solves."""
    return CPU_HEIGHT // 2 if device.is_cpu else device.group_size


def substitute(lower: Node, right: View, is_unit: bool) -> None:
    """Overwrite `right` with the solution. Both are stacks of one shape."""
    _in_place(_design_substitute, (is_unit,), [lower], right)


def _design_substitute(graph: Graph, is_unit: bool) -> Design:
    device, dtype, (matrices, rows, columns) = graph.device, graph.layout(1).dtype, _extents(graph, 1)
    widest = min(CPU_RIGHT_BYTES // dtype.itemsize, 32) if device.is_cpu else GPU_RIGHT_SIDES
    # Narrow parts take a GPU less time each, as long as they all run at once.
    width = (
        1 if columns < 4 or (matrices * columns <= 2 * device.compute_units and not device.is_cpu) else widest
    )
    side = triangle_side(device)
    parts = ceil_div(columns, width)
    return matrix_design(
        ("substitute",),
        dtype,
        {
            "WIDTH": width,
            "SIDE": side,
            "UNIT": int(is_unit),
            "AHEAD": TRIANGLE_AHEAD_BYTES // max(dtype.itemsize, 8),
        },
        groups=matrices * parts,
        group_size=1 if device.is_cpu else min(max(next_power_of_two(rows), SMALL_GROUP), side),
        loaders=[matrix_loader(graph, 0, dtype), matrix_loader(graph, 1, dtype, is_target=True)],
        sizes={"rows": rows, "columns": columns, "parts": parts},
        work=matrices * rows * rows * columns,
    )
