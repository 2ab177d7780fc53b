"""LU with partial pivoting, and the solutions, inverses and determinants that come from it."""

from math import prod
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError
from numpy.linalg._linalg import SlogdetResult

from ...array import CLArray, asarray
from ...base.dtypes import INT32, DType, real_dtype
from ...base.tracing import pin
from ...kernels.linalg import panels, stacks
from ...ndarray.dispatch import implements
from ..creation import arange
from ..results import deliver
from ..selection import along_axis
from ..shape import moveaxis
from .matrices import (
    arrays_of,
    by_columns,
    common_dtype,
    common_stack,
    diagonal,
    first_half,
    is_best_whole,
    most_precise,
    of_empty,
    refuse,
    stack_of,
    stacked,
    zero_pivots,
)
from .triangular import right_sides, substitute

SINGULAR = "Singular matrix"


def factor(a: CLArray, dtype: DType) -> list[CLArray]:
    """L and U in one matrix, the row that each step interchanged with its own, and the failures."""
    if is_best_whole(a, dtype):
        return arrays_of(stacks.lu(a._value(), dtype))
    rows, columns = map(pin, a.shape[-2:])
    steps, width = min(rows, columns), panels.lu_width(dtype, a.device)
    lu, pivots = by_columns(a, dtype), CLArray((*a.shape[:-2], steps), INT32)

    def factor_columns(start: int, stop: int) -> None:
        if stop - start <= width:
            return panels.factor_lu(lu, lu[..., start:, start:stop], pivots, start)
        middle = start + first_half(stop - start, width)
        factor_columns(start, middle)
        eliminate(slice(start, middle), slice(middle, stop))
        factor_columns(middle, stop)

    def eliminate(done: slice, later: slice) -> None:
        substitute(lu[..., done, done], lu[..., done, later], is_lower=True, is_unit=True)
        if done.stop < rows:
            lu[..., done.stop :, later] -= lu[..., done.stop :, done] @ lu[..., done, later]

    factor_columns(0, steps)
    if steps < columns:
        eliminate(slice(0, steps), slice(steps, columns))
    return [lu, pivots, zero_pivots(lu)]


def row_order(pivots: CLArray) -> CLArray:
    return CLArray._of(panels.row_order(asarray(pivots, INT32, order="C")._value()))


def take_rows(b: CLArray, order: CLArray) -> CLArray:
    order = order[..., None]
    stack = common_stack(b, order)
    return along_axis(stacked(b, stack), stacked(order, stack), len(stack)).read()


def solve_permuted(lu: CLArray, b: CLArray, dtype: DType) -> CLArray:
    """For right-hand sides whose rows are in the order of the pivots."""
    x = right_sides(lu, b, dtype)
    substitute(lu, x, is_lower=True, is_unit=True)
    substitute(lu, x, is_lower=False)
    return x


def _solve(a: CLArray, b: CLArray, dtype: DType) -> list[CLArray]:
    stack = common_stack(a, b)
    if is_best_whole(a, dtype, b.shape[-1]):
        return arrays_of(stacks.solve(stacked(a, stack)._value(), stacked(b, stack)._value(), dtype))
    if a.shape[-1] <= stacks.TINY_SIDE:  # factoring anew for each column takes less time than reading it
        x, failures = _solve(a[..., None, :, :], b.mT[..., None], dtype)
        return [x[..., 0].mT.copy(), failures]
    lu, pivots, failures = factor(a, dtype)
    return [solve_permuted(lu, take_rows(b, row_order(pivots)), dtype), failures]


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> CLArray:
    a, b = stack_of(a, is_square=True), asarray(b)
    dtype, sides = common_dtype(a, b), b[:, None] if b.ndim == 1 else b
    if not b.ndim or sides.shape[-2] != a.shape[-1]:
        raise ValueError(f"solve: shapes {a.shape} and {b.shape} have a mismatch in their core dimension")
    if a.size and b.size:
        x, failures = _solve(a, sides, dtype)
        refuse(failures, SINGULAR)
    else:
        x = right_sides(a, sides, dtype)
    return x[..., 0] if b.ndim == 1 else x


def invert(a: CLArray, dtype: DType) -> list[CLArray]:
    """The inverses and the failures. Those that failed have infinities or NaN."""
    if is_best_whole(a, dtype, a.shape[-1]):
        return arrays_of(stacks.invert(a._value(), dtype))
    lu, pivots, failures = factor(a, dtype)
    permutation = row_order(pivots)[..., None] == arange(a.shape[-1], dtype=INT32)
    return [solve_permuted(lu, permutation, dtype), failures]


@implements(np.linalg.inv)
def inv(a: Any) -> CLArray:
    a = stack_of(a, is_square=True)
    if not a.size:
        return of_empty(np.linalg.inv, a)
    inverse, failures = invert(a, common_dtype(a))
    refuse(failures, SINGULAR)
    return inverse


def _sign_and_logarithm(a: CLArray, dtype: DType) -> tuple[CLArray, CLArray]:
    lu, pivots, _ = factor(a, dtype)
    steps = diagonal(lu).astype(most_precise(dtype, a))
    signs = np.where(pivots == arange(a.shape[-1], dtype=INT32), np.sign(steps), -np.sign(steps))
    return signs.prod(-1) + 0, np.log(abs(steps)).sum(-1)  # adding 0 leaves no negative zero


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    a = stack_of(a, is_square=True)
    if not a.size:
        return SlogdetResult(*map(deliver, of_empty(np.linalg.slogdet, a)))
    dtype = common_dtype(a)
    if is_best_whole(a, dtype):
        return SlogdetResult(*map(deliver, stacks.log_determinant(a._value(), dtype)))
    sign, logarithm = _sign_and_logarithm(a, dtype)
    return SlogdetResult(deliver(sign.astype(dtype)), deliver(logarithm.astype(real_dtype(dtype))))


@implements(np.linalg.det)
def det(a: Any) -> Any:
    a = stack_of(a, is_square=True)
    if not a.size:
        return deliver(of_empty(np.linalg.det, a))
    dtype = common_dtype(a)
    if is_best_whole(a, dtype):
        return deliver(stacks.determinant(a._value(), dtype))
    sign, logarithm = _sign_and_logarithm(a, dtype)
    return deliver((sign * np.exp(logarithm)).astype(dtype))


@implements(np.linalg.tensorsolve)
def tensorsolve(a: Any, b: Any, axes: Any = None) -> CLArray:
    a, b = asarray(a), asarray(b)
    if axes is not None:
        a = moveaxis(a, tuple(axes), range(-len(axes), 0))
    unknowns = a.shape[b.ndim - a.ndim :]
    side = prod(unknowns)
    if a.size != side * side:
        raise LinAlgError("Input arrays must satisfy prod(a.shape[b.ndim:]) == prod(a.shape[:b.ndim])")
    return solve(a.reshape(side, side), b.ravel()).reshape(unknowns)


@implements(np.linalg.tensorinv)
def tensorinv(a: Any, ind: int = 2) -> CLArray:
    a = asarray(a)
    if ind <= 0:
        raise ValueError("Invalid ind argument.")
    return inv(a.reshape(prod(a.shape[ind:]), -1)).reshape(a.shape[ind:] + a.shape[:ind])
