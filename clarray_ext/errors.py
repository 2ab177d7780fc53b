"""The exceptions and warnings that are particular to this library."""


class DeviceError(RuntimeError):
    """No usable OpenCL device, or a device that cannot be used from here."""


class BuildError(RuntimeError):
    """The driver refused to compile a kernel."""


class Unsupported(TypeError):
    """Valid NumPy that the device cannot do. Dispatch answers it with the host fallback."""


class HostFallbackWarning(UserWarning):
    """A function ran on the host, at the price of a download and an upload."""


class ValueReadError(RuntimeError):
    """A function that is being configured asked for an array's values."""
