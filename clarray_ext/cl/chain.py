"""Runs a sequence of tiny kernels as one launch.

A launch costs the host several microseconds, and a step within one work-group costs the device a fraction
of one. So kernels of one work-group wait, and a sequence that comes often gets a kernel that calls them in
turn. That is built in the background, since a build takes longer than thousands of launches. Until then, and
for other sequences, they are launched one by one.
"""

import re
from collections.abc import Sequence
from concurrent.futures import Future
from itertools import accumulate
from typing import Any

from ..base.dtypes import memory_type
from .device import Device
from .programs import Kernel, ProgramCache
from .threads import worker_threads

MAX_STEPS = 8
# A chain is built once it would have saved so many launches within so many flushes. Going by a rate, and not
# by a total, keeps a program's later runs free of builds.
SAVING_TO_BUILD, WINDOW = 128, 512

_MACRO = re.compile(r"^\s*#define (\w+)", re.MULTILINE)
_DEFINED = re.compile(
    r"^\s*(?:(?:INLINE|OVERLOAD) [\w *]*?(\w+)\(|typedef .*?(\w+);$|constant [\w ]*?(\w+)\[)", re.MULTILINE
)


class Chain:
    """The first `length` of some waiting kernels, which are as many as one launch has arguments for."""

    __slots__ = ("_build", "_saving", "_since", "_steps", "kernel", "length")

    def __init__(self, waiting: Sequence[Kernel], device: Device) -> None:
        sizes = (sum(max(8, dtype.itemsize) if dtype else 8 for dtype in k.argument_dtypes) for k in waiting)
        self.length = sum(total <= device.max_argument_bytes for total in accumulate(sizes))
        self._steps, self._saving, self._since = waiting[: self.length], 0, 0
        self._build: Future[tuple[Kernel, Any]] | None = None
        self.kernel: Kernel | None = None

    def note_use(self, flushes: int, programs: ProgramCache) -> None:
        """Told when the steps are launched singly."""
        if flushes - self._since > WINDOW:
            self._saving, self._since = 0, flushes
        self._saving += self.length - 1
        if self._saving >= SAVING_TO_BUILD and self._steps:
            steps, self._steps = self._steps, ()
            self._build = worker_threads().submit(lambda: (k := _joined(steps), programs.compile(k)[0]))
        elif self._build and self._build.done():
            build, self._build = self._build, None
            if not build.exception():
                programs.keep(*build.result())
                self.kernel = build.result()[0]

    def give_up(self) -> None:
        """The steps together need more than the device has."""
        self.kernel = None


def _joined(steps: Sequence[Kernel]) -> Kernel:
    """Each kernel's source comes once, with its own suffix on all that it defines. See prelude.cl."""
    numbers = {kernel: number for number, kernel in enumerate(dict.fromkeys(steps))}
    parts, macros = [], ["CHAIN_STEP"]
    for kernel, number in numbers.items():
        names = {"".join(groups) for groups in _DEFINED.findall(kernel.source)}
        parts += [f"#undef {name}" for name in macros]
        parts += [f"#define {name} {name}_step{number}" for name in sorted(names)]
        parts += [f"#define CHAIN_STEP step{number}", kernel.source]
        macros = sorted({"CHAIN_STEP", *names, *_MACRO.findall(kernel.source)})
    declared, calls = [], []
    for place, kernel in enumerate(steps):
        given = {f"step{place}_{k}": dtype for k, dtype in enumerate(kernel.argument_dtypes)}
        declared += [f"{memory_type(dtype) if dtype else 'global uchar *'} {n}" for n, dtype in given.items()]
        calls.append(f"step{numbers[kernel]}({', '.join(given)}, scratch);")
    between = "\n    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);\n    "
    parts.append(
        f"kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void run({', '.join(declared)}) {{\n"
        f"    local ulong4 scratch[GROUP_SIZE];\n    {between.join(calls)}\n}}"
    )
    dtypes = [dtype for kernel in steps for dtype in kernel.argument_dtypes]
    return Kernel("; ".join(kernel.label for kernel in steps), "\n".join(parts), dtypes, steps[0].group)
