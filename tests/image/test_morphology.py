import numpy as np
import pytest
from scipy import ndimage
from skimage import data, morphology

import clarray_ext as cx
from clarray_ext.scipy import ndimage as ours
from tests.image.oracles import PAD_MODES, agree
from tests.support import assert_same, random_array

GREY = "grey_erosion grey_dilation grey_opening grey_closing white_tophat black_tophat".split()
GREY += ["morphological_gradient", "morphological_laplace"]
BINARY = "binary_erosion binary_dilation binary_opening binary_closing".split()


@pytest.mark.parametrize("name", GREY)
def test_grey_morphology_of_a_photograph(name):
    photograph = data.coins()[:100, :150]
    agree(name, photograph, size=(4, 3), origin=(-1, 1))
    agree(name, photograph, footprint=morphology.disk(13))
    agree(name, photograph.astype("f4"), structure=[[0.1, 2, 0], [1, -3, 0.5]], mode="constant", cval=0.3)


@pytest.mark.parametrize("seed", range(8))
def test_random_grey_structures(seed):
    rng = np.random.default_rng(seed)
    ndim = seed % 4 + 1
    sides = rng.integers(2, {1: (9, 900), 2: (5, 45), 3: (4, 14), 4: (4, 4)}[ndim][seed // 4 % 2], ndim)
    image = random_array(
        rng, sides + rng.integers(0, 80 // ndim**2, ndim), rng.choice(["u1", "i2", "f4", "f8"])
    )
    footprint = rng.random(sides) < rng.choice([0.7, 0.97])
    footprint.flat[-1] = True
    settings = {"mode": rng.choice(list(PAD_MODES)), "cval": 2, "origin": rng.integers(0, sides) - sides // 2}
    name = GREY[rng.integers(2)]
    agree(name, image, footprint=footprint, **settings)
    heights = rng.integers(0, 20, sides) / rng.choice([1, 3])
    agree(name, image, footprint=footprint, structure=heights, **settings)


def test_lines_channels_and_bools(rng):
    image = random_array(rng, (40, 50, 3), "u2")
    agree("minimum_filter1d", image, 150, 1, origin=-7)
    agree("maximum_filter1d", image, 2)
    agree("grey_closing", image, footprint=morphology.disk(12), axes=(0, 1))
    agree("white_tophat", image > 9000, size=2)
    agree("black_tophat", image[0] > 9000, structure=np.ones((2, 2)), output="f4")


def test_nan_wins_under_a_structure():
    assert_same(ours.grey_erosion([1, np.nan, 3, 4], structure=[1, 2]), np.array([-1, np.nan, np.nan, 2]))


@pytest.mark.parametrize("name", BINARY)
def test_binary_morphology_of_a_photograph(name):
    coins = data.coins() > 110
    agree(name, coins)
    agree(name, coins, iterations=3, border_value=1)
    agree(name, coins, np.ones((3, 2)), iterations=2)
    agree(name, data.coins() // 100, iterations=2, mask=coins.T[:303, :1] | coins[:1])


@pytest.mark.parametrize("seed", range(8))
def test_random_binary_structures(seed):
    rng = np.random.default_rng(seed)
    ndim = seed % 4 + 1
    sides = rng.integers(1, 5 if ndim < 3 else 4, ndim)
    image = rng.random(sides + rng.integers(0, 100 // ndim**2, ndim)) < rng.choice([0.1, 0.9])
    structure, origin = rng.random(sides) < rng.choice([0.6, 1]), rng.integers(0, sides) - sides // 2
    mask = rng.random(image.shape) < 0.7 if seed % 3 else None
    settings = {"mask": mask, "border_value": seed // 4 % 2, "origin": origin, "brute_force": True}
    agree(rng.choice(BINARY), image, structure, int(rng.integers(1, 5)), **settings)
    agree("binary_hit_or_miss", image, structure, origin1=origin)
    structure[tuple(origin + sides // 2)] = True
    agree(rng.choice(BINARY[:2]), image, structure, -1, **settings)


@pytest.mark.parametrize("connectivity", [1, 2])
def test_holes_and_propagation(rng, connectivity):
    coins, structure = data.coins() > 110, ndimage.generate_binary_structure(2, connectivity)
    agree("binary_fill_holes", coins, structure)
    agree("binary_propagation", rng.random(coins.shape) < 0.001, structure, coins)
    agree("binary_erosion", coins, structure, 0, mask=rng.random(coins.shape) < 0.5)
    volume = rng.random((6, 20, 30)) < 0.6
    agree("binary_fill_holes", volume, structure, axes=(0, 2))
    agree("binary_fill_holes", volume)


def test_filling_holes_takes_few_kernels_and_works_under_jit():
    maze = np.zeros((41, 41), bool)
    maze[1:-1:2, 1:-1] = maze[:, [0, -1]] = maze[-1] = True
    maze[3::4, -2], maze[1::4, 1] = False, False
    with cx.profile() as profile:
        agree("binary_fill_holes", maze)
    assert len(profile.kernels) < 20
    assert_same(cx.jit(ours.binary_fill_holes)(cx.asarray(~maze)), ndimage.binary_fill_holes(~maze))


def test_a_structure_without_its_centre():
    signal = np.arange(9) == 4
    agree("binary_dilation", signal, [1, 0, 0], 0)
    with pytest.raises(ValueError, match="never settles"):
        ours.binary_dilation(signal, [1, 0, 1], 0)


def test_structures(rng):
    for rank in range(4):
        for connectivity in range(5):
            expected = ndimage.generate_binary_structure(rank, connectivity)
            np.testing.assert_array_equal(
                ours.generate_binary_structure(rank, connectivity), expected, strict=True
            )
    for shape in [(3, 3), (2, 3), (4, 2), (5,)]:
        structure = rng.random(shape) < 0.6
        actual, expected = (module.iterate_structure(structure, 3, 1) for module in (ours, ndimage))
        np.testing.assert_array_equal(actual[0], expected[0], strict=True)
        assert actual[1] == expected[1]


def test_an_output_array_takes_the_result_and_a_dtype_is_ignored():
    image = cx.asarray(coins := (data.coins() > 110).astype("i2"))
    assert ours.binary_erosion(image, output=np.float32).dtype == bool
    assert ours.binary_erosion(image, output=image) is image
    assert_same(image, ndimage.binary_erosion(coins).astype("i2"))


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda x: ours.binary_erosion(x, iterations=1.5), TypeError, "integer"),
        (lambda x: ours.binary_erosion(x, mask=x[1:]), RuntimeError, "mask and input"),
        (lambda x: ours.binary_dilation(x, [1, 1]), RuntimeError, "structure.ndim"),
        (lambda x: ours.binary_dilation(x, origin=2), ValueError, "origin"),
        (lambda x: ours.grey_erosion(x), ValueError, "must be specified"),
        (
            lambda x: ours.grey_erosion(x, footprint=[[1]], structure=[[1, 2]]),
            RuntimeError,
            "structure has shape",
        ),
    ],
)
def test_errors_name_their_cause(call, error, cause):
    with pytest.raises(error, match=cause):
        call(cx.ones((4, 4)))
