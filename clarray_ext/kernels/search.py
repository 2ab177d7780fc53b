"""Searches in sorted tables, as operations that fuse."""

from functools import cache

import numpy as np

from ..base.dtypes import BOOL, INT32, UINT8, DType, c_type, from_memory, is_float
from ..codegen.op import TRANSCENDENTAL, Op, Pointer, Uniform
from ..graph.host import upload
from ..graph.node import Node
from ..graph.record import apply, cast, index
from .gather import offset_dtype

ROUNDING_MARGIN = 2**-16  # of a bin


@cache
def _search_op(table: DType, common: DType, position: DType, right: bool) -> Op:
    """All lanes bisect in step and without branches, so that their cache misses overlap."""
    less = "({0} < {1} || ({1} != {1} && {0} == {0}))" if is_float(common) else "({0} < {1})"
    goes_after = "!" + less.format("x", "probe.v") if right else less.format("probe.v", "x")
    place = "table + (found.lanes[lane] + step - 1) * stride"
    code = f"""
        union {{ $R v; {c_type(position)} lanes[vec_step($R)]; }} found;
        union {{ $T v; $E lanes[vec_step($T)]; }} probe;
        found.v = 0;
        while (length > 0) {{
            {c_type(position)} step = length > 1 ? length / 2 : 1;
            UNROLL EACH(vec_step($T))
                probe.lanes[lane] = {from_memory(table, f"*({place})")};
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
    if table.dtype == BOOL:  # the operation compares raw bytes, and any but 0 is true
        table = cast(table, UINT8)
    op = _search_op(table.dtype, common, offset_dtype(table.layout), right)
    return apply(op, values, table, table.shape[0], table.layout.strides[0])


@cache
def _run_end_op(dtype: DType, position: DType) -> Op:
    """Gallops and then bisects, so that a short run costs a few neighbouring loads."""
    code = """
        if (at > 0 && keys[at - 1] == keys[at]) return at;
        $T last = at, step = 1;
        for (; step < length - last && keys[last + step] == keys[at]; step *= 2) last += step;
        while (step /= 2) last += step < length - last && keys[last + step] == keys[at] ? step : 0;
        return last + 1;
    """
    parameters = position, Pointer(dtype), Uniform(position)
    return Op("run_end", parameters, position, code, 8, names=("at", "keys", "length"), lanewise=True)


def run_ends(keys: Node) -> Node:
    """For each place in a sorted, gapless vector: the end of the run that starts there, or else the place."""
    places = index(keys.context, keys.shape)
    return apply(_run_end_op(keys.dtype, places.dtype), places, keys, keys.layout.size)


@cache
def _even_bin_op(dtype: DType) -> Op:
    code = """
        $R inside = convert_$R(x >= edges[0] && x <= edges[last + 1]);
        $T place = (x - edges[0]) * scale;
        place = place > 0 ? place : 0;
        place = place < last + 1 ? place : last + 1;
        union { $R v; int lanes[vec_step($R)]; } bin = {min(convert_$R(place), ($R)last)};
        $T part = place - convert_$T(bin.v);
        if (any(inside != 0 && convert_$R(part <= doubt || part >= 1 - doubt) != 0 ? ($R)-1 : ($R)0)) {
            union { $T v; $E lanes[vec_step($T)]; } value = {x};
            EACH_LANE(vec_step($T)) {
                int k = bin.lanes[lane];
                while (k > 0 && value.lanes[lane] < edges[k]) k--;
                while (k < last && value.lanes[lane] >= edges[k + 1]) k++;
                bin.lanes[lane] = k;
            }
        }
        return inside != 0 ? bin.v : ($R)(last + 1);
    """
    parameters = dtype, Pointer(dtype), Uniform(INT32), Uniform(dtype), Uniform(dtype)
    return Op("bin", parameters, INT32, code, TRANSCENDENTAL, names=("x", "edges", "last", "scale", "doubt"))


def even_bins(edges: np.ndarray, values: Node) -> Node | None:
    """Each value's bin, or the number of bins if it is in none. None unless the edges are nearly even.

    The edges are float32 or float64. A value's place along them is found by arithmetic, which is
    monotonic: so it can be in the wrong bin only if it is as near to an edge as some edge is misplaced.
    Only then are the edges read.
    """
    bins = len(edges) - 1
    with np.errstate(all="ignore"):
        scale = bins / (edges[-1] - edges[0])
        doubt = abs((edges - edges[0]) * scale - np.arange(bins + 1)).max() + ROUNDING_MARGIN
    if not (doubt < 2 and bins < 2**24):
        return None
    return apply(_even_bin_op(edges.dtype), values, upload(values.context, edges), bins - 1, scale, doubt)
