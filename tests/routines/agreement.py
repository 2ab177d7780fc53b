"""Runs one call on host arrays and on device arrays, and compares the outcomes."""

import warnings

import numpy as np
import pytest

import clarray_ext as cx
from tests.support import assert_same


def agrees(call, *arrays, rtol=0, atol=0):
    """The results and the arguments afterwards are NumPy's."""
    hosts, devices = [array.copy("K") for array in arrays], [cx.asarray(array) for array in arrays]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        _compare((call(*devices), devices), (call(*hosts), hosts), rtol, atol)


def refuses(call, *arrays):
    """Both raise the same kind of error, and the device arrays are unchanged."""
    with pytest.raises((IndexError, TypeError, ValueError)) as expected:
        call(*[array.copy("K") for array in arrays])
    devices = [cx.asarray(array) for array in arrays]
    with pytest.raises(next(k for k in (IndexError, TypeError, ValueError) if expected.errisinstance(k))):
        call(*devices)
    _compare(devices, arrays, 0, 0)


def _compare(actual, expected, rtol, atol):
    if expected is None:
        assert actual is None
    elif isinstance(expected, tuple | list):
        for ours, theirs in zip(actual, expected, strict=True):
            _compare(ours, theirs, rtol, atol)
    elif rtol or atol:
        assert isinstance(actual, cx.CLArray)
        np.testing.assert_allclose(actual.get(), expected, rtol, atol, strict=True)
    else:
        assert_same(actual, expected, signed_zeros=False)
