"""Sort keys: unsigned integers whose order is NumPy's order of real values, with NaNs last."""

from functools import cache
from typing import NamedTuple

import numpy as np
from ml_dtypes import finfo

from ..base.dtypes import UINT32, UINT64, DType, c_type, from_memory, is_float, is_narrow
from ..base.layout import dense, transposed
from ..codegen.op import Op
from ..graph.launcher import compute
from ..graph.node import Node
from ..graph.record import apply, convert, view


class Keys(NamedTuple):
    node: Node
    bits: int  # the low bits that can differ

    def in_rows(self, axis: int) -> "Keys":
        """With `axis` last, and its elements close together in memory."""
        shape, strides = self.node.shape, self.node.layout.strides
        moved = view(self.node, transposed(self.node.layout, axis_last(len(shape), axis)))
        if any(n > 1 and 0 < abs(s) < abs(strides[axis]) for n, s in zip(shape, strides, strict=True)):
            compute(moved := convert(moved, dense(moved.dtype, moved.shape)))
        return Keys(moved, self.bits)


def axis_last(ndim: int, axis: int) -> tuple[int, ...]:
    return (*range(axis), *range(axis + 1, ndim), axis)


def keys_of(node: Node, merge_equals: bool = False) -> Keys:
    """With `merge_equals`, both zeros have one key and so have all NaNs; otherwise `decode_op` is exact."""
    return Keys(apply(_encode_op(node.dtype, merge_equals), node), 8 * node.dtype.itemsize)


def key_dtype(dtype: DType) -> DType:
    return UINT64 if dtype.itemsize == 8 else UINT32


def lane_numbers(lanes: int) -> str:
    """As C: a vector of keys that counts up from zero."""
    return f"(sort_key_v)({', '.join(map(str, range(lanes)))})"


def nan_keys(dtype: DType) -> tuple[int, int]:
    """For a float dtype: the key of infinity, above which all are NaNs, and that of the usual NaN."""
    fraction = 1 << finfo(dtype).nmant
    infinity = (1 << 8 * dtype.itemsize) - 2 * fraction + 1
    return infinity, infinity + fraction // 2


def _constants(dtype: DType) -> tuple[str, str, str, str]:
    """As C: the sign bit, every bit, and for floats the mantissa's bits and those of infinity."""
    sign = 1 << (8 * dtype.itemsize - 1)
    mantissa = (1 << finfo(dtype).nmant) - 1 if is_float(dtype) else 0
    key = f"({c_type(key_dtype(dtype))}$N)"
    return (
        f"{key}{sign:#x}",
        f"{key}{2 * sign - 1:#x}",
        f"{key}{mantissa:#x}",
        f"{key}{sign - 1 - mantissa:#x}",
    )


@cache
def _encode_op(dtype: DType, merge_equals: bool) -> Op:
    sign, ones, mantissa, infinity = _constants(dtype)
    code = "convert_$R(as_$U(x))" + (f" ^ {sign}" if dtype.kind == "i" else "")
    if is_float(dtype):
        code = "$R b = convert_$R($TO_BITS(x));" if is_narrow(dtype) else "$R b = as_$R(x);"
        if merge_equals:
            code += f"b = (b & ~{sign}) > {infinity} ? {ones} : b == {sign} ? ($R)0 : b;"
        # The subtraction wraps the NaNs that have a sign around to the top.
        code += f"return ((b ^ (b >= {sign} ? {ones} : {sign})) - {mantissa}) & {ones};"
    return Op("key", (dtype,), key_dtype(dtype), code, 2)


@cache
def decode_op(dtype: DType) -> Op:
    sign, ones, mantissa, _ = _constants(dtype)
    unsigned = c_type(np.dtype(f"u{dtype.itemsize}"))
    code = f"as_$R(convert_{unsigned}$N({f'x ^ {sign}' if dtype.kind == 'i' else 'x'}))"
    if is_float(dtype):
        code = f"x = (x + {mantissa}) & {ones}; x ^= x >= {sign} ? {sign} : {ones};"
        code += f"return {from_memory(dtype, 'convert_ushort$N(x)') if is_narrow(dtype) else 'as_$R(x)'};"
    return Op("value", (key_dtype(dtype),), dtype, code, 2, moves=is_narrow(dtype))
