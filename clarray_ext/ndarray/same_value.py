"""The check behind `astype(casting="same_value")`, which runs on the device."""

from typing import Any

import numpy as np

from ..base.dtypes import DType, int_range, is_float, real_dtype
from ..graph import host


def check_same_value(array: Any, dtype: DType) -> None:
    """Raise ValueError if a cast to `dtype` would change any element."""
    source = array.dtype
    if dtype.kind == "b":  # NumPy counts every value as its own truth value
        return
    kept = _survives(array.real, real_dtype(dtype))
    if source.kind == "c":
        kept = kept & (_survives(array.imag, real_dtype(dtype)) if dtype.kind == "c" else array.imag == 0)

    def judge(all_kept: np.ndarray) -> None:
        if not all_kept:
            raise ValueError(f"could not cast 'same_value' {source} to {dtype}")

    host.check(kept.all()._value(), judge)


def _survives(values: Any, dtype: DType) -> Any:
    """Where real values come back from a cast unchanged, and not by wrapping or clamping both ways."""
    cast = values.astype(dtype)
    kept = cast.astype(values.dtype) == values
    if is_float(values.dtype) and is_float(dtype):
        return kept | np.isnan(values)
    return kept & _in_range(values, dtype) & _in_range(cast, values.dtype)


def _in_range(values: Any, dtype: DType) -> Any:
    if dtype.kind not in "iu" or values.dtype.kind == "b":
        return True
    low, high = int_range(dtype)
    if is_float(values.dtype):  # float32 holds both of these limits exactly
        return (values >= np.float32(low)) & (values < np.float32(high + 1))
    return (values >= low) & (values <= high)
