"""The skeleton that evaluates a B-spline of order 0 to 5 at any positions, with SciPy's boundary modes."""

from collections.abc import Sequence
from functools import cache
from math import prod
from typing import NamedTuple

from ...base.dtypes import BOOL, DType, int_range, is_float
from ...base.integers import ceil_div, next_power_of_two
from ...base.layout import Layout, Shape, dense
from ...base.tracing import pin
from ...codegen.casts import cast_op
from ...codegen.design import Design
from ...codegen.loader import make_loader
from ...codegen.lowering import lower
from ...codegen.op import Op, read_source
from ...codegen.structure import BUFFER, Graph
from ...graph.launcher import launch, new_result
from ...graph.node import Node
from ...graph.record import index, produce
from ..spans import group_size

TILE_ROWS, TILE_COLUMNS = 64, 32  # of the result, for one work-group
PATCH = 16  # columns for neighbouring work-items. More suit a zoom, and fewer a rotation
LOADS_IN_FLIGHT, MOST_AT_ONCE = 32, 4  # for a GPU thread; and the results that it works on to get there
CPU_RUN = 1024  # results for one work-item, where they form no tiles


class Spline(NamedTuple):
    order: int
    mode: str  # SciPy's name
    axes: Shape  # of the coefficients. Their other axes are the result's too, in the same places
    margin: int  # coefficients that come before position 0
    work: DType  # of the weights and the sum


def evaluate(
    spline: Spline, coefficients: Node, positions: Sequence[Node], outside: float, dtype: DType
) -> Node:
    """The spline's values, in C order. There is one array of positions for each axis, all of one shape."""
    return produce(_evaluate, dense(dtype, positions[0].shape), [coefficients, *positions], spline, outside)


def _evaluate(layout: Layout, sources: Sequence[Node], spline: Spline, outside: float) -> Node:
    coefficients, *positions = sources
    context, strides, planes = coefficients.context, [0] * len(layout.shape), 1
    for axis in reversed(_other_axes(spline, coefficients.shape)):
        strides[axis], planes = planes, planes * coefficients.shape[axis]
    result = new_result(context, layout)
    roots = [*positions, index(context, layout.shape, tuple(strides)), coefficients]
    launch(context, _design, (spline, layout.dtype), roots, (result.buffer, outside))
    return result


def _other_axes(spline: Spline, shape: Shape) -> list[int]:
    return [axis for axis in range(len(shape)) if axis not in spline.axes]


@cache
def rounding_op(work: DType, dtype: DType) -> Op:
    """As SciPy stores a result: an integer is the nearest within range, with halves away from zero."""
    if is_float(dtype):
        return cast_op(work, dtype)
    low, high = int_range(dtype)
    if dtype == BOOL:
        code = "fabs(x) >= 1"
    elif dtype.itemsize < 4:  # a CPU's saturating conversions are slow
        code = f"x = x == x ? x + (x > 0 ? 0.5f : -0.5f) : 0; x = x < {high} ? x : {high};"
        code += f"return (int)(x > {low} ? x : {low});"
    else:
        code = "x == x ? convert_${R}_sat(x + (x > 0 ? 0.5f : -0.5f)) : 0"
    return Op("round", (work,), dtype, code, 3, lanewise=True)


def _design(graph: Graph, spline: Spline, dtype: DType) -> Design:
    device, rank, order, work = graph.device, len(spline.axes), pin(spline.order), spline.work
    axes, taps = [pin(axis) for axis in spline.axes], (order + 1) ** rank
    shape, source, position = graph.layout().shape, graph.layout(rank + 1).shape, graph.layout().dtype
    others, items = _other_axes(spline, source), group_size(device)
    cut = axes[-1] if others else len(shape) - 1  # channels go with the columns
    if min(prod(shape[:cut]), prod(shape[cut:])) >= TILE_COLUMNS // 2 and (
        device.is_cpu or items >= TILE_COLUMNS
    ):
        tile_rows, tile_columns, across = TILE_ROWS, TILE_COLUMNS, min(items, TILE_COLUMNS)
    else:
        cut, tile_rows, tile_columns, across = 0, 1, CPU_RUN if device.is_cpu else items, items
    depth = 1
    if tile_rows > 1 and not device.is_cpu:
        depth = min(next_power_of_two(ceil_div(LOADS_IN_FLIGHT, taps)), MOST_AT_ONCE)
    rows, tiles_across = prod(shape[:cut]), ceil_div(prod(shape[cut:]), tile_columns)
    places = lower(graph, range(rank + 1))
    values = lower(graph, [rank + 1], dtypes=[work], reads=taps)
    indices = ", ".join(f"place[{k}]" for k in range(rank))
    return Design(
        "interpolate",
        read_source(__file__, "splines.cl"),
        groups=ceil_div(rows, tile_rows) * tiles_across,
        group_size=items,
        loaders=[
            make_loader("a", places, [range(cut), range(cut, len(shape))], 1, device),
            make_loader("b", values, [others, *([axis] for axis in axes)], 1, device),
        ],
        parameters={"out": BUFFER, "outside": work},
        sizes={"rows": rows, "tiles_across": tiles_across}
        | {f"length{k}": source[axis] for k, axis in enumerate(axes)},
        defines={
            "RANK": rank,
            "ORDER": order,
            "ALL_TAPS": taps,
            "MODE": spline.mode.upper().replace("-", "_"),
            "MARGIN": pin(spline.margin),
            "POSITIONS": ", ".join(f"at.v{k}" for k in range(rank)),
            "LENGTHS": ", ".join(f"length{k}" for k in range(rank)),
            "COEFFICIENT": f"b_load(plane, {indices}, true).v0",
            "PLANE": f"at.v{rank}",
            "DEPTH": depth,
            "TILE_ROWS": tile_rows,
            "TILE_COLUMNS": tile_columns,
            "ACROSS": across,
            "PATCH": min(PATCH, across),
        },
        types={"position": (position, 1), "work": (work, 1), "result": (dtype, 1)},
        functions={"finish": (rounding_op(work, dtype), 1)},
        nbytes=prod(shape) * dtype.itemsize,
        work=prod(shape) * (dtype.itemsize + 2 * taps),
    )
