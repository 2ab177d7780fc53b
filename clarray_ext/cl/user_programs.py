"""Programs that users have written: building them, their arguments, and the compiler's complaints."""

import re
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from ..base.dtypes import DType
from ..base.errors import BuildError
from . import events
from .device import Device
from .programs import Kernel, ProgramCache, _Program

LocalMemory = cl.LocalMemory
MAX_COMPLAINTS = 8

_MARK = "// user's text: "
_ERROR = re.compile(r"\berror ?:", re.IGNORECASE)
_POSITION = re.compile(r"\S*?:(\d+):(\d+)")  # a file, a line and a column


def located(label: str, text: str) -> str:
    """The text between marks, by which `complaint` knows its lines. NVIDIA's messages ignore `#line`."""
    return f"\n{_MARK}{label}\n{text}\n\n{_MARK}\n"


def complaint(name: str, log: str, source: str, texts: Mapping[str, str]) -> BuildError:
    """The log's errors, each with the user's own line. `texts` go by their labels in the source."""
    places: list[tuple[str, int]] = []  # of each line of the source
    label, number = "", 0
    for line in source.split("\n"):
        label, number = (line.removeprefix(_MARK), 0) if line.startswith(_MARK) else (label, number + 1)
        places.append((label, number))
    errors = [*dict.fromkeys(line.strip() for line in log.splitlines() if _ERROR.search(line))]
    lines = []
    for error in errors:
        found = _POSITION.search(error)
        label, number = places[int(found[1]) - 1] if found and int(found[1]) <= len(places) else ("", 0)
        if found and label in texts:
            own = texts[label].rstrip().split("\n")
            number = min(number, len(own))
            lines.append(
                f"{error.replace(found[0], f'{label}:{number}:{found[2]}')}\n    {own[number - 1].strip()}"
            )
    if not lines:  # as with a brace too many, which spoils only what follows
        lines = [*(errors[:1] or [log]), *(f"{label}:\n{text}" for label, text in texts.items() if text)]
    return BuildError("\n".join([f"the kernel {name!r} does not compile:", *lines[:MAX_COMPLAINTS]]))


def first_bytes(programs: ProgramCache, kernel: Kernel, count: int) -> np.ndarray:
    """Run one work-item of a kernel on one buffer of zeros, outside any queue, and so even in a capture."""
    context, data = programs._context, np.zeros(count, np.uint8)
    queue = cl.CommandQueue(context, programs._device.handle)
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data)
    kernel.handle.set_args(buffer)
    cl.enqueue_nd_range_kernel(queue, kernel.handle, (1,), (1,))
    cl.enqueue_copy(queue, data, buffer)
    return data


class Argument(NamedTuple):
    name: str
    type: str  # without any star
    space: str  # "global", "local" or "private"
    is_const: bool


class UserProgram:
    """One kernel of a whole source file. Its callers hold the context's lock."""

    def __init__(self, programs: ProgramCache, source: str, name: str, options: Sequence[str]) -> None:
        device: Device = programs._device
        start, self._name, self._source = time.perf_counter(), name, source
        program = _Program(programs._context, marked := located("source", source))
        try:
            flags = " ".join([*device.build_flags, "-cl-kernel-arg-info", *options])
            program._build(flags.encode(), [device.handle])
        except cl.Error as error:
            log = program.get_build_info(device.handle, cl.program_build_info.LOG)
            raise complaint(name, log.strip() or str(error), marked, {"source": source}) from None
        self._program = cl.Program(program)
        defined = program.get_info(cl.program_info.KERNEL_NAMES).split(";")
        if name not in defined:
            raise BuildError(f"the source has no kernel {name!r}. It defines: {', '.join(defined) or 'none'}")
        programs.compiles += 1
        events.report("compile", name, start, source=source)
        handle, info = cl.Kernel(self._program, name), cl.kernel_work_group_info
        self.arguments = [_argument(handle, number) for number in range(handle.num_args)]
        self.max_group_size: int = handle.get_work_group_info(info.WORK_GROUP_SIZE, device.handle)
        self.max_group_shape: list[int] = device.handle.max_work_item_sizes
        self.required_group: list[int] = handle.get_work_group_info(
            info.COMPILE_WORK_GROUP_SIZE, device.handle
        )
        self.local_bytes: int = handle.get_work_group_info(info.LOCAL_MEM_SIZE, device.handle)
        self._kernels: dict[Any, Kernel] = {}

    def kernel(self, dtypes: tuple[DType | None, ...], group: Any) -> Kernel:
        """`dtypes` has None for each pointer."""
        key = tuple(dtype is not None and dtype.str for dtype in dtypes), group
        if key not in self._kernels:
            handle = cl.Kernel(self._program, self._name)
            for number, (argument, dtype) in enumerate(zip(self.arguments, dtypes, strict=True)):
                if dtype is None:
                    continue
                try:
                    handle.set_arg(number, bytes(dtype.itemsize))
                except cl.Error:
                    raise TypeError(
                        f"{self._name}: `{argument.type} {argument.name}` "
                        f"is not {dtype.itemsize} bytes long, as its value is"
                    ) from None
            handle.set_scalar_arg_dtypes(
                [None if dtype is None or dtype.kind == "V" else dtype for dtype in dtypes]
            )
            self._kernels[key] = Kernel(self._name, self._source, dtypes, group, handle)
        return self._kernels[key]


def _argument(handle: Any, number: int) -> Argument:
    info, spaces = cl.kernel_arg_info, cl.kernel_arg_address_qualifier
    space = handle.get_arg_info(number, info.ADDRESS_QUALIFIER)
    is_const = handle.get_arg_info(number, info.TYPE_QUALIFIER) & cl.kernel_arg_type_qualifier.CONST
    return Argument(
        handle.get_arg_info(number, info.NAME),
        handle.get_arg_info(number, info.TYPE_NAME).rstrip("* \0").replace("unsigned ", "u"),
        {spaces.LOCAL: "local", spaces.PRIVATE: "private"}.get(space, "global"),
        bool(is_const) or space == spaces.CONSTANT,
    )
