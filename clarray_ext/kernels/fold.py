"""The skeleton for segmented reductions, whose result is the same on every run."""

from collections.abc import Sequence

from ..base.dtypes import INT64, DType
from ..base.integers import ceil_div
from ..base.layout import dense
from ..cl.memory import Buffer
from ..codegen.design import Design
from ..codegen.loader import make_loader
from ..codegen.lowering import lower
from ..codegen.op import Op, dtype_of, read_source
from ..codegen.structure import BUFFER, Graph
from ..graph.launcher import compute, launch
from ..graph.node import Node, computed
from ..graph.storage import View
from .scatter import combining_functions, launch_into

BLOCK = 256


def fold(combine: Op, levels: Sequence[Node], starts: Node, stops: Node, initial: Node) -> Node:
    """For each range, `initial` combined in order with the rows `levels[0][start:stop]`.

    `initial` has the result's dtype and its shape, (ranges, columns), to which the bounds broadcast. Each
    level has its own memory in C order. A second and a third hold the whole blocks of the one before.
    """
    result = computed(initial.context, dense(initial.dtype, initial.shape))
    if result.layout.size:
        settings = initial.dtype, result.layout.size, combine, len(levels) > 1, levels[0].layout.size, False
        parameters = *_buffers(levels), result.buffer, 0
        launch(result.context, _design, settings, [starts, stops, initial], parameters)
    return result


def fold_into(
    target: View, combine: Op, levels: Sequence[Node], starts: Node, stops: Node, offsets: Node
) -> None:
    """`fold`, onto the target's elements at `offsets`. Only empty ranges may repeat one."""
    settings = combine, len(levels) > 1, levels[0].layout.size, True
    launch_into(target, _design, settings, [starts, stops, offsets], _buffers(levels))


def _buffers(levels: Sequence[Node]) -> list[Buffer]:
    for level in levels:
        compute(level)
    return [level.buffer for level in (levels[0], levels[len(levels) // 2], levels[-1])]


def _design(
    graph: Graph, dtype: DType, room: int, combine: Op, blocked: bool, reach: int, in_place: bool
) -> Design:
    device, initial, value = graph.device, graph.layout(2), dtype_of(combine.parameters[1])
    flow = lower(graph, range(3), initial.shape)
    return Design(
        f"{combine.name}.reduceat",
        read_source(__file__, "fold.cl"),
        groups=ceil_div(initial.size, device.group_size),
        group_size=device.group_size,
        loaders=[make_loader("a", flow, [range(2)], 1, device)],
        parameters=dict.fromkeys(("bottom", "middle", "top", "out"), BUFFER) | {"origin": INT64},
        sizes={"columns": initial.shape[1], "reach": reach, "room": room},
        defines={"BLOCK": BLOCK * blocked, "IN_PLACE": int(in_place)},
        types={"value": (value, 1), "target": (dtype, 1)},
        functions=combining_functions(combine, dtype),
        nbytes=reach * value.itemsize,
    )
