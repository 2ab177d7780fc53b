"""What depends on a matrix's numerical rank: least squares, pseudo-inverses and condition numbers.

NumPy's default cutoffs lie below the rounding errors of float32, so these use double precision if they can.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from ...array import CLArray, asarray
from ...base.dtypes import FLOAT64, INT32, INT64, DType, is_double, real_dtype
from ...ndarray.dispatch import implements, replayed
from ..creation import zeros
from ..results import deliver
from ..statistics import squared_magnitude
from .lu import invert
from .matrices import adjoint, by_columns, common_dtype, is_small, most_precise, stack_of, where
from .qr import Factorisation
from .spectral import decompose, from_lower_triangle, refuse_large_square, svdvals

_NOT_GIVEN: Any = np._NoValue
_EPSILON = float(np.finfo(FLOAT64).eps)


def _for_each_matrix(value: Any) -> Any:
    """A tolerance, to compare with singular values."""
    return asarray(value)[..., None] if np.ndim(value) else value


def _kept(values: CLArray, cutoff: Any, longest: int) -> CLArray:
    """Which singular values count. Rounding errors never do."""
    kept, largest = values > cutoff * values[..., :1], values[..., :1]
    return (
        kept
        if is_double(values.dtype)
        else kept & (values > longest**0.5 * float(np.finfo("f").eps) * largest)
    )


class Fit(NamedTuple):
    solution: CLArray
    residuals: CLArray  # whatever the rank
    rank: CLArray
    values: CLArray


@replayed
def fit(a: CLArray, b: CLArray, cutoff: float) -> Fit:
    """Least squares for one matrix, and a matrix of right-hand sides."""
    dtype, (rows, columns) = common_dtype(a, b), a.shape
    work, real = most_precise(dtype, a), real_dtype(dtype)
    if not a.size:
        residuals = squared_magnitude(b.astype(dtype)).sum(0)
        return Fit(zeros((columns, b.shape[1]), dtype), residuals, zeros((), INT32)[()], zeros(0, real))
    refuse_large_square(a)
    b, unexplained = by_columns(b, work), None
    if rows > columns and not is_small(a):
        factored = Factorisation(a, work)
        if b.size:
            factored.apply_adjoint(b)
        a, b, unexplained = factored.r(columns), b[:columns], b[columns:]
    u, values, vh = decompose(a, work, with_vectors=True)
    kept, parts = _kept(values, cutoff, max(rows, columns)), adjoint(u) @ b
    solution = adjoint(vh) @ (parts / where(kept, values, np.inf)[:, None])
    residuals = squared_magnitude(b - u @ parts if unexplained is None else unexplained).sum(0)
    return Fit(solution.astype(dtype), residuals.astype(real), kept.sum(dtype=INT32), values.astype(real))


def lstsq_cutoff(rcond: Any, longest: int) -> float:
    """LAPACK takes one outside (0, 1) to mean the unit roundoff."""
    return _EPSILON * longest if rcond is None else float(rcond) if 0 < rcond < 1 else _EPSILON / 2


def reported_residuals(found: Fit, rows: int) -> CLArray:
    """NumPy gives none unless the rank is full. Under `cx.jit`, no shape can depend on that."""
    columns, context = len(found.solution), found.rank.context
    is_unknown = context.is_rehearsal and context.is_lasting
    return (
        found.residuals if rows > columns and (is_unknown or found.rank == columns) else found.residuals[:0]
    )


@implements(np.linalg.lstsq, repeatable=False)
def lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[CLArray, ...]:
    a, b = asarray(a), asarray(b)
    sides = b[:, None] if b.ndim == 1 else b
    for array in a, sides:
        if array.ndim != 2:
            raise LinAlgError(f"{array.ndim}-dimensional array given. Array must be two-dimensional")
    if len(a) != len(b):
        raise LinAlgError("Incompatible dimensions")
    found = fit(a, sides, lstsq_cutoff(rcond, max(a.shape)))
    solution = found.solution[:, 0] if b.ndim == 1 else found.solution
    return solution, reported_residuals(found, len(a)), found.rank, found.values


def _precisely(a: CLArray, is_hermitian: bool, with_vectors: bool) -> tuple[DType, list[CLArray]]:
    dtype = common_dtype(a)
    refuse_large_square(a)
    return dtype, decompose(
        from_lower_triangle(a) if is_hermitian else a, most_precise(dtype, a), with_vectors
    )


@implements(np.linalg.pinv)
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _NOT_GIVEN) -> CLArray:
    if rcond is not None and rtol is not _NOT_GIVEN:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    a = stack_of(a)
    longest = max(a.shape[-2:])
    if rcond is None:
        rcond = (
            1e-15 if rtol is _NOT_GIVEN else longest * float(np.finfo(a.dtype).eps) if rtol is None else rtol
        )
    if not a.size:
        return a.mT.copy()
    dtype, (u, values, vh) = _precisely(a, hermitian, with_vectors=True)
    inverses = 1 / where(_kept(values, _for_each_matrix(rcond), longest), values, np.inf)
    return ((adjoint(vh) * inverses[..., None, :]) @ adjoint(u)).astype(dtype, copy=False)


@implements(np.linalg.matrix_rank)
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    if rtol is not None and tol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    a = asarray(A)
    if a.ndim < 2:
        return deliver(a.any().astype(INT64))
    if not a.size:
        return deliver(zeros(a.shape[:-2], INT64))
    dtype, (values,) = _precisely(a, hermitian, with_vectors=False)
    if tol is not None:
        return (values > _for_each_matrix(tol)).sum(-1)
    rtol = max(a.shape[-2:]) * float(np.finfo(dtype).eps) if rtol is None else _for_each_matrix(rtol)
    return (values > rtol * values[..., :1]).sum(-1)


@implements(np.linalg.cond)
def cond(x: Any, p: Any = None) -> Any:
    x = asarray(x)
    if 0 in x.shape[-2:]:
        raise LinAlgError("cond is not defined on empty arrays")
    x = stack_of(x, is_square=p not in (None, 2, -2))
    if not x.size:
        return svdvals(x)[..., 0]
    if p in (None, 2, -2):
        dtype, (values,) = _precisely(x, False, with_vectors=False)
        ratio = values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    else:
        dtype = common_dtype(x)
        inverse: Any = invert(x, most_precise(dtype, x))[0]
        if p == "nuc":  # which refuses the NaN that a singular matrix leaves
            inverse = where(np.isnan(inverse), np.inf, inverse)
        ratio = np.linalg.matrix_norm(x, ord=p) * np.linalg.matrix_norm(inverse, ord=p)
    is_singular = np.isnan(ratio) & ~np.isnan(x).any((-2, -1))
    return deliver(where(is_singular, np.inf, ratio).astype(real_dtype(dtype)))
