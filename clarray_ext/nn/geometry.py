"""Where the windows of a convolution or a pooling lie."""

import operator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..array import CLArray
from ..base.integers import ceil_div
from ..base.layout import Shape

Pair: TypeAlias = tuple[int, int]


class Geometry(NamedTuple):
    """Each field has a number for the height and one for the width."""

    size: Pair
    stride: Pair
    dilation: Pair
    before: Pair  # the padding
    after: Pair

    @property
    def spans(self) -> Shape:
        return tuple((n - 1) * gap + 1 for n, gap in zip(self.size, self.dilation, strict=True))

    def padded(self, image: Shape) -> Shape:
        return tuple(map(sum, zip(self.before, image, self.after, strict=True)))

    def positions(self, image: Shape) -> Shape:
        """The result's height and width."""
        parts = zip(self.padded(image), self.spans, self.stride, strict=True)
        return tuple((n - span) // step + 1 for n, span, step in parts)


def checked_geometry(image: Shape, size: Any, stride: Any, padding: Any, dilation: Any = 1) -> Geometry:
    size, stride, dilation = (
        _pair("the window's size", size),
        _pair("stride", stride),
        _pair("dilation", dilation),
    )
    bare = Geometry(size, stride, dilation, (0, 0), (0, 0))
    geometry = Geometry(size, stride, dilation, *_padding(padding, bare, image))
    if min(geometry.positions(image)) < 1 or not all(image):
        raise ValueError(
            f"a window that spans {geometry.spans} does not fit an image of {image} "
            f"that is padded to {geometry.padded(image)}: is the layout right?"
        )
    return geometry


def _integers(name: str, value: Any) -> list[int]:
    try:
        return [operator.index(n) for n in np.ravel(np.array(value, object))]
    except TypeError:
        raise TypeError(f"{name} must be made of integers, not {value!r}") from None


def _pair(name: str, value: Any) -> Pair:
    numbers = _integers(name, value)
    if len(numbers) not in (1, 2) or min(numbers) < 1:
        raise ValueError(f"{name} must be a positive integer or two, not {value!r}")
    return numbers[0], numbers[-1]


def _padding(padding: Any, bare: Geometry, image: Shape) -> tuple[Pair, Pair]:
    if isinstance(padding, str):
        if padding not in ("same", "valid"):
            raise ValueError(f"padding must be numbers, 'same' or 'valid', not {padding!r}")
        parts = zip(image, bare.stride, bare.spans, strict=True)
        down, across = (
            max((ceil_div(n, step) - 1) * step + span - n, 0) * (padding == "same") for n, step, span in parts
        )
        return (down // 2, across // 2), (down - down // 2, across - across // 2)
    numbers, shape = _integers("padding", padding), np.shape(padding)
    if shape not in ((), (2,), (4,), (2, 2)) or min(numbers) < 0:
        raise ValueError(
            "padding must be one number, (height, width), (top, left, bottom, right) or "
            f"((top, bottom), (left, right)), with none negative, not {padding!r}"
        )
    top, left, bottom, right = numbers[::2] + numbers[1::2] if shape == (2, 2) else (numbers * 4)[:4]
    return (top, left), (bottom, right)


def is_channels_last(layout: Any, shape: Shape) -> bool:
    letters = layout.upper() if isinstance(layout, str) else None
    if letters not in ("NCHW", "NHWC"):
        raise ValueError(f"layout must be 'NCHW' or 'NHWC', not {layout!r}")
    if len(shape) != 4:
        raise ValueError(f"layout {letters} has 4 axes, but x has shape {shape}")
    return letters == "NHWC"


def as_nhwc(x: CLArray, channels_last: bool) -> CLArray:
    return x if channels_last else x.transpose(0, 2, 3, 1)
