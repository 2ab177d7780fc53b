"""Each decomposition satisfies its definition about as well as LAPACK's does, in the same precision."""

import numpy as np
import pytest
import scipy.linalg

import clarray_ext as cx
from tests.linalg.residuals import (
    KINDS,
    adjoint,
    assert_near_lapack,
    matrices,
    noise,
    of_orthonormality,
    of_product,
    of_solution,
)

# In registers, one kernel, and blocked. Each dtype is another build, so they take turns.
SMALL = [(1, "f8"), (3, "f4"), (4, "c16"), (6, "f8"), (13, "f4"), (32, "c8"), (64, "f8")]
SQUARE = [*SMALL, (65, "c8"), (161, "f8")]
OBLONG = [(4, 2, "f4"), (2, 3, "f8"), (40, 7, "c8"), (9, 33, "f4"), (40, 70, "f8"), (4500, 19, "f8")]


@pytest.fixture(autouse=True)
def on_the_device():
    with cx.options(fallback="raise"):
        yield


def for_each(function, a, **keywords):
    return [np.array(parts) for parts in zip(*(function(x, **keywords) for x in a), strict=True)]


@pytest.mark.parametrize(("side", "dtype"), SQUARE)
def test_solve_and_inv(rng, side, dtype):
    a, b = matrices(rng, side, side, dtype, KINDS[:3]), noise(rng, (3, side, 2), dtype)
    identity = np.eye(side, dtype=dtype)
    for x, sides in (cx.linalg.solve(a, b), b), (cx.linalg.inv(a), [identity] * 3):
        lapacks = [scipy.linalg.lu_solve(scipy.linalg.lu_factor(m), s) for m, s in zip(a, sides, strict=True)]
        assert x.dtype == dtype
        assert_near_lapack(of_solution(a, x, sides), of_solution(a, lapacks, sides), dtype)


@pytest.mark.parametrize(("side", "dtype"), SQUARE)
def test_cholesky(rng, side, dtype):
    a = matrices(rng, side, side, dtype, KINDS[:3], definite=True)
    ours = cx.linalg.cholesky(a + np.triu(np.full_like(a, np.nan), 1)).get()
    lapacks = np.array([scipy.linalg.cholesky(matrix, lower=True) for matrix in a])
    assert ours.dtype == dtype and not np.triu(ours, 1).any()
    assert_near_lapack(of_product(a, ours, adjoint(ours)), of_product(a, lapacks, adjoint(lapacks)), dtype)


@pytest.mark.parametrize(("rows", "columns", "dtype"), [*((n, n, t) for n, t in SQUARE), *OBLONG])
def test_qr(rng, rows, columns, dtype):
    a = matrices(rng, rows, columns, dtype)
    q, r = map(cx.asnumpy, cx.linalg.qr(a))
    lapacks = for_each(scipy.linalg.qr, a, mode="economic")
    np.testing.assert_allclose(r[0], lapacks[1][0], atol=1e-4, strict=True)  # with the same signs
    assert_near_lapack(of_product(a, q, r), of_product(a, *lapacks), dtype)
    assert_near_lapack(of_orthonormality(q), of_orthonormality(lapacks[0]), dtype)


@pytest.mark.parametrize(("rows", "columns", "dtype"), [*((n, n, t) for n, t in SMALL), *OBLONG])
def test_svd(rng, rows, columns, dtype):
    a = matrices(rng, rows, columns, dtype)
    u, s, vh = map(cx.asnumpy, cx.linalg.svd(a, full_matrices=False))
    lapacks = for_each(scipy.linalg.svd, a, full_matrices=False)
    np.testing.assert_allclose(s, lapacks[1], atol=40 * np.finfo(dtype).eps, strict=True)
    assert_near_lapack(of_product(a, u, s, vh), of_product(a, *lapacks), dtype)
    assert_near_lapack(of_orthonormality(u), of_orthonormality(lapacks[0]), dtype)
    assert_near_lapack(of_orthonormality(vh.mT), of_orthonormality(lapacks[2].mT), dtype)


@pytest.mark.parametrize(("side", "dtype"), SMALL)
def test_eigh(rng, side, dtype):
    indefinite = matrices(rng, side, side, dtype, KINDS[:1])
    a = np.concatenate([indefinite, matrices(rng, side, side, dtype, definite=True)])
    a = a + adjoint(a)
    w, v = map(cx.asnumpy, cx.linalg.eigh(np.tril(a)))
    values, vectors = for_each(scipy.linalg.eigh, a, driver="evd")
    np.testing.assert_allclose(w, values, atol=80 * np.finfo(dtype).eps, strict=True)
    assert_near_lapack(
        of_product(a, v, w, adjoint(v)), of_product(a, vectors, values, adjoint(vectors)), dtype
    )
    assert_near_lapack(of_orthonormality(v), of_orthonormality(vectors), dtype)


@pytest.mark.parametrize(("rows", "columns"), [(20, 7), (7, 20), (300, 70)])
@pytest.mark.parametrize("kind", KINDS)
def test_lstsq(rng, rows, columns, kind):
    (a,) = matrices(rng, rows, columns, "f8", [kind])
    b = a @ noise(rng, (columns, 2), "f8")
    ours, lapacks = cx.linalg.lstsq(a, b, 1e-11), np.linalg.lstsq(a, b, 1e-11)
    assert ours[2] == lapacks[2] and ours[1].shape == lapacks[1].shape
    assert_near_lapack(of_solution(a, ours[0], b), of_solution(a, lapacks[0], b), "f8")
    np.testing.assert_allclose(ours[0].get(), lapacks[0], atol=1e-4)
