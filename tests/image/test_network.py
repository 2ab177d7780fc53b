"""By the zero-one principle, a network that ranks every pattern of bits ranks every input."""

import numpy as np
import pytest

from clarray_ext.image.network import selection_network
from clarray_ext.image.window import Window


def run(network, bits):
    """The network's results, from its C, for inputs indexed by (y, z, x, trial)."""
    results = []
    names = {"TAP": lambda *cell: bits[cell], "LOW": np.minimum, "HIGH": np.maximum}
    exec(
        network.code.replace("work_v ", "").replace("\\\n", ""),
        names | {"PUT": lambda _, v: results.append(v)},
    )
    return results


@pytest.mark.parametrize("shape", [(1, 3, 3), (1, 2, 5), (2, 2, 3), (1, 7, 1), (1, 1, 13)])
def test_every_rank_of_every_pattern(rng, shape):
    depth, height, width = shape
    cells = depth * (height + 1) * width
    patterns = np.arange(2 ** min(cells, 18))
    bits = np.array([patterns >> (cell % 18) & 1 for cell in range(cells)], "u1").reshape(
        height + 1, depth, width, -1
    )
    for mask in (np.ones(shape, bool), (rng.random(shape) < 0.7) | (np.arange(width) == 0)):
        ones = [bits[y : y + height][mask.transpose(1, 0, 2)].sum(0) for y in range(2)]
        for rank in range(mask.sum()):
            results = run(selection_network(Window.of(shape, mask), rank, 2, False), bits)
            for result, count in zip(results, ones, strict=True):
                assert np.array_equal(result, count >= mask.sum() - rank)


def test_neighbours_share_their_work():
    def steps(size, rows):
        return selection_network(Window.of((1, size, size)), size * size // 2, rows, False).steps / rows

    assert steps(3, 8) < 0.6 * steps(3, 1)
    assert steps(5, 8) < 0.4 * steps(5, 1)


@pytest.mark.parametrize("shape", [(1, 1, 51), (1, 7, 7), (3, 3, 3)])
def test_a_maximum_costs_what_a_minimum_does(shape):
    window = Window.of(shape)
    lowest, highest = (selection_network(window, rank, 4, False).steps for rank in (0, window.cells - 1))
    assert lowest == highest < 2 * 4 * window.cells
