from unittest.mock import patch

import numpy as np

import clarray_ext as cx
from clarray_ext.codegen.vendor import SIMULATED_MATRICES
from clarray_ext.kernels.matmul import tensor_tilings
from tests.workouts.nn import claiming


def run(rng):
    if cx.current_context().device.is_cpu:
        return
    with claiming(SIMULATED_MATRICES), patch.object(tensor_tilings, "LEAST_IN_PARTS", 1):
        for dtype, length in (("f2", 40), ("f4", 21)):
            a, b = (rng.integers(0, 4, shape).astype(dtype) for shape in ((7, length), (length, 8)))
            np.testing.assert_array_equal((cx.asarray(a) @ cx.asarray(b) + 1).get(), a @ b + 1)
