"""Inspecting a language model's weights, at full size and wholly on the device."""

import numpy as np
import pytest

import clarray_ext as cx
from tests.support import assert_same

SHAPE = (4096, 11008)
DISTINCT = 32  # rows, repeated, so that NumPy's answers are quick


@pytest.fixture(autouse=True)
def on_the_device():
    with cx.options(fallback="raise"):
        yield


@pytest.fixture
def rows(rng):
    return rng.standard_normal((DISTINCT, SHAPE[1]), "f4") / 50


@pytest.fixture
def weights(rows):
    return cx.asarray(rows)[np.arange(SHAPE[0]) % DISTINCT].wait()


def by_hand(w):
    """int8 per channel, and 4 bits in groups of 32 with float16 scales, as people write it in NumPy."""
    scale = np.abs(w).max(axis=1, keepdims=True) / 127
    int8 = np.clip(np.rint(w / scale), -127, 127).astype("i1")
    groups = w.reshape(len(w), -1, 32)
    low = groups.min(axis=2, keepdims=True).astype("f2")
    step = ((groups.max(axis=2, keepdims=True) - low) / 15).astype("f2")
    codes = np.clip(np.rint((groups - low) / step), 0, 15).astype("u1")
    nibbles = np.bitwise_or(codes[..., :16], np.left_shift(codes[..., 16:], 4))
    blocks = np.concatenate([step.view("u1"), low.view("u1"), nibbles], axis=2)
    unpacked = np.concatenate([np.bitwise_and(nibbles, 15), np.right_shift(nibbles, 4)], axis=2)
    return int8, blocks, (unpacked * step.astype("f4") + low).reshape(w.shape)


def next_token(hidden):
    gated = hidden / (1 + np.exp(-hidden))
    e = np.exp(gated - gated.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def test_quantizing_by_hand(rows, weights):
    int8, blocks, values = by_hand(weights)
    for actual, expected in zip((int8, blocks, values), by_hand(rows), strict=True):
        assert_same(actual[-DISTINCT:], expected)
    assert (cx.quantize(weights, "qsymm8", axis=0).codes == int8).all()
    assert np.allclose(cx.quant.from_blocks(blocks, "q4_1", SHAPE), values, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("parameters", "error"),
    [
        ({"scheme": "qsymm8", "axis": 0}, 0.01),
        ({"scheme": "uint4", "block_size": 32}, 0.09),
        ({"scheme": "q4_0"}, 0.09),
    ],
    ids=["int8", "uint4", "q4_0"],
)
def test_inspection(rng, rows, weights, parameters, error, tmp_path):
    cx.quant.save(tmp_path / "w.npz", {"w": cx.quantize(weights, **parameters)})
    q = cx.quant.load(tmp_path / "w.npz")["w"]
    values = q[:DISTINCT].get()
    relative = np.sqrt(np.mean(np.square(q - weights))) / np.linalg.norm(weights) * q.size**0.5
    assert float(relative) == pytest.approx(np.linalg.norm(values - rows) / np.linalg.norm(rows), 1e-3)
    assert error / 2 < float(relative) < error
    counts, _ = np.histogram(q[:DISTINCT] - weights[:DISTINCT], 16, (-0.01, 0.01))
    assert_same(counts, np.histogram(values - rows, 16, (-0.01, 0.01))[0])

    x, ids = rng.standard_normal((40, SHAPE[1]), "f4"), np.array([[4095, 7], [33, 7]])
    with cx.profile() as p:
        looked_up = np.take(q, ids, axis=0).dequantize().wait()
        columns = q.T[ids].get()
        few, many, back = (x[:3] @ q.T).wait(), (x @ q.T).wait(), (x[0, : SHAPE[0]] @ q).wait()
    assert max(event.nbytes for event in p.allocations) < weights.nbytes / 32
    whole_rows = np.arange(SHAPE[0]) % DISTINCT
    assert_same(looked_up, values[ids % DISTINCT])
    np.testing.assert_array_equal(columns, values.T[ids][..., whole_rows])
    hidden = (x @ values.T)[:, whole_rows]
    np.testing.assert_allclose(many.get(), hidden, atol=1e-4)
    np.testing.assert_allclose(back.get(), x[0, : SHAPE[0]].reshape(-1, DISTINCT).sum(0) @ values, atol=1e-4)
    np.testing.assert_allclose(next_token(few).get(), next_token(hidden[:3]), rtol=1e-3)
    assert_same(np.argmax(next_token(few), axis=1) % DISTINCT, hidden[:3].argmax(1))
