"""`numpy.fft` for CLArrays."""

from typing import Any

import numpy as np

from .api.namespace import numpy_name

__all__ = list(np.fft.__all__)


def __getattr__(name: str) -> Any:
    value = globals()[name] = numpy_name(name, np.fft)
    return value
