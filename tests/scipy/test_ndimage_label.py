"""`label`, `find_objects` and the distance transform equal SciPy's exactly."""

import numpy as np
import pytest
import scipy.ndimage as reference
from skimage import data

import clarray_ext as cx
from clarray_ext.scipy import ndimage
from tests.support import assert_same, masked_context

SHAPES = [
    (1,),
    (200,),
    (1, 70),
    (70, 1),
    (45, 131),
    (37, 64),
    (50, 3),
    (7, 9, 67),
    (4, 1, 5, 33),
    (3, 4, 3, 4, 5),
]


def assert_labels(mask, structure=None):
    labels, count = ndimage.label(cx.asarray(mask), structure)
    expected, expected_count = reference.label(mask, structure)
    assert type(count) is int and count == expected_count
    assert_same(labels, expected)
    return labels, expected


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_random_masks(rng, shape):
    for density in (0, 0.15, 0.45, 0.6, 0.93, 1):
        mask = rng.random(shape) < density
        assert_labels(mask, np.ones((3,) * len(shape)))
        labels, expected = assert_labels(mask)
        assert ndimage.find_objects(labels) == reference.find_objects(expected)


def test_every_structure_of_a_plane(rng):
    mask = rng.random((40, 99)) < 0.55
    for number in range(16):
        half = [number >> bit & 1 for bit in range(4)]
        assert_labels(mask, np.reshape([*half, 1, *half[::-1]], (3, 3)))


def test_random_structures_of_a_volume(rng):
    for _ in range(4):
        half = rng.random(13) < 0.3
        assert_labels(rng.random((6, 11, 70)) < 0.4, np.reshape([*half, 1, *half[::-1]], (3, 3, 3)))


def test_long_thin_objects_and_the_most_objects():
    snake = np.ones((201, 300), bool)
    snake[1::4, 1:] = snake[3::4, :-1] = False
    for mask in (snake, snake.T.copy(), np.indices((64, 96)).sum(0) % 2 == 0):
        assert_labels(mask)


def test_views_of_a_photograph():
    photo = data.coins()
    labels, count = ndimage.label(cx.asarray(photo)[::-1, 1:] > 110)
    expected, expected_count = reference.label(photo[::-1, 1:] > 110)
    assert count == expected_count
    assert_same(labels, expected)
    assert ndimage.find_objects(labels.T, 40) == reference.find_objects(expected.T, 40)


def test_values_count_unless_zero():
    assert_labels(np.array([[0.5, 0, np.nan], [-0.0, -1, 0]], "f4"))
    for empty_or_scalar in (np.zeros((0, 3)), np.array(2), np.array(0)):
        assert_labels(empty_or_scalar)


def test_output(rng):
    mask = rng.random((30, 50)) < 0.5
    expected, count = reference.label(mask)
    assert_same(ndimage.label(cx.asarray(mask), output="u2")[0], expected.astype("u2"))
    wide, host, own = cx.zeros((30, 100), "f4"), np.zeros((30, 50), "i8"), cx.asarray(mask, "i4")
    for image, output in ((mask, wide[:, ::2]), (mask, host), (own, own)):
        assert ndimage.label(cx.asarray(image), output=output) == count
        np.testing.assert_array_equal(cx.asnumpy(output), expected)
    narrow = cx.full(600, 7, "u1")
    with pytest.raises(RuntimeError, match=r"bit-depth.*uint8 for 300"):
        ndimage.label(cx.arange(600) % 2, output=narrow)
    assert (narrow == 7).all()


def test_the_count_stays_on_the_device_under_jit(rng):
    @cx.jit
    def segment(image):
        return ndimage.label(image > 0.5)

    for _ in range(3):
        image = rng.random((20, 45), "f4")
        (labels, count), (expected, expected_count) = segment(cx.asarray(image)), reference.label(image > 0.5)
        assert_same(labels, expected)
        assert count == expected_count


@pytest.mark.parametrize("dtype", ["i1", "u4", "i8"])
def test_boxes_of_scattered_and_missing_labels(rng, dtype):
    labels = (
        (rng.integers(-3, 40, (9, 5, 21)) * (rng.random((9, 5, 21)) < 0.05))
        .clip(-3 * (dtype != "u4"))
        .astype(dtype)
    )
    for most in (0, 7, 60):
        assert ndimage.find_objects(cx.asarray(labels), most) == reference.find_objects(labels, most)
    assert ndimage.find_objects(cx.asarray(np.array(1, dtype)), 2) == [(), None]


@pytest.mark.parametrize("shape", [(1,), (300,), (1, 40), (67, 130), (17, 9, 20), (4, 5, 3, 6)], ids=str)
def test_distances_and_indices(rng, shape):
    for background in (0, 0.003, 0.1, 1):
        mask = rng.random(shape) >= background
        for sampling in (None, 3, rng.uniform(0.2, 3, len(shape))):
            found = ndimage.distance_transform_edt(cx.asarray(mask), sampling, return_indices=True)
            for ours, theirs in zip(
                found, reference.distance_transform_edt(mask, sampling, True, True), strict=True
            ):
                assert_same(ours, theirs)


def test_distances_in_a_photograph_and_along_a_long_line():
    line = np.arange(70_000) != 5  # its squares overflow 32 bits
    for mask in (data.coins() > 90, data.horse(), line, np.ones((0, 4))):
        assert_same(ndimage.distance_transform_edt(cx.asarray(mask)), reference.distance_transform_edt(mask))


def test_distances_into_given_arrays(rng):
    mask = rng.random((20, 30)) > 0.05
    distances, indices = cx.empty((20, 30)), np.empty((2, 20, 30), "i4")
    expected = reference.distance_transform_edt(mask, return_indices=True)
    assert ndimage.distance_transform_edt(cx.asarray(mask), None, True, True, distances, indices) is None
    assert_same(distances, expected[0])
    np.testing.assert_array_equal(indices, expected[1])
    assert_same(
        cx.jit(lambda m: ndimage.distance_transform_edt(m, None, False, True))(cx.asarray(mask)), expected[1]
    )


def test_distances_are_float32_without_float64(rng):
    mask = rng.random((20, 30)) > 0.05
    with masked_context(float64=False):
        found = ndimage.distance_transform_edt(cx.asarray(mask), (0.7, 1)).get()
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, reference.distance_transform_edt(mask, (0.7, 1)), 1e-6)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda a: ndimage.label(a, np.ones(3)), RuntimeError, "equal rank"),
        (lambda a: ndimage.label(a, np.ones((3, 5))), ValueError, "equal to 3"),
        (lambda a: ndimage.label(a, np.tri(3)), ValueError, "not symmetric"),
        (lambda a: ndimage.label(a, output=a[1:]), ValueError, "output shape"),
        (lambda a: ndimage.label(a.astype("c8")), TypeError, "Complex"),
        (lambda a: ndimage.find_objects(a, 2**50), MemoryError, "table of boxes"),
        (lambda a: ndimage.distance_transform_edt(a, (1, 2, 3)), RuntimeError, "sampling has 3"),
        (lambda a: ndimage.distance_transform_edt(a, np.nan), ValueError, "finite"),
        (lambda a: ndimage.distance_transform_edt(a, None, False), RuntimeError, "at least one"),
        (lambda a: ndimage.distance_transform_edt(a, distances=a), RuntimeError, "must be float64"),
        (lambda a: ndimage.distance_transform_edt(a, indices=a), RuntimeError, "return_indices must"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call(cx.asarray(np.ones((4, 5), "i4")))
