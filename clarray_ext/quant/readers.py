"""Ops that read packed fields and block parameters at any positions.

Each checks at run time whether its lanes are neighbours, and then reads them together. So views, gathered
rows and every kind of consumer get the fast path, from one kernel.
"""

from functools import cache
from string import Template

from ..dtypes import FLOAT16, UINT8, DType, c_type
from ..graph.op import Op, Pointer, Uniform, read_source
from .formats import Format
from .schemes import Levels


def at_lanes(text: str, lanes: int) -> str:
    """Vector-generic C, for a number of lanes."""
    return Template(text).substitute(N=lanes if lanes > 1 else "")


def field_helpers(levels: Levels | None) -> tuple[str, ...]:
    """The vector-generic C that a format's expressions call."""
    decoders = (levels.function,) if levels else ()
    return read_source(__file__, "lanes.cl"), read_source(__file__, "fields.cl"), *decoders


def _each_lane(result: DType, read: str) -> str:
    """Statements that return `read` of each lane `one` of `at`."""
    return f"""
        $E places[$N]; {c_type(result)} found[$N];
        vstore$N(at, 0, places);
        EACH_LANE($N) {{ $E one = places[lane]; found[lane] = {read}; }}
        return vload$N(0, found);
    """


@cache
def field_op(format: Format, name: str, result: DType, expression: str, index: DType) -> Op:
    """(each field, positions, a number added to them) to an expression in the terms of a Format."""
    function, fields = f"{format.name}_{name}_{index}_{result}_", ", ".join(format.fields)
    declared = "".join(f"global const uchar *{field}, " for field in format.fields)
    advance = " ".join(f"{field} += at / {format.size} * {size};" for field, size in format.fields.items())
    definition = f"""INLINE {c_type(result)}$N {function}$N({declared}u{c_type(index)} at) {{
    uint j = at % {format.size}; {advance}
    return {expression};
}}"""
    helpers = (*field_helpers(format.levels), definition)
    code = f"""
        at += start;
        #if $N + 0
        if (all(at == (at.s0 & -$N) + ($T)COUNT_$N)) return {function}$N({fields}, at.s0);
        {_each_lane(result, f"{function}({fields}, one)")}
        #else
        return {function}({fields}, at);
        #endif
    """
    return Op(
        name,
        (*[Pointer(UINT8)] * len(format.fields), index, Uniform(index)),
        result,
        code,
        len(format.fields) + 1,
        (*(at_lanes(helper, 1) for helper in helpers), *helpers),
        names=(*format.fields, "at", "start"),
    )


@cache
def block_parameter_op(dtype: DType, block_size: int, index: DType) -> Op:
    """(parameters, row, column, a start for each, the stride between blocks) to each element's parameter."""
    half = dtype == FLOAT16
    read = "vload_half(0, p + {})" if half else "p[{}]"
    code = f"""
        $T at = row + first_row + as_$T(as_$U(column + first_column) / {block_size}) * stride;
        #if $N + 0
        if (all(at == at.s0)) return ($R)({read.format("at.s0")});
        if (all(at == at.s0 + ($T)COUNT_$N)) return vload{"_half" * half}$N(0, p + at.s0);
        {_each_lane(dtype, read.format("one"))}
        #else
        return {read.format("at")};
        #endif
    """
    return Op(
        "block_parameter",
        (Pointer(dtype), index, index, *[Uniform(index)] * 3),
        dtype,
        code,
        helpers=(read_source(__file__, "lanes.cl"),),
        names=("p", "row", "column", "first_row", "first_column", "stride"),
        moves=True,
    )
