"""`numpy.lib`, with stride tricks that make views on the device."""

from typing import Any

import numpy as np

from ..api.namespace import numpy_name
from . import stride_tricks as stride_tricks

__all__ = list(np.lib.__all__)


def __getattr__(name: str) -> Any:
    return numpy_name(name, np.lib)
