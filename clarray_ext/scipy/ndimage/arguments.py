"""The arguments that the functions share: `output`, `mode`, `axes` and one value for each axis."""

import operator
from collections.abc import Iterable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ...array import CLArray
from ...base.dtypes import COMPLEX64, DType, device_dtype
from ...base.errors import warn
from ...base.layout import Shape
from ...graph.write import check_writeable

MODES = ("reflect", "constant", "nearest", "mirror", "wrap", "grid-mirror", "grid-constant", "grid-wrap")


class ArgumentError(RuntimeError, ValueError):
    """A bad argument for which SciPy raises RuntimeError. It is a ValueError too, as elsewhere here."""


def checked_mode(mode: Any) -> str:
    """The mode's name, with "reflect" for its synonym "grid-mirror"."""
    if not isinstance(mode, str) or mode not in MODES:
        raise ArgumentError(
            f"boundary mode not supported: unknown mode {mode!r}; choose from {', '.join(MODES)}"
        )
    return "reflect" if mode == "grid-mirror" else mode


def checked_axes(axes: Any, ndim: int) -> tuple[int, ...]:
    """None, one axis or several, as axes counted from 0, in the order given."""
    if axes is None:
        return tuple(range(ndim))
    if not np.isscalar(axes) and not isinstance(axes, Iterable):
        raise ValueError(f"axes must be an integer, iterable of integers, or None, not {axes!r}")
    given: Any = axes if isinstance(axes, Iterable) else [axes]
    listed = [operator.index(axis) for axis in given]
    for axis in listed:
        if not -ndim <= axis < ndim:
            raise np.exceptions.AxisError(f"specified axis: {axis} is out of range for {ndim} axes")
    found = tuple(axis % ndim for axis in listed)
    if len(set(found)) < len(found):
        raise ValueError(f"axes must be unique, but {axes!r} has a repeated axis")
    return found


def is_sequence(value: Any) -> bool:
    return not isinstance(value, str) and np.iterable(value)


def per_axis(name: str, value: Any, count: int) -> list[Any]:
    """One value for all of `count` axes, or a sequence with one for each, as a list."""
    if not is_sequence(value):
        return [value] * count
    values = value.tolist() if isinstance(value, CLArray | np.ndarray) else list(value)
    if len(values) != count:
        raise ArgumentError(
            f"sequence argument must have length equal to input rank: {name} has {len(values)} entries "
            f"for {count} axes"
        )
    return values


def spread(name: str, value: Any, axes: Sequence[int], ndim: int, default: Any) -> tuple[Any, ...]:
    """`per_axis` for `axes`, as one value for each of `ndim` axes. The others get `default`."""
    given = dict(zip(axes, per_axis(name, value, len(axes)), strict=True))
    return tuple(given.get(axis, default) for axis in range(ndim))


class Output(NamedTuple):
    """A checked `output` argument. Make it before any work, and `deliver` the result at the end."""

    dtype: DType
    array: CLArray | np.ndarray | None  # the caller's own

    @classmethod
    def of(cls, output: Any, default: DType, shape: Shape, is_complex: bool = False) -> "Output":
        """`output` is None for the `default` dtype, or a dtype, or an array on the device or the host."""
        if output is None:
            return cls(np.promote_types(default, COMPLEX64) if is_complex else default, None)
        array = output if isinstance(output, CLArray | np.ndarray) else None
        dtype = np.dtype(output) if array is None else array.dtype
        if array is not None and array.shape != tuple(shape):
            raise ArgumentError(
                f"output shape not correct: {array.shape} for a result of shape {tuple(shape)}"
            )
        if isinstance(array, CLArray):
            check_writeable(array, "output array")
        if is_complex and dtype.kind != "c":
            if array is not None or isinstance(output, str):
                raise ArgumentError(f"output must have complex dtype, not {dtype}")
            warn("promoting specified output dtype to complex", UserWarning, stacklevel=2)
            dtype = np.promote_types(dtype, COMPLEX64)
        if isinstance(output, str) and dtype.kind in "OSUMmb":
            raise ArgumentError(f"output must have numeric dtype, not {dtype}")
        return cls(device_dtype(dtype), array)

    def deliver(self, result: CLArray) -> Any:
        """The result, cast as by `astype`, in the caller's array if there is one."""
        result = result.astype(self.dtype, copy=False)
        if self.array is None:
            return result
        self.array[...] = result if isinstance(self.array, CLArray) else result.get()
        return self.array


def check_fits(what: str, like: CLArray, shape: Shape, dtype: DType) -> None:
    """Refuse, before anything is allocated, an array that the device of `like` could never hold."""
    needed, limit = prod(shape) * dtype.itemsize, like.context.device.max_allocation
    if needed > limit:
        raise MemoryError(
            f"{what} of shape {tuple(shape)} needs {needed:,} bytes, but a buffer holds at most {limit:,}"
        )
