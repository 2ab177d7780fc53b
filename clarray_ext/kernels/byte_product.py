"""The product of bytes less their zero points, on a CPU that adds up four products in one instruction."""

from functools import cache
from math import prod
from typing import Any

from ..base.dtypes import INT8, INT32, UINT8, DType
from ..base.integers import ceil_div, round_up
from ..base.layout import Shape, broadcast_shapes, dense, merge_axes
from ..base.tracing import derive
from ..cl.device import Device
from ..cl.fast_forms import AVX512_BYTES
from ..codegen import vendor
from ..codegen.design import Design
from ..codegen.epilogue import lower_epilogue, lower_operand
from ..codegen.form import REDUCTION, Form
from ..codegen.loader import ANYWHERE, MAX_LANES, make_loader
from ..codegen.lowering import Flow
from ..codegen.map import Goal, with_outputs
from ..codegen.op import TRANSCENDENTAL, Op, read_source
from ..codegen.structure import Graph
from ..graph.node import Node
from ..graph.record import fill, follow_reduction, record
from .matmul.design import Axes, extents
from .matmul.plans import MAX_SPAN

SIMULATED_BYTES = "simulated_bytes"  # a device that claims this runs the portable form, for tests
ROWS = 6  # with four vectors each, they take 24 registers
MOST_ROWS, LEAST_ROWS = 64 * ROWS, 16 * ROWS  # of a tile. All its rows share the work of staging b
WIDTHS = (128, 64, 32, 16)
MOST_CHUNKS = 48
GROUPS_PER_UNIT = 2


def suits(device: Device, shape: Shape, axes: Axes) -> bool:
    """Sums are never split, so a long one is left to the other skeletons. So is a product with a vector."""
    if not device.is_cpu or device.fast_forms.isdisjoint((AVX512_BYTES, SIMULATED_BYTES)):
        return False
    batches, rows, columns, length = extents(shape, axes)
    return bool(batches and rows > 1 and columns > 1 and 0 < length <= MAX_SPAN)


def byte_product(a: Node, b: Node, shape: Shape, axes: Axes, a_zero: Any = 0, b_zero: Any = 0) -> Node:
    """The sums in int32 of `(a - a_zero) * (b - b_zero)`, which has this `shape`, over `axes.summed`.

    A zero point is a host scalar, or a node that varies only along its own operand's kept axes.
    """
    zeros = (a_zero, b_zero) if type(b_zero) is Node or b_zero or b.dtype != INT8 else (a_zero,)
    operands = (a, b, *(z if type(z) is Node else fill(a.context, dense(INT32, ()), z) for z in zeros))
    form, kept = _form(axes, *(x.dtype for x in operands)), shape[: len(shape) - len(axes.summed)]
    return follow_reduction(record(a.context, form, dense(INT32, kept), operands))


@cache
def _form(axes: Axes, *operands: DType) -> Form:
    return Form(REDUCTION, Op("matmul", operands, INT32, "", TRANSCENDENTAL), operands, _design, axes)


def _design(graph: Graph, position: int, goal: Goal) -> Design | None:
    device, entry = graph.device, graph.entries[position]
    axes, (a_dtype, b_dtype, *_) = entry.form.detail, entry.form.operands
    shape = broadcast_shapes([graph.entries[source].layout.shape for source in entry.sources])
    batches, rows, columns, length = extents(shape, axes)
    epilogue = lower_epilogue(graph, position, goal, "product", columns)
    if epilogue is None:
        return None
    width = next(n for n in WIDTHS if columns > n // 2 or n == WIDTHS[-1])
    tiles_across = ceil_div(columns, width)
    tile_rows = derive(_tile_rows, rows, batches * tiles_across, device.compute_units)
    tiles_down = ceil_div(rows, tile_rows)

    def flow(operand: int, missing: Shape, dtype: DType) -> Flow:
        outline = tuple(1 if axis in missing else n for axis, n in enumerate(shape))
        return lower_operand(graph, entry.sources[operand], outline, dtype, reads=2)

    a, b = flow(0, axes.columns, a_dtype), flow(1, axes.rows, b_dtype)
    run = _run(a, axes.summed)
    runs, run_length = axes.summed[: -len(run)], prod(shape[axis] for axis in run)
    b_strides = graph.entries[entry.sources[1]].layout.strides
    b_along = bool(_pitch(b_strides, shape, axes.summed) <= _pitch(b_strides, shape, axes.columns))
    b_groups = [axes.batch, axes.columns, runs, run] if b_along else [axes.batch, runs, run, axes.columns]
    loaders = [
        make_loader("a", a, [axes.batch, axes.rows, runs, run], MAX_LANES, device, starts=ANYWHERE),
        make_loader("b", b, b_groups, MAX_LANES, device, starts=ANYWHERE),
        make_loader("y", flow(2, axes.columns + axes.summed, INT32), [axes.batch, axes.rows], 1, device),
        epilogue.loader(MAX_LANES, device),
    ]
    if is_shifted := len(entry.sources) > 3:
        zeros = flow(3, axes.rows + axes.summed, INT32)
        loaders.append(make_loader("z", zeros, [axes.batch, axes.columns], MAX_LANES, device))
    run_chunks = ceil_div(run_length, MAX_LANES)
    chunks = length // run_length * run_chunks
    design = Design(
        "matmul",
        read_source(vendor.__file__, "bytes.cl") + read_source(__file__, "byte_product.cl"),
        groups=batches * tiles_down * tiles_across,
        group_size=1,
        loaders=loaders,
        sizes={
            "rows": rows,
            "columns": columns,
            "length": length,
            "run_length": run_length,
            "run_chunks": run_chunks,
            "chunks": chunks,
            "stage_chunks": ceil_div(chunks, ceil_div(chunks, MOST_CHUNKS)),
            "tile_rows": tile_rows,
            "tiles_down": tiles_down,
            "tiles_across": tiles_across,
        },
        defines={
            "ROWS": ROWS,
            "MOST_ROWS": MOST_ROWS,
            "MOST_CHUNKS": MOST_CHUNKS,
            "WIDTH": width,
            "VECTORS": min(width // MAX_LANES, 4),
            "LONG_RUNS": int(run_length >= MAX_LANES),
            "A_FLIP": 128 * (a_dtype == INT8),
            "B_FLIP": 128 * (b_dtype == UINT8),
            "B_SHIFTED": int(is_shifted),
            "B_ALONG": int(b_along),
            "STORE_ALL": epilogue.store_calls(),
        },
        variables={"product": (INT32, MAX_LANES)},
        work=prod(shape) // 16,
    )
    return with_outputs(design, epilogue.outputs)


def _tile_rows(rows: int, others: int, units: int) -> int:
    """As tall as leaves every compute unit some tiles. There are `others` for each range of rows."""
    tiles = max(min(ceil_div(GROUPS_PER_UNIT * units, others), rows // LEAST_ROWS), ceil_div(rows, MOST_ROWS))
    return round_up(ceil_div(rows, tiles), ROWS)


def _pitch(strides: Shape, shape: Shape, axes: Shape) -> int:
    """The distance between neighbours along these axes."""
    return next((abs(strides[axis]) for axis in reversed(axes) if shape[axis] > 1), 0)


def _run(flow: Flow, summed: Shape) -> Shape:
    """The last summed axes, as many as lie evenly in memory. All of them, if those would not fill a chunk."""
    walks = [access.strides for access in flow.accesses]
    run = next(
        summed[k:] for k in range(len(summed)) if len(merge_axes(flow.shape, summed[k:], walks)[0]) <= 1
    )
    return run if prod(flow.shape[axis] for axis in run) >= MAX_LANES // 2 else summed
