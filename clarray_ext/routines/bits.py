"""Packing bits into bytes, and back."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..array import CLArray, asarray
from ..base.dtypes import BOOL, UINT8, UINT64
from ..base.integers import ceil_div
from ..ndarray.dispatch import implements
from .creation import arange


def _lines(a: Any, axis: Any) -> tuple[Any, int]:
    """The array with that axis last, and where the axis was."""
    a = a.ravel() if axis is None or not a.ndim else a
    axis = normalize_axis_index(axis or 0, a.ndim)
    return a.swapaxes(axis, -1), axis


def _shifts(bitorder: str) -> range:
    if bitorder not in ("big", "little"):
        raise ValueError("'order' must be either 'little' or 'big'")
    return range(8) if bitorder == "little" else range(7, -1, -1)


def _extended(lines: Any, length: int) -> Any:
    missing = length - lines.shape[-1]
    return np.pad(lines, [(0, 0)] * (lines.ndim - 1) + [(0, missing)]) if missing > 0 else lines[..., :length]


@implements(np.packbits)
def packbits(a: Any, /, axis: Any = None, bitorder: str = "big") -> Any:
    a, shifts = asarray(a), _shifts(bitorder)
    if a.dtype.kind not in "biu":
        raise TypeError("Expected an input array of integer or boolean data type")
    lines, axis = _lines(a, axis)
    length = lines.shape[-1]
    bits = CLArray((*lines.shape[:-1], ceil_div(length, 8) * 8), BOOL)
    bits[..., :length], bits[..., length:] = lines != 0, False
    # One product moves the lowest bit of each of eight bytes to its place in the highest byte.
    gatherer = sum(1 << 56 + shift - 8 * byte for byte, shift in enumerate(shifts))
    packed = (bits.view(UINT64) * gatherer >> 56).astype(UINT8)
    return asarray(packed.swapaxes(axis, -1), order="C")


@implements(np.unpackbits)
def unpackbits(a: Any, /, axis: Any = None, count: int | None = None, bitorder: str = "big") -> Any:
    a, shifts = asarray(a), _shifts(bitorder)
    if a.dtype != UINT8:
        raise TypeError("Expected an input array of unsigned byte data type")
    lines, axis = _lines(a, axis)
    total = 8 * lines.shape[-1]
    count = total if count is None else operator.index(count)
    length = count if count >= 0 else total + count
    if length < 0:
        raise ValueError("-count larger than number of elements")
    bits = (lines[..., None] >> arange(shifts.start, shifts.stop, shifts.step).astype(UINT8)) & 1
    return asarray(_extended(bits.reshape(*lines.shape[:-1], total), length).swapaxes(axis, -1), order="C")
