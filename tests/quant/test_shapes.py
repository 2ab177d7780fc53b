"""Reshaping, joining and splitting keep the codes packed, and give what NumPy gives for the real values."""

import numpy as np
import pytest

import clarray_ext as cx
from tests.quant.oracles import KINDS, random_blocks, sample, with_given_parameters
from tests.support import assert_same

ROUNDS = 8


def check(actual, expected, is_packed=True):
    assert isinstance(actual, cx.QuantizedArray) == is_packed
    np.testing.assert_array_equal(actual.get(), expected, strict=True)


@pytest.mark.parametrize("kind", KINDS)
def test_views(rng, kind):
    q, a = sample(rng, kind)
    with cx.profile() as p:
        calls = [
            lambda x: x[:1, None].squeeze(),
            lambda x: np.squeeze(x[None, 2:3], 1),
            lambda x: np.expand_dims(x.T, (0, -1)),
            lambda x: x[::2].reshape(3, 1, 64),
            lambda x: np.split(x, 3)[1],
            lambda x: np.array_split(x, [40, 7], axis=1)[2],
            lambda x: np.hsplit(x, 2)[1],
            lambda x: np.unstack(x)[4],
        ]
        views = [call(q) for call in calls]
    assert not p.allocations
    for view, call in zip(views, calls, strict=True):
        check(view, call(a))


@pytest.mark.parametrize("kind", ["tensor", "axis", "blocks, packed", "gguf"])
def test_a_reshaped_run_of_rows_shares_memory(rng, kind):
    q, a = sample(rng, kind, (8, 64))
    heads = q[4:].reshape(2, 2, 64, copy=False)
    check(heads, a[4:].reshape(2, 2, 64))
    heads[1, 0] = q[0]
    check(heads, q.get()[4:].reshape(2, 2, 64))
    np.testing.assert_allclose(q[6].get(), a[0], atol=0.3)


def test_a_reshaped_copy_refuses_writes_that_numpy_would_share(rng):
    for kind in ("blocks, packed", "gguf"):
        q, a = sample(rng, kind, (8, 64))
        check(halves := q[::2].reshape(4, 2, 32), a[::2].reshape(4, 2, 32))
        with pytest.raises(ValueError, match="read-only"):
            halves[0] = 1
        with pytest.raises(ValueError, match="avoid creating a copy"):
            q[::2].reshape(4, 2, 32, copy=False)
        for own in (halves.copy(), q.flatten()):
            own[...] = 0
            check(own, np.zeros(own.shape, "f4"))
        check(q, a)


@pytest.mark.parametrize(
    ("kind", "shape", "granularity"),
    [
        ("tensor", (-1,), (None, None)),
        ("axis", (6, 8, 8), (0, None)),
        ("axis", (2, 3, 64), (2, 64)),
        ("axis", (24, 16), (1, 16)),
        ("axis", (128, 3), None),
        ("last axis, packed", (3, 2, 64), (2, None)),
        ("last axis, packed", (3, 128), None),
        ("blocks, packed", (4, 96), (1, 32)),
        ("blocks, packed", (8, 48), (1, 16)),
        ("short blocks across", (6, 8, 8), (0, 5)),
        ("short blocks across", (3, 128), None),
        ("gguf", (4, 96), (1, 32)),
        ("gguf", (8, 48), None),
    ],
)
def test_reshape_keeps_the_groups_that_it_can(rng, kind, shape, granularity):
    q, a = sample(rng, kind)
    check(found := np.reshape(q, shape), a.reshape(shape), granularity is not None)
    assert granularity is None or (found.axis, found.block_size) == granularity


@pytest.mark.parametrize("kind", ["tensor", "axis", "last axis, packed", "blocks, packed", "gguf"])
def test_appending_rows_stays_small(rng, kind):
    (index, a), (rows, b) = sample(rng, kind, (200, 64)), sample(rng, kind, (10, 64))
    for joined in (np.concatenate([index, rows]), np.vstack([index, rows]), cx.append(index, rows, axis=0)):
        check(joined, np.concatenate([a, b]))
        assert joined.nbytes < 1.2 * (index.nbytes + rows.nbytes)
    check(np.stack([rows, index[5:15]], axis=-1), np.stack([b, a[5:15]], axis=-1))
    check(np.hstack([rows, index[:10]]), np.hstack([b, a[:10]]))


def test_a_join_keeps_parameters_that_are_known_to_be_equal(rng):
    x = rng.standard_normal((6, 64))
    given = [cx.quantize(part, scale=0.03, zero_point=100) for part in (x, -x)]
    assert np.concatenate(given).axis is None
    for kind in ("tensor", "axis"):
        q, a = sample(rng, kind)
        check(again := np.concatenate(np.split(q, [7], axis=1), axis=1), a)
        assert repr(again) == repr(q)


def test_a_join_goes_on_calibrating_and_multiplying(rng):
    q, _ = sample(rng, "axis")
    joined, fixed = np.concatenate([q, q]), np.concatenate([with_given_parameters(q)] * 2)
    joined[7] = fixed[7] = 100
    assert float(joined[7].min()) == pytest.approx(100) and float(fixed[7].max()) < 10
    raw, values = random_blocks(rng, "iq3_s", (4, 256))
    q, x = cx.quant.from_blocks(raw, "iq3_s", (4, 256)), np.ones(512, "f4")
    wide = np.concatenate([q, q[::-1]]).reshape(4, 512)
    np.testing.assert_allclose(
        (wide @ x).get(), np.concatenate([values, values[::-1]]).reshape(4, -1) @ x, 1e-3
    )


def test_what_cannot_stay_packed_gives_real_values(rng):
    (q, a), (other, b) = sample(rng, "gguf"), sample(rng, "tensor")
    check(np.concatenate([q, other]), np.concatenate([a, b]), False)
    check(np.concatenate([q, b]), np.concatenate([a, b]), False)
    check(np.concatenate([q, q], dtype="f2"), np.concatenate([a, a], dtype="f2"), False)
    check(np.hstack([q[:, :40], q]), np.hstack([a[:, :40], a]), False)
    for dtype in ("f2", "i4", bool):
        assert_same(q.astype(dtype), a.astype(dtype))


def test_errors(rng):
    q, _ = sample(rng, "blocks, packed")
    for call, error, cause in [
        (lambda: q.reshape(5, -1), ValueError, "cannot reshape"),
        (lambda: q.squeeze(0), ValueError, "not equal to one"),
        (lambda: np.concatenate([q, q[:, :32]]), ValueError, "must match exactly"),
        (lambda: np.concatenate([q, q], 2), np.exceptions.AxisError, "axis 2"),
        (lambda: np.stack([q, q[1:]]), ValueError, "same shape"),
        (lambda: np.split(q, 4), ValueError, "equal division"),
    ]:
        with pytest.raises(error, match=cause):
            call()


def random_array(rng, scheme, shape):
    """One of this shape, with any granularity, which may be a transposed or sliced view."""
    order, margins = rng.permutation(len(shape)), rng.choice([0, 0, 0, 2, 32], len(shape))
    shared = {"axis": int(rng.integers(len(shape))), "block_size": [None, 2, 4, 6, 99][rng.integers(5)]}
    whole = np.add(shape, margins)[order]
    if scheme == "q8_0":
        shared = {"axis": int(whole.argmax())}
        whole[shared["axis"]] += -whole.max() % 32
    elif rng.random() < 0.2:
        shared = {}
    q = cx.quantize(rng.standard_normal(whole), scheme, **shared).transpose(np.argsort(order))
    return q[tuple(slice(margin, margin + n) for n, margin in zip(shape, margins, strict=True))]


@pytest.mark.parametrize("scheme", ["qasymm8", "int4", "q8_0"])
def test_random_reshapes_and_joins(rng, scheme):
    for _ in range(ROUNDS):
        shape = rng.choice([1, 2, 3, 4, 32] if scheme == "q8_0" else [1, 2, 3, 4, 8], rng.integers(1, 4))
        q, axis = random_array(rng, scheme, shape), int(rng.integers(len(shape)))
        first = rng.choice([n for n in range(1, q.size + 1) if q.size % n == 0])
        new_shape = [(first, -1), (-1, first), (1, -1, first), shape[::-1]][rng.integers(4)]
        order, a = "CCF"[rng.integers(3)], q.get()
        np.testing.assert_array_equal(
            q.reshape(new_shape, order=order).copy().get(), a.reshape(new_shape, order=order)
        )
        shape[axis] = rng.choice([0, 1, 4, 32])
        other = [random_array(rng, scheme, shape), q, q[::-1]][rng.integers(3)]
        joined = np.concatenate([q, other, q], axis)
        np.testing.assert_array_equal(joined.copy().get(), np.concatenate([a, other.get(), a], axis))
