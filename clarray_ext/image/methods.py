"""The two functions behind every filter, `select` and `weigh`. They pick a method for the window."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import DType, scalar_converter
from ..base.layout import Layout, dense, dense_like
from ..cl.device import Device
from ..codegen.op import DIVISION, Op
from ..graph.launcher import compute, launch_dropped
from ..graph.node import Node, computed
from ..graph.record import apply, convert
from ..kernels.fft.tables import on_device
from .arguments import constant_of
from .job import BORDERS, Border, Job
from .keys import key_to_bits
from .pad import pad, plan_padding
from .runs import fill_levels, over_box
from .selection import MAX_BOX_SIDE, Selection
from .tables import filter_by_table, plan_counting, plan_extreme, plan_weighing
from .tiled import Tiling, filter_tiles, plan_tiles
from .weighing import HIGHEST, LOWEST, MEAN, Stage, Weighing
from .window import MAX_FILTERED_AXES, Window, frame_of

MAX_JOINT_SIDES = 22  # summed over a box; beyond it, a minimum or maximum is faster one axis at a time
MAX_JOINT_CELLS = 49  # likewise for the stages of a linear filter
FEW_PIXELS = 1 << 12  # up to which a second launch costs less than a build for each new shape of weights
PAD_MODES: dict[str, Any] = dict(
    zip(BORDERS, ("edge", "constant", "symmetric", "reflect", "wrap"), strict=True)
)


def select(image: CLArray, window: Window, rank: int, borders: Sequence[str], constant: Any) -> CLArray:
    """The value of this rank, from the lowest, in each pixel's window. `borders` has one for each axis."""
    outside = constant_of(image.dtype, constant if "constant" in borders else 0)
    sides = window.sides
    if not image.size or not sides:
        return image.copy("K")
    if window.mask is None and rank in (0, window.cells - 1) and len(sides) > 1:
        is_large = sum(sides) > MAX_JOINT_SIDES and max(sides) <= MAX_BOX_SIDE
        if is_large or len(sides) > MAX_FILTERED_AXES:
            for line in window.lines():
                image = select(image, line, line.cells - 1 if rank else 0, borders, constant)
            return image
    if len(sides) > MAX_FILTERED_AXES:
        return _with_fewer_axes(image, window, borders, outside, partial(select, rank=rank, constant=outside))
    job = Selection(frame_of(image._layout, window, image.dtype), image.dtype, rank)
    return _run(image, job, borders, outside, None)


def weigh(
    image: CLArray,
    combine: str,
    stages: Sequence[Stage],
    weights: Sequence[Any],
    borders: Sequence[str],
    constant: float,
    work: DType,
    dtype: DType,
) -> CLArray:
    """Run filters along different axes in turn, in the float `work`. Each one's result is cast to `dtype`.

    `weights` has a float64 vector for each stage, as in weighing.py. A lone one may be on the device.
    """
    if not image.size or not stages:
        return image.astype(dtype)
    rounded = image.dtype if combine in (LOWEST, HIGHEST) else dtype
    if len(stages[0].window.sides) > MAX_FILTERED_AXES:

        def weigh_volumes(volumes: CLArray, window: Window, borders: Sequence[str]) -> CLArray:
            job = _weighing(volumes, combine, [Stage(window, stages[0].order)], work, dtype, rounded)
            return _weigh(volumes, job, weights, borders, constant)

        return _with_fewer_axes(image.astype(work), stages[0].window, borders, constant, weigh_volumes)
    for count in range(min(len(stages), MAX_FILTERED_AXES), 0, -1):
        if count == 1 or _can_join(stages[:count], borders, constant):
            job = _weighing(image, combine, stages[:count], work, dtype, rounded)
            if count == 1 or _tiling(job, image.context.device):
                break
    image = _weigh(image, job, weights[:count], borders, constant)
    if count == len(stages):
        return image
    return weigh(image, combine, stages[count:], weights[count:], borders, constant, work, dtype)


def _can_join(stages: Sequence[Stage], borders: Sequence[str], constant: float) -> bool:
    """One kernel would filter the border's constant too, where a later stage must see the constant itself."""
    later = {borders[axis] for stage in stages[1:] for axis, n in enumerate(stage.window.shape) if n > 1}
    cells = Window.around([stage.window for stage in stages]).cells
    return cells <= MAX_JOINT_CELLS and not ("constant" in later and constant)


def _weighing(
    image: CLArray, combine: str, stages: Sequence[Stage], work: DType, dtype: DType, rounded: DType
) -> Weighing:
    frame = frame_of(image._layout, Window.around([stage.window for stage in stages]), dtype)
    return Weighing(frame, work, combine, tuple(stages), rounded)


def _weigh(
    image: CLArray, job: Weighing, weights: Sequence[Any], borders: Sequence[str], constant: float
) -> CLArray:
    if job.combine == MEAN:
        return _run(image, job, borders, constant, None)
    if isinstance(weights[0], CLArray):
        compute(table := asarray(weights[0], job.dtype, device=image.device, copy=True)._value())
    else:
        with image.context.lock:
            table = on_device(
                image.context, (job.dtype, np.frombuffer, b"".join(map(np.ndarray.tobytes, weights)))
            )
    return _run(image, job, borders, constant, table)


def _with_fewer_axes(
    image: CLArray,
    window: Window,
    borders: Sequence[str],
    constant: Any,
    apply_filter: Callable[..., CLArray],
) -> CLArray:
    """The kernels loop over three of a window's axes. So pad all but its last two, and join those."""
    *outer, y, x = (axis for axis, side in enumerate(window.shape) if side > 1)
    padded = image
    for axis in outer:
        widths = [(0, 0)] * image.ndim
        widths[axis] = window.before[axis], window.shape[axis] - 1 - window.before[axis]
        settings: Any = {"constant_values": constant} if borders[axis] == "constant" else {}
        padded = asarray(np.pad(padded, widths, PAD_MODES[borders[axis]], **settings))
    others = [axis for axis, side in enumerate(window.shape) if side == 1]
    order, planes = [*others, *outer, y, x], [padded.shape[axis] for axis in outer]
    *places, ys, xs = np.nonzero(window.as_array().squeeze())
    zs = np.ravel_multi_index(places, planes)
    mask = np.zeros((1, zs[-1] + 1, window.shape[y], window.shape[x]), bool)
    mask[0, zs, ys, xs] = True
    flat = Window.of(mask.shape, mask)._replace(before=(0, 0, window.before[y], window.before[x]))
    padded = padded.transpose(order)
    volumes = padded.reshape(-1, prod(planes), image.shape[y], image.shape[x])
    result = apply_filter(volumes, flat, borders=["replicate", "replicate", borders[y], borders[x]])
    return result.reshape(padded.shape).transpose(np.argsort(order))[tuple(map(slice, image.shape))].copy()


def _run(image: CLArray, job: Job, borders: Sequence[str], outside: Any, weights: Node | None) -> CLArray:
    z, y, x = (0 if axis is None else BORDERS.index(borders[axis]) for axis in job.frame.filtered)
    border = Border(z, y, x, scalar_converter(job.dtype)(outside))
    with image.context.lock:
        launch_dropped(image.context)
        result = _by_best_method(image._value(), job, border, [] if weights is None else [weights.buffer])
    layout = dense_like(image._layout, result.dtype)
    return CLArray._of(result if result.layout is layout else convert(result, layout))


def _tiling(job: Job, device: Device) -> Tiling | None:
    is_small = isinstance(job, Weighing) and job.frame.result.size <= FEW_PIXELS
    return None if is_small else plan_tiles(job, device)


def _by_best_method(node: Node, job: Job, border: Border, weights: list[Any]) -> Node:
    device, frame = node.context.device, job.frame
    if tiling := _tiling(job, device):
        return filter_tiles(node, tiling, (*border, *weights))
    padding = plan_padding(job, device)
    node.context.check_fits(padding.layout.nbytes)
    if isinstance(job, Weighing):
        if job.combine != MEAN or job.network_rows:
            table = plan_weighing(padding, job, device)
            return filter_by_table(pad(node, padding, border), table, weights)
        divide = Op("divide", (job.keys,) * 2, job.keys, "DIVIDE(x, y)", DIVISION)
        mean = apply(divide, over_box("sum", pad(node, padding, border), padding), frame.window.cells)
        return _stored(mean, frame.result.dtype, frame.result)
    assert isinstance(job, Selection)
    if not job.is_extreme:
        table = plan_counting(padding, job, device)
        return filter_by_table(pad(node, padding, border), table, [])
    if frame.window.mask is None:
        to_bits = Op("from_key", (job.keys,), job.keys, key_to_bits(job.dtype))
        bits = apply(to_bits, over_box(job.extreme, pad(node, padding, border), padding))
        return _stored(bits, job.keys, frame.result)
    table = plan_extreme(padding, device)
    stack = pad(node, padding, border, table.levels)
    fill_levels(job.extreme, stack, padding)
    return filter_by_table(stack, table, [])


def _stored(node: Node, dtype: DType, layout: Layout) -> Node:
    """Values over a frame's extents, cast to `dtype`, as the bytes of its result."""
    compute(packed := convert(node, dense(dtype, node.shape)))
    return computed(node.context, layout, packed.buffer)
