import numpy as np
import pytest

import clarray_ext as cx
from tests.support import assert_same, random_array


def test_a_pending_read_does_not_see_a_later_write():
    x = cx.asarray([1, 2])
    y = x + 10
    x[:1] = 9
    assert (x.tolist(), y.tolist()) == ([9, 2], [11, 12])


def test_a_reader_recorded_before_its_source_had_a_buffer():
    t = cx.arange(3) + 1
    u = t * 2
    t[0] = 5
    assert (t.tolist(), u.tolist()) == ([5, 2, 3], [2, 4, 6])


def test_equal_values_and_copies_share_nothing():
    a, b = cx.zeros(2), cx.zeros(2)
    c = a.copy()
    b[...] = a
    a[0] = 2
    assert (b.tolist(), c.tolist()) == ([0, 0], [0, 0])


@pytest.mark.parametrize("size", [100, 3_000_000])
def test_host_arrays_are_copied_at_the_call(size):
    host = np.arange(float(size))
    device = cx.asarray(host)
    total, downloaded = device + host, device.get()
    host[1] = -1
    device[2] = -1
    assert (device[1], total[1], downloaded[2]) == (1, 2, 2)


def test_elements_are_snapshots():
    a = cx.asarray([1, 2])
    a[0], a[1] = a[1], a[0]
    first = alias = a[0]
    first += 5
    assert (a.tolist(), first, alias) == ([2, 1], 7, 2)


@pytest.mark.parametrize("n", [2, 100, 1100])
def test_overlapping_operands(n):
    host = np.arange(n * n, dtype="i4").reshape(n, n)
    device = cx.asarray(host)
    for x in (host, device):
        x += x.T
        np.add(x[1:], x[:-1], out=x[1:])
        x[:, ::-1] = x
        x[...] = x[0]
        x[1:] *= x[1:, :1]
    assert_same(device, host)


@pytest.mark.parametrize("box", [np.s_[1:-1, 1:-1], np.s_[2:, :-2], np.s_[:-2, 2:]], ids=str)
def test_a_stencil_update_is_one_kernel_and_one_pass(box, rng):
    host = rng.random((130, 101), "f4")
    device = cx.asarray(host)
    with cx.profile() as profile:
        for u in (host, device):
            u[box] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    assert [kernel.nbytes < 2.1 * host.nbytes for kernel in profile.kernels] == [True]
    assert_same(device, host)


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "i8", "c16"])
@pytest.mark.parametrize("shape", [(41,), (1, 37, 23), (19, 21, 40)], ids=str)
def test_a_box_with_any_rim_leaves_the_rest_and_its_readers_alone(dtype, shape, rng):
    for order in "CFC":
        host = np.asarray(random_array(rng, shape, dtype), order=order)
        device = cx.asarray(host)
        box = tuple(slice(rng.integers(2), n - rng.integers(2)) if n > 1 else slice(None) for n in shape)
        earlier = []
        for u in (host, device):
            alias = u[::-1]
            earlier.append(u.copy())
            u[box] = np.flip(u[box])
            earlier.append(alias.copy())
        assert_same(device, host)
        assert_same(earlier[2], earlier[0])
        assert_same(earlier[3], earlier[1])


def test_a_history_of_single_elements_does_not_keep_every_step_alive(context):
    u, history = cx.zeros(1 << 19, "f4").wait(), []
    before = context.pool.used_bytes
    for _ in range(200):
        history.append(u[7])
        u[1:-1] = u[2:] + 1
    assert context.pool.used_bytes - before < 80 << 20
    assert [float(value) for value in history] == list(range(200))


def test_updating_a_slice_is_one_kernel():
    x = cx.arange(10).wait()
    with cx.profile() as profile:
        x[2:] += 1
    assert (len(profile.kernels), len(profile.allocations)) == (1, 0)


@pytest.mark.parametrize("peek", [False, True])
def test_looking_midway_changes_nothing(peek):
    def program(xp):
        scratch, result = xp.zeros((3, 4, 5)), xp.zeros(3)
        for k in range(3):
            scratch[k] = xp.arange(5) * (k + 1)
        product = scratch * scratch[::-1]
        if peek:
            repr(product)
        result[...] = product.sum((1, 2))
        return result

    assert_same(program(cx), program(np))


def test_a_small_reader_does_not_make_a_write_copy_the_array():
    x = cx.arange(1000).wait()
    element = x[5]
    with cx.profile() as profile:
        x[1:] = 0
    assert (element, [allocation.nbytes for allocation in profile.allocations]) == (5, [8])


def test_a_stencil_through_a_view_with_a_new_axis():
    host = np.arange(20)
    device = cx.asarray(host)
    for x in (host, device):
        column = x[:, None]
        column += 1
        column[1:] = column[:-1]
    assert_same(device, host)
