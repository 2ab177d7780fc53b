"""CLArray: a NumPy array on an OpenCL device."""

import operator
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from functools import partial, update_wrapper, wraps
from inspect import isclass
from pathlib import Path
from types import GenericAlias
from typing import Any, Self

import numpy as np

from .base import layout
from .base.dtypes import BOOL, DType, device_dtype, is_inexact, kind_letter, real_dtype
from .base.errors import Unsupported
from .base.layout import Layout, Shape, indexed
from .base.options import checks_floats, current_errstate, current_options
from .base.tracing import Traced, is_traced, open_traces, peek
from .cl.context import Context, as_context
from .cl.device import Device
from .graph import host
from .graph.node import Node, computed
from .graph.record import convert, element, fill, record
from .graph.storage import READ_ONLY, SCALAR, new_array
from .graph.write import check_writeable, write, write_at
from .ndarray import casting_rules, dispatch, float_errors
from .ndarray.flags import Flags
from .ndarray.flat import Flat
from .ndarray.operators import Operators
from .ndarray.same_value import check_same_value
from .ndarray.scalars import Scalars

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")  # of the Array API standard


def as_shape(shape: Any) -> Shape:
    """A shape argument as a tuple, with NumPy's errors."""
    if open_traces:  # NumPy would pin the lengths
        lengths = tuple(shape) if type(shape) in (tuple, list) else (shape,)
        if any(map(is_traced, lengths)) and all(type(peek(n)) is int and n >= 0 for n in lengths):
            return lengths
    return layout.ghost(shape).shape


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    """The ndarray method that is the NumPy function of the same name."""

    def method(self: "CLArray", *args: Any, **kwargs: Any) -> Any:
        return dispatch.run(function, (self, *args), kwargs, self._storage.node.context)

    method.__doc__ = f"See `numpy.{function.__name__}`."
    return update_wrapper(method, function, assigned=["__name__"], updated=[])  # for its signature


def _truth_method(function: Callable[..., Any]) -> Callable[..., Any]:
    """ndarray's `all` and `any` also take a `dtype`, which the functions lack."""
    plain = _method(function)

    @wraps(plain)
    def method(self: "CLArray", *args: Any, dtype: Any = None, **kwargs: Any) -> Any:
        if dtype is not None and np.dtype(dtype).kind != "b":
            raise TypeError(f"{function.__name__} gives bool, not {np.dtype(dtype)}")
        return plain(self, *args, **kwargs)

    return method


class CLArray(Scalars, Operators):
    """A mutable n-dimensional array on an OpenCL device, with NumPy's interface.

    Make one with `cx.asarray` or another creation function. Elementwise work on it is recorded, and
    runs as one kernel when a value is needed.
    """

    __slots__ = ("__weakref__",)

    __class_getitem__ = classmethod(GenericAlias)  # type: ignore[var-annotated]

    def __new__(
        cls,
        shape: Any,
        dtype: Any = float,
        buffer: None = None,
        offset: int = 0,
        strides: None = None,
        order: str | None = None,
        *,
        device: Any = None,
    ) -> Self:
        """An uninitialised array, like `np.ndarray(shape)`."""
        if buffer is not None or offset or strides is not None:
            raise TypeError("a CLArray takes no buffer, offset or strides: use cx.asarray(np.ndarray(...))")
        if isinstance(shape, CLArray | np.ndarray) and shape.dtype.kind not in "iu":
            raise TypeError("CLArray(shape) makes an uninitialised array: wrap data with cx.asarray(data)")
        c_order = layout.dense(device_dtype(dtype), as_shape(shape))
        return cls._of(computed(as_context(device), layout.dense_like(c_order, c_order.dtype, order or "C")))

    # Attributes

    @property
    def shape(self) -> Shape:
        return self._layout.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        target = layout.reshaped(self._layout, layout.ghost(self.shape).reshape(shape).shape)
        if target is None or self._flags & SCALAR:
            raise AttributeError("Incompatible shape for in-place modification. Use `.reshape()`.")
        self._layout = target

    @property
    def dtype(self) -> DType:
        return self._layout.dtype

    @property
    def ndim(self) -> int:
        return len(self._layout.shape)

    @property
    def size(self) -> int:
        return self._layout.size

    @property
    def itemsize(self) -> int:
        return self._layout.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self._layout.nbytes

    @property
    def strides(self) -> Shape:
        return tuple(stride * self.itemsize for stride in self._layout.strides)

    @property
    def flags(self) -> Flags:
        return Flags(self)

    def setflags(self, write: bool | None = None, align: bool | None = None, uic: bool | None = None) -> None:
        if uic or align not in (None, True):
            raise ValueError("a CLArray is always aligned, and never a copy to be written back")
        if write is not None:
            self.flags.writeable = write

    @property
    def context(self) -> Context:
        return self._storage.node.context

    @property
    def device(self) -> Device:
        return self.context.device

    def __len__(self) -> int:
        if not self._layout.shape:
            raise TypeError("len() of unsized object")
        return self._layout.shape[0]

    # Devices, scalars and other libraries

    def wait(self) -> Self:
        """Compute this array, block until the device has finished, and return the array."""
        host.wait(self._storage.node)
        return self

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        if api_version not in (None, *API_VERSIONS):
            raise ValueError(f"version {api_version!r} of the Array API standard is not supported")
        return sys.modules[__package__]

    def to_device(self, device: Any, /, *, stream: None = None) -> Self:
        """This array in another context or on another device; itself if it is already there."""
        if stream is not None:
            raise ValueError("The stream argument in to_device() is not supported")
        context = as_context(device)
        return self if context is self.context else self._like(host.upload(context, self.get()))

    def _like(self, node: Node) -> Self:
        """A new array, which is a scalar if this one is."""
        return self._result(node) if self._flags & SCALAR else self._of(node)

    def _scalar_if_this_is(self, array: Self) -> Self:
        """What NumPy derives from a scalar is a scalar again, where an array would give a view."""
        return self._result(array._value()) if self._flags & SCALAR else array

    def item(self, *index: Any) -> Any:
        index = index[0] if len(index) == 1 and isinstance(index[0], tuple) else index
        if not index:
            return self._single().item()
        if len(index) not in (1, self.ndim):
            raise ValueError("incorrect number of indices for array")
        index = tuple(map(operator.index, index))
        return (self.flat[index[0]] if len(index) == 1 else self[index]).item()

    def __bytes__(self) -> bytes:
        """The elements' memory, where `bytes` would else iterate. An integer is a length, as in NumPy."""
        return bytes(int(self)) if not self.ndim and self.dtype.kind in "iu" else self.tobytes()

    def dumps(self) -> bytes:
        return pickle.dumps(self)

    def dump(self, file: Any) -> None:
        (Path(file).write_bytes if isinstance(file, str | os.PathLike) else file.write)(self.dumps())

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.get(), bool(self._flags & SCALAR))

    def __sizeof__(self) -> int:
        """Counts the elements, as NumPy does. Dask goes by this to decide what to spill and move."""
        return super().__sizeof__() + min(self.nbytes, self._storage.node.layout.nbytes)

    def _repr_html_(self) -> str:
        from .interop.notebook import array_html

        return array_html(self)

    # Indexing

    def __getitem__(self, key: Any) -> Any:
        found = indexed(self._layout, key)
        if found is None:
            if self._is_mask(key):
                return dispatch.IMPLEMENTATIONS[dispatch.SELECT](self, key)
            return dispatch.run(operator.getitem, (self, key), {}, self._storage.node.context)
        part, offset, is_element = found
        if not is_element:
            return self._view(part, offset)
        # An element is a snapshot. Like any pending value, it is computed before a write could change it.
        return new_array(type(self), element(self._storage.node, part, self._offset + offset))

    def _is_mask(self, key: Any) -> bool:
        """Whether a key has one truth value for each element."""
        shape = self._layout.shape
        return (
            type(key) is CLArray and key._layout.dtype is BOOL and bool(shape) and key._layout.shape == shape
        )

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._flags:
            if not self._flags & SCALAR:
                check_writeable(self)
            elif isinstance(key, CLArray) and key.dtype.kind == "b":
                # The Array API has no scalars, so SciPy patches 0-d results as in `r[is_constant] = nan`.
                self = self._over(self._storage, self._layout, self._offset, 0)
            else:
                raise TypeError("a CLArray scalar does not support item assignment")
        found = indexed(self._layout, key)
        if found is None:
            if not (
                self._is_mask(key) and dispatch.IMPLEMENTATIONS[dispatch.ASSIGN_SELECTED](self, key, value)
            ):
                dispatch.run(operator.setitem, (self, key, value), {}, self._storage.node.context)
            return
        part, offset, kind = found[0], self._offset + found[1], type(value)
        if (
            kind is CLArray
            and value._layout.dtype is part.dtype
            and len(value._layout.shape) <= len(part.shape)
        ):
            write_at(self._storage, part, offset, value._value())
        elif (kind is float or kind is int) and current_options().direct_under is current_errstate():
            whole = (
                part if part.nbytes == self._layout.nbytes and part.dense else layout.dense(part.dtype, ())
            )
            write_at(self._storage, part, offset, fill(self._storage.node.context, whole, value))
        else:
            self._view(part, found[1])._assign(value)

    def __delitem__(self, key: Any) -> None:
        raise ValueError("cannot delete array elements")

    def _assign(self, value: Any) -> None:
        if isinstance(value, CLArray) and checks_floats():
            value = value.astype(self.dtype, copy=False) if value.dtype.kind != "c" else value
        if self._layout.dtype.kind == "i":
            casting_rules.check_scalar_fits(value, self._layout.dtype)
        try:
            is_plain = type(value) is CLArray and value._layout.dtype is self._layout.dtype
            is_plain = is_plain and value._layout.shape == self._layout.shape
            write(self, value._value() if is_plain else self._assignable(value))
        except Unsupported:  # a cast from or to float64, on a device without it
            write(self, self._assignable(value.astype(self.dtype)))

    def _assignable(self, value: Any) -> Node:
        """A value as NumPy's assignment takes it: cast unsafely, and without surplus leading axes."""
        if isinstance(value := _without_a_download(value), CLArray):
            casting_rules.warn_if_imaginary_is_lost(value.dtype, self.dtype)
        else:
            data: Any = value if type(value) is Traced else host.host_array(value, self.dtype)
            if not np.ndim(data):
                whole = self._layout if self._layout.dense else layout.dense(self.dtype, ())
                return fill(self.context, whole, data if type(data) is Traced else data[()])
            value = self._of(host.upload(self.context, data))
        surplus = value.ndim - self.ndim
        if surplus > 0 and value.shape[:surplus] == (1,) * surplus:
            value = value.reshape(value.shape[surplus:])
        return value._value()

    def fill(self, value: Any) -> None:
        self._assign(value if np.ndim(value) == 0 else np.reshape(value, ()))

    def __iter__(self) -> Iterator[Any]:
        if not self.ndim:
            raise TypeError("iteration over a 0-d array")
        return (self[position] for position in range(len(self)))

    @property
    def flat(self) -> Flat:
        return Flat(self)

    @flat.setter
    def flat(self, value: Any) -> None:
        Flat(self)[...] = value

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    # Copies

    def astype(
        self,
        dtype: Any,
        order: Any = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
        *,
        saturate: bool = False,
    ) -> Self:
        """NumPy's cast. With `saturate`, integers clamp, floats round half to even, and NaN gives 0."""
        wanted = dtype if type(dtype) is str else np.dtype(dtype)
        form, target = casting_rules.cast_outline(self._layout, wanted, order, bool(saturate))
        source, dtype = self._layout.dtype, target.dtype
        if casting == "same_value":
            check_same_value(self, dtype)
        elif casting != "unsafe" and not np.can_cast(source, dtype, casting):
            raise TypeError(
                f"Cannot cast array data from {source!r} to {dtype!r} according to the rule {casting!r}"
            )
        if not copy and dtype == source and casting_rules.has_order(self._layout, order):
            return self
        if source.kind == "c":
            casting_rules.warn_if_imaginary_is_lost(source, dtype)
        if source is not dtype and is_inexact(source) and not saturate and checks_floats():
            return float_errors.checked(
                partial(self.astype, dtype, order), casting_rules.cast_on_host, (self, dtype), {}
            )
        value = self._value()
        try:
            return self._like(record(value.context, form, target, (value,)))
        except Unsupported as error:
            if saturate:
                raise
            with self.context:
                return dispatch.IMPLEMENTATIONS[dispatch.HOST](
                    np.array, (self, dtype), {"order": order}, str(error)
                )

    def copy(self, order: Any = "C") -> Self:
        return self.astype(self._layout.dtype, "C" if order is None else order)

    def __copy__(self) -> Self:
        return self.copy("K")

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.copy("K")

    def flatten(self, order: Any = "C") -> Self:
        return self.ravel(order).copy()

    def byteswap(self, inplace: bool = False) -> Self:
        swapped = self.flatten()
        octets = swapped.view(np.uint8).reshape(-1, real_dtype(self.dtype).itemsize)
        octets[...] = octets[:, ::-1]
        result = self if inplace else self[...].copy("A")
        result._assign(swapped.reshape(self.shape))
        return self._scalar_if_this_is(result)

    def resize(self, *shape: Any, refcheck: bool = True) -> None:
        """In place, with zeros for new elements. With `refcheck=False` views are allowed, and stay views."""
        given = shape[0] if len(shape) == 1 else shape or None
        if given is None:
            return
        if not self.flags.forc or self._flags & SCALAR:
            raise ValueError("resize only works on single-segment arrays")
        wanted = as_shape(given)
        target = layout.dense_like(
            layout.dense(self.dtype, wanted), self.dtype, "F" if self.flags.fnc else "C"
        )
        if target.size == self.size:
            self._layout = target
        elif self._has_other_views() or self._is_exported():
            self._resize_under_views(target, refcheck)
        else:
            new = self._padded(target.size)
            self._storage, self._layout, self._offset = new._storage, target, 0

    def _resize_under_views(self, target: Layout, refcheck: bool) -> None:
        if self._is_exported() or self.nbytes != self._storage.node.layout.nbytes:
            raise ValueError("cannot resize this array: it does not own its data")
        if refcheck:
            raise ValueError("cannot resize an array that has views: use np.resize, or refcheck=False")
        if target.size > self.size:  # the memory never shrinks, since a view may reach its end
            with self.context.lock:
                grown = self._padded(target.size)._value()
                self._storage.replace(convert(grown, grown.layout))
        self._layout = target

    def _padded(self, size: int) -> Self:
        """A flat copy of the memory, cut or filled with zeros to `size`."""
        new = self._of(fill(self.context, layout.dense(self.dtype, (size,)), 0))
        new[: self.size] = self.ravel("A")[:size]
        return new

    # Views

    def reshape(self, *shape: Any, order: Any = "C", copy: bool | None = None) -> Self:
        if not shape:
            raise TypeError("reshape() takes exactly 1 argument (0 given)")
        wanted = layout.new_shape(self._layout, shape, order)
        if (
            order != "C"
            and (letter := layout.order_letter(order, "C")) != "C"
            and (letter == "F" or self.flags.fnc)
        ):
            return self.T.reshape(wanted[::-1], copy=copy).T
        target = None if copy else layout.reshaped(self._layout, wanted)
        if target is not None:
            return self if self._flags & SCALAR and not wanted else self._view(target)
        if copy is False:
            raise ValueError("Unable to avoid creating a copy while reshaping.")
        return self.copy().reshape(wanted)

    def ravel(self, order: Any = "C") -> Self:
        if order == "C" and self._layout.c_contiguous:
            return self._view(layout.dense(self.dtype, (self.size,)))
        axes = layout.flattening_order(self._layout, layout.order_letter(order, "C"))
        return self.transpose(axes).astype(self.dtype, "C", copy=False).ravel()

    def transpose(self, *axes: Any) -> Self:
        order = layout.axis_order(axes, self.ndim)
        return self if self._flags & SCALAR else self._view(layout.transposed(self._layout, order))

    @property
    def T(self) -> Self:
        return self if self._flags & SCALAR else self._view(layout.transposed(self._layout))

    @property
    def mT(self) -> Self:
        if self.ndim < 2:
            raise ValueError("matrix transpose with ndim < 2 is undefined")
        return self.transpose(*range(self.ndim - 2), -1, -2)

    def view(self, dtype: Any = None, type: Any = None) -> Self:
        """The same memory, by default with the same dtype."""
        if type is None and isclass(dtype) and issubclass(dtype, CLArray | np.ndarray):
            dtype, type = None, dtype
        if type not in (None, CLArray):
            raise TypeError(f"a CLArray cannot be viewed as {type!r}: use x.get().view(...)")
        if dtype is not None and kind_letter(np.dtype(dtype)) == "V":  # Zarr compares chunks as raw bytes
            return np.asarray(self).view(dtype)
        dtype = self.dtype if dtype is None else casting_rules.exact_dtype(dtype)
        return self._retyped(*layout.reinterpreted(self._layout, self._offset, dtype))

    def getfield(self, dtype: Any, offset: int = 0) -> Self:
        """A view of the bytes that start `offset` into each element."""
        return self._retyped(
            *layout.field(
                self._layout, self._offset, casting_rules.exact_dtype(dtype), operator.index(offset)
            )
        )

    def setfield(self, val: Any, /, dtype: Any, offset: int = 0) -> None:
        self.getfield(dtype, offset)[...] = val

    def _retyped(self, target: Layout, offset: int) -> Self:
        return self._scalar_if_this_is(self._view(target, offset - self._offset))

    def _part(self, which: int) -> Self:
        part = real_dtype(self.dtype)
        return self._retyped(*layout.field(self._layout, self._offset, part, which * part.itemsize))

    @property
    def real(self) -> Self:
        return self._part(0) if self.dtype.kind == "c" else self

    @real.setter
    def real(self, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Self:
        if self.dtype.kind == "c":
            return self._part(1)
        zeros = fill(self.context, layout.dense_like(self._layout, self.dtype, "A"), 0)
        return self._of(zeros, READ_ONLY | self._flags)

    @imag.setter
    def imag(self, value: Any) -> None:
        if self.dtype.kind != "c":
            raise TypeError("array does not have imaginary part to set")
        self.imag[...] = value

    # The methods that are NumPy functions

    all, any = _truth_method(np.all), _truth_method(np.any)
    min, max = _method(np.min), _method(np.max)
    argmin, argmax = _method(np.argmin), _method(np.argmax)
    sum, prod, mean = _method(np.sum), _method(np.prod), _method(np.mean)
    var, std, trace = _method(np.var), _method(np.std), _method(np.trace)
    cumsum, cumprod = _method(np.cumsum), _method(np.cumprod)
    argsort, argpartition = _method(np.argsort), _method(np.argpartition)
    searchsorted, nonzero = _method(np.searchsorted), _method(np.nonzero)
    take = _method(np.take)
    swapaxes, diagonal = _method(np.swapaxes), _method(np.diagonal)
    repeat, round, dot = _method(np.repeat), _method(np.round), _method(np.dot)

    def clip(self, min: Any = None, max: Any = None, out: Any = None, **kwargs: Any) -> Any:
        return dispatch.run(np.clip, (self, min, max, out), kwargs, self.context)

    def put(self, indices: Any, values: Any, mode: Any = "raise") -> None:
        dispatch.run(np.put, (self, indices, values, mode), {}, self.context)

    def choose(self, choices: Any, *more: Any, out: Any = None, mode: Any = "raise") -> Any:
        """The choices come as one sequence, or one by one."""
        return np.choose(self, (choices, *more) if more else choices, out, mode)

    def squeeze(self, axis: Any = None) -> Any:
        return self._scalar_if_this_is(dispatch.run(np.squeeze, (self, axis), {}, self.context))

    def compress(self, condition: Any, axis: Any = None, out: Any = None) -> Any:
        return np.compress(condition, self, axis, out)

    def conjugate(self, out: Any = None, /) -> Any:
        if out is not None:
            return np.conjugate(self, out)
        return np.conjugate(self) if self.dtype.kind == "c" else self

    conj = conjugate

    def sort(self, axis: Any = -1, *args: Any, **kwargs: Any) -> None:
        self[...] = np.sort(self, operator.index(axis), *args, **kwargs)

    def partition(self, kth: Any, axis: Any = -1, *args: Any, **kwargs: Any) -> None:
        self[...] = np.partition(self, kth, operator.index(axis), *args, **kwargs)


def _without_a_download(value: Any) -> Any:
    """A type that lives on a device, as QuantizedArray does, gives its values through `_as_clarray`."""
    return value._as_clarray() if hasattr(type(value), "_as_clarray") else value


def _unpickle(data: np.ndarray, is_scalar: bool) -> CLArray:
    node = host.upload(as_context(None), data)
    return CLArray._result(node) if is_scalar else CLArray._of(node)


def asarray(
    a: Any, dtype: Any = None, order: Any = None, *, device: Any = None, copy: bool | None = None
) -> CLArray:
    """`a` as a CLArray. Host data is always copied, so changing it later changes nothing here."""
    obj = a
    if not isinstance(obj, CLArray) and copy is not False:
        obj = _without_a_download(obj)
    if not isinstance(obj, CLArray):
        if copy is False:
            raise ValueError("Unable to avoid copy while creating an array: the data is on the host")
        dtype = None if dtype is None else device_dtype(dtype)
        if open_traces and is_traced(number := obj[0] if type(obj) is list and len(obj) == 1 else obj):
            alone = layout.dense(
                device_dtype(np.asarray(peek(number), dtype).dtype), (1,) * (number is not obj)
            )
            return CLArray._of(fill(as_context(device), alone, number))
        return CLArray._of(host.upload(as_context(device), host.host_array(obj, dtype), order=order))
    if dtype is None and order is None and device is None and not copy and not obj._flags & SCALAR:
        return obj
    result = obj if device is None else obj.to_device(device)
    dtype = result.dtype if dtype is None else dtype
    if not copy and result.dtype == dtype and layout.order_letter(order, "K") == "A":
        order = "K"  # here, unlike in astype, "A" accepts any strides
    result = result.astype(dtype, order, copy=bool(copy) and result is obj)
    if copy is False and result is not obj:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    return result[...] if result._flags & SCALAR else result


def asnumpy(x: Any) -> np.ndarray:
    """A writable host copy of a device array. Anything else goes through `np.asarray`."""
    x = _without_a_download(x)
    return x.get() if isinstance(x, CLArray) else np.asarray(x)
