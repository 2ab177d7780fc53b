"""The registry of NumPy functions that have a device version, and the one way to call them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from .cl.context import Context, is_current
from .errors import Unsupported
from .options import current_options, options

F = TypeVar("F", bound=Callable[..., Any])

# Keys are NumPy functions, generalised ufuncs, ufunc methods (np.ufunc.at), and operator.getitem and
# operator.setitem for advanced indexing.
IMPLEMENTATIONS: dict[Any, Callable[..., Any]] = {}
HOST = "host"  # the key of the host fallback, which takes (function, args, kwargs, reason)
_never_on_host: set[Any] = set()


def implements(*functions: Any, fallback: bool = True) -> Callable[[F], F]:
    """Register a routine with NumPy's signature.

    It runs in its operands' context, with saturation and activation off. Its array arguments may be
    any array-likes. It raises Unsupported, before changing anything, to hand the call to the host;
    with `fallback=False` the user gets that error instead.
    """

    def register(routine: F) -> F:
        IMPLEMENTATIONS.update(dict.fromkeys(functions, routine))
        _never_on_host.update(() if fallback else functions)
        return routine

    return register


def run(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], context: Context | None = None) -> Any:
    if not current_options().plain:
        with options(saturate=False, activation=None):
            return run(function, args, kwargs, context)
    if context is not None and not is_current(context):
        with context:
            return run(function, args, kwargs)
    reason = "it has no device version"
    if function in IMPLEMENTATIONS:
        try:
            return IMPLEMENTATIONS[function](*args, **kwargs)
        except Unsupported as error:
            if function in _never_on_host:
                raise
            reason = str(error)
    return IMPLEMENTATIONS[HOST](function, args, kwargs, reason)
