"""The skeleton for segmented reductions, whose result is the same on every run."""

from collections.abc import Sequence

from ..base.integers import ceil_div
from ..base.layout import dense
from ..codegen.design import Design
from ..codegen.loader import make_loader
from ..codegen.lowering import lower
from ..codegen.op import Op, dtype_of, read_source
from ..codegen.structure import BUFFER, Graph
from ..graph.launcher import compute, launch
from ..graph.node import Node, computed
from .scatter import combining_functions

BLOCK = 256


def fold(combine: Op, levels: Sequence[Node], starts: Node, stops: Node, initial: Node) -> Node:
    """For each range, `initial` combined in order with the rows `levels[0][start:stop]`.

    `initial` has the result's dtype and its shape, (ranges, columns), to which the bounds broadcast. Each
    level has its own memory in C order. A second and a third hold the whole blocks of the one before.
    """
    result = computed(initial.context, dense(initial.dtype, initial.shape))
    if result.layout.size:
        for level in levels:
            compute(level)
        buffers = [level.buffer for level in (levels[0], levels[len(levels) // 2], levels[-1], result)]
        settings = combine, len(levels) > 1, levels[0].layout.size
        launch(result.context, _design, settings, [starts, stops, initial], buffers)
    return result


def _design(graph: Graph, combine: Op, blocked: bool, reach: int) -> Design:
    device, initial, value = graph.device, graph.layout(2), dtype_of(combine.parameters[1])
    flow = lower(graph, range(3), initial.shape)
    return Design(
        f"{combine.name}.reduceat",
        read_source(__file__, "fold.cl"),
        groups=ceil_div(initial.size, device.group_size),
        group_size=device.group_size,
        loaders=[make_loader("a", flow, [range(2)], 1, device)],
        parameters=dict.fromkeys(("bottom", "middle", "top", "out"), BUFFER),
        sizes={"columns": initial.shape[1], "reach": reach},
        defines={"BLOCK": BLOCK * blocked},
        types={"value": (value, 1), "target": (initial.dtype, 1)},
        functions=combining_functions(combine, initial.dtype),
        nbytes=reach * value.itemsize,
    )
