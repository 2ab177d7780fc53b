"""Writes to an array whose parameters were calibrated."""

import copy
import pickle

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.quant import coded
from tests.quant.oracles import KINDS, spread
from tests.quant.test_indexing import random_key

ROW = np.float32([0.1, -0.2, 0.3, 0.4])


def cache(scheme="qsymm8", **arguments):
    return cx.quantize(cx.zeros((4, 4), "f4"), scheme, **{"axis": 0} | arguments)


def assert_holds_row(kv, error=0.002):
    np.testing.assert_allclose(kv.get(), np.outer([0, 1, 0, 0], ROW), atol=error)


@pytest.mark.parametrize(
    ("scheme", "arguments", "error"),
    [
        ("qsymm8", {}, 0.002),
        ("qasymm8", {"axis": None}, 0.002),
        ("qasymm8", {"axis": 1}, 0.002),
        ("qasymm8", {"zero_point": 128}, 0.002),
        ("qasymm8", {"scale": [0.004] * 4}, 0.0021),
        ("uint4", {"axis": 1, "block_size": 3}, 0.02),
        ("nf4", {"axis": 0, "block_size": 2}, 0.001),
    ],
)
def test_a_cache_of_zeros_takes_values(scheme, arguments, error):
    kv = cache(scheme, **arguments)
    kv[1] = ROW
    assert_holds_row(kv, error)
    for name in {"scale", "zero_point"} & set(arguments):
        assert (getattr(kv, name).get() == np.float32(arguments[name])).all()


def test_every_way_to_write_calibrates():
    def add_in_place(kv):
        kv[1] += ROW

    def one_by_one(kv):
        for column in (3, 2, 1, 0):
            kv[1, column] = ROW[column]

    for write in (
        add_in_place,
        one_by_one,
        lambda kv: np.negative(-ROW, out=kv[1]),
        lambda kv: kv.T.__setitem__(np.s_[::-1, None, 1], ROW[::-1, None]),
    ):
        view = (kv := cache())[:]
        write(kv)
        assert_holds_row(view)


def test_copies_calibrate_too_and_on_their_own(tmp_path):
    def saved(q):
        cx.quant.save(tmp_path / "kv", {"kv": q})
        return cx.quant.load(tmp_path / "kv")["kv"]

    rows, columns = np.indices((4, 4))
    for axis in (0, None):
        original = cache(axis=axis)
        for duplicate in (
            copy.copy,
            saved,
            lambda q: pickle.loads(pickle.dumps(q)),
            lambda q: q[:, [0, 1, 2, 3]],
            lambda q: q[rows, columns],
        ):
            kv = duplicate(original)
            kv[1] = ROW
            assert_holds_row(kv)
        assert (original.scale.get() == 1).all()


def test_a_configured_function_calibrates():
    def store(kv, row):
        kv[1] = row

    kv = cache()
    operator = cx.configure(store, kv, ROW)
    operator(kv, ROW)
    assert_holds_row(kv)
    with pytest.raises(ValueError, match="not arranged like"):
        operator(cache(scale=[1] * 4), ROW)


def test_given_parameters_stay():
    kv = cache(scale=[0.25] * 4)
    kv[1] = [0.1, -0.2, 99, 0.4]
    assert kv[1].get().tolist() == [0, -0.25, 31.75, 0.5]


def test_part_of_a_group_changes_its_parameters_only_to_avoid_clipping():
    q = cx.quantize(np.float32([[127, 3, 5], [127, 3, 5]]), "qsymm8", axis=0)
    with cx.options(activation="relu", saturate=True):
        q[:, 0] = [-2, -254]
    assert q.scale.tolist() == [1, 2]
    assert q.get().tolist() == [[-2, 3, 5], [-254, 4, 4]]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "gguf"])
def test_random_writes_are_within_half_a_step(rng, kind):
    q = cx.quantize(rng.standard_normal((6, 70)), **KINDS[kind])
    for size in (0.1, 3, 10):
        expected, key = q.get(), random_key(rng, q.shape[::-1])
        expected.T[key] = values = rng.standard_normal(expected.T[key].shape) * size
        q.T[key] = values
        assert (np.abs(q.get() - expected) <= 0.501 * spread(q, "scale")).all(), key


def test_an_interrupt_leaves_codes_and_parameters_in_step(monkeypatch):
    kv, calls, write = cache(), [], coded.write

    def interrupted(*arguments):
        calls.append(write(*arguments))
        if len(calls) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(coded, "write", interrupted)
    with pytest.raises(KeyboardInterrupt):
        kv[1] = ROW
    assert_holds_row(kv)
