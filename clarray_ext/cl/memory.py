"""A capped pool of device memory."""

import gc
import time
from typing import Any, TypeAlias

import pyopencl as cl
from pyopencl.tools import ImmediateAllocator, MemoryPool

from . import events
from .device import Device

Buffer: TypeAlias = Any

_PADDING = 16  # vector loads may touch the rest of the last aligned word


def format_bytes(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} TB"


class Pool:
    """Reuses a block as soon as Python drops it, which is safe with one in-order queue."""

    def __init__(self, queue: Any, device: Device, limit: int | None) -> None:
        self._device = device
        self._allocator = ImmediateAllocator(queue)
        self._blocks = MemoryPool(self._allocator)
        # Our own limit comes first because a CPU driver never reports that memory is full.
        self.limit = device.memory if limit is None else min(limit, device.memory)
        self._idle_limit = self.limit // 4
        self._largest_pooled = device.max_allocation * 15 // 16  # the pool rounds sizes up by 1/16

    @property
    def used_bytes(self) -> int:
        """Bytes that arrays occupy."""
        return self._blocks.active_bytes

    @property
    def reserved_bytes(self) -> int:
        """Bytes taken from the driver, in use or idle."""
        return self._blocks.managed_bytes

    def release_idle(self) -> None:
        """Hand the idle blocks back to the driver."""
        self._blocks.free_held()

    def allocate(self, nbytes: int) -> Buffer:
        size = (nbytes + _PADDING - 1) & -_PADDING or _PADDING
        blocks = self._blocks
        reserved = blocks.managed_bytes
        if reserved + size > self.limit:
            self._make_room(size)
        try:
            buffer = blocks.allocate(size) if size <= self._largest_pooled else self._unpooled(size)
        except cl.Error as error:  # the pool has already collected garbage, freed idle blocks and retried
            raise self.exhausted(size) from error
        grew = reserved > self._idle_limit and blocks.managed_bytes > reserved
        if grew and blocks.managed_bytes - blocks.active_bytes > self._idle_limit:
            blocks.free_held()
        if events.listeners:
            events.report("allocation", "allocate", time.perf_counter(), nbytes)
        return buffer

    def _unpooled(self, size: int) -> Buffer:
        if size > self._device.max_allocation:
            raise self.exhausted(size)
        self.release_idle()
        return self._allocator(size)

    def _make_room(self, size: int) -> None:
        if size <= self.limit < self.used_bytes + size:
            gc.collect()
        if self.used_bytes + size > self.limit:
            raise self.exhausted(size)
        self.release_idle()

    def exhausted(self, size: int) -> MemoryError:
        return MemoryError(
            f"cannot allocate {format_bytes(size)} on {self._device}: {format_bytes(self.used_bytes)} of "
            f"{format_bytes(self.limit)} is in use, and one array may take at most "
            f"{format_bytes(self._device.max_allocation)}"
        )


def tail(buffer: Buffer, start: int, device: Device) -> Buffer | None:
    """A buffer's memory from byte `start` on, without a copy. None if the driver cannot offer that."""
    if start * 8 % device.handle.mem_base_addr_align:
        return None
    whole = cl.Buffer.from_int_ptr(buffer.int_ptr)  # a pool's blocks lack the method
    try:
        return whole.get_sub_region(start, whole.size - start)
    except cl.Error:  # it is itself a part of a buffer
        return None
