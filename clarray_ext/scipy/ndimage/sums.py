"""Weighted sums over windows, for real and complex arrays: in which float they work, and in which order.

SciPy sums in float64, and casts each filter's result to the output's dtype. An integer is truncated, so its
value hangs on the sum's last bit. Such sums, and float64 ones, repeat SciPy's steps exactly.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...array import CLArray, asarray, asnumpy
from ...base.dtypes import BOOL, FLOAT32, FLOAT64, UINT8, DType, int_range, is_float, is_inexact, real_dtype
from ...base.errors import Unsupported
from ...image.arguments import real_constant
from ...image.methods import weigh
from ...image.weighing import EVEN, LAST_FIRST, ODD, SUM, Stage
from ...image.window import Window
from ...quant import QuantizedArray
from ...routines.contraction import from_parts

EPSILON = np.finfo(FLOAT64).eps
EXACT_INTEGERS = 2**24  # in a float32


class Filter(NamedTuple):
    stage: Stage
    weights: Any  # one for each cell, on the host or the device; None for a mean


def as_array(input: Any) -> CLArray:
    return input.dequantize() if isinstance(input, QuantizedArray) else asarray(input)


def as_weights(weights: Any, dtype: DType) -> Any:
    """Weights on the device stay there, unless `dtype` truncates: their values decide SciPy's order."""
    if isinstance(weights, CLArray) and is_inexact(dtype):
        return weights
    weights = asnumpy(weights)
    return weights.astype(np.complex128 if weights.dtype.kind == "c" else FLOAT64)


def line_filter(window: Window, weights: Any) -> Filter:
    order = LAST_FIRST
    if isinstance(weights, np.ndarray) and len(weights) % 2:
        before, after = weights[: len(weights) // 2], weights[: len(weights) // 2 : -1]
        # SciPy's tolerance, but narrower for weights that are themselves tiny.
        tolerance = EPSILON * min(1, 4 * np.abs(weights).max())
        if (np.abs(before - after) <= tolerance).all():
            order = EVEN
        elif (np.abs(before + after) <= tolerance).all():
            order = ODD
    return Filter(Stage(window, order), weights)


def float_for(image: CLArray, dtype: DType) -> DType:
    """float64, or on a device without it float32, if that holds each value of both dtypes."""
    if image.context.device.float64:
        return FLOAT64
    if _fits_float32(image.dtype) and _fits_float32(dtype):
        return FLOAT32
    raise Unsupported(f"filtering {image.dtype} into {dtype} needs float64, which {image.device} lacks")


def _fits_float32(dtype: DType) -> bool:
    return dtype.itemsize <= (4 if is_float(dtype) else 2)


def _float32_serves(source: DType, dtype: DType, filters: Sequence[Filter], constant: float) -> bool:
    """For a float result it is precise enough. For an integer it has to be exact."""
    if not (_fits_float32(source) and _fits_float32(dtype)):
        return False
    if is_float(dtype) or is_float(source):
        return is_float(dtype)
    largest = max(map(abs, (*int_range(source), *int_range(dtype), constant)))
    for stage, weights in filters:
        gain = stage.window.cells if weights is None else np.abs(weights).sum()
        if not gain * largest < EXACT_INTEGERS or (weights is not None and (weights % 1).any()):
            return False
    return constant % 1 == 0


def apply_filters(
    image: CLArray,
    filters: Sequence[Filter],
    borders: Sequence[str],
    cval: Any,
    dtype: DType,
    combine: str = SUM,
) -> CLArray:
    """Filters with real weights, along different axes, one after the other."""
    if image.dtype.kind == "c" and filters:
        parts = (image.real, np.real(cval)), (image.imag, np.imag(cval))
        real, imaginary = (
            apply_filters(x, filters, borders, k, real_dtype(dtype), combine) for x, k in parts
        )
        return from_parts(real, imaginary, dtype)
    if not filters:
        return image.astype(dtype)
    constant = real_constant(cval) if "constant" in borders else 0
    stored = UINT8 if dtype == BOOL else real_dtype(dtype)  # SciPy's bool is a byte, into which it truncates
    work = FLOAT32 if _float32_serves(image.dtype, stored, filters, constant) else float_for(image, stored)
    stages, weights = zip(*filters, strict=True)
    return weigh(image, combine, stages, weights, borders, constant, work, stored).astype(dtype, copy=False)
