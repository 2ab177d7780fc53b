"""The exceptions and warnings that are particular to this library."""

import warnings

warnings_given = 0  # a call that warns has to be made in full each time


def warn(message: str, category: type[Warning], stacklevel: int) -> None:
    global warnings_given
    warnings_given += 1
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
    """A function that is being configured asked for an array's values."""
