"""What `cx.__array_namespace_info__()` tells code that is written against the Array API standard."""

from typing import Any

import numpy as np

from ..base.dtypes import DType, is_double
from ..cl.context import as_context, current_context
from ..cl.device import Device
from ..cl.discovery import devices

_NUMPY: Any = np.__array_namespace_info__()


class Info:
    def capabilities(self) -> dict[str, Any]:
        return _NUMPY.capabilities()

    def default_device(self) -> Device:
        return current_context().device

    def devices(self) -> tuple[Device, ...]:
        return tuple(devices())

    def default_dtypes(self, *, device: Any = None) -> dict[str, DType]:
        """NumPy's, in single precision on a device that does not compute in double."""
        defaults = _NUMPY.default_dtypes()
        if as_context(device).device.float64:
            return defaults
        return defaults | {"real floating": np.dtype(np.float32), "complex floating": np.dtype(np.complex64)}

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, DType]:
        """Those that the device computes with."""
        has_double = as_context(device).device.float64
        return {name: t for name, t in _NUMPY.dtypes(kind=kind).items() if has_double or not is_double(t)}
