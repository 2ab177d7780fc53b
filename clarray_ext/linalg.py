"""`numpy.linalg` for CLArrays. docs/linalg.md says which sizes run on the device."""

from typing import Any

import numpy as np

from .api.namespace import numpy_name

__all__ = list(np.linalg.__all__)


def __getattr__(name: str) -> Any:
    value = globals()[name] = numpy_name(name, np.linalg)
    return value
