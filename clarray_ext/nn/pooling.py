"""The maximum or the mean of each window of an image."""

from math import prod
from typing import Any

import numpy as np

from ..array import CLArray
from ..base.dtypes import FLOAT32, is_float, kind_letter, widened
from ..base.layout import dense
from ..graph.record import fill
from .finishing import IDENTITY, check_out, finish
from .geometry import checked_geometry, is_channels_last
from .operands import as_operand, real_values, routine
from .windows import AVERAGE, MAXIMUM, SUM, combine_windows


@routine
def pool2d(
    x: Any,
    function: str,
    size: Any,
    *,
    stride: Any = None,
    padding: Any = 0,
    layout: str,
    count_padding: bool = False,
    out: Any = None,
) -> Any:
    """The "max" or the "mean" of each window, as ONNX's MaxPool and AveragePool.

    `stride` is by default `size`. `out` may be quantized.
    Padding takes no part, unless `count_padding` has a mean count it as zeros.
    """
    if not isinstance(function, str) or function not in ("max", "mean"):
        raise ValueError(f"function must be 'max' or 'mean', not {function!r}")
    x = as_operand(x)
    if kind_letter(x.dtype) not in "biuf":
        raise TypeError(f"pool2d takes real numbers, not {x.dtype}")
    axis = 1 if is_channels_last(layout, x.shape) else 2
    image = x.shape[axis : axis + 2]
    geometry = checked_geometry(image, size, size if stride is None else stride, padding)
    if any(max(sides) >= n for n, *sides in zip(geometry.size, geometry.before, geometry.after, strict=True)):
        raise ValueError(
            f"padding {padding!r} must be smaller than the window, {geometry.size}, or one would be empty"
        )
    check_out(out, shape := (*x.shape[:axis], *geometry.positions(image), *x.shape[axis + 2 :]))
    dtype = x.dtype if function == "max" or is_float(x.dtype) else np.promote_types(x.dtype, FLOAT32)
    if not x.size:
        return finish(CLArray._of(fill(x.context, dense(dtype, shape), 0)), None, IDENTITY, out)
    kind = MAXIMUM if function == "max" else SUM if count_padding else AVERAGE
    x = real_values(x)
    pooled = CLArray._of(combine_windows(kind, (x._value(),), axis, geometry, widened(dtype)))
    return finish(pooled / prod(geometry.size) if kind == SUM else pooled, None, IDENTITY, out, dtype)
