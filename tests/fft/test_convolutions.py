"""`cx.scipy.signal`, and long calls of `np.convolve`, against SciPy and NumPy."""

import itertools

import numpy as np
import pytest
import scipy.signal

import clarray_ext as cx
from clarray_ext.routines import signals
from tests.routines.agreement import agrees, refuses
from tests.support import random_array

pytestmark = pytest.mark.filterwarnings("error::clarray_ext.HostFallbackWarning")
MODES = ["full", "same", "valid"]


def calling(name, *arguments, **keywords):
    def call(a, v):
        module = cx.scipy.signal if isinstance(a, cx.CLArray) else scipy.signal
        return getattr(module, name)(a, v, *arguments, **keywords)

    return call


@pytest.mark.parametrize("name", ["convolve", "correlate"])
@pytest.mark.parametrize("shapes", [((50,), (6,)), ((9, 37), (4, 3)), ((4, 5, 20), (2, 3, 4))])
def test_direct_sums_of_integers_are_exact(rng, name, shapes):
    a, v = (random_array(rng, shape, "i4") >> 20 for shape in shapes)
    for mode, pair in itertools.product(MODES, ((a, v), (v, a))):
        agrees(calling(name, mode, "direct"), *pair)


@pytest.mark.parametrize("name", ["convolve2d", "correlate2d"])
@pytest.mark.parametrize("boundary", ["fill", "wrap", "symm"])
def test_boundaries(rng, name, boundary):
    a, v = (random_array(rng, shape, "i4") >> 20 for shape in ((9, 37), (4, 3)))
    for mode, pair in itertools.product(MODES, ((a, v), (v, a))):
        agrees(calling(name, mode, boundary, 7), *pair)


@pytest.mark.parametrize("name", ["correlate", "correlate2d"])
def test_correlation_conjugates(rng, name):
    a, v = random_array(rng, (9, 37), "c8"), random_array(rng, (4, 3), "c8")
    agrees(calling(name, "same"), a, v, atol=1e-3)


@pytest.mark.parametrize("mode", MODES)
def test_by_fft(rng, mode):
    a, v = random_array(rng, (30, 41), "f4"), random_array(rng, (20, 18), "f4")
    for pair in ((a, v), (v, a)):
        agrees(calling("fftconvolve", mode), *pair, atol=1e-3)
    agrees(calling("oaconvolve", mode, 1), a, v[:1], atol=1e-3)
    agrees(calling("fftconvolve", mode, 1), v[:1], a, atol=1e-3)
    agrees(calling("convolve", mode, "fft"), a[0].astype(int), v[0].astype(int))


def test_scalars_and_empty_arrays():
    for name in ("convolve", "correlate", "fftconvolve"):
        agrees(calling(name), np.array(2.0), np.array(3.0))
    agrees(calling("fftconvolve"), np.ones(0), np.ones(3))


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize(
    "call, other",
    [
        (calling("convolve", "most"), (2, 2)),
        (calling("convolve", method="quick"), (2, 2)),
        (calling("convolve"), (2,)),
        (calling("correlate", "valid"), (5, 2)),
        (calling("fftconvolve", axes=1), (2, 2)),
        (calling("fftconvolve", axes=()), (2, 2)),
        (calling("convolve2d", boundary="edge"), (2, 2)),
        (calling("convolve2d", fillvalue=1j), (2, 2)),
        (calling("convolve2d", fillvalue=[1, 2]), (2, 2)),
    ],
)
def test_bad_arguments(call, other):
    refuses(call, np.ones((3, 4)), np.ones(other))


def uses_fft(call, *arrays):
    with cx.profile() as profile:
        result = call(*map(cx.asarray, arrays)).get()
    return result, any(kernel.name.startswith("fft") for kernel in profile.kernels)


def test_long_convolutions_switch_to_fft_and_keep_the_accuracy_of_a_sum(rng):
    """Even beside a NaN, in silence, and where the signal is faint."""
    a, v = random_array(rng, 120_000, "f4"), random_array(rng, 600, "f4")
    a[20_000], a[30_000], a[50_000:52_000] = np.nan, np.inf, 0
    a[70_000:72_000] *= 1e-12
    actual, switched = uses_fft(np.convolve, a, v)
    exact, terms = np.convolve(a.astype("f8"), v), np.convolve(abs(a).astype("f8"), abs(v))
    finite = np.isfinite(exact)
    assert switched and not uses_fft(np.convolve, a, v[:255])[1]
    np.testing.assert_array_equal(actual[~finite], exact[~finite])
    assert (abs(actual - exact) <= 1e-6 * terms)[finite].all()


def test_the_tails_of_a_distribution_keep_their_relative_accuracy(monkeypatch):
    monkeypatch.setattr(signals, "FFT_LEAST_PRODUCTS", 1)
    bell = np.exp(-(np.linspace(-6, 6, 30, dtype="f4") ** 2) / 2)
    plane = np.outer(bell, bell)
    actual, switched = uses_fft(calling("convolve", "same"), plane, plane)
    assert switched and not uses_fft(calling("convolve", "same", "direct"), plane, plane)[1]
    np.testing.assert_allclose(actual, scipy.signal.convolve2d(plane.astype("f8"), plane, "same"), 1e-4)
