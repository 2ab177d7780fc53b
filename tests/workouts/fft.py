from unittest.mock import patch

import numpy as np

import clarray_ext as cx
from clarray_ext.kernels.fft import tiling


def _check(call, x):
    np.testing.assert_allclose(call(cx.asarray(x)).get(), call(x), atol=1e-3)


def run(rng):
    x = rng.standard_normal((5, 21), "f4")
    _check(lambda x: np.fft.rfft(x, 44), x)
    # Too narrow for whole vectors of complex numbers, on whose loads Oclgrind's check of reads crashes.
    _check(lambda x: np.fft.irfft2(np.fft.rfft2(x, (6, 22))), x)
    if not cx.current_context().device.is_cpu:
        with patch.object(tiling, "FITTED_FROM", 1):
            _check(lambda x: np.fft.irfft2(np.fft.rfft2(x, (24, 64))), x)
            with patch.object(tiling, "LOCAL_BYTES", 512):  # so that the parts take turns
                _check(lambda x: np.fft.fft(x, 80), x)
