"""Checks what users pass for a scheme and its parameters, and puts it in the form that stores keep."""

from collections.abc import Callable
from operator import index
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..array import CLArray, asarray
from ..base.dtypes import FLOAT16, FLOAT32, is_float, kind_letter
from ..base.layout import Shape
from ..cl.context import Context
from ..graph.host import check, host_array
from ..graph.launcher import mixed_contexts
from .coded import Parameter
from .formats import FORMATS, Format
from .groups import group_shape
from .schemes import SCHEMES, Scheme
from .selection import Window


def find_scheme(name: Any) -> Scheme | Format:
    key = name.lower() if isinstance(name, str) else ""
    found = SCHEMES.get(key) or FORMATS.get(key)
    if found is None:
        raise ValueError(f"unknown scheme {name!r}: choose from {', '.join([*SCHEMES, *FORMATS])}")
    return found


class Granularity:
    """Which elements of an array share their parameters."""

    def __init__(self, shape: Shape, axis: Any, block_size: Any) -> None:
        self.shape = shape
        self.block_size = None if block_size is None else index(block_size)
        if self.block_size is not None and self.block_size < 1:
            raise ValueError(f"block_size must be at least 1, not {block_size}")
        axis = -1 if axis is None and self.block_size else axis
        self.axis = None if axis is None else normalize_axis_index(index(axis), len(shape))
        self.stored_axis = len(shape) - 1 if self.block_size else self.axis

    def to_store(self, array: Any) -> Any:
        """A view with the blocks along the last axis."""
        return (
            array if self.axis is None or self.axis == self.stored_axis else np.moveaxis(array, self.axis, -1)
        )

    def window(self, stored_shape: Shape) -> Window:
        """The inverse of `to_store`."""
        whole = Window.whole(stored_shape)
        return (
            whole if self.axis is None or not self.block_size else whole.moved(len(self.shape) - 1, self.axis)
        )

    def arrange(self, name: str, values: Any, context: Context) -> Parameter:
        """A private copy of checked values."""
        wanted: Shape
        kept = group_shape(self.shape, self.axis, self.block_size)
        if self.axis is None:
            wanted, why = (), "without `axis`, the whole tensor has one"
        elif self.block_size:
            wanted, why = kept, f"one for each block of {self.block_size} along axis {self.axis}"
        else:
            wanted, why = (self.shape[self.axis],), f"one for each index of axis {self.axis}"
        shared = name == "zero_point" and not values.ndim
        if values.shape not in (wanted, kept) and not shared and (wanted or values.size != 1):
            raise ValueError(f"{name} must have shape {wanted} ({why}), not {values.shape}")
        if not isinstance(values, CLArray):
            if shared or not wanted:
                return values.reshape(())[()]
        elif values.context is not context:
            raise mixed_contexts(context, values.context)
        array = asarray(values, order="C", device=context, copy=True)
        return self.to_store(array.reshape([1] * len(kept) if shared else kept))


def _numbers(name: str, values: Any) -> Any:
    array = values if isinstance(values, CLArray) else host_array(values)
    if kind_letter(array.dtype) not in "iuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def _require(values: Any, test: Callable[[Any], Any], rule: str) -> None:
    def judge(host: np.ndarray) -> None:
        if not (good := test(host)).all():
            raise ValueError(f"{rule}, not {host[~good].flat[0]}")

    if not isinstance(values, CLArray):
        judge(values)
    elif values.size:  # only the first offender, if there is one, is downloaded
        check(values.take(test(values).argmin(keepdims=True), mode="clip")._value(), judge)


def checked_scale(scale: Any, may_be_zero: bool) -> Any:
    """As float32, or as float16 if it is that already. Stored models give 0 to a block of zeros."""
    given = _numbers("scale", scale)
    dtype = FLOAT16 if given.dtype == FLOAT16 else FLOAT32

    def narrowed(values: Any) -> Any:
        with np.errstate(over="ignore"):
            return values.astype(dtype, copy=False)

    def usable(values: Any) -> Any:
        good = np.isfinite(x := narrowed(values)) & (x != 0)
        return good | (values == 0) if may_be_zero else good

    _require(given, usable, f"scale must be finite and nonzero as a {dtype}")
    return narrowed(given)


def checked_integers(name: str, values: Any, scheme: Scheme, low: int, high: int) -> Any:
    """As the scheme's dtype. A device is asked about the values only if their dtype leaves doubt."""
    values = _numbers(name, values)

    def fitting(values: Any) -> Any:
        inside = (values >= low) & (values <= high)
        return inside & (values == np.rint(values)) if is_float(values.dtype) else inside

    doubt = is_float(values.dtype) or np.iinfo(values.dtype).min < low or np.iinfo(values.dtype).max > high
    if doubt:
        allowed = "0" if low == high else f"integers from {low} to {high}"
        _require(values, fitting, f"{name} of {scheme.name} must be {allowed}")
    return values.astype(scheme.dtype, copy=False)


def checked_zero_point(
    zero_point: Any, scheme: Scheme, granularity: Granularity, context: Context
) -> Parameter:
    low, high = (scheme.low, scheme.high) if scheme.has_zero_point else (0, 0)
    values = checked_integers("zero_point", zero_point, scheme, low, high)
    arranged = granularity.arrange("zero_point", values, context)
    return arranged if scheme.has_zero_point else scheme.dtype.type(0)


def checked_codes(codes: Any, name: Any, has_zero_point: bool) -> tuple[CLArray, Scheme]:
    """Codes on the device, and their scheme, which follows their dtype unless it is named."""
    codes = codes if isinstance(codes, CLArray) else host_array(codes)
    foreign = SCHEMES.get(codes.dtype.name)  # the small dtypes of ml_dtypes, which ONNX and JAX use
    if foreign:
        if name is not None and find_scheme(name) is not foreign:
            raise TypeError(f"codes of dtype {codes.dtype} do not belong to scheme {name!r}")
        return asarray(codes.view(foreign.dtype) if foreign.levels else codes.astype(foreign.dtype)), foreign
    if name is None:
        dtype = codes.dtype.newbyteorder("=")
        fitting = [s for s in SCHEMES.values() if s.dtype == dtype and s.has_zero_point >= has_zero_point]
        if not fitting:
            raise TypeError(
                f"codes of dtype {codes.dtype} need a `scheme`: only int32 and narrower integers imply one"
            )
        return asarray(codes), fitting[0]
    scheme = find_scheme(name)
    if isinstance(scheme, Format):
        raise ValueError(f"{scheme.name} is a block format: wrap its bytes with cx.quant.from_blocks")
    if codes.dtype.kind not in "iu":
        raise TypeError(f"codes must be integers, not {codes.dtype}: cx.quantize encodes real values")
    return asarray(checked_integers("codes", codes, scheme, scheme.low, scheme.high)), scheme
