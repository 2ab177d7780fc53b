"""`where` and `clip`."""

from functools import cache
from typing import Any

import numpy as np

from ..base.dtypes import BOOL, DType, int_range, is_float
from ..base.tracing import peek
from ..codegen.op import Op
from ..graph.node import Node
from ..graph.record import apply
from .operands import as_operands, common_dtype
from .row import row_op
from .table import ROWS


@cache
def where_op(dtype: DType) -> Op:
    mask = "convert_$S(z) != ($S)0"
    code = f"{mask} ? x : y"
    if dtype.kind == "c":
        code = f"$T r = {{{mask} ? x.re : y.re, {mask} ? x.im : y.im}}; return r;"
    return Op("where", (dtype, dtype, BOOL), dtype, code, moves=True)


def where(condition: Any, x: Any, y: Any) -> Node:
    context, (condition, x, y) = as_operands((condition, x, y))
    dtype = common_dtype(x, y)
    try:
        return apply(where_op(dtype), x, y, condition, context=context)
    except OverflowError:  # whether a Python integer wraps here depends on NumPy's version, so ask it
        x, y = (np.where(True, v, dtype.type(0))[()] if type(peek(v)) is int else v for v in (x, y))
        return apply(where_op(dtype), x, y, condition, context=context)


@cache
def _clip_op(dtype: DType) -> Op:
    nan = "|| {0} != {0} " if is_float(dtype) else ""
    code = f"x = x < y {nan.format('y')}? y : x; return x > z {nan.format('z')}? z : x;"
    return Op("clip", (dtype,) * 3, dtype, code, 2, moves=dtype.itemsize < 8)


def clip(x: Any, low: Any, high: Any, dtype: DType | None = None) -> Node:
    """Either bound may be None."""
    context, (x, *bounds) = as_operands((x, 0 if low is None else low, 0 if high is None else high))
    low, high = None if low is None else bounds[0], None if high is None else bounds[1]
    if type(x) is Node and x.dtype.kind in "iu":  # a Python integer beyond the dtype's range bounds nothing
        least, most = int_range(x.dtype)
        low = max(low, least) if type(peek(low)) is int else low
        high = min(high, most) if type(peek(high)) is int else high
    dtype = dtype or common_dtype(x, x if low is None else low, x if high is None else high)
    if low is not None and high is not None and dtype.kind != "c" and Node not in (type(low), type(high)):
        return apply(_clip_op(dtype), x, low, high, context=context)
    if low is None and high is None:
        return apply(row_op(ROWS[np.positive], (dtype,), dtype), x, context=context)
    for ufunc, bound in ((np.maximum, low), (np.minimum, high)):
        if bound is not None:
            x = apply(row_op(ROWS[ufunc], (dtype, dtype), dtype), x, bound, context=context)
    return x
