"""New lengths, offsets and scalars are neither planned nor captured again, and whole loops settle."""

from concurrent.futures import wait

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import clarray_ext as cx
from clarray_ext.base.tracing import Trace
from clarray_ext.cl.queue import KernelQueue
from clarray_ext.codegen import limits
from clarray_ext.ndarray import dispatch
from tests.support import assert_same, masked_context


def count_calls(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(args) or real(*args))
    return calls


def eliminate(a, v, n):
    a[n:, n:] -= a[n:, n - 1 : n] * a[n - 1, n:] % 3


STEPS = {
    "ufunc": lambda a, v, n: v[:n] + v[1 : n + 1] * n,
    "rows": lambda a, v, n: a[:n, n:] - v[:n, None],
    "reduction": lambda a, v, n: a[:n, 1:].max(0) + v[n:].sum(),
    "product": lambda a, v, n: a[n:, :n] @ v[:n],
    "where": lambda a, v, n: np.where(v[:n] > n % 7, v[:n], 0.5 * n),
    "clip": lambda a, v, n: np.clip(v[:n], 1, n),
    "recurrence": lambda a, v, n: v.__setitem__(n, (v[n] - a[n, :n] @ v[:n]) % 11),
    "block": eliminate,
}


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_a_new_size_is_not_planned_and_its_routine_does_not_run(step, rng, monkeypatch):
    monkeypatch.setattr(limits, "GPU_SMALL", 300 * 300)  # larger kernels also vary with alignment
    host = rng.integers(0, 9, (300, 300)), rng.integers(0, 9, 300)
    with masked_context():
        ours = [cx.asarray(array) for array in host]

        def run(sizes):
            for n in sizes:
                result, expected = step(*ours, n), step(*host, n)
                if expected is not None:
                    assert_same(result, expected)

        run(range(130, 190, 2))
        traces, routines = (
            count_calls(monkeypatch, Trace, "while_open"),
            count_calls(monkeypatch, dispatch, "_run"),
        )
        run(range(131, 189, 2))
        assert (len(traces), len(routines)) == (0, 0)
        for array, expected in zip(ours, host, strict=True):
            assert_same(array, expected)


def test_a_step_of_a_recurrence_is_one_kernel():
    w, x = cx.arange(1.0, 41).wait(), cx.ones(40).wait()
    with cx.profile() as profile:
        for i in range(2, 40):
            x[i] = (1 - w[:i] @ x[:i]) / w[i]
    assert len(profile.kernels) == 38


def test_a_reduction_takes_in_the_work_that_follows_it(rng):
    host = rng.integers(0, 9, (20, 30))
    a = cx.asarray(host)
    with cx.profile() as profile:
        total = a.sum(0)
        assert_same((total * 2 + a[0])[::-1] + 0, (host.sum(0) * 2 + host[0])[::-1])
        assert_same(total, host.sum(0))
    assert len(profile.kernels) <= 2
    with cx.profile() as profile:
        assert_same(np.sqrt(a.sum(1) + 1.0), np.sqrt(host.sum(1) + 1.0))
    assert len(profile.kernels) == 1


def test_tiny_kernels_that_keep_coming_share_a_launch(context, rng, monkeypatch):
    if context.device.is_pocl:
        pytest.skip("PoCL 3.1 crashes on a GPU's unrolled barriers, which a CPU never gets")
    host = rng.integers(0, 9, (30, 32))
    with masked_context(is_cpu=False):
        ours = cx.asarray(host)
        launches = count_calls(monkeypatch, KernelQueue, "_enqueue")
        for u in (host, ours):
            for step in range(200):
                u[0] = u[1] + step
                u[:, 0] = u[::-1, 0] % 5
                u[step % 30, 3] = u[:, 0] @ u[0, :30] % 7
                u[1, 1:] = u[1, :-1] + u[step % 30, 3]
                wait(chain._build for chain in ours.context.kernels._chains.values() if chain._build)
        assert_same(ours, host)
    assert len(launches) < 300


@pytest.mark.parametrize("count", [3, 40])
def test_a_loop_over_many_arrays_settles(count, rng):
    def mix(arrays):
        for _ in range(124):
            arrays = [arrays[i] * 0.5 + arrays[i - 1] * 0.5 for i in range(count)]
        return arrays

    host = list(rng.random((count, 9), "f4"))
    with masked_context() as context:
        for ours, expected in zip(mix([cx.asarray(array) for array in host]), mix(host), strict=True):
            assert_same(ours, expected)
    assert context.programs.compiles <= 10


def test_a_loop_that_never_reads_settles():
    def drift(a, b):
        for _ in range(300):
            b = b + 0.02
            c = b + a
        return c

    with masked_context() as context:
        assert_same(drift(cx.ones(9).wait(), cx.zeros(9).wait()), drift(np.ones(9), np.zeros(9)))
    assert context.programs.compiles <= 12


def test_a_long_formula_is_one_kernel(rng):
    def formula(a, b):
        named = []
        for stage in range(60):
            mixed = a * (stage % 5) + b
            a, b = mixed / (1 + a * a), a
            named += mixed, a
        return a

    host = rng.random((2, 50))
    ours = cx.asarray(host)
    with cx.profile() as profile:
        assert_same(formula(*ours), formula(*host))
    assert len(profile.kernels) == 1


def test_a_named_value_survives_the_write_that_it_feeds():
    host, ours = np.arange(10), cx.arange(10).wait()
    kept = []
    for x in (host, ours):
        value = x[:-1] + x[1:]
        x[1:] = value
        later = value * 2
        x[3] = -1
        x[4:6] = x[3] * x[4:6]
        kept.append((value, later))
    for array, expected in zip((ours, *kept[1]), (host, *kept[0]), strict=True):
        assert_same(array, expected)


@pytest.mark.parametrize("size", [100, 5000])
def test_a_view_that_overlaps_itself_is_updated_once(size):
    x = cx.zeros(size).wait()
    windows = sliding_window_view(x, 40, writeable=True)
    windows += 1
    assert_same(x, np.ones(size))


def test_small_arrays_remember_their_values_until_they_are_written():
    starts, table = cx.asarray([0, 2, 5]), cx.arange(9).wait()
    with cx.profile() as profile:
        assert (table[starts[1] : starts[2]].shape, table[starts].shape) == ((3,), (3,))
        assert not profile.transfers
        assert [int(table[k]) for k in range(9)] == list(range(9))
        assert len(profile.transfers) == 1
    starts[1], table[4] = 9, -4
    assert (int(starts[1]), int(table[4])) == (9, -4)
    with pytest.raises(IndexError):
        table[starts]
