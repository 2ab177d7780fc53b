import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import clarray_ext as cx
from clarray_ext.image import methods
from clarray_ext.scipy import ndimage as ours
from tests.image.oracles import PAD_MODES, agree
from tests.support import assert_same, masked_context, random_array

MODES = list(PAD_MODES)


@pytest.fixture
def tiles(monkeypatch):
    """Small arrays take the kernels of large ones."""
    monkeypatch.setattr(methods, "FEW_PIXELS", 0)


def kernels_of(function, *args, **settings):
    with cx.profile() as profile:
        function(*args, **settings).wait()
    return len(profile.kernels)


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
def test_a_photograph(dtype):
    photograph = data.coins().astype(dtype)
    photograph[:60, :80] = 255  # flat, so an integer result hangs on the last bit of the sum
    agree("gaussian_filter", photograph, 2)
    agree("gaussian_filter", photograph, 30, mode="nearest")
    agree("uniform_filter", photograph, 5, last_bits=True)
    agree("sobel", photograph, 0)
    agree("laplace", photograph)


def test_colour_and_derivatives():
    photograph = data.chelsea()[:90, :130].astype("f4")
    agree("gaussian_filter", photograph, (1, 1, 0), order=(1, 3, 0))
    agree("gaussian_filter", photograph, 0.5)
    agree("gaussian_laplace", photograph, 1, axes=(0, 1))
    agree("gaussian_gradient_magnitude", photograph, (1, 1, 0), axes=(0, 1))
    agree("prewitt", photograph, 1, mode=("wrap", "constant", "mirror"), cval=3)


def test_derivatives_of_a_flat_image_are_zero():
    flat = cx.full((20, 30), 1234.567, "f4")
    for result in (ours.sobel(flat), ours.laplace(flat), ours.gaussian_filter(flat, 1, order=(0, 1))):
        assert not result.any()


@pytest.mark.parametrize("seed", range(12))
def test_random_weights_shapes_and_dtypes(seed):
    rng = np.random.default_rng(seed)
    ndim = seed % 4 + 1
    sides = rng.integers(1, {1: (12, 400), 2: (6, 25), 3: (4, 9), 4: (4, 4)}[ndim][seed // 4 % 2], ndim)
    sides = np.maximum(sides, 2) if ndim == 4 else sides
    image = rng.integers(0, 100, sides + rng.integers(0, {1: 5000, 2: 150, 3: 24, 4: 7}[ndim], ndim))
    image = image.astype(rng.choice(["u1", "i2", "i4", "f4", "f8"]), order=rng.choice(["C", "F"]))
    weights = rng.standard_normal(sides) * (rng.random(sides) < 0.8)
    weights = np.rint(2 * weights) if seed % 3 == 0 else weights
    origin = rng.integers(0, sides) - sides // 2
    settings = {"mode": rng.choice(MODES), "cval": 3.5, "output": rng.choice([None, None, "i2", "f4", "f8"])}
    agree(rng.choice(["correlate", "convolve"]), image, weights, origin=origin, **settings)


@pytest.mark.parametrize("seed", range(6))
def test_random_lines(seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 100, rng.integers(1, 60, seed % 3 + 1)).astype(rng.choice(["u2", "f4", "f8"]))
    weights = rng.random(rng.integers(1, (9, 200)[seed % 2]))
    weights = [weights, np.r_[weights, 1, weights[::-1]], np.r_[weights, 0, -weights[::-1]]][rng.integers(3)]
    axis, size = rng.integers(image.ndim), len(weights)
    settings = {"mode": MODES[seed % 5], "cval": 7, "origin": rng.integers(size) - size // 2}
    agree(rng.choice(["correlate1d", "convolve1d"]), image, weights, axis, **settings)
    agree("uniform_filter1d", image, size, axis, **settings, last_bits=True)


@pytest.mark.parametrize("mode", ["constant", "mirror"])
def test_a_later_axis_sees_the_border_itself(rng, tiles, mode):
    volume = random_array(rng, (5, 6, 20), "i1")
    agree("sobel", volume, 1, "i2", mode, cval=9)
    agree("uniform_filter", volume, (2, 3, 4), mode=("wrap", mode, "constant"), cval=-4, origin=(0, 1, -2))


def test_four_axes_bools_and_long_means(rng):
    agree("gaussian_filter", random_array(rng, (3, 4, 5, 6), "u1"), 0.3)
    agree(
        "laplace", random_array(rng, (3, 4, 5, 6), "i1"), "i4", ["wrap", "constant", "mirror", "reflect"], 2
    )
    agree("uniform_filter", rng.random((20, 30)) < 0.9, 2)
    agree("uniform_filter", random_array(rng, (30, 700), "u1"), (231, 613))


def test_complex_images_and_weights(rng):
    real, weights = rng.random((9, 40), "f4"), rng.random((2, 3)) + 1j * rng.random((2, 3))
    both = real + 1j * real[::-1]
    agree("correlate", real, weights, mode="constant", cval=2)
    agree("correlate", both, weights, mode="constant", cval=2 - 1j)
    agree("convolve", both, weights)
    agree("convolve1d", both, weights.real[0])
    agree("uniform_filter", both, 2)


def test_narrow_floats_round_once_for_each_axis(rng, tiles):
    image = rng.random((20, 40), "f4")
    for dtype in (np.float16, cx.bfloat16):
        narrow = image.astype(dtype)
        expected = ndimage.uniform_filter(narrow.astype("f4"), 3)
        actual = ours.uniform_filter(narrow, 3)
        assert actual.dtype == dtype
        np.testing.assert_allclose(actual.get().astype("f4"), expected, 2 * float(cx.finfo(dtype).eps))


@pytest.mark.parametrize("convert", [np.asarray, cx.asarray])
def test_a_weight_of_zero_hides_a_nan(convert):
    image, weights = np.float32([[1, np.nan, 2, 4]] * 2), np.float32([[1, 0, 2]])
    assert_same(ours.correlate(image, convert(weights)), ndimage.correlate(image, weights))


def test_tiny_weights_count():
    np.testing.assert_allclose(
        ours.correlate1d([1.0, 2, 4], [1e-20, 0, 3e-20]).get(), [7e-20, 13e-20, 14e-20]
    )
    np.testing.assert_allclose(ours.correlate([1.0, 2, 4], [1e-20, 0, 3e-20]).get(), [7e-20, 13e-20, 14e-20])


def test_output_may_be_the_input_or_a_view(rng):
    image = rng.random((30, 40))
    device = cx.asarray(image)
    assert ours.gaussian_filter(device, 1, output=device) is device
    assert_same(device, expected := ndimage.gaussian_filter(image, 1))
    ours.gaussian_filter(device[:20], 1, output=device[10:])
    expected[10:] = ndimage.gaussian_filter(expected[:20], 1)
    assert_same(device, expected)


def test_kernels_and_builds(rng, tiles):
    image = cx.asarray(rng.random((50, 70), "f4"))
    assert kernels_of(ours.gaussian_filter, image * 2 + 1, 2) == 2
    assert kernels_of(ours.sobel, image) == kernels_of(ours.laplace, image) == 1
    other = cx.asarray(rng.random((31, 203), "f4"))
    with cx.profile() as profile:
        ours.gaussian_filter(other * 2 + 1, 2.1, mode="wrap")
    assert not profile.compiles


def test_small_arrays_get_the_same_bits_and_build_nothing_for_new_weights(rng, monkeypatch):
    image = cx.asarray(rng.random((30, 40), "f4"))
    small = ours.gaussian_filter(image, 0.7)
    with cx.profile() as profile:
        ours.gaussian_filter(image, 1.5)
    assert not profile.compiles
    monkeypatch.setattr(methods, "FEW_PIXELS", 0)
    assert_same(ours.gaussian_filter(image, 0.7), small.get())


def test_repeated_calls_and_jit_see_new_values(rng):
    image = rng.random((20, 30), "f4")
    device = cx.asarray(image)
    for sigma in [1.0] * 4 + list(np.linspace(0.9, 1.1, 12)):
        expected = ndimage.gaussian_filter(image, sigma)
        np.testing.assert_allclose(ours.gaussian_filter(device, float(sigma)).get(), expected, 1e-5)
    sharpen = cx.jit(lambda x, weights: ours.convolve(x - ours.gaussian_filter(x, 1), weights))
    for weights in rng.random((3, 2, 3), "f4"):
        expected = ndimage.convolve(image - ndimage.gaussian_filter(image, 1), weights)
        np.testing.assert_allclose(sharpen(device, cx.asarray(weights)).get(), expected, atol=1e-5)


def test_a_device_without_float64():
    photograph = data.coins()
    with masked_context(float64=False):
        blurred = ours.gaussian_filter(photograph, 1).get()
        assert_same(ours.sobel(photograph, output="i2"), ndimage.sobel(photograph, output="i2"))
        with cx.options(fallback="raise"), pytest.raises(TypeError, match="needs float64"):
            ours.gaussian_filter(photograph, 1, output="f8")
    assert np.abs(blurred - ndimage.gaussian_filter(photograph, 1).astype(int)).max() <= 2


def test_empty_arrays_and_filters_that_do_nothing():
    agree("gaussian_filter", np.zeros((0, 3)), 1)
    agree("gaussian_filter", np.arange(4.0), 0)
    agree("correlate", np.arange(4.0), [0, 0])
    agree("correlate", np.arange(4.0), [2])
    agree("laplace", np.array(3.0))


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda x: ours.correlate(x, [1, 2]), RuntimeError, "weights.ndim"),
        (lambda x: ours.correlate1d(x, []), RuntimeError, "must not be empty"),
        (lambda x: ours.correlate1d(x, [1, 2], origin=1), ValueError, "origin"),
        (lambda x: ours.gaussian_filter(x, (1, 2, 3)), RuntimeError, "sigma has 3 entries"),
        (lambda x: ours.gaussian_filter(x, 1, radius=1.5), ValueError, "Radius"),
        (lambda x: ours.gaussian_filter(x, 1, order=-1), ValueError, "order"),
        (lambda x: ours.gaussian_filter(x, 1, mode="edge", output=x), RuntimeError, "unknown mode"),
        (lambda x: ours.gaussian_filter(x, 1e12), MemoryError, "too large"),
        (lambda x: ours.uniform_filter(x, 10**12), MemoryError, "memory|MB|GB|bytes"),
        (lambda x: ours.median_filter(x, 5000), MemoryError, "too large"),
        (lambda x: ours.uniform_filter1d(x, 0), RuntimeError, "size"),
        (lambda x: ours.sobel(x, 2), ValueError, "axis"),
        (lambda x: ours.convolve(x, [[1j]], output=x), RuntimeError, "complex"),
    ],
)
def test_errors_name_their_cause(call, error, cause):
    image = cx.arange(16.0).reshape(4, 4)
    with pytest.raises(error, match=cause):
        call(image)
    assert_same(image, np.arange(16.0).reshape(4, 4))
