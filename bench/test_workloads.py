"""Times every workload on every peer, to completion, and checks its result against NumPy's."""

import os
import time
import warnings
from contextlib import contextmanager
from functools import lru_cache
from threading import Timer

import numpy as np
import pytest

from . import workloads  # noqa: F401 (registers them)
from .peers import COMPILERS, package, peer, peer_names, release_all
from .workload import WORKLOADS, bind

ROUNDS = 9
ROUND_SECONDS = 0.01  # calls are batched to about this, so that one wait for the device is spread over them
SLOW_SECONDS = 0.05  # a call that takes longer gets fewer rounds
GAVE_UP = 70  # an exit status that pytest does not use


def _as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


@lru_cache(1)
def _reference(make_inputs, code):
    inputs = make_inputs(np.random.default_rng(0))
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        return inputs, _as_tuple(bind(code, peer("numpy"), [array.copy("K") for array in inputs])())


def _cells():
    # A turn at timing waits for every job's preparation, so the jobs do their long compilations together.
    names = sorted(peer_names(), key=lambda name: (name != "torch.compile", name != "jax.jit"))
    for name, work in WORKLOADS.items():
        for own, other in ((own, other) for own in (False, True) for other in names):
            if work.version(other, own):
                tags = "-own" * own + "-compiler" * (other in COMPILERS)
                yield pytest.param(name, other, own, id=f"{work.group}-{name}-{other}{tags}")


@contextmanager
def _exit_after(seconds):
    """A compiler cannot be interrupted, so the process ends. `python -m bench` starts another."""
    timer = Timer(seconds, os._exit, [GAVE_UP])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@pytest.mark.parametrize(("name", "peer_name", "own"), list(_cells()))
def test_workload(name, peer_name, own, benchmark, alone, cell, pytestconfig):
    work = WORKLOADS[name]
    cell.update(workload=name, group=work.group, peer=peer_name, own=own)
    release_all()
    library = peer(peer_name)
    inputs, expected = _reference(work.inputs, work.code)
    code, prepare = work.version(peer_name, own), work.prepare.get(package(peer_name), lambda *a: a)

    def upload():
        return bind(code, library, prepare(*map(library.put, inputs)))

    resident = None if work.from_host else upload()

    def once():
        result = (resident or upload())()
        return tuple(map(library.get, _as_tuple(result))) if work.to_host else result

    def batch(calls):
        start = time.perf_counter()
        for _ in range(calls - 1):
            result = once()
            if work.wait_each:
                library.finish(result)
            del result
        library.finish(result := once())
        return time.perf_counter() - start, result

    with _exit_after(pytestconfig.getoption("--patience")):
        first_call, result = batch(1)
    pairs = zip(_as_tuple(result), expected, strict=True)
    differences = [_difference(a if work.to_host else library.get(a), wanted, work) for a, wanted in pairs]
    del result, pairs
    with alone():
        seconds = batch(1)[0]
        if seconds < 4 * SLOW_SECONDS:
            seconds = min(seconds, batch(1)[0])
        if seconds < ROUND_SECONDS:
            seconds = batch(3)[0] / 3
        calls = max(1, min(1000, round(ROUND_SECONDS / seconds)))
        benchmark.group = name
        slow = seconds > SLOW_SECONDS
        benchmark.pedantic(
            lambda: batch(calls)[0], rounds=3 if slow else ROUNDS, warmup_rounds=0 if slow else 1
        )
    cell.update(
        seconds=benchmark.stats.stats.median / calls / work.steps,
        agrees=not any(differences),
        first_call=first_call,
        nbytes=work.nbytes(*inputs)
        if work.nbytes
        else sum(np.asarray(a).nbytes for a in (*inputs, *expected)),
    )
    assert not any(differences), differences


def _difference(actual, expected, work):
    """How the result differs, in words; nothing if it agrees."""
    if np.shape(actual) != np.shape(expected):
        return f"shape {np.shape(actual)}, not {np.shape(expected)}"
    if np.array_equal(actual, expected):
        return ""
    step = max(1, np.size(expected) // 1_000_003) | 1  # the tolerant comparison is slow, so it takes a sample
    actual, expected = np.ravel(actual)[::step], np.ravel(expected)[::step]
    wrong = ~np.isclose(actual, expected, work.rtol, work.atol, equal_nan=True)
    if wrong.mean() <= work.outliers:
        return ""
    return f"{wrong.sum()} of {wrong.size} differ, such as {actual[wrong][:3]} for {expected[wrong][:3]}"
