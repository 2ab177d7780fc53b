"""`cx.jit`: run a function's Python once for each signature, and from then on only its kernels."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial, update_wrapper
from types import MethodType
from typing import Any

import numpy as np

from ..base.options import checks_floats, current_errstate, current_options
from ..base.tracing import Trace
from ..base.variants import Inputs, remember
from ..capture.closed_over import adopting_arrays
from ..capture.nesting import take_apart
from ..capture.rehearsal import NotRepeatable
from ..capture.signature import NUMBERS, PLAIN, Arguments
from ..capture.surroundings import Surroundings
from ..capture.tape import Capture, Tape
from ..cl.context import Context, current_context, existing_context
from ..graph.storage import View

MAX_TAPES = 32
FREE_CAPTURES = 8  # later ones are earned, by replays or by a signature that keeps coming
REPLAYS_PER_CAPTURE = 8
SIGHTINGS_TO_CAPTURE = (2, 64, 4096)


class _Arguments(Arguments):
    """Shapes select a tape. Floats, dynamic integers and where a view starts are its run-time values."""

    def __init__(self, capture: Capture) -> None:
        super().__init__(capture, Inputs(capture.trace, None))
        self.is_dynamic = False
        self._containers: list[tuple[str, Any, list[Any], Hashable]] = []

    def take_leaf(self, name: str, value: Any) -> Any:
        trace = self.trace
        if type(value) in NUMBERS and (self.is_dynamic or isinstance(value, float | np.floating)):
            return trace.number(name, value)
        if type(value) in NUMBERS or type(value) in PLAIN:
            return super().take_leaf(name, value)
        if isinstance(value, np.ndarray | np.generic | complex | bytes | range):
            trace.require(f"{trace.constant(_contents)}({name}) == {trace.constant(_contents(value))}")
        else:
            trace.require(f"{name} is {trace.constant(value)}")
        return value

    def take_offset(self, expression: str, array: View) -> Any:
        if array._layout.nbytes == array._storage.node.layout.nbytes:
            return super().take_offset(expression, array)
        return self.trace.number(expression, array._offset)

    def note_container(self, name: str, taken: Any) -> None:
        if parts := take_apart(taken):
            self.capture.name(taken, name)
            self._containers.append((name, taken, [*parts.items], parts.outline))

    def updates(self) -> list[tuple[str, Any]]:
        """What repeats the function's changes to the lists and dicts among its arguments."""
        updates = []
        for name, container, items, outline in self._containers:
            now: Any = take_apart(container)
            if now.outline == outline and [*map(id, now.items)] == [*map(id, items)]:
                continue
            if type(container) not in (list, dict):
                raise NotRepeatable
            refill = (
                f"{name}[:] = {{}}" if type(container) is list else f"{name}.clear(); {name}.update({{}})"
            )
            updates.append((refill, container.copy()))
        return updates


def _contents(value: Any) -> Hashable:
    host = isinstance(value, np.ndarray | np.generic)
    return (value.dtype, value.shape, value.strides, value.tobytes()) if host else repr(value)


def _signature(value: Any) -> Any:
    """Roughly what selects a tape."""
    if isinstance(value, View):
        return value._layout
    if parts := take_apart(value):
        return tuple(map(_signature, parts.items))
    return value if type(value) in (int, bool, str) else type(value)


class Jitted:
    """A function under `cx.jit`. Threads may share it."""

    def __init__(self, function: Callable[..., Any], dynamic: Iterable[str]) -> None:
        if not callable(function):
            raise TypeError(f"jit takes a function, not {type(function).__name__}")
        update_wrapper(self, function)
        self._function, self._dynamic = function, _dynamic_places(function, dynamic)
        self._tapes: tuple[Tape, ...] = ()  # the most recently captured first
        self._credit = FREE_CAPTURES * REPLAYS_PER_CAPTURE
        self._sightings: dict[Hashable, int] = {}

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str:
        return self.__qualname__  # type: ignore[attr-defined]

    def __repr__(self) -> str:
        return f"cx.jit({self._function!r})"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        options, current = current_options(), existing_context()
        if options.direct_under is not current_errstate() and checks_floats():
            return self._function(*args, **kwargs)  # each operation has to be checked
        if current and current.is_rehearsal:
            return self._function(*args, **kwargs)  # it becomes part of the capture that is under way
        for tape in self._tapes:
            if outcome := tape(current, options, args, kwargs):
                self._credit += self._credit < FREE_CAPTURES * REPLAYS_PER_CAPTURE
                return outcome[0]
            if outcome is not None:  # its surroundings have changed, so it would only keep old arrays alive
                self._tapes = tuple(other for other in self._tapes if other is not tape)
        if self._may_capture(args, kwargs) and (outcome := self._capture_and_run(args, kwargs)):
            return outcome[0]
        return self._function(*args, **kwargs)

    def _may_capture(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
        """A capture costs several plain calls, so a signature that keeps changing gets few."""
        if self._credit >= REPLAYS_PER_CAPTURE:
            self._credit -= REPLAYS_PER_CAPTURE
            return True
        places = (*enumerate(args), *kwargs.items())
        key = tuple(_signature(value) for place, value in places if place not in self._dynamic)
        remember(self._sightings, key, self._sightings.get(key, 0) + 1, MAX_TAPES)
        return self._sightings[key] in SIGHTINGS_TO_CAPTURE

    def _capture_and_run(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """None if the function does what a tape cannot. What its Python changed is then undone."""
        given = _leaves((args, kwargs))
        objects = [value for value in given if not isinstance(value, View)]
        before, outcome = Surroundings(objects, self._function), None
        arrays = [value for value in given if isinstance(value, View)] + before.arrays
        context = arrays[0]._storage.node.context if arrays else current_context()
        try:
            if before.has_host_stream or any(array._storage.node.context is not context for array in arrays):
                raise NotRepeatable
            tape = Trace().while_open(self._capture, context, before, objects, args, kwargs)
            if outcome := tape(existing_context(), current_options(), args, kwargs):
                self._tapes = (tape, *self._tapes[: MAX_TAPES - 1])
        except NotRepeatable:
            pass
        finally:
            if not outcome:
                before.restore()
        return outcome

    def _capture(
        self,
        trace: Trace,
        context: Context,
        before: Surroundings,
        objects: list[Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> Tape:
        capture = Capture(context, trace, is_lasting=True, may_draw=True)
        trace.require(f"options is {trace.constant(current_options())}")
        trace.require(f"current is {trace.constant(existing_context())}")
        trace.require(f"len(args) == {len(args)} and (*kwargs,) == {trace.constant((*kwargs,))}")
        arguments, taken = _Arguments(capture), {}
        for place, value in (*enumerate(args), *kwargs.items()):
            arguments.is_dynamic = place in self._dynamic
            source = "args" if type(place) is int else "kwargs"
            taken[place] = arguments.take(f"{source}[{trace.text(place)}]", value)
        keywords = {name: taken.pop(name) for name in kwargs}

        def rehearse() -> Any:
            returned = self._function(*taken.values(), **keywords)
            for array in capture.arrays_in([returned, arguments.updates()]):
                array._storage.node  # noqa: B018, so that one from outside becomes an input
            return returned

        for array in before.arrays:
            capture.name(array, trace.constant(array))
        returned = adopting_arrays(capture, rehearse)
        if before.has_fed_back() or capture.rehearsal.skipped_float_checks:
            raise NotRepeatable
        after = Surroundings(objects, self._function)
        if [*map(id, after.arrays)] != [*map(id, before.arrays)]:
            raise NotRepeatable  # it has put arrays in places that only its Python knows of
        trace.require(f"{trace.constant(after.guard(before))}()", otherwise=False)
        return partial(
            capture.finish("current, options, args, kwargs", returned, arguments.updates()), context
        )


def _leaves(value: Any) -> list[Any]:
    parts = take_apart(value)
    return [value] if parts is None else [leaf for item in parts.items for leaf in _leaves(item)]


def _dynamic_places(function: Callable[..., Any], dynamic: Iterable[str]) -> set[int | str]:
    """Each name, and its position among the arguments."""
    names = {dynamic} if isinstance(dynamic, str) else set(dynamic)
    parameters = list(inspect.signature(function).parameters.values()) if names else []
    if unknown := names - {parameter.name for parameter in parameters}:
        raise ValueError(f"dynamic names {min(unknown)!r}, which is no parameter of the function")
    return names | {k for k, p in enumerate(parameters) if p.name in names and p.kind < p.VAR_POSITIONAL}


def jit(function: Callable[..., Any] | None = None, /, *, dynamic: Iterable[str] = ()) -> Any:
    """Run a function's Python once for each signature. Later calls only launch its kernels.

    Arguments and results may be nested tuples, lists and dicts. Floats are run-time values. Other values
    select a variant, except the integers that are named in `dynamic`. The function may use and change device
    arrays from outside, but cannot read any array's values. Use it as `@jit` or `@jit(dynamic=("pos",))`.
    """
    return partial(jit, dynamic=dynamic) if function is None else Jitted(function, dynamic)
