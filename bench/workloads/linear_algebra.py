"""Matrix products, and the routines that are built from rolls, pads, joins and moments."""

import numpy as np

import clarray_ext as cx

from ..workload import side, uniform, workload


def _shaped(*shapes, dtype="f4"):
    return lambda rng: [uniform(1, dtype, shape)(rng)[0] for shape in shapes]


def _product(name, *shapes, code=lambda xp, a, b: a @ b, dtype="f4"):
    workload(name, "linalg", _shaped(*shapes, dtype=dtype), code, rtol=1e-4)


def _square(n):
    return (4096, 4096) if side() == 8192 else (1024, 1024)


_product("matmul", _square, _square)
_product("matmul, transposed", _square, _square, code=lambda xp, a, b: a @ b.T)
_product("matmul, float64", _square, _square, dtype="f8")
workload(
    "matmul, float16",
    "linalg",
    _shaped(_square, _square, dtype="f2"),
    lambda xp, a, b: a @ b,
    rtol=2e-3,
    versions={"numpy": lambda xp, a, b: (a.astype("f4") @ b.astype("f4")).astype("f2")},
)  # its own loop takes minutes
workload(
    "matmul, int8 summed in int32",
    "linalg",
    lambda rng: [rng.integers(-128, 128, _square(0), "i1") for _ in range(2)],
    lambda xp, a, b: a.astype("i4") @ b.T.astype("i4"),
    versions={
        "numpy": lambda xp, a, b: (a.astype("f8") @ b.T.astype("f8")).astype("i4"),
        "torch": lambda torch, a, b: torch._int_mm(a, b.T),
    },
)
for _dtype, _name in (("f4", "float32"), ("f8", "float64")):
    _sides = (3001, 2777, 1999) if side() == 8192 else (751, 695, 499)
    _shapes = [lambda n, shape=shape: shape for shape in (_sides[:2], _sides[1:], _sides[1::-1])]
    _product(f"matmul, odd size, {_name}", *_shapes[:2], dtype=_dtype)
    _product(
        f"matmul, odd size, transposed, {_name}",
        _shapes[2],
        _shapes[1],
        code=lambda xp, a, b: a.T @ b,
        dtype=_dtype,
    )
workload(
    "dense layer with bias and ReLU",
    "linalg",
    _shaped(lambda n: (2 * n, n // 16), lambda n: (n // 16, n // 4), lambda n: n // 4),
    lambda xp, x, w, bias: xp.clip(x @ w + bias, 0, None),
    own_forms={"torch": lambda torch, x, w, bias: torch.addmm(bias, x, w).relu_()},
    rtol=1e-4,
)
_product("matmul, batched", lambda n: (n // 16, 96, 64), lambda n: (n // 16, 64, 96))
_product("matrix @ vector", lambda n: (n, n), lambda n: n)
_product("vector @ matrix", lambda n: n, lambda n: (n, n))
_product("8 rows @ matrix.T", lambda n: (8, n), lambda n: (n, n), code=lambda xp, a, b: a @ b.T)
workload(
    "Gram matrix of 32 columns",
    "linalg",
    _shaped(lambda n: (n * n // 32, 32)),
    lambda xp, a: a.T @ a,
    rtol=1e-3,
)

_GRID = _shaped(lambda n: (n, n))


def _periodic_laplacian(xp, u):
    return xp.roll(u, 1, 0) + xp.roll(u, -1, 0) + xp.roll(u, 1, 1) + xp.roll(u, -1, 1) - 4 * u


def _padded_laplacian(xp, u):
    p = xp.nn.functional.pad(u, (1, 1, 1, 1)) if xp.__name__ == "torch" else xp.pad(u, 1)
    return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u


workload("Laplacian by roll", "numerics", _GRID, _periodic_laplacian, atol=1e-5)
workload("Laplacian by pad", "numerics", _GRID, _padded_laplacian, atol=1e-5)
workload("concatenate", "numerics", _GRID, lambda xp, a: xp.concatenate([a, a], 1))
workload("std of rows", "numerics", _GRID, lambda xp, a: xp.std(a, axis=1), rtol=1e-3)
workload("norm of rows", "numerics", _GRID, lambda xp, a: xp.linalg.norm(a, axis=1), rtol=1e-4)


def _pi(draw):
    def estimate(xp, a):
        x, y = draw(xp, a), draw(xp, a)
        return 4 * (x * x + y * y < 1).sum() / len(a)

    return estimate


_OURS = cx.random.default_rng(0)
workload(
    "Monte Carlo pi",
    "numerics",
    uniform(1),
    _pi(lambda xp, a: xp.random.default_rng().random(len(a), np.float32)),
    versions={
        "clarray": _pi(lambda xp, a: _OURS.random(len(a), np.float32)),
        "cupy": _pi(lambda xp, a: xp.random.rand(len(a), dtype=np.float32)),
        "torch": _pi(lambda xp, a: xp.rand_like(a)),
    },
    rtol=1e-2,
)
