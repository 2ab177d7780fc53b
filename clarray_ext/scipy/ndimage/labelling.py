"""Finding connected objects, and their bounding boxes."""

import operator
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from ml_dtypes import finfo

from ...array import CLArray
from ...base.dtypes import BOOL, INT32, INT64, UINT32, DType, int_range, is_inexact
from ...base.layout import Shape
from ...graph.host import check
from ...kernels.spatial.components import Connectivity, components
from ...kernels.spatial.least import NOTHING, least
from ...ndarray.dispatch import replayed
from ...routines.creation import zeros
from ...routines.fallback import on_host
from .._names import routine
from .arguments import ArgumentError, Output, check_fits
from .grid import coordinate
from .sums import as_array

__all__ = ["find_objects", "label"]


def _real_array(input: Any) -> CLArray:
    image = as_array(input)
    if image.dtype.kind == "c":
        raise TypeError(f"Complex type not supported: the input is {image.dtype}")
    return image


@routine("ndimage", repeatable=False)
def label(input: Any, structure: Any = None, output: Any = None) -> Any:
    """See `scipy.ndimage.label`. The numbering is SciPy's. Under `cx.jit` the count is a device scalar."""
    image = _real_array(input)
    cells = _checked_structure(structure, image.ndim)
    counting = INT32 if image.size < 2**31 - 2 else INT64
    target = Output.of(output, counting, image.shape)
    check_fits("the array of labels", image, image.shape, target.dtype)
    count: Any = 0
    if image.size:
        labels, totals = _number_components(image, cells, counting)
        count = totals[-1]
        if (most := _largest_label(target.dtype)) < image.size:
            check(count._value(), lambda found: _check_depth(int(found), most, target.dtype))
        count = count.astype(INT64) if image.context.is_rehearsal else int(count)
    else:
        labels = zeros(image.shape, target.dtype)
    labels = target.deliver(labels)
    return (labels, count) if target.array is None else count


@replayed
def _number_components(image: CLArray, structure: str | None, dtype: DType) -> tuple[CLArray, CLArray]:
    kept = tuple(axis for axis, n in enumerate(image.shape) if n > 1)
    mask = image.reshape([image.shape[axis] for axis in kept] or [1])
    labels, totals = components(mask._value(), _connectivity(structure, image.ndim, kept), dtype)
    return CLArray._of(labels).reshape(image.shape), CLArray._of(totals)


def _largest_label(dtype: DType) -> int:
    return 2 ** (finfo(dtype).nmant + 1) if is_inexact(dtype) else int_range(dtype)[1]


def _check_depth(count: int, most: int, dtype: DType) -> None:
    if count > most:
        raise ArgumentError(f"insufficient bit-depth in requested output type: {dtype} for {count} labels")


def _checked_structure(structure: Any, ndim: int) -> str | None:
    """Its cells as text, which can key a cache or a tape."""
    if structure is None:
        return None
    cells = np.asarray(on_host(structure), BOOL)
    if cells.ndim != ndim:
        raise ArgumentError(f"structure and input must have equal rank, not {cells.ndim} and {ndim}")
    if cells.shape != (3,) * ndim:
        raise ValueError(f"structure dimensions must be equal to 3, not {cells.shape}")
    if not np.array_equal(cells, np.flip(cells)):
        raise ValueError("structuring element is not symmetric")
    return cells.tobytes().hex()


@lru_cache(64)
def _connectivity(structure: str | None, ndim: int, kept: Shape) -> Connectivity:
    """The structure along the `kept` axes. By default, pixels touch along one axis at a time."""
    outer = len(kept) - 1
    if structure is None or not kept:
        return Connectivity(True, tuple((*(-(k == axis) for k in range(outer)), 2) for axis in range(outer)))
    middle = tuple(slice(None) if axis in kept else 1 for axis in range(ndim))
    rows = np.frombuffer(bytes.fromhex(structure), BOOL).reshape((3,) * ndim)[middle].reshape(-1, 3) @ [
        1,
        2,
        4,
    ]
    *earlier, own = rows[: len(rows) // 2 + 1].tolist()
    links = zip(product((-1, 0, 1), repeat=outer), earlier, strict=False)
    return Connectivity(bool(own & 1), tuple((*steps, columns) for steps, columns in links if columns))


@routine("ndimage", repeatable=False)
def find_objects(input: Any, max_label: int = 0) -> list[tuple[slice, ...] | None]:
    """See `scipy.ndimage.find_objects`. Only the table of boxes leaves the device."""
    labels, count = _real_array(input), operator.index(max_label)
    if count < 1:
        count = max(operator.index(labels.max().item()), 0)
    check_fits("the table of boxes", labels, (2 * labels.ndim, count), UINT32)
    if not labels.ndim:
        return [() if number == int(labels) else None for number in range(1, count + 1)]
    if max(labels.shape) > NOTHING:
        raise ValueError(f"an axis of shape {labels.shape} is too long for 32-bit bounds")
    numbers = labels.astype(INT32 if np.can_cast(labels.dtype, INT32) else INT64, copy=False) - 1
    places = [coordinate(labels, axis).astype(UINT32) for axis in range(labels.ndim)]
    keys = [key._value() for key in (*places, *(~along for along in places))]
    starts, complements = np.split(CLArray._of(least(numbers._value(), count, keys)).get(), 2)
    boxes: list[Any] = list(
        zip(*map(map, [slice] * labels.ndim, starts.tolist(), (-complements).tolist()), strict=True)
    )
    for absent in np.flatnonzero(starts[0] == NOTHING).tolist():
        boxes[absent] = None
    return boxes
