"""Every linear algebra kernel: in registers, in teams, and on panels that are ragged in both directions."""

from unittest.mock import patch

import numpy as np

import clarray_ext as cx
from clarray_ext.kernels.linalg import panels
from clarray_ext.routines.linalg import matrices


def _check(a, names):
    for name in names.split():
        print(f"{name} form", a.shape, flush=True)
        ours, expected = (getattr(module, name)(a) for module in (cx.linalg, np.linalg))
        pairs = zip(ours, expected, strict=True) if isinstance(ours, tuple) else [(ours, expected)]
        for actual, wanted in pairs:
            np.testing.assert_allclose(abs(actual.get()), abs(wanted), atol=1e-3, rtol=1e-3)


def _definite(rng, *shape):
    a = rng.standard_normal(shape, "f4")
    return a @ a.mT / shape[-1] + np.eye(shape[-1], dtype="f4")


def run(rng):
    for side in 3, 7:
        _check(_definite(rng, 3, side, side), "inv slogdet cholesky qr eigh svd")
    _check(_definite(rng, 9, 9), "eigh svd")
    with patch.object(matrices, "LARGEST_SIDE", 4), patch.multiple(panels, ONE_GROUP_ROWS=40, LEAST_SPAN=32):
        _check(_definite(rng, 37, 37), "cholesky")
        a, b = rng.standard_normal((35, 35), "f4"), rng.standard_normal(35, "f4")
        np.testing.assert_allclose(a @ cx.linalg.solve(a, b).get(), b, atol=1e-2)
        for rows in 9, 70:
            a = rng.standard_normal((rows, 3), "f4")
            np.testing.assert_allclose(cx.linalg.qr(a, "r").get(), np.linalg.qr(a, "r"), atol=1e-4)
