"""`python -m clarray_ext`: lists the devices, tests each, and says what to install if none works."""

import sys

from . import DeviceError
from .cl import discovery, verdicts
from .cl.memory import format_bytes

NO_DEVICE_WORKS = 3  # an exit status that Python itself does not give; the Makefile then installs a runtime


def main() -> int:
    number, is_undecided = 0, False
    for device in discovery.candidates():
        lack = discovery.shortcoming(device)
        problem, is_transient, is_distrusted = verdicts.Verdict(lack) if lack else verdicts.retest(device)
        is_undecided |= is_transient
        if problem:
            print(f"-: {device}\n   does not work: {problem}")
        else:
            float64 = "float64" if device.float64 else "no float64"
            facts = f"{device.compute_units} compute units, {format_bytes(device.memory)}, {float64}"
            print(f"{number}: {device}\n   works: {facts}, driver {device.driver}")
            if device.fast_forms:
                outcome = ", turned off since they failed the test" * is_distrusted
                print(f"   fast forms{outcome}: {', '.join(sorted(device.fast_forms))}")
            number += 1
    try:
        print(f"default: {discovery.select()}")
    except DeviceError as error:
        print(error, file=sys.stderr)
        return 1 if number or is_undecided else NO_DEVICE_WORKS
    return 0


if __name__ == "__main__":
    sys.exit(main())
