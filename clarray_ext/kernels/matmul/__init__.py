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
from ...base.integers import round_up
from ...base.layout import Layout, Shape, dense
from ...codegen.form import REDUCTION, VIEW_FORM, Form
from ...codegen.op import TRANSCENDENTAL, Op, dtype_of
from ...graph.launcher import assign, new_result
from ...graph.node import Node
from ...graph.record import follow_reduction, record, view
from .design import Axes, design, extents
from .plans import plan

__all__ = ["Axes", "matmul"]

# An operand's elements, and the uses of each, from which copying it costs less than reading it unaligned.
LEAST_TO_ALIGN, WORTH_ALIGNING = 1 << 19, 512


def matmul(a: Node, b: Node, shape: Shape, axes: Axes, dtype: DType) -> Node:
    """Partial sums of `a * b`, which has the non-empty `shape`, over `axes.summed`.

    The result has the other axes, after a first one that is left to add up if the sum was split. Its dtype is
    one from which a cast gives the real `dtype`'s sums.
    """
    context, kept = a.context, shape[: len(shape) - len(axes.summed)]
    if not context.device.float64 and any(map(is_double, (a.dtype, b.dtype, dtype))):
        raise Unsupported(f"matmul needs float64, which {context.device} lacks")
    form = _form(axes, a.dtype, b.dtype, dtype)
    kinds, sizes = [*map(dtype_of, form.op.parameters)], extents(shape, axes)
    tiling, _, splits = plan(sizes, kinds[0], form.op.result, context.device)
    if tiling.stages:
        a = _aligned(a, kinds[0], axes) if sizes[2] >= WORTH_ALIGNING or kinds[0].itemsize == 1 else a
        b = _aligned(b, kinds[1], axes) if sizes[1] >= WORTH_ALIGNING or kinds[0].itemsize == 1 else b
        form = _form(axes, a.dtype, b.dtype, dtype)
    layout = dense(form.op.result, (splits, *kept) if splits > 1 else kept)
    return follow_reduction(record(context, form, layout, (a, b)))


def _aligned(node: Node, dtype: DType, axes: Axes) -> Node:
    """A copy whose rows start at multiples of 16 bytes, if the operand is large and its own do not.

    Bytes are also laid along the summed axes, since matrix instructions cannot transpose them.
    """
    layout, lanes = node.layout, 16 // dtype.itemsize
    if (
        layout.size < LEAST_TO_ALIGN or layout.size > layout.high - layout.low + 1
    ):  # a copy of windows would be larger
        return node
    order = [axis for axis in layout.memory_order() if layout.shape[axis] > 1]
    offset = node.scalars[0] if node.form is VIEW_FORM else 0
    is_turned = dtype.itemsize == 1 and order[-1] not in axes.summed
    is_even = layout.strides[order[-1]] == 1 and not any(layout.strides[axis] % lanes for axis in order[:-1])
    if is_even and not is_turned and not offset % lanes and node.dtype == dtype:
        return node
    order = sorted(order) if is_turned else order
    strides, size = [0] * len(layout.shape), 1
    for axis in reversed(order):
        strides[axis], size = size, round_up(size * layout.shape[axis], lanes)
    copy = view(new_result(node.context, dense(dtype, (size,))), Layout(dtype, layout.shape, tuple(strides)))
    assign([copy], [node])
    return copy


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
