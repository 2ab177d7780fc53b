"""Convolution and pooling against ONNX Runtime."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import clarray_ext as cx
from clarray_ext.nn import conv2d, pool2d
from tests.kernels.test_matmul import skeleton, tensor_context  # noqa: F401
from tests.nn.oracles import affine, onnx, output
from tests.nn.test_products import large  # noqa: F401
from tests.support import assert_same, random_array

LAYOUTS = pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
# x, w, and ONNX's attributes
CASES = {
    "dense": ((2, 16, 9, 8), (20, 16, 3, 3), {"pads": (1, 1, 1, 1)}),
    "first layer": ((1, 3, 17, 20), (10, 3, 5, 4), {"pads": (2, 0, 1, 3), "strides": (2, 3)}),
    "pointwise": ((2, 10, 7, 6), (9, 10, 1, 1), {"strides": (2, 2)}),
    "grouped": ((2, 12, 9, 9), (15, 4, 2, 3), {"group": 3, "dilations": (3, 2)}),
    "depthwise": ((2, 20, 9, 37), (20, 1, 3, 3), {"group": 20, "pads": (1, 1, 1, 1)}),
    "multiplied": (
        (1, 3, 11, 41),
        (6, 1, 5, 3),
        {"group": 3, "pads": (6, 1, 0, 2), "strides": (1, 2), "dilations": (1, 2)},
    ),
}


def arranged(x, layout):
    return np.ascontiguousarray(x.transpose(0, 2, 3, 1)) if layout == "NHWC" else x


def keywords(attributes):
    names = {"pads": "padding", "strides": "stride", "dilations": "dilation", "group": "groups"}
    return {names[name]: value for name, value in attributes.items()}


@LAYOUTS
@pytest.mark.parametrize("case", CASES)
def test_floats(rng, case, layout):
    *shapes, attributes = CASES[case]
    x, w, bias = (rng.integers(-3, 4, shape).astype("f4") for shape in (*shapes, shapes[1][0]))
    result = conv2d(arranged(x, layout), w, bias, layout=layout, activation="relu", **keywords(attributes))
    expected = np.maximum(onnx("Conv", x, w, bias, **attributes), 0)
    assert_same(result, arranged(expected, layout), signed_zeros=False)
    assert result.flags.c_contiguous


def check_qlinear_conv(rng, case, layout, dtype):
    x_shape, w_shape, attributes = CASES[case]
    (x, *parameters), _ = affine(rng, x_shape, "u1")
    (w, w_scale, _), _ = affine(rng, w_shape, dtype, 0)
    w_zero, bias = np.dtype(dtype).type(120 if dtype == "u1" else 0), rng.integers(-9999, 9999, len(w), "i4")
    expected = onnx(
        "QLinearConv", x, *parameters, w, w_scale, w_zero, np.float32(2), np.uint8(99), bias, **attributes
    )
    qx, qw = (
        cx.QuantizedArray(arranged(x, layout), *parameters),
        cx.QuantizedArray(w, w_scale, w_zero, axis=0),
    )
    out = output(arranged(expected, layout).shape, "u1", 2, 99)
    assert conv2d(qx, qw, bias, layout=layout, out=out, **keywords(attributes)) is out
    assert_same(out.codes, arranged(expected, layout))
    assert len(np.unique(expected)) > 10


@pytest.mark.parametrize(("layout", "dtype"), [("NCHW", "u1"), ("NHWC", "i1")])
@pytest.mark.parametrize("case", CASES)
def test_codes_equal_qlinear_conv(rng, case, layout, dtype):
    check_qlinear_conv(rng, case, layout, dtype)


@pytest.mark.parametrize(("case", "layout", "dtype"), [("dense", "NHWC", "i1"), ("grouped", "NCHW", "u1")])
def test_large_convolutions_of_codes(large, rng, case, layout, dtype):  # noqa: F811
    check_qlinear_conv(rng, case, layout, dtype)


def test_plain_bytes_equal_conv_integer(rng):
    x, w = random_array(rng, (1, 5, 6, 7), "u1"), random_array(rng, (9, 5, 3, 3), "u1")
    assert_same(conv2d(x, w, padding=1, layout="NCHW"), onnx("ConvInteger", x, w, pads=[1] * 4))


@pytest.mark.parametrize("groups", [1, 4])
def test_calibrated_and_mixed_operands(rng, groups):
    x, w = rng.standard_normal((1, 4, 7, 7), "f4") + 1, rng.standard_normal((8, 4 // groups, 3, 3), "f4")
    qx, qw = cx.quantize(x), cx.quantize(w, axis=0)
    for pair in ((qx, qw), (x, qw), (cx.quantize(x, axis=1), w)):
        expected = onnx("Conv", *map(np.array, pair), auto_pad="SAME_UPPER", strides=(2, 2), group=groups)
        result = conv2d(*pair, padding="same", stride=2, groups=groups, layout="NCHW")
        np.testing.assert_allclose(result.get(), expected, 1e-5, 1e-5)


@pytest.mark.parametrize(("dtype", "groups"), [("f2", 1), (bfloat16, 8), ("f8", 2)])
def test_other_floats_and_views(rng, dtype, groups):
    x, w = (rng.integers(-9, 10, shape).astype("f4") for shape in ((2, 8, 6, 14), (8, 8 // groups, 2, 2)))
    expected = onnx("Conv", x[:, :, ::-1, ::2].copy(), w, pads=(0, 1, 1, 0), group=groups)
    view = cx.asarray(x.astype(dtype))[:, :, ::-1, ::2]
    result = conv2d(view, w.astype(dtype), padding=((0, 1), (1, 0)), groups=groups, layout="NCHW")
    assert_same(result, expected.astype(dtype), signed_zeros=False)


@pytest.mark.parametrize(("groups", "kernels"), [(1, 2), (16, 1)])
def test_windows_are_not_copied_and_later_work_joins(rng, groups, kernels):
    x = cx.asarray(rng.random((1, 12, 12, 16), "f4"))
    w = cx.asarray(rng.random((16, 5, 5, 16 // groups), "f4")).transpose(0, 3, 1, 2)
    with cx.profile() as profile:
        np.maximum(conv2d(x, w, padding=2, groups=groups, layout="NHWC") + x, 0).wait()
    assert len(profile.kernels) == kernels


def test_in_place_and_under_jit(rng):
    x, w = (rng.integers(-2, 3, shape).astype("f4") for shape in ((2, 4, 40, 6), (4, 1, 3, 3)))
    weights, images = cx.asarray(w), cx.asarray(x)
    step = cx.jit(
        lambda images: conv2d(images[:1], weights, padding=1, groups=4, layout="NCHW", out=images[:1])
    )
    for _ in range(3):
        step(images)
        x[:1] = onnx("Conv", x[:1], w, pads=[1] * 4, group=4)
    assert_same(images, x, signed_zeros=False)


def test_no_images():
    assert conv2d(np.ones((0, 3, 5, 5)), np.ones((4, 3, 3, 3)), layout="NCHW").shape == (0, 4, 3, 3)
    assert pool2d(np.ones((0, 4, 4, 3)), "max", 2, layout="NHWC").shape == (0, 2, 2, 3)


@LAYOUTS
@pytest.mark.parametrize(
    ("size", "attributes"),
    [
        ((3, 3), {"strides": (2, 2), "pads": (1, 1, 1, 1)}),
        ((4, 5), {"strides": (3, 1), "pads": (0, 3, 2, 1)}),
        ((9, 37), {}),
    ],
)
def test_pooling(rng, layout, size, attributes):
    x, given = rng.standard_normal((2, 20, 9, 37), "f4") - 2, {"layout": layout, **keywords(attributes)}
    for values in (x, random_array(rng, x.shape, "i1")):
        expected = onnx("MaxPool", values, kernel_shape=size, **attributes)
        assert_same(pool2d(arranged(values, layout), "max", size, **given), arranged(expected, layout))
    for counts in (False, True):
        expected = onnx("AveragePool", x, kernel_shape=size, count_include_pad=counts, **attributes)
        result = pool2d(arranged(x, layout), "mean", size, count_padding=counts, **given)
        np.testing.assert_allclose(result.get(), arranged(expected, layout), 1e-5)


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2"])
def test_pooling_other_dtypes(rng, dtype):
    x = random_array(rng, (1, 2, 4, 40), dtype)
    if dtype == "f2":
        x[0, 0, 1, 1] = np.nan
    blocks = x.reshape(1, 2, 2, 2, 20, 2)
    assert_same(pool2d(x, "max", 2, layout="NCHW"), blocks.max((3, 5)))
    np.testing.assert_allclose(pool2d(x, "mean", 2, layout="NCHW").get(), blocks.mean((3, 5), "f8"), 1e-3)


def test_pooling_keeps_codes_in_one_kernel(rng):
    (codes, scale, zero_point), x = affine(rng, (1, 6, 6, 16), "u1")
    out = output((1, 3, 3, 16), "u1", scale, zero_point).wait()
    with cx.profile() as profile:
        assert_same(
            pool2d(x, "max", 2, layout="NHWC", out=out).codes, codes.reshape(1, 3, 2, 3, 2, 16).max((2, 4))
        )
    assert len(profile.kernels) == 1


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"layout": "HWC"}, ValueError, "'NCHW' or 'NHWC'"),
        ({"layout": "NHWC"}, ValueError, "takes 4 channels with groups=1, but there are 6"),
        ({"x": np.ones((4, 5, 6))}, ValueError, "has 4 axes"),
        ({"w": np.ones((3, 3))}, ValueError, "w must have the axes"),
        ({"groups": 4}, ValueError, "must divide the 6 filters"),
        ({"groups": 0}, ValueError, "must divide"),
        ({"groups": 1.0}, TypeError, "integer"),
        ({"dilation": 3}, ValueError, "does not fit"),
        ({"stride": (1, 0)}, ValueError, "stride must be a positive"),
        ({"stride": 1.5}, TypeError, "made of integers"),
        ({"padding": -1}, ValueError, "none negative"),
        ({"padding": (1, 2, 3)}, ValueError, "one number"),
        ({"padding": "full"}, ValueError, "'same' or 'valid'"),
        ({"bias": np.ones(4)}, ValueError, "one for each filter"),
        ({"out": np.ones((1, 6, 5, 6))}, ValueError, "output array has shape"),
        ({"x": np.ones((1, 4, 5, 6), complex)}, TypeError, "x is complex128"),
    ],
)
def test_errors(changes, error, message):
    with pytest.raises(error, match=message):
        conv2d(**{"x": np.ones((1, 4, 5, 6)), "w": np.ones((6, 4, 3, 3)), "layout": "NCHW", **changes})


def test_pooling_errors():
    with pytest.raises(ValueError, match="'max' or 'mean'"):
        pool2d(np.ones((1, 1, 4, 4)), "sum", 2, layout="NCHW")
    with pytest.raises(ValueError, match="smaller than the window"):
        pool2d(np.ones((1, 1, 4, 4)), "max", 2, padding=2, layout="NCHW")


@pytest.mark.parametrize("seed", range(3))
def test_random_geometries(seed):
    """Sizes are arguments, so each set of channels builds few kernels."""
    rng = np.random.default_rng(seed)
    groups, channels, filters = [(1, 5, 7), (2, 3, 1), (3, 1, 2)][seed]
    layout = ["NCHW", "NHWC"][seed % 2]
    for _ in range(3):
        size, strides, dilations = rng.integers(1, (5, 4, 3), (2, 3)).T.tolist()
        image = rng.integers(7, 40, 2).tolist()
        attributes = {
            "strides": strides,
            "dilations": dilations,
            "pads": rng.integers(0, 4, 4).tolist(),
            "group": groups,
        }
        (x, *x_parameters), _ = affine(rng, (2, groups * channels, *image), "u1")
        (w, w_scale, w_zero), qw = affine(rng, (groups * filters, channels, *size), "u1")
        steps, scale = rng.integers(-999, 999, len(w), "i4"), x_parameters[0] * w_scale
        expected = (
            onnx("ConvInteger", x, w, x_parameters[1], w_zero, **attributes) + steps[:, None, None]
        ).astype("f4")
        qx, bias = cx.QuantizedArray(arranged(x, layout), *x_parameters), cx.QuantizedArray(steps, scale)
        result = conv2d(qx, qw, bias, layout=layout, **keywords(attributes))
        assert_same(result, arranged(expected * scale, layout), str(attributes))
