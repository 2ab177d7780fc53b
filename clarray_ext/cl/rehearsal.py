"""A context that plans like a real one but allocates, builds and launches nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .context import Context
from .memory import Buffer
from .programs import Launch


class ValueRead(RuntimeError):
    """Code that is only being planned asked for an array's values."""


@dataclass(eq=False)
class Placeholder:
    """Stands for a buffer."""

    nbytes: int
    contents: np.ndarray | None = None  # if it was uploaded


class Rehearsal(Context):
    """Shares a real context's device and kernels, and lists the launches that it would have made."""

    def __init__(self, real: Context) -> None:
        self.device, self.pool, self.programs = real.device, real.pool, real.programs
        self.launches: list[tuple[Launch, Sequence[Any]]] = []
        self._reset_graph_state()

    def allocate(self, nbytes: int) -> Buffer:
        self.check_fits(nbytes)
        return Placeholder(nbytes)

    def launch(self, launch: Launch, arguments: Sequence[Any], receipt: list[Any]) -> None:
        self.launches.append((launch, arguments))

    def upload(self, host: np.ndarray) -> Buffer:
        return Placeholder(host.nbytes, host.copy())

    def download(self, buffer: Buffer, offset: int, nbytes: int) -> np.ndarray:
        raise ValueRead("it reads an array's values, which are not known while it is being planned")

    def finish(self) -> None:
        pass
