import cv2
import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator
from PIL import Image
from scipy import ndimage
from skimage import data

import clarray_ext as cx
from clarray_ext.image.sampling import LINEAR, Sampler
from tests.support import REALS, assert_same, masked_context, random_array

resize = cx.image.resize
ONNX_SAMPLINGS = {"center": "half_pixel", "top_left": "asymmetric", "align_corners": "align_corners"}
ONNX_MODES = {"bilinear": "linear", "bicubic": "cubic", "nearest": "nearest"}
SIZES = [((7, 14), (18, 46)), ((14, 23), (2, 9)), ((9, 5), (4, 17)), ((2, 3), (5, 2))]


def onnx_resize(image, size, method, sampling, **attributes):
    node = helper.make_node(
        "Resize",
        ["x", "", "", "size"],
        ["y"],
        mode=ONNX_MODES[method],
        coordinate_transformation_mode=ONNX_SAMPLINGS[sampling],
        nearest_mode="floor" if sampling == "top_left" else "round_prefer_ceil",
        **attributes,
    )
    return ReferenceEvaluator(node).run(None, {"x": image, "size": np.array(size)})[0]


def assert_close(actual, expected, tolerance):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(actual.get().astype("f8"), expected, 0, tolerance)


@pytest.mark.parametrize("sampling", ONNX_SAMPLINGS)
@pytest.mark.parametrize("method", ONNX_MODES)
def test_onnx_reference(rng, method, sampling):
    for old, new in SIZES:
        image = rng.random(old, "f4")
        expected = onnx_resize(image, new, method, sampling)
        assert_close(
            resize(image, new, method=method, sampling=sampling), expected, 2e-6 * (method != "nearest")
        )


@pytest.mark.parametrize("sampling", ["center", "top_left"])
@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
def test_onnx_reference_with_antialiasing(rng, method, sampling):
    for old, new in SIZES:
        image = rng.random(old, "f4")
        expected = onnx_resize(
            image, new, method, sampling, antialias=1, exclude_outside=1, cubic_coeff_a=-0.5
        )
        assert_close(resize(image, new, method=method, sampling=sampling, antialias=True), expected, 2e-6)


@pytest.mark.parametrize(
    ("method", "flag", "sizes"),
    [
        ("bilinear", cv2.INTER_LINEAR, [(224, 224), (601, 777)]),
        ("bicubic", cv2.INTER_CUBIC, [(224, 224), (601, 777)]),
        ("area", cv2.INTER_AREA, [(224, 224), (100, 41), (601, 777)]),
    ],
)
def test_opencv_on_a_photograph(method, flag, sizes):
    photograph = data.chelsea()
    for image, tolerance in [(photograph, 1), (photograph / np.float32(255), 5e-5)]:
        for size in sizes:
            expected = cv2.resize(image, size[::-1], interpolation=flag)
            assert_close(resize(image, size, method=method, layout="HWC"), expected, tolerance)


def test_opencv_nearest():
    photograph = data.chelsea()
    actual = resize(photograph, (128, 512), method="nearest", sampling="top_left", layout="HWC")
    assert_same(actual, cv2.resize(photograph, (512, 128), interpolation=cv2.INTER_NEAREST))


@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
def test_antialiasing_is_pillows(method):
    image = data.coins() / np.float32(255)
    for size in [(224, 224), (17, 29), (400, 100), (303, 50), (1, 1)]:
        expected = np.asarray(Image.fromarray(image).resize(size[::-1], Image.Resampling[method.upper()]))
        assert_close(resize(image, size, method=method, antialias=True), expected, 2e-6)


@pytest.mark.parametrize("sampling", ["center", "top_left"])
def test_a_constant_border_is_scipys(rng, sampling):
    for old, new in SIZES:
        image, ratio = rng.random(old), np.divide(old, new)
        offset = (ratio - 1) / 2 if sampling == "center" else 0
        expected = ndimage.affine_transform(
            image, ratio, offset, new, order=1, mode="grid-constant", cval=2.5
        )
        assert_close(resize(image, new, sampling=sampling, border="constant", constant=2.5), expected, 1e-13)


@pytest.mark.parametrize(("method", "antialias"), [("bicubic", False), ("bilinear", True), ("bicubic", True)])
def test_a_constant_border_is_a_padded_image(rng, method, antialias):
    image, settings = rng.random((12, 10), "f4"), {"method": method, "antialias": antialias}
    padded = np.pad(image, ((12, 12), (10, 10)), constant_values=3)
    expected = resize(padded, (15, 69), **settings).get()[5:10, 23:46]
    assert_close(resize(image, (5, 23), border="constant", constant=3, **settings), expected, 2e-6)


def test_nearest_indices_are_exact():
    for old, new in [(14, 46), (14, 2), (79, 77), (100_003, 70_001)]:  # the last needs 64 bits
        row, i = np.arange(old, dtype="i4")[None], np.arange(new)
        for sampling, expected in [
            ("top_left", i * old // new),
            ("center", (2 * i + 1) * old // (2 * new)),
            ("align_corners", (2 * i * (old - 1) + new - 1) // (2 * new - 2)),
        ]:
            assert_same(resize(row, (1, new), method="nearest", sampling=sampling)[0], expected.astype("i4"))


def test_division_by_multiplication_is_exact(rng):
    for outputs in [1, 2, 3, 1023, 1024, 1025, *rng.integers(1, 2**29, 200).tolist()]:
        sampler = Sampler.of(0, LINEAR, "center", 7, outputs)
        multiplier, shift = sampler.reciprocal()
        edge = (2**31 - 1) // sampler.unit * sampler.unit
        assert multiplier < 2**32
        assert all(
            n * multiplier >> (32 + shift) == n // sampler.unit for n in (0, edge - 1, edge, 2**31 - 1)
        )


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_every_dtype(rng, dtype):
    image = random_array(rng, (9, 40), dtype)
    assert_same(resize(image, (18, 120), method="nearest"), image.repeat(2, 0).repeat(3, 1))
    if dtype.kind != "b":
        image = (image >> 16 if dtype.kind in "iu" and dtype.itemsize == 8 else image)[:2]
        exact = onnx_resize(image.astype("f8"), (4, 80), "bilinear", "center")  # its weights are sixteenths
        expected = (exact if dtype.kind == "f" else np.rint(exact)).astype(dtype)
        assert_close(resize(image, (4, 80)), expected, 10 * np.finfo(dtype).eps if dtype.kind == "f" else 0)


def test_only_antialiasing_sees_every_pixel():
    row = np.uint8([[0] * 7 + [80]])
    assert_same(resize(row, (1, 2)), np.uint8([[0, 0]]))
    assert_same(resize(row, (1, 2), method="area"), np.uint8([[0, 20]]))
    assert_same(resize(row, (1, 2), antialias=True), np.uint8([[0, 14]]))


def test_overshoot_saturates_unless_the_result_is_float():
    edge = np.array([[0, 0, 255, 255]], "u1")
    exact = onnx_resize(edge.astype("f4"), (1, 12), "bicubic", "center")
    assert exact.min() < 0 and exact.max() > 255
    assert_close(resize(edge, (1, 12), method="bicubic", dtype="f4"), exact, 1e-4)
    assert_same(resize(edge, (1, 12), method="bicubic"), np.rint(exact.clip(0, 255)).astype("u1"))


@pytest.mark.parametrize("settings", [{}, {"method": "area"}])
def test_layouts_and_views_agree(rng, settings):
    batch = rng.random((2, 21, 50, 5), "f4")
    planes = batch.transpose(0, 3, 1, 2)
    expected = np.array([[resize(p.copy(), (13, 37), **settings).get() for p in image] for image in planes])
    device = cx.asarray(batch)
    assert_same(resize(device.transpose(0, 3, 1, 2), (13, 37), layout="NCHW", **settings), expected)
    assert_same(resize(planes[1].copy(), (13, 37), layout="chw", **settings), expected[1])
    assert_same(resize(device, (13, 37), layout="NHWC", **settings), expected.transpose(0, 2, 3, 1))
    flipped = cx.asarray(batch[1, ::-1, ::-1, ::-1].copy())[::-1, ::-1, :1:-1]
    assert_same(resize(flipped * 1, (13, 37), layout="HWC", **settings), expected[1, :3].transpose(1, 2, 0))
    assert_same(resize(flipped, (13, 37), layout="HWC", **settings), expected[1, :3].transpose(1, 2, 0))


@pytest.mark.parametrize(
    ("dtype", "settings"),
    [
        ("u1", {"method": "nearest"}),
        ("f2", {}),
        ("f8", {"border": "constant", "constant": 2}),
        ("f4", {"method": "bicubic"}),
        ("f4", {"antialias": True, "border": "constant", "constant": 2}),
    ],
)
def test_near_and_far_pixels_give_the_same_bits(rng, dtype, settings):
    """A CPU permutes neighbouring pixels out of its registers, and reads distant ones one by one."""
    image = random_array(rng, (11, 900, 3), dtype)
    apart = cx.zeros((900, 3, 400), dtype).transpose(2, 0, 1)[:11]
    apart[...] = image
    for size in [(17, 1001), (11, 500), (4, 900), *((5, width) for width in (130, 113, 70, 41))]:
        expected = resize(apart, size, layout="HWC", **settings).get()
        assert_same(resize(image, size, layout="HWC", **settings), expected)


@pytest.mark.parametrize("register_bytes", [16, 32, 64])
def test_any_width_of_register_and_count_of_channels(rng, register_bytes):
    with masked_context(register_bytes=register_bytes):
        for channels in (7, 20):
            image = rng.random((9, 40, channels), "f4")
            assert_close(resize(image, (13, 29), layout="HWC"), cv2.resize(image, (29, 13)), 5e-5)


def test_resize_normalise_transpose_and_quantize_are_one_kernel():
    batch = cx.asarray(np.stack([data.chelsea(), data.chelsea()[::-1]]))
    mean, deviation = np.float32([124, 116, 104]), np.float32([58, 57, 57])

    def prepare():
        small = resize(batch, (64, 96), layout="NHWC", dtype="f4")
        planes = ((small - mean) / deviation).transpose(0, 3, 1, 2).copy()
        return cx.quantize(planes, "qasymm8_signed", scale=0.02, zero_point=-3).codes.wait()

    with cx.profile() as profile:
        fused = prepare()
    assert len(profile.kernels) == 1
    with cx.options(fuse=False):
        assert_same(fused, prepare().get())


def test_a_later_write_does_not_change_the_result():
    image = cx.asarray(np.float32([[0, 10]]))
    larger = resize(image, (1, 4))
    same = resize(image, (1, 2))
    image[0, 0] = 99
    assert_same(larger, np.float32([[0, 2.5, 7.5, 10]]))
    assert_same(same, np.float32([[0, 10]]))


def test_resizing_into_the_image_itself(rng):
    image = rng.random((100, 100), "f4")
    device = cx.asarray(image)
    device[...] = resize(device[:50, :50], (100, 100))
    assert_same(device, resize(image[:50, :50], (100, 100)).get())


@pytest.mark.parametrize("settings", [{}, {"method": "bicubic"}, {"antialias": True}])
def test_nan_does_not_reach_outputs_that_give_it_no_weight(settings):
    actual = resize(np.float32([[1, np.nan, 3]]), (1, 6), sampling="top_left", **settings).get()
    np.testing.assert_array_equal(actual[0, ::2], [1, np.nan, 3])


@pytest.mark.parametrize(
    ("scheme", "shared"),
    [("qasymm8", {}), ("qsymm8", {"axis": 1}), ("qasymm8", {"block_size": 4}), ("nf4", {})],
)
def test_quantized_input_means_its_real_values(rng, scheme, shared):
    quantized = cx.quantize(random_array(rng, (9, 11), "f4"), scheme, **shared)
    real = quantized.dequantize().get()
    with cx.options(activation="relu"):
        assert_close(resize(quantized, (20, 7)), cv2.resize(real, (7, 20)), 1e-5)
    bordered = {"border": "constant", "constant": 5}
    assert_same(resize(quantized, (20, 7), **bordered), resize(real, (20, 7), **bordered).get())


def test_a_quantized_image_is_not_expanded(rng):
    quantized = cx.QuantizedArray(random_array(rng, (9, 11), "u1"), 0.25, 100)
    with cx.profile() as profile:
        larger = resize(quantized, (18, 11), method="nearest").wait()
    assert len(profile.kernels) == 1
    assert_same(larger, quantized.dequantize().get().repeat(2, 0))


def test_only_wide_types_need_float64():
    with masked_context(float64=False):
        assert_same(resize(np.uint16([[0, 10]]), (1, 4), method="bilinear"), np.uint16([[0, 2, 8, 10]]))
        assert_same(resize(np.float64([[0.1]]), (1, 2), method="nearest"), np.float64([[0.1, 0.1]]))
        assert_same(resize(np.int32([[0, 10]]), (1, 4), dtype="f4"), np.float32([[0, 2.5, 7.5, 10]]))
        with pytest.raises(TypeError, match="needs float64"):
            resize(np.float64([[0, 10]]), (1, 4))


def test_an_empty_batch():
    assert_same(resize(np.zeros((0, 4, 4, 3), "u1"), (2, 2), layout="NHWC"), np.zeros((0, 2, 2, 3), "u1"))


@pytest.mark.parametrize(
    ("settings", "error", "cause"),
    [
        ({"x": np.zeros((4, 4, 3))}, ValueError, "needs a layout"),
        ({"layout": "YX"}, ValueError, "unknown layout"),
        ({"size": (0, 4)}, ValueError, "must be positive"),
        ({"size": 4}, ValueError, "height, width"),
        ({"size": (2.0, 2)}, TypeError, "integers"),
        ({"size": (2**24, 2**24)}, MemoryError, None),
        ({"method": "lanczos"}, ValueError, "unknown method"),
        ({"sampling": "corner"}, ValueError, "unknown sampling"),
        ({"border": "wrap"}, ValueError, "unknown border"),
        ({"method": "nearest", "antialias": True}, ValueError, "cannot antialias"),
        ({"method": "area", "sampling": "align_corners"}, ValueError, "cannot align"),
        ({"x": np.zeros((0, 4))}, ValueError, "no pixels"),
        ({"x": np.zeros((4, 4), bool)}, TypeError, "cannot give bool"),
        ({"x": np.zeros((4, 4), "c8")}, TypeError, "complex64"),
    ],
)
def test_errors_name_their_cause(settings, error, cause):
    with pytest.raises(error, match=cause):
        resize(**{"x": np.zeros((4, 4), "f4"), "size": (2, 2)} | settings)


@pytest.mark.parametrize("seed", range(8))
def test_random_shapes_equal_opencv(seed):
    rng = np.random.default_rng(seed)
    method, flag = [("bilinear", cv2.INTER_LINEAR), ("bicubic", cv2.INTER_CUBIC)][seed % 2]
    old = rng.choice([1, 2, 3, 17, 40, 131], 2)
    new = np.where(rng.random(2) < 0.3, old, rng.integers(1, 150, 2)).tolist()
    batch = rng.random((2, *old, rng.integers(1, 5)), "f4")
    expected = np.stack([cv2.resize(image, new[::-1], interpolation=flag) for image in batch])
    actual = resize(batch, new, method=method, layout="NHWC")
    assert_close(actual, expected.reshape(actual.shape), 5e-5)
