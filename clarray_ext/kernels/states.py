"""Reducers, and the C for their states. Reducers that share a pass have one state, with all their fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from string import Template
from typing import Any, NamedTuple

from ..base.dtypes import DType, c_type, register_dtype, scalar_converter
from ..base.integers import ceil_div
from ..codegen.op import Op, read_source


@dataclass(frozen=True, eq=False)
class Reducer:
    """How to combine states, which have any number of fields.

    `merge` has one Op for each field. It takes both states' first fields, then their second ones, and so on.
    `finish` takes the fields. The first `operands` fields start as elements, and the others as zero.
    """

    name: str
    merge: tuple[Op, ...]
    finish: Op
    identity: Any  # of the first field. That of the others is zero
    operands: int = 1
    indexed: bool = False  # the last field starts as the element's flat index over the reduced axes
    exact: bool = False  # the result does not depend on the order
    ordered: bool = False  # elements must be combined one by one, from the first

    @property
    def result(self) -> DType:
        return self.finish.result

    @property
    def dtypes(self) -> list[DType]:
        return [op.result for op in self.merge]

    @cached_property
    def start(self) -> Any:
        """The identity, as a kernel argument."""
        return scalar_converter(self.dtypes[0])(self.identity)

    @property
    def words(self) -> int:
        """The 32-bit words that a state takes, at most."""
        return len(self.merge) * max(map(_words, self.dtypes))


def _words(dtype: DType) -> int:
    return ceil_div(register_dtype(dtype).itemsize, 4)


class StateCode(NamedTuple):
    """For a Design. `results` are C for each reducer's result, given the state in a variable `s`."""

    source: str
    types: dict[str, tuple[DType, int]]
    functions: dict[str, tuple[Op, int]]
    results: list[str]


def state_code(
    name: str, reducers: Sequence[Reducer], identities: Sequence[str], lanes: int, resumes: bool = False
) -> StateCode:
    """See states.cl. `identities` name kernel parameters. With `resumes`, a loader gives every field."""
    code, loaded, word = StateCode("", {}, {}, []), 0, 0
    rows: list[dict[str, Any]] = []
    for number, (reducer, identity) in enumerate(zip(reducers, identities, strict=True)):
        fields = [f"f{len(rows) + k}" for k in range(len(reducer.merge))]
        for k, (field, op) in enumerate(zip(fields, reducer.merge, strict=True)):
            kind, dtype = f"{name}_{field}", op.result
            start, nothing = f"{kind}_splat(({kind}_t){{0}})", f"({kind}_t){{0}}"
            if reducer.indexed and field == fields[-1]:
                counting = f"({c_type(dtype, lanes)})({', '.join(map(str, range(lanes)))})"
                start = f"{kind}_splat(index) + {kind}_splat(step) * {counting}"
                nothing = "INT_MAX" if dtype.itemsize == 4 else "LONG_MAX"
            if resumes or k < reducer.operands:
                start, loaded = f"values.v{loaded}", loaded + 1
            rows.append(
                {
                    "f": field,
                    "kind": kind,
                    "both": ", ".join(f"a.{other}, b.{other}" for other in fields),
                    "start": start,
                    "nothing": nothing if k else f"{kind}_from_argument({identity})",
                    "word": word,
                    "words": _words(dtype),
                }
            )
            word += _words(dtype)
            code.types[kind] = dtype, lanes
            code.functions.update({f"{kind}_merge_v": (op, lanes), f"{kind}_merge_t": (op, 1)})
        code.functions[f"{name}_finish{number}"] = reducer.finish, 1
        code.results.append(f"{name}_finish{number}({', '.join(f's.{field}' for field in fields)})")
    parts = read_source(__file__, "states.cl").split("@")
    filled = (
        " ".join(Template(part).substitute(row, s=name, LANES=lanes) for row in (rows if k % 2 else rows[:1]))
        for k, part in enumerate(parts)
    )
    return code._replace(source=f"#define {name}_words {word}\n" + "".join(filled))
