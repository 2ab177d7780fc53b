import tracemalloc

import numpy as np
import pytest

import clarray_ext as cx
from tests.support import masked_context

MB = 1 << 20


def limited(megabytes):
    return cx.Context(cx.current_context().device, memory_limit=megabytes * MB)


def test_idle_blocks_give_way_to_a_larger_array():
    with limited(100):
        cx.empty(50 * MB, "u1")
        assert cx.ones(80 * MB, "u1").wait()[-1] == 1


def test_idle_memory_is_capped():
    with limited(400) as context:
        for size in range(10, 60, 3):
            cx.empty(size * MB, "u1")
        assert context.pool.reserved_bytes <= (100 + 64) * MB
        context.free_memory()
        assert context.pool.reserved_bytes == 0


def test_out_of_memory_names_the_sizes_and_can_be_retried():
    with limited(100):
        x, ballast = cx.ones(10 * MB, "u1").wait(), cx.empty(60 * MB, "u1")
        y = x * np.float32(2)
        with pytest.raises(MemoryError, match=r"cannot allocate 41\.9 MB.* of 105 MB is in use"):
            y.wait()
        del ballast
        assert y.wait()[-1] == 2


def test_a_long_loop_holds_steady(rng):
    with limited(1000) as context:
        data, marks = cx.asarray(rng.random(50_000, "f4")), []
        for step in range(10_001):
            if step == 5000:  # tracing is slow; it starts in time to see the bounded caches turn over
                tracemalloc.start()
            start, n = rng.integers(0, 1000), rng.integers(2, 4000)
            (data[start : start + n] * float(step) + data[:n]).wait()
            if step in (9000, 10_000):
                marks.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
    assert marks[1] < marks[0] + 3 * MB
    assert context.pool.reserved_bytes < 3 * MB and len(context.programs) <= 4


def test_contexts_do_not_mix():
    other = limited(10)
    a, b = cx.ones(3), cx.ones(3, device=other)
    for mix in (lambda: a + b, lambda: a.__setitem__(..., b), lambda: a.__setitem__(0, b[0])):
        with pytest.raises(ValueError, match="to_device"):
            mix()
    assert (a + b.to_device(a.device)).tolist() == [2, 2, 2]
    assert (
        (b + np.ones(3)).context is np.zeros_like(b).context is cx.ones(1, device=b.device).context is other
    )


@pytest.mark.parametrize("nbytes", [70_000, 9 * MB + 3, 70 * MB + 1])
def test_transfers_of_every_size(nbytes, rng):
    host = np.frombuffer(rng.bytes(nbytes), "u1")
    with masked_context(shares_host_memory=False):
        device = cx.asarray(host)
        first = device.get()[1:]
        device += 1
        assert np.array_equal(device.get(), host + 1) and np.array_equal(first, host[1:])
