"""Interrupting a notebook cell raises KeyboardInterrupt at any line. The library must stay right."""

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.codegen.limits import LARGE

PACKAGE = str(Path(cx.__file__).parent)


def interrupted(work, at):
    """Whether `work` was stopped as it entered, or came back from, its `at`-th call inside the library."""
    count = itertools.count()

    def hook(frame, event, argument):
        # These are the places where the interpreter looks for signals.
        if (
            event in ("call", "c_return")
            and frame.f_code.co_filename.startswith(PACKAGE)
            and next(count) == at
        ):
            raise KeyboardInterrupt

    sys.setprofile(hook)
    try:
        with suppress(KeyboardInterrupt):
            work()
    finally:
        sys.setprofile(None)
    return next(count) > at


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # an interrupted __del__
def test_an_interrupt_anywhere_leaves_values_whole(context):
    values = np.arange(LARGE, dtype="i4")
    op = cx.configure(lambda a: a - a.max(), values)

    def trial(at):
        x = cx.asarray(values)
        held = x * 2

        def cell():
            np.add(x, 1, out=x)
            held.wait()
            x.wait()
            x[1:] += x[:-1]
            op.run(x).sum().get()

        stopped = interrupted(cell, at)
        shifted = np.r_[1, 2 * values[1:] + 1]
        assert any(np.array_equal(x.get(), stage) for stage in (values, values + 1, shifted)), at
        assert np.array_equal(held.get(), values * 2), at
        assert cx.current_context() is context, at
        return stopped

    trial(10**9)  # plans and builds
    assert sum(1 for _ in itertools.takewhile(trial, itertools.count())) > 200
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: int(op.run(values).min())).result(30) == 1 - LARGE
