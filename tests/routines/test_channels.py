"""Large arrays whose last axes are short, for which a CPU has kernels of its own."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import clarray_ext as cx
from tests.support import assert_same


def _write_reversed(a):
    a[:, 1:, ::-1] = a[:, :-1] * 2
    return a


FORMS = [
    lambda a: a[..., ::-1] + a[0, 0] * a[..., :1],
    lambda a: a[:, ::-1].copy(),
    lambda a: a[:, ::5, ::-1] + a[:, ::5],
    lambda a: a.reshape(-1, 7, a.shape[2])[:, 5::-1] + 1,
    lambda a: np.pad(a, ((1, 2), (3, 1), (0, 0)), "reflect"),
    lambda a: (a[..., ::-1] == a).sum(),
    _write_reversed,
]


@pytest.mark.parametrize(("dtype", "channels"), [("u1", 3), ("f2", 4), ("c8", 2)])
def test_pixels_of_a_few_channels(rng, dtype, channels):
    image = rng.integers(0, 30, (41, 4109, channels)).astype(dtype)
    for form in FORMS:
        assert_same(form(cx.asarray(image)), form(image.copy()))


def test_sums_over_window_views(rng):
    image, weights = rng.integers(0, 99, (70, 101)).astype("f4"), rng.integers(0, 9, (5, 5)).astype("f4")
    for form in (
        lambda a: (sliding_window_view(a, (5, 5)) * weights).sum((2, 3)),
        lambda a: sliding_window_view(a, 31, 1).sum(-1),
        lambda a: sliding_window_view(a, (4, 6)).max((2, 3)),
    ):
        assert_same(form(cx.asarray(image)), form(image))
