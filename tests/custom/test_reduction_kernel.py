import numpy as np
import pytest

import clarray_ext as cx
from tests.support import assert_same

NORM = cx.ReductionKernel("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0", "norm")
PEAK = cx.ReductionKernel("T x", "T y", "x", "max(a, b)", "y = a", "-INFINITY", "peak")
WHERE = cx.ReductionKernel(
    "T x",
    "T least, int64 at",
    "(pair){x, _J}",
    "a.value < b.value || (a.value == b.value && a.at < b.at) ? a : b",
    "least = a.value, at = a.at",
    "(pair){INFINITY, -1}",
    reduce_type="pair",
    preamble="typedef struct { T value; int at; } pair;",
)


@pytest.mark.parametrize(("axis", "keepdims"), [(None, False), (0, True), (-1, False), ((0, 2), True)])
def test_axes(rng, axis, keepdims):
    x = rng.integers(9, size=(5, 41, 70)).astype("f4")
    expected = np.sqrt((x * x).sum(axis, keepdims=keepdims))
    np.testing.assert_allclose(NORM(x, axis=axis, keepdims=keepdims).get(), expected, 1e-6, strict=True)
    assert_same(PEAK(-1 - x, axis=axis, keepdims=keepdims), (-1 - x).max(axis, keepdims=keepdims))


def test_it_fuses_on_both_sides(rng):
    x = rng.standard_normal((30, 200))
    a = cx.asarray(x)
    with cx.profile() as p:
        result = (NORM(a[::-1] - a[0], axis=1) + 1).get()
    assert len(p.kernels) == 1
    np.testing.assert_allclose(result, np.linalg.norm(x[::-1] - x[0], axis=1) + 1)


@pytest.mark.parametrize(("shape", "axis"), [((300_001,), 0), ((90, 33), 0), ((3, 70_001), 1)])
def test_a_struct_as_the_state(rng, shape, axis):
    x = rng.integers(-999, 999, shape).astype("f4")
    least, at = WHERE(x, axis=axis)
    assert_same(least, x.min(axis))
    assert_same(at, x.argmin(axis))


def test_scalars_raw_arrays_sizes_and_outputs(rng):
    kernel = cx.ReductionKernel(
        "T x, raw float64 w, float64 p",
        "float32 y",
        "pow((double)x, p) * w[_J] + (_j == _J * _out_ind.size() + _i ? 0 : NAN)",
        "a + b",
        "y += pow(a * _out_ind.size() / _in_ind.size(), 1 / p) + _i",
        0,
        reduce_type="double",
    )
    x, w, out = rng.integers(256, size=(4, 50), dtype="u1"), rng.random(50), cx.ones(8, "f4")
    kernel(x, w, 3, axis=1, out=out[::2])
    np.testing.assert_allclose(out[::2].get(), 1 + (x**3.0 * w).mean(1) ** (1 / 3) + np.arange(4), 1e-6)
    assert out[1::2].tolist() == [1] * 4


def test_other_dtypes():
    every = cx.ReductionKernel("T x, S y", "bool z", "x & y", "a && b", "z = a", True)
    assert every(np.array([[256, 257], [256, 1]]), np.int16(256), axis=1).tolist() == [True, False]
    total = cx.ReductionKernel("T x", "T y", "x", "a + b", "y = a", "0")
    assert_same(total(np.ones(4000, "f2")), np.float16(4000))
    assert_same(total(np.full(3, 100, "u1")), np.uint8(44))
    turned = cx.ReductionKernel("T x", "T y", "x", "(T){a.re + b.re, a.im + b.im}", "y = a", "(T){0, 0}")
    assert_same(turned(np.arange(4) * (1 + 2j)), np.complex128(6 + 12j))


def test_nothing_gives_the_identity():
    assert PEAK(cx.zeros((2, 0)), axis=1).tolist() == [-np.inf] * 2
    assert WHERE(cx.zeros(0, "f4"))[1] == -1


def test_under_jit(rng):
    kernel = cx.ReductionKernel("T x, T c", "T y", "fabs(x - c)", "fmin(a, b)", "y = a * c", np.inf, "fresh")
    jitted, x = cx.jit(lambda x, c: kernel(x, c, axis=0)), rng.random((9, 4))
    for c in (0.5, 0.25):
        assert_same(jitted(cx.asarray(x), c), abs(x - c).min(0) * c)


@pytest.mark.parametrize("label", ["map_expr", "reduce_expr", "post_map_expr", "identity"])
def test_mistakes_name_their_piece(label):
    pieces = {"map_expr": "x", "reduce_expr": "a + b", "post_map_expr": "y = a", "identity": "0"}
    pieces[label] += " + oops"
    with pytest.raises(cx.BuildError, match=rf"(?s){label}:1.*oops.*\+ oops"):
        cx.ReductionKernel("T x", "T y", **pieces)(cx.ones(3))


def test_bad_arguments():
    with pytest.raises(np.exceptions.AxisError):
        NORM(cx.ones(3), axis=1)
    with pytest.raises(ValueError, match=r"shape \(\)"):
        NORM(cx.ones(3), out=cx.ones(3))
    with pytest.raises(ValueError, match="identity"):
        cx.ReductionKernel("T x", "T y", "x", "a + b", "y = a", None)
    with pytest.raises(cx.BuildError, match="16_bytes"):
        cx.ReductionKernel("T x", "T y", "x", "a + b", "y = a.x", "0", reduce_type="float8")(cx.ones(3))
