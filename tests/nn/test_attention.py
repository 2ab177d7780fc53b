"""Attention against its definition in float64."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import clarray_ext as cx
from clarray_ext.nn import attention
from tests.kernels.test_matmul import skeleton, tensor_context  # noqa: F401
from tests.support import assert_same

TOLERANCES = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 3e-6, "float64": 1e-13}


def definition(q, k, v, mask=None, causal=False, scale=None, length=None):
    q, k, v = (np.asarray(x).astype("f8") for x in (q, k, v))
    if k.ndim > 2 and q.ndim > 2 and q.shape[-3] > k.shape[-3]:
        k, v = (np.repeat(x, q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.mT * (q.shape[-1] ** -0.5 if scale is None else scale)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    scores, v = scores[..., :length], v[..., :length, :]
    if causal:
        shift = 0 if length is None else length - q.shape[-2]
        scores = np.where(np.tri(*scores.shape[-2:], shift, bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-1e300))
    return weights @ v / np.maximum(weights.sum(-1, keepdims=True), 1e-300)


def check(result, expected, dtype="f4"):
    assert (result.shape, result.dtype) == (expected.shape, dtype)
    tolerance = TOLERANCES[result.dtype.name]
    np.testing.assert_allclose(result.get().astype("f8"), expected, tolerance, tolerance)


def operands(rng, q, k, value_depth=None, dtype="f4"):
    shapes = q, k, (*k[:-1], value_depth or k[-1])
    return [rng.standard_normal(shape).astype(dtype) for shape in shapes]


@pytest.mark.parametrize(
    ("dtype", "q", "k", "value_depth", "keywords"),
    [
        ("f4", (2, 70, 32), (2, 70, 32), None, {"causal": True}),
        ("f4", (2, 4, 9, 19), (1, 2, 75, 19), 7, {"causal": True, "length": 70, "scale": -0.3}),
        ("f8", (3, 35, 6), (3, 67, 6), 20, {"causal": True, "length": 30}),
        ("f2", (2, 40, 64), (1, 130, 64), None, {}),
        (bfloat16, (50, 24), (45, 24), 40, {"causal": True}),
    ],
)
def test_prompts(skeleton, rng, dtype, q, k, value_depth, keywords):  # noqa: F811
    hosts = operands(rng, q, k, value_depth, dtype)
    check(attention(*map(cx.asarray, hosts), **keywords), definition(*hosts, **keywords), dtype)


@pytest.mark.parametrize(
    ("dtype", "q", "k", "value_depth"),
    [
        ("f4", (9, 1, 64), (3, 700, 64), None),
        ("f2", (1, 1, 128), (1, 700, 128), None),
        ("f8", (2, 3, 5), (2, 700, 5), 3),
        ("f4", (2, 1024), (700, 1024), 1000),
    ],
)
def test_tokens_read_nothing_past_the_length(rng, dtype, q, k, value_depth):
    q, k, v = operands(rng, q, k, value_depth, dtype)
    for length in (700, 513, 128, 3, 1, 0):
        expected = definition(q, k[..., :length, :], v[..., :length, :])
        k[..., length:, :] = v[..., length:, :] = np.nan
        check(attention(q, k, v, length=length), expected, dtype)


@pytest.mark.parametrize("kind", ["bool", "added"])
def test_masks(skeleton, rng, kind):  # noqa: F811
    q, k, v = operands(rng, (2, 2, 20, 16), (2, 1, 70, 16))
    mask = rng.random((2, 1, 20, 70)) < 0.5
    mask[0, 0, 3], mask[1, 0, 5, :66] = False, False
    if kind == "added":
        mask = np.where(mask, rng.standard_normal(mask.shape), -np.inf).astype("f4")
        mask[1, 0, 7] = np.where(mask[1, 0, 7] > 0, 0, np.finfo("f4").min)
    result = attention(q, k, v, mask=mask)
    check(result, definition(q, k, v, mask))
    assert not result[0, :, 3].any()


@pytest.mark.parametrize("scheme", ["qasymm8", "q8_0", "int4"])
def test_decoding_against_a_quantized_cache_is_one_kernel(rng, scheme):
    q, *cache = operands(rng, (4, 1, 32), (2, 300, 32))
    k, v = (cx.quantize(x, scheme, block_size=32).wait() for x in cache)

    def plain(q, position):
        return attention(q * 2, k, v, length=position + 1, causal=True)

    step, query = cx.jit(plain, dynamic=("position",)), cx.asarray(q)
    for position in (0, 5, 127, 128, 299):
        with cx.profile() as profile:
            result = step(query, position).wait()
        assert len(profile.kernels) == 1
        check(result, definition(q * 2, k.get(), v.get(), length=position + 1))
        assert_same(result, plain(query, position).get())
    assert len(step._tapes) == 1
    with pytest.raises(ValueError, match="length is 301"):
        step(query, 300)


def test_views_and_mixed_dtypes(rng):
    q, k, v = operands(rng, (5, 4, 16), (33, 2, 16))
    k, v = k.astype("f2"), v.astype("f2")
    views = [cx.asarray(x).transpose(1, 0, 2)[:, ::-1] for x in (q, k, v)]
    check(attention(*views), definition(*(x.get() for x in views)))


def test_empty_operands():
    assert attention(np.ones((2, 0, 4)), np.ones((2, 3, 4)), np.ones((2, 3, 5))).shape == (2, 0, 5)
    assert_same(attention(np.ones((3, 4)), np.ones((0, 4)), np.ones((0, 5))), np.zeros((3, 5)))


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"q": np.ones(8)}, ValueError, "needs the axes"),
        ({"q": np.ones((4, 3, 7))}, ValueError, "same depth"),
        ({"v": np.ones((2, 6, 8))}, ValueError, "same time"),
        ({"q": np.ones((3, 3, 8))}, ValueError, "multiple"),
        ({"q": np.ones((4, 3, 8), int)}, TypeError, "q is int64"),
        ({"mask": np.ones((3, 4), bool)}, ValueError, "does not broadcast"),
        ({"mask": np.ones((3, 5), int)}, TypeError, "boolean"),
        ({"length": 6}, ValueError, "between 0 and the 5 keys"),
        ({"length": 2.0}, TypeError, "must be an int"),
        ({"scale": "1"}, TypeError, "real number"),
    ],
)
def test_errors(changes, error, message):
    with pytest.raises(error, match=message):
        attention(**{"q": np.ones((4, 3, 8)), "k": np.ones((2, 5, 8)), "v": np.ones((2, 5, 8)), **changes})
