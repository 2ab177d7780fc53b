"""A call that comes again is replayed, and nobody can tell."""

import gc
import weakref

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.capture import routines
from clarray_ext.ndarray import dispatch
from tests.support import assert_same

OFTEN = routines.CALLS_BEFORE_TAPE + 2

CALLS = {
    "sum": lambda a, b: a.sum(1, keepdims=True),
    "scalar": lambda a, b: a[1:].max(),
    "mean": lambda a, b: np.mean(a, (0, 1)),
    "where": lambda a, b: np.where(a > 4, a, b),
    "clip": lambda a, b: np.clip(a, 2, 5),
    "join": lambda a, b: np.concatenate([a, b[::-1], a], axis=1),
    "pad": lambda a, b: np.pad(a, 2, constant_values=7),
    "product": lambda a, b: a @ b.T,
    "take": lambda a, b: a[b[0] % 3, 1:],
    "list": lambda a, b: np.isin(a, [1, 2, 3]),
    "mask": lambda a, b: a[a > b],
    "keywords": lambda a, b: np.add(a, b, dtype="i2", casting="unsafe"),
    "constants": lambda a, b: np.median(a, axis=1),
    "several": lambda a, b: np.stack(np.divmod(a, 3)),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_each_call_sees_its_own_data(call, rng, monkeypatch):
    for round in range(2 * OFTEN + 2):
        x, y = rng.integers(0, 9, (2, 4, 6))
        a, b = cx.asarray(x), cx.asarray(y)
        if round == 2 * OFTEN + 1:  # by now no routine may run, only its tape
            monkeypatch.setattr(dispatch, "_run", None)
        result = call(a + 0 if round == OFTEN else a, b)
        monkeypatch.undo()
        a[1, 1] = -1
        assert_same(result, call(x, y))
        assert cx.isscalar(result) == np.isscalar(call(x, y))


CHANGES = {
    "indices": lambda a, b: a.__setitem__((b[0] % 4, b[1] % 6), b[2]),
    "mask": lambda a, b: a.__setitem__(a > b, 0),
    "part": lambda a, b: np.copyto(a[1:], b[0]),
    "whole": lambda a, b: np.clip(b, 2, 5, out=a),
    "own values": lambda a, b: np.copyto(a, a[::-1] + b),
    "itself": lambda a, b: np.cumsum(a[::-1], 0, out=a),
    "at": lambda a, b: np.add.at(a, (b[0] % 4, 1), b[1]),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_reaches_every_view_and_no_earlier_reader(change, rng):
    for round in range(OFTEN + 2):
        x, y = rng.integers(0, 9, (2, 4, 6))
        a, b = cx.asarray(x) + 0 if round % 2 else cx.asarray(x), cx.asarray(y)
        view, reader, earlier = a.T, a * 2, x * 2
        assert (change(a, b) is a) == (change(x, y) is x)
        assert_same(view, x.T)
        assert_same(reader, earlier)


def test_an_uploaded_result_is_the_callers_own():
    for _ in range(OFTEN):
        a = cx.zeros(2, int).wait()
        edges = np.histogram_bin_edges(a, 2, (0, 4))
        assert edges.tolist() == [0, 2, 4]
        edges[1] = 9


def test_files_are_read_and_written_every_time(tmp_path):
    for k in range(OFTEN):
        np.save(str(tmp_path / "a.npy"), cx.full(3, k).wait())
        np.savetxt(str(tmp_path / "a.txt"), cx.full(3, k).wait())
        assert (
            cx.load(str(tmp_path / "a.npy")).tolist()
            == cx.loadtxt(str(tmp_path / "a.txt")).tolist()
            == [k] * 3
        )


def test_new_arrays_go_where_they_are_asked_to():
    other = cx.Context(cx.current_context().device)
    for _ in range(OFTEN):
        with other:
            assert cx.arange(5).context is other
            assert cx.zeros_like(cx.ones(2), device=0).device.name == cx.devices()[0].name
        assert cx.arange(5).context is cx.current_context()


def test_the_routine_itself_is_not_called_again(monkeypatch):
    real, calls = dispatch.IMPLEMENTATIONS[np.std], []
    monkeypatch.setitem(dispatch.IMPLEMENTATIONS, np.std, lambda a: calls.append(0) or real(a))
    with cx.Context(cx.current_context().device):
        deviations = [cx.asarray([-k, k], "f4").std().item() for k in range(9)]
    assert (deviations, len(calls)) == (list(range(9)), routines.CALLS_BEFORE_TAPE + 1)


def test_a_callback_runs_every_time():
    calls = []

    class Total:
        def __new__(cls, line):
            calls.append(0)
            return line.sum()

    for _ in range(OFTEN + 1):
        assert np.apply_along_axis(Total, 0, cx.ones((2, 1))).tolist() == [2]
    assert len(calls) == OFTEN + 1


def test_replayed_work_still_fuses():
    a = cx.arange(9.0, dtype="f4").wait()
    for _ in range(OFTEN):
        with cx.profile() as profile:
            (np.where(a > 3, np.clip(a * 2, 0, 9), 0) + 1).wait()
        assert len(profile.kernels) == 1


def test_equal_arguments_of_other_kinds_are_told_apart():
    host = np.array([3, -3], "i2")
    a = cx.asarray(host)
    for value in (0, False, 0.0, -0.0, np.float32(0), np.float32(-0.0), np.int64(0), np.uint64(0)):
        for _ in range(OFTEN):
            assert_same(np.where(a > 0, a, value), np.where(host > 0, host, value))


def test_options_are_part_of_the_call():
    a = cx.asarray([200], "u1")
    for saturate in (True, False, True):
        for _ in range(OFTEN):
            assert cx.add(a, 100, saturate=saturate).tolist() == [255 if saturate else 44]


def test_views_still_alias_and_new_arrays_do_not():
    for _ in range(OFTEN):
        a = cx.zeros((2, 4), "i4")
        left, right = np.split(a, 2, axis=1)
        first, second = np.empty_like(a), np.empty_like(a)
        right += 1
        first[0], second[0] = 5, 6
        assert (a.tolist(), first[0, 0], left.shape) == ([[0, 0, 1, 1]] * 2, 5, (2, 2))
        assert np.atleast_1d(a) is a and not np.broadcast_to(a, (3, 2, 4)).flags.writeable


def test_a_call_that_writes_or_warns_does_so_every_time():
    for k in range(OFTEN):
        a, out = cx.full((2, 3), k), cx.zeros(3, int)
        assert np.sum(a, 0, out=out) is out and out.tolist() == [2 * k] * 3
        with pytest.warns(np.exceptions.ComplexWarning):
            np.concatenate([a * 1j, a], dtype="f4", casting="unsafe")


def test_a_recipe_keeps_no_array_and_no_context_alive():
    gc.disable()
    try:
        with cx.Context(cx.current_context().device) as context:
            for _ in range(OFTEN):
                cx.ones(1000).wait().std().wait()
            cx.synchronize()
        assert context.pool.used_bytes == 0
        alive = weakref.ref(context)
        del context
        assert alive() is None
    finally:
        gc.enable()


def test_contexts_still_do_not_mix():
    a, other = cx.ones(3).wait(), cx.ones(3, device=cx.Context(cx.current_context().device)).wait()
    for _ in range(OFTEN):
        np.concatenate([a, a])
    with pytest.raises(ValueError, match="to_device"):
        np.concatenate([a, other])
