"""What NumPy's scalars offer and its arrays do not, for CLArray to inherit."""

import math
from typing import Any

import numpy as np

from ..graph.storage import SCALAR
from .conversions import Conversions


def _of_scalars(name: str) -> Any:
    """An attribute that exists only where NumPy's scalar of that dtype has it, so `hasattr` tells."""

    def read(self: "Scalars") -> Any:
        dtype = self._layout.dtype
        if not (self._flags & SCALAR and hasattr(dtype.type, name)):
            kind = "scalar" if self._flags & SCALAR else "array"
            raise AttributeError(f"a CLArray {kind} of {dtype} has no attribute {name!r}")
        return getattr(self.get()[()], name)

    return property(read, doc=f"A NumPy scalar's `{name}`.")


class Scalars(Conversions):
    __slots__ = ()

    numerator, denominator = _of_scalars("numerator"), _of_scalars("denominator")
    is_integer, as_integer_ratio = _of_scalars("is_integer"), _of_scalars("as_integer_ratio")
    bit_count, hex = _of_scalars("bit_count"), _of_scalars("hex")

    def _number(self) -> Any:
        if self._layout.shape:
            raise TypeError("only a 0-d array is a number: use np.round, np.trunc, np.floor or np.ceil")
        return self.get().item()

    def __trunc__(self) -> int:
        return math.trunc(self._number())

    def __floor__(self) -> int:
        return math.floor(self._number())

    def __ceil__(self) -> int:
        return math.ceil(self._number())

    def __round__(self, ndigits: int | None = None) -> Any:
        if ndigits is None or self._layout.shape:
            return round(self._number())
        return np.round(self, ndigits)
