"""Runs one call on NumPy arrays and on CLArrays, and compares the outcomes."""

import warnings

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.capture.nesting import map_nested
from tests.support import assert_same


def on_device(values):
    return map_nested(lambda x: cx.asarray(x) if isinstance(x, np.ndarray) else x, values)


def compare(actual, expected, rtol=0, label=""):
    if isinstance(expected, tuple | list):
        assert type(actual) is type(expected) and len(actual) == len(expected), label
        for one, other in zip(actual, expected, strict=True):
            compare(one, other, rtol, label)
    elif not isinstance(expected, np.ndarray | np.generic):
        assert actual == expected, label
    elif not rtol or expected.dtype.kind in "biu":
        assert_same(actual, expected, label, signed_zeros=False)
    else:
        assert isinstance(actual, cx.CLArray), label
        scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        np.testing.assert_allclose(actual.get(), expected, rtol, rtol * scale, err_msg=label, strict=True)


def check(function, *args, rtol=0, **kwargs):
    """The same result, exactly or within `rtol` of the largest value. Returns ours."""
    device_args, device_kwargs = on_device((args, kwargs))
    with warnings.catch_warnings(action="ignore"):
        expected = function(*args, **kwargs)
    with cx.options(fallback="raise"):
        actual = function(*device_args, **device_kwargs)
    outline = map_nested(lambda x: f"{x.dtype}{x.shape}" if isinstance(x, np.ndarray) else x, (args, kwargs))
    compare(actual, expected, rtol, f"{function.__name__}{outline}")
    return actual


def check_error(function, *args, **kwargs):
    """An error of NumPy's kind, raised by the device version."""
    with pytest.raises(Exception) as expected:
        function(*args, **kwargs)
    kind = next(k for k in expected.type.__mro__ if k.__module__ == "builtins")
    with pytest.raises(kind), warnings.catch_warnings(action="error"):
        function(*on_device(args), **on_device(kwargs))
