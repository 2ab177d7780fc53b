"""What the kind of an argument changes: the dtype of `out`, and scalars that are NumPy's or the device's."""

import warnings

import numpy as np
import pytest

import clarray_ext as cx
from tests.routines.calls import check, check_error, compare

THIRDS = np.float32([[1, 2**24, 0.1], [0, 1, 0.25], [0, 1, 1e-9], [0, 1, 7]])
GRID = np.arange(12.0).reshape(3, 4)[::-1].copy()


def into(dtype, shape, function, *args, **kwargs):
    def call(a, out):
        assert function(a, *args, out=out, **kwargs) is out
        return out

    return call, np.zeros(shape, dtype)


@pytest.mark.parametrize(
    ("function", "shape", "keywords"),
    [
        *[(f, 3, {}) for f in (np.mean, np.nanmean, np.median, np.ptp, np.sum, np.nansum, np.prod)],
        (np.mean, 3, {"where": np.array([[True], [True], [True], [False]])}),
        (np.cumsum, (4, 3), {}),
        (np.cumulative_sum, (5, 3), {"include_initial": True}),
    ],
)
def test_a_wider_out_gets_its_precision(function, shape, keywords):
    call, out = into("f8", shape, function, axis=0, **keywords)
    actual = call(cx.asarray(THIRDS), cx.asarray(out))
    np.testing.assert_allclose(actual.get(), call(THIRDS, out), 1e-15)


@pytest.mark.parametrize("function", [np.var, np.std, np.nanvar, np.nanstd])
@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_a_spread_is_not_rounded_on_its_way_to_out(function, dtype):
    call, out = into("f8", 1, function, 0)
    check(call, np.array([[0], [0], [3], [0], [0], [3], [1]], dtype), out, rtol=1e-15)


@pytest.mark.parametrize(("source", "dtype"), [("f2", None), ("f8", "f4"), ("i4", "i4"), ("c8", None)])
def test_a_mean_is_divided_in_out(source, dtype):
    call, out = into("c16" if source == "c8" else "f8", 1, np.mean, 0, dtype)
    check(call, np.array([[1], [0], [0]], source), out)


def test_rounding_into_a_wider_out():
    call, out = into("f8", 2, np.round, 1)
    check(call, np.float32([0.31, 1.26]), out)
    call, out = into("f8", 2, np.round, -1)
    check(call, np.int8([127, 12]), out)


def test_a_quantile_is_interpolated_at_the_precision_of_out():
    call, out = into("f8", 1, np.quantile, 0.5, 0)
    compare(call(cx.asarray(np.float32([[1], [2**24]])), cx.asarray(out)), np.array([2**23 + 0.5]))


@pytest.mark.parametrize("mean", [0.1, np.float64(0.1), np.full((1, 1), 0.1)], ids=repr)
def test_a_given_mean_takes_part_in_promotion(mean):
    check(np.var, GRID.astype("f4"), mean=mean, rtol=1e-6)


@pytest.mark.parametrize(
    "arguments",
    [
        (0, np.float32(0.3), 0.1),
        (np.float32(0.1), 0.7, 0.1),
        (0, 0.6, np.float32(0.1)),
        (0, np.float16(0.7), 0.1),
        (np.float32(0.1), np.float64(1), np.float16(0.1)),
        (np.int8(3), np.int8(100), np.int8(7)),
        (0, np.array(0.3, "f4"), 0.1),
    ],
    ids=str,
)
def test_a_range_is_measured_in_its_arguments_precision(arguments):
    compare(cx.arange(*arguments), np.arange(*arguments))
    compare(
        cx.arange(*(cx.asarray(x) if hasattr(x, "dtype") else x for x in arguments)), np.arange(*arguments)
    )


# `i` makes an integer argument, and `f` a float one.
CALLS = [
    "xp.linspace(f(0.1), f(0.7), i(127))",
    "xp.linspace(f(0.1), 1, i(7), endpoint=False)",
    "xp.logspace(f(0.1), f(0.7), i(4), base=f(2.1))",
    "xp.geomspace(f(0.1), f(0.7), i(4))",
    "xp.geomspace(f(0.1), 7, 4)",
    "xp.eye(i(100), i(100), i(50))",
    "xp.tri(i(100), k=i(50))",
    "xp.triu(x, i(1))",
    "xp.diag(wide[0], i(100))",
    "xp.diagflat(wide[0], i(100))",
    "xp.vander(x[0], i(3))",
    "xp.triu_indices(i(100), i(50))",
    "xp.full((i(100), i(2)), f(0.1))",
    "xp.indices((i(100), i(2)))",
    "xp.roll(wide, i(100), i(1))",
    "xp.rot90(x, i(3))",
    "xp.repeat(wide, i(100), i(0))",
    "xp.tile(wide, i(100))",
    "xp.resize(x, (i(100), i(2)))",
    "xp.pad(wide, i(100), constant_values=f(0.1))",
    "xp.pad(x, (i(1), i(2)), 'linear_ramp', end_values=f(0.1))",
    "xp.delete(wide, i(127), i(1))",
    "xp.insert(wide, i(127), f(0.1), i(1))",
    "xp.array_split(wide, i(3), i(1))",
    "xp.take(wide, i(-100), i(1))",
    "xp.diff(x, i(2), i(1), prepend=f(0.1))",
    "xp.gradient(x, f(0.1), axis=i(1))",
    "xp.gradient(x[:, 0], xp.asarray([0.0, 1, 3]))",
    "xp.trapezoid(x, dx=f(0.1))",
    "xp.unwrap(x * 2, period=f(1.3))",
    "xp.interp(x[0], x[1], x[2], f(0.1), f(0.2))",
    "xp.polyval(x[0], f(0.1))",
    "xp.clip(x, f(0.1), f(7.7))",
    "xp.round(x / 7, i(2))",
    "xp.nan_to_num(x + np.nan, nan=f(0.1))",
    "xp.isclose(x, x + 0.05, f(0), f(0.1))",
    "xp.var(wide, i(1), ddof=i(1))",
    "xp.var(x, ddof=f(0.1))",
    "xp.sum(x, i(0), initial=f(0.1))",
    "xp.cov(wide, ddof=i(1))",
    "xp.quantile(x, f(0.3), i(1))",
    "xp.percentile(x, [f(30.1), f(50)])",
    "xp.partition(wide, i(-100))[:, -100]",
    "xp.digitize(x, xp.asarray([1.0, 5]))",
    "xp.histogram(x, i(100), (f(0.1), f(10.7)))",
    "xp.histogram(x, 'fd')",
    "xp.histogram2d(x[0], x[1], i(20))",
    "xp.bincount(xp.arange(3), minlength=i(127))",
    "xp.unravel_index(xp.arange(300), (i(100), i(100)))",
    "xp.ravel_multi_index((xp.arange(90), xp.arange(90)), (i(100), i(100)))",
    "xp.linalg.norm(x[0], f(2.1))",
    "xp.linalg.matrix_power(x[:, :3], i(2))",
    "xp.trace(x, i(1))",
    "xp.lib.stride_tricks.sliding_window_view(wide, i(100), 1)",
    "xp.apply_over_axes(xp.sum, x, i(1))",
    "xp.unpackbits(xp.ones(20, 'u1'), count=i(-100))",
]


@pytest.mark.parametrize("call", CALLS)
def test_narrow_scalars_as_arguments(call):
    """A device scalar acts as a NumPy scalar does, and is read without an implicit download."""

    def run(xp, scalar):
        names = {"i": lambda n: scalar(np.int8(n)), "f": lambda value: scalar(np.float32(value))}
        arrays = {"x": xp.asarray(GRID), "wide": xp.asarray(np.arange(400.0).reshape(2, 200))}
        return eval(call, {"xp": xp, "np": np, **names, **arrays})

    with warnings.catch_warnings(action="ignore"):
        try:
            expected = run(np, lambda value: value)
        except (OverflowError, ValueError):  # NumPy itself trips over some narrow integers
            expected = run(np, lambda value: int(value) if value.dtype.kind == "i" else value)
    narrow = any(
        part.dtype == "f4" for part in (expected if isinstance(expected, tuple | list) else [expected])
    )
    for scalar in (lambda value: value, lambda value: cx.asarray(value)[()]):
        with cx.options(fallback="raise", downloads="raise"):
            actual = run(cx, scalar)
        compare(actual, expected, 1e-6 if narrow else 1e-13)


@pytest.mark.parametrize("order", "CFAK")
def test_clip_takes_the_keywords_of_a_ufunc(order):
    for a in (GRID, GRID.T):
        assert (
            check(np.clip, a, 2, 7, order=order, subok=False).strides == np.clip(a, 2, 7, order=order).strides
        )


def test_clip_checks_its_keywords():
    check(lambda a, out: a.clip(2, 7, out=(out,)), GRID, np.zeros((3, 4)))
    check(np.clip, GRID, 2, 7, dtype="i4", casting="unsafe")
    check_error(np.clip, GRID, 2, 7, dtype="i4")
    check_error(np.clip, GRID, np.float32(2), 7, casting="no")
    check_error(np.clip, GRID, 2, 7, order="Z")
    check_error(np.clip, GRID, 2, 7, out=[0])


def test_ndmax_limits_nesting():
    compare(cx.array([[1, 2]], ndmax=2), np.array([[1, 2]]))
    compare(cx.array(GRID, ndmax=1), GRID)
    for keywords in ({"ndmax": 1}, {"ndmax": -1}, {"ndmax": 2, "ndmin": 3}):
        with pytest.raises(ValueError, match="ndmax"):
            cx.array([[1, 2]], **keywords)


def test_an_ellipsis_for_out_asks_for_an_array():
    for result in (cx.add(1, 2, out=...), cx.divmod(7, 2, out=...)[0]):
        assert not cx.isscalar(result) and result.item() == 3
