"""Searches in sorted tables, as operations that fuse."""

from functools import cache

from ..dtypes import FLOAT16, INT32, DType, c_type
from ..graph.node import Node
from ..graph.op import TRANSCENDENTAL, Op, Pointer, Uniform
from ..graph.record import apply
from .gather import offset_dtype


@cache
def _search_op(table: DType, common: DType, position: DType, right: bool) -> Op:
    """All lanes bisect in step and without branches, so that their cache misses overlap."""
    less = "({0} < {1} || ({1} != {1} && {0} == {0}))" if common.kind == "f" else "({0} < {1})"
    goes_after = "!" + less.format("x", "probe.v") if right else less.format("probe.v", "x")
    place = "table + (found.lanes[lane] + step - 1) * stride"
    code = f"""
        union {{ $R v; {c_type(position)} lanes[vec_step($R)]; }} found;
        union {{ $T v; $E lanes[vec_step($T)]; }} probe;
        found.v = 0;
        while (length > 0) {{
            {c_type(position)} step = length > 1 ? length / 2 : 1;
            UNROLL EACH(vec_step($T))
                probe.lanes[lane] = {f"vload_half(0, {place})" if table == FLOAT16 else f"*({place})"};
            found.v += convert_$R({goes_after}) != 0 ? ($R)step : ($R)0;
            length -= step;
        }}
        return found.v;
    """
    parameters = common, Pointer(table), Uniform(position), Uniform(position)
    return Op(
        "search", parameters, position, code, 4 * TRANSCENDENTAL, names=("x", "table", "length", "stride")
    )


def search(table: Node, values: Node, common: DType, right: bool) -> Node:
    """`np.searchsorted` in a vector of reals, compared as `common`. The result may be int32."""
    op = _search_op(table.dtype, common, offset_dtype(table.layout), right)
    return apply(op, values, table, table.shape[0], table.layout.strides[0])


@cache
def _even_bin_op(dtype: DType) -> Op:
    code = """
        if (!(x >= edges[0] && x <= edges[last + 1])) return last + 1;
        $T guess = (x - edges[0]) * scale;
        int bin = guess < last ? (int)guess : last;
        while (x < edges[bin]) bin--;
        while (bin < last && x >= edges[bin + 1]) bin++;
        return bin;
    """
    parameters = dtype, Pointer(dtype), Uniform(INT32), Uniform(dtype)
    return Op(
        "bin", parameters, INT32, code, TRANSCENDENTAL, names=("x", "edges", "last", "scale"), lanewise=True
    )


def even_bins(edges: Node, values: Node, bins_per_unit: float) -> Node:
    """Each value's bin among nearly even `edges`; the number of bins if it is in none.

    Arithmetic gives a guess and the edges have the last word. They are contiguous, float32 or float64.
    """
    return apply(_even_bin_op(edges.dtype), values, edges, edges.shape[0] - 2, bins_per_unit)
