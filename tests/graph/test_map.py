"""The map skeleton on every way that operands can lie in memory."""

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.codegen import map as map_skeleton
from tests.support import assert_same, random_array


@pytest.mark.parametrize("dtype", ["u1", "i2", "f2", "f4", "f8", "c8"])
def test_offsets_and_odd_lengths(dtype, rng):
    x, y = random_array(rng, (2, 300), dtype)
    a, b = cx.asarray(x), cx.asarray(y)
    for start, other, length in rng.integers(0, [20, 20, 280], (25, 3)):
        for left, right in ((x, y), (a, b)):
            left[start : start + length] += right[other : other + length]
    assert_same(a, x)


LAYOUTS = {
    "row": lambda a: a[1:, :-2] - a[0, 2:],
    "column": lambda a: a - a[:, 3:4],
    "reversed": lambda a: a[::-1, ::-1] - a,
    "strided": lambda a: a[::2, 1::3] - a[0, 0],
    "transposed": lambda a: a[:, :67] - a[:, 3:70].T,
    "short rows": lambda a: a[:, :3] - a[0, :3],
    "channels first": lambda a: a[:, :201].reshape(67, 67, 3).transpose(2, 0, 1).copy(),
    "channels last": lambda a: a[:66].reshape(3, 22, -1).transpose(1, 2, 0).copy(),
    "outer": lambda a: a[:5, :7, None, None] - a[:3, :2],
}


@pytest.mark.parametrize("dtype", ["u1", "f4", "c16"])
@pytest.mark.parametrize("form", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(form, dtype, rng):
    x = random_array(rng, (67, 203), dtype)
    result, expected = form(cx.asarray(x)), form(x)
    assert_same(result, expected)
    assert result.strides == expected.strides


@pytest.mark.parametrize("key", [np.s_[1:-1, 3:], np.s_[::-1, ::-1], np.s_[:, ::3], np.s_[::2, 1:4]], ids=str)
@pytest.mark.parametrize("dtype", ["u1", "f2", "c8"])
def test_stores_through_views(key, dtype, rng):
    x, y = random_array(rng, (2, 9, 171), dtype)
    a = cx.asarray(x)
    x[key], a[key] = y[key], y[key]
    assert_same(a, x)


@pytest.mark.parametrize("shape", [(3, 37, 64), (3, 37, 67)], ids=str)
def test_work_items_that_go_down_several_rows(shape, rng, monkeypatch):
    monkeypatch.setattr(map_skeleton, "HEAVY_COST", 0)
    monkeypatch.setattr(map_skeleton, "GROUPS_PER_UNIT", 1e-6)
    x = random_array(rng, shape, "f4")
    a = cx.asarray(x)
    assert_same(np.roll(a, 5, 2) + a, np.roll(x, 5, 2) + x)
    a[:, 1:, 1:], x[:, 1:, 1:] = (np.roll(v[:, 1:, 1:] * 2, 3, 2) for v in (a, x))
    assert_same(a, x)


def test_mixed_memory_orders():
    x = np.array([[0, 1], [0, 0]])
    assert (cx.asarray(x) + np.asfortranarray(x)).tolist() == [[0, 2], [0, 0]]


def test_empty_and_0d():
    assert_same(cx.zeros((0, 3)) * 2, np.zeros((0, 3)))
    assert_same(cx.asarray(2.0) * cx.asarray(3), 6.0)
    x = cx.arange(4)
    x[2:2] = 7
    assert_same(x[9:] + 1, np.zeros(0, int))
