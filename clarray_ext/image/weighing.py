"""The job of the linear filters, and of morphology with a structure that is not flat."""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ..base.dtypes import FLOAT32, DType, c_type
from ..codegen.casts import cast_op, copy_op
from ..codegen.design import Design
from ..codegen.op import Op
from ..codegen.structure import BUFFER
from .job import Job
from .network import Cell, Network
from .window import Window

MAX_CELLS, MANY_CELLS, ROWS = 225, 65, 8  # as for a selection
MAX_MEAN_CELLS = 128  # a longer mean is faster in several passes

# How the cells and their weights combine. SPARSE_SUM leaves out cells of weight 0, even if they are NaN.
# LOWEST and HIGHEST add each weight to its cell. MEAN has no weights.
SUM, SPARSE_SUM, MEAN, LOWEST, HIGHEST = "sum", "sparse sum", "mean", "lowest", "highest"
# The order of the terms. With SciPy's, a float64 sum has SciPy's last bit, on which truncation depends.
# EVEN and ODD start at the middle, and add or subtract opposite cells before they weigh them.
FORWARD, LAST_FIRST, EVEN, ODD = "forward", "last first", "even", "odd"
SIGNS = {EVEN: "+", ODD: "-"}


class Stage(NamedTuple):
    """One filter, without its weights. Each cell has one, in the C order of the array's axes."""

    window: Window
    order: str = FORWARD

    @property
    def terms(self) -> tuple[int, range]:
        """The cell that comes first, and those that follow."""
        cells = self.window.cells
        if self.order == FORWARD:
            return 0, range(1, cells)
        first = cells - 1 if self.order == LAST_FIRST else cells // 2
        return first, range(first)


@dataclass(frozen=True)
class Weighing(Job):
    """Filters along different axes, one after the other. `dtype` is the float in which they work."""

    combine: str
    stages: tuple[Stage, ...]
    rounded: DType  # of the values between two stages; for LOWEST and HIGHEST, of a cell plus its weight

    @property
    def to_key(self) -> Op:
        return copy_op(self.dtype)

    @property
    def network_rows(self) -> int:
        cells = self.frame.window.cells
        has_area = len(self.frame.window.sides) > 1
        if cells > (MAX_MEAN_CELLS if self.combine == MEAN else MAX_CELLS):
            return 0
        return ROWS // 2 if cells > MANY_CELLS and has_area else ROWS

    def cells(self, stage: Stage) -> np.ndarray:
        """The z, y and x of each of a stage's cells."""
        found = np.argwhere(stage.window.as_array())
        none = np.zeros(len(found), found.dtype)
        return np.stack([none if axis is None else found[:, axis] for axis in self.frame.filtered], 1)

    def network(self, rows: int) -> Network:
        """Each stage is worked out wherever the next one reads it."""
        cells = [[(y, z, x) for z, y, x in self.cells(stage).tolist()] for stage in self.stages]
        places = [[(row, 0, 0) for row in range(rows)]]
        for listed in cells[:0:-1]:
            places.insert(0, sorted({_moved(place, cell) for place in places[0] for cell in listed}))
        writer = _Writer()
        starts = accumulate(map(len, cells), initial=0)
        for stage, listed, wanted, start in zip(self.stages, cells, places, starts, strict=False):
            writer.stage(stage, listed, wanted, start, "" if wanted is places[-1] else "ROUND")
        writer.lines += [f"PUT({place[0]}, {writer.values[place]});" for place in places[-1]]
        return Network(" \\\n    ".join(writer.lines), len(writer.lines))

    def complete(self, design: Design, lanes: int) -> Design:
        result = self.frame.result.dtype
        functions = {
            "FINISH": (cast_op(self.dtype, result), lanes),
            "narrow": (cast_op(self.dtype, self.rounded), lanes),
            "widen": (cast_op(self.rounded, self.dtype), lanes),
        }
        product = "fma(key, (work_v)(weight), total)" if self.dtype == FLOAT32 else "total + key * weight"
        candidate = "ROUND(key + weight)"
        first, following = {
            SUM: ("key * weight", product),
            SPARSE_SUM: ("weight == 0 ? (work_v)0 : key * weight", f"weight == 0 ? total : {product}"),
            MEAN: ("key", "total + key"),
            LOWEST: ("key + weight", f"total <= {candidate} || total != total ? total : {candidate}"),
            HIGHEST: ("key + weight", f"total >= {candidate} || total != total ? total : {candidate}"),
        }[self.combine]
        is_mean = self.combine == MEAN
        defines = {
            "ROUND(x)": "widen(narrow(x))",
            "WEIGHT(k)": "0" if is_mean else f"((global const {c_type(self.dtype)} *)weights)[k]",
            "FIRST(key, weight)": f"({first})",
            "NEXT(total, key, weight)": f"({following})",
            "TOTAL(total, cells)": "DIVIDE(total, (work_v)(cells))" if is_mean else "total",
        }
        return replace(
            design,
            parameters={**design.parameters, **({} if is_mean else {"weights": BUFFER})},
            defines={**design.defines, **defines},
            types={**design.types, "result": (result, lanes)},
            functions={**design.functions, **functions},
        )


def _moved(place: Cell, by: Cell) -> Cell:
    return place[0] + by[0], place[1] + by[1], place[2] + by[2]


class _Writer:
    """Writes a term for all places before the next term, so that few weights and cells are alive at once."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.values: dict[Cell, str] = {}  # what the next stage reads. The first one adds to it as it goes

    def declare(self, value: str, c_type: str = "work_v") -> str:
        name = f"v{len(self.lines)}"
        self.lines.append(f"{c_type} {name} = {value};")
        return name

    def read(self, place: Cell) -> str:
        if place not in self.values:
            self.values[place] = self.declare("TAP({}, {}, {})".format(*place))
        return self.values[place]

    def stage(self, stage: Stage, cells: list[Cell], places: list[Cell], start: int, rounding: str) -> None:
        first, others = stage.terms
        weight = self.declare(f"WEIGHT({start + first})", "key_t")
        totals = {p: self.declare(f"FIRST({self.read(_moved(p, cells[first]))}, {weight})") for p in places}
        for k in others:
            weight = self.declare(f"WEIGHT({start + k})", "key_t")
            for place, total in totals.items():
                key = self.read(_moved(place, cells[k]))
                if stage.order in SIGNS:
                    key = f"({key} {SIGNS[stage.order]} {self.read(_moved(place, cells[-1 - k]))})"
                self.lines.append(f"{total} = NEXT({total}, {key}, {weight});")
        self.values = {p: self.declare(f"{rounding}(TOTAL({t}, {len(cells)}))") for p, t in totals.items()}
