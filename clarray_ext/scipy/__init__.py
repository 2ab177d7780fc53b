"""SciPy's names for CLArrays, as `cupyx.scipy` has them for CuPy's. Each submodule loads on first use."""

import pkgutil
from importlib import import_module
from types import ModuleType

__all__ = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")
