"""The checks that the image operators share."""

import math
import operator
from collections.abc import Collection
from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import DType, int_range, is_float, kind_letter
from ..base.layout import Shape
from ..quant import QuantizedArray

LAYOUTS = ("HW", "HWC", "CHW", "NHWC", "NCHW")


def as_image(x: Any) -> CLArray:
    """A real device array. A quantized array means its real values."""
    image = x.dequantize() if isinstance(x, QuantizedArray) else asarray(x)
    if image.dtype.kind == "c":
        raise TypeError(f"image operators need a real dtype, not {image.dtype}")
    return image


def choice(name: str, value: Any, known: Collection[str]) -> str:
    if not isinstance(value, str) or value not in known:
        raise ValueError(f"unknown {name} {value!r}: choose from {', '.join(known)}")
    return value


def height_axis(layout: Any, shape: Shape) -> int:
    """The axis of an image's height. Its width is the next."""
    if layout is None:
        if len(shape) == 2:
            return 0
        raise ValueError(
            f"an image of shape {shape} needs a layout, since a guess could mix its channels: "
            f"choose from {', '.join(LAYOUTS)}"
        )
    letters = choice("layout", layout.upper() if isinstance(layout, str) else layout, LAYOUTS)
    if len(letters) != len(shape):
        raise ValueError(f"layout {letters} has {len(letters)} axes, but the image has shape {shape}")
    return letters.index("H")


def positive_sizes(size: Any) -> Shape:
    """One integer or several, as a tuple."""
    try:
        sizes = tuple(map(operator.index, size if np.ndim(size) else [size]))
    except TypeError:
        raise TypeError(f"size must be made of integers, not {size!r}") from None
    if any(n < 1 for n in sizes):
        raise ValueError(f"size must be positive, not {size!r}")
    return sizes


def real_constant(constant: Any) -> int | float:
    value = np.asarray(constant)
    if value.ndim or kind_letter(value.dtype) not in "biuf":
        raise TypeError(f"the border's constant must be a real number, not {constant!r}")
    return value.item()


def constant_of(dtype: DType, constant: Any) -> int | float:
    """The border's constant as a pixel. For integer pixels it is clamped to their range, and truncated."""
    value = real_constant(constant)
    if is_float(dtype):
        return value
    if math.isnan(value):
        raise ValueError(f"the border's constant cannot be NaN for an image of {dtype}")
    low, high = int_range(dtype)
    return int(min(max(value, low), high))
