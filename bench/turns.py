"""Lets processes prepare their workloads side by side, and time them one at a time."""

from contextlib import contextmanager
from fcntl import LOCK_EX, LOCK_SH, LOCK_UN, flock


class Turns:
    def __init__(self, folder):
        self._machine, self._queue = (open(folder / name, "w") for name in ("machine", "queue"))  # noqa: SIM115

    def __enter__(self):
        flock(self._queue, LOCK_EX)  # first let everyone who is waiting take their turn
        flock(self._machine, LOCK_SH)
        flock(self._queue, LOCK_UN)
        return self

    def __exit__(self, *exception):
        self._machine.close()
        self._queue.close()

    @contextmanager
    def alone(self):
        flock(self._machine, LOCK_UN)
        flock(self._queue, LOCK_SH)
        flock(self._machine, LOCK_EX)
        yield
        flock(self._machine, LOCK_UN)
        flock(self._queue, LOCK_UN)
        self.__enter__()
