"""A context's in-order queue of kernels."""

import time
from functools import cached_property
from operator import itemgetter
from typing import Any

import pyopencl as cl

from ..base.errors import BuildError
from ..base.variants import remember
from . import events, failures
from .chain import MAX_STEPS, Chain
from .device import Device
from .memory import Pool
from .programs import Job, Kernel, ProgramCache
from .throttle import Throttle

_kernel_of = itemgetter(0)


class KernelQueue:
    """The callers hold the context's lock.

    Python handles signals only at calls and loops. So each count below changes right beside the call that
    it counts, and stays true through an interrupt.
    """

    def __init__(self, queue: Any, device: Device, pool: Pool, programs: ProgramCache) -> None:
        self._queue, self._device, self._pool, self._programs = queue, device, pool, programs
        self.throttle = Throttle(queue, device)
        self.may_wait = True
        self.waiting: list[tuple[Kernel, list[Any], Job]] = []  # see chain.py
        self.accepted = 0  # launches, whether they wait or not
        self._flushes = 0
        self._chains: dict[tuple[Kernel, ...], Chain] = {}

    def launch(self, kernel: Kernel, arguments: list[Any], job: Job) -> None:
        """Whatever is raised, `accepted` grows if and only if the kernel will run."""
        # A kernel that has yet to run might fail, and then its caller must hear of it.
        if job[3] and kernel.has_run and self.may_wait and not events.listeners:
            if len(self.waiting) >= MAX_STEPS:
                self.flush()
            self.accepted += 1
            self.waiting += ((kernel, arguments, job),)
        else:
            if self.waiting:
                self.flush()
            self._enqueue(kernel, arguments, job, 0)

    def flush(self) -> None:
        """Hand the waiting kernels to the driver."""
        waiting = self.waiting
        self._flushes += 1
        while len(waiting) > 1:
            key = tuple(map(_kernel_of, waiting))
            chain = self._chains.get(key)
            if chain is None:
                remember(self._chains, key, chain := Chain(key, self._device))
            if chain.kernel is None:
                chain.note_use(self._flushes, self._programs)
                for _ in range(chain.length or 1):
                    self._enqueue(*waiting[0], 1)
                continue
            arguments, work = [], 0
            for _, given, job in waiting[: chain.length]:
                arguments += given
                work += job[2]
            try:
                self._enqueue(chain.kernel, arguments, (job[0], 0, work, False), chain.length)
            except (BuildError, MemoryError):
                chain.give_up()
        if waiting:
            self._enqueue(*waiting[0], 1)

    def _enqueue(self, kernel: Kernel, arguments: list[Any], job: Job, waited: int) -> None:
        """It stands for the first `waited` of the waiting kernels, or else is new."""
        handle = kernel.handle or self._programs.build(kernel)
        queue, start = self._queue, 0.0
        if events.listeners:
            queue.finish()
            queue, start = self._timed_queue, time.perf_counter()
        for is_last_try in (False, True):
            event: Any = None  # True while the driver is being called
            try:
                handle.set_args(*arguments)
                event = True
                event = cl.enqueue_nd_range_kernel(queue, handle, job[0], kernel.group)
                break
            except cl.Error as error:
                event = None
                if is_last_try:
                    raise failures.refusal(
                        error, kernel, self._device, self._pool.exhausted(job[1])
                    ) from error
                self._pool.release_idle()  # some drivers commit memory only at the launch
            finally:
                if event is not None:
                    self.accepted += not waited
                    del self.waiting[:waited]
                    if start:
                        queue.finish()
        kernel.has_run = True
        if start:
            seconds = (event.profile.end - event.profile.start) * 1e-9
            events.report("kernel", kernel.label, start, job[1], seconds=seconds, source=kernel.source)
            return
        throttle = self.throttle
        throttle.unmarked += job[2] + throttle.least_work
        if throttle.unmarked >= throttle.mark_every:
            throttle.mark(event)

    @cached_property
    def _timed_queue(self) -> Any:
        # Timestamps slow every launch, so the main queue goes without.
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        return cl.CommandQueue(self._queue.context, self._device.handle, profiling)
