"""Chooses scales and zero points on the device, from one pass over the data."""

from functools import cache
from typing import Any

import numpy as np

from ..array import CLArray
from ..base.dtypes import COMPLEX64, FLOAT32
from ..base.options import options
from ..codegen.op import DIVISION, Op
from ..graph.launcher import compute_all
from ..graph.record import apply
from ..kernels.reduce import reduce
from ..kernels.states import Reducer
from .schemes import Scheme

_FINITE = Op("finite", (FLOAT32,), FLOAT32, "fabs(x) < INFINITY ? x : 0")

# A range always holds 0, so that 0 has an exact code. It travels as one complex number: (low, high).
_RANGE = Reducer(
    "range",
    (
        Op("range_high", (FLOAT32,) * 4, FLOAT32, "x > y ? x : y"),
        Op(
            "range_low",
            (FLOAT32,) * 4,
            FLOAT32,
            "x = x < y ? x : y; z = z < w ? z : w; return x < z ? x : z;",
        ),
    ),
    Op("range", (FLOAT32,) * 2, COMPLEX64, "$R range = {y, x}; return range;"),
    identity=0,
    exact=True,
)


def group_ranges(x: CLArray, axis: int | None, block_size: int | None) -> CLArray:
    """The range of each group of elements that share their parameters. Blocks run along the last axis."""
    return _block_ranges(x, block_size) if block_size else _ranges(x, set(range(x.ndim)) - {axis})


def calibrate(ranges: CLArray, scheme: Scheme, scale: Any, zero_point: Any) -> tuple[Any, Any]:
    """The scale and the zero point, with a choice for each that is None."""
    chosen = []

    def choose(op: Op, *known: Any) -> CLArray:
        operands = (value._value() if isinstance(value, CLArray) else value for value in known)
        chosen.append(node := apply(op, ranges._value(), *operands))
        return CLArray._of(node)

    if scale is None:
        scale = (
            choose(spanning_scale_op(scheme))
            if zero_point is None
            else choose(fitting_scale_op(scheme), zero_point)
        )
    if zero_point is None:
        zero_point = choose(zero_point_op(scheme), scale)
    compute_all(chosen)
    return scale, zero_point


def fits(ranges: CLArray, scheme: Scheme, scale: Any, zero_point: Any) -> Any:
    """Whether each range can be encoded, under a positive scale, with no more error than rounding gives."""
    with options(saturate=False, activation=None), np.errstate(all="ignore"):
        if scheme.levels:
            return np.maximum(-ranges.real, ranges.imag) <= scale * scheme.levels.largest
        low, high = (end / scale + zero_point for end in (ranges.real, ranges.imag))
        return (low >= scheme.low - 0.5) & (high <= scheme.high + 0.5)


def _ranges(x: CLArray, axes: set[int]) -> CLArray:
    return CLArray._of(reduce(apply(_FINITE, x._value()), _RANGE, tuple(sorted(axes)), keepdims=True))


def _block_ranges(x: CLArray, block_size: int) -> CLArray:
    *rows, length = x.shape
    count, rest = divmod(length, block_size)
    blocks = x[..., : length - rest].reshape(*rows, count, min(block_size, length))
    full = _ranges(blocks, {x.ndim})[..., 0]
    if not rest:
        return full
    ranges = CLArray((*rows, count + 1), COMPLEX64, device=x.context)
    ranges[..., :count] = full
    ranges[..., count:] = _ranges(x[..., length - rest :], {x.ndim - 1})
    return ranges


# Data that is all zeros gets 1. A subnormal scale would be too coarse to divide by.
_USABLE = "return x.re == x.im ? 1 : fmax(scale, FLT_MIN);"


@cache
def spanning_scale_op(scheme: Scheme) -> Op:
    """The range spread over all the codes, as in ONNX's DynamicQuantizeLinear."""
    steps = scheme.high - scheme.low
    code = f"""
        $F steps = {steps}, scale = DIVIDE(x.im - x.re, steps);
        scale = scale < INFINITY ? scale : DIVIDE(x.im, steps) - DIVIDE(x.re, steps);
        {_USABLE}
    """
    return Op("calibrate", (COMPLEX64,), FLOAT32, code, 3 * DIVISION)


@cache
def fitting_scale_op(scheme: Scheme) -> Op:
    """The least scale at which the range fits on both sides of a given zero point."""
    high = scheme.levels.largest if scheme.levels else scheme.high
    low = -high if scheme.centred else scheme.low
    code = f"""
        $F above = {float(high)}f - y, below = {float(low)}f - y;
        $F scale = fmax(above > 0 ? DIVIDE(x.im, above) : 0, below < 0 ? DIVIDE(x.re, below) : 0);
        {_USABLE}
    """
    return Op("calibrate", (COMPLEX64, FLOAT32), FLOAT32, code, 3 * DIVISION)


@cache
def zero_point_op(scheme: Scheme) -> Op:
    lowest = "DIVIDE((y < 0 ? x.im : x.re), y)"
    code = f"convert_$R(convert_int$N(rint(fmin({scheme.low} - {lowest}, {scheme.high}.0f))))"
    return Op("calibrate", (COMPLEX64, FLOAT32), scheme.dtype, code, 2 * DIVISION)
