"""A device with its queue, memory pool and program cache."""

import atexit
import os
import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property
from itertools import starmap
from threading import RLock
from typing import Any, NoReturn, Self
from weakref import ref

import numpy as np
import pyopencl as cl

from . import discovery, events, failures, fork
from .device import Device
from .memory import Buffer, Pool
from .programs import Launch, ProgramCache
from .throttle import Throttle
from .transfer import Transfers

BOARD_WORDS, TICKETS = 1 << 18, 1024

_entered: ContextVar[tuple["Context", ...]] = ContextVar("clarray_ext.contexts", default=())
_shared: dict[Device | None, "Context"] = {}
_shared_lock = RLock()


class Context:
    """A compile context: a device, one in-order queue, a memory pool and a program cache.

    `with context:` makes it the place where new arrays go. `cache_dir` is where built programs are
    kept, for drivers without a cache of their own. `memory_limit` caps the pool, in bytes.
    `queue` is for `cx.from_pyopencl`: an in-order queue on that device, to use in place of a new one.
    """

    def __init__(
        self,
        device: Device | int | str | None = None,
        *,
        cache_dir: str | os.PathLike[str] | None = None,
        memory_limit: int | None = None,
        queue: Any = None,
    ) -> None:
        fork.note_runtime_use()
        self.device = replace(discovery.select(device), context=ref(self))
        self.handle = queue.context if queue else cl.Context([self.device.handle])
        self.queue = queue or cl.CommandQueue(self.handle)
        self.pool = Pool(self.queue, self.device, memory_limit)
        self.programs = ProgramCache(self.handle, self.device, os.fspath(cache_dir) if cache_dir else None)
        self._throttle = Throttle(self.queue, self.device)
        self._transfers = Transfers(self.queue, self.device, self._throttle, self.pool)
        # Where a kernel's work-groups meet. It starts with TICKETS counters, which are left at zero.
        self.board = cl.Buffer(
            self.handle, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(BOARD_WORDS, np.uint32)
        )
        self.lock: Any = RLock()  # held around writing and launching
        self.plans: dict[tuple[Any, ...], Any] = {}
        self.likely_plans: dict[Any, Any] = {}  # by skeleton, settings and the first root's form
        self.calls: dict[tuple[Any, ...], Any] | None = {}  # how often each has come, and then its recipe
        self._start_graph()
        fork.contexts.add(self)

    def _start_graph(self) -> None:
        self.pending: dict[Any, None] = {}  # the uncomputed values that users hold, oldest first
        self.dropped: list[Any] = []  # values that users let go of, for the next call to deal with
        self.drop = self.dropped.append

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])

    def __repr__(self) -> str:
        return f"<Context on {self.device}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Context cannot be pickled: it belongs to one process")

    def allocate(self, nbytes: int) -> Buffer:
        return self.pool.allocate(nbytes)

    def check_fits(self, nbytes: int) -> None:
        """Refuse, at the call, a deferred array that could never be allocated."""
        if nbytes > min(self.pool.limit, self.device.max_allocation):
            raise self.pool.exhausted(nbytes)

    def free_memory(self) -> None:
        """Hand idle device memory and pinned host memory back to the driver."""
        with self.lock:
            self.calls = {}
            self.pool.release_idle()
            self._transfers.release_idle()

    def launch(self, launch: Launch, arguments: Sequence[Any], receipt: list[Any] | None = None) -> None:
        """Queue a kernel. Whatever is raised, `receipt` gains an event if and only if it was queued."""
        handle = launch.kernel.handle or self.programs.build(launch.kernel)
        if events.listeners:
            self._launch_timed(launch, arguments, receipt)
            return
        try:
            if receipt is None:
                handle.set_args(*arguments)
                event = cl.enqueue_nd_range_kernel(self.queue, handle, *launch.grid)
            else:
                event = _enqueue(self.queue, launch, arguments, receipt)
        except cl.Error:
            event = self._relaunch(self.queue, launch, arguments, receipt)
        throttle = self._throttle
        throttle.unmarked += launch.work + throttle.least_work
        if throttle.unmarked >= throttle.mark_every:
            throttle.mark(event)

    def _relaunch(self, queue: Any, launch: Launch, arguments: Sequence[Any], receipt: Any) -> Any:
        self.pool.release_idle()  # some drivers commit memory only at the launch
        try:
            return _enqueue(queue, launch, arguments, receipt)
        except cl.Error as error:
            raise failures.refusal(error, launch, self.device, self.pool.exhausted(launch.nbytes)) from error

    @cached_property
    def _timed_queue(self) -> Any:
        # Timestamps slow every launch, so the main queue goes without.
        return cl.CommandQueue(self.handle, self.device.handle, cl.command_queue_properties.PROFILING_ENABLE)

    def _launch_timed(self, launch: Launch, arguments: Sequence[Any], receipt: list[Any] | None) -> None:
        self.queue.finish()
        start = time.perf_counter()
        try:
            event = _enqueue(self._timed_queue, launch, arguments, receipt)
        except cl.Error:
            event = self._relaunch(self._timed_queue, launch, arguments, receipt)
        finally:
            self._timed_queue.finish()
        kernel, seconds = launch.kernel, (event.profile.end - event.profile.start) * 1e-9
        events.report("kernel", kernel.label, start, launch.nbytes, seconds=seconds, source=kernel.source)

    def upload(self, host: np.ndarray) -> Buffer:
        """A new buffer with a copy of a C-contiguous array."""
        start = time.perf_counter()
        with self.lock:
            buffer = self.allocate(host.nbytes)
            if host.size:
                self._transfers.upload(buffer, host.reshape(-1).view(np.uint8))
        events.report("upload", "upload", start, host.nbytes)
        return buffer

    def download(self, buffer: Buffer, offset: int, nbytes: int) -> np.ndarray:
        """A host copy of some of a buffer's bytes."""
        start = time.perf_counter()
        with self.lock:
            host = self._transfers.download(buffer, offset, nbytes)
        events.report("download", "download", start, nbytes)
        return host

    def will_overwrite(self, buffer: Buffer) -> None:
        """Told before a kernel changes values that a buffer already holds. A rehearsal takes note."""

    def check(self, buffer: Buffer, nbytes: int, judge: Callable[[np.ndarray], None]) -> None:
        """Show a buffer's bytes to `judge`, whose only effect is to raise if they are wrong."""
        judge(self.download(buffer, 0, nbytes))

    def finish(self) -> None:
        """Block until everything that was launched has run."""
        with self.lock:
            queue = self.queue
        try:
            queue.finish()
        except cl.Error as error:
            raise failures.lost_work(error) from error


def _enqueue(queue: Any, launch: Launch, arguments: Sequence[Any], receipt: list[Any] | None) -> Any:
    receipt = [] if receipt is None else receipt
    launch.kernel.handle.set_args(*arguments)
    # One C-level call, so that no KeyboardInterrupt can fall between the launch and its receipt.
    receipt.extend(starmap(cl.enqueue_nd_range_kernel, ((queue, launch.kernel.handle, *launch.grid),)))
    return receipt[0]


def existing_context() -> Context | None:
    """The current context, unless that is the default one and has yet to be made."""
    entered = _entered.get()
    return entered[-1] if entered else _shared.get(None)


def current_context() -> Context:
    """The innermost entered context, or else the default one, which is made on first use."""
    return existing_context() or _shared_context(None)


def set_default_context(context: Context) -> None:
    """Choose where new arrays go in every thread that has entered no context."""
    with _shared_lock:
        _shared[None] = _shared[context.device] = context


def as_context(device: Context | Device | int | str | None) -> Context:
    """The context that a `device=` argument means."""
    if isinstance(device, Context):
        return device
    if device is None:
        return current_context()
    if isinstance(device, Device) and device.context and (own := device.context()) and own.device is device:
        return own
    chosen, entered = discovery.select(device), _entered.get()
    return entered[-1] if entered and entered[-1].device == chosen else _shared_context(chosen)


def _shared_context(device: Device | None) -> Context:
    with _shared_lock:
        if device not in _shared:
            _shared[device] = Context(device) if device else _shared_context(discovery.select())
        return _shared[device]


def all_contexts() -> list[Context]:
    return list(fork.contexts)


@atexit.register
def _finish_all() -> None:
    # Drivers crash when they are unloaded with kernels still running.
    for context in all_contexts():
        context.queue.finish()
