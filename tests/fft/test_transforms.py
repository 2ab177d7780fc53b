"""`numpy.fft` on the device, against NumPy's results in higher precision."""

import dataclasses
import gc
import weakref

import numpy as np
import pytest
import scipy.fft

import clarray_ext as cx
from clarray_ext.kernels.fft import tables, tiling
from tests.routines.agreement import refuses
from tests.support import assert_same, masked_context, random_array

pytestmark = pytest.mark.filterwarnings("error::clarray_ext.HostFallbackWarning")


def error(actual, exact):
    return np.linalg.norm((np.asarray(actual) - exact).ravel()) / np.linalg.norm(exact.ravel())


def check(call, *arrays):
    """NumPy's dtype and shape, and its values to a few roundings."""
    actual, expected = call(*map(cx.asarray, arrays)), call(*arrays)
    assert isinstance(actual, cx.CLArray)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert error(actual, expected) < 8 * np.finfo(expected.dtype).eps


def error_ratio(name, x, n):
    """To the error of NumPy's transform in the same precision.

    Its unscaled float32 transforms go through float64, so all are asked for with a scale.
    """
    function, norm = getattr(np.fft, name), "backward" if name.startswith("i") else "forward"
    exact = function(
        x.astype(np.result_type(x, np.float64 if x.real.itemsize == 4 else np.longdouble)), n, norm=norm
    )
    theirs = max(error(function(x, n, norm=norm), exact), np.finfo(x.dtype).eps / 4)
    return error(function(cx.asarray(x), n, norm=norm), exact) / theirs


def samples(rng, name, rows, n, real):
    dtype = real if name == "rfft" else np.result_type(real, 1j)
    return random_array(rng, (rows, n // 2 + 1 if name == "irfft" else n), dtype)


@pytest.mark.parametrize(
    "name, real",
    [("fft", np.float32), ("rfft", np.float64), pytest.param("irfft", np.float32, marks=pytest.mark.slow)],
)
def test_every_short_length_is_as_accurate_as_numpy_and_builds_little(context, rng, name, real):
    before = context.programs.compiles
    for n in range(1, 301):
        assert error_ratio(name, samples(rng, name, 24, n, real), n) < 2, n
    assert context.programs.compiles - before <= 12


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
@pytest.mark.parametrize("n", [1 << 14, 2 * 3**5 * 5 * 7, 2 * 5003])
def test_long_lengths(rng, name, n):
    assert error_ratio(name, samples(rng, name, 1, n, np.float32), n) < 2


@pytest.mark.slow
@pytest.mark.parametrize("real", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
@pytest.mark.parametrize("n", [4093, 65537, 127**2, 3**12, 10**6, 1000003, 1 << 20, 1 << 24])
def test_very_long_lengths(rng, name, n, real):
    assert error_ratio(name, samples(rng, name, 1, n, real), n) < 2


def test_three_steps(rng, monkeypatch):
    monkeypatch.setattr(tiling, "longest_step", lambda *_: 4)
    check(lambda x: np.fft.rfft(x, 19683), random_array(rng, 15000, "f4"))


CALLS = {
    "padded columns": lambda x: np.fft.fft(x, 50, 0, "ortho"),
    "cut rows": lambda x: np.fft.ifft(x, 17, norm="forward"),
    "a reversed, strided view": lambda x: np.fft.fft(x[::-2, 3:, ::2], axis=1),
    "every axis": np.fft.fftn,
    "an axis twice": lambda x: np.fft.ifftn(x, (7, -1, 30), (1, 0, 1)),
    "real planes": lambda x: np.fft.irfft2(np.fft.rfft2(x.real, (24, 50)), (21, 45)),
    "real columns": lambda x: np.fft.irfftn(np.fft.rfftn(x.imag, axes=(2, 0)), axes=(2, 0)),
    "Hermitian": lambda x: np.fft.ihfft(np.fft.hfft(x, norm="ortho")),
    "long real columns": lambda x: np.fft.irfft(np.fft.rfft(x[:, 0, :3].real, 12000, 0), axis=0),
    "rows of whole squares of vectors": lambda x: np.fft.rfft(np.fft.fft(x[0], 768).real[:, :300], 263),
    "prime columns": lambda x: np.fft.fft(x[0], 131, 0),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_arguments(rng, call):
    check(call, random_array(rng, (18, 21, 40), "c8"))


def test_dtypes_and_orders_are_numpys(rng):
    for dtype in ("?", "i1", "u8", "f2", "f4", "f8", "c8", "c16"):
        for function in (np.fft.fft, np.fft.irfft, np.fft.hfft, np.fft.ifft2, np.fft.irfft2):
            assert function(cx.ones((0, 4, 4), dtype)).dtype == function(np.ones((0, 4, 4), dtype)).dtype
    host = np.ones((20, 3, 18), "c8").transpose(2, 0, 1)
    assert np.fft.fft(cx.asarray(host), 25).strides == np.fft.fft(host, 25).strides
    check(np.fft.rfft, random_array(rng, 20, "i2"))
    narrow = random_array(rng, 20, "f4").astype(cx.bfloat16)
    assert error(np.fft.rfft(cx.asarray(narrow)), np.fft.rfft(narrow.astype("f4"))) < 1e-6


def test_empty_arrays_and_exact_zeros():
    assert_same(np.fft.fft(cx.zeros((0, 4), "f4")), np.zeros((0, 4), "c8"))
    assert_same(np.fft.rfft(cx.zeros((2, 0)), 4), np.zeros((2, 3), "c16"))
    assert_same(np.fft.ifft(cx.asarray(np.complex64([-4, 0, 0, 0]))), np.full(4, -1, "c8"))
    x = cx.ones(3)
    assert np.fft.fftn(x, axes=()) is x


def test_a_nan_stays_in_its_row(rng):
    x = random_array(rng, (24, 40), "f4")
    x[5, 3] = np.nan
    assert np.isnan(np.fft.rfft(cx.asarray(x)).get()).any(1).tolist() == [row == 5 for row in range(24)]


def test_out(rng):
    def in_place(x):
        assert np.fft.fft(x, out=x) is x
        return x

    def into_a_part_of_the_input(x):
        np.fft.ifft(x[:20], out=x[4:])
        x[1:] += np.fft.fft(x[1:])
        return x

    check(in_place, random_array(rng, (24, 40), "c8"))
    check(into_a_part_of_the_input, random_array(rng, (24, 40), "c8"))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.fft.fft(x, 0),
        lambda x: np.fft.fft(x, 2.0),
        lambda x: np.fft.fft(x, axis=2),
        lambda x: np.fft.fft(x[0, 0]),
        lambda x: np.fft.fft(x, norm="unit"),
        lambda x: np.fft.fft(x, out=x[:, :2]),
        lambda x: np.fft.fft(x, out=x.real),
        lambda x: np.fft.rfft(x),
        lambda x: np.fft.irfft(x[:, :1]),
        lambda x: np.fft.fftn(x, (2, 2), (0,)),
        lambda x: np.fft.fft2(x[0]),
        lambda x: np.fft.rfftn(x.real, axes=()),
    ],
)
def test_bad_arguments(call):
    refuses(call, np.ones((3, 4), "c8"))


def test_a_length_that_cannot_fit_is_refused_at_the_call():
    with pytest.raises(MemoryError):
        np.fft.fft(cx.ones(4), 1 << 44)


def test_deprecated_arguments_warn_at_the_callers_line():
    for _ in range(4):  # also once the call could be replayed
        with pytest.warns(DeprecationWarning, match="axes") as caught:
            np.fft.fftn(cx.zeros((0, 4)), (4,))
        assert caught[0].filename == __file__


def uploads(profile):
    return [event for event in profile.events if event.kind == "upload"]


def filtered(a, window, h):
    return np.fft.irfft2(np.fft.rfft2(a * window, (32, 48)) * h) / 2 + 1


def test_the_work_around_a_transform_costs_no_kernel_and_changes_no_bit(rng):
    hosts = random_array(rng, (30, 40), "f4"), np.hanning(40).astype("f4"), random_array(rng, (32, 25), "c8")
    arrays = [*map(cx.asarray, hosts)]
    with cx.options(fuse=False):
        apart = filtered(*arrays).get()
    for function in (filtered, cx.jit(filtered)):
        for _ in range(4):  # the later calls are replayed
            with cx.profile() as profile:
                assert_same(function(*arrays), apart)
            assert len(profile.kernels) == 4
        assert not uploads(profile)
    assert error(apart, filtered(*hosts)) < 1e-6


def test_changing_numbers_of_rows(rng):
    """Enough of them that plans and tapes become general."""
    x, weights = random_array(rng, (48, 40), "c8"), random_array(rng, 48 * 40, "f4")
    for rows in range(18, 48):
        check(lambda x, w: abs(np.fft.fft(x)).ravel() * w, x[:rows], weights[: 40 * rows])
        check(lambda x: np.convolve(x[: 20 * len(x) // 40], x[:5]), weights[: 40 * rows])


def test_an_epilogue_may_transpose_and_reshape(rng):
    x, weights = random_array(rng, (24, 40), "c8"), random_array(rng, 960, "f4")
    check(lambda x, w: abs(np.fft.fft(x)).ravel() * w, x, weights)
    check(lambda x, w: np.fft.fft(x).T * w.reshape(40, 24), x, weights)
    check(lambda x, w: np.fft.fft(x).reshape(64, 15) * w[:15], x, weights)


def test_a_pending_transform_does_not_see_later_writes(rng):
    def changed_afterwards(x):
        spectrum = np.fft.fft(x)
        x[3] = 0
        return spectrum

    check(changed_afterwards, random_array(rng, (24, 40), "c8"))


@pytest.mark.parametrize(
    "call, shape, dtype",
    [
        (np.fft.fft, (3, 8192), "c8"),
        (lambda x: np.fft.ifft(x, 60) * x[:, :1], (45, 50), "c16"),
        (lambda x: np.fft.irfft2(np.fft.rfft2(x)), (68, 600), "f4"),
        (lambda x: np.fft.rfft(x, 263), (5, 263), "f4"),
    ],
)
def test_kernels_fitted_to_a_length(rng, monkeypatch, call, shape, dtype):
    monkeypatch.setattr(tiling, "FITTED_FROM", 1)
    with masked_context(is_cpu=False, name="fitted"):  # no plan of another test suits this name
        check(call, random_array(rng, shape, dtype))


def test_single_precision_needs_no_float64(rng):
    with masked_context(float64=False):
        check(lambda x: np.fft.irfft(np.fft.rfft(x)), random_array(rng, 1 << 14, "f4"))
        with pytest.raises(TypeError, match="float64"), cx.options(fallback="raise"):
            np.fft.fft(cx.arange(4))


def test_tables_are_bounded_and_go_with_their_context(context, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLES", 3)
    with cx.Context(dataclasses.replace(context.device)) as own:
        for n, is_new in zip((5, 6, 7, 5, 8, 5, 6), (1, 1, 1, 0, 1, 0, 1), strict=True):
            with cx.profile() as profile:
                tables.on_device(own, (np.dtype("c8"), tables.chirp, n))
            assert len(uploads(profile)) == is_new
    gone = weakref.ref(own)
    del own
    gc.collect()
    assert gone() is None


@pytest.mark.parametrize("name", ["dct", "idct", "dst", "idst"])
def test_cosine_and_sine_transforms(rng, name):
    ours, theirs = getattr(cx.scipy.fft, name), getattr(scipy.fft, name)
    for n in (19, 46):
        x = random_array(rng, (20, 40), "f4")
        for kind in (2, 3):
            for norm, orthogonalize in ((None, None), ("ortho", None), ("forward", True), ("ortho", False)):
                arguments = {"type": kind, "n": n, "norm": norm, "orthogonalize": orthogonalize}
                actual, expected = ours(cx.asarray(x), **arguments), theirs(x, **arguments)
                assert actual.dtype == expected.dtype and error(actual, expected) < 1e-6, arguments


@pytest.mark.parametrize(
    "call",
    [
        lambda fft, x: fft.fftn(x, 30, workers=-1),
        lambda fft, x: fft.ihfft2(x.real, norm="ortho"),
        lambda fft, x: fft.hfftn(x),
        lambda fft, x: fft.irfft(x, 50, overwrite_x=True),
        lambda fft, x: fft.idctn(fft.dstn(x.real, 3, (20, -1)), axes=0),
        lambda fft, x: fft.dct(x),
    ],
)
def test_scipys_functions_and_the_backend(rng, call):
    x = random_array(rng, (24, 40), "c8")
    check(lambda x: call(cx.scipy.fft if isinstance(x, cx.CLArray) else scipy.fft, x), x)
    with scipy.fft.set_backend(cx.scipy.fft), cx.options(downloads="raise"):
        actual, on_host = call(scipy.fft, cx.asarray(x)), call(scipy.fft, x)
    assert type(on_host) is np.ndarray and error(actual.get(), on_host) < 1e-6


def test_scipys_other_names():
    x = np.arange(6.0)
    for target in (*range(130), 1021, 10**6 + 1, 10**12 + 1):
        for real in (False, True):
            assert cx.scipy.fft.next_fast_len(target, real) == scipy.fft.next_fast_len(target, real)
    with cx.options(fallback="ignore"), cx.profile() as profile:
        assert_same(cx.scipy.fft.dct(cx.asarray(x), 1), scipy.fft.dct(x, 1))
    assert len(profile.fallbacks) == 1
    for call in (
        lambda fft, x: fft.fftn(x, axes=(0, 0)),
        lambda fft, x: fft.fftn(x, (2, 2)),
        lambda fft, x: fft.dct(x, 5),
        lambda fft, x: fft.dct(x, n=0),
        lambda fft, x: fft.rfftn(x, axes=()),
    ):
        refuses(lambda x, call=call: call(cx.scipy.fft if isinstance(x, cx.CLArray) else scipy.fft, x), x)
