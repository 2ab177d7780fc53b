"""Statistics of labelled regions against SciPy: sums to 1e-12, and the others exactly."""

import numpy as np
import pytest
import scipy.ndimage as reference
from skimage import data

import clarray_ext as cx
from clarray_ext.graph.host import PAGE_BYTES
from clarray_ext.scipy import ndimage
from tests.support import assert_same, masked_context, random_array

SUMS = ["sum_labels", "mean", "variance", "standard_deviation", "center_of_mass"]
ORDERS = ["minimum", "maximum", "minimum_position", "maximum_position"]


def agree(name, image, labels=None, index=None, rtol=1e-12, on_device=False):
    given = cx.asarray(index) if on_device else index
    found = getattr(ndimage, name)(cx.asarray(image), None if labels is None else cx.asarray(labels), given)
    expected = getattr(reference, name)(image, labels, index)
    if isinstance(expected, list | tuple):
        assert type(found) is type(expected), name
    else:
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype), name
        found = found.get()
    if name in SUMS:
        np.testing.assert_allclose(found, expected, rtol, err_msg=name)
    else:
        np.testing.assert_array_equal(found, expected, name)


@pytest.mark.parametrize(
    "index",
    [None, 3, range(1, 12), [7, 0, 7, 40, -2], [[1, 2], [9, 3]], [3, 10**12, 1]],
    ids=["all", "one", "range", "repeated and missing", "2-d", "far apart"],
)
def test_forms_of_index(rng, index):
    image, labels = rng.random((23, 41)), rng.integers(0, 12, (23, 41), "i4")
    for name in SUMS[: 4 if np.ndim(index) == 2 else 5] + ORDERS:
        agree(name, image, labels, index)
    if np.ndim(index):
        agree("mean", image, labels, np.array(index), on_device=True)


def test_no_labels_and_labels_that_broadcast(rng):
    image = rng.random((5, 6, 7))
    for name in [*SUMS, *ORDERS, "median"]:
        agree(name, image)
        agree(name, image, np.array([1, 2, 2, 0, 1, 3, 1]), [1, 2])


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "u8", "f4"])
def test_dtypes_of_values(rng, dtype):
    image, labels = random_array(rng, (19, 33), dtype), rng.integers(0, 5, (19, 33), "i4")
    for name in ("sum_labels", "minimum", "maximum", "median"):
        agree(name, image, labels, [1, 2, 4])
    agree("maximum", image, labels, 2)


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f4"])
def test_dtypes_of_labels(rng, dtype):
    labels = rng.integers(-3, 4, 300).astype(dtype)
    agree("mean", rng.random(300), labels, [-3, 0, 1, 253])


def test_objects_in_a_photograph_are_measured_alike_on_every_run():
    photo = (data.coins() / 255).astype("f4")
    labels, count = reference.label(photo > 0.45)
    index = np.arange(1, count + 1)
    for name in [*SUMS, "minimum", "maximum", "median"]:
        agree(name, photo, labels, index)
    runs = {ndimage.variance(cx.asarray(photo), cx.asarray(labels), index).get().tobytes() for _ in range(4)}
    assert len(runs) == 1


@pytest.mark.parametrize("shape", [(300, 400), (40, 50, 60)], ids=["image", "volume"])
def test_a_pipeline_downloads_only_its_count_and_its_table(rng, shape):
    def segment(ndimage, image):
        smooth = ndimage.gaussian_filter(image, 2)
        labels, count = ndimage.label(smooth - ndimage.uniform_filter(smooth, 15) > 0.02)
        index = np.arange(1, count + 1)
        return ndimage.mean(image, labels, index), ndimage.maximum(image, labels, index)

    image = rng.random(shape)
    on_device = cx.asarray(image)
    with cx.profile() as profile:
        table = [column.get() for column in segment(ndimage, on_device)]
    np.testing.assert_allclose(table, segment(reference, image), 1e-12)
    downloaded = sum(event.nbytes for event in profile.transfers if event.kind == "download")
    assert downloaded <= PAGE_BYTES + np.array(table).nbytes


def test_nan_and_infinity():
    image, labels = np.array([1, np.nan, 2, np.inf, -np.inf, 5, np.inf]), np.array([1, 1, 1, 2, 2, 3, 3])
    for name in ("sum_labels", "minimum", "maximum", "median"):
        agree(name, image, labels, [1, 2, 3])
        agree(name, image, labels, 1)


def test_the_first_of_equal_pixels_wins():
    image, labels = cx.asarray([[5, 2, 5], [2, 5, 2]]), cx.asarray([[0, 1, 1], [1, 1, 2]])
    low, high, *places = ndimage.extrema(image, labels, [1, 2])
    assert (low.tolist(), high.tolist(), places) == ([2, 2], [5, 2], [[(0, 1), (1, 2)], [(0, 2), (1, 2)]])


def test_labels_that_no_pixel_has():
    image, labels = cx.arange(4.0), cx.asarray([0, 1, 1, 0])
    np.testing.assert_array_equal(ndimage.median(image, labels, [1, 5]).get(), [1.5, np.nan])
    assert np.isnan(ndimage.mean(image, labels, 5).get()) and ndimage.sum(image, labels, 5) == 0
    with pytest.raises(ValueError, match="no pixel has the label"):
        ndimage.minimum(image, labels, 5)
    for name in [*SUMS, *ORDERS, "median"]:
        assert len(getattr(ndimage, name)(image, labels, np.arange(1, 1))) == 0


def test_histograms(rng):
    image, labels = rng.integers(-2, 14, (30, 40)).astype("f4"), rng.integers(0, 4, (30, 40))
    arrays = cx.asarray(image), 0, 10, 5, cx.asarray(labels)
    assert_same(ndimage.histogram(*arrays[:-1]), reference.histogram(image, 0, 10, 5))
    for index in (None, 2):
        assert_same(ndimage.histogram(*arrays, index), reference.histogram(image, 0, 10, 5, labels, index))
    found, expected = (
        ndimage.histogram(*arrays, [3, 9, 1]),
        reference.histogram(image, 0, 10, 5, labels, [3, 9, 1]),
    )
    assert found.shape == (3,) and found[1] is expected[1] is ndimage.histogram(*arrays, 9) is None
    assert_same(found[0], expected[0])
    assert_same(found[2], expected[2])


def test_under_jit(rng):
    names = ["mean", "maximum", "median", "center_of_mass", "minimum_position"]

    @cx.jit
    def measure(image, index):
        labels, _ = ndimage.label(image > 0.6)
        return [getattr(ndimage, name)(image, labels, index) for name in names]

    for _ in range(2):
        image, index = rng.random((20, 30)), rng.integers(1, 20, 5)
        labels, _ = reference.label(image > 0.6)
        for name, found in zip(names, measure(cx.asarray(image), cx.asarray(index)), strict=True):
            np.testing.assert_allclose(found.get(), getattr(reference, name)(image, labels, index), 1e-12)


def test_without_float64(rng):
    image, labels = rng.random((20, 30), "f4"), rng.integers(0, 4, (20, 30), "i4")
    with masked_context(float64=False):
        for name in ("mean", "variance", "center_of_mass"):
            found = getattr(ndimage, name)(cx.asarray(image), cx.asarray(labels), [1, 2])
            np.testing.assert_allclose(
                cx.asnumpy(found), getattr(reference, name)(image, labels, [1, 2]), 1e-5
            )
