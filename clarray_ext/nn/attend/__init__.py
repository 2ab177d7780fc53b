"""The kernels of attention. They read their operands through loaders, so a quantized cache stays packed."""

from collections.abc import Sequence

from ...base.layout import Layout
from ...codegen.design import Design
from ...codegen.structure import Graph
from ...graph.launcher import launch, new_result
from ...graph.node import Node
from . import dots, lanes, tensor
from .problem import Problem

MAX_DEPTH = 1024  # a query and a result then fit the smallest local memory


def attend(layout: Layout, operands: Sequence[Node], scale: float, length: int, first_sees: int) -> Node:
    """Of q, k, v and perhaps a mask. Query t sees the first `min(length, first_sees + t)` keys."""
    result = new_result(operands[0].context, layout)
    launch(result.context, _design, (layout, length, first_sees), operands, [scale, result.buffer])
    return result


def _design(graph: Graph, result: Layout, length: int, first_sees: int) -> Design:
    problem = Problem(graph, result, length, first_sees)
    return (tensor if tensor.suits(problem) else lanes if lanes.suits(problem) else dots).design(problem)
