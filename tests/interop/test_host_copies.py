"""What other code gets when it converts an array for itself."""

import ctypes
import warnings

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import clarray_ext as cx
from clarray_ext.routines.fallback import run_on_host

VALUES = np.arange(24, dtype="f4").reshape(4, 6)
VIEWS = {
    "whole": lambda a: a,
    "transposed": lambda a: a.T,
    "stepped": lambda a: a[:, ::2],
    "reversed": lambda a: a[::-1, ::-1],
    "box": lambda a: a[1:3, 2:5],
    "column": lambda a: a[:, 1:2],
    "broadcast": lambda a: np.broadcast_to(a[1], (3, 6)),
    "other dtype": lambda a: a.view("u2")[1:, 1::2],
    "pending": lambda a: (a.T * 2)[1::2],
}


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        np.asanyarray,
        np.ascontiguousarray,
        np.from_dlpack,
        lambda x: np.asarray(x, "f4"),
        lambda x: np.array(x, copy=None),
        lambda x: np.asarray(x.flat),
        lambda x: np.asarray(x[1, 2, ...]),
        lambda x: np.ma.asarray(x).data,
        lambda x: as_strided(x, (2,), (8,)),
        lambda x: np.asarray(cx.quantize(x, "qasymm8")),
    ],
)
def test_a_write_that_could_not_come_back_raises(convert):
    copy = convert(cx.asarray(VALUES))
    with pytest.raises(ValueError, match="read-only"):
        copy[...] = 9
    with pytest.raises(ValueError, match="WRITEABLE"):
        copy.setflags(write=True)


@pytest.mark.parametrize(
    "convert",
    [
        np.array,
        cx.asnumpy,
        lambda x: x.get(),
        lambda x: x.to_numpy(),
        lambda x: np.asarray(x, "f8"),
        lambda x: np.asarray(x, order="F"),
        lambda x: np.require(x, requirements="W"),
        lambda x: np.from_dlpack(x, copy=True),
    ],
)
def test_what_is_a_copy_in_numpy_too_is_writable(convert):
    x = cx.asarray(VALUES)
    copy = convert(x)
    copy += 1
    assert copy.tolist() == (VALUES + 1).tolist() and x.tolist() == VALUES.tolist()


def test_a_quantized_arrays_copy_is_writable():
    q = cx.quantize(cx.asarray(VALUES), "qasymm8")
    for copy in (np.array(q), q.to_numpy()):
        assert copy.flags.writeable and copy.tolist() == q.get().tolist()


def test_a_read_only_copy_may_share_memory_with_its_array_only():
    x, other, q = cx.asarray(VALUES), cx.asarray(VALUES), cx.quantize(cx.asarray(VALUES), "qasymm8")
    copy = np.asarray(x)
    assert np.may_share_memory(copy, x) and np.may_share_memory(x[1:], copy.T[::2])
    assert np.may_share_memory(np.asarray(q), q)
    assert not np.may_share_memory(copy, other) and not np.may_share_memory(np.asarray(x + 1), x)
    assert not np.may_share_memory(np.array(x), x) and not np.shares_memory(copy, x)


@pytest.mark.parametrize("name", VIEWS)
def test_numpys_as_strided_sees_the_devices_strides(name):
    def windows(a):
        return as_strided(a, (a.shape[0] - 1, 2, a.shape[1]), (a.strides[0], *a.strides)).tolist()

    assert windows(VIEWS[name](cx.asarray(VALUES))) == windows(VIEWS[name](VALUES))


def test_a_thin_view_downloads_only_itself():
    x = cx.zeros((500, 500), "f4").wait()
    with cx.profile() as p:
        assert np.asarray(x[:, 3]).flags.c_contiguous
    assert sum(transfer.nbytes for transfer in p.transfers) == 2000


IMPLICIT = [
    np.asarray,
    np.array,
    lambda x: np.array([x, x]),
    lambda x: np.asarray(x.flat),
    lambda x: np.ma.array(x),
    lambda x: np.empty((4, 6)).__setitem__(..., x),
    lambda x: np.asarray(cx.quantize(x, "qasymm8")),
]


@pytest.mark.parametrize("convert", IMPLICIT)
def test_the_downloads_option_reports_implicit_conversions(convert):
    x = cx.asarray(VALUES)
    with cx.options(downloads="raise"), pytest.raises(TypeError, match=r"of shape .*\.get\(\)"):
        convert(x)
    with cx.options(downloads="warn"), pytest.warns(cx.HostFallbackWarning, match="downloads") as caught:
        convert(x)
    assert {warning.filename for warning in caught} == {__file__}


def test_the_downloads_option_spares_explicit_reads_and_our_own():
    x, shift = cx.asarray(VALUES), cx.asarray([1, 2])
    with cx.options(downloads="raise", fallback="ignore"), warnings.catch_warnings(action="error"):
        for copy in (x.get(), x.to_numpy(), cx.asnumpy(x), np.from_dlpack(x), cx.asarray([x])[0]):
            assert copy.tolist() == VALUES.tolist()
        assert float(x.max()) == x[3, 5].item() == np.asarray(x.max()) == 23
        assert "23." in repr(x) and "23." in x._repr_html_()
        assert np.roll(x, shift, (0, 1)).tolist() == np.roll(VALUES, (1, 2), (0, 1)).tolist()
        assert np.linalg.eigvals(x[:, :4]).tolist() == np.linalg.eigvals(VALUES[:, :4]).tolist()
    with pytest.raises(ValueError, match="'allow', 'warn' or 'raise'"), cx.options(downloads="ignore"):
        pass


@pytest.mark.parametrize(("copy", "expected"), [(None, 0b11), (True, 0b10)])
def test_dlpack_flags_say_copied_and_read_only(copy, expected):
    capsule = cx.asarray(VALUES).__dlpack__(max_version=(1, 0), copy=copy)
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    assert ctypes.c_uint64.from_address(address + 24).value == expected


@pytest.mark.parametrize("dtype", ["?", "u1", "u2", "i4", "f4"])
def test_pillow_takes_an_array(dtype):
    from PIL import Image

    values = (VALUES % 5).astype(dtype)
    for view in (VIEWS["whole"], VIEWS["transposed"], VIEWS["reversed"]):
        assert Image.fromarray(view(cx.asarray(values))) == Image.fromarray(view(values))
    assert not hasattr(cx.asarray(values), "__array_interface__")


@pytest.mark.parametrize("kind", ["V4", np.ma.MaskedArray])
def test_a_fallbacks_view_is_read_only_even_if_it_stays_on_the_host(kind):
    with cx.options(fallback="ignore"):
        view = run_on_host(np.ndarray.view, (cx.asarray(VALUES), kind), {}, "a test")
    assert view.tobytes() == VALUES.tobytes() and not view.flags.writeable


def test_a_fallback_honours_a_requested_check():
    x = cx.full(4, 3e38, "f4")
    with cx.options(fallback="ignore"):
        with np.errstate(all="warn"), warnings.catch_warnings(action="error"):
            assert run_on_host(np.fft.fft, (x,), {}, "a test").get()[0].real == np.inf
        with np.errstate(all="raise"), pytest.raises(FloatingPointError):
            run_on_host(np.fft.fft, (x,), {}, "a test")
