"""What happened on the devices, for whoever is profiling."""

import time
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Event:
    kind: str  # kernel, upload, download, compile, allocation or fallback
    name: str
    start: float  # by time.perf_counter
    seconds: float  # device time for a kernel, host time for the rest
    nbytes: int = 0
    source: str = ""

    @property
    def gb_per_s(self) -> float:
        return self.nbytes / self.seconds / 1e9 if self.seconds else 0.0


listeners: list[list[Event]] = []


def report(
    kind: str, name: str, start: float, nbytes: int = 0, *, seconds: float | None = None, source: str = ""
) -> None:
    if listeners:
        elapsed = time.perf_counter() - start if seconds is None else seconds
        event = Event(kind, name, start, elapsed, nbytes, source)
        for listener in tuple(listeners):
            listener.append(event)
