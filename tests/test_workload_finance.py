"""Option pricing and a heat stencil, written for NumPy, wholly on the device."""

import numpy as np
import pytest
from scipy.special import ndtr

import clarray_ext as cx
from tests.support import assert_same


@pytest.fixture(autouse=True)
def _no_fallback():
    with cx.options(fallback="raise"):
        yield


def polynomial_cdf(d):
    k = 1 / (1 + 0.2316419 * np.abs(d))
    series = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))))
    tail = 0.3989422804014327 * np.exp(-0.5 * d**2) * series
    return np.where(d > 0, 1 - tail, tail)


def black_scholes(cdf, price, strike, years, rate=0.02, volatility=0.3):
    spread = volatility * np.sqrt(years)
    d1 = (np.log(price / strike) + (rate + 0.5 * volatility**2) * years) / spread
    above, below, discounted = cdf(d1), cdf(d1 - spread), strike * np.exp(-rate * years)
    return np.maximum(price * above - discounted * below, 0), discounted * (1 - below) - price * (1 - above)


@pytest.mark.parametrize("cdf", [polynomial_cdf, ndtr])
def test_black_scholes(cdf):
    rng = cx.random.default_rng(0)
    inputs = [
        (low + span * rng.random(100_000, "f4")).wait() for low, span in ((5, 25), (1, 99), (0.25, 9.75))
    ]
    with cx.profile() as p:
        results = [result.wait() for result in black_scholes(cdf, *inputs)]
    assert len(p.kernels) <= 2 and not p.transfers
    for result, expected in zip(results, black_scholes(cdf, *map(np.asarray, inputs)), strict=True):
        np.testing.assert_allclose(result, expected, atol=1e-4, strict=True)
        assert float(result.mean()) == pytest.approx(expected.mean(), rel=1e-5)


def heat(xp, side):
    u = xp.zeros_like(xp.empty((side, side), "f4"))
    u[0] = xp.linspace(0, 100, side, dtype="f4")
    for step in range(500):
        checking = step % 50 == 49
        before = u.copy() if checking else None
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        if checking and bool(xp.abs(u - before).max() < 1e-4):
            break
    return u


def test_heat_stencil():
    with cx.profile() as p:
        result = heat(cx, 150).wait()
    assert len(p.compiles) <= 10 and len(p.transfers) <= 10
    assert_same(result, heat(np, 150))
