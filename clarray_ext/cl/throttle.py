"""Keeps the host from running far ahead of the device.

That makes a timing loop converge on the true cost of its work, and an interrupt take effect soon.
"""

from collections import deque
from typing import Any

import pyopencl as cl

from .device import Device
from .failures import lost_work


class Throttle:
    """Bounds the work in flight. Work is counted in bytes of memory traffic, or its equivalent."""

    __slots__ = ("_in_flight", "_marks", "_queue", "_window", "least_work", "mark_every", "unmarked")

    def __init__(self, queue: Any, device: Device) -> None:
        self._queue = queue
        self._window = 1 << 25 if device.shares_host_memory else 1 << 30  # about a millisecond
        self._marks: deque[tuple[Any, int]] = deque()
        self._in_flight = 0
        self.least_work = self._window // 256  # so that small launches are bounded by count
        self.mark_every = self._window // 4
        self.unmarked = 0

    def mark(self, event: Any) -> None:
        """Remember the event that ends the unmarked work, and wait for older ones as needed."""
        self._marks.append((event, self.unmarked))
        self._in_flight += self.unmarked
        self.unmarked = 0
        self._queue.flush()
        while self._in_flight > self._window and len(self._marks) > 1:
            oldest, work = self._marks.popleft()
            self._in_flight -= work
            try:
                oldest.wait()
            except cl.Error as error:
                raise lost_work(error) from error
