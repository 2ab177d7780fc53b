"""`python -m clarray_ext`: lists the devices, tests each, and says what to install if none works."""

import sys

import numpy as np

from . import Context, DeviceError, asarray
from .cl import discovery
from .cl.device import Device
from .cl.memory import format_bytes


def check(device: Device) -> str | None:
    """What is wrong with the device, if anything."""
    if fault := discovery.fault(device):
        return fault
    host = np.arange(1, 1001, dtype=np.float32)
    x = asarray(host, device=Context(device))
    return None if np.allclose((x / 255 + x).get(), host / 255 + host) else "it gave a wrong result"


def main() -> int:
    number = 0
    for device in discovery.candidates():
        problem = check(device)
        if problem:
            print(f"-: {device}\n   does not work: {problem}")
        else:
            float64 = "float64" if device.float64 else "no float64"
            facts = f"{device.compute_units} compute units, {format_bytes(device.memory)}, {float64}"
            print(f"{number}: {device}\n   works: {facts}, driver {device.driver}")
        number += discovery.fault(device) is None
    try:
        print(f"default: {discovery.select()}")
    except DeviceError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
