"""What a function can reach besides its arguments: its globals, its closure, and what those contain.

A tape depends on all of that, so it is only good while they stay the same objects.
"""

import random
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from functools import partial
from itertools import chain
from operator import call, is_
from types import BuiltinMethodType, CellType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..graph.storage import View
from .mentions import mentions
from .nesting import take_apart

_ABSENT = object()
_MUTABLE = list, dict, set, deque
_KNOWN_BY_NAME = (*_MUTABLE, tuple, np.ndarray, ModuleType)  # visited once for each name that leads to them
_LIBRARIES = {*sys.stdlib_module_names, "numpy", __name__.partition(".")[0]}


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _ABSENT


def _put_back(container: Any, items: Any) -> None:
    container.clear()
    (container.extend if isinstance(container, list | deque) else container.update)(items)


def _rebind(scope: MutableMapping[str, Any], name: str, value: Any) -> None:
    scope.pop(name, None) if value is _ABSENT else scope.update({name: value})


def _refill(array: np.ndarray, data: bytes) -> None:
    array[...] = np.frombuffer(data, array.dtype).reshape(array.shape)


def _is_host_stream(value: Any) -> bool:
    generators = np.random.Generator, np.random.RandomState, random.Random
    return value is random or value is np.random or isinstance(value, (Iterator, *generators))


def _is_class_default(kind: type, name: str) -> bool:
    """As `t = 0` in a class, which `self.t += 1` then hides."""
    return bool(kind.__dictoffset__) and not callable(getattr(kind, name, kind))


class _Variable(NamedTuple):
    name: str | None
    get: Callable[[], Any]
    put: Callable[[Any], None]
    value: Any


class Surroundings:
    """A snapshot. Of an object or a module it has only the attributes that some reachable code names."""

    def __init__(self, roots: Sequence[Any], function: Any) -> None:
        self._names: set[str] = set()
        self._consulted: set[str | None] = {None}  # None stands for a way in that has no name
        self._before_random: set[str] = set()
        while True:
            count = len(self._names), len(self._before_random)
            self.arrays: list[View] = []
            self.has_host_stream = False  # an iterator or a random generator, which cannot be put back
            self._host_arrays: list[tuple[str | None, np.ndarray, bytes]] = []
            self._variables: list[_Variable] = []
            self._containers: list[tuple[str | None, Any, Any]] = []  # each with a copy
            seen: set[Any] = set()
            self._function = function
            self._queue: list[tuple[str | None, Any]] = [(None, value) for value in (function, *roots)]
            for name, value in self._queue:  # it keeps each alive, so no id comes twice
                key = id(value), name if isinstance(value, _KNOWN_BY_NAME) else None
                if key not in seen:
                    seen.add(key)
                    self._queue += [(name, part) for part in self._visit(name, value)]
            if (len(self._names), len(self._before_random)) == count:
                break
        del self._function, self._queue

    def _watch(self, name: str | None, get: Callable[[], Any], put: Callable[[Any], None]) -> None:
        self._variables.append(_Variable(name, get, put, get()))
        self._queue.append((name, get()))

    def _watch_names(self, scope: MutableMapping[str, Any], names: Any) -> None:
        for name in sorted(names):
            if name in scope:
                self._watch(name, partial(scope.get, name, _ABSENT), partial(_rebind, scope, name))

    def _visit(self, name: str | None, value: Any) -> Iterable[Any]:
        """Returns the parts of the value that have no names of their own."""
        if isinstance(value, View):
            self.arrays.append(value)
            self._watch(None, partial(getattr, value, "_layout"), partial(setattr, value, "_layout"))
        elif isinstance(value, np.ndarray):
            self._host_arrays += [(name, value, value.tobytes())] * (not value.dtype.hasobject)
        elif isinstance(value, _MUTABLE):
            self._containers.append((name, value, value.copy()))
            return value.values() if isinstance(value, dict) else value
        elif parts := take_apart(value):
            return parts.items
        elif _is_host_stream(value) or (value is np and name in self._before_random):
            self.has_host_stream = True
        elif isinstance(value, MethodType):
            return value.__func__, value.__self__
        elif isinstance(value, BuiltinMethodType):
            return [value.__self__]
        elif isinstance(value, partial):
            return value.func, value.args, value.keywords
        elif isinstance(value, property):
            return [value.fget]
        elif isinstance(value, FunctionType):
            if value is self._function or not _is_library(value.__globals__.get("__name__")):
                self._visit_function(value)
            return [getattr(value, "__wrapped__", None)]
        elif "__wrapped__" in getattr(value, "__dict__", ()):  # under `cx.jit` or `functools.cache`, say
            return [value.__wrapped__]
        elif isinstance(value, ModuleType):
            self._watch_names(vars(value), () if _is_library(value.__name__) else self._names)
        elif isinstance(value, type):
            self._visit_class(value)
        elif not _is_library(type(value).__module__) or type(value).__name__ == "SimpleNamespace":
            self._visit_object(value)
            return [type(value)]
        return ()

    def _visit_function(self, function: FunctionType) -> None:
        names, consulted, before_random = mentions(function.__code__)
        self._names |= names
        self._consulted |= consulted
        self._before_random |= before_random
        self._watch_names(function.__globals__, names)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            self._watch(name, partial(_contents, cell), partial(setattr, cell, "cell_contents"))
        self._queue += (None, function.__defaults__), (None, function.__kwdefaults__)

    def _visit_class(self, kind: type) -> None:
        for owner in kind.__mro__:
            for name in () if _is_library(owner.__module__) else vars(owner):
                if name in self._names or name in ("__call__", "__getitem__", "__iter__"):
                    self._watch(name, partial(vars(owner).get, name, _ABSENT), partial(setattr, owner, name))

    def _visit_object(self, value: Any) -> None:
        for name in sorted(self._names):
            if any(name in getattr(kind, "__slots__", ()) for kind in type(value).__mro__):
                self._watch(
                    name, partial(getattr, value, name, _ABSENT), partial(object.__setattr__, value, name)
                )
            elif name in getattr(value, "__dict__", ()) or _is_class_default(type(value), name):
                scope = vars(value)
                self._watch(name, partial(scope.get, name, _ABSENT), partial(_rebind, scope, name))

    def _changes(self) -> list[tuple[str | None, Callable[[], None]]]:
        """What has been changed since the snapshot: its name, and what undoes that."""
        return [
            *((name, partial(put, value)) for name, get, put, value in self._variables if get() is not value),
            *(
                (name, partial(_put_back, c, items))
                for name, c, items in self._containers
                if not _holds(c, items)
            ),
            *(
                (name, partial(_refill, a, data))
                for name, a, data in self._host_arrays
                if a.tobytes() != data
            ),
        ]

    def restore(self) -> None:
        for _, undo in self._changes():
            undo()

    def has_fed_back(self) -> bool:
        """Whether the function has changed something that it consults, such as a step count."""
        return any(name in self._consulted for name, _ in self._changes())

    def guard(self, before: "Surroundings") -> Callable[[], bool]:
        """A quick test that nothing has changed. It leaves out containers that changed since `before`.

        The function itself changed those, as it might a log, and a tape does not.
        """
        own = {id(container) for _, container, items in before._containers if not _holds(container, items)}
        views: list[Any] = []
        for key, container in {id(container): container for _, container, _ in self._containers}.items():
            if key not in own:
                views += (container, container.values()) if isinstance(container, dict) else (container,)
        getters = [variable.get for variable in self._variables]
        host_arrays = [*{id(array): (array, data) for _, array, data in self._host_arrays}.values()]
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
