"""The skeleton for exact distance transforms, which go one axis at a time."""

from math import prod

from ...base.dtypes import INT32, DType, is_float
from ...base.integers import ceil_div
from ...base.layout import dense
from ...base.tracing import derive, pin
from ...codegen.design import Design
from ...codegen.loader import make_loader
from ...codegen.lowering import lower
from ...codegen.op import read_source
from ...codegen.structure import BUFFER, Graph
from ...graph.launcher import compute, launch, new_result
from ...graph.node import Node, computed

RADIX = 4  # how much closer each launch's places lie. More takes fewer launches, but longer searches
GPU_DEPTH = 4  # loads in flight
FAR_INTEGER = 2**31  # no uint32 cost that is added to it may reach this


def far(dtype: DType) -> float:
    """The cost of a place that is no candidate."""
    return float("inf") if is_float(dtype) else FAR_INTEGER


def nearest_along(costs: Node, axis: int, spacing: float) -> tuple[Node, Node]:
    """For each place i along `axis`: the least `costs[j] + ((i - j) * spacing)**2`, and its first j.

    A line without candidates gets `far` and -1. Both results are in C order.
    """
    context, shape = costs.context, costs.shape
    least, places = new_result(context, dense(costs.dtype, shape)), computed(context, dense(INT32, shape))
    compute(costs)  # every launch reads them
    steps = [1]
    while steps[-1] < shape[axis] - 1:
        steps.append(steps[-1] * RADIX)
    for step in reversed(steps):
        settings = axis, step, step == steps[-1]
        launch(context, _design, settings, [costs], (least.buffer, places.buffer, spacing))
    return least, places


def _design(graph: Graph, axis: int, step: int, is_first: bool) -> Design:
    device, shape, dtype, axis = graph.device, graph.layout().shape, graph.layout().dtype, pin(axis)
    lines, sharers = prod(shape[:axis]), 1 if device.is_cpu else RADIX - 1
    line_items = (
        derive(min, shape[axis], 2) if is_first else ceil_div(shape[axis] - 1, RADIX * step) * sharers
    )
    items = lines * line_items * prod(shape[axis + 1 :])
    groups = [range(axis), [axis], range(axis + 1, len(shape))]
    return Design(
        "nearest",
        read_source(__file__, "nearest.cl"),
        groups=ceil_div(items, device.group_size),
        group_size=device.group_size,
        loaders=[make_loader("a", lower(graph), groups, 1, device)],
        parameters={"costs": BUFFER, "nearest": BUFFER, "spacing": dtype},
        sizes={
            "lines": lines,
            "length": shape[axis],
            "line_items": line_items,
            "step": step,
            "reach": 2 * RADIX * step,
        },
        defines={
            "RADIX": RADIX,
            "SHARERS": sharers,
            "IS_FIRST": int(is_first),
            "DEPTH": 1 if device.is_cpu else GPU_DEPTH,
            "FAR": "INFINITY" if is_float(dtype) else f"{FAR_INTEGER}u",
        },
        types={"cost": (dtype, 1)},
        nbytes=items * (dtype.itemsize + INT32.itemsize),
    )
