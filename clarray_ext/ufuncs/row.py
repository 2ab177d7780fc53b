"""A row of the ufunc table, and how it becomes an operation for given dtypes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..base.dtypes import BOOL, DType, is_narrow
from ..base.errors import Unsupported
from ..codegen.op import DIVISION, TRANSCENDENTAL, Op, read_source

INTEGER, REAL, COMPLEX, COMPLEX_MATH = (
    read_source(__file__, name) for name in ("integer.cl", "real.cl", "complex.cl", "complex_math.cl")
)


class Code(NamedTuple):
    """C in the language of `Op.code`. For a bool result, a C comparison will do."""

    text: str
    cost: int = 1
    helpers: tuple[str, ...] = ()
    lanewise: bool = False
    approximate: bool = False


def math(text: str, cost: int = TRANSCENDENTAL) -> Code:
    """Code that calls the driver's inexact math functions."""
    return Code(text, cost, approximate=True)


def integer(text: str, cost: int = DIVISION) -> Code:
    return Code(text, cost, (INTEGER,))


def complex_(text: str, cost: int = 2) -> Code:
    return Code(text, cost, (COMPLEX,))


def complex_math(text: str) -> Code:
    return Code(text, 4 * TRANSCENDENTAL, (COMPLEX, COMPLEX_MATH), lanewise=True)


@dataclass(frozen=True, eq=False)
class Row:
    """One elementwise operation.

    `code` maps kinds of the first input's dtype (b, i, u, f, c, and e for narrow floats where they differ)
    to C. A ufunc with two outputs has `parts` instead.
    """

    name: str
    ufunc: np.ufunc  # whose dtype rules apply
    code: Mapping[str, str | Code]
    identity: Callable[[DType], Any] | None = None  # given if a reduction may be reordered
    enhanced: bool = False  # takes `saturate` and `activation`
    overflows: bool = False  # takes `saturate`, even if it is not enhanced
    parts: tuple["Row", ...] = ()
    # The forms and layouts of calls that have passed every check: see call.py.
    known: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def option_names(self) -> tuple[str, ...]:
        """The options that apply to it, which are also keywords of its `cx` function."""
        return ("saturate", "activation") if self.enhanced else ("saturate",) if self.overflows else ()


@cache
def row_op(row: Row, inputs: tuple[DType, ...], result: DType) -> Op:
    letters = "ef" if is_narrow(inputs[0]) else inputs[0].kind
    code = next((c for letter in letters for kinds, c in row.code.items() if letter in kinds), None)
    if code is None:
        raise Unsupported(f"{row.name} has no device version for {inputs[0]}")
    return make_op(row.name, inputs, result, code)


def make_op(name: str, inputs: tuple[DType, ...], result: DType, code: str | Code) -> Op:
    text, cost, helpers, lanewise, approximate = Code(code) if isinstance(code, str) else code
    if result == BOOL:
        text = f"convert_$R({text}) & ($R)1"  # a vector comparison gives -1 for true
    return Op(name, inputs, result, text, cost, helpers, lanewise=lanewise, approximate=approximate)
