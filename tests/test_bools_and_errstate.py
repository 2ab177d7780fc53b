"""Bools that are not 0 or 1, and `np.errstate`."""

import numpy as np
import pytest

import clarray_ext as cx
from tests.support import assert_same

BYTES = np.tile(np.uint8([0, 255, 2, 0, 128, 1, 0]), 50).reshape(10, 35)
USES = {
    "sum": lambda m, x: m.sum(),
    "columns": lambda m, x: m.sum(0) + m.mean(0),
    "select": lambda m, x: x[m],
    "nonzero": lambda m, x: x.ravel()[np.flatnonzero(m)],
    "logic": lambda m, x: (~m ^ m[::-1]) & (m == m[:, ::-1]),
    "casts": lambda m, x: m.astype("f4") + m * x,
    "scan": lambda m, x: m.cumsum(1),
    "gather": lambda m, x: m[[1, 3, 3]].astype("i4"),
    "roll": lambda m, x: np.roll(m, 3).astype("i4") + np.pad(m, 1)[2:, 2:],
    "argmax": lambda m, x: m[:, 5:].argmax(1),
    "sort": lambda m, x: np.argsort(m, kind="stable"),
    "search": lambda m, x: np.searchsorted(m[0, :3], m[1], "right"),
    "product": lambda m, x: m @ x.T,
    "count": lambda m, x: np.bincount(m.ravel()),
    "bits": lambda m, x: np.packbits(m),
    "unique": lambda m, x: np.unique(m, return_counts=True)[1],
    "convolve": lambda m, x: np.convolve(m[0], x[0]),
    "repeat": lambda m, x: np.repeat(x[0], m[0]),
    "element": lambda m, x: m[0, 1] + x[0, 1],
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_any_byte_but_zero_is_true(use):
    x = np.arange(BYTES.size).reshape(BYTES.shape)
    expected = use(BYTES != 0, x)
    for mask in (
        cx.asarray(BYTES.view(bool)),
        cx.asarray(BYTES).view(bool),
        (cx.asarray(BYTES) + 0).view(bool),
    ):
        assert_same(use(mask, cx.asarray(x)), expected)


def test_images_of_such_bools():
    mask, clean = cx.asarray(BYTES.view(bool)), cx.asarray(BYTES != 0)
    for use in (
        lambda m: cx.image.nonlinear_filter(m, "median"),
        lambda m: cx.image.resize(m, (7, 9), method="nearest"),
    ):
        assert_same(use(mask).astype("i4"), use(clean).astype("i4").get())


def assign(xp):
    xp.zeros(2, "f4")[:1] = xp.asarray([1e300])


ERRORS = {
    "divide": lambda xp: xp.ones(2) / xp.zeros(2),
    "integer divide": lambda xp: xp.ones(2, int) // 0,
    "invalid": lambda xp: np.sqrt(xp.asarray([-1.0])),
    "overflow": lambda xp: xp.exp(xp.asarray([1e3])),
    "underflow": lambda xp: xp.asarray([1e-300]) * 1e-300,
    "in place": lambda xp: xp.ones(2).__itruediv__(0),
    "out": lambda xp: np.log(x := xp.zeros(2), out=x),
    "complex": lambda xp: xp.ones(2, complex) / 0,
    "sum": lambda xp: xp.full(4, 1e308).sum(),
    "scan": lambda xp: np.cumprod(xp.full(4, 1e200)),
    "product": lambda xp: xp.full((2, 2), 1e200) @ xp.full((2, 2), 1e200),
    "cast": lambda xp: xp.asarray([np.nan]).astype(int),
    "narrowing": lambda xp: xp.asarray([1e300]).astype("f4"),
    "assignment": assign,
    "selection": lambda xp: 1 / (x := xp.zeros(2))[x == 0],
}


@pytest.mark.parametrize("cause", ERRORS.values(), ids=ERRORS)
def test_errors_that_errstate_asks_for_are_raised_as_by_numpy(cause):
    messages = []
    for xp in (np, cx):
        with np.errstate(all="raise"), pytest.raises(FloatingPointError) as error:
            cause(xp)
        messages.append(str(error.value))
    assert messages[0] == messages[1]
    with np.errstate(all="warn"):  # the default, which stays free
        cause(cx)


def test_only_the_errors_asked_for_are_raised():
    x, calls = cx.asarray([0.0, np.inf, np.nan]), []
    with np.errstate(all="raise"):
        assert_same(x + 1, [1, np.inf, np.nan])
        assert_same(np.where(x > 0, 1, x).max(), np.nan)
    with np.errstate(over="raise"):
        assert (1 / x)[0] == np.inf
    with np.errstate(divide="call", call=lambda kind, flag: calls.append(kind)):
        1 / x
    assert calls == ["divide by zero"]
