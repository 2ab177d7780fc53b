"""The driver's error codes, as exceptions that say what to do."""

from math import prod
from typing import Any

import pyopencl as cl

from ..base.errors import BuildError, DeviceError
from .device import Device
from .programs import Kernel

# Any call may give the last two, for which pyopencl raises its RuntimeError and not its MemoryError.
_OUT_OF_MEMORY = (
    cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE,
    cl.status_code.OUT_OF_RESOURCES,
    cl.status_code.OUT_OF_HOST_MEMORY,
)


def is_out_of_memory(error: Any) -> bool:
    return error.code in _OUT_OF_MEMORY


def lost_work(error: Exception) -> DeviceError:
    """For a failure while waiting. OpenCL promises nothing about a context after one."""
    return DeviceError(
        f"the device abandoned queued work ({error}), perhaps after a reset or a display's watchdog. "
        "The arrays of its context may hold wrong values: make them again in a new cx.Context()"
    )


def refusal(error: Any, kernel: Kernel, device: Device, no_memory: MemoryError) -> Exception:
    """Why a kernel was not queued. Its own limit on work-groups may be below the device's."""
    query = kernel.handle.get_work_group_info
    most = query(cl.kernel_work_group_info.WORK_GROUP_SIZE, device.handle)
    local_bytes = query(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device.handle)
    if prod(kernel.group or (1,)) > most:
        problem, claim = f"fits only {most} work-items in a group", f"max_group_size={most}"
    elif local_bytes > device.local_memory:
        problem = f"needs {local_bytes} bytes of local memory"
        claim = f"local_memory={device.local_memory // 2}"
    elif is_out_of_memory(error):
        return no_memory
    else:
        return DeviceError(f"{device} refused the kernel for {kernel.label}: {error}")
    return BuildError(
        f"on {device}, the kernel for {kernel.label} {problem}. No array was changed. "
        f"Work in `cx.Context(dataclasses.replace(x.device, {claim}))`"
    )
