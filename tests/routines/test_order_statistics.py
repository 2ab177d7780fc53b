"""Quantiles and histograms."""

from functools import partial

import numpy as np
import pytest

from tests.routines.agreement import agrees, refuses
from tests.support import random_array

METHODS = (
    "inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf hazen weibull linear "
    "median_unbiased normal_unbiased lower higher midpoint nearest"
)


def with_nans(rng, shape, share=0.2):
    return np.where(rng.random(shape) < share, np.nan, random_array(rng, shape, "f4"))


@pytest.mark.parametrize("method", METHODS.split())
def test_every_method_at_every_count(rng, method):
    host = random_array(rng, (21, 20), "f4")
    host[np.triu_indices(21, 0, 20)] = np.nan
    q = np.linspace(0, 1, 41)
    agrees(lambda a: np.nanquantile(a[1:], q, 1, method=method), host, rtol=1e-12)
    agrees(lambda a: np.quantile(a, q, 1, method=method), host, rtol=1e-12)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((8, 30, 20), 0),
        ((500, 3), 1),
        ((9, 301), 1),
        ((20_001,), None),
        ((5000, 3), 0),
        ((70, 2, 80), (0, 2)),
    ],
)
def test_medians_on_short_long_and_several_axes(rng, shape, axis):
    agrees(lambda a: np.nanmedian(a, axis), with_nans(rng, shape, 0.4))
    agrees(lambda a: np.median(a, axis, keepdims=True), with_nans(rng, shape, 1 / np.prod(shape)))


@pytest.mark.parametrize(
    "call",
    [
        lambda a: np.percentile(a, 30),
        lambda a: np.percentile(a, [[2, 98], [50, 0]], 1, keepdims=True),
        lambda a: np.percentile(a, np.arange(101)),
        lambda a: np.nanpercentile(np.sqrt(a), [2, 98]),
        lambda a: np.nanpercentile(a * np.nan, 40),
        lambda a: np.percentile(a.astype("i2"), 25.5, 0),
        lambda a: np.quantile(a.astype("i2"), 1),
        lambda a: np.quantile(a, [], 0),
        lambda a: np.quantile(a[:9], [0, 0.4, 1], 0, method="inverted_cdf", weights=np.arange(9) % 4),
        lambda a: np.nanquantile(np.sqrt(a), 0.4, method="inverted_cdf", weights=abs(a)),
        lambda a: np.median(a.astype("i1")),
        lambda a: np.median(a[:4].astype("f2"), 0),
        lambda a: np.median(a[0] + 1j * a[1]),
        lambda a: np.median(a[0, 0]),
        lambda a: np.median(a[:0], 0),
        lambda a: np.median(a[1:4], 0, out=a[0]),
        lambda a: np.histogram(a),
        lambda a: np.histogram(np.sqrt(a), 7000, (0.5, 2)),
        lambda a: np.histogram(a.round(), [-9, -2, -2, 0, 1, 3]),
        lambda a: np.histogram(a.astype("i1"), 4, density=True),
        lambda a: np.histogram(a, 5, (-1, 1), weights=abs(a)),
        lambda a: np.histogram(a, [-np.inf, 0, 1], weights=a.astype("i4")),
        lambda a: np.histogram(a[:0]),
        lambda a: np.histogram(a * 0),
        lambda a: [np.histogram_bin_edges(a, rule) for rule in ("auto", "fd", "doane", "scott", "rice")],
        lambda a: [np.histogram_bin_edges(a, rule, (-1, 2)) for rule in ("sqrt", "sturges")],
        lambda a: np.histogram2d(a[0], a[1], (3, [-4, 0, 1, 5]), density=True),
        lambda a: np.histogramdd(a[:, :3], 4, [(-3, 3), None, (0, 9)], weights=a[:, 3]),
        lambda a: np.histogramdd(a[0]),
        lambda a: np.bincount(abs(a).astype("u1").ravel(), minlength=30),
        lambda a: np.bincount(abs(a * 1e4).astype(int).ravel()),
        lambda a: np.bincount(a.ravel() > 0, abs(a).ravel()),
        lambda a: np.bincount(a[0, :0].astype(int), minlength=2),
    ],
)
def test_functions(rng, call):
    agrees(call, random_array(rng, (90, 60), "f4"), rtol=1e-6)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_values_on_and_beside_the_edges_fall_as_in_numpy(dtype):
    edges = np.histogram_bin_edges(np.zeros(0, dtype), 97, (-0.3, 1.1))
    host = np.concatenate([edges, np.nextafter(edges, -9), np.nextafter(edges, 9)] * 300)
    agrees(lambda a: np.histogram(a, 97, (-0.3, 1.1)), host)


@pytest.mark.parametrize(
    "call",
    [
        lambda a: np.percentile(a, 101),
        lambda a: np.quantile(a, 0.5, method="bogus"),
        lambda a: np.quantile(a, 0.5, weights=abs(a)),
        lambda a: np.quantile(a, 0.5, method="inverted_cdf", weights=a),
        lambda a: np.median(a, 2),
        lambda a: np.histogram(a, 0),
        lambda a: np.histogram(a, "bogus"),
        lambda a: np.histogram(a, [2, 1]),
        lambda a: np.histogram(np.sqrt(a)),
        lambda a: np.histogram(a, weights=a[0]),
        lambda a: np.histogram2d(a[0], a[1, 1:]),
        lambda a: np.bincount(a[0]),
        lambda a: np.bincount(a[0].astype(int)),
    ],
)
def test_errors(rng, call):
    refuses(call, random_array(rng, (90, 60), "f4"))


def test_an_infinite_neighbour_matters_where_it_does_in_numpy():
    for method in ("linear", "averaged_inverted_cdf"):
        agrees(partial(np.quantile, q=0.5, method=method), np.array([1, 2, np.inf]))
