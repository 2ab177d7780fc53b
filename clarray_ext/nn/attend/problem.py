"""What the designs of attention share. See problem.cl."""

from math import prod
from typing import Any

from ...base.dtypes import BOOL, DType, widened
from ...base.integers import ceil_div
from ...base.layout import Layout, broadcast_shapes
from ...codegen.design import Design
from ...codegen.loader import Loader, make_loader
from ...codegen.lowering import Flow, lower
from ...codegen.op import read_source
from ...codegen.structure import BUFFER, Graph

Q, K, V, MASK = range(4)


class Problem:
    """A *matrix* is one head of keys and values. Its *rows* are the queries of the heads that share it."""

    def __init__(self, graph: Graph, result: Layout, length: int, first_sees: int) -> None:
        self.graph, self.device, self.result, self.real = graph, graph.device, result, widened(result.dtype)
        self.length, self.first_sees = length, first_sees
        *leading, self.queries, self.value_depth = result.shape
        keys, self.depth = graph.layout(K).shape[-2:]
        heads = broadcast_shapes([graph.layout(K).shape[:-2], graph.layout(V).shape[:-2]])[-1:]
        outer = (*leading[:-1], *(heads or (1,))) if leading else ()
        self.matrices = prod(outer)
        self.sharing = leading[-1] // outer[-1] if leading else 1
        self.rows = self.sharing * self.queries
        self.shapes = (
            (*leading, self.queries, self.depth),
            (*outer, keys, self.depth),
            (*outer, keys, self.value_depth),
            (*leading, self.queries, keys),
        )

    def flow(self, operand: int, dtype: DType, reads: int = 1) -> Flow:
        below = [self.graph.entries[p] for p in self.graph.below[self.graph.roots[operand]]]
        if (
            sum(entry.layout.nbytes for entry in below if entry.form is None)
            < self.graph.layout(operand).nbytes
        ):
            reads = 1  # a quantized cache, say, most of which may lie beyond the length
        return lower(self.graph, [operand], self.shapes[operand], dtypes=[dtype], reads=reads)

    def loader(self, operand: int, flow: Flow, lanes: int, has_address: bool = False) -> Loader:
        *leading, time, last = range(len(flow.shape))
        return make_loader(
            "qkvm"[operand], flow, [leading, [time], [last]], lanes, self.device, has_address=has_address
        )

    def design(self, source: str, height: int, splits: int, group_size: int, **parts: Any) -> Design:
        """Work-groups take `height` rows, and one of `splits` ranges of keys. `parts` go into the Design."""
        tiles, has_mask = ceil_div(self.rows, height), len(self.graph.roots) > MASK
        design = Design("attention", source, self.matrices * tiles * splits, group_size, **parts)
        if has_mask:
            design.loaders = [*design.loaders, self.loader(MASK, self.flow(MASK, self.real), 1)]
        design.parameters = {"scale": self.real, "out": BUFFER, **design.parameters}
        names = "matrices", "sharing", "queries", "rows", "depth", "value_depth", "length", "first_sees"
        design.sizes = {name: getattr(self, name) for name in names} | {"tiles": tiles, **design.sizes}
        design.sizes["largest_index"] = self.result.size
        design.defines = {
            "HEIGHT": height,
            "HAS_MASK": int(has_mask),
            "MASK_IS_ADDED": int(has_mask and self.graph.layout(MASK).dtype != BOOL),
            **design.defines,
        }
        design.nbytes = self.result.nbytes
        design.work = self.matrices * self.rows * self.length * (self.depth + self.value_depth) // 4
        return design


SOURCE = read_source(__file__, "problem.cl")
