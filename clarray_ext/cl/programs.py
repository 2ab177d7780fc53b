"""Building kernels, and the in-memory cache of them."""

import time
import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any

import pyopencl as cl

from ..dtypes import DType
from ..errors import BuildError
from . import events
from .device import Device

MAX_KERNELS = 1000
_build_lock = Lock()  # the warnings filter is global state


def build_program(context: Any, device: Device, source: str, label: str, cache_dir: str | None = None) -> Any:
    flags = ["-w", "-cl-fp32-correctly-rounded-divide-sqrt"] if device.exact_divide else ["-w"]
    try:
        with _build_lock, warnings.catch_warnings(action="ignore"):  # NVIDIA always leaves a build log
            return cl.Program(context, source).build(flags, cache_dir=cache_dir)
    except cl.Error as error:
        raise BuildError(
            f"{device} could not build the kernel for {label}. No array was changed. "
            f"To find the operation, rerun under `cx.options(fuse=False)`.\n{error}"
        ) from error


@dataclass(eq=False, slots=True)
class Kernel:
    """Source with one entry point, `run`. It is built at its first launch."""

    label: str
    source: str
    argument_dtypes: Sequence[DType | None]  # None for a buffer
    handle: Any = None


@dataclass(eq=False, slots=True)
class Launch:
    """A kernel with the size of its job."""

    kernel: Kernel
    grid: tuple[tuple[int], tuple[int]]  # the global and the local size
    nbytes: int  # moved to and from device memory
    work: int  # the bytes that the device could move in the same time, roughly


class ProgramCache:
    """The most recently planned kernels of one context, by structural key."""

    def __init__(self, context: Any, device: Device, cache_dir: str | None) -> None:
        self._context, self._device, self._cache_dir = context, device, cache_dir
        self._kernels: OrderedDict[Hashable, Kernel] = OrderedDict()
        self.compiles = 0

    def __len__(self) -> int:
        return len(self._kernels)

    def get(self, key: Hashable, generate: Callable[[], Kernel]) -> Kernel:
        kernel = self._kernels.pop(key, None) or generate()
        self._kernels[key] = kernel
        if len(self._kernels) > MAX_KERNELS:
            self._kernels.popitem(last=False)[1].handle = None  # a plan that still has it rebuilds it
        return kernel

    def build(self, kernel: Kernel) -> Any:
        start = time.perf_counter()
        program = build_program(self._context, self._device, kernel.source, kernel.label, self._cache_dir)
        handle = cl.Kernel(program, "run")
        handle.set_scalar_arg_dtypes(kernel.argument_dtypes)  # untyped scalars cost 7 us each
        kernel.handle = handle
        self.compiles += 1
        events.report("compile", kernel.label, start, source=kernel.source)
        return handle
