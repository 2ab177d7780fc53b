"""Finding the devices that work, and choosing one."""

import os
import platform
import re
import sys
import warnings
from contextlib import suppress
from functools import cache
from importlib import metadata

import pyopencl as cl

from ..base.errors import DeviceError
from . import fork
from .device import Device
from .verdicts import as_trusted, verdict

LEAST_LOCAL_MEMORY, LEAST_GPU_GROUP = 16384, 4


def _register_intel_runtime() -> None:
    """Show the ICD loader the `cpu` extra's runtime, whose own .icd file holds a dead path."""
    for distribution in metadata.distributions(name="intel-opencl-rt"):
        for file in distribution.files or ():
            if file.name in ("libintelocl.so", "intelocl64.dll"):
                listed = os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep)
                paths = dict.fromkeys([*listed, os.path.normpath(file.locate())])
                os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join(filter(None, paths))


def candidates() -> tuple[Device, ...]:
    """Every device that a driver lists, best first, whether or not it works."""
    fork.note_runtime_use()
    return _candidates()


@cache
def _candidates() -> tuple[Device, ...]:
    _register_intel_runtime()
    try:
        platforms = cl.get_platforms()
    except cl.Error:  # the loader reports "no platform" as an error
        return ()
    found = []
    for each in platforms:
        with suppress(cl.Error):  # a driver whose hardware is absent
            for handle in each.get_devices():
                with suppress(cl.Error):
                    found.append(Device.describe(handle))
    return tuple(sorted(found, key=_rank))


def _rank(device: Device) -> tuple[int, ...]:
    """What is neither a GPU nor a CPU is mostly an FPGA or its emulator. Intel's runtime beats PoCL."""
    is_other = not device.handle.type & (cl.device_type.GPU | cl.device_type.CPU)
    return is_other, device.is_cpu, device.shares_host_memory, device.is_pocl, -device.memory


@cache
def shortcoming(device: Device) -> str | None:
    """What the kernels assume and the device lacks. Most of these would give wrong results, not errors."""
    handle, floats = device.handle, cl.device_fp_config.ROUND_TO_NEAREST | cl.device_fp_config.INF_NAN
    needs = {
        "a compiler for OpenCL C 1.2": handle.compiler_available
        and not re.match(r"OpenCL C 1\.[01]", handle.opencl_c_version),
        "64-bit integers": "FULL" in handle.profile or "cles_khr_int64" in handle.extensions,
        "IEEE rounding, infinity and NaN": handle.single_fp_config & floats == floats,
        "little-endian byte order": handle.endian_little and sys.byteorder == "little",
        f"{LEAST_LOCAL_MEMORY} bytes of local memory": device.local_memory >= LEAST_LOCAL_MEMORY,
        f"work-groups of {LEAST_GPU_GROUP}": device.is_cpu or device.max_group_size >= LEAST_GPU_GROUP,
    }
    lacking = [need for need, is_met in needs.items() if not is_met]
    return f"it lacks {', and '.join(lacking)}" if lacking else None


def fault(device: Device) -> str | None:
    """Why the device cannot be trusted with kernels, or None if it can."""
    try:
        return shortcoming(device) or verdict(device).fault
    except cl.Error as error:  # a query failed
        return str(error)


def devices() -> list[Device]:
    """The devices that work, best first."""
    return [as_trusted(device) for device in candidates() if fault(device) is None]


def select(wanted: Device | int | str | None = None) -> Device:
    """The best working device that matches an index, "gpu", "cpu" or part of a device or platform name."""
    if isinstance(wanted, Device):
        if problem := shortcoming(wanted):
            raise DeviceError(f"{wanted} does not work: {problem}")
        return wanted
    if not isinstance(wanted, int | str | None):
        raise TypeError(f"a device is a Device, an index or a name, not {wanted!r}")
    text = (os.environ.get("CLARRAY_DEVICE", "") if wanted is None else str(wanted)).strip().lower()
    if text in ("cpu", "gpu"):
        matches = [device for device in candidates() if device.is_cpu == (text == "cpu")]
    elif text.isdigit() and int(text) < len(working := devices()):
        matches = [working[int(text)]]
    elif text.isdigit() and len(text) < 3:  # longer numbers are model names, such as 4090
        matches = []
    else:
        matches = [device for device in candidates() if text in _searchable(device)]
    problems = ""
    for device in matches:
        if problem := fault(device):
            problems += f"\n  {device} does not work: {problem}"
            continue
        if problems:
            warnings.warn(f"using {device}, because{problems}", RuntimeWarning, 1)
        if not device.handle.single_fp_config & cl.device_fp_config.DENORM:
            warnings.warn(f"{device} treats float32 values below 1.2e-38 as 0", RuntimeWarning, 1)
        return as_trusted(device)
    if working := devices():
        listed = "".join(f"\n  {index}: {device}" for index, device in enumerate(working))
        raise DeviceError(f"no working OpenCL device matches {text!r}.{problems}\nThese work:{listed}")
    raise DeviceError(f"no working OpenCL device was found.{problems}\n{installation_advice()}")


def _searchable(device: Device) -> str:
    alias = " pocl" if device.is_pocl else ""
    return f"{device.name} {device.platform}{alias}".lower()


def installation_advice() -> str:
    """What to install on this system to get a device."""
    if sys.platform == "darwin":
        return "macOS ships OpenCL. If its device fails, run `conda install -c conda-forge pocl pyopencl`."
    gpu = "For a GPU, install its vendor's driver with OpenCL support."
    if platform.machine().lower() in ("x86_64", "amd64"):
        return f'{gpu} For the CPU, install the `cpu` extra: `pip install ".[cpu]"` in the source tree.'
    return f"{gpu} For the CPU, install PoCL: `apt-get install pocl-opencl-icd` on Debian and Ubuntu."
