"""Tiny kernels that come often in one order share a launch."""

from concurrent.futures import wait

import numpy as np
import pyopencl as cl

import clarray_ext as cx
from tests.support import assert_same, masked_context


def sweep(u):
    for j in range(2, u.shape[1]):
        u[:, j] = 3 * u[:, j] + u[:, j - 1] - u[:, j - 2]
        u[0, j] = u[1:, j].sum()


def test_a_sweep_is_chained_and_keeps_its_values(monkeypatch, rng):
    host, launches, enqueue = rng.integers(0, 9, (20, 202)), [], cl.enqueue_nd_range_kernel
    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", lambda *args: launches.append(0) or enqueue(*args))
    with masked_context(is_cpu=False):
        ours = cx.asarray(host)
        for _ in range(4):
            launches.clear()
            sweep(host)
            sweep(ours)
            assert_same(ours, host)
            wait(chain._build for chain in ours.context.kernels._chains.values() if chain._build)
    assert np.any(host) and len(launches) < 200  # of 400 statements
