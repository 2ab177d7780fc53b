"""NumPy's names that `cx` has no routine for: each agrees with NumPy or raises, and loses no write."""

import itertools
import warnings
from types import ModuleType

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.api.mended import mended
from clarray_ext.lib.stride_tricks import as_strided, sliding_window_view
from tests.routines.calls import compare

# Compilers, test runners and NumPy's deprecated internals.
OTHER_MODULES = {"core", "f2py", "testing", "typing"}
# These change settings, print, open files or return uninitialised memory.
NOT_CALLED = {
    *("test", "info", "show_config", "show_runtime", "add_newdoc", "add_docstring", "opt_func_info"),
    *("seterr", "seterrcall", "setbufsize", "set_printoptions", "set_default_printstyle"),
    *("memmap", "open_memmap", "fromfile", "load_library", "DataSource", "NpzFile"),
    *("empty", "empty_like", "masked_all", "masked_all_like", "recarray", "chararray"),
}


def passed_on(ours, theirs, path):
    for name in getattr(theirs, "__all__", None) or [name for name in dir(theirs) if name[0] != "_"]:
        if name in OTHER_MODULES | NOT_CALLED or name.startswith("_"):
            continue
        value = getattr(theirs, name)
        if isinstance(value, ModuleType):
            if value.__name__.startswith(theirs.__name__ + "."):
                yield from passed_on(getattr(ours, name), value, f"{path}.{name}")
        elif callable(value) and (offered := getattr(ours, name, None)) in (value, mended(name, value)):
            yield f"{path}.{name}", offered


def outcome(function, arguments):
    try:
        with warnings.catch_warnings(action="ignore"), cx.options(fallback="ignore"):
            return function(*arguments)
    except Exception as error:
        return error


def arrays_in(result):
    if isinstance(result, np.nditer):
        return list(result.operands)
    if isinstance(result, np.broadcast):
        return [flat.base for flat in result.iters]
    parts = result if isinstance(result, tuple | list) else [result]
    return [part for part in parts if isinstance(part, np.ndarray | np.number | cx.CLArray)]


def faults(function, host, device, count):
    before = host.copy()
    expected, actual = outcome(function, [host] * count), outcome(function, [device] * count)
    if not isinstance(expected, Exception) and not isinstance(actual, Exception):
        if not np.array_equal(device.get(), host):
            yield "a change of the argument is lost"
        if len(arrays_in(actual)) != len(arrays_in(expected)):
            yield f"it gives {actual!r} for {expected!r}"
        for ours, theirs in zip(arrays_in(actual), arrays_in(expected), strict=False):
            plain, wanted = np.array(cx.asnumpy(ours)), np.array(theirs)
            if wanted.dtype.kind in "biufc" and not np.allclose(plain, wanted, equal_nan=True):
                yield "the values differ"
            is_view = isinstance(ours, cx.CLArray) and np.shares_memory(ours, device)
            if np.shares_memory(theirs, host) and ours.flags.writeable and not is_view:
                yield "a write to the result would be lost"
    host[...], device[...] = before, before


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_every_name_agrees_or_raises():
    names = dict(passed_on(cx, np, "cx"))
    assert {"cx.nditer", "cx.ma.asarray", "cx.lib.array_utils.byte_bounds", "cx.polynomial.Legendre"} <= {
        *names
    }
    host = np.arange(1.0, 25).reshape(4, 6) / 8
    device, found = cx.asarray(host), {}
    for key, count in itertools.product([np.s_[1, ::2], np.s_[::2, 1::3]], (1, 2)):
        for name, function in names.items():
            found |= dict.fromkeys((name, fault) for fault in faults(function, host[key], device[key], count))
    assert not found, "\n".join(map(": ".join, found))


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_several_series_at_once():
    points, series = np.array([0.5, 2]), np.array([[1.0, 2], [3, 4]])
    x = cx.asarray(points)
    for module, name, count in [("polynomial", "polyval", 1), ("chebyshev", "chebgrid2d", 2)]:
        ours, theirs = (getattr(getattr(xp.polynomial, module), name) for xp in (cx, np))
        np.testing.assert_array_equal(
            ours(*[x] * count, series), theirs(*[points] * count, series), strict=True
        )
    compare(cx.polynomial.polynomial.polyval(x, [1, 2]), 1 + 2 * points)
    assert cx.bmat("series; series").shape == (4, 2)


@pytest.mark.parametrize("flag", ["readwrite", "writeonly"])
def test_iterators_refuse_to_write(flag):
    x = cx.arange(6.0).reshape(2, 3)
    assert [float(value) for value in cx.nditer(x)] == x.ravel().tolist()
    with pytest.raises(ValueError, match="read-only"):
        cx.nditer(x, op_flags=[flag])
    with pytest.raises(ValueError, match="read-only"):
        cx.nested_iters(x, [[0], [1]], op_flags=[flag])


def test_a_device_scalar_is_printed_at_its_own_precision():
    tenth = cx.asarray(np.float32([0.1]))[0]
    assert (cx.format_float_positional(tenth), cx.format_float_scientific(tenth)) == ("0.1", "1.e-01")


@pytest.mark.parametrize(
    ("key", "shape", "strides"),
    [
        (np.s_[::2], (2, 2), (16, 16)),
        (np.s_[::2], (5,), (8,)),  # the gaps
        (np.s_[6:7], (3, 2), (-16, 40)),  # beyond the array, within its buffer
        (np.s_[2:], (2, 3), None),
        (np.s_[::-3], (2,), None),
        (np.s_[:], (1, 0), (3, 800)),
    ],
)
def test_as_strided_is_a_view(key, shape, strides):
    host, device = np.arange(12.0), cx.arange(12.0)
    expected, actual = (
        np.lib.stride_tricks.as_strided(host[key], shape, strides),
        as_strided(device[key], shape, strides),
    )
    compare(actual, expected)
    actual[-1], expected[-1] = -1, -1
    compare(device, host)
    device += 1
    compare(actual, expected + 1)


def test_as_strided_stays_inside_the_buffer():
    x = cx.arange(12.0)
    for _ in range(5):  # calls that come again are checked too
        assert as_strided(x[:4], (4,), (16,)).tolist() == [0, 2, 4, 6]
    for part, strides in [(x[8:], (16,)), (x[:4], (-8,)), (x[:4], (2**70,)), (x.view("u1")[93:], (1,))]:
        with pytest.raises(ValueError, match="out of bounds"):
            as_strided(part, (4,), strides)
    with pytest.raises(ValueError, match="item size"):
        as_strided(x, (2,), (4,))
    with pytest.raises(ValueError, match="length of strides"):
        as_strided(x, (2, 2), (8,))


def test_which_views_can_be_written():
    x, host = cx.arange(4.0), np.arange(8.0)[::2]
    compare(as_strided(host, (2, 2), host.strides * 2), np.array([[0.0, 2], [2, 4]]))
    frozen = as_strided(x, writeable=False)
    assert not any(
        v.flags.writeable for v in (frozen, as_strided(frozen), as_strided(host), sliding_window_view(x, 2))
    )
    sliding_window_view(x, 2, writeable=True)[1, 1] = 9
    assert x.tolist() == [0, 1, 9, 3]
