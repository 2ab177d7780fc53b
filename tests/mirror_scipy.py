"""An outside check: runs SciPy's installed ndimage tests, repeating each of their calls on the device.

`python -m tests.mirror_scipy [test files] [pytest options]` needs hypothesis. It prints the disagreements,
and counts for each function. SciPy's tests get SciPy's answers, so their own outcome means nothing here.
`--part 2/8` takes every eighth test function from the second on, for runs side by side.
"""

import argparse
import sys
import types
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import clarray_ext as cx
from clarray_ext.base.dtypes import SUPPORTED

MODULES = [
    "test_filters.py",
    "test_morphology.py",
    "test_measurements.py",
    "test_interpolation.py",
    "test_datatypes.py",
]
REPEATS = 25  # for each calling line and combination of dtypes
AGREES, BOTH_REFUSE, ON_HOST, DIFFERS = "agrees", "both refuse", "on the host", "differs"
TOLERANCES = {2: 2e-3, 4: 1e-5, 8: 1e-10}  # by a float's bytes, relative to the largest value of a call
sites, outcomes = Counter(), defaultdict(Counter)


def _copied(value, convert, copies):
    """Arguments with a copy of each array. One that is given twice, as input and output, is copied once."""
    if type(value) in (tuple, list):
        return type(value)(_copied(item, convert, copies) for item in value)
    if type(value) is dict:
        return {key: _copied(item, convert, copies) for key, item in value.items()}
    if type(value) is not np.ndarray or value.dtype not in SUPPORTED:
        return value.copy() if isinstance(value, np.ndarray) else value
    return copies.setdefault(id(value), convert(value))


def _outcome(function, args, kwargs, convert):
    """The result and the arrays among the arguments, or else the error."""
    copies = {}
    args, kwargs = _copied((args, kwargs), convert, copies)
    try:
        return [function(*args, **kwargs), *copies.values()]
    except Exception as error:
        return error


def _agree(actual, expected):
    if isinstance(expected, tuple | list):
        is_alike = isinstance(actual, tuple | list) and len(actual) == len(expected)
        return is_alike and all(map(_agree, actual, expected))
    if expected is None or isinstance(expected, slice | dict):
        return actual == expected
    actual, expected = cx.asnumpy(actual), np.asarray(expected)
    if (actual.shape, actual.dtype.name) != (expected.shape, expected.dtype.name):
        return False
    if expected.dtype.kind not in "fc":
        return np.array_equal(actual, expected)
    tolerance = TOLERANCES.get(expected.real.itemsize, 0)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    return np.allclose(actual, expected, tolerance, tolerance * scale, equal_nan=True)


def _verdict(actual, expected):
    if isinstance(expected, Exception):
        kind = next(kind for kind in type(expected).__mro__ if kind.__module__ == "builtins")
        return BOTH_REFUSE if isinstance(actual, kind) else DIFFERS
    return AGREES if not isinstance(actual, Exception) and _agree(actual, expected) else DIFFERS


def _mirror(name, args, kwargs):
    caller = sys._getframe(2)
    line = f"{Path(caller.f_code.co_filename).name}:{caller.f_lineno}"
    site = line, name, *(getattr(a, "dtype", type(a)) for a in (*args, *kwargs.values()))
    sites[site] += 1
    if sites[site] > REPEATS:
        return
    if name not in cx.scipy.ndimage.__all__:
        outcomes[name][ON_HOST] += 1
        return
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"), cx.profile() as profile:
        expected = _outcome(getattr(ndimage, name), args, kwargs, np.copy)
        actual = _outcome(getattr(cx.scipy.ndimage, name), args, kwargs, cx.asarray)
        verdict = _verdict(actual, expected)
    outcomes[name][ON_HOST if profile.fallbacks and verdict != DIFFERS else verdict] += 1
    sites[line] += verdict == DIFFERS
    if verdict == DIFFERS and sites[line] == 1:
        shown = (" ".join(repr(part).split())[:200] for part in (args, kwargs, actual, expected))
        print(f"\n{line} {name}", *shown, sep="\n  ", flush=True)


class Mirrored:
    """Also stands for SciPy's function in comparisons, since tests choose their arguments by those."""

    def __init__(self, function):
        self.__wrapped__, self.__name__ = function, function.__name__

    def __call__(self, *args, **kwargs):
        _mirror(self.__name__, args, kwargs)
        return self.__wrapped__(*args, **kwargs)

    def __eq__(self, other):
        return self.__wrapped__ is getattr(other, "__wrapped__", other) or self.__wrapped__ is other

    def __hash__(self):
        return hash(self.__wrapped__)


class MirroredModule(types.ModuleType):
    def __getattr__(self, name):
        return mirrored(getattr(ndimage, name))


def mirrored(value):
    is_public = isinstance(value, types.FunctionType) and getattr(ndimage, value.__name__, None) is value
    return Mirrored(value) if is_public else value


class Plugin:
    def __init__(self, part):
        self.number, self.parts = map(int, part.split("/"))

    def pytest_collection_modifyitems(self, items):
        functions = list(dict.fromkeys(item.function for item in items))
        items[:] = [item for item in items if functions.index(item.function) % self.parts == self.number - 1]
        for item in items:
            item.module.ndimage = MirroredModule("ndimage")
            if hasattr(item, "callspec"):
                item.callspec.params.update(
                    {key: mirrored(value) for key, value in item.callspec.params.items()}
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", default=MODULES)
    parser.add_argument("--part", default="1/1")
    given, others = parser.parse_known_args()
    folder = Path(ndimage.__file__).parent / "tests"
    options = ["-qqs", "--tb=no", "-rN", "-p", "no:cacheprovider", "--disable-warnings", *others]
    pytest.main([*(str(folder / name) for name in given.files), *options], plugins=[Plugin(given.part)])
    print()
    for name, counts in sorted(outcomes.items()):
        print(f"{name}: {dict(counts)}")
    total = sum(outcomes.values(), Counter())
    compared = total.total() - total[ON_HOST]
    print(f"calls: {dict(total)}; {1 - total[DIFFERS] / max(compared, 1):.2%} of those on the device agree")


if __name__ == "__main__":
    main()
