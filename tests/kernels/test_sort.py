import numpy as np
import pytest

import clarray_ext as cx
from tests.support import assert_same, edge_values, random_array


def awkward(rng, shape, dtype):
    """Random values, with many ties and every edge value."""
    edges = rng.choice(edge_values(dtype), shape)
    return np.where(rng.random(shape) < 0.3, edges, random_array(rng, shape, dtype))


def check(host, axis=-1):
    device = cx.asarray(host)
    assert_same(np.sort(device, axis), np.sort(host, axis), signed_zeros=False)
    assert_same(np.argsort(device, axis), np.argsort(host, axis, stable=True))


@pytest.mark.parametrize("length", [1, 2, 3, 8, 9, 33, 1000, 2048, 2049, 4096, 4097, 70_001, 300_000])
def test_rows_of_any_length(rng, length):
    check(awkward(rng, (max(2, 20_000 // length), length), "f4"))


@pytest.mark.parametrize("shape", [(8, 5, 37), (20, 50), (100, 19), (5000, 3)])
def test_outer_axes(rng, shape):
    host = awkward(rng, shape, "f4")
    check(host, 0)
    assert np.sort(cx.asarray(host), 0).strides == host.strides


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "f2", "i4", "u8", "i8", "f8"])
def test_dtypes(rng, dtype):
    check(awkward(rng, 9001, dtype))


def test_wide_keys_in_short_rows(rng):
    check(awkward(rng, (21, 100), "f8"))


@pytest.mark.parametrize("pattern", [np.zeros(20_000), np.arange(20_000), -np.arange(20_000)])
def test_presorted_and_constant_input(pattern):
    check(pattern.astype("i4"))


def test_a_stable_sort_keeps_the_order_of_zeros(rng):
    host = rng.choice(np.array([0.0, -0.0, 1, np.nan, -np.nan], "f4"), 9001)
    assert np.sort(cx.asarray(host), stable=True).tobytes() == np.sort(host, stable=True).tobytes()


@pytest.mark.parametrize("dtype", ["f4", "u1", "i8"])
def test_long_rows_are_selected_from_and_not_sorted(rng, dtype):
    host, q = awkward(rng, (3, 70_001), dtype), [0, 0.3, 0.30001, 1]
    with cx.profile() as profile:
        result = np.nanquantile(cx.asarray(host), q, 1, method="lower")
    assert not any(kernel.name.startswith("sort") for kernel in profile.kernels)
    assert_same(result, np.nanquantile(host, q, 1, method="lower"), signed_zeros=False)


@pytest.mark.parametrize("dtype", ["i4", "f8"])
def test_runs_that_end_early_or_late(rng, dtype):
    """A merge must cope with either run being used up at any place in a chunk."""
    for length in (512, 513, 641, 65_536, 65_537, 200_000):
        rising = np.arange(length)
        rows = [rising, -rising, rising % 191, rising // 300 % 3, np.full(length, 2**31 - 1)]
        check(np.array([*rows, rng.permutation(length)], dtype))
