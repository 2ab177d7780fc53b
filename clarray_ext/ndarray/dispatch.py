"""The registry of NumPy functions that have a device version, and the one way to call them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, wraps
from typing import Any, TypeVar, cast

from ..base.errors import Unsupported
from ..base.options import checks_floats, current_errstate, current_options, options
from ..capture import routines
from ..cl.context import Context, existing_context
from ..ufuncs.operands import context_of
from . import float_errors

F = TypeVar("F", bound=Callable[..., Any])

# Keys are NumPy functions, generalised ufuncs, ufunc methods (np.ufunc.at), and operator.getitem and
# operator.setitem for advanced indexing.
IMPLEMENTATIONS: dict[Any, Callable[..., Any]] = {}
HOST = "host"  # the key of the host fallback, which takes (function, args, kwargs, reason)
SELECT, ASSIGN_SELECTED = "select", "assign selected"  # `a[mask]`: see routines/masked.py
_never_on_host: set[Any] = set()
_repeatable: set[Any] = set()


def implements(*functions: Any, fallback: bool = True, repeatable: bool = True) -> Callable[[F], F]:
    """Register a routine with NumPy's signature.

    It runs in its operands' context, with saturation and activation off. Its array arguments may be
    any array-likes. It raises Unsupported, before changing anything, to hand the call to the host;
    with `fallback=False` the user gets that error instead. A call that comes again is replayed (see
    capture/routines.py), so a routine that depends on more than its arguments needs `repeatable=False`.
    """

    def register(routine: F) -> F:
        IMPLEMENTATIONS.update(dict.fromkeys(functions, routine))
        _never_on_host.update(() if fallback else functions)
        _repeatable.update(functions if repeatable else ())
        return routine

    return register


def run(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], context: Context | None = None) -> Any:
    if function not in _repeatable or (context := context or existing_context()) is None:
        return _run(function, args, kwargs, context)
    if current_options().direct_under is not current_errstate() and checks_floats():
        return float_errors.checked(partial(run, function, args, kwargs, context), function, args, kwargs)
    return routines.call(_run, function, args, kwargs, context)


def replayed(function: F) -> F:
    """Replay calls that come again, for what is no routine, or is a step of one that reads values."""

    @wraps(function)
    def step(*args: Any, **kwargs: Any) -> Any:
        return routines.call(_take_step, function, args, kwargs, context_of(args))

    return cast(F, step)


def _take_step(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], context: Context) -> Any:
    with context:
        return function(*args, **kwargs)


def _run(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], context: Context | None) -> Any:
    if not current_options().plain:
        with options(saturate=False, activation=None):
            return _run(function, args, kwargs, context)
    if context is not None and context is not existing_context():
        with context:
            return _run(function, args, kwargs, None)
    reason = "it has no device version"
    if function in IMPLEMENTATIONS:
        try:
            return IMPLEMENTATIONS[function](*args, **kwargs)
        except Unsupported as error:
            if function in _never_on_host:
                raise
            reason = str(error)
    return IMPLEMENTATIONS[HOST](function, args, kwargs, reason)
