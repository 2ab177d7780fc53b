"""The kernel for a recorded product: two loaders, one of two skeletons, and an epilogue."""

from math import prod
from typing import Any, NamedTuple

from ...base.dtypes import INT8, UINT8, UINT16, DType, c_type, is_float, is_narrow
from ...base.integers import ceil_div
from ...base.layout import Shape, broadcast_shapes
from ...codegen import vendor
from ...codegen.casts import from_bits_op, to_bits_op
from ...codegen.design import Design
from ...codegen.epilogue import lower_epilogue, lower_operand
from ...codegen.limits import ComputeFirst
from ...codegen.loader import ALIGNED, Loader, make_loader, vector_lanes
from ...codegen.lowering import LOAD, Flow, Step
from ...codegen.map import Goal, store_calls, with_outputs
from ...codegen.op import FREE, Op, read_source
from ...codegen.structure import Graph
from .plans import plan
from .tensor_tilings import with_spare_registers
from .tiling import Tiling

MAX_RESULT_LANES = 8  # of the epilogue after matrix instructions
WORTH_COPYING = 8  # tiles that read an operand, from which they gain by finding it in plain memory
_AS_UNSIGNED = Op("as_unsigned", (INT8,), UINT8, "as_$R(x)", FREE)


class Axes(NamedTuple):
    """The roles of the axes that two operands share. They come in this order."""

    batch: Shape
    rows: Shape  # the second operand has length 1 here
    columns: Shape  # the first operand has length 1 here
    summed: Shape


def extents(shape: Shape, axes: Axes) -> Shape:
    return tuple(prod(shape[axis] for axis in group) for group in axes)


def design(graph: Graph, position: int, goal: Goal) -> Design | None:
    device, entry = graph.device, graph.entries[position]
    axes, operands, result = entry.form.detail, entry.form.op.parameters, entry.layout.dtype
    shape = broadcast_shapes([graph.entries[source].layout.shape for source in entry.sources])
    batches, rows, columns, length = extents(shape, axes)
    tiling, span, splits = plan((batches, rows, columns, length), operands[0], result, device)
    epilogue = _epilogue(graph, position, goal, columns, tiling)
    if epilogue is None:
        return None
    c, outputs = epilogue
    a, a_along = _operand(graph, position, 0, shape, tiling, ceil_div(columns, tiling.width))
    b, b_along = _operand(graph, position, 1, shape, tiling, ceil_div(rows, tiling.height))
    if tiling.stages and not (is_plain_memory(a) and is_plain_memory(b)):
        tiling = with_spare_registers(tiling)
    tiles_down, tiles_across = ceil_div(rows, tiling.height), ceil_div(columns, tiling.width)
    lanes, result_lanes, staged = a.structure.lanes, c.structure.lanes, a.flow.steps[a.flow.results[0]].dtype
    defines: dict[str, Any] = {
        "HEIGHT": tiling.height,
        "WIDTH": tiling.width,
        "DEPTH": tiling.depth,
        "LANES": lanes,
        "RESULT_LANES": result_lanes,
        "WHOLE_RESULTS": int(not device.is_cpu and columns % result_lanes == 0),
        "A_ALONG": int(a_along),
        "B_ALONG": int(b_along),
        "STORE_ALL": store_calls("c", len(c.stores)),
    }
    source, functions = read_source(__file__, "tiles.cl"), {}
    if tiling.stages:
        strips = vendor.strips(operands[0], operands[1], tiling.width) if tiling.in_strips else ""
        source = vendor.MATRICES + strips + source + read_source(__file__, "tensor.cl")
        defines |= {
            "DOWN": tiling.height // tiling.down // 16,
            "ACROSS": tiling.width // tiling.across // 8,
            "STAGES": tiling.stages,
            "IN_STRIPS": int(tiling.in_strips),
            "IN_PARTS": int(staged.itemsize == 4),
            "A_COPIED": int(is_plain_memory(a)),
            "B_COPIED": int(is_plain_memory(b)),
            "A_EVEN": int(max(a.structure.ranks[1:]) == 1),
            "B_EVEN": int(max(b.structure.ranks[1:]) == 1),
            "MATRIX_A": vendor.MATRIX_KINDS[operands[0]],
            "MATRIX_B": vendor.MATRIX_KINDS[operands[1]],
        }
    else:
        source += read_source(__file__, "registers.cl")
        defines |= {
            "DOWN": tiling.down,
            "ACROSS": tiling.across,
            "ROWS": tiling.height // tiling.down,
            "VECTORS": tiling.width // tiling.across // lanes,
            "AS_RESULT": f"convert_{c_type(result, lanes)}",
        }
        code = "fma(x, y, z)" if is_float(staged) else "x * y + z"
        functions = {"multiply_add": (Op("multiply_add", (staged,) * 3, staged, code), lanes)}
    found = Design(
        "matmul",
        source,
        groups=batches * splits * tiles_down * tiles_across,
        group_size=1 if device.is_cpu else tiling.threads,
        loaders=[a, b, c],
        sizes={
            "batches": batches,
            "rows": rows,
            "columns": columns,
            "length": length,
            "span": span,
            "tiles_down": tiles_down,
            "tiles_across": tiles_across,
            "largest_index": length + span + tiling.depth * tiling.stages,
        },
        defines=defines,
        types={"staged": (staged, lanes), "result": (result, result_lanes)},
        functions=functions,
        variables={"product": (result, result_lanes)},
        work=prod(shape) // (16 if tiling.stages else 4),
    )
    return with_outputs(found, outputs)


def _epilogue(
    graph: Graph, position: int, goal: Goal, columns: int, tiling: Tiling
) -> tuple[Loader, list[int]] | None:
    """The loader that takes sums to the goal, if that is a map of them, and the entries that it stores."""
    device, layout = graph.device, graph.entries[position].layout
    epilogue = lower_epilogue(graph, position, goal, "product", columns)
    if epilogue is None:
        return None
    lanes = vector_lanes(device, layout.dtype.itemsize)
    if tiling.stages:
        lanes = min(vector_lanes(device, max(s.dtype.itemsize for s in epilogue.stores)), MAX_RESULT_LANES)
        lanes = 1 if columns % lanes else lanes
    return epilogue.loader(lanes, device), list(epilogue.outputs)


def _operand(
    graph: Graph, product: int, which: int, shape: Shape, tiling: Tiling, reads: int
) -> tuple[Loader, bool]:
    """One operand's loader, and whether its lanes run along the summed axes. `reads` tiles read it."""
    form, position = graph.entries[product].form, graph.entries[product].sources[which]
    axes, layout, base = form.detail, graph.entries[position].layout, graph.base(position)
    own, other = axes[1 + which], axes[2 - which]
    below = [graph.entries[p] for p in graph.below[position]]
    if 0 < sum(entry.layout.nbytes for entry in below if entry.form is None) < layout.nbytes:
        reads = 1  # quantized data, say: decoding it in every tile saves the memory of the whole matrix
    if graph.entries[base].is_pending and tiling.stages and reads >= WORTH_COPYING:
        raise ComputeFirst(base)
    outline = tuple(1 if axis in other else n for axis, n in enumerate(shape))
    dtype = form.op.parameters[which] if tiling.stages else tiling.staged
    flow = lower_operand(graph, position, outline, dtype, reads)
    if tiling.stages and dtype.itemsize < 4:
        give_bits(flow, dtype)
    moving = [
        a for a in layout.memory_order() if a not in axes.batch and outline[a] > 1 and layout.strides[a]
    ]
    along = not moving or moving[-1] in axes.summed or dtype.itemsize == 1
    groups = [axes.batch, own, axes.summed] if along else [axes.batch, axes.summed, own]
    lanes = vector_lanes(graph.device, dtype.itemsize)
    return make_loader("ab"[which], flow, groups, lanes, graph.device, has_address=bool(tiling.stages)), along


def give_bits(flow: Flow, dtype: DType) -> None:
    """Matrix instructions take narrow floats and bytes as they lie in memory."""
    result = flow.steps[flow.results[0]]
    if is_narrow(dtype) and result.what == from_bits_op(dtype):
        flow.results[0] = result.operands[0]
    elif dtype != UINT8:
        op, bits = (to_bits_op(dtype), UINT16) if is_narrow(dtype) else (_AS_UNSIGNED, UINT8)
        flow.steps.append(Step(op, bits, (flow.results[0],)))
        flow.results[0] = len(flow.steps) - 1


def is_plain_memory(loader: Loader) -> bool:
    steps, loads = loader.structure.steps, loader.structure.loads
    result = steps[loader.structure.results[0]]
    result = steps[result.operands[0]] if result.what is _AS_UNSIGNED else result
    walk = loads[0] if result.what == LOAD and len(loads) == 1 else None
    if not (walk and walk.buffer and walk.mode == ALIGNED):
        return False
    # Windows have several axes along the lanes, and no vector may straddle two rows of the last.
    name, lanes, last = loader.structure.name, loader.structure.lanes, len(walk.inner) - 1
    return not last or bool(loader.sizes[f"{name}_n2_{last}"] % lanes == 0)
