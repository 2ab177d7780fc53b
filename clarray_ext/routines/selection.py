"""What an advanced index selects: parsing a key, checking its bounds, and reading through it."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import BOOL, INT64, DType, int_range, is_inexact
from ..base.layout import Layout, Shape, broadcast_shapes
from ..base.tracing import peek
from ..graph.host import check, host_array
from ..graph.record import index
from ..graph.storage import SCALAR
from ..kernels import gather
from ..kernels.compact import compact
from ..ndarray.dispatch import replayed

SMALL_INDEX = 4096  # host indices up to this many are checked for repeats, which saves a sort on the device
_INVALID = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) "
    "and integer or boolean arrays are valid indices"
)


@dataclass
class Selection:
    """Index arrays, known to be in range, for some axes of `base`. The other axes are taken whole."""

    base: CLArray
    indices: Mapping[int, CLArray]
    place: int  # where the indices' own axes stand among the others
    distinct: bool = False  # no element is selected twice

    @property
    def index_shape(self) -> Shape:
        return broadcast_shapes([array.shape for array in self.indices.values()])

    def kept(self, by_axis: Shape) -> Shape:
        return tuple(value for axis, value in enumerate(by_axis) if axis not in self.indices)

    def _around(self, by_axis: Shape, middle: Shape) -> Shape:
        kept = self.kept(by_axis)
        return (*kept[: self.place], *middle, *kept[self.place :])

    @property
    def shape(self) -> Shape:
        return self._around(self.base.shape, self.index_shape)

    def starts(self, trailing: int = 0, layout: Layout | None = None) -> CLArray:
        """The offset that each index leads to, with `trailing` more axes of length 1.

        A `layout` stands in for the base's.
        """
        widen = (..., *[None] * trailing)
        nodes = {axis: array[widen]._value() for axis, array in self.indices.items()}
        return CLArray._of(gather.offsets(layout or self.base._layout, nodes))

    def read(self) -> CLArray:
        starts = self.starts(len(self.kept(self.base.shape)) - self.place)
        strides = self._around(self.base._layout.strides, (0,) * len(self.index_shape))
        return CLArray._of(gather.gather(self.base._value(), starts._value(), self.shape, strides))


def pick(a: CLArray, indices: CLArray, axis: int = 0) -> CLArray:
    """`np.take`, for indices that are known to be in range: it does not wait for the device."""
    return Selection(a, {axis: indices}, axis).read()


def positions(a: CLArray, axis: int) -> CLArray:
    """The indices along one of an array's axes, shaped to broadcast against it."""
    return CLArray._of(index(a.context, tuple(n if k == axis else 1 for k, n in enumerate(a.shape))))


def along_axis(a: CLArray, indices: CLArray, axis: int) -> Selection:
    """The selection of `np.take_along_axis`."""
    return Selection(a, {k: indices if k == axis else positions(a, k) for k in range(a.ndim)}, 0)


def masked(a: CLArray, mask: CLArray) -> CLArray:
    """`a[mask]`, for a mask of the array's own shape."""
    return CLArray._of(compact(mask._value(), a._value(), a.dtype))


def flat_nonzero(a: CLArray) -> CLArray:
    found = compact(a.astype(BOOL, copy=False)._value(), index(a.context, a.shape), INT64)
    found.bound = a.size
    return CLArray._of(found)


@replayed
def run_starts(a: CLArray, equal_nan: bool = False) -> CLArray:
    """Marks the first of each run of equal entries along the first axis."""
    marks = CLArray(len(a), BOOL)
    later, earlier = a[1:], a[:-1]
    differs = later != earlier
    if equal_nan and is_inexact(a.dtype):
        differs &= (later == later) | (earlier == earlier)
    marks[:1], marks[1:] = True, differs.any(tuple(range(1, a.ndim))) if a.ndim > 1 else differs
    return marks


def unravel(flat: CLArray, shape: Shape) -> list[CLArray]:
    """The coordinates of valid indices in C order."""
    coordinates = []
    if len(shape) > 1:
        flat = flat.astype(gather.index_dtype(prod(shape)), copy=False)
    for length in shape[:0:-1]:
        quotient = flat // max(length, 1)
        coordinates.append(flat - quotient * length)
        flat = quotient
    return [array.astype(INT64, copy=False) for array in (flat, *coordinates[::-1])]


def index_array(value: Any) -> Any:
    """A device array as it is, and anything else as a host array. An empty list holds integers."""
    if isinstance(value, CLArray):
        return value
    array = host_array(value)
    return array if array.size or isinstance(value, np.ndarray) else array.astype(INT64)


def check_bounds(indices: Sequence[tuple[Any, int, int]]) -> None:
    """Raise IndexError unless each (array, axis, length) is in range.

    A device array costs one wait, unless it has passed before or comes from the likes of `argsort`.
    """
    offenders = []
    for array, axis, length in indices:
        low, high = int_range(array.dtype)
        if not array.size or -length <= low <= high < length or _is_known_within(array, length):
            continue
        judge = partial(_check_index, array.dtype, axis, length)
        if isinstance(array, CLArray):
            outside = np.where((array < -length) | (array >= length), array, 0)
            # Taken as unsigned, any offender exceeds 0.
            offenders.append((outside.astype(f"u{array.itemsize}").max(), judge, array, length))
        else:
            judge(array.max())
            judge(array.min())
    for offender, judge, array, length in offenders:
        check(offender._value(), judge)
        node = array._storage.node
        if array._layout.dense and (array.dtype, array.size) == (node.dtype, node.layout.size):
            node.bound = length


def _is_known_within(array: Any, length: int) -> bool:
    if not isinstance(array, CLArray) or array.dtype != (node := array._storage.node).dtype:
        return False
    if (
        not node.facts
        and node.form is None
        and array.size < node.layout.size
        and not node.context.is_rehearsal
    ):
        # Parts of one table tend to come one after another, so one look at the whole saves many waits.
        whole = array._over(array._storage, node.layout, 0, 0)
        low, high = whole.min(), whole.max()
        node.bound = max(int(high) + 1, -int(low))
    bound = node.bound
    return 0 < peek(bound) <= peek(length) and bool(0 < bound <= length)  # checking is right without a guard


def _check_index(dtype: DType, axis: int, length: int, value: Any) -> None:
    position = int(value.astype(dtype))
    if not -length <= position < length:
        raise IndexError(f"index {position} is out of bounds for axis {axis} with size {length}")


def refuse_outside(indices: Any, length: int, kind: type[Exception], complaint: str) -> None:
    """Raise unless host or device indices all lie in `range(length)`, so none may be negative."""

    def judge(failed: Any) -> None:
        if failed:
            raise kind(complaint)

    failed = ((indices < 0) | (indices >= length)).any()
    if isinstance(failed, CLArray):
        check(failed._value(), judge)
    else:
        judge(failed)


def known_distinct(array: Any, length: int) -> bool:
    """Whether it is cheap to see that an index array names no element twice."""
    if array.size <= 1 or isinstance(array, CLArray):
        return array.size <= 1
    flat = array.ravel()
    if flat.size <= SMALL_INDEX:
        flat = np.sort(flat.astype(INT64) % max(length, 1))
    return bool(flat[0] >= 0 and (flat[1:] > flat[:-1]).all())


def parse_key(key: Any) -> list[Any]:
    """A key's items as slices, integers, None, Ellipsis, and arrays of integers or booleans."""
    return [_parse_item(item) for item in (key if isinstance(key, tuple) else (key,))]


def _parse_item(item: Any) -> Any:
    if item is None or item is Ellipsis or isinstance(item, slice):
        return item
    if isinstance(item, CLArray):
        if item._flags & SCALAR and item.dtype.kind in "iu":  # as NumPy's scalars do, it gives a view
            return int(item)
    elif not isinstance(item, bool | np.bool_ | np.ndarray) and hasattr(type(item), "__index__"):
        return operator.index(item)
    array = index_array(item)
    if array.dtype.kind not in "biu":
        is_array = isinstance(item, np.ndarray | CLArray)
        raise IndexError(
            "arrays used as indices must be of integer (or boolean) type" if is_array else _INVALID
        )
    return array


def is_array(item: Any) -> bool:
    return isinstance(item, CLArray | np.ndarray)


def _axes_used(item: Any) -> int:
    if item is None or item is Ellipsis:
        return 0
    return item.ndim if is_array(item) and item.dtype == BOOL else 1


def split_key(a: CLArray, items: Sequence[Any]) -> tuple[CLArray, list[tuple[Any, int, int]], int]:
    """Apply a key's basic items, and leave whole the axes that its arrays index.

    Returns that view; each array with its first axis in the view and in `a`; and the `place` of a Selection.
    """
    used = sum(map(_axes_used, items))
    if sum(item is Ellipsis for item in items) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if used > a.ndim:
        raise IndexError(
            f"too many indices for array: array is {a.ndim}-dimensional, but {used} were indexed"
        )
    basic: list[Any] = []
    arrays, advanced = [], []
    source = axis = 0
    for number, item in enumerate(items):
        count = a.ndim - used if item is Ellipsis else _axes_used(item)
        if is_array(item) or type(item) is int:
            advanced.append((number, axis))
        added: list[Any]
        if is_array(item):
            if item.dtype == BOOL:
                _check_mask(item.shape, a.shape, source)
            arrays.append((item, axis, source))
            added = [slice(None)] * count or [None]
        else:
            added = [slice(None)] * count if item is Ellipsis else [item]
        basic += added
        source += count
        axis += 0 if type(item) is int else len(added)
    adjacent = advanced[-1][0] - advanced[0][0] == len(advanced) - 1
    return a[(*basic, ...)], arrays, advanced[0][1] if adjacent else 0


def _check_mask(mask: Shape, shape: Shape, first: int) -> None:
    for axis, length in enumerate(mask, first):
        if length != shape[axis] and (length or len(mask) > 1):  # NumPy lets an empty vector select nothing
            raise IndexError(
                f"boolean index did not match indexed array along axis {axis}; size of axis is "
                f"{shape[axis]} but size of corresponding boolean axis is {length}"
            )


def select(base: CLArray, arrays: Sequence[tuple[Any, int, int]], place: int) -> Selection:
    """The checked selection for what `split_key` returns."""
    indices: dict[int, Any] = {}
    unchecked = []
    for array, axis, source in arrays:
        if array.dtype == BOOL:
            mask = asarray(array).reshape(array.shape or 1)
            indices.update(enumerate(unravel(flat_nonzero(mask), mask.shape), axis))
        else:
            indices[axis] = array
            unchecked.append((array, source, base.shape[axis]))
    shapes = [array.shape for array in indices.values()]
    try:
        shape = broadcast_shapes(shapes)
    except ValueError:
        listed = " ".join(str(shape).replace(" ", "") for shape in shapes)
        raise IndexError(
            f"shape mismatch: indexing arrays could not be broadcast together with shapes {listed}"
        ) from None
    check_bounds([entry for entry in unchecked if 0 not in shape or not entry[0].ndim])
    distinct = not unchecked or any(
        array.shape == shape and known_distinct(array, length) for array, _, length in unchecked
    )
    return Selection(base, {axis: asarray(array) for axis, array in indices.items()}, place, distinct)
