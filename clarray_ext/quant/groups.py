"""Groups, which are the elements that share one scale and zero point, and those that a write touches."""

from math import gcd, prod
from typing import NamedTuple

from ..base.integers import ceil_div
from ..base.layout import Shape
from .selection import Window


def group_shape(shape: Shape, axis: int | None, block_size: int | None) -> Shape:
    """How many groups lie along each axis."""
    if block_size:
        return tuple(ceil_div(n, block_size) if other == axis else n for other, n in enumerate(shape))
    return tuple(n if other == axis else 1 for other, n in enumerate(shape))


def same_axis(shape: Shape, axis: int, new_shape: Shape) -> int | None:
    """Where an axis is after a reshape, if that leaves it whole."""
    wanted = shape[axis], prod(shape[axis + 1 :])
    return next((k for k, n in enumerate(new_shape) if (n, prod(new_shape[k + 1 :])) == wanted), None)


def regroup(
    shape: Shape, axis: int | None, block_size: int | None, new_shape: Shape
) -> tuple[int | None, int | None, Shape] | None:
    """A store's axis and block size after a reshape, or None if its elements could share no parameters.

    Last comes the shape of the runs, which are the consecutive elements that lay in one group.
    """
    runs = group_shape(shape, axis, block_size)
    if axis is None:
        return None, None, runs
    if not new_shape:
        return None
    if block_size and new_shape[-1] == shape[-1]:
        return len(new_shape) - 1, block_size, runs
    if block_size:
        run = min(block_size, shape[-1])
        if shape[-1] % run:
            return None
    elif (kept := same_axis(shape, axis, new_shape)) is not None:
        return kept, None, runs
    else:
        run, runs = prod(shape[axis + 1 :]), (*shape[:axis], *runs[axis:])
    size = gcd(run, new_shape[-1])
    return None if size == 1 != block_size else (len(new_shape) - 1, size, runs)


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
