"""The store of a GGUF Format.

Each field of the blocks has an array of its own. In a file the fields alternate, which leaves the codes
aligned to two bytes at best; apart, a GPU reads them sixteen bytes at a time.
"""

from dataclasses import dataclass, replace
from math import prod
from typing import Any, ClassVar, Self

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import FLOAT32, UINT8, DType, c_type
from ..base.layout import Layout, Shape, dense
from ..cl.context import Context
from ..graph import record
from ..graph.launcher import compute
from ..graph.node import Node, computed
from ..graph.write import write
from .codebooks import codebook
from .coded import check_writeable
from .formats import Format
from .pack import pack
from .readers import field_op, is_aligned
from .selection import Selection, Window, position_dtype


@dataclass(frozen=True, eq=False)
class BlockStore:
    scheme: Format
    shape: Shape
    arrays: list[CLArray]  # for each field, in C order: (*shape[:-1], blocks, the field's bytes)
    codebook: CLArray | None = None
    calibrated: ClassVar[tuple[str, ...]] = ("scale",)

    @classmethod
    def from_bytes(cls, raw: CLArray, format: Format, shape: Shape) -> Self:
        blocks = raw.reshape(*shape[:-1], shape[-1] // format.size, format.nbytes)
        arrays = [blocks[..., part].copy() for part in _field_slices(format)]
        for array in arrays:
            compute(array._value())  # now, so that `raw` can be freed
        grid = asarray(codebook(format.name), device=raw.context) if format.has_codebook else None
        return cls(format, shape, arrays, grid)

    def to_bytes(self) -> CLArray:
        *rows, count = self.arrays[0].shape[:-1]
        blocks = CLArray((*rows, count, self.scheme.nbytes), UINT8, device=self.context)
        for part, array in zip(_field_slices(self.scheme), self.arrays, strict=True):
            blocks[..., part] = array
        return blocks.reshape(*rows, count * self.scheme.nbytes)

    @classmethod
    def encode(cls, x: CLArray, format: Format) -> Self:
        return cls(format, x.shape, [CLArray._of(field) for field in _encoded(x, format)])

    @property
    def context(self) -> Context:
        return self.arrays[0].context

    @property
    def operands(self) -> list[CLArray]:
        """An array for each of the format's `operands`."""
        return self.arrays if self.codebook is None else [*self.arrays, self.codebook]

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays)

    @property
    def axis(self) -> int:
        return len(self.shape) - 1

    @property
    def block_size(self) -> int:
        return self.scheme.group

    # Reading

    def _read(self, name: str, dtype: DType, expression: str, where: Selection) -> Node:
        positions, start = where.positions(self.context, dense(UINT8, self.shape).strides)
        op = field_op(
            self.scheme, name, dtype, expression, position_dtype(prod(self.shape)), is_aligned(start)
        )
        return record.apply(op, *(array._value() for array in self.operands), positions, start)

    def _code(self) -> str:
        return f"as_{c_type(self.scheme.dtype)}$N(convert_uchar$N(spread$N({self.scheme.code})))"

    def codes(self, where: Selection) -> CLArray:
        return CLArray._of(self._read("unpack", self.scheme.dtype, self._code(), where))

    def parameter(self, name: str, where: Selection) -> Any:
        """The "scale", "zero_point" or "offset" of each selected element: a node, or a host scalar."""
        if name == "zero_point":
            return self.scheme.dtype.type(self.scheme.zero_point)
        expression = getattr(self.scheme, name)
        return self._read(name, FLOAT32, expression, where) if expression else np.float32(0)

    def values(self, where: Selection, dtype: DType) -> Node:
        format = self.scheme
        bits = f"spread$N({format.code})"
        if format.levels:
            level = f"{format.levels.name}_level$N({bits})"
        else:
            code = f"convert_int$N({self._code()})" if format.dtype.kind == "i" else f"as_int$N({bits})"
            level = f"convert_float$N({code} - {format.zero_point})"
        value = f"{level} * ({format.scale})" + (f" + ({format.offset})" if format.offset else "")
        return record.cast(self._read("dequantize", FLOAT32, value, where), dtype)

    def taken(self, axis: int, indices: CLArray) -> Self:
        """A new store with these indices, which are in range, along an axis that has no blocks."""
        shape = (*self.shape[:axis], *indices.shape, *self.shape[axis + 1 :])
        arrays = [asarray(np.take(array, indices, axis, mode="clip"), order="C") for array in self.arrays]
        return replace(self, shape=shape, arrays=arrays)

    def reshaped(self, shape: Shape) -> Self | None:
        """The same memory in C order under another shape, if that keeps the blocks whole."""
        if not shape or shape[-1] % self.scheme.size:
            return None
        counts = (*shape[:-1], shape[-1] // self.scheme.size)
        return replace(self, shape=shape, arrays=[a.reshape(*counts, a.shape[-1]) for a in self.arrays])

    def fields(self, window: Window) -> list[CLArray]:
        """Views like `arrays`, for a window whose last axis holds whole blocks."""
        size, views = self.scheme.size, []
        counts = (*window.shape[:-1], window.shape[-1] // size)
        window = window._replace(starts=(*window.starts[:-1], window.starts[-1] // size))
        for array in self.arrays:
            strides, offset = window.over(array._layout.strides[:-1])
            layout = Layout(UINT8, (*counts, array.shape[-1]), (*strides, 1))
            views.append(array._view(layout, offset if window.size else 0))
        return views

    def cropped(self, window: Window) -> tuple[Self, Window]:
        """A new store with just the blocks that a window touches, and the window onto that."""
        key, starts, steps, size = [], [0] * len(self.shape), [1] * len(window.shape), self.scheme.size
        for stored, start in enumerate(window.starts):
            axis = window.find(stored)
            count, step = (1, 1) if axis is None else (window.shape[axis], window.steps[axis])
            end = start + count * step
            if stored < self.axis:
                key.append(slice(start, end if end >= 0 else None, step))
                continue
            low, high = sorted((start, end - step))
            key.append(slice(low // size, high // size + 1) if count else slice(0))
            starts[stored] = start - low // size * size if count else 0
            if axis is not None:
                steps[axis] = step
        arrays = [array[tuple(key)].copy() for array in self.arrays]
        *rows, blocks, _ = arrays[0].shape
        store = replace(self, shape=(*rows, blocks * size), arrays=arrays)
        return store, window._replace(steps=tuple(steps), starts=tuple(starts))

    # Writing

    def holds_whole_blocks(self, window: Window) -> bool:
        axis, size = window.find(self.axis), self.scheme.size
        return (
            axis is not None
            and window.steps[axis] == 1
            and window.starts[-1] % size == window.shape[axis] % size == 0
        )

    def check_writeable(self, window: Window) -> None:
        check_encodable(self.scheme)
        check_writeable(self.arrays[0])
        if window.size and not self.holds_whole_blocks(window):
            raise ValueError(
                f"{self.scheme.name} is written in whole blocks of {self.scheme.size}; this slice cuts one"
            )

    def write(self, window: Window, values: CLArray) -> None:
        """Encode values of the window's shape. A scale is part of its block, so it is chosen anew."""
        axis = window.axes.index(self.axis)
        fields = _encoded(np.moveaxis(values, axis, -1), self.scheme)  # type: ignore[type-var]
        for view, field in zip(self.fields(window.moved(axis, values.ndim - 1)), fields, strict=True):
            write(view, field)


def _encoded(x: CLArray, format: Format) -> list[Node]:
    counts = (*x.shape[:-1], x.shape[-1] // format.size)
    pairs = zip(pack(x._value(), format), format.fields.values(), strict=True)
    return [computed(x.context, dense(UINT8, (*counts, size)), field.buffer) for field, size in pairs]


def _field_slices(format: Format) -> list[slice]:
    ends = np.cumsum(list(format.fields.values())).tolist()
    return [slice(end - size, end) for end, size in zip(ends, format.fields.values(), strict=True)]


def check_encodable(format: Format) -> None:
    if not format.encoder:
        raise ValueError(f"{format.name} can be read but not written: use q4_0, q8_0 or an affine scheme")


def check_row_length(format: Format, shape: Shape) -> None:
    if not shape or shape[-1] % format.size:
        found = f"an axis of length {shape[-1]}" if shape else "a 0-d array"
        raise ValueError(f"{format.name} has only whole blocks of {format.size}, which {found} does not fill")
