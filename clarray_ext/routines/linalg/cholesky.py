"""The Cholesky factorisation."""

from typing import Any

import numpy as np

from ...array import CLArray
from ...base.dtypes import DType
from ...base.tracing import pin
from ...kernels.linalg import panels, stacks
from ...ndarray.dispatch import implements
from ..creation import zeros
from .matrices import adjoint, arrays_of, common_dtype, is_best_whole, of_empty, refuse, stack_of, zero_pivots


def factor(a: CLArray, dtype: DType, is_lower: bool) -> list[CLArray]:
    """The factor, from the same triangle of `a`, and the failures."""
    if not is_lower:  # the transpose is Hermitian too, and its factor is the transpose of the one wanted
        lower, failures = factor(a.mT, dtype, True)
        return [lower.mT, failures]
    if is_best_whole(a, dtype):
        return arrays_of(stacks.cholesky(a._value(), dtype))
    lower, width = zeros(a.shape, dtype), panels.cholesky_width(dtype, a.device)
    # Each panel takes its updates in one product, which needs half the arithmetic of updating whole squares.
    for start in range(0, pin(a.shape[-1]), width):
        own = slice(start, start + width)
        panel, done = a[..., start:, own], lower[..., :start]
        updated = (panel - done[..., start:, :] @ adjoint(done[..., own, :]) if start else panel)._value()
        panels.factor_cholesky(updated, lower[..., start:, own])
    return [lower, zero_pivots(lower)]


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> CLArray:
    a = stack_of(a, is_square=True)
    if not a.size:
        return of_empty(np.linalg.cholesky, a)
    triangle, failures = factor(a, common_dtype(a), not upper)
    refuse(failures, "Matrix is not positive definite")
    return triangle.copy() if upper else triangle
