"""The groups that a write touches. A group is the elements that share one scale and zero point."""

from typing import NamedTuple

from ..base.layout import Shape
from .selection import Window


class Groups(NamedTuple):
    """Each window has the store's axes, in the store's order."""

    elements: Window  # onto the store: all of every group that is touched
    parameters: Window  # onto the scales or zero points of those groups
    written: Window  # onto an array of `elements`: the write itself, with its own axes

    @classmethod
    def touched_by(cls, window: Window, shape: Shape, axis: int | None, block_size: int | None) -> "Groups":
        """For a window that is not empty, onto a store with this shape, axis and block size."""
        elements, parameters, starts, steps = [], [], [], list(window.steps)
        for stored, (start, length) in enumerate(zip(window.starts, shape, strict=True)):
            own = window.find(stored)
            count, step = (1, 1) if own is None else (window.shape[own], window.steps[own])
            size = (block_size or 1) if stored == axis else 1 if block_size else length
            indices = range(start, start + count * step, step)
            if size == 1:
                elements.append(indices)
                parameters.append(indices)
                starts.append(0)
                if own is not None:
                    steps[own] = 1
            else:
                first, last = sorted((indices[0] // size, indices[-1] // size))
                elements.append(range(first * size, min((last + 1) * size, length)))
                parameters.append(range(first, last + 1))
                starts.append(start - first * size)
        return cls(
            _box(elements), _box(parameters), window._replace(steps=tuple(steps), starts=tuple(starts))
        )


def _box(ranges: list[range]) -> Window:
    whole = Window.whole(tuple(map(len, ranges)))
    return whole._replace(steps=tuple(r.step for r in ranges), starts=tuple(r.start for r in ranges))
