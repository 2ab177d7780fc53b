"""Handing a routine's result to its caller."""

from typing import Any

import numpy as np

from ..array import CLArray
from ..base.dtypes import DType, device_dtype, real_dtype
from ..graph.node import Node
from ..graph.storage import SCALAR
from ..graph.write import check_writeable


def as_precise_as(out: Any, dtype: DType) -> DType:
    """The float dtype to work in, where NumPy does a routine's last steps inside `out`."""
    out = out[0] if isinstance(out, tuple) else out
    if not isinstance(out, CLArray | np.ndarray):
        return dtype
    return np.promote_types(dtype, real_dtype(device_dtype(out.dtype)))


def deliver(result: Node | CLArray, out: Any = None, casting: Any = "same_kind") -> Any:
    """The result as NumPy returns it: in `out` (a device or host array) if given, and a scalar if 0-d."""
    if isinstance(out, tuple):
        (out,) = out
    if out is None:
        if isinstance(result, CLArray):
            return result if result.ndim or result._flags & SCALAR else result[()]
        return CLArray._result(result)
    if not isinstance(out, CLArray | np.ndarray):
        raise TypeError("output must be an array")
    if isinstance(out, CLArray):
        check_writeable(out, "output array")
    if out.shape != result.shape:
        raise ValueError(f"output array has shape {out.shape}, but the result has shape {result.shape}")
    if not np.can_cast(result.dtype, out.dtype, casting):
        raise TypeError(
            f"Cannot cast output from {result.dtype!r} to {out.dtype!r} with casting rule {casting!r}"
        )
    out[...] = result[...] if isinstance(result, CLArray) else CLArray._of(result)
    return out
