"""Views, look-ups and assignment, against the same on the dequantized values."""

import pickle

import numpy as np
import pytest

import clarray_ext as cx
from tests.quant.oracles import KINDS, by_formula, sample, spread, with_given_parameters
from tests.support import assert_same

each_kind = pytest.mark.parametrize("kind", KINDS)


def random_key(rng, shape):
    key = []
    for n in shape:
        bounds = sorted(rng.integers(0, n + 1, 2).tolist())
        choices = [slice(None), slice(*bounds), slice(bounds[1], None, -1), slice(bounds[0], None, 3)]
        key.append([*choices, int(rng.integers(-n, n)) if n else slice(None)][rng.integers(5)])
    key.insert(rng.integers(len(key) + 1), None if rng.random() < 0.3 else ...)
    return tuple(key)


@each_kind
def test_random_views(rng, kind):
    whole, all_values = sample(rng, kind, (6, 3, 64))
    for trial in range(5):
        q, values = whole, all_values
        for _ in range(2):
            key = random_key(rng, q.shape)
            q, values = q[key], np.asarray(values[key])
            order = rng.permutation(q.ndim)
            q, values = q.transpose(order), values.transpose(order)
        assert q.scheme == whole.scheme
        assert_same(q.dequantize(), values)
        if trial == 0:
            assert_same(pickle.loads(pickle.dumps(q)).dequantize(), values)


@each_kind
def test_attributes_of_views(rng, kind):
    q, values = sample(rng, kind)
    for key in [np.s_[1:, 8:50], np.s_[2, 32:], np.s_[::-1, 7]]:
        np.testing.assert_array_equal(by_formula(q[key].T), values[key].T)
    assert_same(q[1:, 8:50].T.copy().dequantize(), values[1:, 8:50].T)
    assert (float(q[3, 40]), len(q), [row.shape for row in q[:2]]) == (values[3, 40], 6, [(64,)] * 2)


@each_kind
def test_row_lookup(rng, kind):
    q, values = sample(rng, kind)
    ids = np.array([[5, 0], [-1, 2]])
    for key in [[4, 1, 1], ids, cx.asarray(ids), np.arange(6) > 3, [], np.array(2)]:
        rows = q[key]
        assert rows.scheme == q.scheme
        assert_same(rows.dequantize(), values[np.asarray(key) if len(np.shape(key)) != 1 else key])
    np.testing.assert_array_equal(by_formula(q[ids]), values[ids])
    assert_same(np.take(q[::-2].T, [2, 0], axis=1).dequantize(), values[::-2].T[:, [2, 0]])
    for bad in ([6], cx.asarray([-7]), [0.5], 6, (0, 0, 0)):
        with pytest.raises(IndexError):
            q[bad]


def test_lookup_of_rows_that_share_bytes(rng):
    q = cx.quantize(rng.standard_normal((5, 7)), "uint4", axis=0)
    rows = q[[3, 0]]
    assert (rows.axis, rows.scale.shape) == (0, (2,))
    assert_same(rows.dequantize(), q.get()[[3, 0]])


@each_kind
def test_other_advanced_indices(rng, kind):
    q, values = sample(rng, kind)
    for key in [np.s_[:, [[63, 0], [9, 9]]], np.s_[[1, 5], [40, 3]], values > 1]:
        picked = q[key]
        assert isinstance(picked, cx.CLArray if kind == "gguf" else cx.QuantizedArray)
        np.testing.assert_array_equal(picked.get(), values[key])


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "gguf"])
def test_assignment_changes_only_its_elements(rng, kind):
    q, values = sample(rng, kind)
    q = with_given_parameters(q)
    scale, view, before, rows = np.broadcast_to(spread(q, "scale"), q.shape), q.T, q * 1, q[[0, 1]]
    expected = values.copy()
    for key in [np.s_[1:3], np.s_[::-2, 5:40:3], np.s_[0, 1]]:
        new = values[key] * 0.5
        q[key] = new
        expected[key] = np.rint(new / scale[key]) * scale[key]
    np.testing.assert_array_equal(view.get(), expected.T)
    assert_same(before, values)
    assert_same(rows.dequantize(), values[:2])


def test_assignment_of_whole_blocks(rng):
    q, values = sample(rng, "gguf")
    new = rng.standard_normal((32, 3)).astype("f4") * 9
    q.T[32:, ::2] = new
    values[::2, 32:] = cx.quantize(new.T, "q4_0").get()
    assert_same(q.dequantize(), values)


def test_codes_are_shared_and_parameters_are_not():
    codes, scale = cx.asarray(np.arange(4, dtype="u1")), cx.asarray(np.ones(4, "f4"))
    q = cx.QuantizedArray(codes, scale, axis=0)
    copy = q.copy()
    codes[0], q.codes[1], scale[2] = 9, 8, 0
    assert (q.get().tolist(), copy.get().tolist()) == ([9, 8, 2, 3], [0, 1, 2, 3])
    for target in (q.scale, cx.quantize([1.0], "int4").codes):
        with pytest.raises(ValueError, match="read-only"):
            target[0] = 1


def test_axis_functions_stay_quantized(rng):
    q, values = sample(rng, "axis", (2, 3, 4))
    for function in (
        np.transpose,
        np.matrix_transpose,
        lambda a: np.moveaxis(a, 0, 2),
        lambda a: a.swapaxes(0, 1),
    ):
        assert_same(function(q).dequantize(), function(values))
    assert repr(q.T) == "QuantizedArray(shape=(4, 3, 2), scheme='qasymm8_signed', axis=2)"
