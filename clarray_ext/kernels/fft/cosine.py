"""Cosine and sine transforms of types 2 and 3, each as one Fourier transform of the same length.

This is Makhoul's method: the even samples go forward and the odd ones backward, and the spectrum is turned by
a quarter of a sample. A sine transform is a cosine transform with alternate signs on one side, and the other
side reversed.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ...base.layout import Layout
from ...graph.node import Node
from ...graph.record import cast, convert, fill
from .elementwise import part, positions, reordered, twiddled, weighted
from .tile import Scaling
from .transform import COMPLEX_OF, along, resized


class CosineStage(NamedTuple):
    axis: int
    result: Layout  # real, and as long as the transform
    type: int
    is_sine: bool
    scale: float
    constant_weight: float  # for the term of frequency zero, or a sine's highest


def cosine_transform(x: Node, stages: Sequence[CosineStage]) -> Node:
    result = stages[-1].result
    if not x.layout.size or not result.size:
        return fill(x.context, result, 0)
    x = cast(x, result.dtype)
    for stage in stages:
        x = (_type_2 if stage.type == 2 else _type_3)(x, stage)
    return convert(x, result)


def _reversed(x: Node, axis: int) -> Node:
    return part(x, axis, x.shape[axis] - 1, x.shape[axis], -1)


def _spectrum_layout(result: Layout) -> Layout:
    return Layout(COMPLEX_OF[result.dtype], result.shape, result.strides)


def _type_2(x: Node, stage: CosineStage) -> Node:
    axis, result = stage.axis, stage.result
    n, spectrum = result.shape[axis], _spectrum_layout(result)
    x = reordered(x, axis, "2 * k < n ? 2 * k : 2 * (n - k) - 1", n, result)
    if stage.is_sine:
        x = weighted(x, axis, "2 * k >= n", -1.0)
    x = along(x, axis, n, spectrum, Scaling(1.0, 2 * stage.scale, 2 * stage.scale))
    x = convert(twiddled(x, positions(x, axis), 1, 4 * n, spectrum), result)
    x = weighted(x, axis, "k == 0", stage.constant_weight)
    return _reversed(x, axis) if stage.is_sine else x


def _type_3(x: Node, stage: CosineStage) -> Node:
    axis, result = stage.axis, stage.result
    n, spectrum = result.shape[axis], _spectrum_layout(result)
    x = resized(x, axis, n, result)
    x = weighted(_reversed(x, axis) if stage.is_sine else x, axis, "k == 0", stage.constant_weight / 2)
    x = along(
        twiddled(x, positions(x, axis), 1, 4 * n, spectrum), axis, n, spectrum, Scaling(1.0, 2 * stage.scale)
    )
    x = reordered(convert(x, result), axis, "(k & 1) != 0 ? n - 1 - (k >> 1) : k >> 1", n, result)
    return weighted(x, axis, "k & 1", -1.0) if stage.is_sine else x
