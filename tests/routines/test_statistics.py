import numpy as np
import pytest

import clarray_ext as cx
from tests.routines.calls import check, check_error, compare
from tests.support import edge_pairs, random_array


@pytest.fixture
def data(rng):
    return random_array(rng, (7, 33), "f4")


@pytest.fixture
def gappy(rng, data):
    values = np.where(rng.random(data.shape) < 0.3, np.nan, data)
    values[:, 4] = np.nan
    return values


def test_variance(rng, data):
    for axis in (None, 0, 1):
        check(np.std, data, axis, ddof=1, rtol=1e-6)
    check(np.var, data, 0, keepdims=True, correction=2, rtol=1e-6)
    check(np.var, data, 1, where=data > 0, rtol=1e-6)
    check(np.var, data, 1, mean=data.mean(1, keepdims=True), out=np.empty(7, "f4"), rtol=1e-6)
    check(np.var, data, ddof=1000)
    check(np.var, data[:0])
    for dtype, rtol in (("u1", 1e-14), ("f2", 2e-3), ("c8", 1e-6)):
        check(np.var, random_array(rng, 50, dtype), rtol=rtol)
    check_error(np.var, data, 2)
    check_error(np.std, data, ddof=1, correction=1)


def test_variance_survives_a_large_mean_and_a_narrow_dtype(data):
    shifted = data + np.float32(1e4)
    compare(cx.var(shifted), np.float32(shifted.var(dtype="f8")), 1e-6)
    compare(cx.std(np.array([-900, 900], "f2")), np.float16(900))


def test_random_shapes_and_axes(rng):
    for _ in range(5):
        a = random_array(rng, rng.integers(2, 20, 3), "f4")
        a[a > 4] = np.nan
        axes = tuple(rng.permutation(3)[:2].tolist())
        check(np.nanstd, a, axes, keepdims=bool(rng.integers(2)), rtol=1e-5)


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "std", "min", "max"])
def test_reductions_that_skip_nan(gappy, name):
    check(getattr(np, f"nan{name}"), gappy, 0, rtol=1e-6)


def test_more_that_skip_nan(gappy):
    check(np.nanvar, gappy, 0, ddof=5, rtol=1e-6)
    check(np.nanmean, gappy, 1, where=gappy < 1, rtol=1e-6)
    check(np.nanmax, gappy, 0, initial=0, where=gappy < 1)
    check(np.nanmean, np.arange(5))
    for function in (np.nanargmax, np.nanargmin):
        check(function, gappy, 1)
        check_error(function, gappy, 0)
    check_error(np.nanmean, gappy, dtype=int)


def test_average_ptp_and_counts(data):
    weights = np.abs(data)
    check(np.average, data, 0, returned=True, rtol=1e-6)
    check(np.average, data, weights=weights, rtol=1e-6)
    check(np.average, data, 1, weights[0], True, keepdims=True, rtol=1e-6)
    check(np.average, data, (1, 0), weights.T, rtol=1e-6)
    check(np.ptp, data, 0)
    check(np.count_nonzero, data > 0, 1)
    assert np.count_nonzero(cx.asarray([0, np.nan, -0.0, 2])) == 2
    check_error(np.average, data, weights=weights[0])
    check_error(np.average, data, weights=0 * weights)


def test_covariance(rng, data):
    check(np.cov, data, rtol=1e-12)
    check(np.cov, data[0], data[1], bias=True, rtol=1e-12)
    check(np.cov, data[0], rtol=1e-12)
    check(np.cov, data.T, None, False, fweights=rng.integers(1, 4, 33), aweights=rng.random(33), rtol=1e-12)
    check(np.corrcoef, data, rtol=1e-12)
    check_error(np.cov, data[None])
    check_error(np.cov, data, fweights=data[0])


def test_closeness(rng, data):
    a, b = edge_pairs(rng, "f4")
    check(np.isclose, a, b, 0.5)
    check(np.isclose, a, b, equal_nan=True)
    check(np.isclose, a, 1, atol=0.6)
    check(np.isclose, np.array([0, 200], "u1"), np.array([1, 199], "u1"), atol=1)
    for function in (np.allclose, np.array_equal, np.array_equiv):
        for other in (data, data + 1e-3, data[:1]):
            assert type(check(function, data, other)) is bool
    check(np.array_equal, a, a, equal_nan=True)
    check(np.array_equal, a, [[1], [1, 2]])
    check(np.array_equiv, data, data.T)
    for function in (np.isposinf, np.isneginf, np.isreal, np.iscomplex):
        check(function, a)
    check(np.isreal, np.array([1, 1j]))
