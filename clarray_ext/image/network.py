"""Selection networks: straight-line minima and maxima that give one rank of neighbouring windows.

Windows that lie above one another share most of their cells. The shared cells are merged into a sorted
run once, and those that can no longer have the wanted rank are dropped. The windows are then split in
two halves, and each half does the same with the cells that its own windows share.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from .window import Window

Cell: TypeAlias = tuple[int, int, int]  # y, z, x
Run: TypeAlias = list[int]  # steps whose values ascend
Join: TypeAlias = Callable[[Run, Run], Run]


class Network(NamedTuple):
    code: str  # C over the macros TAP, LOW, HIGH, POISON and PUT
    steps: int


@lru_cache(256)
def selection_network(window: Window, rank: int, rows: int, with_nan: bool) -> Network:
    """For `rows` windows, each one row below the last. `rows` is a power of two.

    `with_nan` lets the highest key win wherever a window holds it.
    """
    cells = np.argwhere(window.as_array()).tolist()
    windows = [frozenset((y + row, z, x) for z, y, x in cells) for row in range(rows)]
    networks = []
    # Sharing among more windows means merging fewer cells at a time, which does not always pay.
    for together in (1 << power for power in range(rows.bit_length())):
        builder, results = _Builder(), []
        for first in range(0, rows, together):
            some = windows[first : first + together]
            if rank in (0, len(cells) - 1):
                chosen = builder.extreme([], some, -1 if rank else 0)
            else:
                chosen = builder.select([], some, rank)
            if with_nan:
                highest = builder.select([], some, len(cells) - 1)  # mostly steps that the sorting made
                chosen = [builder.step("POISON", *pair) for pair in zip(chosen, highest, strict=True)]
            results += chosen
        networks.append(builder.finish(results))
    return min(networks, key=lambda network: network.steps)


class _Builder:
    """Equal steps are made once, and only those that a result needs are written out."""

    def __init__(self) -> None:
        self.numbers: dict[tuple[str, tuple[int, ...]], int] = {}

    def step(self, name: str, *operands: int) -> int:
        return self.numbers.setdefault((name, operands), len(self.numbers))

    def exchange(self, a: int, b: int) -> Run:
        return [self.step(name, min(a, b), max(a, b)) for name in ("LOW", "HIGH")]

    def merge(self, a: Run, b: Run) -> Run:
        """Batcher's odd-even merge, for runs of any lengths."""
        if not a or not b:
            return a or b
        if len(a) == len(b) == 1:
            return self.exchange(a[0], b[0])
        even, odd = self.merge(a[::2], b[::2]), self.merge(a[1::2], b[1::2])
        pairs = list(zip(odd, even[1:], strict=False))
        middle = [step for pair in pairs for step in self.exchange(*pair)]
        return [even[0], *middle, *odd[len(pairs) :], *even[len(pairs) + 1 :]]

    def sort(self, cells: Sequence[Cell], join: Join) -> Run:
        """Splits between rows before it splits a row, so that other windows find the same steps."""
        if len(cells) <= 1:
            return [self.step("TAP", *cell) for cell in cells]
        axis = next(axis for axis in range(3) if cells[0][axis] != cells[-1][axis])
        places = sorted({cell[axis] for cell in cells})
        cut = places[len(places) // 2]
        first, second = [c for c in cells if c[axis] < cut], [c for c in cells if c[axis] >= cut]
        return join(self.sort(first, join), self.sort(second, join))

    def select(self, run: Run, windows: Sequence[frozenset[Cell]], rank: int) -> list[int]:
        """For each window, the step with this rank among its cells and `run`."""
        shared = frozenset.intersection(*windows)
        run = self.merge(run, self.sort(sorted(shared), self.merge))
        windows = [window - shared for window in windows]
        too_low = max(0, rank - len(windows[0]))
        run, rank = run[too_low : rank + 1], rank - too_low
        if len(windows) == 1:
            return run
        half = len(windows) // 2
        return self.select(run, windows[:half], rank) + self.select(run, windows[half:], rank)

    def extreme(self, run: Run, windows: Sequence[frozenset[Cell]], end: int) -> list[int]:
        """`select` for the lowest (`end` is 0) or the highest (-1), whose runs need only that one step."""

        def join(a: Run, b: Run) -> Run:
            return [self.exchange(*a, *b)[end]] if a and b else a or b

        shared = frozenset.intersection(*windows)
        run = join(run, self.sort(sorted(shared), join))
        windows, half = [window - shared for window in windows], len(windows) // 2
        return (
            self.extreme(run, windows[:half], end) + self.extreme(run, windows[half:], end) if half else run
        )

    def finish(self, results: list[int]) -> Network:
        """Row by row, and each value just before its first use, which keeps few of them alive."""
        steps = list(self.numbers)
        needed = set(results)
        for number in reversed(range(len(steps))):
            if number in needed and steps[number][0] != "TAP":
                needed.update(steps[number][1])
        count, lines = len(needed), []

        def write(number: int) -> None:
            if number not in needed:
                return
            name, operands = steps[number]
            for operand in () if name == "TAP" else operands:
                write(operand)
            listed = ", ".join(str(n) if name == "TAP" else f"v{n}" for n in operands)
            # Both results of an exchange come together, so that its operands die there.
            for part in self.exchange(*operands) if name in ("LOW", "HIGH") else [number]:
                if part in needed:
                    needed.remove(part)
                    lines.append(f"work_v v{part} = {steps[part][0]}({listed});")

        for row, result in enumerate(results):
            write(result)
            lines.append(f"PUT({row}, v{result});")
        return Network(" \\\n    ".join(lines), count)
