"""`cx.matmul` with a bias, an activation and quantized operands."""

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.nn import affine as affine_module
from tests.kernels.test_matmul import skeleton, tensor_context  # noqa: F401
from tests.nn.oracles import affine, onnx, output
from tests.support import assert_same, random_array


@pytest.fixture
def large(skeleton, monkeypatch):  # noqa: F811
    """Small products take the way of large ones."""
    monkeypatch.setattr(affine_module, "FEW_PRODUCTS", 0)


@pytest.mark.parametrize(
    ("a", "b", "axis", "shifted"),
    [
        (((2, 33, 70), "u1"), ((70, 45), "i1"), 1, False),
        (((33, 70), "u1"), ((70, 45), "u1"), 1, True),
        (((19, 64), "i1"), ((3, 64, 32), "i1"), None, True),
    ],
)
def test_codes_equal_qlinear_matmul(large, rng, a, b, axis, shifted):
    (left, qa), (right, qb) = affine(rng, *a), affine(rng, *b, axis, shifted)
    expected = onnx("QLinearMatMul", *left, *right, np.float32(2.5), np.dtype(a[1]).type(9))
    out = output(expected.shape, a[1], 2.5, 9)
    assert cx.matmul(qa, qb, out=out) is out
    assert_same(out.codes, expected)
    assert len(np.unique(expected)) > 10


def test_sums_equal_matmul_integer_beyond_float32(large, rng):
    a, b = rng.integers(200, 256, (9, 1500), "u1"), rng.integers(0, 60, (1500, 20), "u1")
    expected = onnx("MatMulInteger", a, b, np.uint8(3), np.uint8(250))
    assert (expected.astype("f4") != expected).any()
    qa, qb = cx.QuantizedArray(a, 0.5, 3), cx.QuantizedArray(b, 0.25, 250)
    assert_same(cx.matmul(qa, qb, out=output((9, 20), "i4", 0.125, 0)).codes, expected)
    assert_same(cx.matmul(qa, qb), expected.astype("f4") / 8)


def test_sums_pass_int32():
    a = cx.QuantizedArray(np.zeros((6, 40000), "u1"), 1, 255)
    assert_same(cx.matmul(a, a.T), np.full((6, 6), 255 * 255 * 40000, "f4"))


@pytest.mark.parametrize("kind", ["int32", "qsymm32", "qsymm32 of another scale", "float"])
def test_bias_activation_and_requantization_are_one_kernel(rng, kind):
    (a, a_scale, a_zero), qa = affine(rng, (20, 50), "u1")
    (w, w_scale, _), qw = affine(rng, (24, 50), "i1", 0, shifted=False)
    steps, scale = rng.integers(-20000, 20000, 24, "i4") * 2, a_scale * w_scale
    bias = {
        "int32": lambda: cx.asarray(steps),
        "qsymm32": lambda: cx.QuantizedArray(steps, scale, axis=0),
        "qsymm32 of another scale": lambda: cx.QuantizedArray(steps // 2, scale * 2, axis=0),
        "float": lambda: cx.asarray(steps * scale, "f4"),
    }[kind]()
    out = output((20, 24), "u1", 0.37, 11)
    for operand in (qa, qw, bias, out):
        operand.wait()
    with cx.profile() as profile:
        codes = cx.matmul(qa, qw.T, bias=bias, activation="relu", out=out).codes.get()
    assert len(profile.kernels) == 1
    real = np.maximum(((a.astype(int) - a_zero) @ w.T + steps) * scale.astype("f8"), 0)
    assert np.abs(codes - np.minimum(real / 0.37 + 11, 255)).max() < 0.5001
    np.testing.assert_allclose(cx.matmul(qa, qw.T, bias=bias, activation="relu").get(), real, 1e-6, 1e-4)


@pytest.mark.parametrize(
    ("a", "b"), [((40,), (40, 7)), ((3, 5, 40), (40,)), ((40,), (40,)), ((0, 4), (4, 3))]
)
def test_vectors_and_calibrated_operands(rng, a, b):
    qa, qb = (cx.quantize(rng.standard_normal(shape) + 1) for shape in (a, b))
    np.testing.assert_allclose(cx.matmul(qa, qb).get(), qa.get().astype("f8") @ qb.get(), 1e-5, 1e-5)


def test_other_operands_mean_their_real_values(rng):
    x, bias = rng.standard_normal((12, 64), "f4"), rng.standard_normal(10, "f4")
    qx = cx.quantize(x, axis=1)
    for a, scheme in ((x, "q4_0"), (qx, "qsymm8")):
        w = cx.quantize(rng.standard_normal((10, 64)), scheme)
        expected = np.tanh(np.asarray(a) @ w.get().T + bias)
        np.testing.assert_allclose(cx.matmul(a, w.T, bias=bias, activation="tanh").get(), expected, atol=2e-5)
    out = cx.quantize(x[:, :10], axis=0)
    np.testing.assert_allclose(
        cx.matmul(qx, w.T, bias=bias, activation="tanh", out=out).get(), expected, atol=0.005
    )


def test_floats_are_one_kernel_and_ignore_the_options_around(rng):
    hosts = [rng.integers(-3, 4, shape).astype("f4") for shape in ((20, 30), (30, 17), 17)]
    a, b, bias = map(cx.asarray, hosts)
    with cx.profile() as profile, cx.options(activation="square"):
        result = cx.matmul(a, b, bias=bias, activation=cx.Activation("leaky_relu", 0.5)).wait()
    sums = hosts[0] @ hosts[1] + hosts[2]
    assert_same(result, np.maximum(sums, sums / 2), signed_zeros=False)
    assert len(profile.kernels) == 1


def test_a_python_bias_keeps_the_dtype_and_errstate_does_not_apply():
    a = np.full((2, 3), 2, "f2")
    qa = cx.QuantizedArray(a.astype("u1"), 1)
    with np.errstate(all="raise"):
        assert_same(cx.matmul(a, a.T, bias=0.5), np.full((2, 2), 12.5, "f2"))
        assert_same(cx.matmul(qa, qa.T, bias=np.ones(2)), np.full((2, 2), 13, "f4"))
        assert_same(cx.matmul(qa, qa.T, out=output((2, 2), "u1", 2, 1)).codes, np.full((2, 2), 7, "u1"))


def test_numpys_call_is_as_it_was(rng):
    a, b = random_array(rng, (5, 9), "i1"), random_array(rng, (9, 8), "i1")
    assert_same(cx.matmul(a, b), a @ b)
    assert_same(cx.matmul(a, b, dtype="i4"), np.matmul(a, b, dtype="i4"))
    out = cx.zeros((5, 8), "i2")
    assert cx.matmul(a, b, out) is out
    assert_same(out, (a @ b).astype("i2"))


def test_calls_that_come_again(rng):
    """They are replayed. One output has given parameters, and the other calibrates its own."""
    _, w = affine(rng, (16, 16), "i1", 1)
    outs = output((8, 16), "u1", 2, 100), cx.quantize(np.ones((8, 16)), "qsymm16")
    for scale in (0.01,) * 5 + (0.02,):
        x = cx.QuantizedArray(random_array(rng, (8, 16), "u1"), scale, 128)
        for out in outs:
            assert cx.matmul(x, w, out=out) is out
            assert np.abs(out.get() - x.get() @ w.get()).max() < 0.51 * float(out.scale)


def test_under_jit(rng):
    (_, first), (_, second), (_, w) = (affine(rng, (16, 16), "u1") for _ in range(3))

    def layer(x):
        return cx.matmul(x, w, activation="relu6", out=output((16, 16), "u1", 0.03, 0))

    fast = cx.jit(layer)
    for x in (first, second, first):
        assert_same(fast(x).codes, layer(x).codes.get())
    assert fast._tapes


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"bias": np.ones(3)}, ValueError, "does not broadcast"),
        ({"bias": np.ones((2, 3, 5))}, ValueError, "does not broadcast"),
        ({"bias": np.ones(5, "i4")}, TypeError, "two affine 8-bit operands"),
        ({"activation": "rule"}, ValueError, "unknown activation"),
        ({"activation": 3}, TypeError, "a name or an Activation"),
        ({"activation": "relu", "out": np.ones((5, 3))}, ValueError, "output array has shape"),
    ],
)
def test_errors(keywords, error, message):
    with pytest.raises(error, match=message):
        cx.matmul(np.ones((3, 4)), cx.quantize(np.ones((4, 5))), **keywords)
