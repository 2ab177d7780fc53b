"""The skeleton of depthwise convolution and pooling. It is recorded, and takes in the work after it."""

from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..base.dtypes import DType, c_type, int_range, is_float, register_dtype
from ..base.integers import ceil_div
from ..base.layout import Shape, broadcast_shapes, dense, merge_axes
from ..codegen.design import Design
from ..codegen.epilogue import lower_epilogue, lower_operand
from ..codegen.form import REDUCTION, Form
from ..codegen.loader import ANYWHERE, MAX_LANES, make_loader, vector_lanes
from ..codegen.map import Goal, with_outputs
from ..codegen.op import TRANSCENDENTAL, Op, read_source
from ..codegen.structure import Graph
from ..graph.node import Node
from ..graph.record import follow_reduction, record
from ..ufuncs.row import row_op
from ..ufuncs.table import ROWS
from .geometry import Geometry

WEIGHTED, MAXIMUM, SUM, AVERAGE = "depthwise", "max_pool", "sum_pool", "mean_pool"
CPU_RUN, GPU_RUN = 8, 4  # rows of results for one work-item
MOST_UNROLLED = 9  # taps
MOST_SHARED = 7  # the height of a window whose rows of pixels are kept in registers


class _Detail(NamedTuple):
    function: str
    geometry: Geometry
    axis: int  # of the height. The width follows


def combine_windows(
    function: str, operands: tuple[Node, ...], axis: int, geometry: Geometry, dtype: DType
) -> Node:
    """Each window of an image, in `dtype`. Weights have the window's size on the image's two axes.

    The other axes broadcast, and none is empty.
    """
    image = operands[0].shape[axis : axis + 2]
    shape = broadcast_shapes([_with_plane(x.shape, axis, geometry.positions(image)) for x in operands])
    form = _form(_Detail(function, geometry, axis), dtype, *(x.dtype for x in operands))
    return follow_reduction(record(operands[0].context, form, dense(dtype, shape), operands))


def _with_plane(shape: Shape, axis: int, plane: Shape) -> Shape:
    return (*shape[:axis], *plane, *shape[axis + 2 :])


@lru_cache(1024)
def _form(detail: _Detail, dtype: DType, *operands: DType) -> Form:
    op = Op(detail.function, (dtype,) * len(operands), dtype, "", TRANSCENDENTAL)
    return Form(REDUCTION, op, operands, _design, detail)


def _design(graph: Graph, position: int, goal: Goal) -> Design | None:
    device, entry = graph.device, graph.entries[position]
    (function, geometry, axis), shape, dtype = entry.form.detail, entry.layout.shape, entry.layout.dtype
    outer, inner = range(axis), range(axis + 2, len(shape))
    outers, inners, (down, across) = prod(shape[:axis]), prod(shape[axis + 2 :]), shape[axis : axis + 2]
    is_planar, taps = bool(inners == 1), prod(geometry.size)
    length = across if is_planar else inners
    epilogue = lower_epilogue(graph, position, goal, "combined", length)
    if epilogue is None:
        return None
    image = graph.entries[entry.sources[0]].layout.shape[axis : axis + 2]
    reads = 1 if taps <= prod(geometry.stride) else 2  # cheap work, such as dequantizing, stays fused
    x, *weights = (
        lower_operand(graph, source, _with_plane(shape, axis, plane), dtype, reads)
        for source, plane in zip(entry.sources, (image, geometry.size), strict=False)
    )
    lanes = min(vector_lanes(device, register_dtype(dtype).itemsize), MAX_LANES if device.is_cpu else 8)
    if is_planar:
        is_even = (
            len(merge_axes(x.shape, [axis, axis + 1], [access.strides for access in x.accesses])[0]) <= 1
        )
        lanes = lanes if device.is_cpu and is_even and geometry.stride[1] <= 2 else 1
    elif not device.is_cpu and inners % lanes:
        lanes = 1
    groups = [outer, [axis], [axis + 1], inner]
    if is_planar and lanes > 1:
        loaders = [make_loader("x", x, [outer, [axis, axis + 1]], lanes, device, starts=ANYWHERE)]
    else:
        loaders = [make_loader("x", x, groups, lanes, device)]
    loaders += [make_loader("w", flow, groups, 1 if is_planar else lanes, device) for flow in weights]
    loaders.append(epilogue.loader(lanes, device))

    run = 1 if down == 1 else CPU_RUN if device.is_cpu else GPU_RUN
    vectors, bands = ceil_div(length, lanes), ceil_div(down, run)
    row_items = vectors if is_planar else across * vectors
    sizes = {"outers": outers, "inners": inners, "vectors": vectors, "bands": bands, "row_items": row_items}
    sizes |= {"height": image[0], "width": image[1], "results_down": down, "results_across": across}
    pairs = {
        "taps": geometry.size,
        "step": geometry.stride,
        "gap": geometry.dilation,
        "before": geometry.before,
    }
    for name, pair in pairs.items():
        sizes |= {f"{name}_down": pair[0], f"{name}_across": pair[1]}
    sizes["largest_index"] = max(geometry.padded(image)) + MAX_LANES * max(geometry.stride)
    group_size, is_small = 1 if device.is_cpu else device.group_size, taps <= MOST_UNROLLED
    shares = geometry.size[0] <= MOST_SHARED and geometry.stride[0] <= 2 and geometry.dilation[0] == 1
    combine, start = _combining(function, dtype)
    defines: dict[str, Any] = {
        "RUN": run,
        "LANES": lanes,
        "PLANAR": int(is_planar),
        "STEP": geometry.stride[1] if is_planar and lanes > 1 else 0,
        "WHOLE": int(length % lanes == 0),
        "TAPS_DOWN": f"(index_t){geometry.size[0]}" if shares else "taps_down",
        "SHARED_STEP": geometry.stride[0] * shares,
        "TAPS_ACROSS": f"(index_t){geometry.size[1]}" if is_small else "taps_across",
        "UNROLL_TAPS": "UNROLL" if is_small and not device.is_cpu else "",
        "WEIGHTED": int(function == WEIGHTED),
        "AVERAGES": int(function == AVERAGE),
        "START": start,
        "AS_MASK": f"convert_{c_type(np.dtype(f'i{register_dtype(dtype).itemsize}'), lanes)}",
        "AS_SUMS": f"convert_{c_type(dtype, lanes)}",
        "STORE_ALL": epilogue.store_calls(),
    }
    design = Design(
        function,
        read_source(__file__, "windows.cl"),
        groups=ceil_div(outers * bands * (1 if device.is_cpu else row_items), group_size),
        group_size=group_size,
        loaders=loaders,
        sizes=sizes,
        defines=defines,
        types={"sum": (dtype, lanes)},
        functions={"combine": (combine, lanes)},
        variables={"combined": (dtype, lanes)},
        work=entry.layout.size * taps,
    )
    return with_outputs(design, epilogue.outputs)


def _combining(function: str, dtype: DType) -> tuple[Op, str]:
    """The operation that takes in a pixel, and C for the value that leaves it without effect."""
    if function == WEIGHTED:
        return Op(
            "multiply_add", (dtype,) * 3, dtype, "fma(x, y, z)" if is_float(dtype) else "x * y + z"
        ), "0"
    if function != MAXIMUM:
        return row_op(ROWS[np.add], (dtype, dtype), dtype), "0"
    least = "-INFINITY" if is_float(dtype) else f"({int_range(dtype)[0] + 1}L - 1)"
    return row_op(ROWS[np.maximum], (dtype, dtype), dtype), least
