"""Quantized operands and outputs."""

import numpy as np
import pytest

import clarray_ext as cx
from tests.quant.oracles import KINDS, sample, spread, with_given_parameters
from tests.support import assert_same


def encoded(values, like, low, high):
    return np.clip(np.rint(values / spread(like, "scale")) + spread(like, "zero_point"), low, high).astype(
        "u1"
    )


@pytest.mark.parametrize(("kind", "high"), [("tensor", 255), ("blocks, packed", 15)])
def test_codes_to_codes_is_one_kernel(rng, kind, high):
    (q1, a), (q2, b), (q3, _) = (sample(rng, name, (64, 256)) for name in ("axis", "gguf", kind))
    q3 = with_given_parameters(q3)
    with cx.profile() as p:
        assert cx.add(q1, q2, out=q3, activation="relu") is q3
        q3.wait()
    assert len(p.kernels) == 1 and not p.transfers
    assert sum(event.nbytes for event in p.allocations) <= q3.nbytes
    assert_same(q3.codes, encoded(np.maximum(a + b, 0), q3, 0, high))


def test_a_round_trip_fuses(rng):
    x = cx.asarray(rng.standard_normal(1000).astype("f4"))
    with cx.profile() as p:
        (cx.quantize(x * 2, scale=0.1, zero_point=99).dequantize() - x).wait()
    assert len(p.kernels) == len(p.allocations) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_reductions_absorb_dequantize(rng, kind):
    q, values = sample(rng, kind, (64, 256))
    with cx.profile() as p:
        result = q.max(axis=1)
    assert sum(event.nbytes for event in p.allocations) < values.nbytes / 8
    assert_same(result, values.max(axis=1))


def test_operators_and_functions_give_real_values(rng):
    q, a = sample(rng, "tensor")
    device = cx.asarray(a)
    for actual, expected in [
        (q + q, a + a),
        (2 - q, 2 - a),
        (device * q, a * a),
        (a * q, a * a),
        (-q, -a),
        (q > 0, a > 0),
        (cx.prelu(q, 0.5), np.where(a > 0, a, a / 2)),
        (cx.relu(q), np.maximum(a, 0)),
        (np.where(device > 0, q, 1), np.where(a > 0, a, 1)),
        (np.concatenate([q, device]), np.concatenate([a, a])),
        (np.maximum.reduce(q), a.max(0)),
        (np.zeros_like(q), np.zeros_like(a)),
        (cx.asarray(q), a),
    ]:
        assert_same(actual, expected)
    assert (np.shape(q), np.result_type(q), np.asarray(q).dtype) == (a.shape, a.dtype, a.dtype)


def test_outputs(rng):
    (q, a), (out, _) = sample(rng, "axis"), sample(rng, "tensor")
    out = with_given_parameters(out)
    for call, expected in [
        (lambda: cx.relu6(q, out=out), np.clip(a, 0, 6)),
        (lambda: np.add(a[0], 1, out=out), np.broadcast_to(a[0] + 1, a.shape)),
        (lambda: np.clip(q, 0, 1, out=out), np.clip(a, 0, 1)),
        (lambda: np.negative(q, out=out, where=a > 0), np.where(a > 0, -a, 0)),
        (lambda: np.modf(q, out=(None, out))[1], np.trunc(a)),
    ]:
        assert call() is out
        assert_same(out.codes, encoded(expected, out, 0, 255))
    before, same = out.get(), out
    out *= 2
    assert out is same
    assert_same(out.codes, encoded(before * 2, out, 0, 255))
    host = np.empty_like(a)
    np.testing.assert_array_equal(np.multiply(q, 3, out=host), a * 3)


@pytest.mark.parametrize("kind", ["tensor", "blocks, packed"])
def test_an_output_that_overlaps_its_input(rng, kind):
    q, a = sample(rng, kind, (64, 64))
    high = 255 if kind == "tensor" else 15
    q += q.T
    assert_same(q.codes, encoded(a + a.T, q, 0, high))
    a = q.get()
    np.subtract(q[1:], q[:-1], out=q[1:])
    assert_same(q[1:].codes, encoded(a[1:] - a[:-1], q[1:], 0, high))


def test_options_reach_only_the_users_operation(rng):
    x = rng.standard_normal((6, 64)).astype("f4")

    def work():
        q = cx.quantize(x, "uint4", block_size=32)
        return q.get(), q[::-1][[0, 1], [5, 60]].get(), q.sum().get(), (x @ q.T).get()

    expected = work()
    with cx.options(saturate=True, activation="relu"):
        for actual, wanted in zip(work(), expected, strict=True):
            np.testing.assert_array_equal(actual, wanted)
        result = cx.quantize(x, "uint4", block_size=32) - 1
    assert_same(result, np.maximum(expected[0] - 1, 0))


def test_requantize(rng):
    q, a = sample(rng, "blocks, packed")
    wider = q.requantize("qasymm8", scale=0.05, zero_point=100)
    assert_same(wider.codes, encoded(a, wider, 0, 255))
    assert q.requantize(axis=0).scheme == "uint4"


def test_bad_calls_change_nothing(rng):
    q, a = sample(rng, "tensor")
    for call, error in [
        (lambda: np.add(q, q, out=q[0]), ValueError),
        (lambda: np.add(q, 1j, out=q), TypeError),
        (lambda: np.add(q, 1, out=q, where=a), TypeError),
        (lambda: np.sum(q, axis=0, out=q), ValueError),
        (lambda: np.add.at(q, 0, 1), ValueError),
        (lambda: np.copyto(q, 0), ValueError),
        (lambda: q.__setitem__([0], 1), IndexError),
        (lambda: q << 1, TypeError),
        (lambda: bool(q), ValueError),
    ]:
        with pytest.raises(error):
            call()
    assert_same(q.dequantize(), a)


def test_contexts(rng):
    q, a = sample(rng, "blocks, packed")
    other = cx.Context()
    moved = q.to_device(other)
    assert moved.context is other and q.to_device(q.context) is q
    np.testing.assert_array_equal(moved.get(), a)
    for call in (lambda: q + moved, lambda: cx.asarray(a) @ moved.T, lambda: np.negative(q, out=moved)):
        with pytest.raises(ValueError, match="different contexts"):
            call()


def test_becoming_a_clarray_needs_no_transfer(rng):
    q, a = sample(rng, "tensor")
    target = cx.zeros((2, *q.shape), "f4")
    with cx.profile() as p:
        target[0], target[1] = q, cx.asarray(q)
    assert not p.transfers
    assert_same(target, np.stack([a, a]))


def test_host_copies_are_those_of_a_clarray(rng):
    q, a = sample(rng, "tensor")
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(q)[0] = 1
    for explicit in (q.get(), q.to_numpy(), np.array(q), cx.asnumpy(q)):
        assert explicit.flags.writeable
        np.testing.assert_array_equal(explicit, a, strict=True)
    with cx.options(downloads="raise"):
        np.testing.assert_array_equal(q.to_numpy(), a)
        with pytest.raises(TypeError, match="downloads"):
            np.asarray(q)
