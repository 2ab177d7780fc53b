"""Matrices that are hard in different ways, and how far a result is from satisfying its definition."""

import numpy as np

KINDS = ("random", "ill-conditioned", "graded", "rank-deficient")


def adjoint(a):
    return a.conj().mT


def noise(rng, shape, dtype):
    values = rng.standard_normal(shape)
    return (values + 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def matrices(rng, rows, columns, dtype, kinds=KINDS, definite=False):
    """A stack with one matrix of each kind."""
    side, eps, wide = min(rows, columns), np.finfo(dtype).eps, np.promote_types(dtype, "f8")
    falling = np.geomspace(1, 200 * eps, side)
    spectra = {"ill-conditioned": falling, "rank-deficient": np.arange(side) < (side + 1) // 2}
    stack = []
    for kind in kinds:
        u, v = (np.linalg.qr(noise(rng, (n, side), wide)).Q for n in (rows, columns))
        a = u * spectra.get(kind, rng.uniform(0.1, 1, side)) @ adjoint(u if definite else v)
        if kind == "graded":
            a = np.geomspace(1, eps, rows)[:, None] * a * np.geomspace(1, eps, columns)
        stack.append(a)
    return np.array(stack, dtype)


def precise(*arrays):
    return [np.asarray(a).astype(np.clongdouble if np.iscomplexobj(a) else np.longdouble) for a in arrays]


def size(a):
    return np.sqrt((abs(a) ** 2).sum((-2, -1)))


def of_product(a, *factors):
    a, product, *rest = precise(a, *factors)
    for factor in rest:
        product = product * factor[..., None, :] if factor.ndim < product.ndim else product @ factor
    return size(product - a) / size(a)


def of_solution(a, x, b):
    a, x, b = precise(a, x, b)
    return size(a @ x - b) / (size(a) * size(x))


def of_orthonormality(q):
    (q,) = precise(q)
    return size(adjoint(q) @ q - np.eye(q.shape[-1])) / q.shape[-1] ** 0.5


def assert_near_lapack(ours, lapacks, dtype):
    """Within ten times. LAPACK's may be 0 by luck, so it counts as at least half a rounding error."""
    ratio = np.max(ours / np.maximum(lapacks, np.finfo(dtype).eps / 4))
    assert ratio <= 10, f"{ours} against LAPACK's {lapacks}"
    return ratio
