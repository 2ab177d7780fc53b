"""Stored models have negative scales, and zero for a block of zeros."""

import numpy as np
import pytest
from onnx import helper

import clarray_ext as cx
from tests.quant.oracles import onnx_round_trip, run_onnx, sample
from tests.support import assert_same


@pytest.mark.parametrize(
    ("scheme", "shape", "granularity"),
    [
        ("qasymm8", (), {}),
        ("qsymm8", (4,), {"axis": 0}),
        ("int4", (4, 2), {"axis": 1, "block_size": 32}),
        ("float8_e4m3fn", (4,), {"axis": 0}),
    ],
)
def test_negative_scales_match_onnx_runtime(rng, scheme, shape, granularity):
    x, scale = rng.standard_normal((4, 64)).astype("f4"), np.asarray(rng.uniform(0.01, 0.2, shape), "f4")
    scale.flat[::3] *= -1
    zero_point = np.full(shape, 3 * (scheme in ("qasymm8", "int4")))
    codes, values = onnx_round_trip(x, scheme, scale, zero_point, **granularity)
    assert_same(cx.quantize(x, scheme, scale=scale, zero_point=zero_point, **granularity).codes, codes)
    q = cx.QuantizedArray(codes, cx.asarray(scale), zero_point, scheme=scheme, **granularity)
    assert_same(q.dequantize(), values, signed_zeros=False)
    np.testing.assert_allclose((x @ q.T).get(), x @ values.T, atol=1e-4)


def test_stored_codes_may_have_a_scale_of_zero():
    codes, scale = np.int8([[1, -2], [3, 4], [5, -6]]), np.float32([-0.5, 0, 0.25])
    node = helper.make_node("DequantizeLinear", ["x", "s"], ["y"], axis=0)
    (values,) = run_onnx([node], codes, {"s": scale}, ["y"])
    assert_same(cx.QuantizedArray(codes, scale, axis=0).copy().dequantize(), values)
    with pytest.raises(ValueError, match="nonzero as a float32"):
        cx.QuantizedArray(codes, 1e-60)


def test_a_zero_point_is_calibrated_for_a_negative_scale():
    assert cx.quantize([-100, 0, 20], scale=-0.5).get().tolist() == [-100, 0, 20]


def test_the_attributes_of_a_gguf_format_can_be_wrapped(rng):
    q, values = sample(rng, "gguf")
    wrapped = cx.QuantizedArray(q.codes, q.scale, q.zero_point, block_size=32, scheme="uint4")
    assert_same(wrapped.dequantize(), values)
