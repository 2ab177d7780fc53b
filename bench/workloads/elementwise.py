"""Single ufuncs, which should reach the memory limit, and expressions, which should fuse."""

import numpy as np

import clarray_ext as cx

from ..peers import COMPILERS
from ..workload import uniform, workload

workload("copy", "ufunc", uniform(1), lambda xp, a: a.copy(), versions={"torch": lambda xp, a: a.clone()})


def _divide(xp, a, b):
    return xp.divide(a, b)


workload("a / b", "ufunc", uniform(2), _divide, versions={"numexpr": "a / b"})
for _dtype in ("f2", "f8", "c8"):
    workload(f"a / b, {np.dtype(_dtype)}", "ufunc", uniform(2, _dtype), _divide, rtol=1e-3)
workload("a + b, uint8", "ufunc", uniform(2, "u1", lambda n: 4 * n * n), lambda xp, a, b: a + b)
workload("a / b, offset views", "ufunc", uniform(2), lambda xp, a, b: a[1:-2] / b[3:])
workload(
    "a + b, uint8 offset views",
    "ufunc",
    uniform(2, "u1", lambda n: 4 * n * n),
    lambda xp, a, b: a[1:-2] + b[3:],
)


def _with_vector(shape, vector):
    return lambda rng: [*uniform(1, shape=shape)(rng), *uniform(1, shape=vector)(rng)]


workload("a / row", "ufunc", _with_vector(lambda n: (n, n), lambda n: n), _divide)
workload("a / row, odd size", "ufunc", _with_vector(lambda n: (n - 1, n + 3), lambda n: n + 3), _divide)
workload(
    "a / column, odd size", "ufunc", _with_vector(lambda n: (n - 1, n + 3), lambda n: (n - 1, 1)), _divide
)
workload("a / row of 3", "ufunc", _with_vector(lambda n: (n * n // 3, 3), lambda n: 3), _divide)
workload("exp(a)", "ufunc", uniform(1), lambda xp, a: xp.exp(a), versions={"numexpr": "exp(a)"})
workload(
    "transposed copy",
    "ufunc",
    uniform(1, shape=lambda n: (n, n)),
    lambda xp, a: a.T.copy(),
    versions={"torch": lambda xp, a: a.T.contiguous()},
)

workload("a*b + c", "fused", uniform(3), lambda xp, a, b, c: a * b + c, versions={"numexpr": "a*b + c"})


def clipped_ratio(xp, a, b):
    return xp.clip((a - b) / (a + b + 1e-6), 0, 1)


def _numexpr_clipped_ratio(ne, a, b):
    ratio = "((a - b) / (a + b + tiny))"
    return ne.evaluate(
        f"where({ratio} < 0, 0, where({ratio} > 1, 1, {ratio}))", {"a": a, "b": b, "tiny": np.float32(1e-6)}
    )


workload(
    "clipped ratio",
    "fused",
    uniform(2),
    clipped_ratio,
    versions={"numexpr": _numexpr_clipped_ratio},
    compilers=COMPILERS,
)


def _gelu(xp, x):
    return 0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * x**3)))


workload("GELU written out", "fused", uniform(1), _gelu)
workload(
    "GELU, against the built-in",
    "fused",
    uniform(1),
    _gelu,
    versions={"torch": lambda xp, x: xp.nn.functional.gelu(x, approximate="tanh"), "cupy": None},
)
workload(
    "saturating uint8 add",
    "fused",
    uniform(2, "u1"),
    lambda xp, a, b: xp.clip(a.astype("i2") + b, 0, 255).astype("u1"),
    versions={
        "clarray": lambda xp, a, b: cx.add(a, b, saturate=True),
        "torch": lambda xp, a, b: (a.short() + b).clamp(0, 255).byte(),
    },
)


def _dequantize(xp, codes):
    return (codes.astype("f4") - 128) * 0.02


_OURS = {"clarray": lambda xp, q: q.dequantize()}
_WRAP = {"clarray": lambda codes: [cx.QuantizedArray(codes, 0.02, 128)]}
workload(
    "dequantize uint8",
    "fused",
    uniform(1, "u1"),
    _dequantize,
    versions=_OURS | {"torch": lambda xp, codes: (codes.float() - 128) * 0.02},
    prepare=_WRAP,
)


def _torch_quantized(codes):
    import torch

    return [torch._make_per_tensor_quantized_tensor(codes, 0.02, 128)]


workload(
    "dequantize, against the native one",
    "fused",
    uniform(1, "u1"),
    _dequantize,
    versions=_OURS | {"torch": lambda xp, q: q.dequantize(), "cupy": None},
    prepare=_WRAP | {"torch": _torch_quantized},
)


def _stencil(xp, u):
    return 0.2 * (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


workload("5-point stencil", "fused", uniform(1, shape=lambda n: (n, n)), _stencil)
