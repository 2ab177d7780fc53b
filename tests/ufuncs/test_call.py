import operator

import numpy as np
import pytest

import clarray_ext as cx
from tests.support import (
    DTYPES,
    assert_same,
    assert_ulps,
    edge_pairs,
    edge_values,
    in_one_kernel,
    random_array,
)


def on_device(values, dtype=None):
    return cx.asarray(np.array(values, dtype))


@pytest.mark.parametrize("left", DTYPES, ids=str)
def test_promotion_follows_numpy(left, rng):
    x = random_array(rng, 19, left)
    device = cx.asarray(x)
    arrays = [random_array(rng, 19, right) for right in DTYPES]
    others = [*arrays, True, 3, 2.5, 1j, *(array[0] for array in arrays)]
    results = [np.add(device, other) for other in others]
    for result, other in zip(in_one_kernel(results), others, strict=True):
        assert_same(result, x + other, repr(other))


def test_python_integers_are_weak():
    x = on_device([200], "u1")
    assert_same(x + 100, np.array([44], "u1"))
    assert_same(x + np.int64(100), np.array([300]))
    assert_same(x < 300, [True])
    assert_same(np.greater(-1, x), [False])
    assert_same(on_device([1], "u8") == 2**64 - 1, [False])
    assert_same(on_device([1], "i8") != 2**70, [True])
    assert_same(np.clip(on_device([0, 255], "u1"), -1, 4550), np.array([0, 255], "u1"))
    for value in (300, -1):
        with pytest.raises(OverflowError):
            x + value


def test_int64_compares_exactly_with_uint64(rng):
    x, y = edge_pairs(rng, "i8", "u8")
    a, b = cx.asarray(x), cx.asarray(y)
    ufuncs = [np.less, np.less_equal, np.equal, np.not_equal, np.greater, np.greater_equal]
    results = in_one_kernel([f(*pair) for f in ufuncs for pair in ((a, b), (b, a))])
    for result, expected in zip(
        results, [f(*pair) for f in ufuncs for pair in ((x, y), (y, x))], strict=True
    ):
        assert_same(result, expected)


def test_integer_division_never_traps():
    x = on_device([7, -7, 0, -(2**31)], "i4")
    assert_same(x // 0, np.zeros(4, "i4"))
    assert_same(x % 0, np.zeros(4, "i4"))
    assert_same(x // -1, np.array([-7, 7, 0, -(2**31)], "i4"))
    assert_same(x % -1, np.zeros(4, "i4"))
    assert_same(cx.trunc_divide(x, 2), np.array([3, -3, 0, -(2**30)], "i4"))
    assert_same(cx.trunc_divide(x, 0), np.zeros(4, "i4"))
    assert_same(on_device([1, 2, 3], "i4") / 3, np.array([1, 2, 3]) / 3)


def test_float32_division_and_root_are_correctly_rounded(rng):
    x = np.concatenate([np.arange(256, dtype="f4"), rng.random(10000, "f4")])
    assert_same(cx.asarray(x) / 255, x / 255)
    assert_same(np.sqrt(cx.asarray(x)), np.sqrt(x))


def test_subnormals_survive():
    assert_same(on_device([1e-40], "f4") * 2, np.array([1e-40], "f4") * 2)


def test_float16_rounds_after_each_operation():
    assert_same(on_device([2048], "f2") + 1 + 1, np.array([2048], "f2"))
    assert np.sin(on_device([3], "u1")).dtype == np.float16


def test_integer_powers():
    assert_same(on_device([123456789]) ** 2, [15241578750190521])
    x = on_device([2, 3], "i4")
    for exponent in (-1, -2, np.int8(-1), np.array([1, -1]), -x):
        with pytest.raises(ValueError, match="negative integer powers"):
            x**exponent
    assert_same(np.power(x, on_device([2, -1], "i4"), out=x, where=[True, False]), np.array([4, 3], "i4"))


def test_scalar_exponents(rng):
    x = np.concatenate([edge_values("f4"), random_array(rng, 99, "f4")])
    device, exponents = cx.asarray(x), [2, 0.5, -1, 1, 3, 4, 0, 2.5, -3, np.float32(2)]
    for exponent, result in zip(exponents, in_one_kernel([device**e for e in exponents]), strict=True):
        assert_ulps(result, x**exponent, 0 if exponent in (2, 0.5, -1) else 16, str(exponent))


def test_tanh_form_gelu_of_large_values():
    x = on_device([-14, 40], "f4")
    assert_same(0.5 * x * (1 + np.tanh(0.79788456 * (x + 0.044715 * x**3))), np.array([-0.0, 40], "f4"))


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "sub",
        "mul",
        "floordiv",
        "mod",
        "lshift",
        "rshift",
        "and",
        "or",
        "xor",
    ],
)
def test_operators_in_all_three_forms(name):
    forward, in_place = getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")
    x, y = np.arange(1, 9), np.arange(8, 0, -1)
    a = cx.asarray(x)
    results = [
        forward(a, cx.asarray(y)),
        forward(5, a),
        forward(y, a),
        forward(np.int8(3), a),
        forward(a, list(y)),
    ]
    expected = [forward(x, y), forward(5, x), forward(y, x), forward(np.int8(3), x), forward(x, y)]
    for result, wanted in zip(in_one_kernel(results), expected, strict=True):
        assert_same(result, wanted)
    assert in_place(a, y) is a
    assert_same(a, forward(x, y))


def test_keywords(rng):
    x, y, old = random_array(rng, (3, 4, 5), "f4")
    a, b, mask = cx.asarray(x), cx.asarray(y), x > 0
    assert_same(np.add(a, b, dtype="f8"), np.add(x, y, dtype="f8"))
    assert_same(np.add(a, b, dtype="i4", casting="unsafe"), np.add(x, y, dtype="i4", casting="unsafe"))
    assert np.add(a, b, order="F").flags.f_contiguous
    out = cx.asarray(old, "f8")
    assert np.divide(a, b[0], out=out, where=mask) is out
    assert_same(out, np.divide(x, y[0], out=old.astype("f8"), where=mask))
    assert_same(np.negative(a[0], out=cx.empty((4, 5), "f4")), np.negative(x[0], out=np.empty((4, 5), "f4")))


def test_two_outputs_may_be_the_inputs():
    x, y = np.arange(10, 20), np.arange(1, 11)
    a, b = cx.asarray(x), cx.asarray(y)
    np.divmod(a[1:], b[1:], out=(a[1:], b[1:]))
    np.divmod(x[1:], y[1:], out=(x[1:], y[1:]))
    assert_same(a, x)
    assert_same(b, y)
    assert_same(np.divmod(a, 3, out=(None, b))[0], x // 3)


def test_host_output():
    host = np.ones(3)
    same = host
    host += on_device([1, 2, 3])
    assert host is same and host.tolist() == [2, 3, 4]


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (ValueError, lambda x: x + cx.zeros(4, "u2")),
        (ValueError, lambda x: np.add(cx.zeros((2, 3), "u2"), 1, out=x)),
        (ValueError, lambda x: np.add(x, 1, out=np.broadcast_to(x, (2, 3)))),
        (ValueError, lambda x: np.add(x, 1, casting="sloppy")),
        (ValueError, lambda x: np.add(x, 1, out=x, where=[True, False])),
        (TypeError, lambda x: operator.itruediv(x, 2)),
        (TypeError, lambda x: np.add(x, 1, out=x, where=x)),
        (TypeError, lambda x: np.add(x, 1.5, casting="equiv")),
        (TypeError, lambda x: np.add(x, 1.5, dtype="u2")),
        (TypeError, lambda x: x.astype("f4") & 1),
        (TypeError, lambda x: -(x > 1)),
        (TypeError, lambda x: x + np.ma.array([1, 2, 3], mask=[0, 1, 0])),
        (TypeError, lambda x: cx.add(x, 1, saturation=True)),
        (TypeError, lambda x: cx.sin(x, saturate=True)),
        (TypeError, lambda x: x.astype("u1", casting="safe")),
        (OverflowError, lambda x: operator.iadd(x, 70000)),
    ],
)
def test_bad_calls_raise_at_once_and_change_nothing(error, call):
    x = on_device([1, 2, 3], "u2")
    with pytest.raises(error):
        call(x)
    assert_same(x, np.array([1, 2, 3], "u2"))


def test_other_array_types_get_their_turn():
    class Other:
        def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
            return ufunc.__name__

    class Refuser:
        __array_ufunc__ = None

        def __radd__(self, other):
            return "reflected"

    x = on_device([1])
    assert (x + Other(), cx.prelu(x, Other()), x + Refuser()) == ("add", "prelu", "reflected")


def test_where_and_clip(rng):
    x, y = edge_pairs(rng, "f4")
    a, b = cx.asarray(x), cx.asarray(y)
    forms = [
        lambda a, b: np.where(a > 0, a, np.nan),
        lambda a, b: np.where(a, 1, b),
        lambda a, b: np.where(a > b, 1j, 2),
        lambda a, b: np.clip(a, 0, 1),
        lambda a, b: np.clip(a, 2, 1),
        lambda a, b: np.clip(a, np.nan, 1),
        lambda a, b: a.clip(max=1),
        lambda a, b: np.clip(a, b + 0.25, 2.5),
    ]
    for form, result in zip(forms, in_one_kernel([form(a, b) for form in forms]), strict=True):
        assert_same(result, form(x, y))


@pytest.mark.parametrize("form", [lambda x: x == "auto", lambda x: x != None, lambda x: (x > 1) ** 2])  # noqa: E711
def test_operators_that_are_not_just_their_ufunc(form):
    assert_same(form(cx.arange(3)), form(np.arange(3)))


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4"])
def test_integer_division_through_floats_is_exact_at_multiples(dtype, rng):
    y = random_array(rng, 100_000, dtype) >> rng.integers(0, 8 * np.dtype(dtype).itemsize, 100_000, dtype)
    x = random_array(rng, 100_000, dtype) // y * y - rng.integers(0, 2, 100_000, dtype)
    for ours, numpys in zip(divmod(cx.asarray(x), y), divmod(x, y), strict=True):
        assert_same(ours, numpys)
