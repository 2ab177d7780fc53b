"""Devices that can do less, simulated by masking capabilities."""

import numpy as np
import pyopencl as cl
import pytest

import clarray_ext as cx
from tests.support import assert_same, edge_pairs, masked_context, random_array


def test_float32_and_integers_need_no_float64(rng):
    x, n = random_array(rng, (9, 50), "f4"), random_array(rng, 50, "i8")
    forms = [
        lambda xp, x, n: x / 3 + np.sqrt(abs(x)) * 0.1,
        lambda xp, x, n: (n // 7).astype("f4") * x.max(0),
        lambda xp, x, n: (x.astype("f2") * 1.5).argmax(1),
        lambda xp, x, n: xp.linspace(0, np.pi, 100, dtype="f4"),
        lambda xp, x, n: xp.arange(0, 5, 0.1, dtype="f4"),
    ]
    with masked_context(float64=False), cx.options(fallback="raise"):
        for form in forms:
            assert_same(form(cx, cx.asarray(x), cx.asarray(n)), form(np, x, n))
        np.testing.assert_allclose(np.exp(cx.asarray(x)).mean().get(), np.exp(x).mean(), 1e-5)


def test_float64_is_moved_on_the_device_and_computed_on_the_host(rng):
    x, codes = random_array(rng, (9, 50), "f8"), np.arange(1, 9, dtype="u1")
    with masked_context(float64=False):
        a, b = cx.asarray(x), cx.asarray(codes)
        with cx.options(fallback="raise"):
            a[1:, ::2], x[1:, ::2] = a[0, ::-2], x[0, ::-2]
            a[3], x[3] = 0.1, 0.1
            assert_same(a.T.copy(), x.T)
            with pytest.raises(TypeError, match="float64"):
                b / b
        with cx.options(fallback="ignore"):
            assert_same(b / b[::-1], codes / codes[::-1])
            a += 1
            a[0, :8], x = b, x + 1
            x[0, :8] = codes
            assert_same(a.max(0), x.max(0))
            assert_same(np.clip(a, 0, 1).astype("f4"), np.clip(x, 0, 1).astype("f4"))
            assert_same(b.mean(), codes.mean())
            with pytest.raises(TypeError, match="float64"):
                cx.add(a, a, activation="relu")


def test_division_and_root_are_correctly_rounded_without_the_drivers_help(rng):
    x, y = edge_pairs(rng, "f4", extra=0)
    x, y = (np.concatenate([v, rng.integers(0, 2**32, 200_000, "u4").view("f4")]) for v in (x, y))
    # Without the option, a GPU really does use its approximate instructions.
    with masked_context(exact_divide=False, build_flags=("-w",)):
        a, b = cx.asarray(x), cx.asarray(y)
        assert_same(a / b, x / y)
        assert_same(np.sqrt(a), np.sqrt(x))
        assert_same(cx.arange(256, dtype="f4") / 255, np.arange(256, dtype="f4") / 255)


@pytest.mark.parametrize("scheme", ["qasymm8", "qsymm8", "float8_e4m3fn", "q8_0"])
def test_quantized_codes_do_not_depend_on_the_drivers_division(scheme, rng):
    # Halves of a step from each row's peak, where an inexact quotient falls on the other side of a tie.
    x = (rng.integers(-254, 255, (500, 32)) / 2).astype("f4")
    x[:, :2] = -127.5 if scheme == "qasymm8" else -127, 127.5 if scheme == "qasymm8" else 127
    x *= rng.random((500, 1), "f4")
    # A CPU divides exactly unless it is given leave not to.
    loose = ("-cl-unsafe-math-optimizations",) * bool(
        cx.current_context().device.handle.type & cl.device_type.CPU
    )
    axis = None if scheme == "q8_0" else 0
    expected = cx.quantize(x, scheme, axis=axis)
    with masked_context(exact_divide=False, build_flags=("-w", *loose)):
        actual = cx.quantize(x, scheme, axis=axis)
    assert_same(actual.codes, expected.codes.get())
    assert_same(actual.scale, expected.scale.get())


def test_a_small_largest_allocation():
    with masked_context(max_allocation=1 << 20):
        assert cx.ones(1 << 20, "u1").wait().sum() == 1 << 20
        with pytest.raises(MemoryError, match=r"at most 1\.05 MB"):
            cx.asarray(np.ones((1 << 20) + 1, "u1"))
