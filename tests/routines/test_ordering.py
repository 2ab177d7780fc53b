"""Sorting, searching, sets, interpolation and convolution."""

import numpy as np
import pytest

import clarray_ext as cx
from tests.routines.agreement import agrees, refuses
from tests.support import edge_values, random_array


@pytest.fixture
def tied(rng):
    values = rng.integers(-6, 6, (30, 3)).astype("f4")
    values[[3, 7], [0, 1]] = np.nan
    return values


@pytest.mark.parametrize(
    "call",
    [
        lambda a: np.sort(a, None),
        lambda a: np.sort(a[:0]),
        lambda a: a[::2].sort(0),
        lambda a: np.argsort(a[0, 0]),
        lambda a: np.lexsort(a.T),
        lambda a: np.lexsort((a, a > 0), 0),
        lambda a: np.sort_complex(a),
        lambda a: np.partition(a, [1, -2], 0)[[1, -2]],
        lambda a: np.take_along_axis(a, np.argpartition(a, 4, 0), 0)[4],
        lambda a: np.searchsorted(np.sort(a, None), a),
        lambda a: np.searchsorted(np.sort(a, 0)[:, 1], a, "right"),
        lambda a: np.searchsorted(a[:, 2], 0.5, sorter=a[:, 2].argsort()),
        lambda a: np.searchsorted(a[0, :0], a),
        lambda a: np.digitize(a, [-3, 0, 0, 2]),
        lambda a: np.digitize(a, [2, 0, -3], right=True),
        lambda a: np.unique(a),
        lambda a: np.unique(a, True, True, True),
        lambda a: np.unique(a[:0], True, True, True),
        lambda a: np.unique(a > 0, True, True, True, axis=0),
        lambda a: np.unique(a[8:].T // 4, axis=1),
        lambda a: np.sort(np.unique_values(a)),
        lambda a: np.unique_counts(a),
        lambda a: np.unique_inverse(a[8:]),
        lambda a: np.unique_all(a),
        lambda a: np.isin(a, [1, np.nan, 2.5]),
        lambda a: np.isin(a, a[:4], invert=True),
        lambda a: np.isin(a, []),
        lambda a: np.isin(a[8:].astype("i1"), [-1, 255, 2]),
        lambda a: np.isin(a[8:].astype("i1"), np.arange(2, 300, dtype="u8")),
        lambda a: np.union1d(a, [9, 1]),
        lambda a: np.union1d(a, 1),
        lambda a: np.intersect1d(a[:4], a[4:9]),
        lambda a: np.intersect1d(a[:4], a[4:9], return_indices=True),
        lambda a: np.setdiff1d(a, a[:4]),
        lambda a: np.setxor1d(a[:4], a[4:9]),
        lambda a: np.interp(a, [-4, -1, -1, 0.5, 3], [1, 2, 5, np.inf, 7], right=-1),
        lambda a: np.interp(a[8:], [1], [2], 0),
        lambda a: np.interp(a[8:], [5, 1, -2], [1j, 2, 3], period=5),
        lambda a: np.interp(0.5, [0, 1], a[0, :2]),
    ],
)
def test_functions(tied, call):
    agrees(call, tied, rtol=1e-14)


@pytest.mark.parametrize(
    "call",
    [
        lambda a: np.sort(a, 2),
        lambda a: np.sort(a, kind="bogus"),
        lambda a: np.sort(a, order="x"),
        lambda a: np.partition(a, 3),
        lambda a: np.partition(a, 1.0),
        lambda a: np.lexsort((a, a[0])),
        lambda a: np.searchsorted(a, 1),
        lambda a: np.searchsorted(a[0], 1, "middle"),
        lambda a: np.searchsorted(a[0], 1, sorter=[9, 9, 9]),
        lambda a: np.digitize(a, [1, 3, 2]),
        lambda a: np.interp(a, [1, 2], [1]),
        lambda a: np.convolve(a, [1]),
        lambda a: np.convolve(a[0], []),
        lambda a: np.correlate(a[0], [1], "bogus"),
    ],
)
def test_errors(tied, call):
    refuses(call, tied)


def test_complex_numbers_sort_with_nans_last(rng):
    host = rng.permutation(edge_values("c8"))
    agrees(lambda a: (np.argsort(a, stable=True), np.sort(a, stable=True)), host)


@pytest.mark.parametrize(
    ("dtype", "low", "high"), [("i8", -(2**62), 50 - 2**62), ("i1", -128, 127), ("i8", 0, 2**40)]
)
def test_unique_integers_in_narrow_and_wide_ranges(rng, dtype, low, high):
    host = rng.integers(low, high, (100, 90), dtype, endpoint=True)
    agrees(lambda a: np.unique(a, return_inverse=True, return_counts=True), host)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize(("n", "m"), [(1, 1), (500, 4), (6, 201), (300, 290)])
def test_convolution_modes(rng, mode, n, m):
    def both(a, v):
        return np.convolve(a, v, mode), np.correlate(a, v, mode)

    agrees(both, random_array(rng, n, "f8"), random_array(rng, m, "f8"), atol=1e-10)


@pytest.mark.parametrize("dtype", ["?", "i1", "i8", "f2", "c8"])
def test_convolution_dtypes(rng, dtype):
    tolerance = {"f2": 2e-2, "c8": 1e-4}.get(dtype, 0)
    a, v = random_array(rng, 70, dtype), random_array(rng, 3, dtype)
    agrees(lambda a, v: np.correlate(a, v, "full"), a, v, atol=tolerance, rtol=tolerance)


def test_an_infinite_tap_does_not_reach_past_the_signal():
    assert np.convolve(cx.ones(3), [np.inf, 1]).tolist() == [np.inf, np.inf, np.inf, 1]
