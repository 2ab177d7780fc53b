"""Matrix products with a quantized operand, against float64 on the dequantized values."""

import numpy as np
import pytest

import clarray_ext as cx
from tests.quant.oracles import GGUF, random_blocks, sample
from tests.support import assert_same, masked_context


def check(product, a, b, packed=True):
    with cx.profile() as p:
        result = product(a if isinstance(a, cx.QuantizedArray) else cx.asarray(a), b).wait()
    assert any(event.name.startswith("product_") for event in p.kernels) == packed
    a, b = np.asarray(a), np.asarray(b)
    expected = product(a.astype("f8"), b.astype("f8"))
    assert (result.shape, result.dtype) == (expected.shape, np.result_type(a, b))
    assert (np.abs(result.get() - expected) <= 1e-6 * product(np.abs(a), np.abs(b))).all()


@pytest.mark.parametrize("name", GGUF)
def test_every_block_format(rng, name):
    raw, values = random_blocks(rng, name, (19, 1280))
    q = cx.quant.from_blocks(raw, name, values.shape)
    check(np.matmul, rng.standard_normal(1280).astype("f4"), q.T)
    check(np.matmul, rng.standard_normal(1152).astype("f4"), q[::-2, 96:-32].T)


@pytest.mark.parametrize(
    "parameters",
    [
        {"scheme": "qasymm8"},
        {"scheme": "qasymm8_signed", "scale": 0.03, "zero_point": -5},
        {"scheme": "qsymm8", "axis": 0},
        {"scheme": "int4", "block_size": 128},
        {"scheme": "uint4", "block_size": 16},
        {"scheme": "nf4"},
        {"scheme": "float8_e4m3fn", "axis": 0},
    ],
    ids=lambda parameters: parameters["scheme"],
)
def test_elementwise_schemes(rng, parameters):
    q = cx.quantize(rng.standard_normal((19, 1120)) * rng.random((19, 1)), **parameters)
    check(np.matmul, q, rng.standard_normal(1120).astype("f4"))
    check(np.matmul, q[17:2:-2, 32:], rng.standard_normal(1088).astype("f4"))


def test_shapes_and_dtypes(rng):
    q, _ = sample(rng, "blocks, packed", (70, 96))
    check(np.matmul, rng.standard_normal((2, 96)).astype("f2"), q.T)
    check(np.dot, rng.standard_normal((3, 3, 96)).astype("f4"), q.T)
    check(np.matmul, q, rng.integers(-9, 9, (96, 3), "i1"))
    across = cx.quantize(rng.standard_normal((96, 70)), "int4", axis=0, block_size=32)
    check(np.matmul, rng.standard_normal(96).astype("f4"), across)
    with pytest.raises(ValueError, match="mismatch"):
        np.ones(95, "f4") @ q.T


def test_the_general_product_takes_the_rest(rng):
    q, _ = sample(rng, "gguf", (70, 96))
    check(np.matmul, rng.standard_normal((100, 96)).astype("f4"), q.T, packed=False)
    check(np.matmul, rng.standard_normal(70).astype("f4"), q, packed=False)
    check(np.matmul, rng.standard_normal(95).astype("f4"), q[:, 1:].T, packed=False)
    check(np.matmul, rng.standard_normal(96), q.T, packed=False)
    check(np.matmul, np.ones((0, 96), "f4"), q.T, packed=False)
    check(np.matmul, q, q.T, packed=False)
    by_column, _ = sample(rng, "last axis, packed", (70, 96))
    check(np.matmul, rng.standard_normal(96).astype("f4"), by_column.T, packed=False)


@pytest.mark.parametrize("count", [5, 7, 24])
def test_rows_that_do_not_fill_a_tile(rng, count):
    q = cx.quantize(rng.standard_normal((21, 64)), "nf4")
    check(np.matmul, rng.standard_normal((count, 64)).astype("f4"), q.T)


def test_the_work_that_follows_shares_the_kernel(rng):
    q, w = sample(rng, "gguf", (70, 2048))
    x, bias = (cx.asarray(rng.standard_normal(shape, "f4")) for shape in ((2, 2048), 70))
    expected = x.get().astype("f8") @ w.T
    cache = cx.zeros((5, 3, 14, 2), "f4").wait()
    with cx.profile() as p:
        sums = x @ q.T
        y = np.maximum(sums + bias, 0).wait()
        doubled = (2 * sums).wait()
        cache[:, 1] = (x @ q.T).reshape(2, 5, 14).transpose(1, 2, 0)
    assert [event.name.startswith("product_") for event in p.kernels] == [True, False, True]
    np.testing.assert_allclose(y.get(), np.maximum(expected + bias.get(), 0), atol=1e-4)
    np.testing.assert_allclose(doubled.get(), 2 * expected, atol=2e-4)
    assert_same(cache[:, 1], sums.get().reshape(2, 5, 14).transpose(1, 2, 0))


def test_a_layer_on_a_gpu_is_two_kernels(rng):
    with masked_context(is_cpu=False):
        q, w = sample(rng, "gguf", (64, 64))
        x = cx.asarray(expected := rng.standard_normal(64, "f4"))
        with cx.profile() as p:
            for _ in range(6):
                x = x + (x / np.sqrt((x * x).mean())) @ q.T
                expected = expected + w @ (expected / np.sqrt((expected * expected).mean()))
            np.testing.assert_allclose(x.get(), expected, atol=1e-3)
    assert len(p.kernels) == 12


def test_a_product_sees_its_operands_as_they_were(rng):
    q, w = sample(rng, "gguf", (64, 64))
    x = cx.asarray(given := rng.standard_normal(64, "f4"))
    y = x @ q.T
    q[3], x[5] = 0, 7
    np.testing.assert_allclose(y.get(), w @ given, atol=1e-5)
    w, given = q.get(), x.get()
    x[::-1] = x @ q.T + x  # the kernel must not write what it has yet to read
    np.testing.assert_allclose(x.get()[::-1], w @ given + given, atol=1e-5)


def test_rows_of_the_same_format_before_and_after(rng):
    raw, values = random_blocks(rng, "iq2_xs", (4, 256))
    q = cx.quant.from_blocks(raw, "iq2_xs", values.shape)
    found = q[0].dequantize() @ q.T + q[:, 0]
    np.testing.assert_allclose(found.get(), values[0].astype("f8") @ values.T + values[:, 0], 1e-4, 1)


def test_pending_operands_and_a_quantized_output(rng):
    x = cx.asarray(rng.standard_normal((8, 64)).astype("f4"))
    q = cx.quantize(x, scale=0.1, zero_point=128)
    out = cx.QuantizedArray(np.zeros(8, "i2"), 0.01)
    np.matmul(q, np.exp(x[0]), out=out)
    np.testing.assert_allclose(out.get(), q.get() @ np.exp(x[0].get()), atol=0.0051)


@pytest.mark.parametrize("scheme", ["q4_0", "nf4"])
def test_a_gpu_takes_long_rows_with_larger_teams(scheme, rng):
    with masked_context(is_cpu=False):
        q = cx.quantize(rng.standard_normal((11, 4160), "f4"), scheme, block_size=32)
        x = rng.standard_normal(4160, "f4")
        np.testing.assert_allclose((q @ x).get(), q.dequantize().get().astype("f8") @ x, 1e-4, 1e-4)


@pytest.mark.parametrize("register_bytes", [16, 32, 64])
def test_a_cpu_of_any_width_looks_levels_up(register_bytes, rng):
    if not cx.zeros(0).device.is_cpu:
        pytest.skip("needs a CPU")
    with masked_context(register_bytes=register_bytes):
        raw, values = random_blocks(rng, "iq4_nl", (5, 64))
        check(
            np.matmul, cx.quant.from_blocks(raw, "iq4_nl", values.shape), rng.standard_normal((64, 3), "f4")
        )
