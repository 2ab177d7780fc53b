"""Sorting networks, for rows that fit in registers or local memory."""

from math import prod

from ..base.dtypes import DType
from ..base.integers import ceil_div, next_power_of_two
from ..base.layout import Layout, broadcast_strides
from ..cl.device import Device
from ..codegen.design import Design
from ..codegen.loader import MAX_LANES, make_loader
from ..codegen.lowering import Access, lower
from ..codegen.op import Op, read_source
from ..codegen.structure import BUFFER, Graph
from ..codegen.vendor import COLLECTIVES
from ..graph.launcher import launch
from ..graph.node import Node, computed
from .spans import group_size

LONGEST = 2048  # beyond this a radix sort does less work. On a GPU with positions, beyond half of it
IN_REGISTERS = 32  # the longest row that a GPU thread sorts alone
STRIDE_LIMIT = 8  # likewise if its elements are adjacent, so that neighbouring threads read far apart
THREAD_BYTES = 64  # of keys and positions that a GPU thread holds when it shares a row
CPU_BATCH = 1 << 13  # elements for one CPU work-item


def capacity(device: Device, key: DType, positions: bool) -> int:
    """The longest row that a network takes."""
    element = key.itemsize * (1 + positions) * (MAX_LANES if device.is_cpu else 1)
    longest = LONGEST // 2 if positions and not device.is_cpu else LONGEST
    return min(longest, next_power_of_two(device.local_memory // element) // 2)


def sort_by_network(keys: Node, axis: int, finish: Op, positions: bool, layout: Layout) -> Node:
    """`finish` of the sorted keys, or of the `positions` that they came from."""
    result = computed(keys.context, layout)
    launch(keys.context, _design, (axis, finish, positions, layout), [keys], (result.buffer,))
    return result


def _design(graph: Graph, axis: int, finish: Op, positions: bool, result: Layout) -> Design:
    device, source = graph.device, graph.layout()
    flow = lower(graph)
    others = [other for other in source.memory_order() if other != axis]
    rows, length = prod(source.shape[other] for other in others), source.shape[axis]
    padded, room = next_power_of_two(length), capacity(device, source.dtype, positions)
    adjacent = abs(source.strides[axis]) == 1 or result.strides[axis] == 1
    shared = not device.is_cpu and length > (STRIDE_LIMIT if adjacent else IN_REGISTERS)
    lanes = MAX_LANES if device.is_cpu else 1
    if shared:
        nbytes = min(THREAD_BYTES, next_power_of_two(device.local_memory // device.group_size) // 2)
        room = max(nbytes // (source.dtype.itemsize * (1 + positions)), padded // device.group_size)
        slots = room * device.group_size
        groups = ceil_div(rows * padded, slots)
    else:
        slots = lanes * max(1, CPU_BATCH // (lanes * length)) if device.is_cpu else 1
        groups = ceil_div(rows, slots * group_size(device))
        room = room if device.is_cpu else max(padded, 4)
    store = Access("out", result.dtype, broadcast_strides(result, result.shape))
    axes = [others, [axis]] if shared else [[axis], others]
    return Design(
        "sort",
        COLLECTIVES + read_source(__file__, "network.cl"),
        groups=groups,
        group_size=group_size(device),
        loaders=[make_loader("a", flow, axes, lanes, device, stores=[store])],
        parameters={"out": BUFFER},
        sizes={"rows": rows, "length": length, "stages": padded.bit_length() - 1, "slots": slots},
        defines={
            "LANES": lanes,
            "SHARED": int(shared),
            "POSITIONS": int(positions),
            "CAPACITY_BITS": room.bit_length() - 1,
        },
        types={"sort_key": (source.dtype, lanes)},
        functions={"finish": (finish, lanes)},
        work=source.size * padded.bit_length() ** 2,
    )
