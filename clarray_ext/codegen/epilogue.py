"""The work before and after a recorded value whose skeleton gives whole rows of results."""

from collections.abc import Sequence
from itertools import accumulate
from math import prod
from operator import mul
from typing import NamedTuple

from ..base.dtypes import DType
from ..base.layout import Shape
from ..cl.device import Device
from .limits import ComputeFirst
from .loader import Loader, make_loader
from .lowering import Access, Flow, lower_entries
from .map import Goal, lower_goal, store_calls
from .structure import Graph


class Epilogue(NamedTuple):
    variable: str  # the C vector in which the skeleton has its results
    flow: Flow
    stores: Sequence[Access]
    outputs: Sequence[int]
    groups: Sequence[Sequence[int]]  # the goal's axes that count rows, and those along a row

    def loader(self, lanes: int, device: Device) -> Loader:
        return make_loader(
            "c", self.flow, self.groups, lanes, device, stores=self.stores, vectors=[self.variable]
        )

    def store_calls(self) -> str:
        return store_calls("c", len(self.stores))


def lower_epilogue(graph: Graph, position: int, goal: Goal, variable: str, length: int) -> Epilogue | None:
    """None unless the goal is a map of the entry at `position`, with whole axes for rows of `length`."""
    if prod(goal.shape) != graph.entries[position].layout.size:
        return None
    flow, stores, outputs = lower_goal(graph, goal, {position: (variable, None)})
    if position not in flow.known:
        return None
    order = sorted((a for a, n in enumerate(goal.shape) if n > 1), key=lambda a: flow.known[position][a])
    runs = [1, *accumulate((goal.shape[axis] for axis in order), mul)]
    inner = next((count for count, run in enumerate(runs) if run == length), None)
    if inner is None:
        return None
    return Epilogue(variable, flow, stores, outputs, [order[inner:][::-1], order[:inner][::-1]])


def lower_operand(graph: Graph, position: int, shape: Shape, dtype: DType, reads: int) -> Flow:
    """An operand that follows from another such value is stored, and so becomes that one's epilogue."""
    below, base = (graph.entries[p] for p in graph.below[position]), graph.base(position)
    if graph.entries[base].is_pending and any(entry.is_pending and entry.form.design for entry in below):
        raise ComputeFirst(base)
    return lower_entries(graph, [position], shape, dtypes=[dtype], reads=reads)
