"""Expected values come from Python's unbounded integers."""

import math
import operator
import threading

import numpy as np
import pytest

import clarray_ext as cx
from tests.support import FLOATS, INTEGERS, assert_same, edge_pairs, edge_values, in_one_kernel

EXACT = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "floor_divide": lambda x, y: x // y if y else 0,
    "trunc_divide": lambda x, y: abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1) if y else 0,
    "minimum": min,
    "maximum": max,
    "squared_difference": lambda x, y: (x - y) ** 2,
    "prelu": lambda x, y: x if x > 0 else x * y,
    "power": lambda x, y: x ** min(y, 66 + y % 2),
    "left_shift": lambda x, y: x << min(y, 66) if y >= 0 else 0,
    "gcd": math.gcd,
    "lcm": math.lcm,
}
UNARY = {"abs": abs, "negative": operator.neg, "square": lambda x: x * x}


def clamped(values, dtype):
    info = np.iinfo(dtype)
    return np.array([min(max(value, info.min), info.max) for value in values], dtype)


@pytest.mark.parametrize(
    ("left", "right", "target"),
    [(d.str,) * 3 for d in INTEGERS]
    + [("u1", "u1", "i2"), ("i2", "u1", "u1"), ("u4", "i4", "i4"), ("i8", "u8", "u8"), ("u8", "i1", "i8")],
)
def test_the_exact_result_is_clamped(left, right, target, rng):
    x, y = edge_pairs(rng, left, right)
    a, b, exponent = cx.asarray(x), cx.asarray(y), np.maximum(y, 0)
    results = [getattr(cx, n)(a, exponent if n == "power" else b, saturate=True, dtype=target) for n in EXACT]
    for (name, exact), result in zip(EXACT.items(), in_one_kernel(results), strict=True):
        second = exponent if name == "power" else y
        assert_same(result, clamped(map(exact, x.tolist(), second.tolist()), target), name)


@pytest.mark.parametrize(
    ("source", "target"), [("i1", "i1"), ("u1", "u1"), ("i4", "u4"), ("i8", "i8"), ("u8", "i8"), ("i8", "u8")]
)
def test_one_operand_and_two_results(source, target, rng):
    x, y = edge_pairs(rng, source)
    a, b = cx.asarray(x), cx.asarray(y)
    results = [getattr(cx, name)(a, saturate=True, dtype=target) for name in UNARY]
    results += cx.divmod(a, b, saturate=True, dtype=target)
    expected = [map(exact, x.tolist()) for exact in UNARY.values()]
    expected += zip(*map(lambda x, y: divmod(x, y) if y else (0, 0), x.tolist(), y.tolist()), strict=True)
    for result, exact in zip(in_one_kernel(results), expected, strict=True):
        assert_same(result, clamped(exact, target))


def test_operators_saturate_without_taking_an_activation():
    x = cx.asarray(np.int8([-128, 100]))
    with cx.options(saturate=True, activation="relu"):
        results = [abs(x), -x, np.square(x), x << 1, divmod(x, -1)[0], x.copy()]
        results[-1] <<= 2
    expected = [[127, 100], [127, -100], [127, 127], [-128, 127], [127, -100], [-128, 127]]
    assert [result.tolist() for result in in_one_kernel(results)] == expected
    assert abs(x).tolist() == [-128, 100]
    with pytest.raises(TypeError, match="activation"):
        cx.negative(x, activation="relu")


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4"])
def test_extra_operations_wrap_by_default(dtype, rng):
    x, y = edge_pairs(rng, dtype)
    for name in ("trunc_divide", "squared_difference", "prelu"):
        exact = np.array([value % 2**64 for value in map(EXACT[name], x.tolist(), y.tolist())], "u8")
        assert_same(getattr(cx, name)(x, y), exact.astype(dtype), name)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_extra_operations_on_floats(dtype, rng):
    x, y = edge_pairs(rng, dtype)
    assert_same(cx.squared_difference(x, y, saturate=True), (x - y) * (x - y))
    assert_same(cx.prelu(x, y), np.where(x > 0, x, x * y))
    assert_same(cx.trunc_divide(x, y), np.trunc(x / y))


@pytest.mark.parametrize("source", [*FLOATS, *INTEGERS], ids=str)
def test_saturating_astype(source):
    x = edge_values(source)
    if source.kind == "f":
        edges = [
            sign * 2.0**bits + d
            for bits in (7, 8, 15, 16, 31, 32, 63, 64)
            for sign in (1, -1)
            for d in (-0.5, 0)
        ]
        x = np.concatenate([x, np.array([2.7, *edges]).astype(source)])
    exact = [0 if v != v else round(min(max(v, -(2**70)), 2**70)) for v in x.tolist()]
    device = cx.asarray(x)
    for target, result in zip(
        INTEGERS, in_one_kernel([device.astype(t, saturate=True) for t in INTEGERS]), strict=True
    ):
        assert_same(result, clamped(exact, target), str(target))


def test_scalars_and_float_results_clamp_to_the_output():
    x = cx.asarray(np.array([5, 200], "u1"))
    assert_same(cx.add(x, 300, saturate=True), np.array([255, 255], "u1"))
    assert_same(cx.add(x, -10, saturate=True), np.array([0, 190], "u1"))
    assert_same(cx.multiply(x, 1.5, saturate=True, out=cx.empty(2, "u1")), np.array([8, 255], "u1"))
    assert_same(cx.divide(x, 2, saturate=True), [2.5, 100.0])


def test_options_are_captured_at_the_call_and_stay_in_their_scope():
    x = cx.asarray(np.array([200, 200], "u1"))
    seen = []
    with cx.options(saturate=True):
        inside, total = x + x, x.sum(dtype="u1")
        thread = threading.Thread(target=lambda: seen.append(x + x))
        thread.start()
        thread.join()
        unsaturated = cx.add(x, x, saturate=False)
    assert [v.tolist() for v in (inside, seen[0], unsaturated, x + x)] == [[255] * 2] + [[144] * 2] * 3
    assert total.item() == 144
    with cx.options(activation="relu"):
        assert cx.asarray([-1.0, -3.0]).mean().item() == -2


@pytest.mark.parametrize(
    ("error", "bad"),
    [
        (TypeError, {"saturated": True}),
        (TypeError, {"saturate": "yes"}),
        (ValueError, {"activation": "rel"}),
        (ValueError, {"fallback": "never"}),
        (ValueError, {"max_fused_ops": 0}),
    ],
)
def test_bad_options(error, bad):
    with pytest.raises(error), cx.options(**bad):
        pass
