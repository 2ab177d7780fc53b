"""Minima, maxima and sums over runs of cells, in a number of passes that grows with the logarithm of a run.

Where each element stands for a run of `n`, eight of them, `n` apart, give a run of `8 n`. All passes take
the padded copy as one flat row, so they also work out some elements that no result needs.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ..base.dtypes import DType
from ..base.layout import Layout, dense
from ..codegen.op import Op
from ..graph.launcher import assign, compute
from ..graph.node import Node
from ..graph.record import apply, view
from .pad import Padding

TAPS = 8
GROWTH = 4  # of a run's length, from one level to the next
COMBINE = {"min": "min(x0, {})", "max": "max(x0, {})", "sum": "x0 + {}"}


@cache
def _combining(name: str, keys: DType, taps: int) -> Op:
    names = tuple(f"x{tap}" for tap in range(taps))
    steps = "".join(f"x0 = {COMBINE[name].format(other)}; " for other in names[1:])
    return Op(f"run_{name}", (keys,) * taps, keys, steps + "return x0;", taps, names=names)


def _combined(name: str, taps: Sequence[tuple[Node, int]], length: int) -> Node:
    """`taps` are buffers, each with the offset of its first element."""
    layout = dense(taps[0][0].dtype, (length,))
    views = [view(node, layout, offset) for node, offset in taps]
    return apply(_combining(name, layout.dtype, len(views)), *views, layout=layout)


def _runs(name: str, node: Node, side: int, step: int) -> Node:
    """Each element, combined with the `side - 1` that follow it `step` apart."""
    compute(node)
    short = side // TAPS
    taps, done = [], 0
    if short > 1:
        compute(shorter := _runs(name, node, short, step))
        taps, done = [(shorter, k * short * step) for k in range(TAPS)], TAPS * short
        if name != "sum" and 0 < side - done <= short:  # an extreme may see a cell twice
            taps, done = [*taps, (shorter, (side - short) * step)], side
    taps += [(node, k * step) for k in range(done, side)]
    return _combined(name, taps, node.layout.size - (side - 1) * step)


def over_box(name: str, padded: Node, padding: Padding) -> Node:
    """The pending "min", "max" or "sum" of the keys in each window, over the frame's extents."""
    frame, node = padding.job.frame, padded
    for side, step in zip(frame.window.shape, padding.steps, strict=True):
        if side > 1:
            node = _runs(name, node, side, step)
    return view(node, Layout(node.dtype, frame.extents, padding.layout.strides), padding.corner)


def cover_with_runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Runs along x that cover a mask: their levels and first cells. A run's length is GROWTH ** level."""
    edges = np.diff(mask.astype(np.int8), axis=2, prepend=0, append=0)
    levels, corners = [], []
    for (z, y, start), stop in zip(np.argwhere(edges > 0).tolist(), np.nonzero(edges < 0)[2], strict=True):
        level = (int(stop - start).bit_length() - 1) // (GROWTH.bit_length() - 1)
        starts = [*range(start, stop - GROWTH**level, GROWTH**level), stop - GROWTH**level]
        levels += [level] * len(starts)
        corners += [(z, y, x) for x in starts]
    return np.array(levels), np.array(corners)


def fill_levels(name: str, stack: Node, padding: Padding) -> None:
    """After the padded copy, `stack` has room for as many elements for each further level of runs."""
    size = length = padding.layout.size
    for level in range(stack.layout.size // size - 1):
        step = GROWTH**level * padding.steps[2]
        length -= (GROWTH - 1) * step
        runs = _combined(name, [(stack, level * size + k * step) for k in range(GROWTH)], length)
        assign([view(stack, runs.layout, (level + 1) * size)], [runs])
