"""Buffers to and from `pyopencl.array.Array`."""

from functools import lru_cache
from typing import Any

import pyopencl as cl
import pyopencl.array

from ..base.layout import Layout
from .context import Context, all_contexts
from .device import Device
from .memory import Buffer

_ORDINARY = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR | cl.mem_flags.COPY_HOST_PTR


def wrap(context: Context, buffer: Buffer, layout: Layout, offset: int) -> Any:
    """A pyopencl array on the context's own queue, which orders its work with ours."""
    size = layout.dtype.itemsize
    strides = tuple(stride * size for stride in layout.strides)
    return cl.array.Array(
        context.queue, layout.shape, layout.dtype, data=buffer, offset=offset * size, strides=strides
    )


def unwrap(array: Any) -> tuple[Context, Buffer, range]:
    """The context on a pyopencl array's queue, its buffer (None if it is empty), and its bytes in that.

    A sub-buffer gives its parent, since OpenCL leaves the use of two overlapping buffers undefined.
    """
    if not isinstance(array, cl.array.Array):
        raise TypeError(f"expected a pyopencl.array.Array, not {type(array).__name__}")
    queue, buffer = array.queue, array.base_data if array.size else None
    if queue is None or queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
        raise ValueError("the array needs an in-order queue: give it one with array.with_queue(queue)")
    if buffer is not None and (
        not isinstance(buffer, cl.MemoryObjectHolder) or buffer.get_info(cl.mem_info.FLAGS) & ~_ORDINARY
    ):
        raise ValueError("only an ordinary read-write buffer can be shared: copy this one with array.get()")
    if array.events:  # they may be from other queues
        for other in {event.command_queue for event in array.events} - {None, queue}:
            other.flush()  # or its commands need never start, and the barrier would wait for ever
        cl.enqueue_barrier(queue, wait_for=array.events)
    if buffer is None:
        return _context_on(queue), None, range(0)
    parent, start = map(buffer.get_info, (cl.mem_info.ASSOCIATED_MEMOBJECT, cl.mem_info.OFFSET))
    return _context_on(queue), parent or buffer, range(start, start + buffer.size)


@lru_cache(4)  # so that a context's kernels outlive a moment without arrays
def _context_on(queue: Any) -> Context:
    known = (context for context in all_contexts() if context.queue == queue)
    return next(known, None) or Context(Device.describe(queue.device), queue=queue)
