"""The CPU's product of bytes. Its instruction is acted out where the processor has none."""

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.kernels import byte_product
from clarray_ext.kernels.matmul import Axes
from tests.support import assert_same, masked_context, random_array

AXES = Axes((0,), (1,), (2,), (3, 4))


@pytest.fixture(scope="module")
def context(session_context):
    if byte_product.suits(session_context.device, (2,) * 5, AXES):
        return session_context
    with session_context:
        return masked_context(is_cpu=True, fast_forms=frozenset({byte_product.SIMULATED_BYTES}))


@pytest.mark.parametrize(
    ("dtypes", "rows", "columns", "runs", "run", "b_order"),
    [
        (("u1", "i1"), 400, 150, 1, 64, "along"),
        (("i1", "u1"), 13, 70, 5, 171, "along"),
        (("u1", "u1"), 7, 33, 3, 21, "across"),
        (("i1", "i1"), 20, 5, 4, 9, "across"),
        (("u1", "i1"), 2, 17, 7, 3, "along"),
    ],
)
def test_sums_are_exact(context, rng, dtypes, rows, columns, runs, run, b_order):
    a = random_array(rng, (2, rows, 1, runs, run + 2), dtypes[0])
    b = random_array(rng, (2, 1, columns, runs, run), dtypes[1])
    b = b if b_order == "along" else np.moveaxis(np.moveaxis(b, 2, -1).copy(), -1, 2)
    a_zero, b_zero = (random_array(rng, (*x.shape[:3], 1, 1), x.dtype) for x in (a, b))
    shape, centred = (2, rows, columns, runs, run), a[..., 1:-1].astype("i4") - a_zero
    with context:
        operands = cx.asarray(a)[..., 1:-1]._value(), cx.asarray(b)._value()
        for given in (cx.asarray(b_zero)._value(), 0):
            sums = byte_product.byte_product(*operands, shape, AXES, cx.asarray(a_zero)._value(), given)
            expected = (centred * (b.astype("i4") - (b_zero if given else 0))).sum((3, 4), "i4")
            assert_same(cx.CLArray._of(sums), expected)
