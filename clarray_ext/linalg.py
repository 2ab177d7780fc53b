"""`numpy.linalg` for CLArrays. Products and norms run on the device, and decompositions fall back."""

from typing import Any

import numpy as np

from .api.namespace import numpy_name

__all__ = list(np.linalg.__all__)


def __getattr__(name: str) -> Any:
    value = globals()[name] = numpy_name(name, np.linalg)
    return value
