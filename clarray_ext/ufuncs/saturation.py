"""Saturating integer arithmetic: the exact result, clamped to the output's dtype."""

from functools import cache
from typing import Any

import numpy as np

from ..cl.context import Context
from ..dtypes import INT32, INT64, UINT64, DType, device_dtype, int_range
from ..graph.casts import saturating_cast_op
from ..graph.node import Node
from ..graph.op import TRANSCENDENTAL, Op, read_source
from ..graph.record import apply
from .row import Row, row_op


def saturating_cast(node: Node, dtype: DType) -> Node:
    return node if node.dtype == dtype else apply(saturating_cast_op(node.dtype, dtype), node)


def saturated(row: Row, x: Any, y: Any, target: DType, context: Context) -> Node:
    """The operands are integers or bools. A Python integer need not fit `target`."""
    op = _exact_op(row, _dtype_of(x, target), _dtype_of(y, target), target)
    return saturating_cast(apply(op, x, y, context=context), target)


def _dtype_of(operand: Any, target: DType) -> DType:
    if type(operand) is not int:
        return operand.dtype
    low, high = int_range(target)
    if not -(2**63) <= operand < 2**64:
        raise OverflowError(f"Python integer {operand} does not fit in 64 bits")
    return target if low <= operand <= high else device_dtype(np.min_scalar_type(operand))


@cache
def _exact_op(row: Row, x: DType, y: DType, target: DType) -> Op:
    """The cheapest operation whose result clamps to the right answer."""
    if x == y == target and row.name in ("add", "subtract"):
        return Op(f"saturating_{row.name}", (x, y), target, f"{row.name[:3]}_sat(x, y)")
    if x == y == target and row.name in ("minimum", "maximum"):
        return row_op(row, (x, y), target)
    low, high = _bounds(row.name, int_range(x), int_range(y))
    for wide in (INT32, INT64, UINT64):
        if int_range(wide)[0] <= low and high <= int_range(wide)[1]:
            return row_op(row, (wide, wide), wide)
    least, most = int_range(target)
    code = f"""
        exact r = exact_{row.name}(EXACT(x), EXACT(y));
        return r.negative ? -min(r.size, {-least}UL) : min(r.size, {most}UL);
    """
    helpers = (read_source(__file__, "exact.cl"),)
    return Op(f"saturating_{row.name}", (x, y), target, code, TRANSCENDENTAL, helpers, lanewise=True)


def _bounds(name: str, x: tuple[int, int], y: tuple[int, int]) -> tuple[float, float]:
    """A range that holds both operands and every result."""
    differences = [a - b for a in x for b in y]
    products = [a * b for a in x for b in y]
    by_name: dict[str, list[Any]] = {
        "add": [a + b for a in x for b in y],
        "subtract": differences,
        "multiply": products,
        "prelu": products,
        "squared_difference": [d * d for d in differences],
        "power": [np.inf],
    }
    results = by_name.get(name, [-a for a in x if y[0] < 0])
    return min(*results, *x, *y), max(*results, *x, *y)
