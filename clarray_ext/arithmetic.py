"""`cx.add` and its kin: ufuncs that run on the device whatever they are given, and take our options."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .array import CLArray, asarray
from .base.dtypes import FLOAT16
from .base.options import Activation, options
from .ndarray import dispatch
from .ndarray.operators import is_foreign
from .quant import QuantizedArray
from .quant.protocols import on_real_values
from .routines.masked import Selected
from .routines.results import deliver
from .ufuncs.activation import activate, clamp_bounds
from .ufuncs.call import SCALAR_TYPES
from .ufuncs.row import Row
from .ufuncs.table import PRELU, ROWS, SQUARED_DIFFERENCE, TRUNC_DIVIDE

_ORDINARY = {CLArray, *SCALAR_TYPES}
_KEYWORDS = frozenset(("out", "where", "dtype", "casting", "order", "subok", "signature"))


class Ufunc:
    """A ufunc with NumPy's signature. Those for arithmetic also take the options of their row."""

    def __init__(self, row: Row) -> None:
        self.row = row
        self.__name__ = row.name
        self._numpy = row.ufunc if row.name == row.ufunc.__name__ else None

    def __repr__(self) -> str:
        return f"<clarray_ext ufunc {self.__name__!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _ufunc_named, (self.__name__,)

    def __getattr__(self, name: str) -> Any:
        if name in ("reduce", "accumulate", "reduceat", "outer", "at") and self._numpy:
            return partial(self._call_method, name)
        if name in ("nin", "nout", "nargs", "ntypes", "types", "signature", "resolve_dtypes", "identity"):
            return getattr(self.row.ufunc, name)
        raise AttributeError(f"{self!r} has no attribute {name!r}")

    def _call_method(self, name: str, first: Any, *args: Any, **kwargs: Any) -> Any:
        on_device = first if name == "at" or is_foreign(first) else asarray(first)
        return getattr(self._numpy, name)(on_device, *args, **kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        row, nin = self.row, self.row.ufunc.nin
        if not kwargs and len(args) == nin and type(args[0]) in _ORDINARY and type(args[-1]) in _ORDINARY:
            return CLArray._call_row(row, args, kwargs)
        if kwargs and (given := kwargs.keys() & row.option_names):
            with options(**{name: kwargs.pop(name) for name in given}):
                return self(*args, **kwargs)
        if kwargs and kwargs.get("out") is ...:  # asks for arrays even where the results have no axes
            result = self(*args, **{**kwargs, "out": None})
            return tuple(part[...] for part in result) if isinstance(result, tuple) else result[...]
        if kwargs or len(args) != nin:
            args, kwargs = args[:nin], self._checked_keywords(args, kwargs)
        for value in (*args, *kwargs.get("out", ())):
            if type(value) is not CLArray and (
                is_foreign(value) or (type(value) is Selected and self._numpy)
            ):
                if self._numpy:
                    return self._numpy(*args, **kwargs)
                result = value.__array_ufunc__(self, "__call__", *args, **kwargs)
                if result is NotImplemented:
                    raise TypeError(
                        f"{self.__name__} does not support operands of type {type(value).__name__}"
                    )
                return result
        return CLArray._call_row(row, args, kwargs)

    def _checked_keywords(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The keywords as `__array_ufunc__` gets them, with any outputs as a tuple."""
        name, ufunc = self.__name__, self.row.ufunc
        if not ufunc.nin <= len(args) <= ufunc.nargs:
            raise TypeError(
                f"{name}() takes from {ufunc.nin} to {ufunc.nargs} positional arguments, not {len(args)}"
            )
        for keyword in kwargs.keys() - _KEYWORDS:
            raise TypeError(f"{name}() got an unexpected keyword argument {keyword!r}")
        if len(args) > ufunc.nin and "out" in kwargs:
            raise TypeError("cannot specify 'out' as both a positional and keyword argument")
        out = kwargs.pop("out", None)
        if out is None:
            out = (*args[ufunc.nin :], *[None] * (ufunc.nargs - len(args)))
        out = out if isinstance(out, tuple) else (out,)
        if len(out) != ufunc.nout:
            raise ValueError("The 'out' tuple must have exactly one entry per ufunc output")
        return {**kwargs, "out": out} if any(target is not None for target in out) else kwargs


class _Tanh(Ufunc):
    """NumPy's tanh, and with `a` or `b` the activation `a * tanh(b * x)`."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        scaled = "a" in kwargs or "b" in kwargs
        return (activation_function("tanh") if scaled else super().__call__)(*args, **kwargs)


def activation_function(name: str) -> Callable[..., Any]:
    def function(x: Any, a: float | None = None, b: float | None = None, *, out: Any = None) -> Any:
        activation = Activation(name, a, b)
        if isinstance(x, QuantizedArray) or isinstance(out, QuantizedArray):
            return on_real_values(function, (x, a, b), {"out": out})
        return dispatch.run(activation_function, (x, activation, out), {}, getattr(x, "context", None))

    function.__name__ = function.__qualname__ = name
    function.__module__ = __package__
    function.__doc__ = f"The {name} activation. Those that do more than clamp turn integers into floats."
    return function


@dispatch.implements(activation_function, fallback=False)
def _activate(x: Any, activation: Activation, out: Any) -> Any:
    x = asarray(x)
    if x.dtype.kind in "biu" and clamp_bounds(activation) is None:
        x = x.astype(np.result_type(x.dtype, FLOAT16))
    return deliver(activate(x._value(), activation), out)


UFUNCS = {
    row.name: (_Tanh if row.ufunc is np.tanh else Ufunc)(row)
    for row in (*ROWS.values(), TRUNC_DIVIDE, SQUARED_DIFFERENCE, PRELU)
}


def _ufunc_named(name: str) -> Ufunc:
    return UFUNCS[name]
