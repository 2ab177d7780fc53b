import math

import numpy as np
import pytest

import clarray_ext as cx
from tests.support import DTYPES, assert_same, assert_ulps, masked_context, random_array

CASES = [
    ((1,), None),
    ((100003,), None),
    ((70, 1031), 0),
    ((70, 1031), 1),
    ((40001, 3), 0),
    ((4001, 2), 1),
    ((3, 70001), 1),
    ((5, 6, 7), (0, 2)),
    ((9, 33, 20), 1),
    ((4, 5), ()),
]
VIEWS = {"plain": lambda a: a, "transposed": lambda a: a.T.copy().T, "strided": lambda a: a[..., ::-2]}


@pytest.mark.parametrize(("shape", "axis"), CASES, ids=str)
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_shapes_and_layouts(shape, axis, view, rng):
    base = rng.integers(-50, 50, shape).astype("f4")
    x, a = view(base), view(cx.asarray(base))
    assert_same(a.sum(axis), x.sum(axis))
    assert_same(np.max(a * 2, axis, keepdims=True), np.max(x * 2, axis, keepdims=True))
    if not isinstance(axis, tuple):
        assert_same(a.argmin(axis), x.argmin(axis))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_dtypes(dtype, rng):
    x = random_array(rng, (7, 131), dtype)
    a, wide = cx.asarray(x), x.astype(np.clongdouble if dtype.kind == "c" else np.longdouble)
    for name, axis in [("min", 0), ("max", 1), ("argmax", 1), ("argmin", 0), ("any", 0)]:
        assert_same(getattr(a, name)(axis), getattr(x, name)(axis), name)
    if dtype.kind in "fc":
        assert_ulps(a.sum(1), wide.sum(1).astype(dtype), 1)
        assert_ulps(a.prod(0), wide.prod(0).astype(dtype), 8)
    else:
        assert_same(a.sum(1), x.sum(1))
        assert_same(a.prod(0), x.prod(0))
    mean = a.mean(1)
    assert mean.dtype == x.mean(1).dtype
    np.testing.assert_allclose(mean.get(), wide.mean(1), 100 * float(np.finfo(mean.dtype).eps))


def test_nan_wins():
    a = cx.asarray([3, np.nan, 1, np.nan, 5])
    assert math.isnan(a.max()) and math.isnan(a.min())
    assert (int(a.argmax()), int(a.argmin())) == (1, 1)
    assert math.isnan(np.median(cx.asarray([3, 2, 1, np.nan])))
    assert np.fmax.reduce(a).item() == 5
    assert cx.full(70000, -np.inf).argmax().item() == 0
    assert cx.asarray([np.inf, 1, 2]).sum().item() == np.inf


def test_accumulators_neither_overflow_nor_stall():
    assert cx.full(16384, 4, "f2").mean().item() == 4
    assert cx.ones(2**25, "f4").mean().item() == 1
    assert cx.ones((3000, 2), "f2").sum(0).tolist() == [3000, 3000]


def test_sums_are_correctly_rounded_in_practice(rng):
    x = rng.random(1_000_003, "f4")
    assert_ulps(cx.asarray(x).sum(), np.float32(math.fsum(x.tolist())), 1)


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_fused_equals_unfused(axis, rng):
    a, b = cx.asarray(random_array(rng, (301, 403), "f4")), cx.asarray(random_array(rng, 402, "u1"))
    with cx.profile() as profile:
        fused = (np.sin(a[:, 1:] - b) ** 2).sum(axis).get()
    assert all(kernel.name.startswith("add.reduce") for kernel in profile.kernels)
    assert max(allocation.nbytes for allocation in profile.allocations) < a.nbytes / 10
    with cx.options(fuse=False):
        assert_same((np.sin(a[:, 1:] - b) ** 2).sum(axis), fused)


def test_empty():
    a = cx.zeros((0, 3))
    assert_same(a.sum(0), np.zeros(3))
    assert_same(a.max(1), np.zeros(0))
    assert_same(a.argmax(1), np.zeros(0, int))
    assert_same(a.all(), True)
    assert_same(a.max(initial=2), 2.0)
    for reduction in (a.max, a.argmin, lambda: a.min(0)):
        with pytest.raises(ValueError):
            reduction()


@pytest.mark.parametrize(
    "ufunc", [np.bitwise_and, np.bitwise_xor, np.gcd, np.logical_xor, np.subtract, np.floor_divide, np.fmin]
)
def test_ufunc_reduce(ufunc, rng):
    x = rng.integers(1, 99, (37, 5), "i4") * 6
    for axis in (0, 1):
        assert_same(ufunc.reduce(cx.asarray(x), axis), ufunc.reduce(x, axis))


def test_keywords(rng):
    x = rng.integers(-9, 9, (5, 6))
    a, mask = cx.asarray(x), x[0] > 0
    assert_same(a.sum(0, "i1", initial=3, where=mask), x.sum(0, "i1", initial=3, where=mask))
    assert_same(np.min(a, 1, initial=0, where=mask), np.min(x, 1, initial=0, where=mask))
    assert_same(np.mean(a, 1, where=mask), np.mean(x, 1, where=mask))
    out = cx.empty(6, "f4")
    assert np.sum(a, 0, out=out) is out
    assert_same(out, x.sum(0).astype("f4"))
    assert_same(cx.sum([1, 2]), 3)


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (np.exceptions.AxisError, lambda a: a.sum(2)),
        (np.exceptions.AxisError, lambda a: a.argmax(-3)),
        (ValueError, lambda a: a.sum((0, 0))),
        (ValueError, lambda a: np.subtract.reduce(a, None)),
        (ValueError, lambda a: a.max(where=a > 0)),
        (ValueError, lambda a: a.sum(0, out=cx.empty(2))),
        (TypeError, lambda a: a.argmax((0, 1))),
        (TypeError, lambda a: a.sum(0.5)),
        (TypeError, lambda a: np.bitwise_or.reduce(a)),
    ],
)
def test_bad_calls(error, call):
    with pytest.raises(error):
        call(cx.ones((2, 3)))


@pytest.mark.parametrize("shape", [(300_001,), (3, 70_001), (2500, 131)], ids=str)
@pytest.mark.parametrize("dtype", ["u1", "f4", "c16"])
def test_a_gpu_reduces_a_modest_array_in_one_kernel(shape, dtype, rng, context):
    if context.device.is_pocl:
        pytest.skip("PoCL 3.1 crashes on a GPU's unrolled barriers, which a CPU never gets")
    host, axis = rng.integers(0, 200, shape).astype(dtype), int(np.argmax(shape))
    with masked_context(is_cpu=False):
        device = cx.asarray(host)
        for function in (np.sum, np.argmax, np.sum):  # again, since the first has to leave its tickets clear
            with cx.profile() as profile:
                result = function(device, axis).wait()
            assert len(profile.kernels) == 1
            exact = function(host.real.astype("i8"), axis)
            assert_same(result, exact.astype(function(host, axis).dtype))


def test_a_masked_mean_counts_exactly_in_one_pass():
    values = cx.full(2**24 + 1001, 3, "f4").wait()
    values[::2000] = np.nan
    with cx.profile() as profile:
        assert np.nanmean(values) == 3
    assert sum(kernel.nbytes for kernel in profile.kernels) < 1.1 * values.nbytes


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8"])
def test_a_product_overflows_only_where_numpys_does(dtype):
    large = np.finfo(dtype).max ** 0.4
    for host in ([0] + [large] * 3000, [large, 1 / large] * 32, [2, -2, 0.5, -0.5] * 5000, [np.inf, 2, -3]):
        host = np.array(host, dtype)
        for function in (np.prod, np.cumprod):
            np.testing.assert_allclose(function(cx.asarray(host)).get(), function(host), 0.02)


def test_a_mean_a_norm_and_a_count_take_one_kernel(rng):
    host = rng.integers(0, 3, (7, 50)).astype("f4")
    device = cx.asarray(host)
    for function in (np.mean, np.linalg.norm, np.count_nonzero):
        with cx.profile() as profile:
            assert_same(function(device, axis=1), function(host, axis=1))
        assert len(profile.kernels) == 1


@pytest.mark.parametrize("shape", [(20011,), (9001, 3), (70001,)])
def test_work_groups_that_cannot_meet_take_another_pass(rng, shape):
    host = random_array(rng, shape, "i4")
    with masked_context(is_cpu=False, groups_can_meet=False, max_group_size=64):
        assert_same(cx.asarray(host).sum(0), host.sum(0))
