"""Times every workload on every peer, to completion, after checking its result against NumPy."""

import time
import warnings
from contextlib import nullcontext
from functools import lru_cache

import numpy as np
import pytest

from . import workloads  # noqa: F401 (registers them)
from .peers import peer, peer_names
from .workload import WORKLOADS

ROUNDS = 9
ROUND_SECONDS = 0.01  # calls are batched to about this, so that one wait for the device is spread over them


def _as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


@lru_cache(1)
def _reference(make_inputs, code):
    for other in peer_names():
        peer(other).release()
    inputs = make_inputs(np.random.default_rng(0))
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        return inputs, _as_tuple(code(np, *[array.copy("K") for array in inputs]))


@pytest.mark.parametrize(
    ("name", "peer_name"),
    [
        pytest.param(name, other, id=f"{work.group}-{name}-{other}")
        for name, work in WORKLOADS.items()
        for other in peer_names()
        if work.runs_on(other)
    ],
)
def test_workload(name, peer_name, benchmark, alone):
    work, library = WORKLOADS[name], peer(peer_name)
    inputs, expected = _reference(work.inputs, work.code)
    function, prepare = work.function(library), work.prepare.get(peer_name.split(".")[0], lambda *a: a)

    def arguments():
        return prepare(*map(library.put, inputs))

    resident = None if work.from_host else arguments()

    def once():
        result = function(*(resident or arguments()))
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

    with alone() if work.compilers else nullcontext():
        first_call, result = batch(1)
    for actual, wanted in zip(_as_tuple(result), expected, strict=True):
        _check(actual if work.to_host else library.get(actual), wanted, work)
    del result, actual
    with alone():
        seconds = min(batch(1)[0], batch(1)[0])
        if seconds < ROUND_SECONDS:
            seconds = batch(3)[0] / 3
        calls = max(1, min(1000, round(ROUND_SECONDS / seconds)))
        benchmark.group = name
        benchmark.extra_info.update(
            workload=name,
            group=work.group,
            peer=peer_name,
            calls=calls,
            first_call=first_call,
            nbytes=work.nbytes(*inputs)
            if work.nbytes
            else sum(np.asarray(a).nbytes for a in (*inputs, *expected)),
        )
        slow = seconds > 5 * ROUND_SECONDS
        benchmark.pedantic(
            lambda: batch(calls)[0], rounds=3 if slow else ROUNDS, warmup_rounds=0 if slow else 1
        )


def _check(actual, expected, work):
    assert np.shape(actual) == np.shape(expected)
    if not np.array_equal(actual, expected):
        # Large arrays are sampled for the tolerant comparison, which is slow.
        step = max(1, np.size(expected) // 1_000_003) | 1
        np.testing.assert_allclose(np.ravel(actual)[::step], np.ravel(expected)[::step], work.rtol, work.atol)
