"""From a product's sums to its result: bias, activation and requantization, all in its kernel."""

from functools import cache
from typing import Any

import numpy as np

from ..array import CLArray
from ..base.dtypes import FLOAT32, INT32, DType, int_range
from ..base.layout import Shape
from ..base.options import Activation
from ..base.tracing import derive
from ..codegen.casts import saturating_cast_op
from ..codegen.op import Op
from ..graph.record import apply
from ..quant import QuantizedArray
from ..quant.schemes import TO_INTEGER
from ..routines.results import deliver
from ..ufuncs.activation import activate, clamp_bounds
from .affine import BYTE_SCHEMES, Affine
from .operands import Operand, real_values

IDENTITY = Activation("identity")


def as_activation(activation: Any) -> Activation:
    if isinstance(activation, str):
        return Activation(activation)
    if not isinstance(activation, Activation | None):
        raise TypeError(f"activation must be a name or an Activation, not {activation!r}")
    return activation or IDENTITY


def check_out(out: Any, shape: Shape) -> None:
    if not isinstance(out, Operand | np.ndarray | None):
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    if out is not None and out.shape != shape:
        raise ValueError(f"output array has shape {out.shape}, but the result has shape {shape}")


def check_real_bias(bias: Operand | None, *operands: Operand) -> None:
    if (
        isinstance(bias, CLArray)
        and bias.dtype == INT32
        and any(isinstance(x, QuantizedArray) for x in operands)
    ):
        raise TypeError(
            "an int32 bias counts in steps of the product of two scales, so it needs two affine 8-bit "
            "operands whose scales do not vary along the sum: pass floats, or a qsymm32 array"
        )


def finish(
    sums: CLArray, bias: Operand | None, activation: Activation, out: Any, dtype: DType | None = None
) -> Any:
    """`activation(sums + bias)`, in `out`, or else in `dtype` if that is given."""
    values = sums if bias is None else sums + real_values(bias)
    if activation != IDENTITY:
        values = CLArray._of(activate(values._value(), activation))
    if isinstance(out, QuantizedArray):
        out[...] = values
        return out
    return deliver(values if dtype is None or out is not None else values.astype(dtype, copy=False), out)


def finish_exact(sums: CLArray, scale: Any, bias: Operand | None, activation: Activation, out: Any) -> Any:
    """`finish`, for integer sums that stand for `sums * scale`. A bias of int32 counts in the same steps."""
    if isinstance(bias, CLArray) and bias.dtype == INT32:
        sums, bias = sums + bias, None
    elif isinstance(bias, QuantizedArray) and bias.scheme == "qsymm32" and bias.block_size is None:
        codes, own_scale, _ = Affine.of(bias)
        in_step = own_scale == scale
        if isinstance(in_step, CLArray):
            sums, bias = sums + codes * in_step, real_values(bias) * ~in_step
        elif in_step:
            sums, bias = sums + codes, None
    bias = None if bias is None else real_values(bias).astype(FLOAT32, "K", "same_kind", copy=False)
    if (bounds := clamp_bounds(activation)) and _takes_steps(out):
        _write_steps(sums, scale, bias, bounds, out)
        return out
    return finish(sums.astype(FLOAT32) * scale, bias, activation, out)


def _takes_steps(out: Any) -> bool:
    """Whether it has integer codes, with one given, positive scale and one given zero point."""
    if not isinstance(out, QuantizedArray) or out.scheme not in (*BYTE_SCHEMES, "qsymm32"):
        return False
    store: Any = out._store
    return (
        isinstance(store.scale, np.generic)
        and isinstance(store.zero_point, np.generic)
        and store.scale.item() > 0
    )


def _write_steps(
    sums: CLArray, scale: Any, bias: CLArray | None, bounds: tuple[float, float], out: QuantizedArray
) -> None:
    """One multiplier takes the sums to steps of the output, so that ties fall as in ONNX Runtime."""
    out._store.check_writeable(out._window)
    codes, step, zero_point = Affine.of(out)
    step = np.float32(step)
    multiplier = scale / step
    steps = unrounded = sums.astype(FLOAT32) * multiplier
    if bias is not None:
        steps = steps + bias * (1 / step)
    least, most = (end - int(zero_point) for end in int_range(codes.dtype))
    low, high = (derive(_within, bound / step, least, most) for bound in bounds)
    if codes.dtype != INT32:
        codes[...] = CLArray._of(apply(_rounding_op(codes.dtype), steps._value(), low, high, zero_point))
        return
    steps = np.clip(steps, low, high)
    found = CLArray._of(apply(saturating_cast_op(FLOAT32, INT32), steps._value()))
    is_whole = (steps == unrounded) & (multiplier == 1)  # float32 would round sums that need no scaling
    codes[...] = np.where(is_whole, sums, found) if sums.dtype == INT32 else found


def _within(value: float, low: int, high: int) -> float:
    return float(min(max(value, low), high))


@cache
def _rounding_op(dtype: DType) -> Op:
    """(steps, their bounds, the zero point) to a code of 8 bits."""
    code = f"""
        t = t == t ? t : 0; t = t > low ? t : low; t = t < high ? t : high;
        return convert_$R({TO_INTEGER["even"]} + zero);
    """
    return Op(
        "requantize", (FLOAT32, FLOAT32, FLOAT32, INT32), dtype, code, 6, names=("t", "low", "high", "zero")
    )
