import cv2
import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import clarray_ext as cx
from clarray_ext.image import job
from tests.image.oracles import PAD_MODES, ranked
from tests.support import REALS, assert_same, edge_values, masked_context, random_array

SCIPY = {"median": ndimage.median_filter, "min": ndimage.minimum_filter, "max": ndimage.maximum_filter}
BORDERS = {
    "replicate": "nearest",
    "constant": "constant",
    "reflect": "reflect",
    "mirror": "mirror",
    "wrap": "wrap",
}
nonlinear_filter = cx.image.nonlinear_filter


def mask_of(rows):
    return np.array([[cell == "1" for cell in row] for row in rows.split()])


def kernels_of(function):
    with cx.profile() as profile:
        result = function().wait()
    return result, [kernel.name for kernel in profile.kernels]


@pytest.mark.parametrize("function", SCIPY)
@pytest.mark.parametrize(
    ("size", "pattern", "rows"),
    [
        (3, "box", "111 111 111"),
        (3, "cross", "010 111 010"),
        (3, "disk", "111 111 111"),
        (5, "box", "11111 " * 5),
        (5, "cross", "00100 00100 11111 00100 00100"),
        (5, "disk", "01110 11111 11111 11111 01110"),
    ],
)
def test_patterns_on_a_photograph(function, size, pattern, rows):
    photograph = data.coins()
    expected = SCIPY[function](photograph, footprint=mask_of(rows), mode="nearest")
    assert_same(nonlinear_filter(photograph, function, size, pattern), expected)


@pytest.mark.parametrize("size", [3, 7, 11, 31])
def test_colour_median_equals_opencv(size):
    photograph = data.chelsea()
    assert_same(nonlinear_filter(photograph, "median", size, layout="hwc"), cv2.medianBlur(photograph, size))


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize(("function", "size"), [("median", 3), ("median", 13), ("max", 19), ("max", 67)])
def test_borders_and_images_smaller_than_the_window(rng, border, function, size):
    rank = size * size // 2 if function == "median" else -1
    for shape in [(1, 1), (2, 2), (3, 5), (37, 35)]:
        image = random_array(rng, shape, "u1")
        actual = nonlinear_filter(image, function, size, border=border, constant=200)
        assert_same(
            actual, ranked(image, np.ones((size, size), bool), rank, BORDERS[border], 200), str(shape)
        )


def test_an_undefined_border_keeps_the_shape_and_the_interior():
    photograph = data.coins()
    actual = nonlinear_filter(photograph, "median", border="undefined")
    assert_same(actual[1:-1, 1:-1], ndimage.median_filter(photograph, 3)[1:-1, 1:-1])


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_every_dtype_with_its_extremes_and_nan(rng, dtype):
    image = random_array(rng, (21, 70), dtype)
    image[:12] = rng.choice(edge_values(dtype), (12, 70))
    # A network, counting, and passes over a padded copy.
    for function, sides in [("median", (3, 3)), ("median", (2, 64)), ("min", (2, 65))]:
        image[-2:] = image[-2:] if sides == (3, 3) else np.nan_to_num(image[:2])
        rank = 0 if function == "min" else sides[0] * sides[1] // 2
        actual = nonlinear_filter(image, function, sides, border="constant", constant=1)
        assert_same(actual, ranked(image, np.ones(sides, bool), rank, "constant", 1), signed_zeros=False)


@pytest.mark.parametrize(
    ("layout", "shape"),
    [
        ("HWC", (19, 41, 4)),
        ("HWC", (19, 11, 9)),
        ("CHW", (3, 19, 41)),
        ("NHWC", (2, 9, 41, 3)),
        ("NCHW", (2, 3, 9, 8)),
    ],
)
@pytest.mark.parametrize(("function", "sides"), [("median", (3, 5)), ("median", (12, 13)), ("min", (9, 70))])
def test_channels_and_images_do_not_mix(rng, layout, shape, function, sides):
    image = random_array(rng, shape, "u1")
    footprint = np.ones([dict(zip("HW", sides, strict=True)).get(letter, 1) for letter in layout], bool)
    actual = nonlinear_filter(image, function, sides, layout=layout)
    assert actual.flags.c_contiguous
    assert_same(actual, ranked(image, footprint, 0 if function == "min" else footprint.size // 2, "nearest"))


@pytest.mark.parametrize("seed", range(24))
def test_random_shapes_masks_and_ranks_equal_scipy(seed):
    rng = np.random.default_rng(seed)
    ndim = seed % 3 + 1
    sides = rng.integers(1, {1: (12, 300), 2: (6, 22), 3: (4, 8)}[ndim][seed % 2], ndim)
    shape = sides + rng.integers(0, {1: 9000, 2: 90, 3: 24}[ndim], ndim)
    image = random_array(rng, shape, rng.choice(["u1", "u1", "i1", "u2", "i2", "i4", "f4", "f8"]))
    footprint = rng.random(sides) < rng.choice([0.4, 0.95])
    footprint.flat[0] = True
    rank = rng.choice([0, -1, *rng.integers(0, footprint.sum(), 4)])
    settings = {"mode": rng.choice(list(PAD_MODES)), "cval": 3, "origin": rng.integers(0, sides) - sides // 2}
    actual = cx.image.rank_filter(image, rank, footprint=footprint, **settings)
    assert_same(actual, ranked(image, footprint, rank, **settings))
    if ndim > 1:  # SciPy's one-dimensional rank filter ignores the holes in a footprint
        assert_same(actual, ndimage.rank_filter(image, rank, footprint=footprint, **settings))


@pytest.mark.parametrize("size", [3, 13])
@pytest.mark.parametrize(
    "view",
    [
        lambda a: a[3:, 5:-2],
        lambda a: a[::-1, ::-1],
        lambda a: a[::2, ::3, 1:],
        lambda a: a.transpose(1, 0, 2),
        lambda a: np.broadcast_to(a[:1], a.shape),
    ],
)
def test_views(rng, view, size):
    image = random_array(rng, (40, 90, 3), "u1")
    actual = nonlinear_filter(view(cx.asarray(image)), "median", size, layout="HWC")
    assert_same(actual, ndimage.median_filter(view(image), (size, size, 1), mode="nearest"))


def test_pending_work_runs_inside_the_filter(rng):
    frames, dark = random_array(rng, (2, 40, 96, 3), "u1"), random_array(rng, (40, 96, 3), "u1") // 8
    pending = cx.subtract(cx.asarray(frames), cx.asarray(dark), saturate=True)
    actual, kernels = kernels_of(lambda: nonlinear_filter(pending, "median", layout="NHWC"))
    assert len(kernels) == 1
    assert_same(
        actual, ndimage.median_filter(frames - np.minimum(frames, dark), (1, 3, 3, 1), mode="nearest")
    )


def test_options_do_not_reach_the_filter(rng):
    image = random_array(rng, (30, 40), "i1")
    with cx.options(saturate=True, activation="relu", fuse=False):
        actual = nonlinear_filter(image, "max", 65), nonlinear_filter(image, "min", 65)
    for result, function in zip(actual, ("max", "min"), strict=True):
        assert_same(result, SCIPY[function](image, 65, mode="nearest"))


@pytest.mark.parametrize(("dtype", "size"), [("u1", 3), ("u1", 15), ("u2", 15)])
def test_long_work_is_split_into_launches(monkeypatch, dtype, size):
    photograph = data.coins().astype(dtype)
    monkeypatch.setattr(job, "LAUNCH_OPERATIONS", 1 << 12)
    actual, kernels = kernels_of(lambda: nonlinear_filter(photograph, "median", size))
    assert len(kernels) > 2
    assert_same(actual, cv2.medianBlur(data.coins(), size).astype(dtype))


def test_a_window_of_over_65535_cells(rng):
    image = np.minimum(random_array(rng, (5, 6), "u1"), 9)
    actual = nonlinear_filter(image, "median", 301, border="wrap")
    assert_same(actual, ranked(image, np.ones((301, 301), bool), 301 * 301 // 2, "wrap"))


def test_float64_is_filtered_on_a_device_without_it(rng):
    image = random_array(rng, (20, 30), "f8")
    with masked_context(float64=False):
        actual = nonlinear_filter(image, "median", border="constant", constant=0.1)
    assert_same(actual, ndimage.median_filter(image, 3, mode="constant", cval=0.1))


def test_new_sizes_and_borders_reuse_the_kernel(rng):
    nonlinear_filter(random_array(rng, (50, 71), "u1"), "median")
    with cx.profile() as profile:
        nonlinear_filter(random_array(rng, (33, 301), "u1"), "median", border="constant", constant=7)
    assert not profile.compiles


def test_empty_images_and_a_window_of_one():
    assert_same(nonlinear_filter(np.zeros((0, 4), "f4"), "median"), np.zeros((0, 4), "f4"))
    image = cx.ones((2, 2))
    copy = nonlinear_filter(image, "max", 1)
    image += 1
    assert_same(copy, np.ones((2, 2)))


@pytest.mark.parametrize(
    ("shape", "settings", "error", "cause"),
    [
        ((4, 4, 3), {}, ValueError, "needs a layout"),
        ((4, 4, 3), {"layout": "WHC"}, ValueError, "unknown layout 'WHC'"),
        ((4, 4, 3), {"layout": "NHWC"}, ValueError, "has 4 axes"),
        ((4, 4), {"function": "mean"}, ValueError, "unknown function"),
        ((4, 4), {"pattern": "star"}, ValueError, "unknown pattern"),
        ((4, 4), {"border": "edge"}, ValueError, "unknown border"),
        ((4, 4), {"size": 0}, ValueError, "must be positive"),
        ((4, 4), {"size": 2.5}, TypeError, "integers"),
        ((4, 4), {"size": (3, 3, 3)}, ValueError, "height, width"),
        ((4, 4), {"mask": np.zeros((3, 3))}, ValueError, "mask is empty"),
        ((4, 4), {"mask": [1, 1]}, ValueError, "must be 2-d"),
        ((4, 4), {"border": "constant", "constant": np.nan}, ValueError, "cannot be NaN"),
        ((4, 4), {"border": "constant", "constant": "red"}, TypeError, "real number"),
        ((4, 4), {"x": np.zeros((4, 4), "c8")}, TypeError, "complex64"),
    ],
)
def test_errors_name_their_cause(shape, settings, error, cause):
    with pytest.raises(error, match=cause):
        nonlinear_filter(**{"x": np.zeros(shape, "u1"), "function": "median"} | settings)


@pytest.mark.parametrize("claims", [{"platform": "another"}, {"local_memory": 16384}])
def test_devices_with_short_vectors_or_little_local_memory(claims):
    photograph = data.coins()
    with masked_context(**claims):
        for size in (5, 15):
            assert_same(nonlinear_filter(photograph, "median", size), cv2.medianBlur(photograph, size))
