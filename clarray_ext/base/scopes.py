"""`with` blocks that a KeyboardInterrupt cannot leave open."""

from contextvars import ContextVar
from functools import partial
from operator import attrgetter
from typing import Any


def exit_method(innermost: ContextVar[Any]) -> Any:
    """An `__exit__` that sets a variable to its value's `outer`.

    Python handles a signal on entering any function written in Python, before that function can protect
    itself. So this is put together from built-ins: `str.format` ignores the exception's details, reads
    `leave`, which takes one step of `steps`, and returns an empty string, which lets an exception pass.
    """
    steps = map(innermost.set, map(attrgetter("outer"), iter(innermost.get, ...)))
    trigger = type("Trigger", (), {"leave": property(partial(next, steps))})()
    return staticmethod(partial("{.leave.var.name:.0}".format, trigger))


def enter(innermost: ContextVar[Any], value: Any) -> None:
    """The work of an `__enter__`, which must make no further call. If interrupted, it is undone."""
    try:
        innermost.set(value)
    except BaseException:
        innermost.set(value.outer)
        raise
