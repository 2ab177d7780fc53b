"""`cx.scipy.linalg` against SciPy."""

import numpy as np
import pytest
import scipy.linalg
from numpy.linalg import LinAlgError

import clarray_ext as cx
from tests.linalg.residuals import adjoint, noise

ours = cx.scipy.linalg


@pytest.fixture(autouse=True)
def on_the_device():
    with cx.options(fallback="raise"):
        yield


def assert_close(actual, expected):
    np.testing.assert_allclose(actual.get(), expected, 1e-8, 1e-10, strict=True)


@pytest.mark.parametrize(("side", "dtype"), [(5, "c16"), (300, "f8")])
@pytest.mark.parametrize(("trans", "lower", "unit"), [(0, 0, 0), (0, 1, 1), ("T", 1, 0), (2, 0, 0)])
def test_solve_triangular(rng, side, dtype, trans, lower, unit):
    a, b = noise(rng, (side, side), dtype) / side + 2 * np.eye(side), noise(rng, (side, 5), dtype)
    given = cx.asarray(b)
    assert_close(
        ours.solve_triangular(a, given, trans, lower, unit, overwrite_b=True),
        scipy.linalg.solve_triangular(a, b, trans, lower, unit),
    )
    np.testing.assert_array_equal(given.get(), b)


@pytest.mark.parametrize(("side", "dtype"), [(5, "c16"), (70, "f8")])
@pytest.mark.parametrize("lower", [False, True])
def test_cholesky(rng, side, dtype, lower):
    a, b = noise(rng, (side, side), dtype), noise(rng, side, dtype)
    a = a @ adjoint(a) + np.eye(side)
    factored = ours.cho_factor(a, lower)
    assert_close(factored[0], scipy.linalg.cholesky(a, lower))
    for given in factored, scipy.linalg.cho_factor(a, lower):
        assert_close(ours.cho_solve(given, b), np.linalg.solve(a, b))


@pytest.mark.parametrize("shape", [(3, 3), (7, 20), (20, 7), (70, 70), (40, 100), (600, 21), (2100, 21)])
def test_lu_factor_has_lapacks_pivots(rng, shape):
    a = noise(rng, shape, "f8")
    for actual, expected in zip(ours.lu_factor(a), scipy.linalg.lu_factor(a), strict=True):
        assert_close(actual, expected)


@pytest.mark.parametrize("trans", [0, 1, 2])
def test_lu_solve_on_a_stack(rng, trans):
    a, b = noise(rng, (2, 5, 5), "c16"), noise(rng, (5, 4), "c16")
    expected = np.linalg.solve([a, a.mT, adjoint(a)][trans], b)
    assert_close(ours.lu_solve(ours.lu_factor(a), b, trans), expected)


@pytest.mark.parametrize("side", [3, 70])
def test_failures_name_the_place(side):
    a = np.diag(np.arange(side) != 1) * 1.0
    with pytest.raises(LinAlgError, match="at diagonal 1"):
        ours.solve_triangular(a, np.ones(side))
    with pytest.raises(LinAlgError, match="2-th leading minor"):
        ours.cho_factor(a)
    with pytest.warns(scipy.linalg.LinAlgWarning, match="number 2 is exactly zero"):
        assert_close(ours.lu_factor(a)[0], a)


def test_bad_input():
    a, b = np.eye(3), np.ones(3)
    for call, complaint in [
        (lambda: ours.lu_factor(a * np.nan), "infs or NaNs"),
        (lambda: ours.cho_solve((a, True), b * np.inf), "infs or NaNs"),
        (lambda: ours.cho_factor(a[:2]), "square"),
        (lambda: ours.solve_triangular(a, b[:2]), "incompatible"),
        (lambda: ours.solve_triangular(a, b, trans=3), "trans"),
        (lambda: ours.lu_solve((a, [0, 1, 3]), b), "not a row"),
        (lambda: ours.lu_solve((a, [0, 1]), b), "3 integers"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            call()


def test_under_jit(rng):
    @cx.jit
    def both(a, b):
        return ours.lu_solve(ours.lu_factor(a), b), ours.cho_solve(ours.cho_factor(a), b)

    for _ in range(2):
        a, b = noise(rng, (5, 5), "f8"), noise(rng, 5, "f8")
        for x in both(cx.asarray(a @ a.T), cx.asarray(b)):
            assert_close(x, np.linalg.solve(a @ a.T, b))


def test_other_names_fall_back_visibly():
    with pytest.raises(TypeError, match=r"scipy\.linalg\.expm"):
        ours.expm(cx.eye(2))
