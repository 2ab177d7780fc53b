"""An outside check: runs NumPy's installed linalg tests, repeating each of their calls on CLArrays.

`python -m tests.mirror_numpy_linalg [pytest options]` needs hypothesis. It prints how many calls ran on the
device, and each disagreement. NumPy's tests get NumPy's answers, so their own outcome means nothing here.
"""

import sys
import warnings
from collections import Counter
from functools import wraps
from pathlib import Path

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.base.dtypes import SUPPORTED

ULPS = 1000  # of a result's largest element: the tests' matrices are not all well conditioned
LARGEST = 1e6  # elements
SKIPPED = "not (blas64 or xerbla or sdot or thread)"  # they test the BLAS itself
REPEATS = 10  # for each calling line, dtype and rank, since some tests loop 100,000 times
counts, sites, on_host, disagreements = Counter(), Counter(), Counter(), Counter()


def _invariants(name, parts):
    """Eigenvectors and singular vectors are not unique, but what they multiply up to is."""
    if name == "eigh":
        w, v = parts
        return [w, v * w[..., None, :] @ v.conj().mT, v.conj().mT @ v]
    if name == "svd" and len(parts) == 3:
        (u, s, vh), side = parts, parts[1].shape[-1]
        return [s, u[..., :side] * s[..., None, :] @ vh[..., :side, :], u.conj().mT @ u, vh @ vh.conj().mT]
    return parts


def _outcome(function, convert, args, kwargs):
    def converted(value):
        return convert(value) if isinstance(value, np.ndarray) else value

    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        try:
            result = function(*map(converted, args), **{key: converted(v) for key, v in kwargs.items()})
        except Exception as error:
            return next(k for k in type(error).__mro__ if k.__module__ in ("builtins", "numpy.linalg"))
        parts = result if isinstance(result, tuple) else (result,)
        return _invariants(function.__name__, [np.asarray(part) for part in parts])


def _agree(actual, expected, least_scale):
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False
    if expected.dtype.kind not in "fc":
        return np.array_equal(actual, expected)
    largest = abs(expected).max(initial=least_scale, where=np.isfinite(expected))
    tolerance = min(ULPS * np.finfo(expected.dtype).eps, 0.01) * largest
    return np.allclose(actual, expected, 0, tolerance, equal_nan=True)


def _mirror(function, args, kwargs):
    with cx.profile() as profile:
        expected, actual = (_outcome(function, convert, args, kwargs) for convert in (np.array, cx.asarray))
    is_refused = isinstance(expected, type)
    counts["refused" if is_refused else "on the host" if profile.fallbacks else "on the device"] += 1
    on_host.update(event.name for event in profile.fallbacks)
    if is_refused or isinstance(actual, type):
        same = actual is expected
    else:
        # A residual or a singular value that should be 0 is the rounding error of the input's elements.
        scale = float(np.abs(args[0]).max(initial=0)) if function.__name__ in ("lstsq", "norm") else 0
        same = all(_agree(*pair, scale) for pair in zip(actual, expected, strict=True))
    if not same:
        disagreements[function.__name__] += 1
        if disagreements[function.__name__] <= 4:
            print("\n", function.__name__, *(str(part)[:300] for part in (*args, kwargs, actual, expected)))


def mirrored(function):
    @wraps(function)
    def call(*args, **kwargs):
        arrays = [value for value in args if isinstance(value, np.ndarray)]
        caller = sys._getframe(1)
        is_test = caller.f_globals["__name__"].startswith(("numpy.linalg.tests", "unittest"))
        site = function, caller.f_lineno, *((a.dtype, a.ndim) for a in arrays), repr(kwargs.get("ord"))
        sites[site] += 1
        fit = (
            type(a) is np.ndarray and a.dtype.newbyteorder("=") in SUPPORTED and a.size < LARGEST
            for a in arrays
        )
        if is_test and arrays and all(fit) and sites[site] <= REPEATS:
            _mirror(function, args, kwargs)
        return function(*args, **kwargs)

    return call


if __name__ == "__main__":
    for name in set(np.linalg.__all__) - {"LinAlgError"}:
        setattr(np.linalg, name, mirrored(getattr(np.linalg, name)))
    options = ["-qs", "--tb=no", "-rN", "-p", "no:cacheprovider", "--disable-warnings", *sys.argv[1:]]
    pytest.main([str(Path(np.linalg.__file__).with_name("tests")), "-k", SKIPPED, *options])
    print(f"\ncalls: {dict(counts)}\non the host: {dict(on_host)}\ndisagreements: {dict(disagreements)}")
