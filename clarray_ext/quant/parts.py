"""A quantized array as the plain arrays that it consists of, and an outline of how they fit together."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..array import CLArray
from ..capture.nesting import Parts, register
from .array import QuantizedArray
from .blocks import BlockStore
from .coded import CodedStore
from .selection import Window


class Outline(NamedTuple):
    """All of a quantized array but its memory."""

    window: Window
    kind: type
    fields: tuple[Any, ...]  # the store's, with `...` in the place of each part
    calibrated: tuple[str, ...]

    def serves(self, other: "Outline", is_written: bool) -> bool:
        """Whether work that was planned for this outline suits another. Only writes calibrate."""
        return self == other if is_written else self[:-1] == other[:-1]

    @property
    def scheme(self) -> str:
        return self.fields[0].name

    def join(self, parts: Iterator[Any]) -> QuantizedArray:
        """The inverse of `split`. Takes only the parts that it needs."""
        scheme, shape, *rest = (next(parts) if field is ... else field for field in self.fields)
        if self.kind is BlockStore:
            return QuantizedArray._over(BlockStore(scheme, shape, rest[:-1], rest[-1]), self.window)
        rest.append(self.calibrated)
        return QuantizedArray._over(CodedStore(scheme, shape, *rest), self.window)


def split(array: QuantizedArray, with_scalars: bool = False) -> tuple[Outline, list[Any]]:
    """With `with_scalars`, a whole tensor's scale and zero point are parts even if they are on the host."""
    store = array._store
    if isinstance(store, BlockStore):
        fields: list[Any] = [*store.arrays, store.codebook]
    else:
        fields = [store.data, store.scale, store.zero_point, store.axis, store.block_size]
        if with_scalars and store.axis is None:
            for number in (1, 2) if store.scheme.has_zero_point else (1,):
                if not isinstance(fields[number], CLArray):
                    fields[number] = np.full((1,) * len(store.shape), fields[number])
    parts = [field for field in fields if isinstance(field, CLArray | np.ndarray)]
    gaps = (... if isinstance(field, CLArray | np.ndarray) else field for field in fields)
    return Outline(array._window, type(store), (store.scheme, store.shape, *gaps), store.calibrated), parts


def _take_apart(array: QuantizedArray) -> Parts:
    outline, parts = split(array)
    return Parts(parts, lambda others: outline.join(iter(others)), outline)


register(QuantizedArray, _take_apart)
