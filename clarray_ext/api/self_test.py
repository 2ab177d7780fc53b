"""Real work that a device must get right before it is chosen."""

import contextvars
from collections import ChainMap
from collections.abc import Callable
from typing import Any

import numpy as np

from ..array import asarray
from ..base.errors import BuildError
from ..cl import events, fast_forms
from ..cl.context import Context
from ..cl.device import Device

# Small integers, so that every result is exact and no order of summing changes it.
_TABLE = (np.arange(301 * 301, dtype=np.int32) % 23).reshape(301, 301)
_REALS = _TABLE.astype(np.float32)
_COMPLEXES = (_TABLE[0] - 1j * _TABLE[1]).astype(np.complex64)


def _gram(x: Any) -> Any:
    return x @ x.T


CHECKS: dict[str, tuple[Callable[[Any], Any], np.ndarray]] = {
    "a column sum": (lambda x: x.sum(0), _TABLE),
    "a row sum of odd length": (lambda x: x.sum(1), _REALS),
    "complex arithmetic": (lambda z: z * z + z, _COMPLEXES),
    # Subtraction cannot be regrouped, so one work-item takes every step. Some drivers stop at 65,535.
    "a long loop": (lambda x: np.subtract.reduceat(x, [0]), _TABLE.ravel()),
}

# For the devices that have a fast form. Its kernels take a while to build, and the others need none of them.
_BITS = _TABLE.ravel()[: 128 * 640].reshape(128, 640) % 2
FAST_CHECKS: dict[str, dict[str, tuple[Callable[[Any], Any], np.ndarray]]] = {
    fast_forms.PTX_SHUFFLES: {"a sort": (lambda x: np.sort(x, None), _TABLE.astype(np.uint8))},
    fast_forms.FORWARD_PROGRESS: {"a long running sum": (lambda x: x.cumsum(), _REALS)},
    fast_forms.PTX_MATRICES: {"a matrix product": (_gram, _BITS[:40].astype(np.float16))},
    fast_forms.PTX_WIDE_FLOAT64: {"a float64 product": (_gram, _BITS[:40].astype(np.float64))},
    fast_forms.PTX_STRIPS: {
        "a large product": (lambda x: _gram(np.tile(x, (11, 1))), _BITS.astype(np.float32))
    },
    fast_forms.AVX512_BYTES: {"a product of bytes": (_gram, _BITS[:64].astype(np.int8))},
}


def first_mistake(device: Device) -> str | None:
    """What the device computes wrongly, if anything. An error of the driver's is raised."""
    profiles = [(recorded, len(recorded)) for recorded in events.listeners]
    try:
        return contextvars.Context().run(_first_mistake, device)  # free of the caller's options and errstate
    finally:
        for recorded, length in profiles:  # this is not the work that is being profiled
            del recorded[length:]


def _first_mistake(device: Device) -> str | None:
    checks = ChainMap(*(FAST_CHECKS.get(form, {}) for form in sorted(device.fast_forms)), CHECKS)
    with Context(device):
        for name, (function, values) in checks.items():
            try:
                actual, expected = function(asarray(values)).get(), function(values)
            except BuildError as error:
                if getattr(error.__cause__, "routine", None) == "clEnqueueNDRangeKernel":
                    continue  # it needs smaller work-groups or tiles here, as the user's own call will say
                raise
            if (wrong := actual != expected).any():
                return f"it got {name} wrong: {actual[wrong][0]} for {expected[wrong][0]}"
    return None
