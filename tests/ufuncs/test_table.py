"""Every row of the table, for every dtype, on edge values and random ones."""

import csv
from pathlib import Path

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.ufuncs.table import ROWS
from tests.support import (
    COMPLEXES,
    DTYPES,
    FLOATS,
    REALS,
    assert_same,
    assert_ulps,
    edge_pairs,
    edge_values,
    in_one_kernel,
    random_array,
)

UFUNCS = [ufunc for ufunc in ROWS if getattr(np, ufunc.__name__, None) is ufunc]
# The contract: 4 ulp, or the OpenCL specification's bound where that is wider.
ULPS = dict.fromkeys(
    [
        "exp",
        "exp2",
        "expm1",
        "log",
        "log2",
        "log10",
        "log1p",
        "logaddexp",
        "logaddexp2",
        "sin",
        "cos",
        "sinh",
        "cosh",
        "arcsin",
        "arccos",
        "arcsinh",
        "arccosh",
        "cbrt",
        "hypot",
        "deg2rad",
        "radians",
        "rad2deg",
        "degrees",
    ],
    4,
) | {"tan": 5, "tanh": 5, "arctan": 5, "arctanh": 5, "arctan2": 6, "power": 16, "float_power": 16}
# NumPy's own answer for (0.0, -0.0) varies with its version, the CPU and the position in the array.
ZERO_SIGN_VARIES = {"maximum", "minimum", "fmax", "fmin", "nextafter"}


def has_loop(ufunc, dtype):
    try:
        return ufunc.resolve_dtypes((dtype,) * ufunc.nin + (None,) * ufunc.nout)
    except TypeError:
        return None


def run_all(ufuncs, x, y):
    """(name, ours, NumPy's) for each output of each ufunc."""
    cases, on_device = [], (cx.asarray(x), cx.asarray(y))
    for ufunc in ufuncs:
        actual, expected = ufunc(*on_device[: ufunc.nin]), ufunc(*(x, y)[: ufunc.nin])
        pairs = zip(actual, expected, strict=True) if ufunc.nout > 1 else [(actual, expected)]
        cases += [(ufunc.__name__, *pair) for pair in pairs]
    in_one_kernel([actual for _, actual, _ in cases])
    return cases


def test_every_elementwise_ufunc_has_a_row():
    everything = {value for value in vars(np).values() if isinstance(value, np.ufunc) and not value.signature}
    assert everything - set(ROWS) == {np.isnat}


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_real_rows(dtype, rng):
    x, y = edge_pairs(rng, dtype)
    ufuncs = [u for u in UFUNCS if has_loop(u, dtype)]
    if dtype.kind != "f":
        ufuncs = [u for u in ufuncs if has_loop(u, dtype)[0].kind != "f" or u in (np.divide, np.sqrt)]
        ufuncs = [u for u in ufuncs if u is not np.power]
    for name, actual, expected in run_all(ufuncs, x, y):
        if name == "reciprocal" and dtype.kind != "f":  # NumPy casts an infinity for 0
            assert_same(actual, np.where(x == 0, 0, expected).astype(expected.dtype), name)
        elif name.startswith("logaddexp"):  # the result may cancel to nearly nothing
            np.testing.assert_allclose(actual.get(), expected, *[4 * np.finfo(dtype).eps] * 2)
        elif name in ULPS:
            assert_ulps(actual, expected, ULPS[name], name)
        else:
            assert_same(actual, expected, name, signed_zeros=name not in ZERO_SIGN_VARIES)


@pytest.mark.parametrize("dtype", [d for d in REALS if d.kind in "iu"], ids=str)
def test_integer_power_and_ldexp(dtype, rng):
    x, y = edge_pairs(rng, dtype)
    y = np.maximum(y, 0)
    assert_same(cx.asarray(x) ** cx.asarray(y), x**y)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("exponents", ["i4", "i8"])
def test_ldexp(dtype, exponents, rng):
    x, y = edge_pairs(rng, dtype, exponents, extra=1000)
    y[-1000:] = rng.integers(np.finfo(dtype).minexp - 60, np.finfo(dtype).maxexp + 4, 1000)
    assert_same(np.ldexp(cx.asarray(x), cx.asarray(y)), np.ldexp(x, y))


@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
def test_complex_rows_on_ordinary_values(dtype, rng):
    x, y = random_array(rng, (2, 301), dtype) / 2
    y[:9] = np.arange(-4, 5)
    for name, actual, expected in run_all([u for u in UFUNCS if has_loop(u, dtype)], x, y):
        if expected.dtype.kind == "b":
            assert_same(actual, expected, name)
        elif name in ("log1p", "expm1"):  # NumPy's formulas cancel near 0
            np.testing.assert_allclose(actual.get(), expected, *[8 * np.finfo(dtype).eps] * 2)
        else:
            assert_ulps(actual, expected, 32 if "power" in name else 8, name)


@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
def test_complex_special_values_and_branch_cuts(dtype):
    x = np.append(edge_values(dtype), np.array([complex(np.nan, 1e30), complex(1e30, np.nan)], dtype))
    names = (
        "sqrt exp log sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh absolute sign"
    )
    for name, actual, expected in run_all([getattr(np, name) for name in names.split()], x, x):
        parts = [np.stack([v.real, v.imag]) for v in (actual.get(), expected)]
        # Where the other part is NaN, C leaves the sign of an infinity open.
        parts = [np.where(np.isnan(parts[1][::-1]), np.abs(part), part) for part in parts]
        np.testing.assert_allclose(*parts, rtol=1e-5, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
def test_complex_ordering(dtype, rng):
    ufuncs = [np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal, np.logical_xor]
    ufuncs += [np.maximum, np.minimum, np.fmax, np.fmin, np.isnan, np.isinf, np.isfinite]
    for name, actual, expected in run_all(ufuncs, *edge_pairs(rng, dtype)):
        assert_same(actual, expected, name, signed_zeros=False)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_astype(source, rng):
    x = np.concatenate([edge_values(source), random_array(rng, 200, source)])
    if source == np.float64:  # just past a tie between two halves, which rounding twice gets wrong
        x = np.append(x, 1 + 2.0**-11 + 2.0**-40)
    device = cx.asarray(x)
    for target, actual in zip(DTYPES, in_one_kernel([device.astype(t) for t in DTYPES]), strict=True):
        defined = np.ones(x.shape, bool)
        if source.kind in "fc" and target.kind in "iu":
            defined = (x.real > np.iinfo(target).min - 1) & (x.real < np.iinfo(target).max)
        assert_same(cx.asarray(actual.get()[defined]), x.astype(target)[defined], str(target))


def _validation_table(name):
    folder = Path(np.__file__).parent / "_core/tests/data"
    with open(folder / f"umath-validation-set-{name}.csv") as file:
        rows = list(csv.DictReader(line for line in file if line[0] not in "#$"))
    for dtype, bits in ((np.float32, np.uint32), (np.float64, np.uint64)):
        chosen = [row for row in rows if row["dtype"] == f"np.{dtype.__name__}"]
        yield [
            np.array([int(row[key], 16) for row in chosen], bits).view(dtype) for key in ("input", "output")
        ]


@pytest.mark.parametrize(
    "name",
    [
        "arccos",
        "arccosh",
        "arcsin",
        "arcsinh",
        "arctan",
        "arctanh",
        "cbrt",
        "cos",
        "cosh",
        "exp",
        "exp2",
        "expm1",
        "log",
        "log10",
        "log1p",
        "log2",
        "sin",
        "sinh",
        "tan",
        "tanh",
    ],
)
def test_numpys_validation_tables(name):
    for inputs, outputs in _validation_table(name):
        assert_ulps(getattr(np, name)(cx.asarray(inputs)), outputs, ULPS[name], name)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_huge_neighbour_spoils_nothing(dtype, rng):
    x, y = (rng.standard_normal((2, 999)) * rng.choice([1e-3, 1, 9, 1e30], (2, 999))).astype(dtype)
    for name, actual, expected in run_all([np.sin, np.cos, np.tan, np.power, np.fmod], x, y):
        assert_ulps(actual, expected, ULPS.get(name, 0), name)
