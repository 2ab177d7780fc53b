"""NumPy's names under `cx`, so that `import clarray_ext as np` works."""

import sys
from collections.abc import Callable
from functools import wraps
from types import ModuleType
from typing import Any

import numpy as np

from ..arithmetic import UFUNCS, activation_function
from ..array import CLArray, asarray
from ..graph.storage import SCALAR
from ..ndarray import dispatch
from ..ndarray.operators import is_foreign
from ..routines.grids import SUBSCRIPTED
from ..routines.sorting import in_reverse_order
from ..ufuncs.call import SCALAR_TYPES
from .mended import mended

_PACKAGE = __name__.partition(".")[0]
_ORDINARY = {CLArray, *SCALAR_TYPES, str, tuple, type, type(None)}  # types that handle no ufuncs of their own


def is_overridable(value: Any) -> bool:
    """Whether NumPy hands calls of this to the types of their arguments."""
    return isinstance(value, np.ufunc | type(np.sum))


def on_device(function: Callable[..., Any]) -> Callable[..., Any]:
    """A NumPy function that gives CLArrays even when it is given none."""
    defers = is_overridable(function)

    @wraps(function)
    def routine(*args: Any, **kwargs: Any) -> Any:
        if (
            args
            and type(args[0]) is CLArray
            and _ORDINARY.issuperset(map(type, (*args, *kwargs.values())))
            and "like" not in kwargs
        ):
            return dispatch.run(function, args, kwargs, args[0]._storage.node.context)
        values = [kwargs.pop("like", None), *args, *kwargs.values()]
        if args and type(args[0]) in (list, tuple) and args[0] and not np.isscalar(args[0][0]):
            values += args[0]
        if defers and any(map(is_foreign, values)):
            return function(*args, **kwargs)
        contexts = (value.context for value in values if isinstance(value, CLArray))
        return dispatch.run(function, args, kwargs, next(contexts, None))

    routine.__module__ = ".".join([_PACKAGE, *getattr(function, "__module__", "").split(".")[1:2]])
    return routine


_identity_matrix, _identity_activation = on_device(np.identity), activation_function("identity")


def identity(n: Any, *args: Any, **kwargs: Any) -> Any:
    """NumPy's identity matrix for an integer, and the identity activation for an array."""
    is_size = np.ndim(n) == 0 and np.result_type(n).kind in "iu"
    return (_identity_matrix if is_size else _identity_activation)(n, *args, **kwargs)


def isscalar(element: Any) -> bool:
    """NumPy's, and true too for the 0-d CLArrays that stand for scalars."""
    return bool(element._flags & SCALAR) if isinstance(element, CLArray) else np.isscalar(element)


def get_array_module(*arrays: Any) -> ModuleType:
    """`clarray_ext` if any argument lives on a device, and `numpy` otherwise."""
    on_a_device = any(isinstance(x, CLArray) or hasattr(type(x), "_as_clarray") for x in arrays)
    return sys.modules[_PACKAGE] if on_a_device else np


# The Array API standard asks a little more of these three than NumPy gives.

_sort, _argsort, _clip = on_device(np.sort), on_device(np.argsort), on_device(np.clip)


def _in_reverse_order(a: Any) -> Any:
    """Instead of the keyword, which older versions of NumPy and other libraries' arrays lack."""
    return in_reverse_order(a if is_foreign(a) else asarray(a))


def sort(
    a: Any,
    axis: Any = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Any = None,
    descending: bool = False,
) -> Any:
    """See `numpy.sort`. NaN comes last in either direction."""
    result = _sort(_in_reverse_order(a) if descending else a, axis, kind, order, stable=stable)
    return _in_reverse_order(result) if descending else result


def argsort(
    a: Any,
    axis: Any = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Any = None,
    descending: bool = False,
) -> Any:
    """See `numpy.argsort`. Equal elements keep their order in either direction."""
    return _argsort(_in_reverse_order(a) if descending else a, axis, kind, order, stable=stable)


def clip(a: Any, min: Any = None, max: Any = None, out: Any = None, **kwargs: Any) -> Any:
    """See `numpy.clip`. The bounds may also be called `a_min` and `a_max`."""
    if kwargs.keys() & {"a_min", "a_max"} and (max is not None or (min is not None and "a_min" in kwargs)):
        raise ValueError("clip() got the same bound twice")
    return _clip(a, kwargs.pop("a_min", min), kwargs.pop("a_max", max), out, **kwargs)


def numpy_name(name: str, module: ModuleType = np) -> Any:
    """What we offer under a name of NumPy's, or of one of its modules."""
    if name.startswith("_") or not hasattr(module, name):
        raise AttributeError(
            f"module {module.__name__.replace('numpy', _PACKAGE)!r} has no attribute {name!r}"
        )
    value = getattr(module, name)
    if isinstance(value, np.ufunc) and value.__name__ in UFUNCS:
        return UFUNCS[value.__name__]
    if is_overridable(value) or (callable(value) and value in dispatch.IMPLEMENTATIONS):
        return on_device(value)
    return SUBSCRIPTED.get(name) or mended(name, value)
