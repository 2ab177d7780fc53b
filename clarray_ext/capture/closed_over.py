"""Lets a function that is being captured use device arrays that are not its arguments.

Every use of an array goes through `Storage.node`. While any such capture is under way, that slot is a
property, which gives the capturing thread a placeholder for each real array that it meets, and other threads
the real value. So ordinary calls pay nothing for this.
"""

from collections.abc import Callable
from contextvars import ContextVar
from threading import RLock
from typing import Any

from ..graph.node import Node
from ..graph.storage import Storage
from .tape import Capture

_SLOT: Any = vars(Storage)["node"]
_adopting: ContextVar[tuple[Capture, dict[Storage, Storage]] | None] = ContextVar("adopting", default=None)
_lock = RLock()
_captures: set[Capture] = set()


def _stand_in(storage: Storage) -> Storage:
    adopting = _adopting.get()
    try:
        node = _SLOT.__get__(storage)
    except AttributeError:  # it is being made
        return storage
    if adopting is None or node.context is not adopting[0].context:
        return storage
    capture, stand_ins = adopting
    if storage not in stand_ins:
        stand_ins[storage] = capture.add_input(capture.trace.constant(storage), node.layout, node)
        capture.inputs[-1].real = storage
    return stand_ins[storage]


def _get_node(storage: Storage) -> Node:
    return _SLOT.__get__(_stand_in(storage))


def _set_node(storage: Storage, node: Node) -> None:
    _SLOT.__set__(_stand_in(storage), node)


def adopting_arrays(capture: Capture, work: Callable[[], Any]) -> Any:
    """`work()`, during which the real arrays of the capture's context become its inputs."""

    def adopt() -> Any:
        _adopting.set((capture, {}))
        return work()

    captures = _captures
    try:
        with _lock:
            captures.add(capture)
            Storage.node = property(_get_node, _set_node)  # type: ignore[assignment, misc]
        return capture.call(adopt)
    finally:
        with _lock:
            captures -= {capture}  # an operator, since an interrupt could follow a call
            if not captures:
                Storage.node = _SLOT  # type: ignore[misc]
