"""Gathers, as operations: they are recorded like any other, and fuse into whatever reads them."""

from collections.abc import Mapping
from functools import cache

from ..dtypes import FLOAT16, INT32, INT64, DType, c_type
from ..graph.node import Node
from ..graph.op import Op, Pointer, Uniform
from ..graph.record import apply, index
from ..layout import Layout, Shape, dense

GATHER_COST = 8


def index_dtype(limit: int) -> DType:
    """The narrowest dtype for positions up to `limit`."""
    return INT32 if limit < 2**31 else INT64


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


@cache
def _gather_op(dtype: DType, offset: DType) -> Op:
    code, run_code = "p[start + i]", None
    if dtype.kind == "c":
        code = "$R z = {p[start + i].x, p[start + i].y}; return z;"
    else:
        load = "vload_half" if dtype == FLOAT16 else "vload"
        code = "vload_half(0, p + start + i)" if dtype == FLOAT16 else code
        # The test folds away for rows, and fails for a view that cuts across them, such as a diagonal.
        run_code = f"""
            if (all(start == start.s0)) return {load}$N(0, p + start.s0 + i);
            {c_type(dtype)} lanes[$N];
            $E starts[$N];
            vstore$N(start, 0, starts);
            UNROLL EACH($N) lanes[lane] = {code.replace("start + i", "starts[lane] + i + lane")};
            return vload$N(0, lanes);
        """
    parameters, names = (Pointer(dtype), offset, offset), ("p", "start", "i")
    return Op("gather", parameters, dtype, code, GATHER_COST, (), names, True, moves=True, run_code=run_code)


def gather(source: Node, starts: Node, shape: Shape, strides: Shape) -> Node:
    """A C-ordered array of the source's elements at the offsets `starts + sum(position * strides)`.

    Nothing is checked here: every offset must lie inside the source.
    """
    op = _gather_op(source.dtype, offset_dtype(source.layout))
    within = index(source.context, shape, strides) if any(strides) else 0
    return apply(op, source, starts, within, layout=dense(source.dtype, shape))
