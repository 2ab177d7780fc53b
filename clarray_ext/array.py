"""CLArray: a NumPy array on an OpenCL device."""

import operator
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, Self

import numpy as np

from . import dispatch, layout
from .cl.context import Context, as_context
from .cl.device import Device
from .conversions import Conversions
from .dtypes import DType, device_dtype, real_dtype
from .errors import Unsupported, warn
from .flags import Flags
from .flat import Flat
from .graph import host
from .graph.casts import cast_op, copy_op, saturating_cast_op
from .graph.node import Form, Node, computed, elementwise_form
from .graph.record import apply, fill, record
from .graph.storage import READ_ONLY, SCALAR, new_array
from .graph.write import check_writeable, write
from .layout import Layout, Shape
from .operators import Operators

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")  # of the Array API standard


def as_shape(shape: Any) -> Shape:
    """A shape argument as a tuple, with NumPy's errors."""
    return layout.ghost(shape).shape


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    """The ndarray method that is the NumPy function of the same name."""

    def method(self: "CLArray", *args: Any, **kwargs: Any) -> Any:
        return dispatch.run(function, (self, *args), kwargs, self._storage.node.context)

    method.__name__, method.__doc__ = function.__name__, f"See `numpy.{function.__name__}`."
    return method


class CLArray(Conversions, Operators):
    """A mutable n-dimensional array on an OpenCL device, with NumPy's interface.

    Make one with `cx.asarray` or another creation function. Elementwise work on it is recorded, and
    runs as one kernel when a value is needed.
    """

    __slots__ = ("__weakref__",)

    def __new__(cls, shape: Any, dtype: Any = float, *, order: str | None = None, device: Any = None) -> Self:
        """An uninitialised array, like `np.ndarray(shape)`."""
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

    def setflags(self, write: bool | None = None) -> None:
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
        context = as_context(device)
        return self if context is self.context else self._like(host.upload(context, self.get()))

    def _like(self, node: Node) -> Self:
        """A new array, which is a scalar if this one is."""
        return self._result(node) if self._flags & SCALAR else self._of(node)

    def item(self, *index: Any) -> Any:
        if not index:
            return self._single().item()
        if len(index) == 1 and not isinstance(index[0], tuple):
            return self[np.unravel_index(range(self.size)[index[0]], self.shape)].item()
        return self[index[0] if len(index) == 1 else index].item()

    def __round__(self, digits: int | None = None) -> Any:
        if self.ndim:
            raise TypeError("type CLArray doesn't define __round__ method: use np.round")
        return round(self.item()) if digits is None else self.round(digits)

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
        found = layout.indexed(self._layout, key if type(key) is tuple else (key,))
        if found is None:
            return dispatch.run(operator.getitem, (self, key), {}, self.context)
        part = self._view(found[0], found[1])
        return new_array(type(self), apply(copy_op(self.dtype), part._value())) if found[2] else part

    def __setitem__(self, key: Any, value: Any) -> None:
        check_writeable(self)
        found = layout.indexed(self._layout, key if type(key) is tuple else (key,))
        if found is None:
            dispatch.run(operator.setitem, (self, key, value), {}, self.context)
        else:
            self._view(found[0], found[1])._assign(value)

    def _assign(self, value: Any) -> None:
        if self._layout.dtype.kind == "i":
            _check_scalar_fits(value, self._layout.dtype)
        try:
            is_plain = type(value) is CLArray and value._layout.dtype is self._layout.dtype
            is_plain = is_plain and value._layout.shape == self._layout.shape
            write(self, value._value() if is_plain else self._assignable(value))
        except Unsupported:  # a cast from or to float64, on a device without it
            write(self, self._assignable(value.astype(self.dtype)))

    def _assignable(self, value: Any) -> Node:
        """A value as NumPy's assignment takes it: cast unsafely, and without surplus leading axes."""
        if isinstance(value := _without_a_download(value), CLArray):
            _warn_if_imaginary_is_lost(value.dtype, self.dtype)
        else:
            data = host.host_array(value, self.dtype)
            if not data.ndim:
                return fill(
                    self.context,
                    self._layout if self._layout.dense else layout.dense(self.dtype, ()),
                    data[()],
                )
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
        form = _cast_form(self._layout, dtype if type(dtype) is str else np.dtype(dtype), order, saturate)
        source, dtype = self._layout.dtype, form.layout.dtype
        if casting != "unsafe" and not np.can_cast(source, dtype, casting):
            raise TypeError(
                f"Cannot cast array data from {source!r} to {dtype!r} according to the rule {casting!r}"
            )
        if (
            not copy
            and dtype == source
            and (order in ("K", None) or self._layout.is_contiguous(form.layout.memory_order()))
        ):
            return self
        if source.kind == "c":
            _warn_if_imaginary_is_lost(source, dtype)
        value = self._value()
        try:
            return self._like(record(value.context, form, (value,), ()))
        except Unsupported as error:
            if saturate:
                raise
            with self.context:
                return dispatch.IMPLEMENTATIONS[dispatch.HOST](
                    np.array, (self, dtype), {"order": order}, str(error)
                )

    def copy(self, order: Any = "C") -> Self:
        return self.astype(self._layout.dtype, order)

    def __copy__(self) -> Self:
        return self.copy("K")

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.copy("K")

    def flatten(self, order: Any = "C") -> Self:
        return self.ravel(order).copy()

    def byteswap(self, inplace: bool = False) -> Self:
        result = self.flatten()
        octets = result.view(np.uint8).reshape(-1, real_dtype(self.dtype).itemsize)
        octets[...] = octets[:, ::-1]
        if not inplace:
            return result.reshape(self.shape)
        self[...] = result.reshape(self.shape)
        return self

    def resize(self, *shape: Any, refcheck: bool = True) -> None:
        """In place, with zeros for new elements. After a change of size, views keep the old data."""
        if not self.flags.forc or self._flags & SCALAR:
            raise ValueError("resize only works on single-segment arrays")
        order = "C" if self.flags.c_contiguous else "F"
        wanted, kept = as_shape(shape[0] if len(shape) == 1 else shape or self.shape), self.ravel(order)
        if (size := layout.ghost(wanted).size) != self.size:
            kept, old = self._of(fill(self.context, layout.dense(self.dtype, (size,)), 0)), kept
            kept[: self.size] = old[:size]
        new = kept.reshape(wanted, order=order)
        self._storage, self._layout, self._offset = new._storage, new._layout, new._offset

    # Views

    def reshape(self, *shape: Any, order: Any = "C", copy: bool | None = None) -> Self:
        if not shape:
            raise TypeError("reshape() takes exactly 1 argument (0 given)")
        wanted = layout.ghost(self._layout.shape).reshape(*shape, order=order).shape
        if order in ("F", "f") or (
            order in ("A", "a") and self._layout.f_contiguous and not self._layout.c_contiguous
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
        if order in ("K", "k"):
            return self.transpose(self._layout.memory_order()).ravel()
        target = layout.dense_like(self._layout, self.dtype, order)
        return self.astype(self.dtype, order, copy=False).transpose(target.memory_order()).reshape(self.size)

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

    def view(self, dtype: Any = None) -> Self:
        """The same memory, by default with the same dtype."""
        target, offset = layout.reinterpreted(
            self._layout, self._offset, self.dtype if dtype is None else _exact_dtype(dtype)
        )
        return self._view(target, offset - self._offset)

    def _part(self, which: int) -> Self:
        strides = tuple(2 * stride for stride in self._layout.strides)
        return self._view(Layout(real_dtype(self.dtype), self.shape, strides), self._offset + which)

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
        return self._of(fill(self.context, layout.dense(self.dtype, self.shape), 0), READ_ONLY)

    @imag.setter
    def imag(self, value: Any) -> None:
        if self.dtype.kind != "c":
            raise TypeError("array does not have imaginary part to set")
        self.imag[...] = value

    # The methods that are NumPy functions

    all, any = _method(np.all), _method(np.any)
    min, max = _method(np.min), _method(np.max)
    argmin, argmax = _method(np.argmin), _method(np.argmax)
    sum, prod, mean = _method(np.sum), _method(np.prod), _method(np.mean)
    var, std, trace = _method(np.var), _method(np.std), _method(np.trace)
    cumsum, cumprod = _method(np.cumsum), _method(np.cumprod)
    argsort, argpartition = _method(np.argsort), _method(np.argpartition)
    searchsorted, nonzero = _method(np.searchsorted), _method(np.nonzero)
    take, put, choose = _method(np.take), _method(np.put), _method(np.choose)
    squeeze, swapaxes, diagonal = _method(np.squeeze), _method(np.swapaxes), _method(np.diagonal)
    repeat, round, dot = _method(np.repeat), _method(np.round), _method(np.dot)

    def clip(self, min: Any = None, max: Any = None, out: Any = None, **kwargs: Any) -> Any:
        return dispatch.run(np.clip, (self, min, max, out), kwargs, self.context)

    def compress(self, condition: Any, axis: Any = None, out: Any = None) -> Any:
        return np.compress(condition, self, axis, out)

    def conjugate(self) -> Any:
        return np.conjugate(self) if self.dtype.kind == "c" else self

    conj = conjugate

    def sort(self, axis: Any = -1, *args: Any, **kwargs: Any) -> None:
        self[...] = np.sort(self, operator.index(axis), *args, **kwargs)

    def partition(self, kth: Any, axis: Any = -1, *args: Any, **kwargs: Any) -> None:
        self[...] = np.partition(self, kth, operator.index(axis), *args, **kwargs)


@lru_cache(4096)
def _cast_form(source: Layout, dtype: Any, order: Any, saturate: bool) -> Form:
    dtype = _exact_dtype(dtype)
    op = (saturating_cast_op if saturate else cast_op)(source.dtype, dtype)
    return elementwise_form(op, (source,), layout.dense_like(source, dtype, order))


def _exact_dtype(dtype: Any) -> DType:
    """For where the user may be after the bytes themselves."""
    if not np.dtype(dtype).isnative:
        raise TypeError(f"a CLArray has native byte order: use x.get().astype({np.dtype(dtype).str!r})")
    return device_dtype(dtype)


def _check_scalar_fits(value: Any, dtype: DType) -> None:
    """NumPy wraps an array's elements into a signed integer dtype, but refuses to wrap a scalar."""
    is_scalar = value._flags & SCALAR if isinstance(value, CLArray) else isinstance(value, np.generic)
    if is_scalar and value.dtype.kind in "iuf" and not np.can_cast(value.dtype, dtype):

        def judge(scalar: Any) -> None:
            np.empty(1, dtype)[0] = scalar[()]

        host.check(value._value(), judge) if isinstance(value, CLArray) else judge(value)


def _warn_if_imaginary_is_lost(source: DType, target: DType) -> None:
    if source.kind == "c" and target.kind not in "bc":
        message = "Casting complex values to real discards the imaginary part"
        warn(message, np.exceptions.ComplexWarning, stacklevel=3)


def _without_a_download(value: Any) -> Any:
    """A type that lives on a device, as QuantizedArray does, gives its values through `_as_clarray`."""
    return value._as_clarray() if hasattr(type(value), "_as_clarray") else value


def _unpickle(data: np.ndarray, is_scalar: bool) -> CLArray:
    node = host.upload(as_context(None), data)
    return CLArray._result(node) if is_scalar else CLArray._of(node)


def asarray(
    obj: Any, dtype: Any = None, order: Any = None, *, device: Any = None, copy: bool | None = None
) -> CLArray:
    """`obj` as a CLArray. Host data is always copied, so changing it later changes nothing here."""
    if not isinstance(obj, CLArray) and copy is not False:
        obj = _without_a_download(obj)
    if not isinstance(obj, CLArray):
        if copy is False:
            raise ValueError("Unable to avoid copy while creating an array: the data is on the host")
        dtype = None if dtype is None else device_dtype(dtype)
        return CLArray._of(host.upload(as_context(device), host.host_array(obj, dtype), order=order))
    if dtype is None and order is None and device is None and not copy and not obj._flags & SCALAR:
        return obj
    result = obj if device is None else obj.to_device(device)
    result = result.astype(result.dtype if dtype is None else dtype, order, copy=bool(copy) and result is obj)
    if copy is False and result is not obj:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    return result[...] if result._flags & SCALAR else result


def asnumpy(x: Any) -> np.ndarray:
    """A writable host copy of a device array. Anything else goes through `np.asarray`."""
    x = _without_a_download(x)
    return x.get() if isinstance(x, CLArray) else np.asarray(x)
