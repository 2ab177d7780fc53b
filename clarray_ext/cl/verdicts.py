"""Whether a device computes correctly: tested once, and remembered on disk."""

import os
from dataclasses import replace
from typing import NamedTuple

import pyopencl as cl

from ..base.errors import BuildError, DeviceError
from .binaries import BinaryFile
from .device import Device
from .failures import is_out_of_memory


class Verdict(NamedTuple):
    fault: str | None = None
    is_transient: bool = False  # the test could not finish, and may next time
    distrusts_fast_forms: bool = False  # it passed only without them


_WITHOUT_FAST_FORMS = "right without its fast forms"


_known: dict[Device, Verdict] = {}


def verdict(device: Device) -> Verdict:
    if device not in _known:
        stored = _file(device).read()
        if stored is None:
            return retest(device)
        _known[device] = _from_text(stored.decode())
    return _known[device]


def _from_text(text: str) -> Verdict:
    return Verdict(distrusts_fast_forms=True) if text == _WITHOUT_FAST_FORMS else Verdict(text or None)


def as_trusted(device: Device) -> Device:
    """The device, without its fast forms if they failed the test."""
    return _portable(device) if verdict(device).distrusts_fast_forms else device


def _portable(device: Device) -> Device:
    return replace(device, fast_forms=frozenset())


def _outcome(device: Device) -> str:
    from ..api.self_test import first_mistake

    try:
        if not (mistake := first_mistake(device)) or not device.fast_forms:
            return mistake or ""
    except BuildError as error:
        if not device.fast_forms or _is_transient(error):
            raise
    return first_mistake(_portable(device)) or _WITHOUT_FAST_FORMS


def retest(device: Device) -> Verdict:
    """Run the checks, whatever is remembered. Only right and wrong answers go to disk: errors get mended."""
    try:
        found = _from_text(text := _outcome(device))
    except (cl.Error, BuildError, DeviceError, MemoryError) as error:
        if _is_transient(error):
            return Verdict(f"it could not be tested now: {error}", is_transient=True)
        found = Verdict(str(error))
        _file(device).remove()
    else:
        _file(device).write(text.encode())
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
    return BinaryFile(None, "verdict", __version__, *driver, *flags, *sorted(device.fast_forms))
