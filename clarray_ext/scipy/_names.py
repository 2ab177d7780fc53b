"""What the submodules share: SciPy's own function stands in wherever ours cannot run."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar, cast

from ..ndarray import dispatch
from ..ufuncs.operands import context_of

F = TypeVar("F", bound=Callable[..., Any])


def from_scipy(module: str, name: str) -> Any:
    try:
        return getattr(import_module(f"scipy.{module}"), name)
    except ImportError as error:
        raise ImportError(
            f"this call of cx.scipy.{module}.{name} runs on the host, and needs SciPy"
        ) from error


def _dispatched(module: str, name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """What the host fallback calls, which is also the routine's key; and what users call."""

    def on_host(*args: Any, **kwargs: Any) -> Any:
        return from_scipy(module, name)(*args, **kwargs)

    def call(*args: Any, **kwargs: Any) -> Any:
        return dispatch.run(on_host, args, kwargs, context_of((*args, *kwargs.values())))

    on_host.__name__ = on_host.__qualname__ = name
    on_host.__module__ = f"scipy.{module}"
    return on_host, call


def routine(module: str, repeatable: bool = True) -> Callable[[F], F]:
    """Make a function the device version of SciPy's of the same name. See `dispatch.implements`."""

    def register(function: F) -> F:
        key, call = _dispatched(module, function.__name__)
        dispatch.implements(key, repeatable=repeatable)(function)
        return cast(F, wraps(function)(call))

    return register


def host_name(module: str, name: str) -> Any:
    """For a submodule's `__getattr__`: a name of SciPy's that has no device version."""
    if name.startswith("_"):
        raise AttributeError(f"module 'clarray_ext.scipy.{module}' has no attribute {name!r}")
    try:
        value = from_scipy(module, name)
    except ImportError as error:
        raise AttributeError(str(error)) from error
    if not callable(value) or isinstance(value, type | ModuleType):
        return value
    return wraps(value, updated=())(_dispatched(module, name)[1])
