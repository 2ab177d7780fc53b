"""Real signals, at any instruction. `--interrupts 20000` makes the full run."""

import signal
from contextlib import suppress

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.base.options import current_options
from clarray_ext.base.tracing import open_traces
from clarray_ext.codegen.limits import LARGE

SMALL = np.arange(63).reshape(7, 9)


@cx.jit
def doubled(x):
    return x * 2 + x.max()


def rebinding(v, xp, n):
    for _ in range(20):
        v["a"] = v["a"] * 1


def with_options(v, xp, n):
    if xp is np:
        v["c"] = np.maximum(v["a"] - 30, 0)
        return
    with cx.options(activation="relu", fallback="raise"), v["a"].context:
        v["c"] = v["a"] - 30


def named_value(v, xp, n):
    v["c"] = v["a"][::-1] + 1
    yield
    v["a"][:, :] = v["a"] % 1000
    yield
    v["d"] = v["a"][2] + v["a"][3]
    yield
    v["a"][3] = v["d"]


def masked(v, xp, n):
    m = v["a"] > n
    v["a"][m] = v["a"][m] - n


# Each changes the arrays `v` completely or not at all, between any two of its yields.
STATEMENTS = [
    rebinding,
    with_options,
    named_value,
    masked,
    lambda v, xp, n: v.update(d=np.roll(v["b"][:n], n).sum() + v["a"].max(0)),
    lambda v, xp, n: v.update(c=np.concatenate([v["a"][: n % 7], v["a"][n % 7 :]])),
    lambda v, xp, n: v.update(c=(doubled if xp is cx else doubled.__wrapped__)(v["a"])),
    lambda v, xp, n: np.add(v["b"], 1, out=v["b"]),
    lambda v, xp, n: np.add(v["b"][1:n], v["b"][: n - 1] % 2, out=v["b"][1:n]),
    lambda v, xp, n: v["a"].__setitem__((n % 7, 2), v["a"][n % 7, 2] + v["b"][:n] @ v["b"][:n] % 9),
    lambda v, xp, n: np.array(v["b"]),
]


def snapshot(values):
    return {name: np.array(array).tobytes() for name, array in values.items()}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # in a generator's cleanup
def test_interrupts_leave_no_wrong_value_and_no_changed_setting(context, request, rng):
    host = {"a": SMALL.copy(), "b": np.arange(LARGE // 4) % 7, "c": SMALL + 1, "d": SMALL[0] + 1}
    values = {name: cx.asarray(array) for name, array in host.items()}
    options, struck = current_options(), 0
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        while struck < request.config.getoption("--interrupts"):
            if rng.random() < 0.02:  # so that routines are captured again
                context.free_memory()
            calls = [(STATEMENTS[rng.integers(len(STATEMENTS))], int(rng.integers(2, 50))) for _ in range(3)]
            allowed = [snapshot(host)]
            for statement, n in calls:
                steps = statement(host, np, n)
                allowed += [snapshot(host) for _ in steps] if statement is named_value else []
                allowed.append(snapshot(host))
            try:
                signal.setitimer(signal.ITIMER_REAL, 10 ** rng.uniform(-6, -2.7))
                for statement, n in calls:
                    steps = statement(values, cx, n)
                    for _ in steps if statement is named_value else ():
                        pass
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                struck += 1
            assert cx.current_context() is context and current_options() is options and not open_traces
            assert snapshot(values) in allowed, calls
            host = {name: array.get() for name, array in values.items()}
    finally:
        with suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
