from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

import numpy as np

import clarray_ext as cx
from clarray_ext.codegen.vendor import SIMULATED_MATRICES
from clarray_ext.kernels.byte_product import SIMULATED_BYTES


def claiming(form):
    context = cx.current_context()
    return patch.object(context, "device", replace(context.device, fast_forms=frozenset({form})))


def run(rng):
    q, k, v = (rng.standard_normal(shape, "f4") for shape in ((2, 3, 6), (1, 150, 6), (1, 150, 5)))
    cx.nn.attention(q, k, v, mask=np.arange(150) % 3 > 0, causal=True, length=140).get()
    x = rng.standard_normal((1, 3, 5, 19), "f4")
    cx.nn.conv2d(x, x[0, :, None, :2, :3], stride=2, padding=2, groups=3, layout="NCHW").get()
    cx.nn.pool2d(x, "mean", 2, padding=1, layout="NHWC").get()
    if cx.current_context().device.is_cpu:
        with claiming(SIMULATED_BYTES):
            a, b = (cx.QuantizedArray(rng.integers(0, 255, (n, 21), "u1"), 1, 5) for n in (7, 18))
            cx.matmul(a, b.T).get()
    with claiming(SIMULATED_MATRICES) if not cx.current_context().device.is_cpu else nullcontext():
        q, k = (rng.standard_normal((n, 8)).astype("f2") for n in (17, 9))
        cx.nn.attention(q, k, k, causal=True).get()
