"""Householder QR."""

from typing import Any

import numpy as np
from numpy.linalg._linalg import QRResult

from ...array import CLArray
from ...base.dtypes import DType, real_dtype
from ...base.errors import Unsupported
from ...base.tracing import pin
from ...graph.launcher import compute
from ...graph.record import apply
from ...kernels.linalg import panels, stacks
from ...kernels.linalg.common import exponent_op, power_of_two_op
from ...ndarray.dispatch import implements
from ..matrices import tri
from .matrices import (
    adjoint,
    arrays_of,
    by_columns,
    common_dtype,
    first_half,
    identity,
    is_best_whole,
    of_empty,
    stack_of,
    stacked,
    where,
)
from .triangular import substitute

BLOCK = 128  # reflectors that are applied together


class Factorisation:
    """The QR of a stack of large matrices, with Q as a product of reflectors.

    Each column is first scaled by a power of two, so that no square overflows or vanishes. That changes no
    reflector, and only scales the columns of R.
    """

    def __init__(self, a: CLArray, dtype: DType) -> None:
        self.rows, self.columns = rows, columns = pin(a.shape[-2]), pin(a.shape[-1])
        self.steps = min(rows, columns)
        a, real = a.astype(dtype, copy=False), real_dtype(dtype)
        exponents = CLArray._of(apply(exponent_op(real), abs(a).max(-2, keepdims=True)._value()))
        compute(scales := apply(power_of_two_op(real), (-exponents)._value()))  # once for each column
        self._scales = CLArray._of(scales)
        self._packed = by_columns(a * self._scales, dtype)
        self.taus = CLArray((*a.shape[:-2], self.steps), dtype)
        self._factor(0, self.steps)
        if self.steps < columns:
            self.apply_adjoint(self._packed[..., self.steps :])

    def _factor(self, start: int, stop: int) -> None:
        width = panels.qr_width(self.rows - start)
        while stop - start > width:
            middle = start + min(first_half(stop - start, width), BLOCK)
            self._factor(start, middle)
            self._reflect(start, middle, self._packed[..., start:, middle:stop], is_adjoint=True)
            start = middle
        panels.factor_qr(self._packed[..., start:, start:stop], self.taus, start)

    def _reflect(self, start: int, stop: int, x: CLArray, is_adjoint: bool) -> None:
        """Apply some reflectors to the rows from `start` on, which are `x`.

        Each takes away a multiple of its vector. The multiples follow from a unit triangular system.
        """
        shape = self.rows - start, stop - start
        below = tri(*shape, -1, bool)
        vectors = where(below, self._packed[..., start:, start:stop], identity(*shape))
        vectors = by_columns(vectors, x.dtype)
        compute(vectors._storage.node)  # once, for three products
        taus = (self.taus.conj() if is_adjoint else self.taus)[..., start:stop, None]
        multiples = taus * (adjoint(vectors) @ x)
        substitute(taus * (adjoint(vectors) @ vectors), multiples, is_lower=is_adjoint, is_unit=True)
        x -= vectors @ multiples

    def _blocks(self) -> list[tuple[int, int]]:
        return [(start, min(start + BLOCK, self.steps)) for start in range(0, self.steps, BLOCK)]

    def apply_adjoint(self, x: CLArray) -> None:
        """Multiply by the adjoint of Q, in place."""
        for start, stop in self._blocks():
            self._reflect(start, stop, x[..., start:, :], is_adjoint=True)

    def q(self, width: int, turned_by: CLArray | None = None) -> CLArray:
        """Some columns of Q. The first are multiplied by a square matrix, if one is given."""
        packed = self._packed
        q = stacked(identity(self.rows, width), packed.shape[:-2]).astype(packed.dtype, order="C")
        if turned_by is not None:
            q[..., : self.steps, : self.steps] = turned_by
        for start, stop in reversed(self._blocks()):
            self._reflect(start, stop, q[..., start:, start if turned_by is None else 0 :], is_adjoint=False)
        return q

    def r(self, height: int) -> CLArray:
        below = tri(height, self.columns, -1, bool)
        return where(below, 0, self._packed[..., :height, :] / self._scales)

    def raw(self) -> CLArray:
        return where(tri(self.rows, self.columns, -1, bool), self._packed, self._packed / self._scales)


@implements(np.linalg.qr)
def qr(a: Any, mode: str = "reduced") -> Any:
    if mode in ("f", "full", "e", "economic"):
        raise Unsupported(f"NumPy deprecates the mode {mode!r}")
    if mode not in ("reduced", "complete", "r", "raw"):
        raise ValueError(f"Unrecognized mode '{mode}'")
    a = stack_of(a)
    if not a.size:
        return of_empty(np.linalg.qr, a, mode)
    dtype, width = common_dtype(a), a.shape[-2] if mode == "complete" else min(a.shape[-2:])
    if is_best_whole(a, dtype, 0 if mode in ("r", "raw") else width):
        if mode == "raw":
            packed, taus = arrays_of(stacks.reflectors(a._value(), dtype))
            return packed.mT, taus
        factors = arrays_of(stacks.qr(a._value(), dtype, 0 if mode == "r" else width))
        return factors[0] if mode == "r" else QRResult._make(factors)
    factored = Factorisation(a, dtype)
    if mode == "raw":
        return factored.raw().mT, factored.taus
    return factored.r(width) if mode == "r" else QRResult._make([factored.q(width), factored.r(width)])
