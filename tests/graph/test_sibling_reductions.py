"""Reductions of the same data share a pass, and give the bits that they would alone."""

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.codegen import limits
from tests.support import assert_same, masked_context, random_array


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(limits, "GPU_BRIEF_BYTES", 1024)
    with masked_context(is_cpu=False, groups_can_meet=True) as context:
        yield context


def reductions_launched(function):
    with cx.profile() as profile:
        results = function()
        for result in results:
            result.get()
    return results, sum("reduce" in kernel.name for kernel in profile.kernels)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "f2"])
@pytest.mark.parametrize("axis", [None, 0])
def test_extremes_and_sum_take_one_pass(gpu, rng, dtype, axis):
    host = random_array(rng, (301, 257), dtype)
    x = cx.asarray(host)
    results, passes = reductions_launched(lambda: (x.min(axis), x.max(axis, keepdims=True), x.sum(axis)))
    assert passes == 1
    assert_same(results[0], host.min(axis))
    assert_same(results[1], host.max(axis, keepdims=True))
    assert_same(results[2], x.sum(axis).get())


def test_a_spread_takes_one_more_pass(gpu, rng):
    host = random_array(rng, 70001, "f4")
    x = cx.asarray(host)
    results, passes = reductions_launched(lambda: (x.min(), x.max(), x.mean(), x.std()))
    assert passes == 2
    np.testing.assert_allclose(
        [*map(float, results)], [host.min(), host.max(), host.mean(), host.std()], 1e-4
    )


def test_waiting_siblings_keep_the_values_from_before_a_write(gpu, rng):
    host = random_array(rng, 70001, "f4")
    x = cx.asarray(host)
    low, high = x.min(), x.max()
    x[:2] = [-99, 99]
    assert (float(low), float(high)) == (host.min(), host.max())


def test_row_sums_of_one_expression_share_a_kernel(rng):
    rows = 2 * cx.current_context().device.compute_units + 131
    hosts = [random_array(rng, shape, "f4") for shape in ((rows, 1), 601)]

    def pulls(x, y):
        weight = 1 / ((y - x) ** 2 + 1)
        return (weight * x).sum(1), (weight * y).sum(1), weight.max(1)

    arrays = [*map(cx.asarray, hosts)]
    results, passes = reductions_launched(lambda: pulls(*arrays))
    assert passes == 1
    for k, (result, expected) in enumerate(zip(results, pulls(*hosts), strict=True)):
        np.testing.assert_allclose(result.get(), expected, 1e-4, 1e-4)
        with cx.options(fuse=False):
            assert_same(result, pulls(*arrays)[k].get())


def test_a_costly_reduction_under_two_values_runs_once(rng):
    x = cx.asarray(random_array(rng, (70, 1001), "f4"))

    def two_uses():
        total = x.sum(0)
        return total + 1, total * 2

    assert reductions_launched(two_uses)[1] == 1


def test_a_running_total_stores_nothing_else(rng):
    host, total = random_array(rng, 70001, "f4"), 0.0
    with cx.profile() as profile:
        for _ in range(4):
            total += cx.asarray(host).max() * 2
        assert float(total) == host.max() * np.float32(8)
    assert not any("*out1" in kernel.source for kernel in profile.kernels)


def test_a_jitted_loop_over_elements_is_one_kernel(rng):
    def iterate(x):
        y = x
        for _ in range(40):
            y = np.where(y < 2, y * y + x, y)
        return y

    host = random_array(rng, 99, "f4")
    x, jitted = cx.asarray(host), cx.jit(iterate)
    with cx.profile() as profile:
        assert_same(jitted(x), iterate(host))
    assert len(profile.kernels) == 1
