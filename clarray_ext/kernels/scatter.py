"""The scatter skeleton: writes through an array of offsets."""

from collections.abc import Sequence
from math import prod
from typing import Any

from ..base.dtypes import BOOL, INT64, DType
from ..base.integers import ceil_div, next_power_of_two
from ..codegen.casts import cast_op
from ..codegen.design import Design
from ..codegen.loader import MAX_LANES, make_loader
from ..codegen.lowering import lower
from ..codegen.op import Op, dtype_of, read_source
from ..codegen.plans import Skeleton
from ..codegen.structure import BUFFER, Graph
from ..graph.launcher import launch
from ..graph.node import Node
from ..graph.storage import View
from ..graph.write import writable_buffer
from .spans import group_size, share_out

MAX_OWNERS = 1 << 14  # threads


def scatter(
    target: View,
    offsets: Node,
    values: Node,
    mask: Node | None = None,
    *,
    combine: Op | None = None,
    in_order: bool = False,
) -> None:
    """Write values, where `mask` holds, at offsets from the target's first element.

    The values and the mask broadcast to the offsets, which are not checked. With `combine`, an element
    becomes `combine(element, value)`. Offsets may repeat only with equal values, or `in_order`: then
    a work-item goes through all of them.
    """
    if offsets.layout.size:
        launch_into(target, _design, (combine, in_order), [offsets, values, *([mask] if mask else [])])


def launch_into(
    target: View,
    skeleton: Skeleton,
    settings: tuple[Any, ...],
    roots: Sequence[Node],
    parameters: Sequence[Any] = (),
) -> None:
    """Launch a skeleton that changes an array in place.

    Its settings start with the dtype and the elements in the buffer. Its parameters end with the buffer
    and the array's offset.
    """
    context, dtype = roots[0].context, target._layout.dtype
    with context.lock:
        # Being held, those that read the target are computed before it changes.
        inputs = [View._of(node) for node in roots]
        buffer = writable_buffer(target)
        settings = dtype, target._storage.node.layout.nbytes // dtype.itemsize, *settings
        launch(
            context,
            skeleton,
            settings,
            [held._value() for held in inputs],
            (*parameters, buffer, target._offset),
        )


def combining_functions(combine: Op, dtype: DType) -> dict[str, tuple[Op, int]]:
    """The steps of `element = combine(element, value)`, for elements of `dtype`."""
    return {
        "widen": (cast_op(dtype, dtype_of(combine.parameters[0])), 1),
        "combine": (combine, 1),
        "narrow": (cast_op(combine.result, dtype), 1),
    }


def _design(graph: Graph, dtype: DType, reach: int, combine: Op | None, in_order: bool) -> Design:
    device, offset = graph.device, graph.layout().dtype
    value = dtype_of(combine.parameters[1]) if combine else dtype
    flow = lower(graph, range(len(graph.roots)), dtypes=[offset, value, BOOL])
    size, lanes = prod(flow.shape), MAX_LANES if device.is_cpu else 1
    span = size if in_order else share_out(device, 1, size, lanes)[0] if device.is_cpu else 1
    has_owners = in_order and not device.is_cpu
    owners = next_power_of_two(min(reach, size, MAX_OWNERS) // group_size(device)) if has_owners else 0
    return Design(
        "scatter",
        read_source(__file__, "scatter.cl"),
        groups=owners or ceil_div(size, span * group_size(device)),
        group_size=group_size(device),
        loaders=[make_loader("a", flow, [range(len(flow.shape))], lanes, device)],
        parameters={"out": BUFFER, "origin": INT64},
        sizes={"span": span, "reach": max(reach, span * group_size(device))},
        defines={
            "OWNERS": int(has_owners),
            "LANES": lanes,
            "MASKED": int(len(graph.roots) > 2),
            "COMBINES": int(bool(combine)),
        },
        types={
            "offset": (offset, lanes),
            "value": (value, lanes),
            "mask": (BOOL, lanes),
            "target": (dtype, 1),
        },
        functions=combining_functions(combine, dtype) if combine else {},
        nbytes=size * dtype.itemsize,
    )
