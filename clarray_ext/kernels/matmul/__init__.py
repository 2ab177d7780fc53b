"""The matrix product. It is recorded, and its kernel takes in the elementwise work before and after it."""

from functools import cache

from ...base.dtypes import (
    BOOL,
    FLOAT32,
    INT32,
    UINT8,
    UINT32,
    UINT64,
    DType,
    is_double,
    is_float,
    is_narrow,
    widened,
)
from ...base.errors import Unsupported
from ...base.layout import Shape, dense
from ...codegen.form import REDUCTION, Form
from ...codegen.op import TRANSCENDENTAL, Op, dtype_of
from ...graph.node import Node
from ...graph.record import follow_reduction, record
from .design import Axes, design, extents
from .tilings import plan

__all__ = ["Axes", "matmul"]


def matmul(a: Node, b: Node, shape: Shape, axes: Axes, dtype: DType) -> Node:
    """Partial sums of `a * b`, which has the non-empty `shape`, over `axes.summed`.

    The result has the other axes, after a first one that is left to add up if the sum was split. Its dtype is
    one from which a cast gives the real `dtype`'s sums.
    """
    context, kept = a.context, shape[: len(shape) - len(axes.summed)]
    if not context.device.float64 and any(map(is_double, (a.dtype, b.dtype, dtype))):
        raise Unsupported(f"matmul needs float64, which {context.device} lacks")
    form = _form(axes, a.dtype, b.dtype, dtype)
    splits = plan(
        extents(shape, axes), dtype_of(form.op.parameters[0]), form.op.result, context.device
    ).splits
    layout = dense(form.op.result, (splits, *kept) if splits > 1 else kept)
    return follow_reduction(record(context, form, layout, (a, b)))


@cache
def _form(axes: Axes, a: DType, b: DType, dtype: DType) -> Form:
    if is_float(dtype):
        result = widened(dtype)
        operands = (a, b) if a == b and is_narrow(a) and result == FLOAT32 else (result, result)
    elif a.itemsize == b.itemsize == 1:
        operands, result = (UINT8 if a == BOOL else a, UINT8 if b == BOOL else b), INT32
    else:  # it wraps as every narrower integer does
        result = UINT64 if dtype.itemsize == 8 else UINT32
        operands = result, result
    return Form(REDUCTION, Op("matmul", operands, result, "", TRANSCENDENTAL), (a, b), design, axes)
