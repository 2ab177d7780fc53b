"""Convolution: a matrix product over a view of the windows, or where groups have one channel, a stencil."""

from math import prod
from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import INT32, INT64, DType, widened
from ..base.layout import Layout, Shape, dense
from ..codegen.limits import LARGE
from ..graph.launcher import compute
from ..graph.record import fill
from ..quant import QuantizedArray
from ..routines.contraction import contract
from ..routines.remap import Rule, remap
from .affine import MOST_IN_INT32, Affine, centred, exact_sums, is_affine_bytes, product_scale
from .finishing import as_activation, check_out, check_real_bias, finish, finish_exact
from .geometry import Geometry, as_nhwc, checked_geometry, is_channels_last
from .operands import Operand, as_operand, float_dtype, real_values, routine
from .windows import WEIGHTED, combine_windows

FEW_FILTERS = 8  # for one channel. More share each pixel well enough for a matrix product


@routine
def conv2d(
    x: Any,
    w: Any,
    bias: Any = None,
    *,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    layout: str,
    activation: Any = None,
    out: Any = None,
) -> Any:
    """`activation(correlation of x with w + bias)`, as ONNX's Conv and QLinearConv.

    `layout` is "NCHW" or "NHWC". In both, `w` is `(out, in / groups, height, width)`, and `bias` is `(out,)`.
    Two affine 8-bit operands are summed exactly, in integers, and a `bias` of int32 is added to those sums.
    Two arrays of int8 or uint8 give int32. `out` may be quantized.
    """
    x, w, activation = as_operand(x), as_operand(w), as_activation(activation)
    channels_last = is_channels_last(layout, x.shape)
    images, height, width, channels = x.shape if channels_last else (x.shape[0], *x.shape[2:], x.shape[1])
    _check_filters(w.shape, groups, channels, f"x has shape {x.shape} in layout {layout}")
    geometry, filters = checked_geometry((height, width), w.shape[2:], stride, padding, dilation), w.shape[0]
    plane = geometry.positions((height, width))
    check_out(out, shape := (images, *plane, filters) if channels_last else (images, filters, *plane))
    along_filters = (slice(None),) if channels_last else (slice(None), None, None)
    if bias is not None:
        bias = as_operand(bias)
        if bias.shape != (filters,):
            raise ValueError(f"bias must have shape ({filters},), one for each filter, not {bias.shape}")
        bias = bias[along_filters]

    def correlate(x: Affine, w: Affine, dtype: DType) -> CLArray:
        if not x.codes.size or not filters:
            return CLArray._of(fill(x.codes.context, dense(dtype, shape), 0))
        is_stencil = w.codes.shape[1] == 1 and filters <= FEW_FILTERS * groups
        sums = (_stencil if is_stencil else _product)(x, w, geometry, groups, channels_last, dtype)
        return asarray(sums, order="C").reshape(shape)

    integers = INT32 if prod(w.shape[1:]) <= MOST_IN_INT32 else INT64
    if (
        isinstance(x, QuantizedArray)
        and isinstance(w, QuantizedArray)
        and is_affine_bytes(x)
        and is_affine_bytes(w, [0])
    ):
        pixels, weights = Affine.of(x), Affine.of(w)
        w_scale = (
            weights.scale.ravel()[along_filters] if isinstance(weights.scale, CLArray) else weights.scale
        )
        scale = product_scale(pixels.scale, w_scale)
        return finish_exact(correlate(pixels, weights, integers), scale, bias, activation, out)
    check_real_bias(bias, x, w)
    if _is_bytes(x) and _is_bytes(w):
        return finish(
            correlate(Affine(real_values(x), 1, 0), Affine(real_values(w), 1, 0), integers),
            bias,
            activation,
            out,
        )
    dtype = float_dtype("conv2d", x=x, w=w)
    sums = correlate(Affine(real_values(x, dtype), 1, 0), Affine(real_values(w, dtype), 1, 0), widened(dtype))
    return finish(sums, bias, activation, out, dtype)


def _is_bytes(x: Operand) -> bool:
    return x.dtype.kind in "iu" and x.dtype.itemsize == 1


def _check_filters(w: Shape, groups: Any, channels: int, about_x: str) -> None:
    if len(w) != 4:
        raise ValueError(f"w must have the axes (out, in / groups, height, width), but has shape {w}")
    if not isinstance(groups, int | np.integer):
        raise TypeError(f"groups must be an integer, not {groups!r}")
    if groups < 1 or w[0] % groups or channels % groups:
        raise ValueError(
            f"groups={groups} must divide the {w[0]} filters and the {channels} channels: {about_x}"
        )
    if w[1] * groups != channels:
        raise ValueError(
            f"w of shape {w} takes {w[1] * groups} channels with groups={groups}, "
            f"but there are {channels}: {about_x}"
        )


def _stencil(
    x: Affine, w: Affine, geometry: Geometry, groups: int, channels_last: bool, dtype: DType
) -> CLArray:
    """The result has an axis for the groups and one for their filters."""
    pixels, weights = centred(x), centred(w).reshape(groups, -1, *geometry.size)
    if channels_last:
        pixels, weights = pixels[..., None], weights.transpose(2, 3, 0, 1)
        weights = _in_c_order(weights) if pixels.size >= LARGE else weights
    else:
        pixels = pixels[:, :, None]
    operands = pixels._value(), weights[None]._value()
    return CLArray._of(combine_windows(WEIGHTED, operands, 1 if channels_last else 3, geometry, dtype))


def _product(
    x: Affine, w: Affine, geometry: Geometry, groups: int, channels_last: bool, dtype: DType
) -> CLArray:
    """Like `_stencil`. The sums run over (height, width, channel), and channels lie together."""
    windows = _windows(_padded(as_nhwc(x.codes, channels_last), x.zero_point, geometry), geometry, groups)
    x = x.arranged(lambda part: windows if part is x.codes else part.reshape((1,) * windows.ndim))
    w = w._replace(codes=_in_c_order(w.codes.transpose(0, 2, 3, 1)))
    w = w.arranged(lambda part: part.reshape(min(groups, len(part)), 1, 1, 1, -1, *part.shape[1:]))
    # A CPU would lose more by transposing the windows than it does by transposing the result.
    filters_are_rows = not channels_last and (not windows.device.is_cpu or prod(geometry.size) == 1)
    if filters_are_rows:
        x, w = (y.arranged(lambda part: part.transpose(0, 4, 1, 2, 3, 5, 6, 7)) for y in (w, x))
    sums = exact_sums(x, w, 3) if dtype.kind == "i" else contract(x.codes, w.codes, 3, dtype)
    if filters_are_rows:
        return sums.transpose(2, 0, 1, 3, 4)
    return sums.transpose((1, 2, 3, 0, 4) if channels_last else (1, 0, 4, 2, 3))


def _padded(x: CLArray, zero: Any, geometry: Geometry) -> CLArray:
    """Images in NHWC. If windows overlap they get memory of their own, where channels lie together."""
    sides = geometry.padded(x.shape[1:3])
    if sides == x.shape[1:3]:
        return x if prod(geometry.size) == 1 else _in_c_order(x)
    rules = {1 + k: Rule("constant", sides[k], -geometry.before[k]) for k in range(2)}
    padded = remap(x, rules, zero._value() if isinstance(zero, CLArray) else zero)
    compute(padded._value())
    return padded


def _in_c_order(x: CLArray) -> CLArray:
    x = asarray(x, order="C")
    compute(x._storage.node)
    return x


def _windows(x: CLArray, geometry: Geometry, groups: int) -> CLArray:
    """A view of padded images, with the axes (group, image, row, column, 1, height, width, channel)."""
    (images, *image, channels), (next_image, down, across, next_channel) = x.shape, x._layout.strides
    plane, channels = (
        geometry._replace(before=(0, 0), after=(0, 0)).positions(tuple(image)),
        channels // groups,
    )
    (step_down, step_across), (gap_down, gap_across) = geometry.stride, geometry.dilation
    shape = (groups, images, *plane, 1, *geometry.size, channels)
    outer = (channels * next_channel, next_image, step_down * down, step_across * across, 0)
    return x._view(Layout(x.dtype, shape, (*outer, gap_down * down, gap_across * across, next_channel)))
