import io

import numpy as np
import pytest

import clarray_ext as cx
from tests.routines.calls import check, check_error, compare

GRID = np.arange(12.0).reshape(3, 4)


@pytest.mark.parametrize(
    "make",
    [
        lambda xp: xp.array([[1, 2]], xp.float32, ndmin=3),
        lambda xp: [xp.asarray(3), xp.asanyarray([1.0]), xp.asarray_chkfinite([1, 2])],
        lambda xp: [
            xp.ascontiguousarray(GRID.T),
            xp.asfortranarray(GRID),
            xp.require(GRID, "f4", ["F", "W"]),
        ],
        lambda xp: [xp.zeros(3), xp.ones((2, 2), int), xp.full(2, xp.pi), xp.empty(0), xp.ndarray((0, 2))],
        lambda xp: [xp.arange(2, 30, 3), xp.linspace(0, 1, 7)],
        lambda xp: [xp.eye(3, 4, 1), xp.identity(3), xp.tri(3, 4, -1)],
        lambda xp: [xp.triu_indices(4, 1), xp.tril_indices(3, m=2), xp.diag_indices(2)],
        lambda xp: [xp.indices((2, 3)), xp.indices((2, 3), sparse=True)],
        lambda xp: xp.fromfunction(lambda i, j: i * 10 + j, (2, 3)),
        lambda xp: [xp.mgrid[:3, -1:1:5j], xp.mgrid[1:4], xp.ogrid[:2, :3]],
        lambda xp: [xp.r_[1:4, 0, xp.ones(2, "f4")], xp.c_[xp.ones(2), xp.zeros((2, 2))]],
        lambda xp: [xp.hanning(5), xp.fft.fftfreq(4), xp.frombuffer(b"ab", "u1"), xp.fromiter(range(3), int)],
        lambda xp: xp.loadtxt(io.StringIO("1 2\n3 4")),
        lambda xp: [xp.matmul([[1, 2]], [[3], [4]]), xp.concatenate([[1], [2]]), xp.linalg.norm([3, 4])],
        lambda xp: [xp.isscalar(xp.sum([1, 2])), xp.isscalar(xp.ones(())), xp.array2string(xp.arange(3))],
    ],
)
def test_scripts_get_device_arrays(make):
    with cx.options(fallback="raise"):
        compare(make(cx), make(np))


def test_every_numpy_name_is_there_and_no_module_of_ours_hides_one():
    for name in set(np.__all__) - {"core", "f2py", "fft", "lib", "linalg", "random"}:
        if isinstance(getattr(cx, name), type(np)) or isinstance(getattr(np, name), type(np)):
            assert getattr(cx, name).__name__ == getattr(np, name).__name__, name
    names = {}
    exec("from clarray_ext import *", names)
    assert {"sum", "newaxis", "linalg", "relu", "CLArray"} <= names.keys() and "layout" not in names
    assert isinstance(cx.ones(1), cx.ndarray)
    with pytest.raises(AttributeError, match=r"clarray_ext\.linalg"):
        cx.linalg.nothing  # noqa: B018


def test_functions_without_a_device_version_still_give_device_arrays():
    with cx.options(fallback="ignore"), cx.profile() as p:
        compare(cx.linalg.eigvals([[2, 0], [0, 4]]), np.linalg.eigvals([[2, 0], [0, 4]]))
        compare(cx.r_["1,2", [1], [2]], np.array([[1, 2]]))
        assert isinstance(cx.linalg.eig(np.eye(2)).eigenvalues, cx.CLArray)
    assert len(p.fallbacks) == 3


def test_other_array_types_keep_their_own_functions():
    class Other:
        def __array_ufunc__(self, *args, **kwargs):
            return "theirs"

        __array_function__ = __array_ufunc__

    assert cx.sum(Other()) == cx.matmul(cx.ones(1), Other()) == cx.stack([cx.ones(1), Other()]) == "theirs"


def test_get_array_module():
    x = cx.ones(4, "f4")
    assert cx.get_array_module(GRID, x) is cx.get_array_module(x.sum()) is cx
    assert cx.get_array_module(cx.quantize(x, "qsymm8")) is cx
    assert cx.get_array_module() is cx.get_array_module(GRID, [1], 2.0) is np


def test_identity_is_also_the_activation():
    compare(cx.identity(cx.asarray(GRID)), GRID)


def test_saving_and_loading(tmp_path):
    np.save(tmp_path / "a.npy", cx.asarray(GRID))
    compare(cx.load(tmp_path / "a.npy"), GRID)
    cx.asarray(GRID).tofile(tmp_path / "raw")
    compare(cx.fromfile(tmp_path / "raw"), GRID.ravel())


@pytest.mark.parametrize(
    "name", ["allclose", "array_equal", "array_almost_equal", "equal", "almost_equal", "array_max_ulp"]
)
def test_numpys_assertions(name):
    function, x = getattr(cx.testing, f"assert_{name}"), cx.asarray(GRID)
    function(x, GRID)
    with pytest.raises(AssertionError):
        function(x + 1, GRID)


def test_flat():
    def exercise(a):
        b = a.T
        b.flat[1], b.flat[2::3] = -1, [7, 8]
        a.flat[-2:] = 0
        return [b.flat[-5], b.flat[1:5], len(b.flat), list(b[0].flat), a.copy()]

    check(exercise, GRID.copy())
    check_error(lambda a: a.flat[12], GRID)


def test_changing_an_array_in_place():
    def reshape(a):
        a = a.copy()
        a.shape = (2, -1)
        a.resize((3, 5), refcheck=False)
        return a

    check(reshape, GRID)
    check(lambda a: a.T.byteswap().view("i8"), GRID)
    check_error(lambda a: setattr(a.T, "shape", 12), GRID)


def test_the_array_api_entry_points():
    x = cx.ones(2)
    assert x.__array_namespace__(api_version=cx.__array_api_version__) is cx
    with pytest.raises(ValueError, match="1999"):
        x.__array_namespace__(api_version="1999.12")
    info = cx.__array_namespace_info__()
    assert info.default_device() == x.device and "float32" in info.dtypes(kind="real floating")
    assert cx.zeros(1, device=info.devices()[0]).device == info.devices()[0]


def test_the_standards_extra_keywords():
    compare(cx.sort([1, np.nan, 3, 2], descending=True), np.array([3, 2, 1, np.nan]))
    compare(cx.argsort(np.array([1, 0, 255, 1], "u1"), descending=True), np.array([2, 0, 3, 1]))
    for bounds in ({"min": 2}, {"min": 2, "max": 5}, {"a_min": None, "a_max": 5}):
        compare(cx.clip(GRID, **bounds), np.clip(GRID, **bounds))
    with pytest.raises(ValueError, match="twice"):
        cx.clip(GRID, 1, a_min=2)


def test_frequencies_take_a_dtype():
    for name in ("fftfreq", "rfftfreq"):
        ours = getattr(cx.fft, name)(9, d=0.5, dtype=cx.float32, device=cx.current_context().device)
        np.testing.assert_array_equal(ours.get(), getattr(np.fft, name)(9, 0.5).astype("f4"), strict=True)
