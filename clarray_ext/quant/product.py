"""The product of a few rows of floats with a quantized matrix, straight from its codes.

Such a product is bound by reading the matrix, so 4-bit weights can be several times faster than floats.
It is recorded as a reduction is, so that its kernel can take in the work that follows.
"""

from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import FLOAT32, INT64, DType
from ..base.integers import ceil_div
from ..base.layout import dense
from ..cl.device import Device
from ..codegen import limits
from ..codegen.design import Design
from ..codegen.epilogue import lower_epilogue
from ..codegen.form import REDUCTION, Form
from ..codegen.loader import make_loader, vector_lanes
from ..codegen.lowering import lower_entries
from ..codegen.map import Goal, with_outputs
from ..codegen.op import TRANSCENDENTAL, Op, read_source
from ..codegen.structure import HELD, Graph
from ..codegen.vendor import COLLECTIVES, PERMUTE, PREFETCH, UNPACKING
from ..graph.launcher import compute
from ..graph.record import follow_reduction, record
from .coded import PARAMETERS
from .indexing import Store
from .selection import Window
from .weights import CHUNK, RUN, Weights, level_op, locate, reading

# The rows of x at which the general product, which decodes each weight less often, draws level.
GPU_FEW_ROWS, CPU_FEW_ROWS, CPU_FEW_ROWS_BY_TABLE = 48, 24, 96
GPU_BRIEF_WORK = 2 * limits.GPU_BRIEF_BYTES * limits.GPU_OPERATIONS_PER_BYTE  # in the time of a launch
LONG_ROW, MANY_ROWS = 4096, 8192  # of weights
MAX_NAMED = 2
CPU_AHEAD = 8192  # weights from those in use to those that are asked of memory
CPU_EPILOGUE_SHARE = 64  # weights that take as long as an operation on one sum, which uses a single lane
_NARROW = frozenset(np.dtype(code) for code in "? i1 u1 i2 u2 f2 f4".split())  # these give float32


class _Tiling(NamedTuple):
    group_size: int
    team: int  # work-items that share a row of weights
    rows: int  # of weights, for each team at a time
    batch: int  # rows of x that share a decoded weight
    rounds: int = 1  # of such rows of weights


def few_rows_product(x: Any, store: Store, window: Window, on_left: bool) -> CLArray | None:
    """`x @ w.T`, or `w @ x` if x is not `on_left`, for a window's matrix `w`. None if it does not apply."""
    if not isinstance(x, CLArray | np.ndarray) or x.dtype not in _NARROW or not (x.size and window.size):
        return None
    shape, (rows, length), context = x.shape, window.shape, store.context
    if not shape or shape[-1 if on_left else 0] != length or (len(shape) > 2 and not on_left):
        return None
    if (located := locate(store, window)) is None:
        return None
    weights, arrays, scalars = located
    if x.size > length * _most_rows(context.device, weights, length):
        return None
    x = x if isinstance(x, CLArray) else asarray(x, device=context)
    result = dense(FLOAT32, (*shape[:-1], rows) if on_left else (rows, *shape[1:]))
    buffers = [array._storage.node for array in arrays]
    for buffer in buffers:
        compute(buffer)
    node = record(context, _form(weights, on_left, x.dtype), result, (*buffers, x._value()), scalars)
    return CLArray._of(follow_reduction(node))


@cache
def _form(weights: Weights, on_left: bool, x: DType) -> Form:
    scalars = [FLOAT32 if name in PARAMETERS else INT64 for name in weights.scalars]
    parameters = (*weights.buffers, FLOAT32, *scalars)
    op = Op(f"product_{weights.scheme.name}", parameters, FLOAT32, "", TRANSCENDENTAL)
    return Form(REDUCTION, op, (*weights.buffers, x, *[None] * len(scalars)), _design, (weights, on_left))


def _uses_table(device: Device, weights: Weights) -> bool:
    """On a CPU, sixteen levels beat arithmetic in one register, and a tree of selections in two."""
    if weights.scheme.levels is None:
        return weights.scheme.bits <= 4 and device.is_cpu and device.register_bytes >= 64
    return weights.scheme.bits == 4 and (not device.is_cpu or device.register_bytes >= 32)


def _most_rows(device: Device, weights: Weights, length: int) -> int:
    if not device.is_cpu:
        return GPU_FEW_ROWS
    if weights.format.size > CHUNK or not _uses_table(device, weights):
        return CPU_FEW_ROWS
    return max(min(CPU_FEW_ROWS_BY_TABLE, length // 4), CPU_FEW_ROWS)


def _tiling(device: Device, batch: int, rows: int, length: int) -> _Tiling:
    if device.is_cpu:
        most = 5 if device.register_bytes >= 64 else 2  # that leave the sums in registers
        shared = next(n for n in range(1, most + 1) if n * ceil_div(batch, most) >= batch)
        return _Tiling(1, 1, 4, shared, rounds=4)
    shared = min(4, 1 << (batch - 1).bit_length())
    group_size = min(128, device.group_size)
    if shared == 1 and rows < MANY_ROWS and length >= LONG_ROW and group_size >= 64:
        return _Tiling(device.group_size, 64, 4, 1)  # half as many tiles to wait for
    team = min(32, group_size)
    while shared > 1 and shared * CHUNK * (team + 1) * FLOAT32.itemsize > device.local_memory // 2:
        shared //= 2
    return _Tiling(group_size, team, 2 if shared == 1 and rows < MANY_ROWS else 4, shared)


def _with_named(graph: Graph, position: int, goal: Goal) -> Goal:
    """The goal, and named values on the way to it, such as a residual. Later kernels then read less."""
    named = [
        later
        for later, entry in enumerate(graph.entries)
        if entry.is_pending and entry.state & HELD and position in graph.below[later] - {later}
        if later not in goal.wanted and entry.layout.shape == goal.shape
    ]
    return goal if goal.target else goal._replace(wanted=[*goal.wanted, *named[-MAX_NAMED:]])


def _design(graph: Graph, position: int, goal: Goal) -> Design | None:
    device, entry = graph.device, graph.entries[position]
    (weights, on_left), (*buffers, x) = entry.form.detail, entry.sources
    shape, rows = graph.entries[x].layout.shape, entry.layout.shape[-1 if on_left else 0]
    inner = len(shape) - 1 if on_left else 0
    length, batch = shape[inner], prod(shape) // shape[inner]
    after = lower_epilogue(graph, position, _with_named(graph, position, goal), "total", entry.layout.size)
    if after is None or (device.is_cpu and after.flow.cost * CPU_EPILOGUE_SHARE > max(length, 256)):
        return None
    outputs, stores = [*after.outputs], after.store_calls()
    if position not in outputs:  # the sums are few, and to get them again would take all the weights
        stores += f" ((global float *)out{len(outputs)})[i] = total;"
        outputs.append(position)

    tiling = _tiling(device, batch, rows, length)
    row_groups = ceil_div(rows, tiling.group_size // tiling.team * tiling.rows * tiling.rounds)
    batches = ceil_div(batch, tiling.batch)
    # Every work-group evaluates x. Beyond a cast, that pays only if all of it takes less than a launch.
    is_brief = not device.is_cpu and graph.cost(x) * prod(shape) * row_groups <= GPU_BRIEF_WORK
    before = lower_entries(graph, [x], shape, dtypes=[FLOAT32], reads=1 if is_brief else 8)
    groups = [[axis for axis in range(len(shape)) if axis != inner], [inner]]

    scalars = [f"p{entry.argument + k}" for k in range(len(weights.scalars))]
    defines, types = reading(weights, [f"p{graph.entries[p].argument}" for p in buffers], scalars)
    format, is_unrolled = weights.format, device.is_cpu and weights.has_whole_blocks and tiling.batch <= 2
    defines |= {name.upper(): getattr(tiling, name) for name in ("team", "rows", "batch", "rounds")}
    defines |= {
        "STEP": format.size if is_unrolled else CHUNK,
        "TABLE": int(_uses_table(device, weights)),
        "REGISTER_BYTES": device.register_bytes,
        "STORE_ALL": stores,
    }
    sizes = {"rows": rows, "length": length}
    if device.is_cpu:
        sizes["rows_ahead"] = tiling.rows * ceil_div(CPU_AHEAD, tiling.rows * length)
    if batch == 1:  # as in decoding, where the host's time for each argument counts
        defines |= dict.fromkeys(("batch", "batches", "batch_step", "row_step"), 1)
    else:
        sizes |= {"batch": batch, "batches": batches}
        sizes |= {"batch_step": rows if on_left else 1, "row_step": 1 if on_left else batch}
    headers = "".join(f"// Uses {name}_read.\n" for name in types)
    headers += PREFETCH + PERMUTE if device.is_cpu else COLLECTIVES + UNPACKING
    lanes = vector_lanes(device, FLOAT32.itemsize)
    design = Design(
        entry.form.op.name,
        headers + read_source(__file__, "product.cl"),
        groups=row_groups * batches,
        group_size=tiling.group_size,
        loaders=[make_loader("a", before, groups, lanes, device), after.loader(1, device)],
        sizes=sizes,
        defines=defines,
        types=types,
        functions={"level": (level_op(weights.scheme, format), RUN)},
        variables={"total": FLOAT32},
        nbytes=rows * length // format.size * format.nbytes,
        work=rows * length * (batch + 1) // 4,
    )
    return with_outputs(design, outputs)
