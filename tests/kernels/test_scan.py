import numpy as np
import pytest

import clarray_ext as cx
from tests.support import assert_same, random_array

SHAPES = [(1,), (15,), (17,), (2049,), (300_001,), (5000, 3), (3, 70_001), (37, 130), (900, 300), (5, 40, 7)]


@pytest.mark.parametrize("shape", SHAPES)
def test_integer_sums_are_exact_on_every_axis(rng, shape):
    host = random_array(rng, shape, "i4")
    for axis in range(len(shape)):
        assert_same(cx.asarray(host).cumsum(axis, "i4"), host.cumsum(axis, "i4"), f"axis {axis}")


def test_views_and_pending_work_are_absorbed(rng):
    host = random_array(rng, (60, 70), "i4")
    device = cx.asarray(host)
    result, expected = ((a.T[::-2, 1:] + 1).cumsum(1) for a in (device, host))
    assert_same(result, expected)
    assert result.strides == expected.strides
    with cx.profile() as profile:
        (device * 2).cumsum(1)
    assert len(profile.kernels) == 1


@pytest.mark.parametrize(("shape", "axis"), [((500_003,), 0), ((20_000, 40), 0), ((40, 3000), 1)])
def test_float_sums_are_accurate_monotonic_and_the_same_fused_or_not(rng, shape, axis):
    host = rng.random(shape, "f4")
    host[rng.random(shape) < 0.5] = 0
    device = cx.asarray(host)
    fused, terms = (device * device * device).cumsum(axis), host * host * host
    assert_same(fused, cx.asarray(terms).cumsum(axis).get())
    np.testing.assert_allclose(fused.get(), terms.cumsum(axis, "f8"), 2e-5)
    steps = np.diff(fused.get(), axis=axis, prepend=0)
    assert (steps >= 0).all()
    assert not steps[terms == 0].any()


def test_special_values_pass_along_as_in_numpy():
    host = np.full(3000, -0.0, "f4")
    host[[1000, 2000]] = np.inf, -np.inf
    assert_same(cx.asarray(host).cumsum(), host.cumsum())


def test_float16_does_not_stall():
    assert cx.ones(5000, "f2").cumsum()[-1] == 5000
