"""Gathers, as operations: they are recorded like any other, and fuse into whatever reads them."""

from collections.abc import Mapping
from functools import cache

from ..base.dtypes import INT32, INT64, DType, c_type, from_memory
from ..base.integers import NARROW_INDEX_LIMIT, ceil_div
from ..base.layout import Layout, Shape, dense
from ..codegen.op import Op, Pointer, Uniform
from ..graph.node import Node
from ..graph.record import apply, index

GATHER_COST = 8


def index_dtype(limit: int) -> DType:
    """The narrowest dtype for positions up to `limit`."""
    return INT32 if limit < NARROW_INDEX_LIMIT else INT64


def reciprocal(divisor: int, width: int) -> tuple[int, int]:
    """(m, s) such that `n // divisor == (n * m) >> (width + s)` for n below 2^(width - 1). Not for 1."""
    shift = (divisor - 1).bit_length() - 1
    return ceil_div(1 << width + shift, divisor), shift


def offset_dtype(layout: Layout) -> DType:
    return index_dtype(max((layout.high - layout.low, *layout.shape)))


@cache
def _advance_op(dtype: DType) -> Op:
    parameters = (dtype, dtype, Uniform(dtype), Uniform(dtype))
    code = "start + (i < 0 ? i + length : i) * stride"
    return Op("locate", parameters, dtype, code, 2, names=("start", "i", "length", "stride"))


def offsets(layout: Layout, indices: Mapping[int, Node]) -> Node:
    """How far past a layout's first element the given indices lead, by axis. Negative ones count back."""
    op = _advance_op(offset_dtype(layout))
    total: Node | int = 0
    for axis, node in indices.items():
        total = apply(op, total, node, layout.shape[axis], layout.strides[axis])
    assert isinstance(total, Node)
    return total


# Where a CPU's lanes are neighbours, one load serves them all.
_READ = """
#if $N + 0
    $E steps[$N];
    UNROLL EACH($N) steps[lane] = lane;
    $R value;
    if (IS_CPU && all(at - vload$N(0, steps) == at.s0)) {{
        value = {whole};
    }} else {{
        $E places[$N];
        {element} values[$N];
        vstore$N(at, 0, places);
        UNROLL EACH($N) values[lane] = {each};
        value = vload$N(0, values);
    }}
#else
    $R value = {one};
#endif
"""


def read_code(dtype: DType) -> str:
    """C that sets `value` to the elements of `source` at the offsets `at`. For complex it is lanewise."""
    if dtype.kind == "c":
        return "\n$R value = {source[at].x, source[at].y};"
    reads = {"whole": "vload$N(0, source + at.s0)", "each": "source[places[lane]]", "one": "source[at]"}
    return _READ.format(
        element=c_type(dtype), **{name: from_memory(dtype, read) for name, read in reads.items()}
    )


@cache
def _gather_op(dtype: DType, offset: DType) -> Op:
    code = f"at += within; {read_code(dtype)} return value;"
    parameters, names = (Pointer(dtype), offset, offset), ("source", "at", "within")
    return Op(
        "gather", parameters, dtype, code, GATHER_COST, names=names, lanewise=dtype.kind == "c", moves=True
    )


def gather(source: Node, starts: Node, shape: Shape, strides: Shape) -> Node:
    """A C-ordered array of the source's elements at the offsets `starts + sum(position * strides)`.

    Nothing is checked here: every offset must lie inside the source.
    """
    op = _gather_op(source.dtype, offset_dtype(source.layout))
    within = index(source.context, shape, strides) if any(strides) else 0
    return apply(op, source, starts, within, layout=dense(source.dtype, shape))
