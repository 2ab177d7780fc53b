"""A user's own timing loop, with no wait in it, should read the same as "a / b" does with one."""

import numpy as np

import clarray_ext as cx

from .workload import uniform


def test_bare_timing_loop(benchmark, alone, cell):
    a, b = map(cx.asarray, uniform(2)(None))
    np.divide(a, b).wait()
    cell.update(
        workload="a / b, in a timing loop that never waits",
        group="timer",
        peer="clarray",
        own=False,
        nbytes=3 * a.nbytes,
    )
    with alone():
        benchmark(np.divide, a, b)
        cx.synchronize()
    cell.update(seconds=benchmark.stats.stats.median, agrees=True)
