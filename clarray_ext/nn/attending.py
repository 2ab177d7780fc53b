"""Scaled dot-product attention."""

from numbers import Real
from typing import Any

import numpy as np

from ..array import CLArray
from ..base.dtypes import BOOL, is_float
from ..base.layout import Shape, broadcast_shapes, dense
from ..base.tracing import derive
from ..graph.record import fill, produce
from .attend import MAX_DEPTH, attend
from .operands import as_operand, broadcasts_to, float_dtype, real_node, routine


@routine
def attention(
    q: Any,
    k: Any,
    v: Any,
    *,
    mask: Any = None,
    causal: bool = False,
    scale: float | None = None,
    length: int | None = None,
) -> CLArray:
    """`softmax(q @ k.mT * scale + mask) @ v` over `(..., heads, time, depth)`, with no matrix of scores.

    `q` may have a multiple of the heads of `k` and `v`: neighbouring heads then share one of theirs.
    A boolean `mask` is true where a key counts, and a float one is added to the scores. `scale` is by default
    `1 / sqrt(depth)`. Only the first `length` keys are read. With `causal`, a query sees no key after its own
    position. The queries stand at the last positions before `length`, or without it at the first positions.
    A query that sees no key gives zeros.
    """
    q, k, v = map(as_operand, (q, k, v))
    dtype, leading = float_dtype("attention", q=q, k=k, v=v), _leading_shape(q.shape, k.shape, v.shape)
    (queries, depth), keys = q.shape[-2:], k.shape[-2]
    if scale is None:
        scale = derive(max, depth, 1) ** -0.5
    elif not isinstance(scale, Real):
        raise TypeError(f"scale must be a real number, not {scale!r}")
    counted = keys if length is None else _checked_length(length, keys)
    operands = [q, k, v]
    if mask is not None:
        operands.append(mask := as_operand(mask))
        _check_mask(mask, (*leading, queries, keys))
    layout = dense(dtype, (*leading, queries, v.shape[-1]))
    if not layout.size or not keys:
        return CLArray._of(fill(q.context, layout, 0))
    first_sees = counted if not causal else 1 if length is None else counted - queries + 1
    nodes = [real_node(x, dtype) for x in operands]
    return CLArray._of(produce(attend, layout, nodes, derive(float, scale), counted, first_sees))


def _leading_shape(q: Shape, k: Shape, v: Shape) -> Shape:
    """The result's axes before time."""
    shapes = f"q has shape {q}, k {k} and v {v}"
    if min(len(q), len(k), len(v)) < 2:
        raise ValueError(f"attention needs the axes (..., heads, time, depth), but {shapes}")
    if q[-1] != k[-1]:
        raise ValueError(f"q and k must have the same depth, which is the last axis: {shapes}")
    if k[-2] != v[-2]:
        raise ValueError(f"k and v must have the same time, which is the last axis but one: {shapes}")
    if not 0 < q[-1] <= MAX_DEPTH or v[-1] > MAX_DEPTH:
        raise ValueError(f"attention takes depths from 1 to {MAX_DEPTH}: {shapes}")
    try:
        shared = broadcast_shapes([k[:-2], v[:-2]])
        is_grouped = len(q) > 2 and shared and shared[-1] and q[-3] % shared[-1] == 0
        return broadcast_shapes([q[:-2], (*shared[:-1], 1) if is_grouped else shared])
    except ValueError:
        raise ValueError(
            "the heads of q must be a multiple of those of k and v, and the axes before them must broadcast: "
            + shapes
        ) from None


def _checked_length(length: Any, keys: int) -> int:
    if not isinstance(length, int | np.integer) or isinstance(length, bool):
        raise TypeError(f"length must be an int, not {type(length).__name__}: for several, use a mask")
    if not 0 <= length <= keys:
        raise ValueError(f"length is {length}, but must lie between 0 and the {keys} keys")
    return derive(int, length)


def _check_mask(mask: Any, scores: Shape) -> None:
    if mask.dtype != BOOL and not is_float(mask.dtype):
        raise TypeError(f"the mask must be boolean, or floats to add to the scores, not {mask.dtype}")
    if not broadcasts_to(mask.shape, scores):
        raise ValueError(f"a mask of shape {mask.shape} does not broadcast to the scores' shape, {scores}")
