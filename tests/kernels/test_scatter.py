"""Repeated indices as a GPU deals with them, whatever the device. A CPU just goes through them in order."""

from fractions import Fraction

import numpy as np
import pytest

import clarray_ext as cx
from tests.support import assert_same, edge_values, masked_context, random_array

COUNT = 20_011


@pytest.fixture(scope="module")
def gpu(session_context):
    with session_context:
        return masked_context(is_cpu=False) if session_context.device.is_cpu else session_context


@pytest.fixture(autouse=True)
def context(gpu):
    with gpu, np.errstate(all="ignore"), cx.options(fallback="raise"):
        yield gpu


def labels(rng, bins):
    """Half of them scattered, and half in long runs."""
    runs = np.sort(rng.integers(0, min(bins, 7), COUNT // 2))
    return np.concatenate([rng.integers(0, bins, COUNT - runs.size), runs])


def sorts(profile):
    return any(kernel.name.startswith("sort") for kernel in profile.kernels)


def applied(ufunc, target, key, values, sorting=False):
    """The device's result and NumPy's."""
    device, host = cx.asarray(target), target.copy()
    with cx.profile() as profile:
        ufunc.at(device, cx.asarray(key), cx.asarray(values))
    assert sorts(profile) == sorting
    ufunc.at(host, key, values)
    return device, host


def true_sums(numbers, terms, starts):
    totals = [Fraction(start) for start in starts.tolist()]
    for number, term in zip(numbers.tolist(), terms.tolist(), strict=True):
        totals[number] += Fraction(term)
    return np.array([float(total) for total in totals])


@pytest.mark.parametrize("bins", [3, 5000])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_weights_of_any_magnitude_are_summed_exactly(rng, dtype, bins):
    info, numbers = np.finfo(dtype), labels(rng, bins)
    exponents = rng.integers(info.minexp - info.nmant, info.maxexp - 20, COUNT)
    weights = np.ldexp(rng.standard_normal(COUNT), exponents).astype(dtype)
    # All the large ones cancel.
    large = abs(weights) > 1e-3
    numbers, weights = np.r_[numbers, numbers[large]], np.r_[weights, -weights[large]]
    with cx.profile() as profile:
        result = np.bincount(cx.asarray(numbers), cx.asarray(weights), bins)
    assert not sorts(profile)
    assert_same(result, true_sums(numbers, weights, np.zeros(bins)))


def test_sums_need_no_64_bit_atomics(rng):
    numbers, integers = labels(rng, 5000), random_array(rng, COUNT, "i8")
    terms = np.ldexp(rng.standard_normal(COUNT), rng.integers(-40, 40, COUNT))
    with masked_context(fast_forms=frozenset()):
        assert_same(*applied(np.add, np.zeros(5000, "i8"), numbers, integers))
        assert_same(
            applied(np.add, np.ones(5000), numbers, terms)[0], true_sums(numbers, terms, np.ones(5000))
        )


@pytest.mark.parametrize("scale", [1, 1e-320, 1e300])
def test_the_target_is_one_more_term(rng, scale):
    numbers, terms = labels(rng, 100), rng.standard_normal(COUNT) * scale
    starts = 0 - np.bincount(numbers, terms, 103)
    assert_same(applied(np.add, starts, numbers, terms)[0], true_sums(numbers, terms, starts))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_special_values_and_ties(dtype):
    info, inf, nan = np.finfo(dtype), np.inf, np.nan
    half, top, least = info.eps / 2, info.max, info.smallest_subnormal
    cases = [  # the target's element, the terms, and their sum
        (1, [inf, 2], inf),
        (1, [-inf, top], -inf),
        (0, [inf, -inf], nan),
        (inf, [-inf], nan),
        (-inf, [3], -inf),
        (1, [nan], nan),
        (nan, [], nan),
        (-0.0, [-0.0], -0.0),
        (-1, [1], 0),
        (-top, [-top], -inf),
        (top, [top, -top], top),
        (1, [half], 1),
        (1, [half, least], 1 + 2 * half),
        (1 + 2 * half, [half], 1 + 4 * half),
        (info.tiny, [-least], info.tiny - least),
    ]
    numbers = [number for number, case in enumerate(cases) for _ in case[1]] + [0] * COUNT
    terms = np.array([term for case in cases for term in case[1]] + [1] * COUNT, dtype)
    starts, expected = (np.array([case[k] for case in cases], dtype) for k in (0, 2))
    assert_same(applied(np.add, starts, np.array(numbers), terms)[0], expected)


@pytest.mark.parametrize(("dtype", "given"), [("f2", "f2"), ("f4", "f8"), ("c8", "f4")])
def test_rows_of_other_inexact_dtypes(rng, dtype, given):
    terms = np.rint(random_array(rng, (COUNT, 3), given))
    target = np.rint(random_array(rng, (50, 3), dtype))
    assert_same(*applied(np.subtract, target, labels(rng, 50) - 50, terms), signed_zeros=False)


@pytest.mark.parametrize(
    ("ufunc", "dtype"),
    [
        *[(np.add, dtype) for dtype in ("u1", "i4", "i8")],
        *[(np.minimum, dtype) for dtype in ("i2", "i4", "f4")],
        *[(np.maximum, dtype) for dtype in ("f2", "i8")],
        (np.subtract, "u8"),
        (np.fmax, "f4"),
        (np.fmin, "f8"),
        (np.logical_and, "?"),
        (np.bitwise_and, "i4"),
    ],
)
def test_operations_that_need_no_order(rng, ufunc, dtype):
    def awkward(count):
        edges = rng.choice(edge_values(dtype), count)
        return np.where(rng.random(count) < 0.2, edges, random_array(rng, count, dtype))

    assert_same(*applied(ufunc, awkward(7001), labels(rng, 7001), awkward(COUNT)), signed_zeros=False)


@pytest.mark.parametrize(("ufunc", "bins"), [(np.add, 300_000), (np.divide, 900)])
def test_sparse_sums_and_ordered_operations_go_in_numpys_order(rng, ufunc, bins):
    terms = rng.random(COUNT, "f4") + np.float32(0.5)
    assert_same(*applied(ufunc, np.ones(bins, "f4"), rng.integers(0, bins, COUNT), terms, sorting=True))


@pytest.mark.parametrize(("rows", "sorting"), [(5, False), (3001, False), (200_000, True)])
def test_the_last_value_wins(rng, rows, sorting):
    host, first, second = rng.random((rows, 2, 3), "f4"), labels(rng, rows), rng.integers(-3, 3, COUNT)
    device, values = cx.asarray(host), rng.random((COUNT, 2), "f4")
    with cx.profile() as profile:
        device[::-1][cx.asarray(first), :, cx.asarray(second)] = values
    host[::-1][first, :, second] = values
    assert sorts(profile) == sorting
    assert_same(device, host)


def test_a_target_that_is_a_view_and_its_own_operand(rng):
    host, numbers = rng.integers(-9, 9, (COUNT, 2)).astype("f4"), labels(rng, 40)
    device = cx.asarray(host)
    np.add.at(device[80:0:-2, 1], cx.asarray(numbers), device[:, 1])
    np.add.at(host[80:0:-2, 1], numbers, host[:, 1].copy())
    assert_same(device, host)


def test_counts_in_many_bins(rng):
    numbers = labels(rng, 70_000)
    assert_same(np.bincount(cx.asarray(numbers)), np.bincount(numbers))


def test_weighted_histograms_pass_over_what_is_outside(rng):
    values, weights = rng.standard_normal(COUNT), rng.integers(-9, 9, COUNT).astype("f4")
    weights[values > 2] = np.nan
    result = np.histogram(cx.asarray(values), 30, (-1, 1), weights=cx.asarray(weights))[0]
    assert_same(result, np.histogram(values, 30, (-1, 1), weights=weights)[0], signed_zeros=False)


def test_under_jit(rng):
    @cx.jit
    def update(sums, latest, numbers, terms):
        np.add.at(sums, numbers, terms)
        latest[numbers] = terms

    sums, latest = np.zeros(9, "f4"), np.zeros(9, "f4")
    on_device = cx.asarray(sums), cx.asarray(latest)
    for _ in range(3):
        given = labels(rng, 9), rng.integers(-9, 9, COUNT).astype("f4")
        update(*on_device, *map(cx.asarray, given))
        update.__wrapped__(sums, latest, *given)
    assert_same(np.stack(on_device), np.stack([sums, latest]), signed_zeros=False)
