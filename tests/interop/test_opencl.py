import gc

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

import clarray_ext as cx
from tests.support import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")

TRIPLE = "kernel void triple(global int *x) { x[get_global_id(0)] *= 3; }"


@pytest.fixture(scope="module")
def queue(session_context):
    """A user's own context and queue."""
    handle = cl.Context([session_context.device.handle])
    yield cl.CommandQueue(handle)  # Intel's queues do not keep their context alive


def test_a_users_kernel_runs_in_order_with_ours():
    x, values = cx.arange(1000, dtype="i4") + 1, np.arange(1, 1001, dtype="i4")
    recorded_before = x * 2
    with cx.profile() as p:
        shared = cx.to_pyopencl(x)
    assert not p.transfers and len(p.allocations) == 2
    triple = cl.Kernel(cl.Program(shared.context, TRIPLE).build(), "triple")
    recorded_between = x * 2
    triple(shared.queue, shared.shape, None, shared.data)
    x += 1
    triple(shared.queue, shared.shape, None, shared.data)
    assert_same(x, (values * 3 + 1) * 3)
    assert_same(recorded_before, values * 2)
    assert_same(recorded_between, values * 2)


def test_views_keep_their_place_and_the_memory_outlives_the_array():
    values = np.arange(24, dtype="f4").reshape(4, 6)
    rows, picked = (cx.to_pyopencl(cx.asarray(values)[key]) for key in (np.s_[1:3], np.s_[::-2, 1::2]))
    gc.collect()
    cx.zeros((4, 6), "f4").wait()
    np.testing.assert_array_equal(rows.get(), values[1:3])
    assert_same(cx.from_pyopencl(picked), values[::-2, 1::2])


def test_a_round_trip_aliases_so_that_overlap_is_seen(context):
    x, values = cx.arange(100_000, dtype="i4"), np.arange(100_000, dtype="i4")
    back = cx.from_pyopencl(cx.to_pyopencl(x))
    assert back.context is context
    x[1:], values[1:] = back[:-1], values[:-1]
    assert_same(back, values)


def test_a_users_array_is_read_and_written_in_place(queue):
    values = np.arange(35, dtype="i2").reshape(5, 7)
    theirs = cl.array.to_device(queue, values)
    ours, part = cx.from_pyopencl(theirs), cx.from_pyopencl(theirs[1:, 2])
    assert ours.context is part.context and ours.context.queue == queue
    before = ours * 2
    theirs += 1
    ours[:] = ours[::-1] * 2
    part -= 100
    expected = (values + 1)[::-1] * 2
    expected[1:, 2] -= 100
    np.testing.assert_array_equal(theirs.get(), expected)
    assert_same(before, values * 2)
    assert_same(ours.sum(), expected.sum())
    assert_same(cx.from_pyopencl(cl.array.empty(queue, (0, 3), "f4")), np.empty((0, 3), "f4"))


def test_sub_buffers_alias_their_parent_so_that_overlap_is_seen(queue):
    values = np.arange(100_000, dtype="i4")
    whole, skipped = cl.array.to_device(queue, values), queue.device.mem_base_addr_align // 32
    region = whole.data.get_sub_region(4 * skipped, values[skipped:].nbytes)
    ours, part = map(
        cx.from_pyopencl, (whole, cl.array.Array(queue, values.size - skipped, "i4", data=region))
    )
    part[:], values[skipped:] = ours[:-skipped], values[:-skipped]
    assert_same(ours, values)


def test_a_queue_that_an_array_waits_for_is_flushed(queue, monkeypatch):
    other, flushed = cl.CommandQueue(queue.context), []
    theirs = (cl.array.zeros(other, 8, "i4") + 1).with_queue(queue)
    theirs.add_event(by_hand := cl.UserEvent(queue.context))
    by_hand.set_status(cl.command_execution_status.COMPLETE)
    flush = cl.CommandQueue.flush
    monkeypatch.setattr(cl.CommandQueue, "flush", lambda self: (flushed.append(self), flush(self)))
    assert cx.from_pyopencl(theirs).tolist() == [1] * 8 and other in flushed


def test_a_configured_operator_keeps_shared_memory_shared():
    def step(a):
        a *= 2

    x = cx.ones(8, "i4")
    shared = cx.to_pyopencl(x)
    cx.configure(step, x).run(x)
    cx.configure(np.negative, x).run(x, out=x)
    assert shared.get().tolist() == [-2] * 8


def test_what_cannot_be_shared(queue):
    theirs = cl.array.zeros(queue, 8, "i4")
    on_host = cl.Buffer(queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=np.zeros(8, "i4"))
    hidden = cl.Buffer(queue.context, cl.mem_flags.HOST_NO_ACCESS, 32)
    for array, error, words in [
        (np.zeros(3), TypeError, "expected a pyopencl"),
        (theirs.with_queue(None), ValueError, "in-order queue"),
        (cl.array.Array(queue, 8, "i4", data=on_host), ValueError, "ordinary"),
        (cl.array.Array(queue, 8, "i4", data=hidden), ValueError, "ordinary"),
        (cl.array.Array(queue, 9, "i4", data=theirs.data), ValueError, "beyond its buffer"),
        (cl.array.Array(queue, 2, "i4", data=theirs.data, offset=2), ValueError, "aligned"),
        (cl.array.Array(queue, 2, ">i4", data=theirs.data), ValueError, "byte order"),
    ]:
        with pytest.raises(error, match=words):
            cx.from_pyopencl(array)
    with pytest.raises(ValueError, match="read-only"):
        cx.to_pyopencl(cx.ones(3).sum())


def test_a_buffer_that_was_weighed_before_its_export_is_read_at_once():
    with cx.Context(cx.current_context().device, memory_limit=1 << 20):
        x = power = cx.ones(1000, "i4").wait()
        for _ in range(8):
            power = power * power
        shared = cx.to_pyopencl(x)
        earlier = x + 1
        shared.fill(5)
        assert (earlier[0], x[0]) == (2, 5)
