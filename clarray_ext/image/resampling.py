"""Records resampling as a lazy operation, so that whatever follows fuses with it."""

from functools import lru_cache
from typing import NamedTuple

from ..base.dtypes import INT32, INT64, DType, register_dtype
from ..base.layout import Layout, Shape, dense
from ..cl.device import Device
from ..codegen.loader import MAX_LANES
from ..codegen.op import Op
from ..graph.node import Node
from ..graph.record import apply, index, view
from .interpolation import AXES, Recipe, interpolation
from .sampling import Sampler
from .window import MAX_CHANNELS

NARROW_LIMIT = 2**31 - 64  # leaves room for reading ahead
MIN_SPAN = 8  # CPUs cannot permute a register of fewer values by a vector of indices


class _Plan(NamedTuple):
    op: Op
    result: Layout
    layout: Layout  # the same memory, as the operation indexes it
    strides: tuple[Shape, ...]  # of the index operands
    scalars: tuple[float, ...]  # all but the constant


def resample(node: Node, samplers: tuple[Sampler, ...], result: DType, constant: float | None) -> Node:
    """The result is pending, and in C order. A wide sampler comes alone."""
    plan = _plan(node.layout, samplers, result, constant is not None, node.context.device)
    indices = (index(node.context, plan.layout.shape, strides) for strides in plan.strides)
    merged = apply(plan.op, node, *indices, *plan.scalars, constant or 0, layout=plan.layout)
    return view(merged, plan.result)


@lru_cache(256)
def _plan(
    source: Layout, samplers: tuple[Sampler, ...], result: DType, constant: bool, device: Device
) -> _Plan:
    shape, strides, last = list(source.shape), list(source.strides), samplers[-1].axis
    scalars: dict[str, float] = {"channel_stride": source.strides[-1], "end": source.high + 1}
    for letter, sampler in zip(AXES, samplers, strict=False):
        own = sampler.scalars() | {"stride": strides[sampler.axis]}
        scalars |= {f"{letter}_{name}": value for name, value in own.items()}
        shape[sampler.axis], strides[sampler.axis] = sampler.outputs, 0
    whole, channels = dense(result, tuple(shape)), 1
    span = min(MAX_LANES, device.register_bytes // register_dtype(result).itemsize)
    span = span if device.is_cpu and span >= MIN_SPAN else 0
    # Rows this short would waste the lanes.
    if last == len(shape) - 2 and shape[-1] <= (MAX_LANES if span else MAX_CHANNELS):
        channels = max(shape[-1], 1)
        shape[last:], strides[last:] = [shape[last] * shape[-1]], [0]
    dividend = shape[last] * (channels - 1) // 2  # below 2^31, a column's quotient is exact
    largest = max(source.high - source.low, dividend, *shape, *(sampler.largest_term for sampler in samplers))
    recipe = Recipe(
        source.dtype,
        result,
        INT32 if largest < NARROW_LIMIT else INT64,
        samplers[0].kind,
        len(samplers),
        constant,
        along_rows=last == len(shape) - 1,
        channels=channels,
        packed=source.strides[last] == channels and (channels == 1 or source.strides[-1] == 1),
        span=span,
    )
    op = interpolation(recipe)
    counters = (tuple(int(axis == sampler.axis) for axis in range(len(shape))) for sampler in samplers)
    values = tuple(scalars[name] for name in op.names if name in scalars)
    return _Plan(op, whole, dense(result, tuple(shape)), (tuple(strides), *counters), values)
