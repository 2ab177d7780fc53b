"""Formatting one number. NumPy would take a device scalar for a float64, and print too many digits."""

from typing import Any

import numpy as np

from ..ndarray.dispatch import implements
from .fallback import on_host


def _register(function: Any) -> None:
    @implements(function, fallback=False, repeatable=False)
    def routine(*args: Any, **kwargs: Any) -> str:
        return function(*on_host(args), **on_host(kwargs))


_register(np.format_float_positional)
_register(np.format_float_scientific)
