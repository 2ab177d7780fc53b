"""`scipy.linalg` for CLArrays: triangular, Cholesky and LU solves. Other names run on the host.

Operands may be stacks, which broadcast. They are never overwritten, which `overwrite_a` only permits.
"""

import warnings
from functools import reduce
from importlib.util import find_spec
from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import FLOAT32, INT32, DType, is_inexact, widened
from ..routines.creation import zeros
from ..routines.fallback import user_level
from ..routines.linalg import cholesky, lu
from ..routines.linalg.matrices import adjoint, available, on_failure, refuse, zero_pivots
from ..routines.linalg.triangular import right_sides, substitute
from ..routines.selection import refuse_outside
from ._names import host_name, routine

__all__ = ["cho_factor", "cho_solve", "lu_factor", "lu_solve", "solve_triangular"]

_TRANSPOSITIONS = {0: 0, 1: 1, 2: 2, "N": 0, "T": 1, "C": 2}


def __getattr__(name: str) -> Any:
    return host_name("linalg", name)


def _dtype(*arrays: CLArray) -> DType:
    return available(np.result_type(FLOAT32, *(widened(array.dtype) for array in arrays)), arrays[0])


def _matrix(a: Any, is_square: bool = True) -> CLArray:
    a = asarray(a)
    if a.ndim < 2 or (is_square and a.shape[-1] != a.shape[-2]):
        raise ValueError(f"expected a {'square ' * is_square}matrix, but the array has the shape {a.shape}")
    return a


def _refuse_nonfinite(*arrays: CLArray) -> None:
    def report(_: int) -> None:
        raise ValueError("array must not contain infs or NaNs")

    faults: list[Any] = [~np.isfinite(array).all() for array in arrays if is_inexact(array.dtype)]
    if faults:
        on_failure(reduce(np.logical_or, faults), report)


def _columns(a: CLArray, b: CLArray) -> CLArray:
    sides = b[:, None] if b.ndim == 1 else b
    if not b.ndim or sides.shape[-2] != a.shape[-1]:
        raise ValueError(f"shapes of a {a.shape} and b {b.shape} are incompatible")
    return sides


def _shaped_like(b: CLArray, x: CLArray) -> CLArray:
    return x[..., 0] if b.ndim == 1 else x


def _transposed(a: CLArray, trans: Any) -> tuple[CLArray, bool]:
    """The matrix of the system, and whether its triangles have changed places."""
    if trans not in _TRANSPOSITIONS:
        raise ValueError(f"trans must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")
    kind = _TRANSPOSITIONS[trans]
    return adjoint(a) if kind == 2 else a.mT if kind else a, bool(kind)


@routine("linalg")
def solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> CLArray:
    """See `scipy.linalg.solve_triangular`."""
    a, b = _matrix(a), asarray(b)
    x, (triangle, is_turned) = right_sides(a, _columns(a, b), _dtype(a, b)), _transposed(a, trans)
    if check_finite:
        _refuse_nonfinite(a, b)
    if x.size:
        substitute(triangle, x, bool(lower) != is_turned, bool(unit_diagonal))
        if not unit_diagonal:
            refuse(zero_pivots(a), "singular matrix: resolution failed at diagonal {index}")
    return _shaped_like(b, x)


@routine("linalg")
def cho_factor(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[CLArray, bool]:
    """See `scipy.linalg.cho_factor`. The other triangle holds zeros."""
    a = _matrix(a)
    dtype = _dtype(a)
    if check_finite:
        _refuse_nonfinite(a)
    if not a.size:
        return a.astype(dtype), lower
    factor, failures = cholesky.factor(a, dtype, bool(lower))
    refuse(failures, "{position}-th leading minor of the array is not positive definite")
    return factor, lower


@routine("linalg")
def cho_solve(c_and_lower: Any, b: Any, overwrite_b: bool = False, check_finite: bool = True) -> CLArray:
    """See `scipy.linalg.cho_solve`."""
    factor, is_lower = c_and_lower
    factor, b = _matrix(factor), asarray(b)
    x = right_sides(factor, _columns(factor, b), _dtype(factor, b))
    if check_finite:
        _refuse_nonfinite(factor, b)
    if x.size:
        if np.ndim(is_lower):  # SciPy's cho_factor gives one for each matrix of a stack
            factor, is_lower = np.where(asarray(is_lower)[..., None, None], factor, adjoint(factor)), True
        substitute(factor if is_lower else adjoint(factor), x, is_lower=True)
        substitute(adjoint(factor) if is_lower else factor, x, is_lower=False)
    return _shaped_like(b, x)


def _warn_singular(position: int) -> None:
    category = host_name("linalg", "LinAlgWarning") if find_spec("scipy") else RuntimeWarning  # its base
    warnings.warn(
        f"Diagonal number {position} is exactly zero. Singular matrix.", category, stacklevel=user_level()
    )


@routine("linalg")
def lu_factor(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> tuple[CLArray, CLArray]:
    """See `scipy.linalg.lu_factor`."""
    a = _matrix(a, is_square=False)
    dtype = _dtype(a)
    if check_finite:
        _refuse_nonfinite(a)
    if not a.size:
        return a.astype(dtype), zeros((*a.shape[:-2], min(a.shape[-2:])), INT32)
    factors, pivots, failures = lu.factor(a, dtype)
    on_failure(failures, _warn_singular)
    return factors, pivots


@routine("linalg")
def lu_solve(
    lu_and_piv: Any, b: Any, trans: Any = 0, overwrite_b: bool = False, check_finite: bool = True
) -> CLArray:
    """See `scipy.linalg.lu_solve`."""
    factors, pivots = lu_and_piv
    factors, pivots, b = _matrix(factors), asarray(pivots), asarray(b)
    sides, dtype, (system, is_turned) = _columns(factors, b), _dtype(factors, b), _transposed(factors, trans)
    if pivots.shape[-1:] != factors.shape[-1:] or (pivots.size and pivots.dtype.kind not in "iu"):
        raise ValueError(f"the pivots must be {factors.shape[-1]} integers for each matrix")
    if check_finite:
        _refuse_nonfinite(b)
    if not (factors.size and b.size):
        return _shaped_like(b, right_sides(factors, sides, dtype))
    refuse_outside(pivots, factors.shape[-1], ValueError, "a pivot is not a row of the matrix")
    order = lu.row_order(pivots)
    if not is_turned:
        return _shaped_like(b, lu.solve_permuted(factors, lu.take_rows(sides, order), dtype))
    x = right_sides(factors, sides, dtype)
    substitute(system, x, is_lower=True)
    substitute(system, x, is_lower=False, is_unit=True)
    return _shaped_like(b, lu.take_rows(x, order.argsort()))
