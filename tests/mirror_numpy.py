"""An outside check: runs NumPy's installed ufunc tests, repeating each of their ufunc calls on CLArrays.

`python -m tests.mirror_numpy [pytest options]` needs hypothesis. It prints how many calls ran on the
device, and each disagreement. NumPy's tests get NumPy's answers, so their own outcome means nothing here.
"""

import sys
import types
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.base.dtypes import SUPPORTED
from clarray_ext.ufuncs.table import ROWS
from tests.ufuncs.test_table import ULPS

MODULES = ["test_umath.py", "test_ufunc.py", "test_umath_complex.py", "test_half.py"]
REPEATS = 25  # for each calling line and combination of dtypes, since some tests loop a million times
counts, sites, disagreements = Counter(), Counter(), Counter()


def _is_plain(value):
    if type(value) in (bool, int, float, complex):
        return True
    return (
        (type(value) is np.ndarray or isinstance(value, np.generic))
        and value.dtype in SUPPORTED
        and value.size < 1e6
    )


def _agree(name, actual, expected):
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False
    if expected.dtype.kind not in "fc":
        return np.array_equal(actual, expected)
    info = np.finfo(expected.dtype)
    ulps = 32 if expected.dtype.kind == "c" or "." in name else ULPS.get(name, 4 * (name == "absolute"))
    return np.allclose(actual, expected, ulps * info.eps, ulps * info.smallest_subnormal, equal_nan=True)


def _mirror(name, function, args, kwargs):
    site = sys._getframe(2).f_lineno, name, *(getattr(a, "dtype", type(a)) for a in args)
    sites[site] += 1
    arrays = [value for value in args if isinstance(value, np.ndarray | np.generic)]
    if (
        sites[site] > REPEATS
        or not arrays
        or not all(map(_is_plain, args))
        or {"out", "where"} & kwargs.keys()
    ):
        return
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"), cx.profile() as profile:
        outcomes = []
        for convert in (np.array, cx.asarray):
            try:
                result = function(
                    *(convert(a) if isinstance(a, np.ndarray | np.generic) else a for a in args), **kwargs
                )
                outcomes.append(
                    [np.asarray(part) for part in (result if type(result) is tuple else (result,))]
                )
            except Exception as error:
                outcomes.append(next(k for k in type(error).__mro__ if k.__module__ == "builtins"))
    expected, actual = outcomes
    counts[
        "refused" if isinstance(expected, type) else "on the host" if profile.fallbacks else "on the device"
    ] += 1
    if isinstance(expected, type) or isinstance(actual, type):
        same = expected is actual
    else:
        same = all(_agree(name, *pair) for pair in zip(actual, expected, strict=True))
    if not same:
        disagreements[name] += 1
        if disagreements[name] <= 4:
            print("\n", name, *(str(part)[:200] for part in (*args, kwargs, actual, expected)), flush=True)


class Mirrored:
    def __init__(self, function, name):
        self._function, self._name = function, name

    def __call__(self, *args, **kwargs):
        _mirror(self._name, self._function, args, kwargs)
        return self._function(*args, **kwargs)

    def __getattr__(self, attribute):
        value = getattr(self._function, attribute)
        return (
            Mirrored(value, f"{self._name}.{attribute}") if attribute in ("reduce", "accumulate") else value
        )


class MirroredModule(types.ModuleType):
    def __init__(self, module):
        self._module = module

    def __getattr__(self, name):
        return mirrored(getattr(self._module, name))


def mirrored(value):
    return Mirrored(value, value.__name__) if isinstance(value, np.ufunc) and value in ROWS else value


def pytest_collection_modifyitems(items):
    for module in {item.module for item in items}:
        for name in {"np", "ncu"} & vars(module).keys():
            setattr(module, name, MirroredModule(getattr(module, name)))
    for item in items:
        if hasattr(item, "callspec"):
            item.callspec.params.update({key: mirrored(value) for key, value in item.callspec.params.items()})


if __name__ == "__main__":
    folder = Path(np.__file__).parent / "_core/tests"
    options = ["-qqs", "--tb=no", "-rN", "-p", "no:cacheprovider", "--disable-warnings", *sys.argv[1:]]
    pytest.main([*(str(folder / name) for name in MODULES), *options], plugins=[sys.modules[__name__]])
    print(f"\ncalls: {dict(counts)}\ndisagreements: {dict(disagreements)}")
