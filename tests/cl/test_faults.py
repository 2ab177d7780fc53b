"""After any failure or interrupt, every array keeps its value and the library works."""

import inspect
import itertools
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.cl import programs
from clarray_ext.codegen import limits
from tests.support import assert_same, masked_context


def test_a_failed_build_names_the_operations():
    with masked_context(build_flags=("-Dvalues=@",)):
        x = cx.asarray([3.0, 4.0])
        with pytest.raises(cx.BuildError, match=r"map\(hypot, add\).*fuse=False"):
            (np.hypot(x, x) + 1).wait()
        assert x.tolist() == [3, 4]


# Each statement changes the arrays `v` completely or not at all.
STATEMENTS = [
    lambda v: v.update(c=v["a"] * v["b"] + 1),
    lambda v: np.multiply(v["b"], 3, out=v["b"]),
    lambda v: np.add(v["a"][1:], v["a"][:-1], out=v["a"][1:]),
    lambda v: v.update(d=v["c"].sum(0)),
    lambda v: np.asarray(v["b"]),
    lambda v: v["a"].__setitem__(2, v["d"] - np.arange(9)),
    lambda v: np.add(v["a"], v["c"], out=v["a"]),
    lambda v: np.asarray(v["a"]),
]


def start(xp):
    return {"a": xp.asarray(np.arange(63).reshape(7, 9)), "b": xp.asarray(np.arange(63).reshape(7, 9) % 5)}


def snapshot(values):
    return {name: array.tolist() for name, array in values.items()}


def survive(switch, fault, normal, error):
    """Run the statements between `switch(fault)` and `switch(normal)`. Returns whether the fault struck."""
    host, values, done = start(np), start(cx), 0
    expected = [snapshot(host), *(snapshot((statement(host), host)[1]) for statement in STATEMENTS)]
    try:
        switch(fault)
        for statement in STATEMENTS:
            statement(values)
            done += 1
    except error:
        pass
    finally:
        switch(normal)
    assert snapshot(values) in expected[done : done + 2]
    return done < len(STATEMENTS)


@pytest.fixture(params=["small", "large"])
def either_path(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(limits, "LARGE", 1)


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize(
    ("owner", "name", "error"),
    [(cx.Context, "allocate", MemoryError), (programs.ProgramCache, "build", cx.BuildError)],
)
def test_a_failure_at_each_allocation_and_build(owner, name, error):
    real = getattr(owner, name)
    for number in itertools.count():
        calls = itertools.count()

        def failing(*args, calls=calls, number=number):
            if next(calls) == number:
                raise error("injected")
            return real(*args)

        with cx.Context(cx.current_context().device):
            if not survive(lambda method: setattr(owner, name, method), failing, real, error):
                break
    assert number >= 4


@pytest.mark.usefixtures("either_path")
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupt_at_each_call():
    """Python handles a signal on entering a function, and after a call into C. None may be swallowed."""
    survive(sys.setprofile, None, None, KeyboardInterrupt)
    struck = 0
    for number in itertools.count():
        points = itertools.count()

        def interrupt(frame, event, argument, points=points, number=number):
            if event == "call" and frame.f_code.co_flags & inspect.CO_GENERATOR:
                return  # also reported when a generator is closed, which handles no signal
            if (
                event in ("call", "c_return")
                and frame.f_code.co_filename != __file__
                and next(points) == number
            ):
                raise KeyboardInterrupt

        struck += survive(sys.setprofile, interrupt, None, KeyboardInterrupt)
        if next(points) <= number:
            break
    assert struck > 300


def test_threads_share_arrays(context, request):
    host = np.arange(8 * 1000).reshape(8, 1000)
    shared, rows = cx.asarray(host) * 2, cx.zeros((8, 1000), int)
    deadline = time.monotonic() + request.config.getoption("--thread-seconds")

    def work(k):
        with context:
            for count in itertools.count(1):
                rows[k] += shared[k] + host[k]
                assert (shared + count).sum(0)[k] == (host[:, k] * 2 + count).sum()
                assert_same(rows[k], 3 * count * host[k])
                if count >= 20 and time.monotonic() > deadline:
                    return count

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            counts = np.array(list(pool.map(work, range(8))))
    finally:
        sys.setswitchinterval(interval)
    assert_same(rows, 3 * counts[:, None] * host)
