import numpy as np
import pytest

import clarray_ext as cx
from tests.routines.calls import check, check_error, compare
from tests.support import assert_same, masked_context, random_array


def matrices(rng, *shapes, dtype="f4"):
    return [random_array(rng, shape, dtype) for shape in shapes]


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8", "f2", "f4", "f8", "c8"])
def test_every_kind_of_dtype(rng, dtype):
    a, b, v = matrices(rng, (19, 37), (37, 21), 37, dtype=dtype)
    rtol = {"f2": 1e-3, "f8": 1e-14}.get(dtype, 1e-6)
    check(np.matmul, a, b, rtol=rtol)
    check(np.matmul, a, v, rtol=rtol)


@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_several_tiles_in_every_order(rng, orders):
    a, b = (np.asarray(x, order=o) for x, o in zip(matrices(rng, (261, 83), (83, 135)), orders, strict=True))
    assert check(np.matmul, a, b, rtol=1e-6).flags.c_contiguous


@pytest.mark.parametrize(
    "shapes",
    [
        ((256, 64), (64, 256)),
        ((3, 700), (700, 300)),
        ((300, 3), (3, 7)),
        ((9, 3001), (3001, 9)),
        ((5, 9, 11), (5, 11, 13)),
        ((5, 9, 11), (11, 13)),
        ((9, 11), (5, 11, 13)),
        ((2, 1, 9, 11), (3, 11, 13)),
        ((50, 3, 3), (50, 3, 3)),
        ((11,), (5, 11, 13)),
        ((11,), (11,)),
        ((9, 1), (1, 9)),
        ((9, 0), (0, 9)),
        ((0, 4), (4, 9)),
    ],
)
def test_shapes(rng, shapes):
    check(np.matmul, *matrices(rng, *shapes), rtol=2e-6)


def test_random_sizes_are_exact_on_integers(rng):
    for _ in range(25):
        m, k, n = rng.integers(17, 32), rng.integers(2, 600), rng.integers(17, 32)
        check(np.matmul, *matrices(rng, (m, k), (k, n), dtype="i4"))


def test_large_tiles_on_a_small_device(rng):
    with masked_context(compute_units=1):
        check(np.matmul, *matrices(rng, (131, 70), (70, 140)), rtol=1e-6)
        check(np.matmul, *matrices(rng, (131, 70), (70, 140), dtype="f8"), rtol=1e-14)


def test_padding_never_meets_an_infinity(rng):
    a, b = matrices(rng, (19, 37), (37, 21))
    a[3, -1], b[-1, 5] = np.inf, -np.inf
    check(np.matmul, a, b, rtol=1e-6)


def test_views_and_pending_work_are_absorbed_and_change_no_bit(rng):
    a, b = matrices(rng, (40, 75), (21, 37))
    x, y = cx.asarray(a), cx.asarray(b)
    with cx.profile() as p:
        fused = ((x[::-2, 1::2] * 2) @ (y + 1).T).wait()
    assert len(p.kernels) == 1
    compare(fused, (a[::-2, 1::2] * 2) @ (b + 1).T, 1e-6)
    compare(fused, ((x[::-2, 1::2] * 2).wait() @ (y + 1).wait().T).get())


@pytest.mark.parametrize("rows", [1, 4, 700])
def test_a_dequantized_operand_is_never_stored(rng, rows):
    codes, (x, scales) = random_array(rng, (512, 1024), "i1"), matrices(rng, (rows, 1024), (512, 1))
    on_device = [cx.asarray(host) for host in (x, codes, scales)]
    with cx.profile() as p:
        result = (on_device[0] @ (on_device[1].astype("f4") * on_device[2]).T).wait()
    assert not any(kernel.name.startswith("map") for kernel in p.kernels)
    compare(result, x @ (codes * scales).T, 1e-5)


def test_mixed_dtypes_out_and_in_place(rng):
    a, b, square = matrices(rng, (19, 37), (37, 21), (37, 37))
    check(np.matmul, random_array(rng, (19, 37), "u1"), b, rtol=1e-6)
    check(np.matmul, a, b, dtype="f8", rtol=1e-14)
    check(np.matmul, a, b, out=np.empty((2, 19, 21), "f8"), rtol=1e-6)
    x = cx.asarray(a)
    x @= square
    compare(x, a @ square, 1e-6)
    compare(a @ cx.asarray(b), a @ b, 1e-6)


def test_the_relatives_of_matmul(rng):
    a, b, t, u, v = matrices(rng, (9, 11), (11, 13), (5, 9, 11), (4, 11, 9), 11)
    z, w = matrices(rng, (4, 11), 11, dtype="c8")
    for function, *args in [
        (np.dot, a, b),
        (np.dot, t, u),
        (np.dot, v, v),
        (np.dot, a, 2.0),
        (np.inner, t, a),
        (np.vdot, z, z.T),
        (np.outer, a, v),
        (np.linalg.outer, v, v),
        (np.tensordot, t, a),
        (np.tensordot, t, u, ([1, 2], [2, 1])),
        (np.tensordot, a, v, 0),
        (np.vecdot, z, w),
        (np.matvec, t, v),
        (np.vecmat, v, u),
        (np.kron, a, v),
        (np.cross, t[..., :3], v[:3]),
        (np.linalg.cross, a[:, :3], a[:, 3:6]),
        (np.linalg.multi_dot, [v, b, b.T, a.T, a, v]),
        (np.linalg.matrix_power, t[..., :9], 5),
        (np.linalg.matrix_power, t[..., :9], 0),
    ]:
        check(function, *args, rtol=1e-5)
    check(np.vecdot, a, a, axis=0, keepdims=True, rtol=1e-6)


def test_errors(rng):
    a, v = matrices(rng, (3, 4), 3)
    check_error(np.matmul, a, a)
    check_error(np.matmul, a, 2)
    check_error(np.matmul, a, v[:1])
    check_error(np.matmul, np.ones((2, 3, 3)), np.ones((3, 3, 3)))
    check_error(np.matmul, a, a.T, out=np.empty((3, 3), "i4"))
    check_error(np.matmul, v[None], a, out=np.empty((3, 4), "f4"))
    check_error(np.dot, a, v)
    check_error(np.dot, v, a, np.empty(4))
    check_error(np.tensordot, a, a.T)
    check_error(np.vdot, a, v)
    check_error(np.cross, a, a)
    check_error(np.linalg.matrix_power, a, 2)


@pytest.mark.parametrize("dtype", ["?", "u1", "f2", "f4", "c8"])
def test_many_points_through_a_small_matrix(dtype, rng):
    points, matrix = rng.integers(0, 9, (2, 3001, 3)).astype(dtype), rng.integers(0, 9, (3, 4)).astype(dtype)
    for product in (lambda p, m: p.reshape(-1, 3) @ m, lambda p, m: m.T @ p.reshape(-1, 3).T, np.dot):
        result = product(cx.asarray(points), cx.asarray(matrix))
        assert_same(result, product(points, matrix))
        assert result.flags.c_contiguous
