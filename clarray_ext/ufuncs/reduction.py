"""`ufunc.reduce`, `argmin` and `argmax`."""

import operator
from dataclasses import replace
from functools import cache, lru_cache
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..base.dtypes import (
    BOOL,
    INT64,
    DType,
    device_dtype,
    is_float,
    is_inexact,
    is_narrow,
    widened,
)
from ..base.errors import Unsupported
from ..base.layout import Layout, Shape, broadcast, dense
from ..codegen.casts import cast_op
from ..codegen.op import Op
from ..graph.node import Node
from ..graph.record import apply, cast, fill
from ..kernels import rows
from ..kernels.gather import index_dtype
from ..kernels.reduce import reduce
from ..kernels.states import Reducer
from .product import scaled
from .row import COMPLEX, Row, row_op
from .selection import where_op
from .table import highest, lowest

NO_VALUE: Any = np._NoValue


def reduced_axes(axis: Any, ndim: int) -> Shape:
    if axis is None or (ndim == 0 and axis in (0, -1)):
        return tuple(range(ndim))
    return tuple(sorted(normalize_axis_tuple(axis, ndim)))


def reduce_row(
    row: Row,
    node: Node,
    axis: Any = 0,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = NO_VALUE,
    mask: Any = None,
    may_defer: bool = True,
) -> Node:
    """`mask` is an operand of dtype bool."""
    has_initial = initial is not NO_VALUE and initial is not None
    if type(axis) is list:
        raise TypeError("'list' object cannot be interpreted as an integer")
    start = 0 if has_initial else initial
    axis = (
        tuple(map(operator.index, axis))
        if type(axis) is tuple
        else axis
        if axis is None
        else operator.index(axis)
    )
    axes, result = _resolve(row.ufunc, node.layout, axis, dtype, start, mask is not None)
    if row.identity is None and (has_initial or mask is not None or row.ufunc is np.power):
        raise Unsupported(f"this form of {row.name}.reduce has no device version")
    reducer = _reducer(row, result)
    if is_narrow(result):  # the elements are rounded to it, though they are accumulated wider
        node = cast(node, result)
    if mask is not None:
        if type(mask) is Node:
            broadcast(mask.layout, node.shape)
        node = apply(where_op(result), node, reducer.identity, mask)
    if has_initial and type(initial) is not Node:
        initial = np.array(initial, result)[()]
    if row.ufunc is np.multiply and is_float(result) and node.layout.size:
        node, reducer = apply(scaled(result).split, node), _scaled_product(result)
    if may_defer and rows.can_defer(node, reducer, axes):
        node = rows.defer(node, reducer, bool(keepdims))
    else:
        node = reduce(node, reducer, axes, bool(keepdims))
    return apply(row_op(row, (result, result), result), initial, node) if has_initial else node


@lru_cache(1024)
def _resolve(
    ufunc: np.ufunc, source: Layout, axis: Any, dtype: Any, initial: Any, masked: bool
) -> tuple[Shape, DType]:
    """Runs NumPy's own reduction on one element or none, for its dtype and all its errors."""
    axes, outline = reduced_axes(axis, len(source.shape)), tuple(1 if n else 0 for n in source.shape)
    keywords: dict[str, Any] = {} if initial is NO_VALUE else {"initial": initial}
    if masked:
        keywords["where"] = np.ones(outline, bool)
    return axes, device_dtype(ufunc.reduce(np.ones(outline, source.dtype), axes, dtype, **keywords).dtype)


@cache
def _reducer(row: Row, result: DType) -> Reducer:
    wide = widened(result) if row.identity else result
    if row.ufunc.resolve_dtypes((wide, wide, None)) != (wide, wide, wide):
        raise Unsupported(f"{row.name}.reduce has no device version for {result}")
    if row.ufunc is np.add and is_inexact(wide):
        return _compensated_sum(wide, result)
    return Reducer(
        f"{row.name}.reduce",
        (row_op(row, (wide, wide), wide),),
        cast_op(wide, result),
        row.identity(wide) if row.identity else 0,
        exact=wide.kind in "biu",
        ordered=not may_regroup(row, wide),
    )


def may_regroup(row: Row, dtype: DType) -> bool:
    """Whether the row's own operation may be applied in any grouping. For products, see product.py."""
    return row.identity is not None and not (row.ufunc is np.multiply and is_inexact(dtype))


@cache
def _scaled_product(result: DType) -> Reducer:
    return Reducer("multiply.reduce", (scaled(result).multiply,), scaled(result).join, 1)


def _compensated_sum(dtype: DType, result: DType) -> Reducer:
    """Carries each addition's rounding error along (Knuth's two-sum), which beats pairwise summation."""

    def op(name: str, count: int, returns: DType, expression: str) -> Op:
        parts = [expression.replace("#", part) for part in ((".re", ".im") if dtype.kind == "c" else ("",))]
        code = f"$T r = {{{', '.join(parts)}}}; return r;" if dtype.kind == "c" else parts[0]
        return Op(name, (dtype,) * count, returns, code)

    rounded = "((x# + y#) - x#)"
    error = f"z# + (w# + ((x# - ((x# + y#) - {rounded})) + (y# - {rounded})))"
    merge = op("sum", 4, dtype, "x# + y#"), op("sum_error", 4, dtype, error)
    return Reducer("add.reduce", merge, op("total", 2, result, "isfinite(y#) ? x# + y# : x#"), 0)


def masked_mean(node: Node, mask: Any, axis: Any, keepdims: bool, result: DType) -> Node:
    """The mean, as a real float, of the elements that `mask` selects. One pass sums and counts them."""
    if type(mask) is Node:
        broadcast(mask.layout, node.shape)
    else:
        mask = fill(node.context, dense(BOOL, ()), mask)
    wide = widened(result)
    taken = apply(where_op(wide), node, 0, mask)
    reducer = _mean_reducer(result, index_dtype(node.layout.size))
    return reduce(taken, reducer, reduced_axes(axis, len(node.shape)), keepdims, [mask])


@cache
def _mean_reducer(result: DType, count: DType) -> Reducer:
    """The fields are the total, the count and the total's rounding error."""
    wide, names = widened(result), ("x", "y", "m", "n", "z", "w")
    parameters = wide, wide, count, count, wide, wide
    total, error = (
        replace(op, parameters=parameters, names=names) for op in _compensated_sum(wide, wide).merge
    )
    quotient = "DIVIDE(isfinite(z) ? x + z : x, convert_$T(y))"
    merge = total, Op("count", parameters, count, "m + n", names=names), error
    return Reducer("mean", merge, Op("mean", (wide, count, wide), result, quotient), 0, operands=2)


def arg_extreme(name: str, node: Node, axis: Any, keepdims: bool) -> Node:
    """`name` is "argmin" or "argmax"."""
    axes = reduced_axes(axis if axis is None else operator.index(axis), len(node.shape))
    if any(node.shape[a] == 0 for a in axes):
        raise ValueError(f"attempt to get {name} of an empty sequence")
    index = index_dtype(node.layout.size)
    result = reduce(node, _arg_reducer(name, node.dtype, index), axes, bool(keepdims))
    result.bound = prod(node.shape[a] for a in axes)
    return result


@cache
def _arg_reducer(name: str, dtype: DType, index: DType) -> Reducer:
    """The first NaN wins, or else the first of the extreme values."""
    sign, (small, large) = (">", "yx") if name == "argmax" else ("<", "xy")
    helpers, earlier = (COMPLEX,) * (dtype.kind == "c"), "convert_$S(z < w)"
    if dtype.kind == "c":
        ordinary = f"!has_nan_$T(y) && (below_$T({small}, {large}) || (same_$T(x, y) && {earlier}))"
        wins, pick = f"has_nan_$T(x) ? !has_nan_$T(y) || {earlier} : {ordinary}", "choose_$T(wins, x, y)"
    else:
        wins, pick = f"x {sign} y || (x == y && {earlier})", "wins ? x : y"
        if is_float(dtype):
            wins = f"{wins} || (x != x && (y == y || {earlier}))"
    decide, parameters = f"$S wins = {wins};", (dtype, dtype, index, index)
    merge = (
        Op(name, parameters, dtype, f"{decide} return {pick};", helpers=helpers, moves=is_narrow(dtype)),
        Op(name, parameters, index, f"{decide} return convert_$R(wins) ? z : w;", helpers=helpers),
    )
    identity = lowest(dtype) if name == "argmax" else highest(dtype)
    return Reducer(name, merge, Op("index", (dtype, index), INT64, "y"), identity, indexed=True, exact=True)
