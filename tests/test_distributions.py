"""Goodness of fit against SciPy's distributions. CLARRAY_SAMPLES sets how many numbers each test draws."""

import os

import numpy as np
import pytest
from scipy import special, stats

import clarray_ext as cx
from tests.support import assert_same, masked_context

N = int(os.environ.get("CLARRAY_SAMPLES", 20000))
LEVEL = 1e-5  # for each of about 150 tests

# By name: SciPy's distribution for NumPy's parameters, and sets of those from ordinary to extreme.
REALS = {
    "gamma": (
        lambda k, s: stats.gamma(k, 0, s),
        [(2.5, 3), (1, 1), (0.3, 1e-9), (1e-3, 1), (900, 1), (1e5, 1e9)],
    ),
    "beta": (stats.beta, [(2, 5), (0.5, 0.5), (1e-3, 1e-3), (1e-200, 3e-200), (0.01, 1e6), (1e7, 3e7)]),
    "chisquare": (stats.chi2, [(3,), (0.02,), (1e5,)]),
    "f": (stats.f, [(3, 7), (0.01, 0.02), (1e6, 1e5)]),
    "standard_t": (stats.t, [(4,), (0.1,), (1e12,)]),
    "noncentral_chisquare": (stats.ncx2, [(3, 2), (1, 5), (0.2, 0.5), (0.5, 900), (50, 1e-9)]),
    "noncentral_f": (stats.ncf, [(3, 20, 3), (0.5, 1, 100)]),
    "gumbel": (stats.gumbel_r, [(1, 2), (0, 1e-200)]),
    "logistic": (stats.logistic, [(1, 2), (0, 1e200)]),
    "rayleigh": (lambda s: stats.rayleigh(0, s), [(2,), (1e-200,)]),
    "weibull": (stats.weibull_min, [(1.5,), (0.02,), (1e6,)]),
    "pareto": (stats.lomax, [(3,), (0.05,), (1e15,)]),
    "power": (stats.powerlaw, [(3,), (0.02,), (1e8,)]),
    "standard_cauchy": (stats.cauchy, [()]),
    "triangular": (
        lambda a, m, b: stats.triang((m - a) / (b - a), a, b - a),
        [(-1, 0, 3), (0, 0, 1), (0, 1e150, 1e150)],
    ),
    "wald": (lambda m, s: stats.invgauss(m / s, 0, s), [(1, 3), (1e9, 1e-3), (1e-2, 1e2)]),
    "vonmises": (lambda mu, k: stats.vonmises(k, mu), [(0, 2), (0, 1e-12), (1, 400), (0, 1e9)]),
}
COUNTS = {
    "poisson": (stats.poisson, [(3,), (1e-3,), (9.99,), (10,), (14.5,), (700.3,), (1e6,)]),
    "binomial": (
        stats.binom,
        [
            (1, 0.5),
            (19, 0.5),
            (20, 0.5),
            (100, 0.1),
            (40, 0.97),
            (5000, 0.71),
            (10**15, 4e-15),
            (10**9, 2e-8),
        ],
    ),
    "negative_binomial": (stats.nbinom, [(5, 0.3), (0.01, 1e-3), (1e6, 0.9999)]),
    "hypergeometric": (
        lambda good, bad, taken: stats.hypergeom(good + bad, good, taken),
        [(15, 20, 12), (1, 1, 1), (900, 2, 850), (3, 10**8, 10**6), (40000, 9000, 3000)],
    ),
    "geometric": (stats.geom, [(0.3,), (0.995,), (1e-12,)]),
    "logseries": (stats.logser, [(0.6,), (0.01,), (0.999,)]),
    "zipf": (stats.zipf, [(2,), (8,), (1.5,)]),
}


def assert_fits(values, cdf, edges):
    """Pearson's test, over the bins between some edges that expect enough values."""
    edges, kept, last = np.unique(edges), [], 0.0
    for edge, share in zip(edges, cdf(edges), strict=True):
        if min(share - last, 1 - share) * len(values) >= 10:
            kept.append((edge, last := share))
    edges, shares = np.array(kept).T
    counts = np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)
    assert not np.isnan(values).any()
    assert stats.chisquare(counts, np.diff([0, *shares, 1]) * len(values)).pvalue > LEVEL


SHARES = special.expit(np.linspace(-12, 12, 97))  # closer together in the tails


def check(name, values, parameters):
    reference = (REALS | COUNTS)[name][0](*parameters)
    assert values.dtype == ("f8" if name in REALS else "i8")
    # The edges come from NumPy's sampler, since some of SciPy's quantile functions take minutes.
    edges = np.nanquantile(
        getattr(np.random.default_rng(0), name)(*parameters, 50000), SHARES, method="lower"
    )
    if name == "beta":
        edges = np.clip(edges, 1e-290, 1 - 1e-12)
    elif name in REALS:
        edges = edges[(abs(edges) > 1e-290) & np.isfinite(edges)]
    elif name in ("zipf", "logseries"):  # their cdf sums every term
        edges = edges[edges < 10000]
    assert_fits(values, reference.cdf, edges)


@pytest.mark.parametrize("name", REALS | COUNTS)
def test_scalar_parameters(name):
    draw = getattr(cx.random.default_rng(1), name)
    for parameters in (REALS | COUNTS)[name][1]:
        check(name, draw(*parameters, N).get(), parameters)


@pytest.mark.parametrize("name", REALS | COUNTS)
def test_array_parameters_through_the_legacy_functions(name):
    """Neighbours have different parameters, so the lanes of one vector take different paths."""
    sets = (REALS | COUNTS)[name][1]
    cx.random.seed(2)
    values = getattr(cx.random, name)(*map(np.array, zip(*sets, strict=True)), size=(N, len(sets))).get()
    for column, parameters in zip(values.T, sets, strict=True):
        check(name, column, parameters)


@pytest.mark.parametrize("shape", [0.2, 1, 7.5, 300, 1e5])
def test_float32_gamma(shape):
    values = cx.random.default_rng(3).standard_gamma(shape, N, "f4").get()
    assert values.dtype == "f4"
    assert_fits(values, stats.gamma(shape).cdf, stats.gamma(shape).ppf(SHARES))


def test_the_largest_parameters_give_normal_numbers_with_random_last_digits():
    rng, n = cx.random.default_rng(4), 2**62
    cases = [
        (rng.poisson(9e18, N) - 9 * 10**18, 3e9),
        (rng.poisson(1e15, N) - 10**15, 1e15**0.5),
        (rng.binomial(n, 0.75, N) - 3 * n // 4, (n * 3 / 16) ** 0.5),
        (rng.gamma(1e18, 1, N) - 1e18, 1e9),
        (rng.vonmises(0, 1e300, N), 1e-150),
    ]
    for values, spread in cases:
        assert_fits(values.get() / spread, stats.norm.cdf, stats.norm.ppf(SHARES))
        if values.dtype == "i8":
            assert stats.chisquare(np.bincount(values.get() % 16)).pvalue > LEVEL


def test_degenerate_parameters():
    rng, nan, most = cx.random.default_rng(5), np.nan, 2**63 - 1
    assert rng.poisson(0, 2).tolist() == [0, 0] and rng.geometric([1, 1e-300]).tolist() == [1, most]
    assert rng.binomial([0, 7, 7, most], [0.5, 0, 1, 1]).tolist() == [0, 0, 7, most]
    assert_same(rng.gamma([0, nan, np.inf]), np.array([0, nan, np.inf]))
    assert_same(rng.vonmises(1, [nan, np.inf]), np.array([nan, 1]))
    assert (rng.weibull(0), rng.logseries(0), rng.zipf(np.inf), rng.negative_binomial(3, 1)) == (0, 1, 1, 0)
    assert rng.hypergeometric([0, 5, 5, 0], [0, 0, 3, 4], [0, 2, 8, 2]).tolist() == [0, 2, 5, 0]
    assert type(rng.poisson()) is int and type(rng.beta(1, 2)) is float
    assert rng.poisson(cx.zeros((0, 3))).shape == (0, 3) and rng.dirichlet([], 2).shape == (2, 0)
    assert rng.dirichlet([0, 1e-320, 0]).tolist() == [0, 1, 0] and rng.multinomial(4, [0.2]).tolist() == [4]


@pytest.mark.parametrize("alpha", [[2, 0.5, 7], [1e-3, 2e-3, 1e-3], [1e6, 1e-2, 3e6]])
def test_dirichlet(alpha):
    values = cx.random.default_rng(6).dirichlet(alpha, N).get()
    np.testing.assert_allclose(values.sum(1), 1, 1e-14)
    for column, own in zip(values.T, alpha, strict=True):
        check("beta", column, (own, sum(alpha) - own))


def test_multinomial():
    n, p = np.array([[9], [10**12]]), np.array([[0.1, 0, 0.2, 0.3, 0.4], [0.5, 0.25, 0.125, 0.125, 0]])
    values = cx.random.default_rng(7).multinomial(n, p, (N // 4, 2, 2)).get()
    assert (values.sum(-1) == n).all() and not values[..., p == 0].any()
    for row, (column, outcome) in ((row, place) for row in (0, 1) for place in np.argwhere(p)):
        check("binomial", values[:, row, column, outcome], (n[row, 0], p[column, outcome]))
    check("binomial", values[:, 0, 0, 0] + values[:, 0, 0, 4], (9, 0.5))


@pytest.mark.parametrize("method", ["svd", "eigh", "cholesky"])
def test_multivariate_normal(method):
    mean, cov = np.array([1, -2, 0]), np.array([[4, 1.9999, 0], [1.9999, 1, 0], [0, 0, 1e-8]])
    values = cx.random.default_rng(8).multivariate_normal(mean, cx.asarray(cov), (N // 2, 2), method=method)
    centred = values.get().reshape(-1, 3) - mean
    assert values.shape == (N // 2, 2, 3)
    assert_fits((centred @ np.linalg.inv(cov) * centred).sum(1), stats.chi2(3).cdf, stats.chi2(3).ppf(SHARES))
    assert_fits(centred[:, 0] / 2, stats.norm.cdf, stats.norm.ppf(SHARES))


def test_a_covariance_may_be_singular_but_not_negative():
    x, y = cx.random.multivariate_normal([0, 0], [[1, 1], [1, 1]]).tolist()
    assert x == pytest.approx(y, abs=1e-7)
    with pytest.warns(RuntimeWarning, match="semidefinite") as caught:
        cx.random.multivariate_normal([0, 0], [[1, 2], [2, 1]])
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((name, (-1,)) for name in "poisson gamma standard_gamma weibull rayleigh logseries".split()),
        *((name, (0,)) for name in "chisquare standard_t pareto power geometric zipf".split()),
        *((name, (1, -1)) for name in "beta f gamma gumbel logistic wald vonmises binomial".split()),
        ("poisson", (np.nan,)),
        ("poisson", (1e19,)),
        ("hypergeometric", (1, 2, 4)),
        ("binomial", (-1, 0.5)),
        ("binomial", (1, np.nan)),
        ("negative_binomial", (1, 0)),
        ("negative_binomial", (1e9, 1e-12)),
        ("noncentral_chisquare", (1, -1)),
        ("noncentral_f", (1, 0, 1)),
        ("triangular", (0, 2, 1)),
        ("triangular", (1, 1, 1)),
    ],
)
def test_bad_parameters(name, arguments):
    with pytest.raises(ValueError) as expected:
        getattr(np.random.default_rng(0), name)(*arguments)
    for given in (arguments, [cx.asarray([value] * 2) for value in arguments]):
        with pytest.raises(ValueError, match=str(expected.value).split()[0]):
            getattr(cx.random.default_rng(0), name)(*given)


@pytest.mark.parametrize(
    "call",
    [
        lambda rng: rng.poisson([1, 2], 3),
        lambda rng: rng.poisson([1j]),
        lambda rng: rng.binomial(np.array([1.5]), 0.5),
        lambda rng: rng.standard_gamma(1, dtype="f2"),
        lambda rng: rng.dirichlet([1, -1]),
        lambda rng: rng.multinomial(3, [0.7, 0.7, 0]),
        lambda rng: rng.multinomial(-3, [0.5, 0.5]),
        lambda rng: rng.multivariate_normal([0, 0], np.eye(3)),
        lambda rng: rng.multivariate_normal([0], [[-1]], check_valid="raise"),
    ],
)
def test_other_errors_are_numpys(call):
    with pytest.raises(Exception) as expected:
        call(np.random.default_rng(0))
    with pytest.raises(expected.type):
        call(cx.random.default_rng(0))


def test_later_draws_keep_the_values_that_they_had_after_a_fallback():
    def after(call):
        rng = cx.random.default_rng(9)
        with cx.options(fallback="ignore"):
            call(rng)
        return rng.integers(2**40, size=3).tolist()

    expected = after(lambda rng: rng.multivariate_hypergeometric([5, 6], 3))
    assert after(lambda rng: rng.beta([1, 2], 3)) == expected
    assert after(lambda rng: rng.multinomial(3, [1.0])) == expected
    with masked_context(float64=False):
        assert after(lambda rng: rng.poisson(3, 2)) == expected


def test_values_depend_on_neither_size_nor_neighbours_nor_fusion():
    def draw(lam):
        return cx.random.default_rng(10).poisson(lam)

    lam = np.linspace(0, 40, 1001)
    whole = draw(lam).get()
    assert_same(draw(lam[:17]), whole[:17])
    assert_same(draw(np.where(np.arange(1001) % 2, 1e6, lam))[::2] + 1, whole[::2] + 1)


def test_draws_fuse_and_are_independent():
    rng = cx.random.default_rng(11)
    with cx.profile() as p:
        product = ((rng.gamma(3, 1, N) - 3) * (rng.poisson(30, N) - 30)).mean().item()
    assert sum("gamma" in kernel.name for kernel in p.kernels) == 1 and len(p.kernels) <= 2
    assert abs(product) < 5 * (90 / N) ** 0.5


def test_under_jit():
    def noisy(rng, image, gain):
        return (
            rng.poisson(image * gain) + rng.normal(0, image) + rng.beta(gain, 2, 4) + rng.uniform(0, gain, 4)
        )

    calls, image, one, other = [], cx.arange(4.0), cx.random.default_rng(12), cx.random.default_rng(12)
    jitted = cx.jit(lambda *args: calls.append(1) or noisy(one, *args))
    for gain in (2.0, 30.0, 5.0):
        assert_same(jitted(image, gain), noisy(other, image, gain).get())
    assert len(calls) == 1
    with pytest.raises(ValueError, match="lam < 0"):
        jitted(-image, 2.0)
