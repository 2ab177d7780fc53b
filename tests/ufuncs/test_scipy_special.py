import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy
from scipy import special

import clarray_ext as cx
from clarray_ext.scipy import special as ours
from clarray_ext.ufuncs.special import SPECIAL
from tests.support import REALS, assert_same, assert_ulps, edge_pairs

EDGES = [0, -0.0, 1, -1, 2, -2, 0.5, 1e-30, -1e-30, 1e4, -1e4, np.inf, -np.inf, np.nan]


def values(rng, dtype, low, high):
    """Evenly over a range, and at every scale within it."""
    tiny = np.log(np.finfo(dtype).tiny) + 5
    scales = np.exp(rng.uniform(tiny, np.log(high), 600)), high * np.exp(rng.uniform(-30, 0, 600))
    return np.concatenate([rng.uniform(low, high, 1500), *scales, high - scales[1], EDGES]).astype(dtype)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("gamma", -30, 34),
        ("gamma", -170, 172),
        ("digamma", 0, 40),
        ("erfinv", -1, 1),
        ("erfcinv", 0, 2),
        ("ndtri", 0, 1),
        ("i0", -91, 91),
        ("i1", -91, 91),
        ("i0e", -30, 30),
        ("i1e", -30, 30),
        ("entr", -1, 9),
    ],
)
def test_relative_error(rng, name, low, high, dtype):
    x = values(rng, dtype, low, high)
    expected = getattr(special, name)(x.astype("f8")).astype(dtype)
    assert_ulps(getattr(ours, name)(x), expected, 24)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_error_where_functions_cross_zero(rng, dtype):
    x, eps = values(rng, dtype, -60, 60), np.finfo(dtype).eps
    for order, function in enumerate((ours.j0, ours.j1)):
        expected = special.jv(order, x.astype("f8"))
        np.testing.assert_allclose(function(x).get(), expected, 8 * eps, 4 * eps)
    near = np.round(-abs(x) * 64) / 64  # SciPy's own reflection rounds other arguments
    np.testing.assert_allclose(ours.psi(near).get(), special.psi(near.astype("f8")), 16 * eps, 32 * eps)


def test_exact_values():
    assert ours.gamma(np.arange(1, 19)).tolist() == np.cumprod([1, *range(1, 18)]).tolist()
    assert [f(0.0).item() for f in (ours.j0, ours.j1, ours.i0, ours.i1, ours.erfinv)] == [1, 0, 1, 0, 0]


@pytest.mark.parametrize("name", ["rel_entr", "xlog1py"])
def test_two_operands(rng, name):
    x, y = edge_pairs(rng, "f4")
    assert_ulps(getattr(ours, name)(x, y), getattr(special, name)(x.astype("f8"), y).astype("f4"), 8)


@pytest.mark.parametrize("name", SPECIAL)
def test_scipys_own_ufuncs_run_on_the_device_with_the_same_dtypes(name):
    """What small integers give changes between SciPy's versions."""
    theirs, mine = getattr(special, name), getattr(ours, name)
    assert (mine.nin, mine.nout) == (theirs.nin, theirs.nout)
    with cx.options(fallback="raise"):
        for dtype in REALS if scipy.__version__.startswith("1.17") else ("i4", "i8", "f4", "f8"):
            x = cx.ones(0, dtype)
            assert mine(*[x] * mine.nin).dtype == theirs(*[x] * mine.nin).dtype, dtype


def test_ufunc_keywords_fusion_and_jit():
    x, out = cx.asarray(np.linspace(0.1, 0.9, 9)), cx.zeros(9, "f4")
    assert ours.ndtri(x, out=out, where=x > 0.55) is out
    assert_ulps(out, np.where(x.get() > 0.55, special.ndtri(x.get()), 0).astype("f4"))
    assert ours.j0(x, dtype="f4").dtype == "f4" and pickle.loads(pickle.dumps(ours.i0)) is ours.i0
    with pytest.raises(TypeError, match="cast"):
        ours.j0(x, out=cx.zeros(9, int))

    def formula(x, module=ours):
        return module.j0(x) + module.i1(x.astype("f4")) * module.digamma(x)

    with cx.profile() as p:
        result = formula(x).get()
    assert len(p.kernels) == 1
    assert_same(formula(x, special), result)
    assert_same(cx.jit(formula)(x), result)


def test_the_rest_runs_on_the_host():
    z = np.array([1 + 1j])
    with cx.options(fallback="ignore"), cx.profile() as p:
        assert_same(ours.gamma(cx.asarray(z)), special.gamma(z))
        assert_same(ours.y0(cx.ones(2)), special.y0(np.ones(2)))
        assert_same(ours.logsumexp(cx.asarray(z)), special.logsumexp(z))
    assert len(p.fallbacks) == 3


def test_they_need_no_scipy():
    code = (
        "import sys; sys.modules['scipy'] = None; from clarray_ext.scipy.special import erf, logsumexp;"
        "assert erf(0.0) == 0 and logsumexp([2.0]) == 2"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def assert_close(actual, expected, rtol=1e-5):
    np.testing.assert_allclose(actual.get(), expected, rtol, strict=True)


@pytest.mark.parametrize("axis", [None, -1, (0, 2)])
def test_normalising(rng, axis):
    x = (rng.standard_normal((3, 5, 40)) * 9 + 900).astype("f4")
    x[0, 0, 0] = -np.inf
    assert_close(ours.softmax(x, axis), special.softmax(x, axis))
    np.testing.assert_allclose(ours.log_softmax(x, axis).get(), special.log_softmax(x, axis), 1e-5, 1e-6)
    assert_close(
        ours.logsumexp(x, axis, keepdims=axis == -1), special.logsumexp(x, axis, keepdims=axis == -1)
    )


def test_rows_take_one_kernel(context):
    if context.device.max_group_size < 256:
        pytest.skip("such a device has no room for long rows")
    x = cx.ones((600, 512), "f4").wait()
    for function in ours.softmax, ours.log_softmax, ours.logsumexp:
        with cx.profile() as p:
            function(x, 1).wait()
        assert len(p.kernels) == 1, function


def test_logsumexp_at_the_edges():
    inf = np.inf
    a = np.array([[0, -40], [-inf, -inf], [inf, 1], [inf, inf], [np.nan, 0], [3, 3], [-inf, 2], [1, 2]])
    assert_close(ours.logsumexp(a, 1), special.logsumexp(a, 1), 1e-14)
    for b in ([2.0, 0.5], [1, -1], [0, 1], -1.0):
        finite = a[[0, 1, 5, 6, 7]]
        assert_close(ours.logsumexp(finite, 1, b), special.logsumexp(finite, 1, b), 1e-14)
        pairs = zip(*(m.logsumexp(finite, 1, b, return_sign=True) for m in (ours, special)), strict=True)
        for actual, expected in pairs:
            assert_close(actual, expected, 1e-14)
    for given in (np.zeros((2, 0)), np.arange(6, dtype="u1").reshape(2, 3), np.ones((2, 3), "f2"), 4.0):
        assert_close(ours.logsumexp(given, -1), special.logsumexp(given, -1), 1e-3)
