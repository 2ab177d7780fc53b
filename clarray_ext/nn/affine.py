"""Affine 8-bit operands, and the exact sums of their products."""

from collections.abc import Callable, Container
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..array import CLArray
from ..base.dtypes import FLOAT32, INT8, INT16, INT32, INT64
from ..codegen.vendor import multiplies
from ..kernels import byte_product
from ..quant import QuantizedArray
from ..routines.contraction import axis_roles, contract

BYTE_SCHEMES = ("qasymm8", "qasymm8_signed", "qsymm8")
MOST_IN_INT32 = 1 << 15  # products of two differences of bytes
FEW_PRODUCTS = 1 << 26  # which multiply-adds get through in the time of two more launches


class Affine(NamedTuple):
    """`(codes - zero_point) * scale`. A parameter is a host scalar, or an array with the codes' rank."""

    codes: CLArray
    scale: Any
    zero_point: Any

    @classmethod
    def of(cls, x: QuantizedArray) -> "Affine":
        shape = [n if axis == x.axis else 1 for axis, n in enumerate(x.shape)]
        stored = {name: getattr(x._store, name) for name in ("scale", "zero_point")}
        parameters = (
            getattr(x, name).reshape(shape) if isinstance(value, CLArray) else value
            for name, value in stored.items()
        )
        return cls(x.codes, *parameters)

    def arranged(self, arrange: Callable[[CLArray], CLArray]) -> "Affine":
        """With the axes of each array moved in the same way."""
        return Affine(*(arrange(part) if isinstance(part, CLArray) else part for part in self))

    @property
    def is_shifted(self) -> bool:
        return isinstance(self.zero_point, CLArray) or bool(self.zero_point)


def is_affine_bytes(x: QuantizedArray, varying: Container[int] = ()) -> bool:
    """Whether `x` has 8-bit integer codes, whose parameters vary at most along one of these axes."""
    return x.scheme in BYTE_SCHEMES and x.block_size is None and (x.axis is None or x.axis in varying)


def exact_sums(a: Affine, b: Affine, summed: int) -> CLArray:
    """`contract` of the codes less their zero points, which do not vary along the summed axes."""
    (shape, roles), device = axis_roles(a.codes.shape, b.codes.shape, summed), a.codes.device
    axes, length = tuple(range(-summed, 0)), prod(shape[-summed:])
    dtype = INT32 if length <= MOST_IN_INT32 else INT64
    if byte_product.suits(device, shape, roles):
        zeros = (z._value() if isinstance(z, CLArray) else z for z in (a.zero_point, b.zero_point))
        return CLArray._of(
            byte_product.byte_product(a.codes._value(), b.codes._value(), shape, roles, *zeros)
        )
    if not multiplies(device, INT8) or prod(shape) <= FEW_PRODUCTS:
        return contract(centred(a), centred(b), summed, dtype)
    # Matrix instructions take only bytes, so multiply out. The product comes last, to take in what follows.
    a_zero, b_zero = (without_summed(x.zero_point, summed) for x in (a, b))
    excess: Any = 0
    if a.is_shifted:
        excess = (b.codes.sum(axes, dtype) - b_zero * dtype.type(length)) * a_zero
    if b.is_shifted:
        excess = excess + a.codes.sum(axes, dtype) * b_zero
    return contract(a.codes, b.codes, summed, dtype) - excess


def centred(x: Affine) -> CLArray:
    return np.subtract(x.codes, x.zero_point, dtype=INT16) if x.is_shifted else x.codes


def without_summed(parameter: Any, summed: int) -> Any:
    return parameter[(..., *[0] * summed)] if isinstance(parameter, CLArray) else parameter


def product_scale(a: Any, b: Any) -> Any:
    return a.astype(FLOAT32) * b.astype(FLOAT32)
