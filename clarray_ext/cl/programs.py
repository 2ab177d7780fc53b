"""Building kernels, and the in-memory cache of them."""

import os
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import pyopencl as cl
from pyopencl.characterize import has_src_build_cache

from ..base.dtypes import DType
from ..base.errors import BuildError
from ..base.variants import remember
from . import events, fast_forms
from .binaries import BinaryFile
from .device import Device
from .threads import worker_threads

# A built kernel holds about this much host memory: some for itself, and some for each byte of its source.
CPU_KERNEL_BYTES, GPU_KERNEL_BYTES, BYTES_PER_SOURCE_BYTE = 1 << 21, 1 << 18, 64
MAX_BUILT_BYTES = 1 << 30

# The extent of one launch: its work-items, the bytes that it moves, the bytes that the device could move in
# the same time, and whether it may be a step of a chain. A plain tuple is the quickest to make and to read.
Job: TypeAlias = tuple[tuple[int], int, int, bool]


def build_kernel(
    context: Any,
    device: Device,
    source: str,
    label: str,
    argument_dtypes: Sequence[DType | None],
    cache_dir: str | None = None,
) -> tuple[Any, bool]:
    """The source's entry point `run`, and whether it came from our cache on disk. Safe in any thread."""
    flags = [
        *device.build_flags,
        *os.environ.get("PYOPENCL_BUILD_OPTIONS", "").split(),
    ]
    file = _binary_file(device, source, flags, cache_dir)
    if file and (binary := file.read()):
        with suppress(cl.Error):  # a driver may have changed without changing its version
            return _built(_Program(context, [device.handle], [binary]), device, flags, argument_dtypes), True
    program = None
    try:
        program = _Program(context, source)
        if fast_forms.needs_retargeting(source, device.fast_forms):
            program._build(" ".join(flags).encode(), [device.handle])
            program = _Program(context, [device.handle], [fast_forms.retargeted(_binary(program, device))])
        handle = _built(program, device, flags, argument_dtypes)
    except cl.Error as error:
        log = program.get_build_info(device.handle, cl.program_build_info.LOG) if program else ""
        raise BuildError(
            f"{device} could not build the kernel for {label}. No array was changed. "
            f"To find the operation, rerun under `cx.options(fuse=False)`.\n{error}\n{log}"
        ) from error
    if file:
        with suppress(cl.Error):
            file.write(_binary(program, device))
    return handle, False


# The public Program warns of any build log, which NVIDIA always leaves, and warnings cannot be silenced for
# one thread alone.
_Program = cl._cl._Program


def _built(program: Any, device: Device, flags: list[str], argument_dtypes: Sequence[DType | None]) -> Any:
    program._build(" ".join(flags).encode(), [device.handle])
    return _entry_point(cl.Program(program), argument_dtypes)


def _binary(program: Any, device: Device) -> bytes:
    devices, binaries = map(program.get_info, (cl.program_info.DEVICES, cl.program_info.BINARIES))
    return binaries[devices.index(device.handle)]


def _binary_file(device: Device, source: str, flags: list[str], cache_dir: str | None) -> BinaryFile | None:
    if has_src_build_cache(device.handle):  # NVIDIA and PoCL
        return None
    driver = device.platform, device.handle.platform.version, device.driver, device.name
    target = os.environ.get("CL_CONFIG_CPU_TARGET_ARCH", "")  # makes Intel's runtime build for another CPU
    return BinaryFile(cache_dir, *driver, *filter(None, [target]), *flags, source)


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
    group: tuple[int]  # the size of its work-groups
    handle: Any = None
    has_run: bool = False


class ProgramCache:
    """The most recently planned kernels of one context, by structural key."""

    def __init__(self, context: Any, device: Device, cache_dir: str | None) -> None:
        self._context, self._device, self._cache_dir = context, device, cache_dir
        self._kernels: dict[Hashable, Kernel] = {}
        self._built: dict[Kernel, int] = {}  # oldest first, with the memory that each holds
        self.compiles = 0
        self.disk_hits = 0  # the compiles that only had to load a binary

    def __len__(self) -> int:
        return len(self._kernels)

    def get(self, key: Hashable, generate: Callable[[], Kernel]) -> Kernel:
        kernel = self._kernels.pop(key, None) or generate()
        remember(self._kernels, key, kernel)
        return kernel

    def compile(self, kernel: Kernel) -> tuple[Any, bool]:
        """The driver's part of a build, which needs no lock."""
        return build_kernel(
            self._context, self._device, kernel.source, kernel.label, kernel.argument_dtypes, self._cache_dir
        )

    def build(self, kernel: Kernel) -> Any:
        start = time.perf_counter()
        return self._adopt(kernel, start, *self.compile(kernel))

    def build_all(self, kernels: Iterable[Kernel]) -> None:
        """Side by side. The caller holds the context's lock."""
        missing, start = (
            [kernel for kernel in dict.fromkeys(kernels) if not kernel.handle],
            time.perf_counter(),
        )
        for kernel, built in zip(missing, worker_threads().map(self.compile, missing), strict=True):
            self._adopt(kernel, start, *built)
            start = time.perf_counter()

    def _adopt(self, kernel: Kernel, start: float, handle: Any, from_disk: bool) -> Any:
        self.disk_hits += from_disk
        self.compiles += 1
        self.keep(kernel, handle)
        events.report("compile", kernel.label, start, source=kernel.source)
        return handle

    def keep(self, kernel: Kernel, handle: Any) -> None:
        """Give a kernel its built form. The oldest lose theirs, and are built again if they are launched."""
        own = CPU_KERNEL_BYTES if self._device.is_cpu else GPU_KERNEL_BYTES
        self._built[kernel] = own + BYTES_PER_SOURCE_BYTE * len(kernel.source)
        kernel.handle = handle
        while sum(self._built.values()) > MAX_BUILT_BYTES and len(self._built) > 1:
            oldest = next(iter(self._built))
            oldest.handle = None
            del self._built[oldest]
