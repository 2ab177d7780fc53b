"""Copies between host and device memory.

A discrete GPU moves pinned (page-locked) host memory several times faster than ordinary memory, so
large uploads are staged through it and large downloads are handed out in it.
"""

import weakref
from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np
import pyopencl as cl

from ..base.integers import ceil_div
from .device import Device
from .failures import is_out_of_memory, lost_work
from .memory import Buffer, Pool
from .threads import worker_threads
from .throttle import Throttle

SMALL_UPLOAD = 1 << 16  # copied aside and queued, so that the host does not wait for earlier kernels
PINNED_FROM = 1 << 20
PINNED_LIMIT = 1 << 31  # downloads in users' hands and idle blocks together
STAGE_BYTES = 1 << 22
STAGES = 16


class _Lease:
    """Exposes pinned memory to NumPy. It lives as long as any ndarray over that memory."""

    def __init__(self, block: np.ndarray) -> None:
        self.__array_interface__ = block.__array_interface__


class Transfers:
    """The callers hold the context's lock. Host arrays are flat and of dtype uint8."""

    def __init__(self, queue: Any, device: Device, throttle: Throttle, pool: Pool) -> None:
        self._queue, self._throttle, self._pool = queue, throttle, pool
        self._pins = not device.shares_host_memory
        self._pinned_bytes = 0
        self._idle: list[np.ndarray] = []
        self._stages: list[np.ndarray] = []

    def upload(self, buffer: Buffer, host: np.ndarray) -> None:
        """When this returns, `host` may change."""
        try:
            if host.size <= SMALL_UPLOAD:
                self._throttle.unmarked += self._throttle.least_work
                self._throttle.mark(self._send(buffer, host.copy()))
            elif self._pins and host.size >= 2 * STAGE_BYTES and self._has_stages():
                self._upload_in_stages(buffer, host)
            else:
                self._send(buffer, host, is_blocking=True).wait()
        except cl.Error as error:
            raise lost_work(error) from error

    def _send(self, buffer: Buffer, host: np.ndarray, start: int = 0, is_blocking: bool = False) -> Any:
        """Some drivers commit a buffer's memory only at its first use."""
        for retries in (1, 0):
            try:
                return cl.enqueue_copy(self._queue, buffer, host, dst_offset=start, is_blocking=is_blocking)
            except cl.Error as error:
                if not is_out_of_memory(error):
                    raise
                if not retries:
                    raise self._pool.exhausted(buffer.size) from error
                self._pool.release_idle()

    def download(self, buffer: Buffer, start: int, nbytes: int) -> np.ndarray:
        host = self._lease(nbytes) if self._pins and nbytes >= PINNED_FROM else None
        if host is None:
            host = np.empty(nbytes, np.uint8)
        try:
            # Even a blocking copy may report its own failure only through its event.
            cl.enqueue_copy(self._queue, host, buffer, src_offset=start).wait()
        except cl.Error as error:
            raise lost_work(error) from error
        return host

    def release_idle(self) -> None:
        self._stages = []
        self._unpin_idle()

    def _unpin_idle(self) -> None:
        while self._idle:
            self._pinned_bytes -= self._idle.pop().size
        self._queue.flush()  # a block is freed only once the command that unmaps it has run

    def _pin(self, nbytes: int) -> np.ndarray:
        buffer = cl.Buffer(self._queue.context, cl.mem_flags.ALLOC_HOST_PTR, nbytes)
        access = cl.map_flags.READ | cl.map_flags.WRITE
        return cl.enqueue_map_buffer(self._queue, buffer, access, 0, nbytes, np.uint8)[0]

    def _lease(self, nbytes: int) -> np.ndarray | None:
        step = 1 << (nbytes.bit_length() - 3)  # four size classes for each power of two
        size = ceil_div(nbytes, step) * step
        position = next((i for i, block in enumerate(self._idle) if block.size == size), None)
        if position is not None:
            block = self._idle.pop(position)
        else:
            if self._pinned_bytes + size > PINNED_LIMIT >= size:
                self._unpin_idle()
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

    def _has_stages(self) -> bool:
        if not self._stages:
            with suppress(cl.Error):
                self._stages = np.split(self._pin(STAGES * STAGE_BYTES), STAGES)
        return bool(self._stages)

    def _upload_in_stages(self, buffer: Buffer, host: np.ndarray) -> None:
        """Threads fill a ring of pinned stages while the device drains it."""
        starts = range(0, host.size, STAGE_BYTES)
        filling: deque[tuple[int, np.ndarray, Any]] = deque()
        sending: deque[Any] = deque()

        def send_oldest() -> None:
            start, stage, copy = filling[0]
            copy.result()
            sending.append(self._send(buffer, stage, start))
            filling.popleft()

        try:
            for number, start in enumerate(starts):
                if len(filling) == STAGES * 3 // 4:
                    send_oldest()
                if number >= STAGES:
                    sending.popleft().wait()
                part = host[start : start + STAGE_BYTES]
                stage = self._stages[number % STAGES][: part.size]
                filling.append((start, stage, worker_threads().submit(np.copyto, stage, part)))
            while filling:
                send_oldest()
            for event in sending:  # unlike `finish`, this reports a copy that failed
                event.wait()
        finally:  # also after an interrupt, the next upload must find the stages unused
            for _, _, copy in filling:
                copy.result()
            self._queue.finish()
