"""Pixels as unsigned integers in the same order, so that one kind of comparison ranks every dtype.

The kernels then need no float arithmetic, and -0.0 ranks below 0.0 on every device.
"""

from functools import cache

import numpy as np

from ..base.dtypes import DType, c_type, is_float, is_narrow
from ..codegen.op import Op


def key_dtype(dtype: DType) -> DType:
    return np.dtype(f"u{dtype.itemsize}")


def _literal(dtype: DType, value: int) -> str:
    return f"({c_type(key_dtype(dtype))}){value:#x}UL"


def _sign(dtype: DType) -> str:
    return _literal(dtype, 1 << (8 * dtype.itemsize - 1))


@cache
def to_key(dtype: DType, nan_first: bool) -> Op:
    """Every NaN becomes the highest key, or with `nan_first` the lowest."""
    keys, sign = key_dtype(dtype), _sign(dtype)
    if not is_float(dtype):
        code = f"as_$R(x) ^ {sign}" if dtype.kind == "i" else "x"
        return Op("to_key", (dtype,), keys, code, moves=True)
    bits = "$TO_BITS(x)" if is_narrow(dtype) else "as_$R(x)"
    infinity = _literal(dtype, int(np.array(np.inf, dtype).view(keys)))
    code = f"""
        $R bits = {bits};
        $R key = bits ^ ({sign} | -(bits >> {8 * dtype.itemsize - 1}));
        return ($R)(bits | {sign}) > ($R)({infinity} | {sign}) ? ($R){"0" if nan_first else "-1"} : key;
    """
    return Op("to_key", (dtype,), keys, code, moves=True)


def key_to_bits(dtype: DType) -> str:
    """C for the bits of the pixel whose key is `x`, at any number of lanes."""
    if is_float(dtype):
        return f"x ^ ({_sign(dtype)} | ((x >> {8 * dtype.itemsize - 1}) - {_literal(dtype, 1)}))"
    return f"x ^ {_sign(dtype)}" if dtype.kind == "i" else "x"
