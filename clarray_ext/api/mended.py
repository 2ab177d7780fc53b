"""NumPy's functions that are not dispatched, and that go wrong silently on an array that is no ndarray."""

import re
import sys
from collections.abc import Callable
from functools import cache, wraps
from types import ModuleType
from typing import Any

import numpy as np

from ..array import CLArray

_MODULES = re.compile(r"numpy\.(ma|polynomial|polynomial\.[a-z_]+)")
_EVALUATORS = re.compile(r"(poly|cheb|leg|lag|herm|herme)(val|valfromroots|grid\dd)")


class _Module(ModuleType):
    """One of NumPy's modules, with its functions mended."""

    def __init__(self, original: ModuleType) -> None:
        super().__init__(original.__name__, original.__doc__)
        self._original = original

    def __getattr__(self, name: str) -> Any:
        return mended(name, getattr(self._original, name))

    def __dir__(self) -> list[str]:
        return dir(self._original)


_module = cache(_Module)


def mended(name: str, value: Any) -> Any:
    """What to offer for a name of NumPy's that has no device version."""
    if isinstance(value, ModuleType):
        return _module(value) if _MODULES.fullmatch(value.__name__) else value
    if value is np.bmat:
        return _bmat
    if name == "filled":  # it would give a copy that takes writes
        return _given_ndarrays(value)
    return _evaluator(value) if _EVALUATORS.fullmatch(name) else value


@wraps(np.bmat)
def _bmat(obj: Any, ldict: Any = None, gdict: Any = None) -> Any:
    """NumPy's returns None for another kind of array. It looks a string's names up in its caller's frame."""
    if isinstance(obj, str) and gdict is None:
        caller = sys._getframe(1)
        ldict, gdict = caller.f_locals, caller.f_globals
    return _given_ndarrays(np.bmat)(obj, ldict, gdict)


@cache
def _given_ndarrays(function: Callable[..., Any]) -> Callable[..., Any]:
    def converted(value: Any) -> Any:
        return np.asarray(value) if isinstance(value, CLArray) else value

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*map(converted, args), **{name: converted(value) for name, value in kwargs.items()})

    return call


@cache
def _evaluator(function: Callable[..., Any]) -> Callable[..., Any]:
    """NumPy pairs every series with every point only for an ndarray. One series can stay on the device."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        has_several = any(np.ndim(value) > 1 for value in (*args[1:], *kwargs.values()))
        return (_given_ndarrays(function) if has_several else function)(*args, **kwargs)

    return call
