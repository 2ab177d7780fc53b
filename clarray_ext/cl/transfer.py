"""Copies between host and device memory.

A discrete GPU moves pinned (page-locked) host memory several times faster than ordinary memory, so
large uploads are staged through it and large downloads are handed out in it.
"""

import os
import weakref
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from typing import Any

import numpy as np
import pyopencl as cl

from .device import Device
from .memory import Buffer
from .throttle import Throttle

SMALL_UPLOAD = 1 << 16  # copied aside and queued, so that the host does not wait for earlier kernels
PINNED_FROM = 1 << 20
PINNED_LIMIT = 1 << 31  # downloads in users' hands and idle blocks together
STAGE_BYTES = 1 << 22
STAGES = 16


@cache
def _copy_threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(8, os.cpu_count() or 1), "clarray-copy")


class _Lease:
    """Exposes pinned memory to NumPy. It lives as long as any ndarray over that memory."""

    def __init__(self, block: np.ndarray) -> None:
        self.__array_interface__ = block.__array_interface__


class Transfers:
    """The callers hold the context's lock. Host arrays are flat and of dtype uint8."""

    def __init__(self, queue: Any, device: Device, throttle: Throttle) -> None:
        self._queue, self._throttle = queue, throttle
        self._pins = not device.shares_host_memory
        self._pinned_bytes = 0
        self._idle: list[np.ndarray] = []

    def upload(self, buffer: Buffer, host: np.ndarray) -> None:
        """When this returns, `host` may change."""
        if host.size <= SMALL_UPLOAD:
            self._throttle.unmarked += self._throttle.least_work
            self._throttle.mark(cl.enqueue_copy(self._queue, buffer, host.copy(), is_blocking=False))
        elif self._pins and host.size >= 2 * STAGE_BYTES:
            self._upload_in_stages(buffer, host)
        else:
            cl.enqueue_copy(self._queue, buffer, host)

    def download(self, buffer: Buffer, start: int, nbytes: int) -> np.ndarray:
        host = self._lease(nbytes) if self._pins and nbytes >= PINNED_FROM else None
        if host is None:
            host = np.empty(nbytes, np.uint8)
        cl.enqueue_copy(self._queue, host, buffer, src_offset=start)
        return host

    def release_idle(self) -> None:
        while self._idle:
            self._pinned_bytes -= self._idle.pop().size

    def _pin(self, nbytes: int) -> np.ndarray:
        buffer = cl.Buffer(self._queue.context, cl.mem_flags.ALLOC_HOST_PTR, nbytes)
        access = cl.map_flags.READ | cl.map_flags.WRITE
        return cl.enqueue_map_buffer(self._queue, buffer, access, 0, nbytes, np.uint8)[0]

    def _lease(self, nbytes: int) -> np.ndarray | None:
        step = 1 << (nbytes.bit_length() - 3)  # four size classes for each power of two
        size = -(-nbytes // step) * step
        position = next((i for i, block in enumerate(self._idle) if block.size == size), None)
        if position is not None:
            block = self._idle.pop(position)
        else:
            if self._pinned_bytes + size > PINNED_LIMIT >= size:
                self.release_idle()
            if self._pinned_bytes + size > PINNED_LIMIT:
                return None
            try:
                block = self._pin(size)
            except cl.Error:  # pinned memory is scarce, and ordinary memory is only slower
                return None
            self._pinned_bytes += size
        lease = _Lease(block[:nbytes])
        weakref.finalize(lease, self._idle.append, block).atexit = False
        return np.asarray(lease)

    @cached_property
    def _stages(self) -> list[np.ndarray]:
        return np.split(self._pin(STAGES * STAGE_BYTES), STAGES)

    def _upload_in_stages(self, buffer: Buffer, host: np.ndarray) -> None:
        """Threads fill a ring of pinned stages while the device drains it."""
        starts = range(0, host.size, STAGE_BYTES)
        filling: deque[tuple[int, np.ndarray, Any]] = deque()
        sending: deque[Any] = deque()

        def send_oldest() -> None:
            start, stage, copy = filling[0]
            copy.result()
            sending.append(cl.enqueue_copy(self._queue, buffer, stage, dst_offset=start, is_blocking=False))
            filling.popleft()

        try:
            for number, start in enumerate(starts):
                if len(filling) == STAGES * 3 // 4:
                    send_oldest()
                if number >= STAGES:
                    sending.popleft().wait()
                part = host[start : start + STAGE_BYTES]
                stage = self._stages[number % STAGES][: part.size]
                filling.append((start, stage, _copy_threads().submit(np.copyto, stage, part)))
            while filling:
                send_oldest()
        finally:  # also after an interrupt, the next upload must find the stages unused
            for _, _, copy in filling:
                copy.result()
            self._queue.finish()
