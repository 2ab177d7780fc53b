"""`numpy.fft` for CLArrays."""

from functools import wraps
from inspect import signature
from typing import Any

import numpy as np

from .api.namespace import numpy_name

__all__ = list(np.fft.__all__)


def _with_dtype(name: str) -> Any:
    """The Array API standard gives the tables of frequencies a `dtype`."""
    table = numpy_name(name, np.fft)

    @wraps(table)
    def frequencies(*args: Any, dtype: Any = None, **kwargs: Any) -> Any:
        values = table(*args, **kwargs)
        return values if dtype is None else values.astype(dtype)

    frequencies.__signature__ = signature(lambda n, d=1.0, device=None, *, dtype=None: None)  # type: ignore[attr-defined]
    return frequencies


fftfreq, rfftfreq = _with_dtype("fftfreq"), _with_dtype("rfftfreq")


def __getattr__(name: str) -> Any:
    value = globals()[name] = numpy_name(name, np.fft)
    return value
