"""Calls that come again are replayed, at first for the same numbers and then for any."""

import numpy as np

import clarray_ext as cx
from clarray_ext.api import elementwise_kernel
from tests.support import assert_same

MIRROR = cx.ElementwiseKernel("T x, raw T y, T c", "T z", "z += x * c + y[y.size() - 1 - i] + _ind.size()")
TALLY = cx.ElementwiseKernel("T x, int64 bins", "raw T sums", "atomicAdd(&sums[i % bins], x)")
MEAN = cx.ReductionKernel("T x, T c", "T y", "x * _J", "a + b", "y = a * c + _in_ind.size()", "0")
SHIFT = cx.RawKernel("kernel void f(global int *x, int by) { x[get_global_id(0)] += by; }", "f")


def test_sizes_offsets_and_scalars_may_change():
    host, sums, expected = np.arange(80, dtype="i4"), cx.zeros(5, "i4"), np.zeros(5, "i4")
    x = cx.asarray(host)
    for n in [8] * 5 + [*range(9, 40)] + [8, 1]:
        part, own = x[n : 2 * n], host[n : 2 * n]
        before = part + 1
        assert_same(MIRROR(part, part, n), own * n + own[::-1] + n)
        assert_same(MEAN(part, n, axis=0), np.int32((own * np.arange(n)).sum() * n + n))
        TALLY(part, n % 5 + 1, sums)
        np.add.at(expected, np.arange(n) % (n % 5 + 1), own)
        SHIFT(n, None, (part, n))
        assert_same(before, own + 1)
        own += n
    assert_same(sums, expected)
    assert_same(x, host)


def test_a_replay_skips_the_checks_and_still_fuses(monkeypatch):
    x = cx.arange(6, dtype="f4").wait()
    for _ in range(5):
        MIRROR(x + 1, x, 2.0).wait()
    monkeypatch.delattr(elementwise_kernel.ElementwiseKernel, "_shape")
    with cx.profile() as p:
        assert (MIRROR(x + 1, x, 2.0) * 2).tolist() == [26, 28, 30, 32, 34, 36]
    assert len(p.kernels) == 1
