"""The one implementation behind every filter: it picks a method for the window."""

from collections.abc import Sequence
from typing import Any

from ..array import CLArray
from ..base.dtypes import scalar_converter
from ..base.layout import dense_like
from ..graph.launcher import launch_dropped
from ..graph.node import Node, computed
from ..graph.record import convert
from .arguments import constant_of
from .counting import filter_by_counting, plan_counting
from .job import BORDERS, Border, Job
from .pad import pad, plan_padding
from .separable import filter_box
from .tiled import MAX_BOX_SIDE, filter_tiles, plan_tiles
from .window import Window, frame_of

MAX_JOINT_SIDES = 22  # summed over a box; beyond it, a minimum or maximum is faster one axis at a time


def select(image: CLArray, window: Window, rank: int, borders: Sequence[str], constant: Any) -> CLArray:
    """The value of this rank, from the lowest, in each pixel's window. `borders` has one for each axis."""
    outside = constant_of(image.dtype, constant if "constant" in borders else 0)
    if not image.size or all(n == 1 for n in window.shape):
        return image.copy("K")
    sides = [n for n in window.shape if n > 1]
    is_separable = window.mask is None and rank in (0, window.cells - 1) and len(sides) > 1
    if is_separable and sum(sides) > MAX_JOINT_SIDES and max(sides) <= MAX_BOX_SIDE:
        for line in window.lines():
            image = select(image, line, line.cells - 1 if rank else 0, borders, constant)
        return image
    frame = frame_of(image._layout, window)
    z, y, x = (0 if axis is None else BORDERS.index(borders[axis]) for axis in frame.filtered)
    border = Border(z, y, x, scalar_converter(image.dtype)(outside))
    with image.context.lock:
        launch_dropped(image.context)
        result = _run(image._value(), Job(frame, rank), border)
    layout = dense_like(image._layout, image.dtype)
    return CLArray._of(result if result.layout is layout else convert(result, layout))


def _run(node: Node, job: Job, border: Border) -> Node:
    device = node.context.device
    if tiling := plan_tiles(job, device):
        return filter_tiles(node, tiling, border)
    padding = plan_padding(job, device)
    padded = pad(node, padding, border)
    if job.is_extreme and job.frame.window.mask is None:
        return computed(node.context, job.frame.result, filter_box(padded, padding).buffer)
    return filter_by_counting(padded, plan_counting(padding, device))
