"""What is timed. Each workload is defined once, in NumPy syntax; importing a module here registers it."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
