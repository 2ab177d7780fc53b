"""Every kernel skeleton at awkward sizes, small enough for a simulator: `python -m tests.workout cpu|gpu`."""

import os
import sys

import numpy as np
import scipy.ndimage

import clarray_ext as cx
from tests.support import masked_context


def _stencil(a):
    a[1:-1, 1:-1] = a[:-2, 1:-1] + a[2:, 2:]
    return a


def _scatter(a):
    a[[3, 1, 3]] = a[:3]
    np.add.at(a[0], [1, 1, 4], 1)
    return a


def _filter(name, size):
    return lambda a: getattr(cx.image if isinstance(a, cx.CLArray) else scipy.ndimage, name)(a, size)


FORMS = [
    lambda a: a.ravel()[3:] + a.ravel()[:-3],
    lambda a: a[::-1, ::-1] + a[0],
    lambda a: a[:, :3] * a[0, :3],
    lambda a: a.T.copy(),
    _stencil,
    lambda a: a.max(),
    lambda a: a.sum(0),
    lambda a: a[:, 1:].argmax(1),
    lambda a: a.ravel().cumsum(),
    lambda a: a.cumsum(0),
    lambda a: np.sort(a, 1),
    lambda a: np.sort(a.ravel()),
    lambda a: np.argsort(a.ravel(), kind="stable"),
    lambda a: a[a > 4],
    _scatter,
    lambda a: np.bincount(a.ravel().astype("u1")),
    lambda a: np.median(a),
    lambda a: np.pad(np.roll(a, 5, 1), 2),
    lambda a: a @ a.T,
    lambda a: a @ a[0],
    _filter("median_filter", 3),
    _filter("median_filter", 11),
    _filter("minimum_filter", 9),
]


def main(kind):
    rng = np.random.default_rng(0)
    with (
        masked_context(
            is_cpu=kind == "cpu", max_group_size=64, compute_units=2, register_bytes=64, exact_divide=True
        ),
        cx.options(fallback="raise"),
    ):
        for dtype in ("u1", "f4"):
            # A whole number of words: an unaligned load of bytes discards the rest of its last one.
            host = rng.integers(0, 9, (12, 133)).astype(dtype)
            for number, form in enumerate(FORMS):
                print(f"{dtype} form {number}", flush=True)
                np.testing.assert_array_equal(form(cx.asarray(host)).get(), form(host.copy()))
        weights = rng.standard_normal((7, 96), "f4")
        # That check takes a swizzle such as `.hi` for uninitialised, and may crash on it.
        for scheme in () if "OCLGRIND_UNINITIALIZED" in os.environ else ("qasymm8", "int4", "q4_0", "nf4"):
            q = cx.quantize(weights, scheme)
            np.testing.assert_allclose((q @ weights[0]).get(), q.dequantize().get() @ weights[0], atol=1e-3)
        for method in ("nearest", "bilinear", "bicubic", "area"):
            np.testing.assert_allclose(
                cx.image.resize(np.ones((9, 21), "f4"), (5, 37), method=method).get(), 1, 1e-5
            )
    print("done")


if __name__ == "__main__":
    main(sys.argv[1])
