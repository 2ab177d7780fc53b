"""The sum of products behind matmul, dot, tensordot and einsum."""

from functools import cache
from math import prod

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import BOOL, UINT32, UINT64, DType, is_float, is_inexact, real_dtype, widened
from ..base.layout import Layout, Shape, broadcast_shapes, dense
from ..base.tracing import cached_on_sizes
from ..codegen.casts import copy_op
from ..codegen.form import VIEW_FORM
from ..codegen.op import FREE, Op
from ..graph.node import Node
from ..graph.record import apply, cast, cast_form, fill, view
from ..kernels import byte_product
from ..kernels.matmul import Axes, matmul
from ..kernels.reduce import reduce
from ..kernels.states import Reducer
from ..ufuncs.reduction import reduce_row
from ..ufuncs.row import row_op
from ..ufuncs.table import ROWS
from .shape import broadcast_to, moveaxis

TINY_MATRIX = 32  # outputs; a tile would be nearly all padding
FEW, MANY = 4, 1 << 14  # as in the coordinates of many points, or the channels of an image


def contract(a: CLArray, b: CLArray, summed: int, dtype: DType) -> CLArray:
    """`(a * b).sum` over the last `summed` axes, in `dtype`. The operands have one rank, and broadcast."""
    shape, axes = axis_roles(a.shape, b.shape, summed)
    kept = shape[: len(shape) - summed]
    if not prod(shape):
        return CLArray._of(fill(a.context, dense(dtype, kept), 0))
    a, b = (x if x.dtype == dtype or np.can_cast(x.dtype, dtype) else x.astype(dtype) for x in (a, b))
    rows, columns = (prod(shape[axis] for axis in group) for group in (axes.rows, axes.columns))
    if min(rows, columns) == 1 or rows * columns <= TINY_MATRIX or not summed:
        return CLArray._of(cast(_reduced(a, b, axes.summed, dtype, rows * columns), dtype))
    narrow = min(axes.rows, axes.columns, key=lambda group: prod(shape[axis] for axis in group))
    if summed == len(narrow) == 1 and max(shape[-1], min(rows, columns)) <= FEW and rows * columns >= MANY:
        return _written_out(a, b, narrow[0], shape, dtype)
    if dtype.kind != "c":
        return CLArray._of(cast(_tiled(a, b, shape, axes, dtype), dtype))
    a, b = a.astype(dtype, copy=False), b.astype(dtype, copy=False)
    rr, ri, ir, ii = (
        CLArray._of(_tiled(x, y, shape, axes, real_dtype(dtype)))
        for x in (a.real, a.imag)
        for y in (b.real, b.imag)
    )
    return from_parts(rr - ii, ri + ir)


def from_parts(real: CLArray, imaginary: CLArray, dtype: DType | None = None) -> CLArray:
    """A complex array. `real + 1j * imaginary` would turn infinities into NaN."""
    dtype = np.result_type(real.dtype, np.complex64) if dtype is None else dtype
    op = Op("complex", (real_dtype(dtype),) * 2, dtype, "$R z = {x, y}; return z;", FREE)
    return CLArray._of(apply(op, real._value(), imaginary._value()))


@cached_on_sizes
def axis_roles(a: Shape, b: Shape, summed: int) -> tuple[Shape, Axes]:
    shape = broadcast_shapes([a, b])
    first_row = first_column = first_summed = len(shape) - summed
    while first_column and a[first_column - 1] == 1:
        first_row = first_column = first_column - 1
    while first_row and b[first_row - 1] == 1:
        first_row -= 1
    order = tuple(range(len(shape)))
    return shape, Axes(
        order[:first_row],
        order[first_row:first_column],
        order[first_column:first_summed],
        order[first_summed:],
    )


def _reduced(a: CLArray, b: CLArray, axes: Shape, dtype: DType, outputs: int) -> Node:
    """With nothing to reuse, memory is the limit, and the reduce skeleton reaches it."""
    wide = widened(dtype)
    products = apply(row_op(ROWS[np.multiply], (wide, wide), wide), a._value(), b._value())
    if axes and is_inexact(wide) and outputs > TINY_MATRIX:
        return reduce(products, _plain_sum(wide), axes)
    return reduce_row(ROWS[np.add], products, axes, wide, may_defer=False) if axes else products


@cache
def _plain_sum(dtype: DType) -> Reducer:
    """As in BLAS. Carrying the rounding errors along, as `sum` does, takes longer than the reading."""
    return Reducer("dot", (row_op(ROWS[np.add], (dtype, dtype), dtype),), copy_op(dtype), 0)


def _written_out(a: CLArray, b: CLArray, narrow: int, shape: Shape, dtype: DType) -> CLArray:
    """Each slice along a narrow axis as a sum of a few products. One kernel takes them all."""
    wide = widened(dtype)
    a, b = (moveaxis(broadcast_to(x.astype(wide, copy=False), shape), narrow, 0) for x in (a, b))
    terms = ([a[j, ..., k] * b[j, ..., k] for k in range(shape[-1])] for j in range(shape[narrow]))
    slices = [sum(rest, first).astype(dtype, copy=False) for first, *rest in terms]
    return asarray(np.stack(slices, narrow), order="C")


def _tiled(a: CLArray, b: CLArray, shape: Shape, axes: Axes, dtype: DType) -> Node:
    operands = [a._value(), b._value()]
    if not is_float(dtype) and all(x.dtype.itemsize == 1 for x in map(_before_widening, operands)):
        operands = [*map(_before_widening, operands)]
        are_bytes = BOOL not in (x.dtype for x in operands)
        if are_bytes and byte_product.suits(a.context.device, shape, axes):
            return byte_product.byte_product(operands[0], operands[1], shape, axes)
    parts = matmul(operands[0], operands[1], shape, axes, dtype)
    if len(parts.shape) == len(shape) - len(axes.summed):
        return parts
    # Integers wrap as the result does, but a count of true products must not.
    total = parts.dtype if is_float(dtype) else UINT64 if dtype.itemsize == 8 or dtype == BOOL else UINT32
    return reduce_row(ROWS[np.add], parts, 0, total)


def _before_widening(node: Node) -> Node:
    """The bytes behind `x.astype(np.int32)`, which is how NumPy's users ask for sums that do not wrap."""
    wide = node.sources[0] if node.form is VIEW_FORM else node
    source = wide.sources[0] if len(wide.sources) == 1 else wide
    is_widening = (
        source.dtype.itemsize == 1 and np.can_cast(source.dtype, node.dtype) and wide.dtype == node.dtype
    )
    if not is_widening or wide.form is not cast_form(source.dtype, wide.dtype):
        return node
    if (source.shape, source.layout.strides) != (wide.shape, wide.layout.strides):
        return node
    wide.is_read = True
    offset = node.scalars[0] if node.form is VIEW_FORM else 0
    return view(source, Layout(source.dtype, node.shape, node.layout.strides), offset)
