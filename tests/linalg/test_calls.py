"""NumPy's calling rules, errors and special values, and what stands on the decompositions."""

import numpy as np
import pytest
from numpy.linalg import LinAlgError

import clarray_ext as cx
from tests.linalg.residuals import adjoint, noise
from tests.routines.agreement import agrees
from tests.support import masked_context

LARGE = 70  # rows, beyond what one kernel takes


@pytest.fixture(autouse=True)
def on_the_device():
    with cx.options(fallback="raise"):
        yield


def close(call, *arrays):
    agrees(call, *arrays, rtol=1e-8, atol=1e-10)


def definite(rng, shape, dtype="f8"):
    a = noise(rng, shape, dtype)
    return a @ adjoint(a) + np.eye(shape[-1], dtype=dtype)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((3, 3), (3,)),
        ((300, 3, 3), (3,)),
        ((3, 3), (3, 100)),
        ((2, 1, 9, 9), (3, 9, 2)),
        ((9, 9), (2, 9, 70)),
        ((LARGE, LARGE), (LARGE,)),
        ((300, 300), (2, 300, 5)),
    ],
)
def test_solve_broadcasts(rng, a, b):
    close(np.linalg.solve, noise(rng, a, "f8"), noise(rng, b, "f8"))


@pytest.mark.parametrize("shape", [(3, 3), (5, 20, 20), (LARGE, LARGE)])
def test_determinants(rng, shape):
    for dtype in "f8", "c16":
        close(lambda a: (np.linalg.det(a), *np.linalg.slogdet(a)), noise(rng, shape, dtype))
    singular = noise(rng, shape, "f8")
    singular[..., 1] = 0
    close(lambda a: (np.linalg.det(a), *np.linalg.slogdet(a)), singular)


def test_a_determinant_overflows_only_at_the_end():
    a = np.array([np.diag([1e200, 1e200, 1e-300]), np.diag([1e200] * 3), np.diag([1e-200, -1e-200, 1e-310])])
    close(lambda a: (np.linalg.det(a), *np.linalg.slogdet(a)), a)


@pytest.mark.parametrize("shape", [(2, 7, 5), (5, 7), (LARGE, 5), (5, LARGE)])
def test_modes(rng, shape):
    a = noise(rng, shape, "f8")
    for mode in "complete", "r", "raw":
        close(lambda a, mode=mode: np.linalg.qr(a, mode), a)
    u, s, vh = map(cx.asnumpy, cx.linalg.svd(a))
    np.testing.assert_allclose(u[..., :5] * s[..., None, :] @ vh[..., :5, :], a, atol=1e-13)
    for square, side in (u, shape[-2]), (vh, shape[-1]):
        assert abs(square @ square.mT - np.eye(side)).max() < 1e-13
    close(lambda a: (np.linalg.svdvals(a), np.linalg.pinv(a), np.linalg.cond(a), np.linalg.matrix_rank(a)), a)


@pytest.mark.parametrize("side", [3, LARGE])
def test_only_one_triangle_is_read(rng, side):
    a = definite(rng, (side, side), "c16")
    close(lambda a: np.linalg.cholesky(a, upper=True), np.triu(a))
    if side < LARGE:
        close(lambda a: np.linalg.eigvalsh(a, "U"), np.triu(a))
        close(lambda a: np.linalg.pinv(a, hermitian=True), np.tril(a - 3 * np.eye(side)))
        w, v = map(cx.asnumpy, cx.linalg.eigh(np.triu(a), "U"))
        np.testing.assert_allclose(a @ v, v * w, atol=1e-13)


def test_pending_work_and_views_fuse_into_one_kernel(rng):
    a = noise(rng, (3, 4, 50, 2), "f4")
    x, expected = cx.asarray(a), np.linalg.inv(a.T[::-1, :, 1:] + 9 * np.eye(3, dtype="f4"))
    shift = cx.asarray(9 * np.eye(3, dtype="f4"))
    with cx.profile() as profile:
        inverse = np.linalg.inv(x.T[::-1, :, 1:] + shift).get()
    assert len(profile.kernels) == 1
    np.testing.assert_allclose(inverse, expected, atol=1e-6)


def test_dtypes():
    a = np.array([[2, 1], [1, 3]])
    close(np.linalg.inv, a)
    agrees(np.linalg.solve, a.astype("f4"), np.array([1j, 2], "c8"), rtol=1e-6)
    with pytest.raises(TypeError, match="float16 is unsupported"):
        cx.linalg.det(a.astype("f2"))


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0)])
def test_empty(shape):
    for name in "inv det slogdet cholesky qr eigh eigvalsh svd svdvals pinv".split():
        agrees(getattr(np.linalg, name), np.zeros(shape, "f4"))
    agrees(np.linalg.solve, np.zeros(shape), np.zeros((shape[-1], 2)))


@pytest.mark.parametrize("shape", [(700, 3, 3), (9, 20, 20), (2, LARGE, LARGE)])
def test_one_bad_matrix_raises(rng, shape):
    a = definite(rng, shape)
    a[-1, 1] = a[-1, :, 1] = 0
    for call in cx.linalg.inv, lambda a: cx.linalg.solve(a, np.ones(shape[-1])):
        with pytest.raises(LinAlgError, match="Singular matrix"):
            call(a)
    for pivot in 0, -1:
        a[-1, 1, 1] = pivot
        with pytest.raises(LinAlgError, match="not positive definite"):
            cx.linalg.cholesky(a)


@pytest.mark.parametrize(
    "a", [[[3, 3], [7, 7]], [[0.1, 0.3], [0.1, 0.3]], [[1, 2, 3], [2, 4, 6], [5, 7, 11]]]
)
def test_plainly_dependent_rows_raise(a):
    with pytest.raises(LinAlgError):
        cx.linalg.inv(np.array(a, float))


def test_dropped_singular_values_are_no_float_error():
    with np.errstate(all="raise"):
        close(lambda a: (np.linalg.pinv(a), *np.linalg.lstsq(a, a)), np.diag([1.0, 0, 2]))


def test_stacks_of_ever_new_lengths(rng):
    for length in range(1, 2000, 97):
        close(np.linalg.inv, definite(rng, (length, 3, 3)))


@pytest.mark.parametrize("side", [3, 20])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_nonfinite_matrices_end_and_leave_the_others_alone(rng, side, value):
    a = definite(rng, (3, side, side))
    spoilt = a.copy()
    spoilt[1, 2, 0] = spoilt[1, 0, 2] = value
    for name in ["eigvalsh", "inv", "det"] + ["svdvals"] * (value == np.inf):
        before, after = (getattr(cx.linalg, name)(x).get() for x in (a, spoilt))
        np.testing.assert_array_equal(after[::2], before[::2])
        assert np.isnan(after[1]).any() or (value == np.inf and name in ("inv", "det"))
    if value != np.inf:
        with pytest.raises(LinAlgError, match="SVD did not converge"):
            cx.linalg.svd(spoilt)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_no_square_overflows_or_vanishes(rng, scale):
    for shape in (3, 3), (20, 20), (LARGE, 5):
        a = noise(rng, shape, "f8")
        for name in ["svdvals", "qr"] + ["eigvalsh"] * (shape[0] < LARGE):
            call = (lambda x: np.linalg.qr(x, "r")) if name == "qr" else getattr(np.linalg, name)
            agrees(call, a * scale, rtol=1e-9)


def test_exactly_dependent_columns_have_orthonormal_vectors():
    for a in np.ones((3, 3)), np.zeros((20, 20)), np.ones((20, 20)):
        u, s, vh = map(cx.asnumpy, cx.linalg.svd(a))
        np.testing.assert_allclose(u * s @ vh, a, atol=1e-13)
        np.testing.assert_allclose(u @ u.T, np.eye(len(a)), atol=1e-14)
        assert cx.linalg.matrix_rank(a) == a.any()


@pytest.mark.parametrize("shape", [(7, 5), (5, 7), (LARGE, 5), (0, 2), (3, 0)])
def test_lstsq(rng, shape):
    a = noise(rng, shape, "f8")
    for sides in (), (2,), (0,):
        close(np.linalg.lstsq, a, noise(rng, (len(a), *sides), "f8"))


@pytest.mark.parametrize("float64", [True, False])
def test_float32_finds_a_repeated_column(rng, float64):
    a, b = noise(rng, (LARGE, 4), "f4")[:, [0, 1, 2, 3, 1]], noise(rng, LARGE, "f4")
    with masked_context(float64=float64):
        agrees(lambda a, b: (*np.linalg.lstsq(a, b), np.linalg.pinv(a)), a, b, rtol=1e-4, atol=1e-5)


def test_norms_and_condition_numbers(rng):
    a = noise(rng, (3, 2, 3), "f8")
    for order in 2, -2, "nuc":
        close(lambda a, order=order: np.linalg.norm(a, order, (2, 0), keepdims=True), a)
    square = np.array([a[:, 0], np.zeros((3, 3)), np.diag([1.0, 0, 2])])
    for order in None, -2, 1, np.inf, "fro":
        close(lambda a, order=order: np.linalg.cond(a, order), square)
    close(
        lambda a: (np.linalg.matrix_rank(a, [0.1, 1, 1.5]), np.linalg.pinv(a, rtol=[0.1, 0.1, 0.6])), square
    )


def test_tensors(rng):
    a, b = noise(rng, (2, 6, 3), "f8"), noise(rng, 6, "f8")
    close(lambda a, b: np.linalg.tensorsolve(a, b, axes=(0, 2)), a, b)
    close(np.linalg.tensorinv, a.reshape(2, 3, 6))


@pytest.mark.parametrize("keywords", [{}, {"cov": True}, {"cov": "unscaled"}, {"full": True}])
def test_polyfit(rng, keywords):
    x, w = rng.uniform(0.5, 2, (2, LARGE))
    for y in np.sin(x), noise(rng, (LARGE, 2), "f8"):
        close(lambda x, y, w: np.polyfit(x, y, 3, w=w, **keywords)[:4], x, y, w)


def test_polyfit_warns_of_a_low_rank():
    with pytest.warns(np.exceptions.RankWarning):
        cx.polyfit([1.0, 1, 2, 2], [1.0, 2, 3, 4], 2)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda la: la.inv(np.ones(3)), LinAlgError),
        (lambda la: la.det(np.ones((2, 3))), LinAlgError),
        (lambda la: la.solve(np.eye(2), np.ones(3)), ValueError),
        (lambda la: la.solve(np.ones((2, 2, 2)), np.ones((3, 2, 1))), ValueError),
        (lambda la: la.qr(np.eye(2), "thin"), ValueError),
        (lambda la: la.eigh(np.eye(2), "X"), ValueError),
        (lambda la: la.lstsq(np.eye(2), np.ones(3)), LinAlgError),
        (lambda la: la.pinv(np.eye(2), 0.1, rtol=0.1), ValueError),
        (lambda la: la.cond(np.ones((0, 0))), LinAlgError),
    ],
)
def test_bad_arguments(call, error):
    for module in np.linalg, cx.linalg:
        with pytest.raises(error):
            call(module)


def test_large_square_spectra_fall_back_visibly():
    for name in "eigh", "svd", "pinv":
        with pytest.raises(TypeError, match="LAPACK is quicker"):
            getattr(cx.linalg, name)(np.eye(LARGE))


def test_under_jit_and_replayed(rng):
    def plain(a, b):
        tall = a[:, :5].copy()
        results = np.linalg.solve(a, b), np.linalg.cholesky(a), np.linalg.det(a), *np.linalg.qr(tall)
        return *results, *np.linalg.lstsq(tall, b), np.linalg.eigvalsh(a[:9, :9]), np.polyfit(b, b * b, 3)

    captured = cx.jit(plain)
    for _ in range(4):
        a, b = definite(rng, (LARGE, LARGE)), noise(rng, LARGE, "f8")
        close(plain, a, b)
        close(lambda a, b: captured(a, b) if isinstance(a, cx.CLArray) else plain(a, b), a, b)
    for function in plain, captured:
        with pytest.raises(LinAlgError):
            function(cx.asarray(0 * a), cx.asarray(b))


def test_a_new_size_builds_nothing(rng):
    def builds(side):
        a = cx.asarray(definite(rng, (3, side, side)))
        with cx.profile() as profile:
            np.linalg.inv(a), np.linalg.eigh(a), np.linalg.qr(a)
        return profile.compiles

    builds(17)
    assert not builds(23)
