"""What fuses, what is stored, and that neither changes a result."""

import gc

import numpy as np
import pytest

import clarray_ext as cx
from tests.support import assert_same, masked_context, random_array


@pytest.fixture
def pair(rng):
    x, y = rng.random((2, 100_003), "f4")
    return x, y, cx.asarray(x), cx.asarray(y)


def test_an_expression_is_one_kernel_and_one_allocation(pair):
    x, y, a, b = pair
    with cx.profile() as profile:
        result = np.clip((a - b) / (a + b + 1e-6), 0, 1).wait()
    assert len(profile.kernels) == 1
    assert [allocation.nbytes for allocation in profile.allocations] == [x.nbytes]
    assert profile.kernels[0].nbytes == 3 * x.nbytes
    assert_same(result, np.clip((x - y) / (x + y + 1e-6), 0, 1))


def test_naming_a_value_does_not_store_it(pair):
    *_, a, b = pair
    with cx.profile() as profile:
        difference, total = a - b, a + b
        (difference / total).wait()
    assert len(profile.kernels) == len(profile.allocations) == 1


def test_without_fusion_each_operation_runs_at_its_call(pair):
    *_, a, b = pair
    fused = np.exp(a * b + 1).get()
    with cx.options(fuse=False), cx.profile() as profile:
        result = np.exp(a * b + 1)
        assert len(profile.kernels) == 3
    assert_same(result, fused)


def test_no_contraction_and_exact_constants():
    a, b = cx.full(5, 2396747, "f4").wait(), cx.full(5, 7, "f4").wait()
    assert_same(a * b - a.copy() * b.copy(), np.zeros(5, "f4"))
    assert_same(b * (2.0 * (1 / 3)), np.full(5, 7, "f4") * (2.0 * (1 / 3)))


def test_math_does_not_depend_on_position_or_fusion(pair):
    *_, a, _ = pair
    whole = np.sin(a * 100).get()
    assert_same(np.sin(a[7] * 100), whole[7])
    assert_same(np.sin(a * 100)[5:8, None].max(1), whole[5:8])


def test_dropped_results_still_run(pair):
    """Or a timing loop over a bare call would time the recording alone."""
    *_, a, b = pair
    out = cx.empty_like(a)
    with cx.profile() as profile:
        for round in range(5):
            np.divide(a, b)
            assert len(profile.kernels) == max(2 * round - 1, 0)  # all but the last two calls
            np.divide(a, b, out=out)
        out.wait()
    assert len(profile.kernels) == 10


def test_new_scalars_sizes_and_offsets_compile_nothing(context, pair):
    *_, a, b = pair
    (a[16:99] * 1.5 + b[32:115]).wait()
    before = context.programs.compiles
    for n in range(50, 70):
        (a[16 * n : 20 * n] * n + b[: 4 * n]).wait()
    assert context.programs.compiles == before


@pytest.mark.parametrize("read_every", [1, 7, 10**6])
def test_long_loops_compile_a_handful_of_kernels(context, read_every):
    host = np.linspace(0, 1, 50, dtype="f4")
    x, before = cx.asarray(host), context.programs.compiles
    for step in range(1, 1001):
        host, x = (v * 0.99 + np.sqrt(v + step) / 1000 - 0.001 for v in (host, x))
        if step % read_every == 0:
            assert x.max() == host.max()
    assert_same(x, host)
    assert context.programs.compiles - before <= 8


def test_accumulating_many_buffers(context):
    total, before = cx.zeros(10), context.programs.compiles
    for k in range(1000):
        total += np.full(10, k)
    assert_same(total, np.full(10, 499500.0))
    assert context.programs.compiles - before <= 10


def test_repeated_squaring_counts_each_operation_once():
    x = cx.ones(3).wait()
    with cx.profile() as profile:
        for _ in range(40):
            x = x * x
        x.wait()
    assert len(profile.kernels) == 1


def test_arguments_stay_within_the_devices_limit():
    host = np.arange(24.0).reshape(2, 3, 4)
    with masked_context(max_argument_bytes=256), cx.profile() as profile:
        x = cx.asarray(host)
        ours, numpys = (sum(v[:, ::-1].T * k for k in range(20)) for v in (x, host))
        assert_same(ours, numpys)
    for kernel in profile.kernels:
        assert kernel.source.split("#define PASSED")[1].split("\n")[0].count(",") < 32


def test_costly_work_is_not_repeated_under_a_broadcast():
    matrix, row = cx.ones((64, 64), "f4").wait(), cx.ones(64, "u1").wait()
    assert len(cx.explain(matrix * row.astype("f4")).kernels) == 1
    assert len(cx.explain(matrix * np.exp(row.astype("f4"))).kernels) == 2


def test_results_that_share_work_share_a_kernel(pair):
    def both(a, b):
        shared = np.exp(a * b + 1) / (a + b) - 2
        return shared * a, shared + b

    *_, a, b = pair
    with cx.profile() as profile:
        for result in both(a, b):
            result.wait()
    assert len(profile.kernels) == 1


def test_work_that_is_needed_again_is_stored(pair):
    *_, a, b = pair
    costly = np.exp(a * b)
    with cx.profile() as profile:
        for _ in range(9):
            costly.max()
    assert sum("exp" in kernel.name for kernel in profile.kernels) <= 4


def test_work_that_is_cheaper_than_a_read_is_never_stored():
    x = cx.arange(500, dtype="f4").wait()
    differences = x[:, None] - x
    with cx.profile() as profile:
        for _ in range(6):
            (differences * 2).max()
    assert max(allocation.nbytes for allocation in profile.allocations) < differences.nbytes / 10


def test_a_loop_with_several_variables_is_cut_at_all_of_them_at_once():
    def orbit(x, y):
        for _ in range(100):
            radius = np.sqrt(x * x + y * y)
            x, y = x - y / radius, y + x / radius
        return x + y

    x, y = np.arange(1, 9, dtype="f4"), np.ones(8, "f4")
    with cx.profile() as profile:
        assert_same(orbit(cx.asarray(x), cx.asarray(y)), orbit(x, y))
    assert len(profile.kernels) <= 16 and len(profile.compiles) <= 4


def test_in_place_operators_fuse_and_reuse_their_buffer(pair):
    x, y, a, b = pair
    with cx.profile() as profile:
        a *= b
        a += 1
        a.wait()
    assert (len(profile.kernels), len(profile.allocations)) == (1, 0)
    assert_same(a, x * y + 1)


def test_views_of_pending_values_are_pushed_down(rng):
    x, y = random_array(rng, (6, 8), "i4"), random_array(rng, 8, "i4")
    a, b = cx.asarray(x), cx.asarray(y)
    with cx.profile() as profile:
        assert_same((a + b).reshape(2, 3, 8).T[::-2, 1:] * 2, (x + y).reshape(2, 3, 8).T[::-2, 1:] * 2)
    assert len(profile.kernels) == 1
    assert_same((a + b).ravel()[3:40] * 2, (x + y).ravel()[3:40] * 2)


def test_ownerless_buffers_are_not_pinned_without_bound():
    with cx.Context(cx.current_context().device, memory_limit=40 << 20) as context:
        total, chunk = 0, np.ones(1 << 20, "f4")
        for _ in range(30):
            total = total + cx.asarray(chunk)
        assert total[0] == 30
        del total
        small = cx.asarray(np.ones(4 << 20, "f4"))[:10] * 2
        cx.zeros(1).wait()
        assert context.pool.used_bytes < 1 << 20
        assert small.tolist() == [2] * 10


def test_memory_is_freed_without_the_garbage_collector(context, pair):
    *_, a, b = pair
    cx.synchronize()
    gc.collect()
    gc.disable()
    try:
        before = context.pool.used_bytes
        for k in range(3):
            c = a * b + k
            c[1:] += c[:-1]
            c.sum().get()
        del c
        cx.synchronize()
        assert context.pool.used_bytes == before
    finally:
        gc.enable()


def test_explain_shows_the_source_and_runs_nothing(pair):
    *_, a, b = pair
    result = np.hypot(a, b) * 2
    with cx.profile() as profile:
        explanation = cx.explain(result)
    assert not profile.events
    assert [kernel.name for kernel in explanation.kernels] == ["map(hypot, multiply)"]
    assert "multiply(hypot(x0, x1), 2.0)" in explanation and "KERNEL" not in explanation
    assert "hypot(x, y)" in cx.explain(result, source=True)
    assert cx.explain(result.wait()).kernels == []


def test_a_graph_that_comes_often_is_not_confused_with_its_relatives(rng):
    x, y = rng.random((2, 40), "f4")
    a, b = cx.asarray(x), cx.asarray(y)
    relatives = [
        lambda a, b: (a * a + 2) * a,
        lambda a, b: (a * b + 2) * a,
        lambda a, b: (a * b + 3) * b,
        lambda a, b: (a * b - 2) * a,
        lambda a, b: (a[::-1] * b + 2) * a,
        lambda a, b: (a + b) * a,
    ]
    for frequent in relatives:
        for _ in range(3):
            frequent(a, b).wait()
        for form in (frequent, *relatives):
            assert_same(form(a, b), form(x, y))


def test_the_deepest_graph_allowed_can_be_planned():
    x = cx.arange(9)
    with cx.options(max_fused_ops=128):
        for _ in range(130):
            x = -x[::-1]
    assert_same(x, np.arange(9))
