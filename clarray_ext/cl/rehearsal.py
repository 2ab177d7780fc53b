"""A context that plans like a real one but allocates, builds and launches nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from weakref import ref

import numpy as np

from ..errors import ValueReadError
from .context import Context
from .memory import Buffer
from .programs import Launch


@dataclass(eq=False)
class Placeholder:
    """Stands for a buffer."""

    nbytes: int
    contents: np.ndarray | None = None  # if it was uploaded
    overwritten: bool = False


class Check(NamedTuple):
    """A call of `Context.check`, without its buffer."""

    nbytes: int
    judge: Callable[[np.ndarray], None]


class Rehearsal(Context):
    """Shares a real context's device and kernels, and lists the steps that it would have taken."""

    def __init__(self, real: Context) -> None:
        self.device = replace(real.device, context=ref(self))
        self.pool, self.programs, self.board = real.pool, real.programs, real.board
        self.steps: list[tuple[Launch | Check, Sequence[Any]]] = []
        self.uploaded = 0  # bytes
        self.lock = real.lock  # it guards the shared kernels and plans
        self.plans, self.likely_plans, self.calls = real.plans, real.likely_plans, None
        self._start_graph()

    @property
    def launches(self) -> list[tuple[Launch, Sequence[Any]]]:
        return [(step, arguments) for step, arguments in self.steps if isinstance(step, Launch)]

    def has_used(self, buffer: Buffer) -> bool:
        return any(argument is buffer for _, arguments in self.steps for argument in arguments)

    def allocate(self, nbytes: int) -> Buffer:
        self.check_fits(nbytes)
        return Placeholder(nbytes)

    def launch(self, launch: Launch, arguments: Sequence[Any], receipt: list[Any] | None = None) -> None:
        self.steps.append((launch, arguments))

    def upload(self, host: np.ndarray) -> Buffer:
        self.check_fits(host.nbytes)
        self.uploaded += host.nbytes
        return Placeholder(host.nbytes, host.copy())

    def download(self, buffer: Buffer, offset: int, nbytes: int) -> np.ndarray:
        if buffer.contents is not None and not self.has_used(buffer):
            return buffer.contents.reshape(-1).view(np.uint8)[offset : offset + nbytes].copy()
        raise ValueReadError(
            "the function reads an array's values, which are not known while it is being configured. "
            "`if`, float(), printing, conversion to NumPy, and results whose shape depends on values "
            "(such as x[x > 0]) all do; np.where does not"
        )

    def will_overwrite(self, buffer: Buffer) -> None:
        buffer.overwritten = True

    def check(self, buffer: Buffer, nbytes: int, judge: Callable[[np.ndarray], None]) -> None:
        self.steps.append((Check(nbytes, judge), (buffer,)))

    def finish(self) -> None:
        pass
