"""Building kernels, and the in-memory cache of them."""

import os
import time
import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from threading import Lock
from typing import Any

import pyopencl as cl
from pyopencl.characterize import has_src_build_cache

from ..dtypes import DType
from ..errors import BuildError
from . import events
from .binaries import BinaryFile
from .device import Device

MAX_KERNELS = 1000
_build_lock = Lock()  # the warnings filter is global state


def build_kernel(
    context: Any,
    device: Device,
    source: str,
    label: str,
    argument_dtypes: Sequence[DType | None],
    cache_dir: str | None = None,
) -> tuple[Any, bool]:
    """The source's entry point `run`, and whether it came from our cache on disk."""
    flags = list(device.build_flags)
    file = _binary_file(device, source, flags, cache_dir)
    with _build_lock, warnings.catch_warnings(action="ignore"):  # NVIDIA always leaves a build log
        if file and (binary := file.read()):
            with suppress(cl.Error):  # a driver may have changed without changing its version
                program = cl.Program(context, [device.handle], [binary]).build(flags)
                return _entry_point(program, argument_dtypes), True
        try:
            program = cl.Program(context, source).build(flags, [device.handle], cache_dir=False)
            handle = _entry_point(program, argument_dtypes)
        except cl.Error as error:
            raise BuildError(
                f"{device} could not build the kernel for {label}. No array was changed. "
                f"To find the operation, rerun under `cx.options(fuse=False)`.\n{error}"
            ) from error
        if file:
            with suppress(cl.Error):
                file.write(program.binaries[program.devices.index(device.handle)])
        return handle, False


def _binary_file(device: Device, source: str, flags: list[str], cache_dir: str | None) -> BinaryFile | None:
    if has_src_build_cache(device.handle):  # NVIDIA and PoCL
        return None
    driver = device.platform, device.handle.platform.version, device.driver, device.name
    return BinaryFile(cache_dir, *driver, *flags, os.environ.get("PYOPENCL_BUILD_OPTIONS", ""), source)


def _entry_point(program: Any, argument_dtypes: Sequence[DType | None]) -> Any:
    def make() -> Any:
        handle = cl.Kernel(program, "run")
        handle.set_scalar_arg_dtypes(argument_dtypes)  # untyped scalars cost 7 us each
        return handle

    try:
        return make()
    except cl.Error:
        raise
    except Exception:
        # pyopencl keeps pickled argument setters in SQLite, and any fault of that file ends up here.
        # Its public switch, PYOPENCL_NO_CACHE, is read only at import.
        cl._PYOPENCL_NO_CACHE = True
        return make()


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
        self.disk_hits = 0  # the compiles that only had to load a binary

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
        handle, from_disk = build_kernel(
            self._context, self._device, kernel.source, kernel.label, kernel.argument_dtypes, self._cache_dir
        )
        self.disk_hits += from_disk
        kernel.handle = handle
        self.compiles += 1
        events.report("compile", kernel.label, start, source=kernel.source)
        return handle
