"""The error codes that the OpenCL specification allows each call, injected where pyopencl raises them."""

import itertools
from contextlib import nullcontext

import numpy as np
import pyopencl as cl
import pytest

import clarray_ext as cx
from clarray_ext.cl import transfer
from tests.support import assert_same, masked_context

OUT_OF_MEMORY = ["MEM_OBJECT_ALLOCATION_FAILURE", "OUT_OF_RESOURCES", "OUT_OF_HOST_MEMORY"]
STAGED = 2 * transfer.STAGE_BYTES


def driver_error(status):
    kind = cl.MemoryError if status == "MEM_OBJECT_ALLOCATION_FAILURE" else cl.RuntimeError
    return kind(cl._cl._ErrorRecord("injected", getattr(cl.status_code, status), ""))


def inject(patch, status, *targets, times=np.inf):
    """Make the first calls of some (owner, name) fail."""
    calls = itertools.count()

    def failing(real):
        def call(*args, **kwargs):
            if next(calls) < times:
                raise driver_error(status)
            return real(*args, **kwargs)

        return call

    for owner, name in targets:
        patch.setattr(owner, name, failing(getattr(owner, name)))


LAUNCHES = (cl.Kernel, "__call__"), (cl, "enqueue_nd_range_kernel")


@pytest.mark.parametrize("status", OUT_OF_MEMORY)
@pytest.mark.parametrize("mode", [nullcontext, cx.profile])
def test_a_launch_without_memory_frees_the_pool_retries_and_then_raises(status, mode, context, monkeypatch):
    x = cx.asarray([1, 2, 3])
    with mode():
        with monkeypatch.context() as patch, pytest.raises(MemoryError, match="cannot allocate"):
            inject(patch, status, *LAUNCHES)
            (y := x + 1).wait()
        cx.empty(1 << 22, "u1")
        reserved = context.pool.reserved_bytes
        inject(monkeypatch, status, *LAUNCHES, times=1)
        assert y.tolist() == [2, 3, 4] and context.pool.reserved_bytes < reserved


@pytest.mark.parametrize("status", OUT_OF_MEMORY)
@pytest.mark.parametrize("nbytes", [10, 100_000, STAGED])
def test_an_upload_without_memory_retries_and_then_raises(status, nbytes, monkeypatch, rng):
    host = np.frombuffer(rng.bytes(nbytes), "u1")
    with masked_context(shares_host_memory=False):
        with monkeypatch.context() as patch, pytest.raises(MemoryError, match="cannot allocate"):
            inject(patch, status, (cl, "enqueue_copy"))
            cx.asarray(host)
        inject(monkeypatch, status, (cl, "enqueue_copy"), times=1)
        assert np.array_equal(cx.asarray(host).get(), host)


def test_transfers_do_without_pinned_memory_and_give_it_back(monkeypatch, rng):
    host = np.frombuffer(rng.bytes(STAGED), "u1")
    with masked_context(shares_host_memory=False) as context:
        with monkeypatch.context() as patch:
            inject(patch, "OUT_OF_HOST_MEMORY", (cl, "enqueue_map_buffer"))
            assert np.array_equal(cx.asarray(host).get(), host)
        assert np.array_equal(cx.asarray(host).get(), host) and context._transfers._stages
        context.free_memory()
        assert not context._transfers._stages and not context._transfers._pinned_bytes


class Terminated:
    """The event of a command that was queued, and then ended with a negative status."""

    def wait(self):
        raise driver_error("EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST")


@pytest.mark.parametrize("nbytes", [10, 100_000, STAGED])
def test_a_copy_that_the_device_abandons_is_an_error(nbytes, monkeypatch):
    host = np.ones(nbytes, "u1")
    with masked_context(shares_host_memory=False):
        x = cx.asarray(host).copy().wait()  # the host remembers a small upload
        monkeypatch.setattr(cl, "enqueue_copy", lambda *args, **kwargs: Terminated())
        with pytest.raises(cx.DeviceError, match="abandoned"):
            x.get()
        with pytest.raises(cx.DeviceError, match="abandoned"):
            for _ in range(1000):  # small uploads are waited for later
                cx.asarray(host)


def test_a_failure_while_waiting_is_a_device_error(monkeypatch):
    x = cx.ones(3)
    inject(monkeypatch, "OUT_OF_RESOURCES", (cl.CommandQueue, "finish"))
    with pytest.raises(cx.DeviceError, match="OUT_OF_RESOURCES"):
        x.wait()


def test_a_kernel_that_the_driver_cannot_create_is_a_build_error(monkeypatch):
    with masked_context():
        y = cx.asarray([1, 2]) + 1
        with monkeypatch.context() as patch, pytest.raises(cx.BuildError, match=r"map\(add\)"):
            inject(patch, "OUT_OF_RESOURCES", (cl, "Kernel"))
            y.wait()
        assert_same(y, [2, 3])


def test_a_kernel_with_a_lower_limit_than_its_device_says_which_context_to_use(monkeypatch):
    inject(monkeypatch, "INVALID_WORK_GROUP_SIZE", *LAUNCHES)
    monkeypatch.setattr(cl.Kernel, "get_work_group_info", lambda *args: 32)
    with masked_context(is_cpu=False), pytest.raises(cx.BuildError, match=r"map\(add\).*max_group_size=32"):
        (cx.asarray([1, 2]) + 1).wait()
