"""The formats whose codes are read a word at a time, and a product with an epilogue."""

import numpy as np

import clarray_ext as cx
from clarray_ext.quant.formats import FORMATS


def run(rng):
    for name in ("iq3_s", "iq2_xxs", "iq1_m", "tq1_0", "nvfp4"):
        raw = rng.integers(0, 48, (2, FORMATS[name].nbytes), "u1")
        q = cx.quant.from_blocks(raw, name, (2, FORMATS[name].size))
        values, x = q.get(), rng.standard_normal(q.shape[1], "f4")
        np.testing.assert_allclose((q @ x + 1).get(), values @ x + 1, 1e-4, 1e-3)
        np.testing.assert_array_equal(q[:, -3:].get(), values[:, -3:])
