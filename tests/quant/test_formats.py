"""GGUF's block formats, against the gguf package."""

import pickle

import gguf
import numpy as np
import pytest

import clarray_ext as cx
from tests.quant.oracles import GGUF, by_formula, ggml_type, random_blocks
from tests.support import assert_same


@pytest.mark.parametrize("name", GGUF)
def test_any_bytes_decode_as_in_gguf(rng, name):
    size, nbytes = gguf.GGML_QUANT_SIZES[ggml_type(name)]
    raw = rng.integers(0, 256, (40, 1024 // size * nbytes), "u1")  # with infinite and subnormal scales
    expected = gguf.quants.dequantize(raw, ggml_type(name))
    q = cx.quant.from_blocks(raw, name, expected.shape)
    assert (q.scheme, q.nbytes) == (name, raw.nbytes)
    assert_same(q.dequantize(), expected)
    assert_same(q[:, 3:-5].dequantize(), expected[:, 3:-5])
    assert_same(q.to_blocks(), raw)


@pytest.mark.parametrize("name", ["q8_0", "q5_1", "q3_k"])
def test_attributes_describe_the_values(rng, name):
    raw, values = random_blocks(rng, name, (3, 512))
    q = cx.quant.from_blocks(raw.tobytes(), name, values.shape)
    np.testing.assert_array_equal(by_formula(q), values)
    for dtype in ("f2", "f8"):
        assert_same(q.dequantize(dtype), values.astype(dtype))


@pytest.mark.parametrize("name", ["q4_0", "q8_0"])
def test_encoding_equals_gguf(rng, name):
    x = (rng.standard_normal((50, 160)) * 10.0 ** rng.integers(-9, 4, (50, 1))).astype("f4")
    x[:10] = rng.integers(-4, 5, (10, 160))  # peaks of both signs, and ties
    x[10], x[11] = 0, -0.0
    x[12] = np.r_[127, np.arange(31) - 15.5].tolist() * 5
    expected = gguf.quants.quantize(x, ggml_type(name))
    assert_same(cx.quantize(x, name).to_blocks(), expected)
    assert_same(cx.quantize(x.T.copy(), name, axis=0).T.to_blocks(), expected)


@pytest.mark.parametrize("name", ["q4_0", "q8_0"])
def test_one_wild_value_does_not_spoil_its_block(name):
    x = np.ones((2, 32), "f4")
    x[0, :3], x[1, 0] = (np.nan, np.inf, -np.inf), 1e30
    values = cx.quantize(x, name).get()
    np.testing.assert_allclose(values[0], [0, 1, -1] + [1] * 29, atol=0.13)
    assert np.isfinite(values).all()


def test_empty():
    for shape in [(0, 32), (2, 0)]:
        q = cx.quantize(np.zeros(shape), "q8_0")
        assert q.copy().get().shape == shape
        assert cx.quant.from_blocks(q.to_blocks(), "q8_0", shape).shape == shape


def test_errors():
    raw, x = np.zeros(36, "u1"), np.ones((2, 32), "f4")
    q = cx.quant.from_blocks(raw, "q4_0", (2, 32))
    for call, error, cause in [
        (lambda: cx.quant.from_blocks(raw[:-1], "q4_0", 64), ValueError, "takes 36 bytes, but there are 35"),
        (lambda: cx.quant.from_blocks(raw, "q4_0", (4, 16)), ValueError, "whole blocks of 32"),
        (lambda: cx.quant.from_blocks(raw.view("i1"), "q4_0", 64), TypeError, "uint8"),
        (lambda: cx.quant.from_blocks(raw, "int4", 64), ValueError, "not a GGUF format"),
        (lambda: cx.quantize(x, "q4_k"), ValueError, "read but not written"),
        (lambda: cx.quantize(x, "q4_0", scale=1), ValueError, "its own scales"),
        (lambda: cx.quantize(x[:, 1:], "q4_0"), ValueError, "length 31"),
        (lambda: q.T.to_blocks(), ValueError, "transposes or cuts"),
        (lambda: np.add(x[:, 1:], 1, out=q[:, 1:]), ValueError, "cuts one"),
    ]:
        with pytest.raises(error, match=cause):
            call()


def test_a_codebook_goes_with_its_array(rng):
    raw, values = random_blocks(rng, "iq2_s", (4, 256))
    q, x = cx.quant.from_blocks(raw, "iq2_s", values.shape), cx.asarray(rng.standard_normal(256, "f4"))
    np.testing.assert_array_equal(by_formula(q), values)
    assert_same(pickle.loads(pickle.dumps(q[[3, 1]])).dequantize(), values[[3, 1]])

    def doubled(q, x):
        return np.concatenate([q, q]).reshape(2, 4, 256)[1] @ x

    for compiled in (cx.jit(doubled), cx.configure(doubled, q, x).run):
        for _ in range(2):
            assert_same(compiled(q, x), (q @ x).get())
