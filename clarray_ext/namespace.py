"""NumPy's names under `cx`, so that `import clarray_ext as np` works."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from . import dispatch
from .arithmetic import UFUNCS
from .array import CLArray


def on_device(function: Callable[..., Any]) -> Callable[..., Any]:
    """A NumPy function that gives CLArrays even when it is given none."""

    @wraps(function)
    def routine(*args: Any, **kwargs: Any) -> Any:
        like = kwargs.pop("like", None)
        arrays = (value for value in (like, *args, *kwargs.values()) if isinstance(value, CLArray))
        return dispatch.run(function, args, kwargs, next((array.context for array in arrays), None))

    routine.__module__ = __package__
    return routine


def numpy_name(name: str) -> Any:
    """What `cx.<name>` is for a name of NumPy's."""
    if name.startswith("_") or not hasattr(np, name):
        raise AttributeError(f"module {__package__!r} has no attribute {name!r}")
    value = getattr(np, name)
    if isinstance(value, np.ufunc) and value.__name__ in UFUNCS:
        return UFUNCS[value.__name__]
    return on_device(value) if callable(value) and value in dispatch.IMPLEMENTATIONS else value
