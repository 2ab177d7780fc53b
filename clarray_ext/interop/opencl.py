"""Sharing memory with `pyopencl.array.Array`, for running one's own kernels."""

from typing import Any
from weakref import WeakValueDictionary

from ..array import CLArray
from ..base.dtypes import UINT8, device_dtype
from ..base.layout import Layout, dense
from ..graph.node import computed
from ..graph.storage import READ_ONLY, Storage
from ..graph.write import check_writeable, export_buffer

# By context and buffer. Arrays over one buffer must share a storage, or their overlaps would go unseen.
_shared: "WeakValueDictionary[tuple[int, int], Storage]" = WeakValueDictionary()


def to_pyopencl(x: CLArray) -> Any:
    """A `pyopencl.array.Array` over the memory of `x`. Each sees what is written through the other.

    Launch kernels on its `.queue`. From now on, operations that read `x` run at the call.
    """
    from ..cl import foreign

    if not isinstance(x, CLArray):
        raise TypeError(f"expected a CLArray, not {type(x).__name__}")
    check_writeable(x, "pyopencl could write to this array, so share a copy: it")
    buffer = export_buffer(x)
    _shared[id(x.context), buffer.int_ptr] = x._storage
    return foreign.wrap(x.context, buffer, x._layout, x._offset)


def from_pyopencl(array: Any) -> CLArray:
    """A CLArray over the memory of a `pyopencl.array.Array`, in a context that uses that array's queue."""
    from ..cl import foreign

    context, buffer, extent = foreign.unwrap(array)
    dtype = device_dtype(array.dtype)
    if buffer is None:
        return CLArray(array.shape, dtype, device=context)
    if dtype != array.dtype or any(step % dtype.itemsize for step in (array.offset, *array.strides)):
        raise ValueError("the array must have native byte order, and its elements must be aligned")
    strides = tuple(int(step) // dtype.itemsize for step in array.strides)
    layout, offset = Layout(dtype, tuple(map(int, array.shape)), strides), int(array.offset) // dtype.itemsize
    if offset + layout.low < 0 or (offset + layout.high + 1) * dtype.itemsize > len(extent):
        raise ValueError("the array reaches beyond its buffer")
    with context.lock:
        storage = _shared.get((id(context), buffer.int_ptr))
        if storage is None:
            whole = CLArray._of(computed(context, dense(UINT8, (buffer.size,)), buffer))
            export_buffer(whole)
            storage = _shared[id(context), buffer.int_ptr] = whole._storage
    repeats = any(n > 1 and not stride for n, stride in zip(layout.shape, strides, strict=True))
    offset += extent.start // dtype.itemsize
    return CLArray._over(storage, layout, offset, READ_ONLY if repeats else 0)
