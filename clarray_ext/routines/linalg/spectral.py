"""Eigenvalues of Hermitian matrices, and singular values."""

from typing import Any

import numpy as np
from numpy.linalg._linalg import EighResult, SVDResult

from ...array import CLArray, asarray
from ...base.dtypes import DType
from ...base.errors import Unsupported
from ...kernels.linalg import stacks
from ...ndarray.dispatch import implements
from ..matrices import tri
from .matrices import adjoint, arrays_of, common_dtype, identity, is_small, of_empty, refuse, stack_of, where
from .qr import Factorisation


def refuse_large_square(a: CLArray) -> None:
    if a.shape[-1] == a.shape[-2] and not is_small(a):
        raise Unsupported(f"LAPACK is quicker for square matrices of more than {stacks.LARGEST_SIDE} rows")


def _eigh(function: Any, a: Any, triangle: str) -> Any:
    if triangle.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    a = stack_of(a, is_square=True)
    if not a.size:
        return of_empty(function, a)
    dtype, with_vectors = common_dtype(a), function is np.linalg.eigh
    refuse_large_square(a)
    results = arrays_of(
        stacks.eigh((a if triangle.upper() == "L" else adjoint(a))._value(), dtype, with_vectors)
    )
    return EighResult._make(results) if with_vectors else results[0]


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: str = "L") -> Any:
    return _eigh(np.linalg.eigh, a, UPLO)


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: str = "L") -> CLArray:
    return _eigh(np.linalg.eigvalsh, a, UPLO)


def from_lower_triangle(a: CLArray) -> CLArray:
    """The Hermitian matrix that it stands for."""
    side = stack_of(a, is_square=True).shape[-1]
    return where(tri(side, side, -1, bool), a, where(identity(side, side), a.real, adjoint(a)))


def decompose(a: CLArray, dtype: DType, with_vectors: bool, is_full: bool = False) -> list[CLArray]:
    """U, S and Vh; or only S. The square factor of a tall matrix goes to LAPACK if it is large."""
    rows, columns = a.shape[-2:]
    if rows < columns:
        parts = decompose(a.mT, dtype, with_vectors, is_full)
        return [parts[2].mT, parts[1], parts[0].mT] if with_vectors else parts
    width = rows if is_full else columns
    if is_small(a):
        *results, failures = arrays_of(stacks.svd(a._value(), dtype, width if with_vectors else 0))
        refuse(failures, "SVD did not converge")
        return [results[0], results[2], adjoint(results[1])] if with_vectors else results
    if rows == columns:
        host = a.get()
        return [*map(asarray, np.linalg.svd(host) if with_vectors else [np.linalg.svdvals(host)])]
    factored = Factorisation(a, dtype)
    first, *rest = decompose(factored.r(columns), dtype, with_vectors)
    return [factored.q(width, turned_by=first) if with_vectors else first, *rest]


@implements(np.linalg.svd)
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    a = stack_of(a)
    if not a.size:
        return of_empty(np.linalg.svd, a, full_matrices, compute_uv, hermitian)
    dtype = common_dtype(a)
    refuse_large_square(a)
    parts = decompose(from_lower_triangle(a) if hermitian else a, dtype, bool(compute_uv), full_matrices)
    return SVDResult._make(asarray(part, order="C") for part in parts) if compute_uv else parts[0]


@implements(np.linalg.svdvals)
def svdvals(x: Any, /) -> CLArray:
    return svd(x, compute_uv=False)
