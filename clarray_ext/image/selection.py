"""The job of the rank filters."""

from dataclasses import dataclass, replace

from ..base.dtypes import is_float
from ..codegen.design import Design
from ..codegen.loader import MAX_LANES
from ..codegen.op import Op
from .job import Job
from .keys import key_to_bits, to_key
from .network import Network, selection_network

MAX_CELLS, MAX_EXTREME_CELLS = 125, 400  # larger networks outgrow the registers, and build slowly
MAX_BOX_SIDE = 64  # beyond it, a minimum or maximum is faster in several passes
MANY_CELLS = 49  # a network for more than this gives half as many rows at a time
ROWS = 8


@dataclass(frozen=True)
class Selection(Job):
    """The value of this rank, counted from the lowest, in each window."""

    rank: int

    @property
    def to_key(self) -> Op:
        return to_key(self.dtype, self.rank == 0)

    @property
    def is_extreme(self) -> bool:
        return self.rank in (0, self.frame.window.cells - 1)

    @property
    def extreme(self) -> str:
        return "max" if self.rank else "min"

    @property
    def looks_for_nan(self) -> bool:
        """A minimum or a maximum need not: its keys put NaN at the end that wins."""
        return is_float(self.dtype) and not self.is_extreme

    @property
    def network_rows(self) -> int:
        window = self.frame.window
        if window.cells > (MAX_EXTREME_CELLS if self.is_extreme else MAX_CELLS):
            return 0
        if self.is_extreme and window.mask is None and max(window.shape) > MAX_BOX_SIDE:
            return 0
        return ROWS if window.cells <= MANY_CELLS else ROWS // 2

    def network(self, rows: int) -> Network:
        return selection_network(self.frame.window, self.rank, rows, self.looks_for_nan)

    def complete(self, design: Design, lanes: int) -> Design:
        defines = {
            "FINISH(x)": f"({key_to_bits(self.dtype)})",
            "HIGHEST_KEY": "((key_t)-1)",
            "FIRST(key, weight)": "key",
            "NEXT(total, key, weight)": f"{self.extreme}(total, key)",
            "TOTAL(total, cells)": "total",
        }
        types = {"result": (self.keys, min(lanes, MAX_LANES))}
        return replace(design, defines={**design.defines, **defines}, types={**design.types, **types})
