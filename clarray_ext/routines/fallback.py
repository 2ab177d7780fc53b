"""The host fallback: runs a NumPy function on host copies, and brings the outcome back."""

import os
import sys
import time
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import SUPPORTED, kind_letter
from ..base.errors import HostFallbackWarning
from ..base.options import current_options
from ..capture.nesting import map_nested
from ..cl import events
from ..graph.storage import READ_ONLY, SCALAR
from ..ndarray.dispatch import HOST, implements

_warned: set[str] = set()
_PACKAGE = os.path.dirname(os.path.dirname(__file__))


def on_host(value: Any) -> Any:
    """A small argument with each CLArray in it downloaded, as a NumPy scalar if it is 0-d."""
    return map_nested(lambda item: item.get()[()] if isinstance(item, CLArray) else item, value)


def downloaded(value: Any) -> Any:
    """Arguments with each CLArray in them downloaded."""
    return map_nested(lambda item: item.get() if isinstance(item, CLArray) else item, value)


def fits_device(value: Any) -> bool:
    """Whether a CLArray can hold all that there is to a result of NumPy's."""
    is_plain = type(value) is np.ndarray or isinstance(value, np.generic)
    return is_plain and kind_letter(value.dtype) in "biufc" and value.dtype.newbyteorder("=") in SUPPORTED


@implements(HOST)
def run_on_host(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], reason: str) -> Any:
    start = time.perf_counter()
    name = _name(function, args)
    _announce(name, reason)
    copies: dict[int, tuple[CLArray, np.ndarray, bytes]] = {}

    def to_host(value: Any) -> Any:
        if not isinstance(value, CLArray):
            return value
        if value._flags & SCALAR:
            return value.get()[()]
        if id(value) not in copies:
            data = value.get()
            data.flags.writeable = value.flags.writeable
            copies[id(value)] = value, data, data.tobytes("A")
        return copies[id(value)][1]

    def to_device(value: Any) -> Any:
        for array, data, _ in copies.values():
            if value is data:
                return array
        if not isinstance(value, np.ndarray | np.generic) or any(value is out for out in host_outputs):
            return value
        result: Any = asarray(value) if fits_device(value) else value
        if isinstance(value, np.generic):
            if result is not value:
                result._flags = SCALAR | READ_ONLY
        elif any(np.may_share_memory(value, data) for _, data, _ in copies.values()):
            result.flags.writeable = False  # NumPy gave a view, and a write to this copy would be lost
        return result

    out = kwargs.get("out")
    host_outputs = out if isinstance(out, tuple) else (out,)
    host_args, host_kwargs = map_nested(to_host, (tuple(args), dict(kwargs)))
    # As on the device, floating-point errors are silent unless more than a warning was asked for.
    unasked: dict[str, Any] = {error: "ignore" for error, mode in np.geterr().items() if mode == "warn"}
    with np.errstate(**unasked):
        result = function(*host_args, **host_kwargs)
    for array, data, before in copies.values():
        if data.flags.writeable and data.tobytes("A") != before:
            array[...] = data
    result = map_nested(to_device, result)
    events.report("fallback", name, start, sum(data.nbytes for _, data, _ in copies.values()))
    return result


def _name(function: Any, args: Sequence[Any]) -> str:
    if getattr(function, "__objclass__", None) is np.ufunc:
        return f"{args[0].__name__}.{function.__name__}"
    module = getattr(function, "__module__", None) or "numpy"
    return f"{module.lstrip('_')}.{function.__name__}"


def _announce(name: str, reason: str) -> None:
    policy = current_options().fallback
    if policy == "raise":
        raise TypeError(f"{name} cannot run on the device ({reason}), and fallback='raise' is set")
    if policy == "warn" and name not in _warned:
        warnings.warn(f"{name} runs on the host: {reason}", HostFallbackWarning, stacklevel=user_level())
        _warned.add(name)


def user_level() -> int:
    """The stack level of the first caller outside this package."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    return level
