"""An outside check: runs NumPy's installed fft tests, repeating each of their transforms on CLArrays.

`python -m tests.mirror_numpy_fft [pytest options]` needs hypothesis. It prints how many calls ran on the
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

counts, disagreements = Counter(), Counter()


def _outcome(function, convert, args, kwargs):
    copies = {}  # `out` may be the input

    def converted(value):
        return copies.setdefault(id(value), convert(value)) if isinstance(value, np.ndarray) else value

    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            keywords = {name: converted(value) for name, value in kwargs.items()}
            result = function(*map(converted, args), **keywords)
        except Exception as error:
            return next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
    return np.asarray(result), result is keywords.get("out"), {warning.category for warning in caught}


def _agree(actual, expected):
    if isinstance(expected, type) or isinstance(actual, type):
        return actual is expected
    (ours, *our_effects), (theirs, *their_effects) = actual, expected
    if (ours.shape, ours.dtype, our_effects) != (theirs.shape, theirs.dtype, their_effects):
        return False
    if theirs.dtype.kind not in "fc":
        return np.array_equal(ours, theirs)
    return np.linalg.norm(ours - theirs) <= 8 * np.finfo(theirs.dtype).eps * np.linalg.norm(theirs)


def mirrored(function):
    @wraps(function)
    def call(*args, **kwargs):
        arrays = [value for value in (*args, *kwargs.values()) if isinstance(value, np.ndarray)]
        is_ours = sys._getframe(1).f_globals["__name__"].startswith(("clarray_ext", "numpy.fft._"))
        if arrays and not is_ours and all(array.dtype.newbyteorder("=") in SUPPORTED for array in arrays):
            with cx.profile() as profile:
                expected, actual = (_outcome(function, how, args, kwargs) for how in (np.array, cx.asarray))
            counts[
                "refused"
                if isinstance(expected, type)
                else "on the host"
                if profile.fallbacks
                else "on the device"
            ] += 1
            if not _agree(actual, expected):
                disagreements[function.__name__] += 1
                print(
                    "\n", function.__name__, *(str(part)[:200] for part in (*args, kwargs, actual, expected))
                )
        return function(*args, **kwargs)

    return call


if __name__ == "__main__":
    for name in set(np.fft.__all__) - {"fftfreq", "rfftfreq"}:
        setattr(np.fft, name, mirrored(getattr(np.fft, name)))
    options = ["-qs", "--tb=no", "-rN", "-p", "no:cacheprovider", "--disable-warnings", *sys.argv[1:]]
    pytest.main([str(Path(np.fft.__file__).with_name("tests")), "-k", "not ThreadSafe", *options])
    print(f"\ncalls: {dict(counts)}\ndisagreements: {dict(disagreements)}")
