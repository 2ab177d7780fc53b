"""Attention, convolution and pooling. See also bench/onnx_runtime.py."""

import numpy as np

import clarray_ext as cx

from ..peers import on_gpu
from ..workload import workload

GROUP = "neural networks"


def _normal(shapes, dtype="f4"):
    return lambda rng: [rng.standard_normal(shape, "f4").astype(dtype) for shape in shapes()]


# Attention


def _written_out(xp, q, k, v):
    scores = q @ k.swapaxes(-1, -2) * q.shape[-1] ** -0.5
    weights = xp.exp(scores - xp.amax(scores, axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True) @ v


def _in_float32(xp, q, k, v):
    """The reference. NumPy has no quick product of float16."""
    grouped = q.astype("f4").reshape(len(k), -1, q.shape[-1])
    return _written_out(xp, grouped, k.astype("f4"), v.astype("f4")).reshape(q.shape).astype(q.dtype)


def _torch_attention(torch, q, k, v):
    attend = torch.nn.functional.scaled_dot_product_attention
    return attend(q[None], k[None], v[None], enable_gqa=len(q) > len(k))[0]


def _attention(name, shapes, dtype):
    versions = {"clarray": lambda xp, *arrays: cx.nn.attention(*arrays), "torch": _torch_attention}
    tolerance = 1e-5 if dtype == "f4" else 2e-3
    workload(name, GROUP, _normal(shapes, dtype), _in_float32, versions=versions, atol=tolerance)


def _prompt():
    return [(16, 2048, 64) if on_gpu() else (4, 1024, 64)] * 3


workload(
    "attention, written out",
    GROUP,
    _normal(_prompt),
    _written_out,
    own_forms={"torch": _torch_attention},
    atol=1e-5,
)
_attention("attention", _prompt, "f4")
_attention("attention, float16", _prompt, "f2")
_attention("attention of one token, float16", lambda: [(32, 1, 128), *[(8, 4096, 128)] * 2], "f2")


# Convolution and pooling


def _windows(xp, x, layout, fill=0):
    """(image, row, column, channel, 3, 3)"""
    x = x if layout == "NHWC" else x.transpose(0, 2, 3, 1)
    padded = xp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=fill)
    return xp.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))


def _in_torch(layout, function):
    """PyTorch takes NHWC as a transposed view, and then uses its channels-last kernels."""
    if layout == "NCHW":
        return function
    return lambda torch, x, *rest: function(torch, x.permute(0, 3, 1, 2), *rest).permute(0, 2, 3, 1)


def _images(layout, channels, side=56):
    count = 32 if on_gpu() else 4
    return (count, side, side, channels) if layout == "NHWC" else (count, channels, side, side)


def _convolution(name, layout, channels, groups):
    def formula(xp, x, w):
        windows = _windows(xp, x, layout)
        y = (
            xp.tensordot(windows, w, ((3, 4, 5), (1, 2, 3)))
            if groups == 1
            else (windows * w[:, 0]).sum((4, 5))
        )
        return y if layout == "NHWC" else y.transpose(0, 3, 1, 2)

    workload(
        f"{name}, {layout}",
        GROUP,
        _normal(lambda: [_images(layout, channels), (channels, channels // groups, 3, 3)]),
        formula,
        versions={
            "clarray": lambda xp, x, w: cx.nn.conv2d(x, w, padding=1, groups=groups, layout=layout),
            "torch": _in_torch(layout, lambda xp, x, w: xp.nn.functional.conv2d(x, w, None, 1, 1, 1, groups)),
        },
        atol=3e-4,
    )


for _layout in ("NHWC", "NCHW"):
    _convolution("3x3 convolution", _layout, 64, 1)
    _convolution("depthwise convolution", _layout, 128, 128)

workload(
    "max pooling",
    GROUP,
    _normal(lambda: [_images("NHWC", 64, 112)]),
    lambda xp, x: _windows(xp, x, "NHWC", -np.inf)[:, ::2, ::2].max((4, 5)),
    versions={
        "clarray": lambda xp, x: cx.nn.pool2d(x, "max", 3, stride=2, padding=1, layout="NHWC"),
        "torch": _in_torch("NHWC", lambda xp, x: xp.nn.functional.max_pool2d(x, 3, 2, 1)),
    },
)
