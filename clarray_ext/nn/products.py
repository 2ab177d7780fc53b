"""Matrix products with a bias, an activation and a quantized result."""

from typing import Any

import numpy as np

from ..array import CLArray
from ..base.layout import Shape, broadcast_shapes
from ..base.tracing import peek
from ..quant import QuantizedArray
from ..routines.creation import full
from .affine import Affine, exact_sums, is_affine_bytes, product_scale, without_summed
from .finishing import as_activation, check_out, check_real_bias, finish, finish_exact
from .operands import as_operand, broadcasts_to, routine


def is_summed_exactly(a: Any, b: Any) -> bool:
    """Whether both are affine bytes, with parameters that do not vary along the sum."""
    if not isinstance(a, QuantizedArray) or not isinstance(b, QuantizedArray):
        return False
    return is_affine_bytes(a, range(a.ndim - 1)) and is_affine_bytes(
        b, {*range(b.ndim)} - {max(b.ndim - 2, 0)}
    )


@routine
def product(a: Any, b: Any, bias: Any, activation: Any, *, out: Any, **keywords: Any) -> Any:
    a, b, activation = as_operand(a), as_operand(b), as_activation(activation)
    if isinstance(bias, int | float) and not isinstance(bias, np.generic):  # it takes the product's dtype
        bias = full((), bias, np.result_type(a.dtype, b.dtype, peek(bias)))
    bias, shape = None if bias is None else as_operand(bias), _result_shape(a.shape, b.shape)
    check_out(out, shape)
    if bias is not None and not broadcasts_to(bias.shape, shape):
        raise ValueError(f"a bias of shape {bias.shape} does not broadcast to the product's shape, {shape}")
    if keywords or not is_summed_exactly(a, b):
        check_real_bias(bias, a, b)
        return finish(np.matmul(a, b, **keywords), bias, activation, out)
    left, right = _aligned(Affine.of(a), Affine.of(b))
    scale = product_scale(*(without_summed(x.scale, 1) for x in (left, right)))
    return finish_exact(exact_sums(left, right, 1), scale, bias, activation, out)


def _result_shape(a: Shape, b: Shape) -> Shape:
    if not a or not b:
        raise ValueError(f"matmul: an operand does not have enough dimensions: the shapes are {a} and {b}")
    if a[-1] != b[-min(len(b), 2)]:
        raise ValueError(f"matmul: shapes {a} and {b} have a mismatch in their core dimension")
    return (*broadcast_shapes([a[:-2], b[:-2]]), *a[-2:-1], *b[1:][-1:])


def _aligned(a: Affine, b: Affine) -> tuple[Affine, Affine]:
    """With one rank, so that the product is a sum along the last axis."""
    if b.codes.ndim > 1:
        b = b.arranged(lambda x: x.mT)
        if a.codes.ndim > 1:
            a, b = a.arranged(lambda x: x[..., None, :]), b.arranged(lambda x: x[..., None, :, :])
    rank = max(a.codes.ndim, b.codes.ndim)

    def extended(x: CLArray) -> CLArray:
        return x[(None,) * (rank - x.ndim) + (...,)]

    return a.arranged(extended), b.arranged(extended)
