"""Whether a device computes correctly: tested once, and remembered on disk."""

import os
from typing import NamedTuple

import pyopencl as cl

from ..base.errors import BuildError, DeviceError
from .binaries import BinaryFile
from .device import Device
from .failures import is_out_of_memory


class Verdict(NamedTuple):
    fault: str | None = None
    is_transient: bool = False  # the test could not finish, and may next time


_known: dict[Device, Verdict] = {}


def verdict(device: Device) -> Verdict:
    if device not in _known:
        stored = _file(device).read()
        if stored is None:
            return retest(device)
        _known[device] = Verdict(stored.decode() or None)
    return _known[device]


def retest(device: Device) -> Verdict:
    """Run the checks, whatever is remembered. Only right and wrong answers go to disk: errors get mended."""
    from ..api.self_test import first_mistake

    try:
        found = Verdict(first_mistake(device))
    except (cl.Error, BuildError, DeviceError, MemoryError) as error:
        if _is_transient(error):
            return Verdict(f"it could not be tested now: {error}", is_transient=True)
        found = Verdict(str(error))
        _file(device).remove()
    else:
        _file(device).write((found.fault or "").encode())
    _known[device] = found
    return found


def _is_transient(error: BaseException) -> bool:
    cause = error.__cause__ if isinstance(error, BuildError) else error
    if isinstance(cause, cl.Error):
        return is_out_of_memory(cause) or cause.code == cl.status_code.DEVICE_NOT_AVAILABLE
    return not isinstance(error, BuildError)


def _file(device: Device) -> BinaryFile:
    from .. import __version__

    driver = device.platform, device.handle.platform.version, device.driver, device.name
    flags = *device.build_flags, os.environ.get("PYOPENCL_BUILD_OPTIONS", "")
    return BinaryFile(None, "verdict", __version__, *driver, *flags)
