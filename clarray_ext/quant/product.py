"""The product of a few rows of floats with a quantized matrix, straight from its codes.

Such a product is bound by reading the matrix, so 4-bit weights can be several times faster than floats.
It is recorded as a reduction is, so that its kernel can take in the work that follows.
"""

from functools import cache
from math import prod
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import FLOAT32, INT64, UINT8, UINT32, DType
from ..base.integers import ceil_div
from ..base.layout import Layout, broadcast_strides, dense
from ..cl.device import Device
from ..codegen.design import Design
from ..codegen.form import REDUCTION, Form
from ..codegen.limits import GPU_BRIEF_BYTES, GPU_OPERATIONS_PER_BYTE
from ..codegen.loader import make_loader, vector_lanes
from ..codegen.lowering import lower_entries
from ..codegen.map import Goal, lower_goal, store_calls, with_outputs
from ..codegen.op import TRANSCENDENTAL, Op, read_source
from ..codegen.structure import Graph
from ..codegen.vendor import BYTES, COLLECTIVES, PERMUTE
from ..graph.launcher import compute
from ..graph.record import follow_reduction, record
from .blocks import BlockStore
from .coded import PARAMETERS
from .formats import BARE_CODES, Format
from .indexing import Store
from .readers import at_lanes, field_helpers
from .schemes import Scheme
from .selection import Window

LONG_ROW = 4096
GPU_FEW_ROWS = 24  # beyond this, the general product's reuse of each weight wins
GPU_BRIEF_WORK = GPU_BRIEF_BYTES * GPU_OPERATIONS_PER_BYTE
CHUNK = 32  # weights that a work-item takes from one row at a time
RUN = 16  # weights that it decodes together
CPU_ROUNDS = 4
_NARROW = frozenset(np.dtype(code) for code in "? i1 u1 i2 u2 f2 f4".split())  # these give float32


class _Tiling(NamedTuple):
    group_size: int
    team: int  # work-items that share a row of weights
    rows: int  # of weights, for each team
    batch: int  # rows of x that share a decoded weight


class _Weights(NamedTuple):
    """How the kernel finds a matrix's codes and parameters."""

    scheme: Scheme | Format
    block_size: int | None
    has_whole_blocks: bool
    buffers: tuple[DType, ...]  # the codes' fields, and then those of the parameters that are arrays
    scalars: tuple[str, ...]  # the names of its numbers. A parameter that is a number goes by its own name


# Each store's latest window, located. The host's time counts: a 4096 x 4096 product takes 6 us on a GPU.
_located: WeakKeyDictionary[Store, tuple[Window, Any]] = WeakKeyDictionary()


def few_rows_product(x: Any, store: Store, window: Window, on_left: bool) -> CLArray | None:
    """`x @ w.T`, or `w @ x` if x is not `on_left`, for a window's matrix `w`. None if it does not apply."""
    if not isinstance(x, CLArray | np.ndarray) or x.dtype not in _NARROW or not (x.size and window.size):
        return None
    shape, (rows, length), context = x.shape, window.shape, store.context
    if not shape or shape[-1 if on_left else 0] != length or (len(shape) > 2 and not on_left):
        return None
    last_window, located = _located.get(store, (None, None))
    if last_window != window:
        _located[store] = window, (located := _locate(store, window))
    if located is None or not (context.device.is_cpu or x.size <= GPU_FEW_ROWS * length):
        return None
    weights, arrays, scalars = located
    x = x if isinstance(x, CLArray) else asarray(x, device=context)
    result = dense(FLOAT32, (*shape[:-1], rows) if on_left else (rows, *shape[1:]))
    buffers = [array._storage.node for array in arrays]
    for buffer in buffers:
        compute(buffer)
    node = record(context, _form(weights, on_left, x.dtype), result, (*buffers, x._value()), scalars)
    return CLArray._of(follow_reduction(node))


def _locate(store: Store, window: Window) -> tuple[_Weights, list[CLArray], tuple[Any, ...]] | None:
    """(the description, the arrays to read, the kernel's scalars), if each row is whole, aligned chunks."""
    scheme, group = store.scheme, None
    numbers: dict[str, Any] | None
    if isinstance(store, BlockStore):
        arrays, numbers = store.operands, _chunks(window, dense(UINT8, store.shape), 0)
    else:
        arrays, numbers, block_size = (
            [store.data],
            _chunks(window, store.layout, store.data._offset),
            store.block_size,
        )
        if numbers is None or scheme.bits not in BARE_CODES:
            return None
        if block_size:
            aligned = block_size % RUN == 0 or block_size >= store.shape[-1]
            if (
                not aligned
                or window.axes[1] != store.axis
                or window.steps[1] != 1
                or window.starts[-1] % CHUNK
            ):
                return None
            if block_size < store.shape[-1]:
                group, numbers["first_column"] = block_size, window.starts[-1]
        elif store.axis is not None and window.axes[1] == store.axis:
            return None
        for name, values in (("scale", store.scale), ("zero_point", store.zero_point)):
            if not isinstance(values, CLArray):
                numbers[name] = float(values)
                continue
            strides = broadcast_strides(values._layout, values.shape)
            (by_row, _), offset = window.over((*strides[:-1], 0) if block_size else strides)
            arrays.append(values)
            numbers |= {f"first_{name}": values._offset + offset, f"{name}_by_row": by_row}
            numbers |= {f"{name}_by_block": strides[-1]} if group else {}
    if numbers is None:
        return None
    edges = (CHUNK * numbers["first_chunk"], CHUNK * numbers["row_chunks"], window.shape[1])
    is_whole = isinstance(scheme, Format) and not any(edge % scheme.size for edge in edges)
    weights = _Weights(scheme, group, is_whole, tuple(array.dtype for array in arrays), tuple(numbers))
    return weights, arrays, tuple(numbers.values())


def _chunks(window: Window, codes: Layout, offset: int) -> dict[str, Any] | None:
    (by_row, by_column), start = window.over(codes.strides)
    by_row *= window.shape[0] > 1
    if by_column != 1 or any(count % CHUNK for count in (by_row, start + offset, window.shape[1])):
        return None
    return {"row_chunks": by_row // CHUNK, "first_chunk": (start + offset) // CHUNK}


@cache
def _form(weights: _Weights, on_left: bool, x: DType) -> Form:
    # Offsets come as int64, so that they need not choose the width of index_t.
    scalars = [FLOAT32 if name in ("scale", "zero_point") else INT64 for name in weights.scalars]
    op = Op(
        f"product_{weights.scheme.name}", (*weights.buffers, FLOAT32, *scalars), FLOAT32, "", TRANSCENDENTAL
    )
    return Form(REDUCTION, op, (*weights.buffers, x, *[None] * len(scalars)), _design, (weights, on_left))


def _tiling(device: Device, batch: int, length: int) -> _Tiling:
    if device.is_cpu:
        most = 6 if device.register_bytes >= 64 else 2
        return _Tiling(1, 1, 4, next(n for n in range(1, most + 1) if n * ceil_div(batch, most) >= batch))
    shared = min(4, 1 << (batch - 1).bit_length())
    group_size = min(128, device.group_size)
    if shared == 1 and length >= LONG_ROW and group_size >= 64:  # half as many tiles to wait for
        return _Tiling(group_size, 64, 4, 1)
    team = min(32, group_size)
    while shared > 1 and shared * CHUNK * (team + 1) * FLOAT32.itemsize > device.local_memory // 2:
        shared //= 2
    return _Tiling(group_size, team, 2 if shared == 1 else 4, shared)


def _design(graph: Graph, position: int, goal: Goal) -> Design | None:
    """Whoever has a sum goes on to evaluate the goal for it, and stores that: the epilogue."""
    device, entry = graph.device, graph.entries[position]
    (weights, on_left), (*buffers, x) = entry.form.detail, entry.sources
    shape = graph.entries[x].layout.shape
    inner = len(shape) - 1 if on_left else 0
    length, batch = shape[inner], prod(shape) // shape[inner]
    rows = entry.layout.shape[-1 if on_left else 0]
    if prod(goal.shape) != entry.layout.size:
        return None
    after, stores, outputs = lower_goal(graph, goal, {position: ("total", None)})
    if position not in after.known or (device.is_cpu and after.cost * 4 * RUN > max(length, 256)):
        return None
    order = sorted(range(len(goal.shape)), key=lambda axis: -after.known[position][axis])
    epilogue = f"b_values values = b_load(row, i, full); {store_calls('b', len(stores))}"
    if position not in outputs:  # the sums are few, and would cost all the weights to get again
        epilogue += f" ((global float *)out{len(outputs)})[i] = total;"
        outputs.append(position)

    tiling = _tiling(device, batch, length)
    rounds = CPU_ROUNDS if device.is_cpu else 1
    row_groups = ceil_div(rows, tiling.group_size // tiling.team * tiling.rows * rounds)
    batches = ceil_div(batch, tiling.batch)
    # Every work-group evaluates x. Beyond a cast, that pays only if all of it takes less than a launch.
    is_brief = not device.is_cpu and graph.cost(x) * prod(shape) * row_groups <= GPU_BRIEF_WORK
    before = lower_entries(graph, [x], shape, dtypes=[FLOAT32], reads=1 if is_brief else 8)
    groups = [[axis for axis in range(len(shape)) if axis != inner], [inner]]

    scheme = weights.scheme
    format = scheme if isinstance(scheme, Format) else BARE_CODES[scheme.bits]
    defines, types = _reading(weights, format, [f"p{graph.entries[p].argument}" for p in buffers])
    defines |= {
        name: f"p{entry.argument + k}" for k, name in enumerate(weights.scalars) if name not in PARAMETERS
    }
    defines |= {
        name.upper(): f"p{entry.argument + k}" for k, name in enumerate(weights.scalars) if name in PARAMETERS
    }
    has_table = scheme.bits <= 4 and (bool(scheme.levels) or (device.is_cpu and device.register_bytes == 64))
    defines |= {
        "TEAM": tiling.team,
        "ROWS": tiling.rows,
        "BATCH": tiling.batch,
        "ROUNDS": rounds,
        "STEP": format.size if device.is_cpu and weights.has_whole_blocks and tiling.batch <= 2 else CHUNK,
        "TABLE": int(has_table),
        "REGISTER_BYTES": device.register_bytes,
        "EPILOGUE": epilogue,
    }
    reads = "".join(f"// Uses {name}_read.\n" for name in types)
    design = Design(
        entry.form.op.name,
        reads + (PERMUTE if device.is_cpu else COLLECTIVES + BYTES) + read_source(__file__, "product.cl"),
        groups=row_groups * batches,
        group_size=tiling.group_size,
        loaders=[
            make_loader("a", before, groups, vector_lanes(device, FLOAT32.itemsize), device),
            make_loader("b", after, [[], order], 1, device, stores=stores),
        ],
        sizes={
            "rows": rows,
            "length": length,
            "batch": batch,
            "batches": batches,
            "batch_step": rows if on_left else 1,
            "row_step": 1 if on_left else batch,
        },
        defines=defines,
        types=types,
        functions={"level": (_level_op(scheme, format), RUN)},
        variables={"total": FLOAT32},
        nbytes=rows * length // format.size * format.nbytes,
        work=rows * length * (batch + 4) // 4,
    )
    return with_outputs(design, outputs)


def _reading(weights: _Weights, format: Format, buffers: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The macros and the types with which `fetch` reads codes and parameters from these buffers."""
    scheme, unread = weights.scheme, zip(buffers, weights.buffers, strict=True)
    pointers = (
        f"global const uchar *{name} = {next(unread)[0]} + block * {format.fields.get(name, 0)};"
        for name in format.operands
    )
    defines: dict[str, Any] = {
        "BLOCK": format.size,
        "FIELDS": " ".join(pointers),
        "CODE": at_lanes(format.code, RUN),
        "GROUP": weights.block_size or format.group,
        "SIGN_BIT": 1 << scheme.bits - 1 if scheme.dtype.kind == "i" else 0,
        "HAS_LEVELS": int(bool(scheme.levels)),
        "HAS_OFFSET": int(bool(format.offset)),
        "SCALE": format.scale,
        "ZERO_POINT": format.zero_point,
        "OFFSET": format.offset or 0,
    }
    types = {}
    for name in PARAMETERS:
        if f"first_{name}" in weights.scalars:
            buffer, dtype = next(unread)
            place = f"(index_t)first_{name} + n * (index_t){name}_by_row"
            if weights.block_size:
                block = "(index_t)((uindex_t)(first_column + column + within) / GROUP)"
                place += f" + {block} * (index_t){name}_by_block"
            defines[name.upper()], types[name] = f"(float){name}_read({buffer}, {place})", (dtype, 1)
    return defines, types


@cache
def _level_op(scheme: Scheme | Format, format: Format) -> Op:
    """It brings the format's C with it, which a loader that dequantizes would otherwise define again."""
    code = f"{scheme.levels.name}_level$N(x)" if scheme.levels else "convert_float$N(x)"
    return Op("level", (UINT32,), FLOAT32, code, helpers=field_helpers(format, scheme.levels))
