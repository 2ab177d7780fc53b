"""`cx.Spec`: an argument of a configured function, without its values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..array import CLArray, as_shape
from ..base.dtypes import DType, device_dtype
from ..base.layout import Layout, Shape, dense, dense_like
from ..quant import QuantizedArray
from ..quant.parts import Outline, split


@dataclass(frozen=True, init=False)
class Spec:
    """An array's shape and dtype. `Spec.like` also describes a quantized array."""

    shape: Shape
    dtype: DType
    outline: Outline | None = field(repr=False)  # for a quantized array
    layouts: tuple[Layout, ...] = field(repr=False)  # of the plain arrays that it consists of

    def __init__(self, shape: int | Sequence[int], dtype: Any) -> None:
        layout = dense(device_dtype(dtype), as_shape(shape))
        vars(self).update(shape=layout.shape, dtype=layout.dtype, outline=None, layouts=(layout,))

    def __repr__(self) -> str:
        return f"Spec({self.shape}, {self.outline.scheme if self.outline else self.dtype.name!r})"

    @staticmethod
    def like(array: Any) -> "Spec":
        """The spec that an array matches."""
        if isinstance(array, Spec):
            return array
        if not isinstance(array, CLArray | QuantizedArray | np.ndarray | np.generic):
            raise TypeError(f"expected a Spec or an array, not {type(array).__name__}")
        spec = Spec(array.shape, array.dtype)
        if isinstance(array, QuantizedArray):
            outline, parts = split(array, with_scalars=True)
            layouts = (
                dense_like(part._layout, part.dtype)
                if isinstance(part, CLArray)
                else dense(part.dtype, part.shape)
                for part in parts
            )
            vars(spec).update(outline=outline, layouts=tuple(layouts))
        return spec
