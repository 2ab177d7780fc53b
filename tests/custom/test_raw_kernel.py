import numpy as np
import pytest

import clarray_ext as cx
from tests.support import assert_same

SOURCE = """
#define KERNEL kernel  // $T is no template here
KERNEL void axpy(global float *y, global const float *x, float a, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] += a * x[i];
}

typedef struct { int times; float plus; } line;
kernel void run(global int *rows, local int *scratch, line by, float2 more) {
    int me = get_local_id(0), at = get_global_id(1) * get_global_size(0) + get_global_id(0);
    scratch[me] = rows[at];
    barrier(CLK_LOCAL_MEM_FENCE);
    rows[at] = scratch[get_local_size(0) - 1 - me] * by.times + by.plus + more.y + EXTRA;
}
"""
AXPY, MIRROR = (cx.RawKernel(SOURCE, name, ["-DEXTRA=100"]) for name in ("axpy", "run"))
LINE = np.array((2, 1), [("times", "i4"), ("plus", "f4")])


def test_it_runs_in_order_with_pending_work():
    y = cx.ones(100, "f4")
    before = y * 2
    AXPY((128,), (32,), (y, cx.arange(100, dtype="f4") + 1, np.float32(2), np.int32(100)))
    assert y[3] == 9
    after = y + 1
    AXPY(100, None, (y, before, 1, 100))
    assert_same(before, np.full(100, 2, "f4"))
    assert_same(after, 2 * np.arange(100, dtype="f4") + 4)
    assert_same(y, 2 * np.arange(100, dtype="f4") + 5)


def test_views_are_seen_in_c_order_and_written_back():
    host = np.arange(24, dtype="f4").reshape(4, 6)
    x = cx.asarray(host)
    AXPY(12, None, (x[:, ::2].T, x[2:], 10, 12))
    host[:, ::2].T[...] += 10 * host[2:].reshape(3, 4)
    assert_same(x, host)


def test_local_memory_structs_and_two_axes():
    host = np.arange(24, dtype="i4").reshape(3, 8)
    rows = cx.asarray(host)
    MIRROR((8, 3), (4, 1), (rows, 16, LINE, np.array([0, 10], "f4")))
    assert_same(rows, host.reshape(3, 2, 4)[..., ::-1].reshape(3, 8) * 2 + 111)


def test_under_jit():
    calls = []

    @cx.jit(dynamic="n")
    def step(y, a, n):
        calls.append(1)
        twice = cx.asarray(np.ones(4, "f4"))
        AXPY(4, None, (twice, y * 0 + 1, 1, 4))
        AXPY(4, None, (y, twice, a, n))
        return y.sum()

    y = cx.zeros(4, "f4")
    assert [step(y, a, n).item() for a, n in ((1.0, 4), (0.5, 2), (2.0, 1))] == [8, 10, 14]
    assert len(calls) == 1


def test_mistakes():
    with pytest.raises(cx.BuildError, match=r"(?s)source:2.*missing.*x\[0\] = missing;"):
        cx.RawKernel("kernel void f(global int *x) {\nx[0] = missing;\n}", "f")(1, None, (cx.ones(1, "i4"),))
    with pytest.raises(cx.BuildError, match=r"no kernel 'g'.*f"):
        cx.RawKernel("kernel void f(int n) {}", "g")(1, None, ())


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda x: AXPY(4, None, (x, x, 1)), TypeError, "takes 4"),
        (lambda x: AXPY(4, None, (x, x.astype("f8"), 1, 4)), TypeError, r"`float \*x`.*float64"),
        (lambda x: AXPY(4, None, (x, np.ones(4, "f4"), 1, 4)), TypeError, "CLArray"),
        (lambda x: AXPY(4, None, (x, x, 1, 4.5)), TypeError, "`int n`"),
        (lambda x: AXPY(4, None, (x, x, x, 4)), TypeError, "`float a`"),
        (lambda x: AXPY(4, None, (x, x, 1, np.int64(2**40))), OverflowError, "int32"),
        (lambda x: AXPY(4, None, (cx.broadcast_to(x, 4), x, 1, 4)), ValueError, "const"),
        (lambda x: AXPY((1,), (4,), (x, x, 1, 4)), ValueError, "grid"),
        (lambda x: AXPY(1 << 20, 1 << 20, (x, x, 1, 4)), ValueError, "too large"),
        (lambda x: AXPY(-4, None, (x, x, 1, 4)), ValueError, "negative"),
        (lambda x: MIRROR(4, 4, (x.view("i4"), 1 << 30, LINE, np.ones(2, "f4"))), ValueError, "local memory"),
        (lambda x: MIRROR(4, 4, (x.view("i4"), 16, LINE, np.ones(1, "f4"))), TypeError, "float2 more"),
    ],
)
def test_bad_arguments_change_nothing(call, kind, words):
    x = cx.ones(4, "f4")
    with pytest.raises(kind, match=words):
        call(x)
    assert x.tolist() == [1] * 4


def test_overlapping_copies_are_refused():
    kernel, x = (
        cx.RawKernel("kernel void f(global int *a, global int *b) { *a = 5; }", "f"),
        cx.zeros(4, "i4"),
    )
    with pytest.raises(ValueError, match="overlap"):
        kernel(1, None, (x, x[::-1]))
    kernel(1, None, (x[1:], x[1:]))
    assert x.tolist() == [0, 5, 0, 0]


def test_cupys_ways_to_pick_a_device_and_wait():
    with cx.cuda.Device(0) as device, cx.profile() as p:
        x = cx.ones(3) + 1
        cx.cuda.Stream.null.synchronize()
        assert p.kernels and x.device.name == cx.Context().device.name
        device.synchronize()
    with pytest.raises(cx.DeviceError, match="no device 99"):
        cx.cuda.Device(99)
