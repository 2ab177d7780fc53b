import inspect

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import clarray_ext as cx
from tests.image.oracles import agree
from tests.support import assert_same, random_array


def test_signatures_are_scipys():
    for name in cx.scipy.ndimage.__all__:
        ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (cx.scipy.ndimage, ndimage))
        assert [(p.name, p.kind, p.default) for p in ours.values()] == [
            (p.name, p.kind, p.default) for p in theirs.values()
        ]


def test_the_five_filters_keep_their_first_names():
    for kind in ("median", "minimum", "maximum", "rank", "percentile"):
        assert getattr(cx.image, f"{kind}_filter") is getattr(cx.scipy.ndimage, f"{kind}_filter")


def test_windows_along_four_and_five_axes(rng):
    array = random_array(rng, (3, 4, 2, 5, 6), "u1")
    agree("median_filter", array, (2, 3, 1, 2, 3), mode="constant", cval=9, origin=(0, 1, 0, -1, 0))
    agree("minimum_filter", array, 2, mode="wrap")


@pytest.mark.parametrize("shape", [(5000,), (40, 50), (7, 20, 30)])
def test_signals_images_and_volumes(shape):
    image = data.camera().ravel()[100_000:][: np.prod(shape)].reshape(shape)
    agree("median_filter", image, 3)
    agree("minimum_filter", image, 4, mode="mirror")
    agree("maximum_filter", image, 12, mode="grid-wrap", origin=-2)
    agree("rank_filter", image, -2, 3, mode="constant", cval=99.5)
    agree("percentile_filter", image, 30, 2)


def test_a_volume_with_a_large_window(rng):
    volume = random_array(rng, (16, 20, 9), "u1")
    agree("median_filter", volume, (13, 13, 5))
    agree("median_filter", volume.astype("f4"), (13, 13, 5))


def test_percentiles_pick_scipys_rank(rng):
    signal = random_array(rng, 400, "f4")
    for percentile in (0, 0.4, 0.5, 29, 57, 99.9, 100, -1, -100):
        agree("percentile_filter", signal, percentile, 200)


def test_settings_for_each_axis(rng):
    volume = random_array(rng, (6, 7, 40), "i2")
    agree(
        "minimum_filter", volume, (2, 3, 4), mode=("wrap", "constant", "mirror"), cval=-5, origin=(0, 1, -2)
    )
    agree("maximum_filter", volume, (3, 2), mode=("wrap", "nearest"), axes=(2, 0))
    agree("median_filter", volume, footprint=[[1, 0, 1], [0, 1, 1]], axes=(0, -1))
    agree("median_filter", volume, 5, axes=0)


def test_volumes_in_a_batch_and_with_channels(rng):
    agree("median_filter", random_array(rng, (2, 4, 5, 6, 2), "u1"), (1, 2, 2, 2, 1))
    agree("median_filter", random_array(rng, (4, 5, 6, 7), "u1"), (2, 2, 2, 1))
    agree("median_filter", np.asfortranarray(random_array(rng, (4, 1, 6), "u1")), (2, 3, 2))


def test_output(rng):
    image = random_array(rng, (100, 100), "u1")
    expected = ndimage.median_filter(image, 3)
    agree("median_filter", image, 3, output=np.float32)
    host, device = np.empty(image.shape, "i4"), cx.asarray(image)
    assert cx.image.median_filter(device, 3, output=host) is host
    np.testing.assert_array_equal(host, expected)
    assert cx.image.median_filter(device, 3, output=device) is device
    assert_same(device, expected)


def test_a_constant_beyond_the_dtype_is_clamped():
    assert_same(cx.image.minimum_filter(np.uint8([5, 7]), 2, mode="constant", cval=np.inf), np.uint8([5, 5]))
    assert_same(cx.image.minimum_filter(np.uint8([5, 7]), 2, mode="constant", cval=-1), np.uint8([0, 5]))


def test_nan_wins_and_even_counts_take_the_upper_middle():
    assert_same(cx.image.minimum_filter([2, np.nan, 4, 5], 3), np.array([np.nan, np.nan, np.nan, 4]))
    assert_same(cx.image.maximum_filter([2, -np.nan, 4, 5], 3), np.array([np.nan, np.nan, np.nan, 5]))
    assert_same(cx.image.median_filter(np.arange(1, 7), 4), np.array([2, 2, 3, 4, 5, 6]))


def test_large_integers_are_exact():
    assert_same(cx.image.maximum_filter([2**53 + 1, 0], 3), np.array([2**53 + 1] * 2))


def test_a_footprint_overrides_a_size():
    with pytest.warns(UserWarning, match="ignoring size"):
        assert_same(cx.image.maximum_filter([1, 2], 5, [1]), np.array([1, 2]))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x: cx.image.median_filter(x), "a size or a footprint"),
        (lambda x: cx.image.median_filter(x, (3, 3, 3)), "3 entries for 2"),
        (lambda x: cx.image.median_filter(x, footprint=[1, 1]), "footprint"),
        (lambda x: cx.image.median_filter(x, footprint=np.zeros((2, 2))), "empty"),
        (lambda x: cx.image.median_filter(x, -1), "positive"),
        (lambda x: cx.image.median_filter(x, 3, origin=2), "origin"),
        (lambda x: cx.image.median_filter(x, 3, mode="edge"), "unknown mode"),
        (lambda x: cx.image.median_filter(x, 3, axes=(0, 0)), "repeated axis"),
        (lambda x: cx.image.median_filter(x, 3, output=x[1:]), "shape"),
        (lambda x: cx.image.rank_filter(x, 9, 3), "rank 9"),
        (lambda x: cx.image.percentile_filter(x, 101, 3), "percentile"),
    ],
)
def test_errors_name_their_cause(call, cause):
    image = cx.arange(16, dtype="u1").reshape(4, 4)
    with pytest.raises(ValueError, match=cause):
        call(image)
    assert_same(image, np.arange(16, dtype="u1").reshape(4, 4))
