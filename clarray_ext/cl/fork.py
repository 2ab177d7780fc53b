"""OpenCL does not survive fork: a child that touches it hangs. Make that an error instead."""

import ctypes
import os
from typing import Any, NoReturn
from weakref import WeakSet

from ..base.errors import DeviceError

contexts: WeakSet[Any] = WeakSet()
_first_user: list[int] = []


def note_runtime_use() -> None:
    """Raise if a parent process started the runtime."""
    if not _first_user:
        _first_user.append(os.getpid())
    if _first_user[0] != os.getpid():
        _refuse()


def _refuse() -> NoReturn:
    raise DeviceError(
        "OpenCL cannot be used in a process forked after its first use. "
        "Start workers with the 'spawn' method: multiprocessing.get_context('spawn')."
    )


class _Dead:
    """Stands in for a context's lock and its pending values. Every use of the context meets one of them."""

    def __enter__(self) -> NoReturn:
        _refuse()

    def __exit__(self, *exception: object) -> None:
        pass

    def append(self, item: object) -> NoReturn:
        _refuse()

    __getitem__ = append


def _disable_contexts() -> None:
    for context in list(contexts):
        # Releasing inherited handles would call into the dead driver, so leak them.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((context, context.young)))
        context.lock = context.young = _Dead()
    contexts.clear()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_disable_contexts)
