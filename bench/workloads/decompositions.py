"""`numpy.linalg`: stacks of small matrices, and large factorisations."""

import numpy as np

from ..workload import workload


def _definite(*stack, side, dtype, with_right_side=False):
    """Symmetric, and dominated by its diagonal."""

    def make(rng):
        a = rng.random((*stack, side, side), "f4").astype(dtype) - 0.5
        a = a + a.mT + np.eye(side, dtype=dtype) * (side + 1)
        return [a, rng.random((*stack, side, 1)).astype(dtype)] if with_right_side else [a]

    return make


def _general(rows, columns):
    return lambda rng: [rng.standard_normal((rows, columns)), rng.standard_normal((rows, 1))]


def _row(name, inputs, function, **details):
    details = {"rtol": 1e-4, "atol": 1e-5} | details
    workload(name, "decompositions", inputs, lambda xp, *a: getattr(xp.linalg, function)(*a), **details)


_row("inv of a million 3x3", _definite(10**6, side=3, dtype="f4"), "inv")
_row("inv of a million 3x3, float64", _definite(10**6, side=3, dtype="f8"), "inv")
_row("eigvalsh of 20,000 3x3", _definite(20_000, side=3, dtype="f4"), "eigvalsh")
_row("svdvals of 20,000 3x3", _definite(20_000, side=3, dtype="f4"), "svdvals", versions={"cupy": None})
_row("solve of 100,000 6x6", _definite(10**5, side=6, dtype="f8", with_right_side=True), "solve")
_row("inv of 10,000 32x32", _definite(10**4, side=32, dtype="f4"), "inv")
_row("eigvalsh of 2,000 32x32", _definite(2000, side=32, dtype="f4"), "eigvalsh")
_row("solve, 3000 float64", _general(3000, 3000), "solve")
_row("cholesky, 3000 float64", _definite(side=3000, dtype="f8"), "cholesky")
workload(
    "lstsq, a million rows of 10",
    "decompositions",
    _general(10**6, 10),
    lambda xp, a, b: xp.linalg.lstsq(a, b, rcond=None)[0],
)
