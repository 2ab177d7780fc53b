"""What the decompositions share: their dtypes, their errors, and stacks of matrices to work on in place."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from ...array import CLArray, asarray
from ...base.dtypes import FLOAT32, FLOAT64, INT32, DType, is_double, is_inexact, is_narrow
from ...base.errors import Unsupported
from ...base.integers import ceil_div
from ...base.layout import Shape, broadcast_shapes
from ...capture.nesting import map_nested
from ...graph.host import check
from ...graph.node import Node
from ...kernels.linalg.stacks import LARGEST_SIDE, fits
from ..creation import arange
from ..shape import broadcast_to

MOST_FAILURES = 1 << 15  # that reach the host sooner than a kernel could sum them up

where: Callable[..., CLArray] = np.where  # type: ignore[assignment]


def stack_of(a: Any, is_square: bool = False) -> CLArray:
    a = asarray(a)
    if a.ndim < 2:
        raise LinAlgError(f"{a.ndim}-dimensional array given. Array must be at least two-dimensional")
    if is_square and a.shape[-1] != a.shape[-2]:
        raise LinAlgError("Last 2 dimensions of the array must be square")
    return a


def common_dtype(*arrays: CLArray) -> DType:
    """That of NumPy's results."""
    for array in arrays:
        if is_narrow(array.dtype):
            raise TypeError(f"array type {array.dtype.name} is unsupported in linalg")
    dtypes = (array.dtype if is_inexact(array.dtype) else FLOAT64 for array in arrays)
    return available(np.result_type(FLOAT32, *dtypes), arrays[0])


def available(dtype: DType, beside: CLArray) -> DType:
    if is_double(dtype) and not beside.device.float64:
        raise Unsupported(f"it needs float64, which {beside.device} lacks")
    return dtype


def most_precise(dtype: DType, beside: CLArray) -> DType:
    """Double precision, in which NumPy does all its linear algebra, if the device has it."""
    return np.promote_types(dtype, FLOAT64) if beside.device.float64 else dtype


def is_small(a: CLArray) -> bool:
    """Whether one kernel can take these matrices whole."""
    return all(side <= LARGEST_SIDE for side in a.shape[-2:])


def is_best_whole(a: CLArray, dtype: DType, others: int = 0) -> bool:
    """For LU, Cholesky and QR, which can also go in blocks. A second matrix has `others` columns."""
    return is_small(a) and others <= LARGEST_SIDE and fits(a.shape[-2], a.shape[-1], others, dtype, a.device)


def of_empty(function: Callable[..., Any], a: CLArray, *args: Any) -> Any:
    """NumPy's results for an array with no elements, which its shape determines."""
    return map_nested(asarray, function(np.empty(a.shape, a.dtype), *args))


def adjoint(a: CLArray) -> CLArray:
    return a.mT.conj() if a.dtype.kind == "c" else a.mT


def diagonal(a: CLArray) -> CLArray:
    return a.diagonal(0, -2, -1)


def identity(rows: int, columns: int) -> CLArray:
    """As booleans, which take the dtype of whatever they meet."""
    return arange(rows, dtype=INT32)[:, None] == arange(columns, dtype=INT32)


def by_columns(a: CLArray, dtype: DType) -> CLArray:
    """A copy in which each matrix's columns are contiguous."""
    return a.mT.astype(dtype, order="C").mT


def common_stack(a: CLArray, b: CLArray) -> Shape:
    return broadcast_shapes([a.shape[:-2], b.shape[:-2]])


def stacked(a: CLArray, stack: Shape) -> CLArray:
    return a if a.shape[:-2] == stack else broadcast_to(a, stack + a.shape[-2:])


def first_half(count: int, block: int) -> int:
    """About half of a count, in whole blocks."""
    return ceil_div(count, 2 * block) * block


# Failures are an array of positions on the diagonal, counted from 1, with 0 wherever all is well.


def zero_pivots(factor: CLArray) -> CLArray:
    """The failures of a triangular factor."""
    pivots = diagonal(factor)
    return (pivots == 0) * arange(1, pivots.shape[-1] + 1, dtype=INT32)


def on_failure(failures: CLArray, report: Callable[[int], None]) -> None:
    """Wait for the failures, and if there are any, give `report` a position."""

    def judge(positions: np.ndarray) -> None:
        if positions.any():
            report(int(positions[positions > 0].min()))

    if failures.size > MOST_FAILURES:
        failures = failures.max()
    check(failures._value(), judge)


def refuse(failures: CLArray, complaint: str) -> None:
    """Raise LinAlgError if there are any. The complaint may have the fields `position` and `index`."""

    def report(position: int) -> None:
        raise LinAlgError(complaint.format(position=position, index=position - 1))

    on_failure(failures, report)


def arrays_of(nodes: list[Node]) -> list[CLArray]:
    return [CLArray._result(node) for node in nodes]
