"""Saturating integer arithmetic: the exact result, clamped to the output's dtype."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ..base.dtypes import INT32, INT64, UINT64, DType, device_dtype, int_range
from ..cl.context import Context
from ..codegen.casts import saturating_cast_op
from ..codegen.op import TRANSCENDENTAL, Op, read_source
from ..graph.node import Node
from ..graph.record import apply
from .row import Row, row_op


def saturating_cast(node: Node, dtype: DType) -> Node:
    return node if node.dtype == dtype else apply(saturating_cast_op(node.dtype, dtype), node)


def saturated(row: Row, operands: Sequence[Any], target: DType, context: Context) -> Node:
    """The operands are integers or bools. A Python integer need not fit `target`."""
    op = _exact_op(row, tuple(_dtype_of(operand, target) for operand in operands), target)
    return saturating_cast(apply(op, *operands, context=context), target)


def _dtype_of(operand: Any, target: DType) -> DType:
    if type(operand) is not int:
        return operand.dtype
    low, high = int_range(target)
    if not -(2**63) <= operand < 2**64:
        raise OverflowError(f"Python integer {operand} does not fit in 64 bits")
    return target if low <= operand <= high else device_dtype(np.min_scalar_type(operand))


@cache
def _exact_op(row: Row, inputs: tuple[DType, ...], target: DType) -> Op:
    """The cheapest operation whose result clamps to the right answer."""
    if inputs == (target, target) and row.name in ("add", "subtract"):
        return Op(f"saturating_{row.name}", inputs, target, f"{row.name[:3]}_sat(x, y)")
    if inputs == (target, target) and row.name in ("minimum", "maximum"):
        return row_op(row, inputs, target)
    low, high = _bounds(row.name, int_range(inputs[0]), int_range(inputs[-1]))
    for wide in (INT32, INT64, UINT64):
        if int_range(wide)[0] <= low and high <= int_range(wide)[1]:
            return row_op(row, (wide,) * len(inputs), wide)
    least, most = int_range(target)
    arguments = ", ".join(f"EXACT({name})" for name in "xy"[: len(inputs)])
    code = f"""
        exact r = exact_{row.name}({arguments});
        return r.negative ? -min(r.size, {-least}UL) : min(r.size, {most}UL);
    """
    helpers = (read_source(__file__, "exact.cl"),)
    return Op(f"saturating_{row.name}", inputs, target, code, TRANSCENDENTAL, helpers, lanewise=True)


def _bounds(name: str, x: tuple[int, int], y: tuple[int, int]) -> tuple[float, float]:
    """A range that holds the operands and every result. With one operand, `y` is `x`."""
    differences = [a - b for a in x for b in y]
    products = [a * b for a in x for b in y]
    by_name: dict[str, list[Any]] = {
        "add": [a + b for a in x for b in y],
        "subtract": differences,
        "multiply": products,
        "prelu": products,
        "square": products,
        "squared_difference": [d * d for d in differences],
        "negative": [-a for a in x],
        "absolute": [abs(a) for a in x],
        "gcd": [abs(a) for a in (*x, *y)],
        "lcm": [abs(product) for product in products],
        "power": [np.inf],
        "left_shift": [np.inf],
    }
    results = by_name.get(name, [-a for a in x if y[0] < 0])
    return min(*results, *x, *y), max(*results, *x, *y)
