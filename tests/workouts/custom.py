import numpy as np

import clarray_ext as cx


def run(rng):
    kernel = cx.ElementwiseKernel("T x, raw T y", "raw T z, T w", "z[z.size() - 1 - i] = x + y[i]; w = x")
    x = cx.asarray(rng.random((7, 11), np.float32))
    z, w = kernel(x + 1, x, cx.zeros(77, "f4"), cx.empty((7, 11), "f4"))
    np.testing.assert_array_equal(z.get()[::-1], (w.get() + x.get()).ravel())
