"""Sizes at which other libraries have hung, crashed or crawled."""

import numpy as np
import pytest
import scipy.ndimage

import clarray_ext as cx
from clarray_ext.capture.rehearsal import Rehearsal
from tests.support import assert_same, masked_context


@pytest.mark.parametrize(
    "absurd",
    [
        lambda a: cx.image.nonlinear_filter(a, "median", 10**6),
        lambda a: cx.image.minimum_filter(a, (1, 10**12)),
        lambda a: cx.image.resize(a, (10**7, 10**7)),
        lambda a: np.tile(a, 10**12),
        lambda a: np.repeat(a, 10**12),
        lambda a: np.pad(a, 10**8),
        lambda a: cx.arange(10**14),
        lambda a: cx.eye(10**7),
        lambda a: cx.random.default_rng(0).random(10**14),
    ],
)
def test_an_absurd_size_is_refused_before_anything_is_allocated(absurd):
    a = cx.ones((8, 8), "u1").wait()
    with cx.profile() as profile, pytest.raises(MemoryError, match="cannot allocate"):
        absurd(a)
    assert sum(allocation.nbytes for allocation in profile.allocations) < 1000


def test_a_chain_on_an_image_too_large_names_the_sizes(context):
    with cx.Context(context.device, memory_limit=10**9):
        image = cx.broadcast_to(cx.ones(30000, "u1"), (20000, 30000))
        with pytest.raises(MemoryError, match=r"cannot allocate 2\.4 GB .* of 1 GB is in use"):
            np.sqrt(image.astype("f4") / 255).wait()
        assert image[-1, -1] == 1


def test_a_reduction_over_short_rows_fills_a_gpu(rng):
    with Rehearsal(masked_context(is_cpu=False)) as rehearsal:
        (cx.empty((357899, 2), "f4").sum(1) > 0.5).wait()
    assert min(step.job[0][0] for step in rehearsal.steps) >= 357899 // 4
    points = rng.random((357899, 2), "f4")
    assert_same(cx.asarray(points).sum(1) > 0.5, points.sum(1) > 0.5)


@pytest.mark.parametrize(
    ("shape", "size"),
    [((5120, 5120), (51, 51)), pytest.param((1340, 1340, 1340), (13, 13, 5), marks=pytest.mark.slow)],
    ids=["image", "2.4 GB volume"],
)
def test_a_large_median_finishes_and_later_calls_work(shape, size):
    x = cx.random.default_rng(0).integers(0, 256, shape, "u1")
    corner, kept = (tuple(slice(-n - extra, None) for n in size) for extra in (30, 0))
    result = cx.image.median_filter(x, size)
    assert_same(result[kept], scipy.ndimage.median_filter(x[corner].get(), size)[kept])
    assert cx.ones(3).sum() == 3
