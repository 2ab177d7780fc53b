"""Ops that read packed fields and block parameters at any positions.

Lanes that are neighbours are read together. An `aligned` Op is given a `start` that is a multiple of the
most lanes, so the plan can often promise that; it then has no branch, and a GPU has all of a kernel's loads
in flight at once. Otherwise it checks at run time, which serves views and gathered rows.
"""

from functools import cache
from string import Template

from ..base.dtypes import UINT8, DType, c_type, from_memory
from ..codegen.loader import MAX_LANES
from ..codegen.op import Op, Pointer, Uniform, read_source
from .formats import Format
from .schemes import Levels


def at_lanes(text: str, lanes: int) -> str:
    """Vector-generic C, for a number of lanes."""
    return Template(text).substitute(N=lanes if lanes > 1 else "")


def is_aligned(start: int) -> bool:
    return start % MAX_LANES == 0


def field_helpers(format: Format, levels: Levels | None) -> tuple[str, ...]:
    """The vector-generic C that a format's expressions call."""
    decoders = (levels.function,) if levels else ()
    return read_source(__file__, "lanes.cl"), read_source(__file__, "fields.cl"), *format.functions, *decoders


def _each_lane(result: DType, read: str) -> str:
    """Statements that return `read` of each lane `one` of `at`."""
    return f"""
        $E places[$N]; {c_type(result)} found[$N];
        vstore$N(at, 0, places);
        EACH_LANE($N) {{ $E one = places[lane]; found[lane] = {read}; }}
        return vload$N(0, found);
    """


@cache
def field_op(format: Format, name: str, result: DType, expression: str, index: DType, aligned: bool) -> Op:
    """(each operand, positions, a number added to them) to an expression in the terms of a Format."""
    function, fields = f"{format.name}_{name}_{index}_{result}_", ", ".join(format.operands)
    declared = "".join(f"global const uchar *{field}, " for field in format.operands)
    advance = " ".join(f"{field} += at / {format.size} * {size};" for field, size in format.fields.items())
    definition = f"""INLINE {c_type(result)}$N {function}$N({declared}u{c_type(index)} at) {{
    uint j = at % {format.size} & -vec_step(uint$N); {advance}
    return {expression};
}}"""
    helpers = (*field_helpers(format, format.levels), definition)
    code = f"""
        at += start;
        #if $N + 0
        $E first = at.s0 & -$N;
        if (all(at == first + ($T)COUNT_$N)) return {function}$N({fields}, first);
        {_each_lane(result, f"{function}({fields}, one)")}
        #else
        return {function}({fields}, at);
        #endif
    """
    return Op(
        name,
        (*[Pointer(UINT8)] * len(format.operands), index, Uniform(index)),
        result,
        code,
        len(format.operands) + 1,
        (*(at_lanes(helper, 1) for helper in helpers), *helpers),
        names=(*format.operands, "at", "start"),
        run_code=f"{function}$N({fields}, at + start)" if aligned else None,
    )


@cache
def block_parameter_op(dtype: DType, block_size: int, index: DType, strided: bool, aligned: bool) -> Op:
    """(parameters, columns, a number added to them) to the parameter of each column's block.

    A `strided` one also takes (rows, a number added to them, the stride between blocks).
    """
    read = from_memory(dtype, "p[{}]")
    code = f"""
        $T at = as_$T(as_$U(column + start) / {block_size}){" * stride + row + first_row" * strided};
        #if $N + 0 > 4
        if (all(at == at.s0)) return ($R)({read.format("at.s0")});
        if (all(at == at.s0 + ($T)COUNT_$N)) return {from_memory(dtype, "vload$N(0, p + at.s0)")};
        #endif
        #if $N + 0
        {_each_lane(dtype, read.format("one"))}
        #else
        return {read.format("at")};
        #endif
    """
    in_one_block = aligned and not strided and block_size % MAX_LANES == 0
    return Op(
        "block_parameter",
        (Pointer(dtype), index, Uniform(index), *(index, Uniform(index), Uniform(index)) * strided),
        dtype,
        code,
        helpers=(read_source(__file__, "lanes.cl"),),
        names=("p", "column", "start", "row", "first_row", "stride"),
        moves=True,
        run_code=f"($R)({read.format(f'(u$E)(column + start) / {block_size}')})" if in_one_block else None,
    )
