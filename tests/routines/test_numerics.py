"""Norms, triangles, grids, polynomials and the elementwise functions that are no ufuncs."""

import numpy as np
import pytest

import clarray_ext as cx
from tests.routines.calls import check, check_error, compare
from tests.support import edge_values, random_array


@pytest.fixture
def a(rng):
    return random_array(rng, (5, 7), "f4")


def test_norms(rng, a):
    for order in (None, 0, 1, 3, np.inf, -np.inf):
        check(np.linalg.norm, a, order, 1, rtol=1e-6)
    for order in (None, "fro", 1, -1, np.inf):
        check(np.linalg.norm, a, order, rtol=1e-6)
    check(np.linalg.norm, random_array(rng, 9, "c8"), rtol=1e-6)
    check(np.linalg.norm, np.arange(9), rtol=1e-14)
    check(np.linalg.vector_norm, a, keepdims=True, rtol=1e-6)
    check(np.linalg.matrix_norm, a[None], ord=1, keepdims=True, rtol=1e-6)
    check_error(np.linalg.norm, a[0], "fro")
    check_error(np.linalg.norm, a, 3)
    check_error(np.linalg.norm, a[None], 1)


def test_diagonals_and_triangles(a):
    for k in (-2, 0, 9):
        for function in (np.tril, np.triu, np.diag, np.diagflat):
            check(function, a, k)
            check(function, a[0], k)
        check(np.trace, a, k, rtol=1e-6)
        check(np.tril_indices_from, a, k)
        check(np.triu_indices_from, a, k)
    check(np.linalg.trace, a[None], rtol=1e-6)
    check(np.diag_indices_from, a[:, :5])
    check(np.vander, a[0], rtol=1e-14)
    check(np.vander, np.arange(4), 3, True)
    check_error(np.diag, a[None])
    check_error(np.diag_indices_from, a)


@pytest.mark.parametrize("dtype", ["i4", "f2", "f4", "f8", "c8"])
def test_round(rng, dtype):
    values = (random_array(rng, 200, "c16" if dtype == "c8" else "f8") * 100).astype(dtype)
    for decimals in (0, 1, -1):
        check(np.round, values, decimals)


def test_elementwise(rng, a):
    edges = edge_values("f4")
    check(np.around, edges, 12)
    check(np.fix, edges)
    check(np.nan_to_num, edges)
    check(np.nan_to_num, edge_values("c8"), nan=1, posinf=2, neginf=3)
    check(np.sinc, np.append(a, np.float32(0)), rtol=1e-6)
    check(np.angle, random_array(rng, 9, "c8"), True, rtol=1e-6)
    check(np.angle, a, rtol=1e-6)
    check(np.real_if_close, a + 1e-9j)
    check(np.real_if_close, a + 1j)
    check(np.imag, a + 1j)
    x = cx.asarray(edges)
    assert np.nan_to_num(x, copy=False) is x
    compare(x, np.nan_to_num(edges))


def test_polynomials(a):
    p, q = a[0], a[1, :3]
    check(np.polyval, p, a)
    check(np.polyval, [1, 2, 3], a)
    check(np.polyadd, p, q)
    check(np.polysub, q, p)
    check(np.polymul, p, np.append(np.float32(0), q), rtol=1e-6)
    check(np.polyder, p, 2)
    check(np.polyint, p, 2, [1, 2])


def test_grids(a):
    for options in ({}, {"indexing": "ij"}, {"sparse": True}, {"copy": False}):
        check(np.meshgrid, a[0], a[:, 0], np.arange(2), **options)
    check(np.logspace, np.array(0.5), 3, 7, base=2, rtol=1e-14)
    check(np.logspace, 0, 3, 4, base=np.array([2, 3]), rtol=1e-14)
    check(np.geomspace, np.array([-1, 2]), np.array([-1000, 64]), 5, axis=1, rtol=1e-14)
    check(np.linspace, a[0], 9, 4, rtol=1e-6)
    check_error(np.geomspace, np.array(0), 1)


def test_copies_and_likes(a):
    for function in (np.copy, np.zeros_like, np.ones_like):
        assert check(function, a.T).flags.f_contiguous
    check(np.full_like, a, 3, "i2", shape=(2, 3))
    check(np.astype, a, "f8")
    check(lambda b: np.copyto(b, 1, where=b > 0) or b, a.copy())
    for function in (np.amin, np.amax, np.permute_dims):
        check(function, a)
    assert np.empty_like(cx.asarray(a)).shape == a.shape


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_bits(rng, axis):
    octets = random_array(rng, (3, 19), "u1")
    check(np.packbits, octets & 6, axis)
    check(np.unpackbits, octets, axis, None, "little")
    check(np.unpackbits, octets, axis, -3)
    check(np.unpackbits, octets, axis, 500)
    check_error(np.packbits, octets * 1.0, axis)


def test_functions_of_functions(a):
    check(np.apply_along_axis, lambda line, k: np.outer(line, line[:k]), 0, a, 2)
    check(np.apply_along_axis, np.max, 1, a)
    check(np.apply_over_axes, np.max, a[None], [1, -1])
    check(np.piecewise, a, [a < -1, a > 1], [np.negative, 5, lambda x: x * 2])
    check(np.piecewise, a[0], a[0] < 0, [1])
    check_error(np.piecewise, a, [a < 0], [1, 2, 3])


def test_complex_magnitudes_under_a_narrow_reduction(rng):
    check(lambda z: abs(z).sum(0), random_array(rng, (2, 3), "c8"), rtol=1e-6)
