"""Activation functions. Large inputs do not overflow, and NaN propagates."""

from functools import cache
from math import ceil, floor, inf

import numpy as np

from ..base.dtypes import DType, int_range, is_float, register_dtype
from ..base.options import Activation
from ..codegen.op import DIVISION, TRANSCENDENTAL, Op
from ..graph.node import Node
from ..graph.record import apply
from .row import Code, math
from .selection import clip
from .table import TANH

_LOGISTIC = "$T e = exp(-fabs(t)), logistic = (t < 0 ? e : 1) / (1 + e);"

_FORMULAS: dict[str, Code] = {
    "linear": Code("a * x + b", 2),
    "leaky_relu": Code("x > 0 ? x : a * x", 2),
    "elu": math("x >= 0 ? x : a * expm1(x)"),
    "logistic": math(f"$T t = x; {_LOGISTIC} return logistic;"),
    "tanh": math(f"x *= b; return a * ({TANH});"),
    "soft_relu": math("(x > 0 ? x : 0) + log1p(exp(-fabs(x)))", 2 * TRANSCENDENTAL),
    "swish": math(f"$T t = a * x; {_LOGISTIC} return logistic == 0 ? copysign(logistic, x) : x * logistic;"),
    "hard_swish": Code("x >= 3 ? x : x <= -3 ? -0.0$K : x * (x + 3) / 6", DIVISION),
    # erfc keeps the negative tail, which 1 + erf would round away.
    "gelu": math("x < -40 ? -0.0$K : x / 2 * erfc(x * -M_SQRT1_2$P)", 2 * TRANSCENDENTAL),
    "abs": Code("fabs(x)"),
    "square": Code("x * x"),
    "sqrt": Code("SQRT(x)", DIVISION),
}


def clamp_bounds(activation: Activation) -> tuple[float, float] | None:
    """The (lower, upper) bounds of an activation that only clamps; None for the others."""
    a, b = activation.a, activation.b
    bounds: dict[str, tuple[float | None, float | None]] = {
        "identity": (-inf, inf),
        "relu": (0, inf),
        "relu6": (0, 6),
        "bounded_relu": (0, a),
        "lu_bounded_relu": (b, a),
    }
    return bounds.get(activation.name)  # type: ignore[return-value]


def check_activation(activation: Activation, dtype: DType) -> None:
    if activation.name != "identity" and dtype.kind == "c":
        raise TypeError(f"activation {activation.name!r} needs a real result, not {dtype}")
    if not is_float(dtype) and clamp_bounds(activation) is None:
        raise TypeError(
            f"activation {activation.name!r} needs a float result, not {dtype}: pass dtype=np.float32, "
            "or use identity, relu, relu6, bounded_relu or lu_bounded_relu"
        )


def activate(node: Node, activation: Activation) -> Node:
    dtype = node.dtype
    check_activation(activation, dtype)
    if activation.name == "identity":
        return node
    bounds = clamp_bounds(activation)
    if bounds is None:
        return apply(
            _formula_op(activation.name, len(activation.parameters), dtype), node, *activation.parameters
        )
    low, high = bounds
    if not is_float(dtype):
        least, most = int_range(dtype)
        low, high = ceil(min(max(low, least), most)), floor(min(max(high, least), most))
    with np.errstate(over="ignore"):
        return clip(node, dtype.type(low), dtype.type(high))


@cache
def _formula_op(name: str, parameter_count: int, dtype: DType) -> Op:
    code = _FORMULAS[name]
    parameters = (dtype, *[register_dtype(dtype)] * parameter_count)
    return Op(
        name, parameters, dtype, code.text, code.cost, names=("x", "a", "b"), approximate=code.approximate
    )
