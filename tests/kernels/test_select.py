import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.routines.sorting import top_k
from tests.kernels.test_sort import awkward
from tests.support import assert_same


def stable_partition(host, rank, axis):
    """The positions of the lower values, the equal ones and the higher ones, each in their own order."""
    pivot = np.take(np.sort(host, axis), [rank], axis)
    is_equal = (host == pivot) | ((host != host) & (pivot != pivot))
    is_lower = (host < pivot) | ((host == host) & (pivot != pivot))
    return np.argsort(np.where(is_lower, 0, np.where(is_equal, 1, 2)), axis, stable=True)


@pytest.mark.parametrize(
    ("shape", "axis", "dtype"),
    [
        ((150_001,), 0, "f4"),
        ((4099, 3), 0, "f4"),
        ((2, 70_001), 1, "i8"),
        ((9001,), 0, "f2"),
    ],
)
def test_partitions_select_and_do_not_sort(rng, shape, axis, dtype):
    host = awkward(rng, shape, dtype)
    device = cx.asarray(host)
    for rank in (0, 9, shape[axis] // 2, -10, -1):
        with cx.profile() as profile:
            values, places = np.partition(device, rank, axis), np.argpartition(device, rank, axis)
        assert not any(kernel.name.startswith("sort") for kernel in profile.kernels)
        assert_same(places, stable_partition(host, rank, axis))
        ordered, rank = np.sort(host, axis), rank % shape[axis]
        parts = [np.sort(part, axis) for part in np.split(values.get(), [rank, rank + 1], axis)]
        np.testing.assert_array_equal(np.concatenate(parts, axis), ordered)


@pytest.mark.parametrize("mode", ["largest", "smallest"])
def test_top_k_is_the_start_of_a_stable_sort(rng, mode):
    host = awkward(rng, (2, 70_001), "f4")
    order = np.argsort(-host if mode == "largest" else host, stable=True)
    for k in (1, 10, 5000):
        values, places = top_k(cx.asarray(host), k, mode=mode)
        assert_same(places, order[:, :k])
        assert_same(values, np.take_along_axis(host, order[:, :k], 1))


@pytest.mark.parametrize(("length", "dtype"), [(4100, "f2"), (70_001, "f4"), (70_001, "f8")])
def test_a_nan_spoils_its_own_rows_quantiles_in_the_same_readings(rng, length, dtype):
    host = rng.standard_normal((4, length)).astype(dtype)
    host[0, -1], host[1, 5], host[2, 7] = np.nan, -np.nan, np.inf
    with cx.profile() as profile:
        low, high = np.percentile(cx.asarray(host), [2, 98], 1, method="higher")
        result = np.stack([low, high]).wait()
    assert not any("reduce" in kernel.name for kernel in profile.kernels)
    assert_same(result, np.percentile(host, [2, 98], 1, method="higher"))
