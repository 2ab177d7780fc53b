"""Geometric transforms and spline filters against SciPy.

Integer results are equal. float64 results agree to 1e-12 of the largest pixel, and float32 results to 1e-5.
"""

import numpy as np
import pytest
import scipy
import scipy.ndimage as reference
from skimage import data

import clarray_ext as cx
from clarray_ext.scipy import ndimage
from tests.support import assert_same, masked_context

MODES = ["constant", "grid-constant", "nearest", "mirror", "reflect", "wrap", "grid-wrap"]


def agree(name, image, *args, tolerance=None, **settings):
    found = getattr(ndimage, name)(cx.asarray(image), *args, **settings)
    expected = getattr(reference, name)(image, *args, **settings)
    assert isinstance(found, cx.CLArray) and (found.shape, found.dtype) == (expected.shape, expected.dtype)
    if tolerance is None:
        tolerance = 1e-5 if expected.dtype.char in "fF" else 1e-12
    is_reflected = settings.get("mode") in ("reflect", "nearest") and min(image.shape) <= 22
    if (
        is_reflected and np.lib.NumpyVersion(scipy.__version__) < "1.18.0"
    ):  # its spline was off on short lines
        tolerance = max(tolerance, 0.05 if "spline" in name else 0.01)
    np.testing.assert_allclose(
        found.get(), expected, 0, tolerance * np.abs(image).max(), err_msg=str(settings)
    )


@pytest.mark.parametrize(
    ("mode", "order"), [(mode, order) for k, mode in enumerate(MODES) for order in (0, 1, 2 + k % 4)]
)
def test_every_mode_far_beyond_the_edges(rng, mode, order):
    halves = np.arange(-70, 70, 0.5)  # every edge, and every tie of order 0
    places = np.concatenate([halves, rng.uniform(-70, 70, 200)])[None]
    for length in (2, 5, 31):
        if mode == "reflect":  # SciPy gives cval at these multiples of the period
            places = places[:, (places[0] >= 0) | (places[0] % (2 * length) != 0)]
        agree("map_coordinates", rng.random(length), places, order=order, mode=mode, cval=0.3)


@pytest.mark.parametrize("seed", range(10))
def test_random_transforms(seed):
    rng = np.random.default_rng(seed)
    rank, dtype = 1 + seed % 3, ("f4", "f8", "u1", "i2", "c8")[seed % 5]
    image = (rng.random(rng.integers(1, 40, rank)) * 200).astype(dtype)
    image = image + 1j * np.flip(image) if dtype == "c8" else image
    settings = {"order": int(rng.integers(6)), "mode": MODES[seed % 7], "cval": 17}
    shape = tuple(rng.integers(1, 40, rng.integers(1, rank + 1)))
    agree("affine_transform", image, rng.uniform(-1, 1, (rank, len(shape))), 3.3, shape, **settings)
    agree("shift", image, rng.uniform(-5, 5, rank), **settings)
    agree("zoom", image, rng.uniform(0.6, 2, rank), **settings)


@pytest.mark.parametrize("order", [0, 1, 3])
def test_a_photograph(order):
    photo = data.astronaut()[100:250, 150:331]
    for angle in (30, -90, 45):
        agree("rotate", photo, angle, order=order)
    agree("zoom", photo, (2, 1.5, 1), order=order, mode="grid-constant", grid_mode=True)
    agree("rotate", photo[::-1, :, 1].astype("f4"), 200.5, reshape=False, order=order, mode="nearest")


def test_forms_of_a_matrix_and_of_coordinates(rng):
    image, matrix = rng.random((20, 23)), np.array([[0.9, 0.2, 1], [-0.1, 1.1, 2], [0, 0, 1]])
    for form in (matrix, matrix[:2], matrix[:2, :2], [0.7, 1.3]):
        agree("affine_transform", image, form, (1.5, -2), order=1)
    rows, columns = np.indices(image.shape, "f4")
    listed = [cx.asarray(rows).wait() * 0.5, cx.asarray(columns).wait() + 0.25]
    on_device = cx.asarray(image)
    with cx.profile() as profile:
        found = ndimage.map_coordinates(on_device, listed, order=1)
    assert len(profile.kernels) == 1
    assert_same(found, reference.map_coordinates(image, [rows * 0.5, columns + 0.25], order=1))


def test_other_planes_and_no_prefilter(rng):
    volume = rng.random((6, 3, 18, 19))
    agree("rotate", volume, 70, (-1, 0), order=2, mode="reflect")
    agree("shift", volume[0], (0, 0.5, 0), order=2, prefilter=False)
    agree("shift", volume[0], (0, 0.5, 0), order=2, mode="reflect")
    agree("shift", volume[0], 0)
    agree("zoom", volume, 1)


def test_integers_are_rounded_and_clamped():
    line = np.array([-300.0, -2.5, -0.5, 0.49, 0.5, 2.5, 126.5, 300])
    for dtype in ("i1", "u1"):
        agree("shift", line, 0.0, output=dtype, order=1)


def test_wild_coordinates_read_nothing_outside():
    wild = cx.asarray([[np.nan, np.inf, -np.inf, 1e300, -1e30]])
    for mode in MODES:
        found = ndimage.map_coordinates(cx.ones(5), wild, order=1, mode=mode, cval=7).get()
        assert found[0] == 7 and set(found) <= {1, 7}


@pytest.mark.parametrize("order", [2, 3, 4, 5])
def test_spline_filters(rng, order):
    image = rng.random((3, 50))
    for mode in MODES:
        agree("spline_filter", image, order, mode=mode)
    agree("spline_filter1d", image.astype("f4"), order, 0, "f4")


@pytest.mark.parametrize("order", [2, 3, 5])
@pytest.mark.parametrize("length", [2, 3, 7])
def test_the_spline_of_a_short_reflected_line(rng, order, length):
    line = rng.random(length)
    unrolled = np.tile(np.concatenate([line, line[::-1]]), 30)
    expected = reference.spline_filter1d(unrolled, order, mode="grid-wrap")[:length]
    np.testing.assert_allclose(ndimage.spline_filter1d(line, order, mode="reflect").get(), expected, 0, 1e-12)


def test_output(rng):
    image = rng.random((20, 30), "f4")
    expected = reference.shift(image, 1.5, order=1)
    own, host, wide = cx.asarray(image), np.empty_like(image), cx.zeros((20, 60), "f4")
    for source, output in ((image, host), (image, wide[:, ::2]), (own, own)):
        assert ndimage.shift(cx.asarray(source), 1.5, output, order=1) is output
        np.testing.assert_allclose(cx.asnumpy(output), expected, 0, 1e-6)
    assert ndimage.zoom(own, 0.01).shape == (0, 0)
    assert_same(
        ndimage.affine_transform(own[:0], np.eye(2), output_shape=(2, 2), cval=3), np.full((2, 2), 3, "f4")
    )


def test_changing_arguments_with_and_without_jit(rng):
    def warp(image, amount):
        return ndimage.rotate(ndimage.shift(image, amount, order=1), amount, reshape=False, order=1)

    jitted = cx.jit(warp)
    for step in range(14):
        image, amount = rng.random((20 + step // 2, 30)), 0.7 * step
        expected = reference.rotate(reference.shift(image, amount, order=1), amount, reshape=False, order=1)
        for function in (warp, jitted):
            np.testing.assert_allclose(function(cx.asarray(image), amount).get(), expected, 0, 1e-12)


def test_without_float64(rng):
    image = rng.random((30, 40), "f4")
    with masked_context(float64=False):
        agree("rotate", image, 33, mode="mirror", tolerance=1e-4)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda a: ndimage.shift(a, 1, order=6), RuntimeError, "spline order"),
        (lambda a: ndimage.spline_filter(a, 1), RuntimeError, "spline order"),
        (lambda a: ndimage.shift(a, 1, mode="edge"), RuntimeError, "mode 'edge'"),
        (lambda a: ndimage.shift(a, (1, 2, 3)), RuntimeError, "shift has 3"),
        (lambda a: ndimage.shift(a[:0], 1, output=a), RuntimeError, "output shape"),
        (lambda a: ndimage.zoom(a, -1), ValueError, "negative"),
        (lambda a: ndimage.zoom(a, 1e8), MemoryError, "the result"),
        (lambda a: ndimage.rotate(a, 1, (0, 2)), ValueError, "rotation plane"),
        (lambda a: ndimage.rotate(a, np.inf), ValueError, "finite"),
        (lambda a: ndimage.map_coordinates(a, a), RuntimeError, "coordinate array"),
        (lambda a: ndimage.affine_transform(a, np.ones((3, 3))), ValueError, "bottom row"),
        (lambda a: ndimage.affine_transform(a, np.ones((2, 4))), RuntimeError, "columns"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call(cx.asarray(np.ones((4, 5), "f4")))
