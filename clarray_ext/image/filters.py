"""The non-linear filter."""

from functools import lru_cache
from typing import Any

import numpy as np

from ..array import CLArray
from ..base.layout import Shape
from ..ndarray.dispatch import replayed
from .arguments import as_image, choice, height_axis, positive_sizes
from .job import BORDERS
from .methods import select
from .window import Window

FUNCTIONS = ("median", "min", "max")
PATTERNS = ("box", "cross", "disk")


@replayed
def nonlinear_filter(
    x: Any,
    function: str,
    size: int | tuple[int, int] = 3,
    pattern: str = "box",
    *,
    mask: Any = None,
    border: str = "replicate",
    constant: float = 0,
    layout: str | None = None,
) -> CLArray:
    """The median, minimum or maximum of each pixel's window, for each channel of each image.

    function: "median", "min" or "max". An even count takes the upper middle value, and NaN always wins.
    size: the window's side, or its (height, width).
    pattern: "box", "cross" or "disk".
    mask: a 2-d array whose non-zero cells are the window, in place of `size` and `pattern`.
    border: "replicate", "constant", "reflect", "mirror", "wrap", or "undefined" for any values in the rim.
    layout: "HW", "HWC", "CHW", "NHWC" or "NCHW". Only a 2-d image may omit it.
    """
    choice("function", function, FUNCTIONS)
    choice("pattern", pattern, PATTERNS)
    choice("border", border, (*BORDERS, "undefined"))
    image = as_image(x)
    axis = height_axis(layout, image.shape)
    if mask is None:
        sides = positive_sizes(size) * (1 if np.ndim(size) else 2)
        if len(sides) != 2:
            raise ValueError(f"size must be one integer or (height, width), not {size!r}")
        mask = _pattern(pattern, sides)
    else:
        mask = np.asarray(mask) != 0
        if mask.ndim != 2:
            raise ValueError(f"the mask must be 2-d, but has shape {mask.shape}")
        sides = mask.shape
    window = Window.of((1,) * axis + sides + (1,) * (image.ndim - axis - 2), mask)
    rank = {"median": window.cells // 2, "min": 0, "max": window.cells - 1}[function]
    return select(
        image, window, rank, ["replicate" if border == "undefined" else border] * image.ndim, constant
    )


@lru_cache(64)
def _pattern(pattern: str, sides: Shape) -> np.ndarray | None:
    if pattern == "box":
        return None
    height, width = sides
    y, x = np.ogrid[:height, :width]
    if pattern == "cross":
        return (y == height // 2) | (x == width // 2)
    # The cells whose centres lie in the ellipse that the window encloses.
    return ((2 * y + 1 - height) * width) ** 2 + ((2 * x + 1 - width) * height) ** 2 <= (height * width) ** 2
