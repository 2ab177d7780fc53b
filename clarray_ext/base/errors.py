"""The exceptions and warnings that are particular to this library."""

import warnings
from contextvars import ContextVar

may_warn = ContextVar("clarray_ext.may_warn", default=True)  # or else a warning is raised


def warn(message: str, category: type[Warning], stacklevel: int) -> None:
    if not may_warn.get():
        raise category(message)
    warnings.warn(message, category, stacklevel=stacklevel + 1)


class DeviceError(RuntimeError):
    """No usable OpenCL device, or a device that cannot be used from here."""


class BuildError(RuntimeError):
    """The driver refused to compile a kernel."""


class Unsupported(TypeError):
    """Valid NumPy that the device cannot do. Dispatch answers it with the host fallback."""


class HostFallbackWarning(UserWarning):
    """A function ran on the host, or other code took a host copy, at the price of a download."""


class ValueReadError(RuntimeError):
    """A function that is being captured, by `cx.jit` or `cx.configure`, asked for an array's values."""
