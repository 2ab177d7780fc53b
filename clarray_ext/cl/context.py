"""A device with its queue, memory pool and program cache."""

import atexit
import os
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from threading import RLock
from typing import Any, NamedTuple, NoReturn, Self
from weakref import ReferenceType, ref

import numpy as np
import pyopencl as cl

from ..base.scopes import enter, exit_method
from ..base.variants import Variants
from . import discovery, events, failures, fork
from .device import Device
from .memory import Buffer, Pool
from .programs import ProgramCache
from .queue import KernelQueue
from .transfer import Transfers

BOARD_WORDS, TICKETS = 1 << 18, 1024


class _Entered(NamedTuple):
    context: "Context"
    outer: "_Entered | None"


_entered: ContextVar[_Entered | None] = ContextVar("clarray_ext.contexts", default=None)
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
        self.kernels = KernelQueue(self.queue, self.device, self.pool, self.programs)
        self.kernels.may_wait = queue is None
        self._transfers = Transfers(self.queue, self.device, self.kernels.throttle, self.pool)
        # Where a kernel's work-groups meet. It starts with TICKETS counters, which are left at zero.
        self.board = cl.Buffer(
            self.handle, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(BOARD_WORDS, np.uint32)
        )
        self.lock: Any = RLock()  # held around writing and launching
        self.plans, self.routines = Variants(), Variants()
        self.is_rehearsal = self.defers_producers = self.is_lasting = False
        self._start_graph()
        fork.contexts.add(self)

    def _start_graph(self) -> None:
        """The state that graph/ keeps for each context: see its liveness.py."""
        self.young: list[Any] = []  # pending values that arrays have got since the last launch
        self.named: dict[Any, None] = {}  # older ones that arrays still hold, oldest first
        self.released: list[Any] = []  # older values that arrays have let go of
        self.tables: dict[Any, Any] = {}  # constants that kernels read, such as twiddles, oldest first
        self.patience = 0  # work to record before looking for dropped results
        self.young_to_scan = 0  # the length of `young` at which all of it is looked through
        self.reductions: list[ReferenceType[Any]] = []  # the latest, after those that can share its pass

    def __enter__(self) -> Self:
        enter(_entered, _Entered(self, _entered.get()))
        return self

    __exit__ = exit_method(_entered)

    def __repr__(self) -> str:
        return f"<Context on {self.device}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Context cannot be pickled: it belongs to one process")

    def allocate(self, nbytes: int) -> Buffer:
        try:
            return self.pool.allocate(nbytes)
        except MemoryError:
            if not self.kernels.waiting:
                raise
        self.kernels.flush()  # which lets go of their arguments
        return self.pool.allocate(nbytes)

    def check_fits(self, nbytes: int) -> None:
        """Refuse, at the call, a deferred array that could never be allocated."""
        if nbytes > min(self.pool.limit, self.device.max_allocation):
            raise self.pool.exhausted(nbytes)

    def free_memory(self) -> None:
        """Hand idle device memory and pinned host memory back to the driver."""
        with self.lock:
            self.kernels.flush()
            self.routines, self.tables = Variants(), {}
            self.pool.release_idle()
            self._transfers.release_idle()

    def flush(self) -> None:
        """Hand the driver the tiny kernels that wait for others."""
        with self.lock:
            self.kernels.flush()

    def share_queue(self) -> None:
        """Foreign code will use the queue, so from now on every kernel goes there at once."""
        self.kernels.flush()
        self.kernels.may_wait = False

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
            self.kernels.flush()
            host = self._transfers.download(buffer, offset, nbytes)
        events.report("download", "download", start, nbytes)
        return host

    def check(self, buffer: Buffer, nbytes: int, judge: Callable[[np.ndarray], None]) -> None:
        """Show a buffer's bytes to `judge`, whose only effect is to raise if they are wrong."""
        judge(self.download(buffer, 0, nbytes))

    def finish(self) -> None:
        """Block until everything that was launched has run."""
        self.flush()
        try:
            self.queue.finish()
        except cl.Error as error:
            raise failures.lost_work(error) from error


def existing_context() -> Context | None:
    """The current context, unless that is the default one and has yet to be made."""
    entered = _entered.get()
    return entered.context if entered else _shared.get(None)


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
    return entered.context if entered and entered.context.device == chosen else _shared_context(chosen)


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
