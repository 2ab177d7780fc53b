from unittest.mock import patch

import numpy as np

import clarray_ext as cx
from clarray_ext.kernels.fft import tile


def _check(call, x):
    np.testing.assert_allclose(call(cx.asarray(x)).get(), call(x), atol=1e-3)


def run(rng):
    x = rng.standard_normal((19, 44), "f4")
    _check(lambda x: np.fft.irfft2(np.fft.rfft2(x, (21, 44))), x)
    with patch.object(tile, "FITTED_FROM", 1):
        _check(lambda x: np.fft.irfft2(np.fft.rfft2(x, (24, 64))), x)
