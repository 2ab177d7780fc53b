"""An operation on elements, as data."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeAlias

from ..base.dtypes import DType, is_double

# Costs are in simple arithmetic instructions per element. They steer fusion, never results.
FREE, DIVISION, TRANSCENDENTAL = 0, 4, 16


@dataclass(frozen=True)
class Pointer:
    """A parameter that is a whole array, which the code indexes itself: `global const T *`."""

    dtype: DType


@dataclass(frozen=True)
class Uniform:
    """A parameter that is always a host scalar, and stays a C scalar beside vectors."""

    dtype: DType


Parameter: TypeAlias = DType | Pointer | Uniform


@dataclass(frozen=True)
class Op:
    """One C function from parameters to a result.

    `code` is an expression, or statements with a `return`, over the parameters' `names`. It must be
    valid for scalars and for vectors, unless `lanewise`. It and `helpers` may use these placeholders,
    which describe the first value parameter:

        $T  its type (float4)               $E  one element (float)      $N  the lanes ("4" or "")
        $S  signed, same size (int4)        $U  unsigned (uint4)         $W  unsigned, 32 bits or more
        $F  a complex type's real type      $K  literal suffix ("f")     $MIN $MAX $BITS  for integers
        $R  the result's type               $P  suffix of M_PI and its kin ("_F")
        $TO_BITS $FROM_BITS  a narrow float's conversions

    A bool is a uchar that holds 0 or 1. A complex number is a struct of `re` and `im`. A narrow float is a
    float, and such a result is rounded unless the operation only `moves` values. What is read through a
    Pointer goes through `from_memory`.
    """

    name: str
    parameters: tuple[Parameter, ...]
    result: DType
    code: str
    cost: int = 1
    helpers: tuple[str, ...] = ()
    names: tuple[str, ...] = ("x", "y", "z", "w")
    lanewise: bool = False  # the code is scalar, and is called once for each lane
    approximate: bool = False  # a driver's scalar and vector forms may differ in the last bit
    moves: bool = False  # does no arithmetic, so it needs neither rounding nor float64 support
    # Faster code for when each index operand counts up from a multiple of the lanes. Those operands
    # are then scalars: the index of the first lane.
    run_code: str | None = None

    def __hash__(self) -> int:
        return hash(self.code)  # operations key hot caches, and a string remembers its hash

    @property
    def needs_float64(self) -> bool:
        return not self.moves and any(is_double(dtype_of(p)) for p in (*self.parameters, self.result))


def dtype_of(parameter: Parameter) -> DType:
    return parameter.dtype if isinstance(parameter, Pointer | Uniform) else parameter


@cache
def read_source(module_file: str, name: str) -> str:
    """The text of a .cl file that lies beside a module."""
    return Path(module_file).with_name(name).read_text(encoding="utf-8")
