"""`scipy.ndimage` on the device. It exports what each of its modules lists in `__all__`."""

import pkgutil
from importlib import import_module
from typing import Any

from .._names import host_name

_modules = [import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]
_routines = {name: getattr(module, name) for module in _modules for name in getattr(module, "__all__", ())}
globals().update(_routines)
__all__ = sorted(_routines)


def __getattr__(name: str) -> Any:
    return host_name("ndimage", name)
