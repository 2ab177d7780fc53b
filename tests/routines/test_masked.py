"""`a[mask]` waits until its length is needed, and nobody can tell."""

import pickle

import numpy as np
import pytest

import clarray_ext as cx
from tests.support import assert_same


def update(xp, z, c):
    m = z > 3
    z[m] = xp.maximum(z[m] * z[m] + c[m], 2) - c.max()


def in_place(xp, z, c):
    z[z > 3] -= 1


def test_a_masked_update_is_one_kernel_and_no_wait(rng):
    for step, kernels in ((update, 2), (in_place, 1)):
        host = list(rng.integers(0, 9, (2, 5, 7)))
        ours = [cx.asarray(array) for array in host]
        with cx.profile() as profile:
            step(cx, *ours)
            ours[0].wait()
        step(np, *host)
        assert_same(ours[0], host[0])
        assert (len(profile.kernels), len(profile.transfers)) == (kernels, 0)


def source_changes(z, c, m):
    kept = z[m] + 1
    z[1] = 0
    c[m] = kept
    return kept


def mask_changes(z, c, m):
    kept = z[m] * 2
    m[:] = m[::-1].copy()
    m[0, 0] = m[0, 0]
    z[m] = kept


def shared_name(z, c, m):
    kept = alias = z[m]
    kept += c[m]
    return alias


USES = {
    "shape": lambda z, c, m: z[m].reshape(1, -1),
    "other mask": lambda z, c, m: z[m] + c[m[::-1]],
    "assigned by another mask": lambda z, c, m: z.__setitem__(m[::-1], c[m] + 1),
    "plain operand": lambda z, c, m: c.ravel()[: int(m.sum())] - z[m],
    "cast": lambda z, c, m: z.__setitem__(m, c[m] / 2),
    "compared": lambda z, c, m: (z[m] == c[m]) | (z[m] > 4),
    "power": lambda z, c, m: z[c > 3] ** (c - 4)[c > 3],
    "as a mask": lambda z, c, m: z[m][c[m] > 2],
    "reduced": lambda z, c, m: np.sum(-z[m]) + np.dot(z[m], c[m]),
    "joined": lambda z, c, m: np.concatenate([z[m], c[~m]]),
    "out": lambda z, c, m: np.add(z[m], 1, out=c[m]),
    "pickled": lambda z, c, m: pickle.loads(pickle.dumps(z[m])),
    **{use.__name__: use for use in (source_changes, mask_changes, shared_name)},
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_selections_act_as_numpys_arrays(use, rng):
    host = [*rng.integers(0, 9, (2, 5, 7)), rng.random((5, 7)) < 0.5]
    ours = [cx.asarray(array) for array in host]
    result, expected = use(*ours), use(*host)
    for array, wanted in zip((*ours, result), (*host, expected), strict=True):
        assert array is wanted is None or assert_same(array, wanted) is None


def test_a_mask_is_counted_once():
    x = cx.arange(50).wait()
    m = x % 3 == 0
    with cx.profile() as profile:
        assert len(x[m]) == len((x * 2)[m]) == 17
    assert [kernel.name.partition("(")[0] for kernel in profile.kernels].count("count") == 1
    m[1] = True
    assert len(x[m]) == 18


def test_a_selection_that_is_dropped_still_runs():
    x = cx.arange(50).wait()
    with cx.profile() as profile:
        x[x > 3]
    assert any(kernel.name.startswith("compact") for kernel in profile.kernels)


def test_a_selection_is_compacted_once_when_a_large_source_dies():
    source = cx.ones((2, 1 << 20), "f4").wait()
    doubled = source[0] * 2
    selected = doubled[doubled > 0]
    del source
    with cx.profile() as profile:
        assert selected.shape == (1 << 20,)
    assert sum(kernel.name.startswith("compact") for kernel in profile.kernels) == 1
