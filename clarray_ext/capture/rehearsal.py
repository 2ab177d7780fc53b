"""A context that plans like a real one but allocates, builds and launches nothing."""

import os
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from weakref import ref

import numpy as np

from ..base.errors import ValueReadError
from ..base.tracing import Trace, peek, pin
from ..cl.context import Context
from ..cl.memory import Buffer
from ..cl.programs import Job, Kernel

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class NotRepeatable(Exception):
    """The function does more than change and return arrays."""


@dataclass(eq=False)
class Placeholder:
    """Stands for a buffer."""

    nbytes: int
    contents: np.ndarray | None = None  # if it was uploaded
    overwritten: bool = False


class Step(NamedTuple):
    """A launch, or else a call of `Context.check`, whose arguments are the buffer, its size and the judge."""

    kernel: Kernel | None
    arguments: list[Any]
    job: Job | None = None


class _Script:
    """Stands for the queue of kernels."""

    def __init__(self, steps: list[Step]) -> None:
        self._steps, self.accepted = steps, 0

    def launch(self, kernel: Kernel, arguments: list[Any], job: Job) -> None:
        self._steps.append(Step(kernel, arguments, job))
        self.accepted += 1


class Rehearsal(Context):
    """Shares a real context's device, kernels and plans, and lists the steps that it would have taken."""

    def __init__(self, real: Context, trace: Trace | None = None) -> None:
        """With a trace, random numbers can be drawn."""
        self.device = replace(real.device, context=ref(self))
        self.pool, self.programs, self.plans, self.board = real.pool, real.programs, real.plans, real.board
        self.lock = real.lock  # it guards what is shared
        self.is_rehearsal, self.defers_producers, self.is_lasting = True, False, False
        self._start_graph()
        self.steps: list[Step] = []
        self.kernels: Any = _Script(self.steps)
        self.uploads: list[int] = []  # in bytes
        self.skipped_float_checks = False  # which `np.errstate` asked for
        self.trace = trace
        self.draws: dict[Any, int] = {}  # how many each random stream gives
        self.own_streams: list[Any] = []  # those that the function makes, which start anew at each call

    def has_used(self, buffer: Buffer) -> bool:
        return any(argument is buffer for step in self.steps for argument in step.arguments)

    def allocate(self, nbytes: int) -> Buffer:
        self.check_fits(peek(nbytes))
        return Placeholder(nbytes)

    def upload(self, host: np.ndarray) -> Buffer:
        self.check_fits(host.nbytes)
        self.uploads.append(host.nbytes)
        return Placeholder(host.nbytes, host.copy())

    def download(self, buffer: Buffer, offset: int, nbytes: int) -> np.ndarray:
        if buffer.contents is not None and not buffer.overwritten:
            return buffer.contents.reshape(-1).view(np.uint8)[pin(offset) : pin(offset + nbytes)].copy()
        raise ValueReadError(
            f"the function reads an array's values{_users_line()}, which are not known while it is being "
            "captured. `if`, float(), printing, conversion to NumPy, and results whose shape "
            "depends on values (such as x[x > 0]) all do; np.where does not"
        )

    def check(self, buffer: Buffer, nbytes: int, judge: Callable[[np.ndarray], None]) -> None:
        self.steps.append(Step(None, [buffer, nbytes, judge]))

    def finish(self) -> None:
        pass

    def share_queue(self) -> None:
        raise ValueError("a function that is being captured cannot share its arrays with pyopencl")


def _users_line() -> str:
    libraries = _PACKAGE, os.path.dirname(np.__file__) + os.sep
    for frame, line in traceback.walk_stack(None):
        name = frame.f_code.co_filename
        if name.startswith(_PACKAGE + "capture" + os.sep + "tape"):
            break
        if not name.startswith(libraries):
            text = traceback.FrameSummary(name, line, "").line
            return f" at {name}, line {line}" + (f" (`{text}`)" if text else "")
    return ""
