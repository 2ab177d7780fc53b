"""Inputs and comparisons that the tests share."""

import dataclasses

import numpy as np

import clarray_ext as cx
from clarray_ext.graph.launcher import compute_together

INTEGERS = [np.dtype(code) for code in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")]
FLOATS = [np.dtype(code) for code in ("f2", "f4", "f8")]
COMPLEXES = [np.dtype("c8"), np.dtype("c16")]
REALS = [np.dtype(bool), *INTEGERS, *FLOATS]
DTYPES = [*REALS, *COMPLEXES]


def random_array(rng, shape, dtype):
    """Ordinary finite values; integers cover their whole range."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))
    values = rng.standard_normal(shape) * 3
    return np.asarray(values + 3j * rng.standard_normal(shape) if dtype.kind == "c" else values).astype(dtype)


def edge_values(dtype):
    """The values where implementations go wrong."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        low, high, bits = np.iinfo(dtype).min, np.iinfo(dtype).max, 8 * dtype.itemsize
        values = [0, 1, 2, 3, 7, bits - 1, bits, 100, high // 2, high - 1, high, low, low + 1]
        return np.array(values + ([-1, -2, -7] if low else []), dtype)
    if dtype.kind == "c":
        parts = np.array([0.0, -0.0, 0.3, -1, 1, 2.5, -4, np.inf, -np.inf, np.nan])
        values = np.empty((parts.size, parts.size), dtype)
        values.real, values.imag = parts[:, None], parts
        return values.ravel()
    info = np.finfo(dtype)
    values = np.array([0, info.smallest_subnormal, info.tiny, 0.1, 0.5, 1, 1.5, 2.5, 3, 90, info.max, np.inf])
    return np.concatenate([values, -values, [np.nan]]).astype(dtype)


def edge_pairs(rng, dtype, other=None, extra=101):
    """Every pair of edge values, then random ones."""
    other = dtype if other is None else other
    grids = np.meshgrid(edge_values(dtype), edge_values(other))
    return [np.concatenate([grid.ravel(), random_array(rng, extra, grid.dtype)]) for grid in grids]


def in_one_kernel(arrays):
    """Compute pending arrays of one shape together: builds dominate the tests' time."""
    nodes = [node for array in arrays if (node := array._storage.node).buffer is None]
    with cx.current_context().lock:
        for start in range(0, len(nodes), 24):
            compute_together([node for node in nodes[start : start + 24] if node.buffer is None])
    return arrays


def masked_context(**claims):
    """A context whose device claims less than it can do."""
    return cx.Context(dataclasses.replace(cx.current_context().device, **claims))


def _on_host(actual, expected, label):
    assert isinstance(actual, cx.CLArray), f"{label}: got {type(actual)}"
    expected = np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), label
    return actual.get(), expected


def _parts(values):
    return np.stack([values.real, values.imag]) if values.dtype.kind == "c" else values


def assert_same(actual, expected, label="", signed_zeros=True):
    """Equal in shape, dtype and every bit, NaN payloads aside."""
    actual, expected = map(_parts, _on_host(actual, expected, label))
    np.testing.assert_array_equal(actual, expected, err_msg=label)
    if signed_zeros and expected.dtype.kind == "f":
        wrong = (np.signbit(actual) != np.signbit(expected)) & ~np.isnan(expected)
        assert not wrong.any(), f"{label}: the sign of zero differs at {np.argwhere(wrong)[:5].tolist()}"


def assert_ulps(actual, expected, ulps=4, label=""):
    """Within `ulps` of each finite value (of its magnitude, if complex), and equal elsewhere."""
    actual, expected = _on_host(actual, expected, label)
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(_parts(actual[~finite]), _parts(expected[~finite]), err_msg=label)
    actual, expected = actual[finite], expected[finite]
    size = np.minimum(np.abs(expected), np.finfo(expected.dtype).max / 2)
    error = np.abs(actual.astype(complex) - expected) / np.spacing(size)
    wrong = ~(error <= ulps)
    assert not wrong.any(), f"{label}: {actual[wrong][:5]} for {expected[wrong][:5]}, {error[wrong][:5]} ulp"
