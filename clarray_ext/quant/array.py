"""QuantizedArray, and the functions that make one."""

from collections.abc import Collection, Iterator
from math import gcd, prod
from typing import Any, Self

import numpy as np

from ..array import CLArray, as_shape, asarray
from ..base.dtypes import FLOAT32, UINT8, DType, device_dtype, is_float, kind_letter
from ..base.errors import Unsupported
from ..base.layout import Shape, axis_order, broadcast, dense
from ..cl.context import Context, as_context
from ..cl.device import Device
from ..graph.host import host_array
from ..graph.launcher import compute, mixed_contexts
from ..graph.node import Node
from ..graph.record import fill
from ..graph.storage import READ_ONLY
from .arguments import Granularity, checked_codes, checked_scale, checked_zero_point, find_scheme
from .blocks import BlockStore, check_encodable, check_row_length
from .coded import CodedStore, stored_codes
from .formats import Format
from .indexing import is_basic, select
from .protocols import RealValued
from .schemes import ROUNDINGS
from .selection import Window


class QuantizedArray(RealValued):
    """Codes on a device that stand for `(codes - zero_point) * scale`.

    There is one scale and zero point for the tensor; with `axis`, one for each index of that axis; with
    `block_size`, one for each block along that axis (by default the last). Device codes of 8 bits or more
    are shared, not copied. As an operand, the array means its real values.
    """

    __slots__ = ("__weakref__",)

    def __init__(
        self,
        codes: Any,
        scale: Any,
        zero_point: Any = 0,
        *,
        axis: int | None = None,
        block_size: int | None = None,
        scheme: str | None = None,
    ) -> None:
        shifted = isinstance(zero_point, CLArray) or bool(np.any(zero_point))
        codes, row = checked_codes(codes, scheme, shifted)
        shared = Granularity(codes.shape, axis, block_size)
        scale = shared.arrange("scale", checked_scale(scale, may_be_zero=True), codes.context)
        zero_point = checked_zero_point(zero_point, row, shared, codes.context)
        codes = shared.to_store(codes)
        data = stored_codes(codes, row)
        self._store = CodedStore(
            row, codes.shape, data, scale, zero_point, shared.stored_axis, shared.block_size
        )
        self._window = shared.window(codes.shape)

    # Attributes

    @property
    def shape(self) -> Shape:
        return self._window.shape

    @property
    def ndim(self) -> int:
        return len(self._window.shape)

    @property
    def size(self) -> int:
        return self._window.size

    @property
    def dtype(self) -> DType:
        """That of the values which the array stands for. The codes have their own."""
        return FLOAT32

    @property
    def nbytes(self) -> int:
        """The bytes of the codes and parameters. A slice counts its share."""
        return self._store.nbytes * self.size // max(prod(self._store.shape), 1)

    @property
    def scheme(self) -> str:
        return self._store.scheme.name

    @property
    def context(self) -> Context:
        return self._store.context

    @property
    def device(self) -> Device:
        return self.context.device

    @property
    def axis(self) -> int | None:
        """The axis along which the parameters vary, or along which the blocks run."""
        axis = self._window.find(self._store.axis)
        return self.ndim - 1 if axis is None and self._store.block_size and self.ndim else axis

    @property
    def block_size(self) -> int | None:
        """How many elements share a scale. It is smaller in a slice that starts inside a block or skips."""
        size, axis = self._store.block_size, self._window.find(self._store.axis)
        if size is None or not self.ndim:
            return None
        return gcd(size, self._window.starts[-1]) if axis is not None and self._window.steps[axis] == 1 else 1

    @property
    def codes(self) -> CLArray:
        """One code for each element: a view where they have 8 bits or more, else a read-only copy."""
        codes = self._store.codes(self._window)
        if isinstance(self._store, BlockStore) or self._store.scheme.is_packed:
            codes.setflags(write=False)
        return codes

    @property
    def scale(self) -> CLArray:
        """Read-only, with the shape that the constructor takes for this `axis` and `block_size`."""
        return self._parameter("scale")

    @property
    def zero_point(self) -> CLArray:
        return self._parameter("zero_point")

    @property
    def offset(self) -> CLArray:
        """What some GGUF formats add after scaling; zeros for the other schemes."""
        return self._parameter("offset")

    def _parameter(self, name: str) -> CLArray:
        window, axis, size = self._window, self.axis, self.block_size
        if axis is not None and size:
            window = window.indexed((*[slice(None)] * axis, slice(None, None, size)))
        else:
            kept = slice(0) if axis is None else slice(axis, axis + 1)
            window = Window(window.shape[kept], window.axes[kept], window.steps[kept], window.starts)
        values = self._store.parameter(name, window)
        if not isinstance(values, Node):
            values = fill(self.context, dense(values.dtype, window.shape), values)
        return CLArray._of(values, READ_ONLY)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __sizeof__(self) -> int:
        return super().__sizeof__() + self.nbytes

    def _repr_html_(self) -> str:
        from ..interop.notebook import quantized_html

        return quantized_html(self)

    def __repr__(self) -> str:
        shared = {"axis": self.axis, "block_size": self.block_size}
        details = "".join(f", {name}={value}" for name, value in shared.items() if value is not None)
        if not details and isinstance(self._store, CodedStore):
            details = f", scale={self.scale.get()[()]!s}, zero_point={self.zero_point.item()}"
        return f"QuantizedArray(shape={self.shape}, scheme={self.scheme!r}{details})"

    # Values

    def dequantize(self, dtype: Any = np.float32) -> CLArray:
        """The real values, as float16, float32 or float64. The work fuses into whatever uses them."""
        dtype = device_dtype(dtype)
        if not is_float(dtype):
            raise TypeError(f"dequantize gives float16, float32 or float64, not {dtype}")
        try:
            return CLArray._of(self._store.values(self._window, dtype))
        except Unsupported:  # a device without float64
            return self.dequantize().astype(dtype)

    _as_clarray = dequantize

    def astype(self, dtype: Any, order: Any = "K", casting: Any = "unsafe", **options: Any) -> CLArray:
        """The real values, cast as by `CLArray.astype`. To change the scheme, use `requantize`."""
        return self.dequantize().astype(dtype, order, casting, **options)

    def requantize(self, scheme: str | None = None, **parameters: Any) -> "QuantizedArray":
        """`cx.quantize` of the real values, by default in the same scheme."""
        return quantize(self, self.scheme if scheme is None else scheme, **parameters)

    def get(self) -> np.ndarray:
        """The real values as a NumPy array."""
        return self.dequantize().get()

    to_numpy = get  # the name that matplotlib looks for

    def wait(self) -> Self:
        """Compute the codes, block until the device has finished, and return the array."""
        for array in self._store.arrays:
            array.wait()
        return self

    def to_blocks(self) -> CLArray:
        """The bytes of a GGUF format, as `from_blocks` takes them and as files hold them."""
        store, window = self._store, self._window
        if not isinstance(store, BlockStore):
            raise ValueError(f"{self.scheme} is not a GGUF format: see codes, scale and zero_point")
        along = [axis for axis in window.axes if axis is not None]
        if not store.holds_whole_blocks(window) or along != sorted(along) or window.axes[-1] is None:
            raise ValueError(f"this view transposes or cuts the blocks of {self.scheme}")
        raw = store.cropped(window)[0].to_bytes()
        return raw.reshape(*self.shape[:-1], raw.shape[-1])

    # Copies

    def copy(self) -> "QuantizedArray":
        """An array with its own memory, which holds no more than this one needs."""
        if isinstance(self._store, BlockStore):
            return self._over(*self._store.cropped(self._window))
        shared = {"axis": self.axis, "block_size": self.block_size}
        copy = QuantizedArray(self.codes.copy(), self.scale, self.zero_point, scheme=self.scheme, **shared)
        return copy._calibrating(self._store.calibrated)

    def _calibrating(self, names: Collection[str]) -> "QuantizedArray":
        assert isinstance(self._store, CodedStore)
        return self._over(self._store.calibrating(names), self._window)

    def __copy__(self) -> "QuantizedArray":
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> "QuantizedArray":
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        from .files import from_record, to_record  # which builds on this module

        return from_record, to_record(self)

    def to_device(self, device: Any, /) -> "QuantizedArray":
        """This array in another context or on another device; itself if it is already there."""
        context = as_context(device)
        if context is self.context:
            return self
        rebuild, record = self.__reduce__()
        with context:
            return rebuild(*record)

    # Views and indexing

    def transpose(self, *axes: Any) -> Self:
        order = axis_order(axes, self.ndim)
        return self._over(self._store, self._window.transposed(order))

    @property
    def T(self) -> Self:
        return self._over(self._store, self._window.reversed())

    @property
    def mT(self) -> Self:
        if self.ndim < 2:
            raise ValueError("matrix transpose with ndim < 2 is undefined")
        return self.transpose(*range(self.ndim - 2), -1, -2)

    def reshape(self, *shape: Any, order: Any = "C", copy: bool | None = None) -> Any:
        """Quantized wherever the groups allow, and else the real values."""
        if not shape:
            raise TypeError("reshape() takes exactly 1 argument (0 given)")
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, order, copy=copy)

    def flatten(self, order: Any = "C") -> Any:
        return self.reshape(-1, order=order, copy=True)

    def __getitem__(self, key: Any) -> Any:
        """Quantized, except that picking single elements out of GGUF blocks gives their real values."""
        found = select(self._store, self._window, key if type(key) is tuple else (key,))
        return found if isinstance(found, CLArray) else self._over(*found)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __setitem__(self, key: Any, value: Any) -> None:
        """Quantize real values. Parameters that were calibrated follow them, and given ones stay."""
        key = key if type(key) is tuple else (key,)
        if not is_basic(key):
            raise IndexError("a QuantizedArray is assigned through integers and slices only")
        window = self._window.indexed(key)
        self._store.check_writeable(window)
        values = real_values(value, self.context)
        if values.context is not self.context:
            raise mixed_contexts(self.context, values.context)
        values = values._view(broadcast(values._layout, window.shape))
        if window.size:
            self._store.write(window, values)


def real_values(x: Any, context: Context | None = None) -> CLArray:
    """What is to be quantized, on the device, as floats that convert to float32 there."""
    if isinstance(x, QuantizedArray):
        return x.dequantize()
    x = x if isinstance(x, CLArray) else host_array(x)
    if kind_letter(x.dtype) not in "biuf":
        raise TypeError(f"only real numbers can be quantized, not {x.dtype}")
    if isinstance(x, CLArray):
        return x.astype(FLOAT32, copy=False)
    with np.errstate(over="ignore"):
        return asarray(x, FLOAT32, device=context)


def quantize(
    x: Any,
    scheme: str = "qasymm8",
    *,
    scale: Any = None,
    zero_point: Any = None,
    axis: int | None = None,
    block_size: int | None = None,
    rounding: str = "even",
) -> QuantizedArray:
    """`saturate(round(x / scale) + zero_point)` in float32, on the device.

    Ties round to "even" as in ONNX, or "away" from zero as in TFLite. Infinities saturate, and NaN becomes
    the zero point (float8 keeps it). A missing parameter is calibrated from the range of the finite values.
    """
    row = find_scheme(scheme)
    if rounding not in ROUNDINGS:
        raise ValueError(f"rounding must be 'even' or 'away', not {rounding!r}")
    uploaded = not isinstance(x, CLArray | QuantizedArray)
    x = real_values(x)
    if isinstance(row, Format):
        check_encodable(row)
        if scale is not None or zero_point is not None or block_size not in (None, row.size):
            raise ValueError(f"{row.name} fixes its own scales, zero point and block size of {row.size}")
        shared = Granularity(x.shape, axis, row.size)
        check_row_length(row, (x := shared.to_store(x)).shape)
        return QuantizedArray._over(BlockStore.encode(x, row), shared.window(x.shape))
    by_default = block_size is None and axis is None and scale is None and x.ndim
    shared = Granularity(x.shape, axis, row.block_size if by_default else block_size)
    if scale is not None:
        scale = shared.arrange("scale", checked_scale(scale, may_be_zero=False), x.context)
    if zero_point is not None:
        zero_point = checked_zero_point(zero_point, row, shared, x.context)
    x = shared.to_store(x)
    store = CodedStore.encode(x, row, scale, zero_point, shared.stored_axis, shared.block_size, rounding)
    if uploaded:  # nothing else holds the floats, and waiting would keep them in memory
        compute(store.data._value())
    return QuantizedArray._over(store, shared.window(x.shape))


def from_blocks(raw: Any, scheme: str, shape: Any) -> QuantizedArray:
    """An array of `shape` from the uint8 bytes of a GGUF format, whose blocks run along the last axis."""
    format, shape = find_scheme(scheme), as_shape(shape)
    if not isinstance(format, Format):
        raise ValueError(f"{format.name} is not a GGUF format: wrap its codes with cx.QuantizedArray")
    check_row_length(format, shape)
    if isinstance(raw, bytes | bytearray | memoryview):
        raw = np.frombuffer(raw, UINT8)
    raw = raw if isinstance(raw, CLArray) else host_array(raw)
    if raw.dtype != UINT8:
        raise TypeError(f"the blocks must be uint8, not {raw.dtype}")
    needed = prod(shape) // format.size * format.nbytes
    if raw.size != needed:
        raise ValueError(f"{format.name} of shape {shape} takes {needed} bytes, but there are {raw.size}")
    return QuantizedArray._over(BlockStore.from_bytes(asarray(raw), format, shape), Window.whole(shape))
