"""Resize."""

from typing import Any

import numpy as np

from ..array import CLArray
from ..base.dtypes import BOOL, FLOAT32, FLOAT64, DType, device_dtype, is_float
from ..base.errors import Unsupported
from ..base.layout import dense
from ..base.options import options
from ..codegen.casts import saturating_cast_op
from ..graph.node import Node
from ..graph.record import apply
from ..ndarray.dispatch import replayed
from ..quant import QuantizedArray
from .arguments import as_image, choice, height_axis, positive_sizes, real_constant
from .resampling import resample
from .sampling import AREA, CUBIC, LINEAR, NEAREST, SAMPLINGS, WIDE_CUBIC, WIDE_KINDS, WIDE_LINEAR, Sampler

# For each method: how it weighs pixels, without and with antialiasing.
METHODS = {
    "bilinear": (LINEAR, WIDE_LINEAR),
    "nearest": (NEAREST, NEAREST),
    "bicubic": (CUBIC, WIDE_CUBIC),
    "area": (AREA, AREA),
}
BORDERS = ("replicate", "constant", "undefined")
AFFINE_SCHEMES = ("qasymm8", "qasymm8_signed", "qsymm8", "qsymm16", "qasymm16")


@replayed
def resize(
    x: Any,
    size: tuple[int, int],
    *,
    method: str = "bilinear",
    sampling: str = "center",
    border: str = "replicate",
    constant: float = 0,
    antialias: bool = False,
    layout: str | None = None,
    dtype: Any = None,
) -> CLArray:
    """Each channel of each image at a new (height, width). What follows fuses with it.

    method: "bilinear", "nearest", "bicubic" or "area".
    sampling: "center" (OpenCV, PyTorch), "top_left" (Arm NN, TensorFlow 1) or "align_corners".
    border: "replicate", or "constant" to blend `constant` into the edges.
    antialias: when shrinking, weigh all the pixels that an output covers, as Pillow does.
    layout: "HW", "HWC", "CHW", "NHWC" or "NCHW". Only a 2-d image may omit it.
    dtype: of the result, by default the image's. Integers round half to even, and saturate.
    """
    kind = METHODS[choice("method", method, METHODS)][bool(antialias)]
    choice("sampling", sampling, SAMPLINGS)
    choice("border", border, BORDERS)
    if kind == NEAREST and antialias:
        raise ValueError("nearest cannot antialias: use bilinear, bicubic or area")
    if kind == AREA and sampling == "align_corners":
        raise ValueError("area divides the whole image among its outputs, so it cannot align corners")
    outside = real_constant(constant) if border == "constant" and kind not in (NEAREST, AREA) else None
    sides = positive_sizes(size)
    if len(sides) != 2:
        raise ValueError(f"size must be (height, width), not {size!r}")
    # Weights add up to 1, so the codes can be resized first, and the image is never expanded to floats.
    of_codes = _is_affine(x) and outside is None and dtype is None
    image, dtype = (x.codes, FLOAT32) if of_codes else (as_image(x), dtype)
    first = height_axis(layout, image.shape)
    if 0 in image.shape[first : first + 2]:
        raise ValueError(f"cannot resize an image with no pixels, of shape {image.shape}")
    result = image.dtype if dtype is None else device_dtype(dtype)
    if result.kind == "c" or (result == BOOL and kind != NEAREST):
        raise TypeError(f"{method} cannot give {result}: pass a numeric, real dtype=, or use nearest")
    shape = (*image.shape[:first], *sides, *image.shape[first + 2 :])
    image.context.check_fits(dense(result, shape).nbytes)
    samplers = tuple(
        Sampler.of(axis, kind, "center" if kind == AREA else sampling, image.shape[axis], n)
        for axis, n in enumerate(sides, first)
        if n != image.shape[axis]
    )
    with image.context.lock:
        node = _sample(image._value(), samplers, result, outside)
        if node.dtype != result:
            node = apply(saturating_cast_op(node.dtype, result), node)
        resized = CLArray._of(node)
    if not of_codes:
        return resized
    with options(saturate=False, activation=None):
        return (resized - x.zero_point.astype(FLOAT32)) * x.scale


def _is_affine(x: Any) -> bool:
    return isinstance(x, QuantizedArray) and x.scheme in AFFINE_SCHEMES and x.axis is None


def _sample(node: Node, samplers: tuple[Sampler, ...], result: DType, outside: float | None) -> Node:
    if not samplers:
        return node
    if samplers[0].kind == NEAREST:
        return resample(node, samplers, node.dtype, None)
    work = np.result_type(result, FLOAT32, *([node.dtype] if is_float(node.dtype) else []))
    if work == FLOAT64 and not (device := node.context.device).float64:
        raise Unsupported(f"interpolating to {result} needs float64, which {device} lacks: resize as float32")
    # Wide windows go one axis at a time, rows first: that pass reads whole vectors, and leaves less to do.
    for some in [(sampler,) for sampler in samplers] if samplers[0].kind in WIDE_KINDS else [samplers]:
        node = resample(node, some, work, outside)
    return node
