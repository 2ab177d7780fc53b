"""What a function can reach besides its arguments: its globals, its closure, and what those contain.

A tape depends on all of that, so it is only good while they stay the same objects.
"""

import sys
from collections.abc import Callable, MutableMapping, Sequence
from functools import partial
from itertools import chain
from operator import call, is_
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..graph.storage import View
from .nesting import take_apart

_ABSENT = object()
_LIBRARIES = {*sys.stdlib_module_names, "numpy", __name__.partition(".")[0]}


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _ABSENT


def _names_in(code: CodeType) -> set[str]:
    """Strings count too, for `getattr`."""
    names = {*code.co_names, *(constant for constant in code.co_consts if type(constant) is str)}
    return names.union(*(_names_in(inner) for inner in code.co_consts if type(inner) is CodeType))


def _put_back(container: Any, items: Any) -> None:
    container.clear()
    (container.extend if isinstance(container, list) else container.update)(items)


def _rebind(scope: MutableMapping[str, Any], name: str, value: Any) -> None:
    scope.pop(name, None) if value is _ABSENT else scope.update({name: value})


class Surroundings:
    """A snapshot. Of an object or a module it has only the attributes that some reachable code names."""

    def __init__(self, roots: Sequence[Any], function: Any) -> None:
        self._names: set[str] = set()
        while True:
            count = len(self._names)
            self.arrays: list[View] = []
            self._host_arrays: list[tuple[np.ndarray, bytes]] = []
            self._variables: list[
                tuple[Callable[[], Any], Callable[[Any], None], Any]
            ] = []  # get, set, value
            self._containers: dict[int, tuple[Any, Any]] = {}  # each with a copy
            self._seen: set[int] = set()
            self._function, self._queue = function, [function, *roots]
            for value in self._queue:
                if id(value) not in self._seen:  # the queue keeps each alive, so no id comes twice
                    self._seen.add(id(value))
                    self._visit(value)
            if len(self._names) == count:
                break
        del self._function, self._seen, self._queue

    def _watch(self, get: Callable[[], Any], put: Callable[[Any], None]) -> None:
        self._variables.append((get, put, get()))
        self._queue.append(get())

    def _watch_names(self, scope: MutableMapping[str, Any], names: Any) -> None:
        for name in sorted(names):
            if name in scope:
                self._watch(partial(scope.get, name, _ABSENT), partial(_rebind, scope, name))

    def _visit(self, value: Any) -> None:
        if isinstance(value, View):
            self.arrays.append(value)
            self._watch(partial(getattr, value, "_layout"), partial(setattr, value, "_layout"))
        elif isinstance(value, np.ndarray):
            self._host_arrays += [(value, value.tobytes())] * (not value.dtype.hasobject)
        elif isinstance(value, list | dict | set):
            self._containers[id(value)] = value, value.copy()
            self._queue += value.values() if isinstance(value, dict) else value
        elif parts := take_apart(value):
            self._queue += parts.items
        elif isinstance(value, MethodType):
            self._queue += value.__func__, value.__self__
        elif isinstance(value, partial):
            self._queue += value.func, value.args, value.keywords
        elif isinstance(value, property):
            self._queue.append(value.fget)
        elif isinstance(value, FunctionType):
            if value is self._function or not _is_library(value.__globals__.get("__name__")):
                self._visit_function(value)
            self._queue.append(getattr(value, "__wrapped__", None))
        elif "__wrapped__" in getattr(value, "__dict__", ()):  # under `cx.jit` or `functools.cache`, say
            self._queue.append(value.__wrapped__)
        elif isinstance(value, ModuleType):
            self._watch_names(vars(value), () if _is_library(value.__name__) else self._names)
        elif isinstance(value, type):
            self._visit_class(value)
        elif not _is_library(type(value).__module__) or type(value).__name__ == "SimpleNamespace":
            self._queue.append(type(value))
            for name in sorted(self._names):
                is_slot = any(name in getattr(kind, "__slots__", ()) for kind in type(value).__mro__)
                if is_slot or name in getattr(value, "__dict__", ()):
                    self._watch(
                        partial(getattr, value, name, _ABSENT), partial(object.__setattr__, value, name)
                    )

    def _visit_function(self, function: FunctionType) -> None:
        names = _names_in(function.__code__)
        self._names |= names
        self._watch_names(function.__globals__, names)
        for cell in function.__closure__ or ():
            self._watch(partial(_contents, cell), partial(setattr, cell, "cell_contents"))
        self._queue += function.__defaults__, function.__kwdefaults__

    def _visit_class(self, kind: type) -> None:
        for owner in kind.__mro__:
            for name in () if _is_library(owner.__module__) else vars(owner):
                if name in self._names or name in ("__call__", "__getitem__", "__iter__"):
                    self._watch(partial(vars(owner).get, name, _ABSENT), partial(setattr, owner, name))

    def restore(self) -> None:
        """Undo what has been changed since the snapshot."""
        for get, put, value in self._variables:
            if get() is not value:
                put(value)
        for container, items in self._containers.values():
            if not _holds(container, items):
                _put_back(container, items)
        for array, data in self._host_arrays:
            if array.tobytes() != data:
                array[...] = np.frombuffer(data, array.dtype).reshape(array.shape)

    def guard(self, before: "Surroundings") -> Callable[[], bool]:
        """A quick test that nothing has changed. It leaves out containers that changed since `before`.

        The function itself changed those, as it might a log, and a tape does not.
        """
        own = {key for key, (container, items) in before._containers.items() if not _holds(container, items)}
        views: list[Any] = []
        for key, (container, _) in self._containers.items():
            if key not in own:
                views += (container, container.values()) if isinstance(container, dict) else (container,)
        getters, host_arrays = [get for get, _, _ in self._variables], self._host_arrays

        lengths, expected = [*map(len, views)], [*map(call, getters), *chain.from_iterable(views)]

        def is_unchanged() -> bool:
            return (
                [*map(len, views)] == lengths
                and all(map(is_, chain(map(call, getters), *views), expected))
                and (not host_arrays or all(array.tobytes() == data for array, data in host_arrays))
            )

        return is_unchanged


def _holds(container: Any, items: Any) -> bool:
    both = [(*c, *c.values()) if isinstance(c, dict) else (*c,) for c in (container, items)]
    return len(both[0]) == len(both[1]) and all(map(is_, *both))
