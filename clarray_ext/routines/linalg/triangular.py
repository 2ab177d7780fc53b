"""Triangular systems."""

from ...array import CLArray
from ...base.dtypes import DType
from ...base.tracing import pin
from ...kernels.linalg import panels
from .matrices import common_stack, first_half, stacked


def substitute(triangle: CLArray, x: CLArray, is_lower: bool, is_unit: bool = False) -> None:
    """Overwrite the right-hand sides `x` with the solutions. The other triangle is never read."""
    side, most = pin(triangle.shape[-1]), panels.triangle_side(x.device)
    if side <= most:
        if not is_lower:  # it is a lower one, read backwards
            triangle, x = triangle[..., ::-1, ::-1], x[..., ::-1, :]
        panels.substitute(stacked(triangle, x.shape[:-2])._value(), x, is_unit)
        return
    half = first_half(side, most)
    first, second = (slice(half), slice(half, side)) if is_lower else (slice(half, side), slice(half))
    substitute(triangle[..., first, first], x[..., first, :], is_lower, is_unit)
    x[..., second, :] -= triangle[..., second, first] @ x[..., first, :]
    substitute(triangle[..., second, second], x[..., second, :], is_lower, is_unit)


def right_sides(a: CLArray, b: CLArray, dtype: DType) -> CLArray:
    """A copy of `b` to solve in, with one matrix for each system."""
    return stacked(b, common_stack(a, b)).astype(dtype, order="C")
