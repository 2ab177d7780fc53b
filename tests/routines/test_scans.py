"""Running results, differences, and the ufunc methods."""

import numpy as np
import pytest

import clarray_ext as cx
from tests.routines.agreement import agrees, refuses
from tests.support import assert_same, random_array

UNEVEN = np.cumsum(np.arange(1, 21) % 3 + 1)


@pytest.mark.parametrize(
    "call",
    [
        lambda a: np.cumsum(a.T),
        lambda a: np.cumsum(a > 0, 1),
        lambda a: np.cumsum(a[:0], 0),
        lambda a: np.cumsum(a[0, 0]),
        lambda a: np.cumsum(a, 1, out=a),
        lambda a: np.cumprod(a + 1j, 1),
        lambda a: np.nancumsum(np.sqrt(a), 0),
        lambda a: np.nancumprod(np.sqrt(a), 0),
        lambda a: np.cumulative_sum(a, axis=1, include_initial=True),
        lambda a: np.cumulative_prod(a[0], include_initial=True),
        lambda a: np.maximum.accumulate(np.log(a + 4), 1),
        lambda a: np.subtract.accumulate(a, 1),
        lambda a: np.logical_or.accumulate(a > 3, 1),
        lambda a: np.subtract.outer(a, a[0]),
        lambda a: np.diff(a, 2, 0),
        lambda a: np.diff(a > 0),
        lambda a: np.diff(a, prepend=0, append=a[:, :2]),
        lambda a: np.ediff1d(a, [1, 2], 3),
        lambda a: np.gradient(a, 0.5),
        lambda a: np.gradient(a, 2, UNEVEN, edge_order=2),
        lambda a: np.gradient(a[0, :2].astype(int), [1, 4]),
        lambda a: np.trapezoid(a, UNEVEN),
        lambda a: np.trapezoid(a, dx=0.1, axis=0),
        lambda a: np.unwrap(a),
        lambda a: np.unwrap(a.astype(int), period=4, axis=0),
        lambda a: np.add.reduceat(a, [0, 4, 1, 19], 1),
        lambda a: np.subtract.reduceat(a, [1]),
        lambda a: np.add.reduceat(a, []),
        lambda a: np.add.at(a, ([0, 0, 3], [1, 1, -1]), a[1, :3]),
        lambda a: np.multiply.at(a, (slice(None), [2] * 30), 1.1),
        lambda a: np.negative.at(a, [0, 1, 1] * 5),
        lambda a: np.add.at(a, 1, 2),
        lambda a: np.add.at(a, a > 0, 1),
    ],
)
def test_functions(rng, call):
    agrees(call, random_array(rng, (4, 20), "f8"), rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    "call",
    [
        lambda a: np.cumsum(a, 2),
        lambda a: np.cumulative_sum(a),
        lambda a: np.add.accumulate(a[0, 0, ...]),
        lambda a: np.add.accumulate(a, None),
        lambda a: np.bitwise_or.accumulate(a),
        lambda a: np.diff(a, -1),
        lambda a: np.gradient(a[:1]),
        lambda a: np.gradient(a, [1, 2], axis=0),
        lambda a: np.add.reduceat(a, [4]),
        lambda a: np.add.reduceat(a, [-1]),
        lambda a: np.add.at(a, [4], 1),
        lambda a: np.add.at(a, [0, 1], [1, 2, 3]),
    ],
)
def test_errors(rng, call):
    refuses(call, random_array(rng, (4, 20), "f8"))


@pytest.mark.parametrize("bins", [2, 50_000])
@pytest.mark.parametrize(("ufunc", "dtype"), [(np.add, "i4"), (np.maximum, "f4"), (np.add, "u1")])
def test_at_with_few_or_many_repeats(rng, ufunc, dtype, bins):
    values = random_array(rng, 300_000, "i4" if dtype == "u1" else dtype)
    agrees(ufunc.at, random_array(rng, bins, dtype), rng.integers(-bins, bins, values.size), values)


def test_float_sums_at_repeated_indices_are_the_same_on_every_run(rng):
    indices, values = cx.asarray(rng.integers(0, 3, 100_000)), cx.asarray(rng.random(100_000, "f4"))
    first, second = cx.zeros(3, "f4"), cx.zeros(3, "f4")
    np.add.at(first, indices, values)
    np.add.at(second, indices, values)
    assert_same(first, second.get())
    np.testing.assert_allclose(first.get(), np.bincount(indices.get(), values.get()), 1e-4)


def test_reduceat_over_long_and_overlapping_ranges(rng):
    starts = np.concatenate([[0, 199_999, 256, 65_536 * 3, 65_535], rng.integers(0, 200_000, 50)])
    agrees(np.add.reduceat, random_array(rng, (200_000, 2), "i4"), starts)
