"""Files and pickles that an earlier release wrote go on loading. write.py made them."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import clarray_ext as cx
from tests.support import assert_same

FOLDER = Path(__file__).with_name("0.1.0")
SCHEMES = 23  # that the release had


@pytest.fixture(scope="module")
def expected():
    with np.load(FOLDER / "expected.npz") as file:
        return dict(file)


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def assert_quantized(arrays, expected):
    assert len({q.scheme for q in arrays.values()}) == SCHEMES
    for name, q in arrays.items():
        assert q.scheme == name.split()[0]
        assert_same(q.dequantize(), expected[name], name, signed_zeros=False)


def test_a_saved_file(expected):
    arrays = cx.quant.load(FOLDER / "model.npz")
    assert_same(arrays.pop("array"), expected["array"])
    assert_quantized(arrays, expected)


def test_pickled_quantized_arrays(expected):
    assert_quantized(unpickled("quantized"), expected)


def test_pickled_arrays(expected):
    arrays = unpickled("arrays")
    for name in ("array", "view", "scalar", "0-d"):
        assert_same(arrays[name], expected[name], name)
    assert hash(arrays["scalar"]) == hash(expected["scalar"].item())
    arrays["0-d"][...] = 1
    assert arrays["0-d"] == 1


def test_pickled_generators_go_on_where_they_were(expected):
    generator, state = unpickled("generators").values()
    assert_same(generator.integers(2**40, size=5), expected["generator"])
    assert_same(generator.spawn(1)[0].integers(2**40, size=5), expected["spawned"])
    assert_same(state.randint(2**30, size=5), expected["state"])


def test_pickled_ufuncs():
    for name in ("add", "squared_difference"):
        assert unpickled("ufuncs")[name] is getattr(cx, name)
