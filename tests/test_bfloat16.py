"""bfloat16 against ml_dtypes, which gives NumPy that dtype."""

import pickle

import numpy as np
import pytest
from ml_dtypes import bfloat16

import clarray_ext as cx
from clarray_ext.ufuncs.table import ROWS
from tests.support import DTYPES, assert_same, in_one_kernel, random_array

EVERY_VALUE = np.arange(1 << 16, dtype=np.uint16).view(bfloat16)


def assert_close(actual, expected, steps=0, label=""):
    """Within so many neighbouring bfloat16 values."""
    expected = np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), label
    wide = np.result_type(expected.dtype, np.float64)
    np.testing.assert_allclose(
        actual.get().astype(wide), expected.astype(wide), steps * 2.0**-7, steps * 1e-38, err_msg=label
    )


def test_every_value_is_copied_and_widened_exactly():
    x = cx.asarray(EVERY_VALUE)
    assert cx.bfloat16 is bfloat16
    assert_same(x[::-1].copy().view(np.uint16), EVERY_VALUE[::-1].view(np.uint16))
    assert_same(x.astype(np.float32), EVERY_VALUE.astype(np.float32))
    assert_same(pickle.loads(pickle.dumps(x)).view(np.uint16), EVERY_VALUE.view(np.uint16))


def test_narrowing_rounds_to_nearest_even(rng):
    low = rng.choice(np.array([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF], np.uint32), 1 << 16)
    values = (np.arange(1 << 16, dtype=np.uint32) << 16 | low).view(np.float32)
    assert_close(cx.asarray(values).astype(bfloat16), values.astype(bfloat16))


@pytest.mark.parametrize("other", DTYPES, ids=str)
def test_casts_and_promotion(rng, other):
    a, b = abs(random_array(rng, 77, bfloat16)), random_array(rng, 77, other)
    assert_close(cx.asarray(a).astype(other), a.astype(other))
    assert_close(cx.asarray(b.real).astype(bfloat16), b.real.astype(bfloat16))
    assert_close(cx.asarray(a) + cx.asarray(b), a + b)


def test_every_ufunc(rng):
    edges = np.array([0, -0.0, 1, -1, 0.5, 2.5, 1e-39, 3e38, np.inf, -np.inf, np.nan], bfloat16)
    hosts = [np.concatenate([g.ravel(), random_array(rng, 99, bfloat16)]) for g in np.meshgrid(edges, edges)]
    arrays, cases = [*map(cx.asarray, hosts)], []
    for ufunc in ROWS:
        try:
            ufunc(*hosts[: ufunc.nin])
        except TypeError:
            continue
        ours, theirs = (ufunc(*given[: ufunc.nin]) for given in (arrays, hosts))
        if ufunc.nout == 1 and ufunc is not np.spacing:  # ml_dtypes and NumPy disagree about its sign
            cases.append((ufunc.__name__, ours, theirs))
    assert len(cases) > 60
    in_one_kernel([case[1] for case in cases])
    for name, ours, theirs in cases:
        is_exact = name in ("add", "subtract", "multiply", "divide", "sqrt", "nextafter")
        assert_close(ours, theirs, 0 if is_exact else 1, name)


EXACT = """
x * 2.5 + 1; x[::2, 1:].T.copy(); x[x > 0]; x[[3, 1], 2:]; np.where(x > 0, x, 0); np.sort(x); x.argmax(1)
np.argsort(x, stable=True); x.max(0); np.unique(x); np.searchsorted(np.sort(x[0]), x[1]); np.roll(x, 3)
np.concatenate([x, x]); np.pad(x, 2); np.zeros_like(x); np.full_like(x, 0.1); np.diff(x); np.tril(x)
np.nan_to_num(x); np.isin(x, x[0]); np.maximum.accumulate(x); np.isclose(x, x + 1e-3)
np.nonzero(x > 1)[1]; np.repeat(x, 2); np.nanmax(x); x.real; x.min()
"""
SUMS = "x.sum(1); x.mean(0); x.cumsum(1); x.var(); x.std(1); np.dot(x, x.T); np.nanmean(x); np.median(x, 1)"


@pytest.mark.parametrize("text", EXACT.strip().replace("\n", "; ").split("; "))
def test_routines(rng, text):
    x = random_array(rng, (9, 37), bfloat16)
    assert_close(eval(text, {"np": np, "x": cx.asarray(x)}), eval(text, {"np": np, "x": x}))


@pytest.mark.parametrize("text", SUMS.split("; "))
def test_sums_are_carried_in_float32(rng, text):
    x = abs(random_array(rng, (9, 600), bfloat16))
    exact = np.asarray(eval(text, {"np": np, "x": x.astype(np.float64)}))
    assert_close(eval(text, {"np": np, "x": cx.asarray(x)}), exact.astype(bfloat16), 1)


def test_matmul_has_numpys_dtype(rng):
    x = random_array(rng, (40, 50), bfloat16)
    assert_close(cx.asarray(x) @ cx.asarray(x).T, x @ x.T, 1)


def test_images(rng):
    import scipy.ndimage

    x = random_array(rng, (20, 37), bfloat16)
    expected = scipy.ndimage.median_filter(x.astype(np.float32), 3).astype(bfloat16)
    assert_close(cx.image.median_filter(cx.asarray(x), 3), expected)
