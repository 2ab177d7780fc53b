"""The product of a few rows of floats with a quantized matrix, straight from its codes.

Such a product is bound by reading the matrix, so 4-bit weights can be several times faster than floats.
"""

from math import prod
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import FLOAT32, INT64, UINT8, DType
from ..base.integers import ceil_div
from ..base.layout import Layout, broadcast_strides, dense
from ..cl.device import Device
from ..codegen.design import Design
from ..codegen.loader import make_loader, vector_lanes
from ..codegen.lowering import lower
from ..codegen.op import read_source
from ..codegen.structure import BUFFER, Graph
from ..graph.launcher import compute, launch, launch_dropped
from ..graph.node import computed
from .blocks import BlockStore
from .formats import BARE_CODES, Format
from .indexing import Store
from .readers import at_lanes, field_helpers
from .schemes import Scheme
from .selection import Window

LONG_ROW = 4096
FEW_ROWS = 24  # beyond this, the general product's reuse of each weight wins
CHUNK = 32  # weights that a work-item takes from one row at a time
RUN = 16  # weights that it decodes together
_NARROW = frozenset(np.dtype(code) for code in "? i1 u1 i2 u2 f2 f4".split())  # these give float32


class _Tiling(NamedTuple):
    group_size: int
    team: int  # work-items that share a row of weights
    rows: int  # of weights, for each team
    batch: int  # rows of x that share a decoded weight


class _Weights(NamedTuple):
    """How the kernel finds a matrix's codes and parameters."""

    scheme: Scheme | Format
    rows: int
    row_chunks: int
    block_size: int | None
    # For the scale and the zero point: the dtype, and the strides by row and by block unless it is a scalar.
    parameters: tuple[tuple[DType, tuple[int, int] | None], ...]


# Each store's latest window, located. The host's time counts: a 4096 x 4096 product takes 12 us on a GPU.
_located: WeakKeyDictionary[Store, tuple[Window, Any]] = WeakKeyDictionary()


def few_rows_product(x: Any, store: Store, window: Window, on_left: bool) -> CLArray | None:
    """`x @ w.T`, or `w @ x` if x is not `on_left`, for a window's matrix `w`. None if it does not apply."""
    if not isinstance(x, CLArray | np.ndarray) or x.dtype not in _NARROW or not (x.size and window.size):
        return None
    shape, (rows, length) = x.shape, window.shape
    if not shape or shape[-1 if on_left else 0] != length or (len(shape) > 2 and not on_left):
        return None
    last_window, located = _located.get(store, (None, None))
    if last_window != window:
        _located[store] = window, (located := _locate(store, window))
    if located is None or x.size > FEW_ROWS * length:
        return None
    weights, arrays, starts = located
    context = store.context
    x = x if isinstance(x, CLArray) else asarray(x, device=context)
    result_shape = (*shape[:-1], rows) if on_left else (rows, *shape[1:])
    with context.lock:
        launch_dropped(context)
        fields = [array._storage.node for array in arrays]
        for field in fields:
            compute(field)
        result = computed(context, dense(FLOAT32, result_shape))
        launch(context, _design, (weights, on_left), [x._value(), *fields], (result.buffer, *starts))
    return CLArray._of(result)


def _locate(store: Store, window: Window) -> tuple[_Weights, list[CLArray], list[Any]] | None:
    """(the description, the arrays to read, the kernel's scalars), if each row is whole, aligned chunks."""
    scheme, rows = store.scheme, window.shape[0]
    if isinstance(store, BlockStore):
        chunks = _chunks(window, dense(UINT8, store.shape), 0)
        return chunks and (_Weights(scheme, rows, chunks[0], None, ()), store.arrays, [chunks[1]])
    if scheme.bits not in BARE_CODES:
        return None
    data, block_size = store.data, store.block_size
    chunks = _chunks(window, store.layout, data._offset)
    if block_size:
        aligned = block_size % RUN == 0 or block_size >= store.shape[-1]
        if not aligned or window.axes[1] != store.axis or window.steps[1] != 1 or window.starts[-1] % CHUNK:
            return None
    if chunks is None or (not block_size and store.axis is not None and window.axes[1] == store.axis):
        return None
    group = block_size if block_size and block_size < store.shape[-1] else None
    starts: list[Any] = [chunks[1], window.starts[-1] if block_size else 0]
    arrays, parameters = [data], []
    for values in (store.scale, store.zero_point):
        if isinstance(values, CLArray):
            strides = broadcast_strides(values._layout, values.shape)
            (by_row, _), offset = window.over((*strides[:-1], 0) if block_size else strides)
            arrays.append(values)
            starts.append(values._offset + offset)
            parameters.append((values.dtype, (by_row, strides[-1] if block_size else 0)))
        else:
            starts.append(float(values))
            parameters.append((FLOAT32, None))  # type: ignore[arg-type]
    return _Weights(scheme, rows, chunks[0], group, tuple(parameters)), arrays, starts


def _chunks(window: Window, codes: Layout, offset: int) -> tuple[int, int] | None:
    """(chunks from one row to the next, the first chunk)"""
    (by_row, by_column), start = window.over(codes.strides)
    by_row *= window.shape[0] > 1
    if by_column != 1 or any(count % CHUNK for count in (by_row, start + offset, window.shape[1])):
        return None
    return by_row // CHUNK, (start + offset) // CHUNK


def _tiling(device: Device, batch: int, length: int) -> _Tiling:
    shared = min(4, 1 << (batch - 1).bit_length())
    if device.is_cpu:
        return _Tiling(1, 1, 4, shared)
    group_size = min(128, device.group_size)
    if shared == 1 and length >= LONG_ROW and group_size >= 64:  # half as many tiles to wait for
        return _Tiling(group_size, 64, 4, 1)
    team = min(32, group_size)
    while shared > 1 and shared * CHUNK * (team + 1) * FLOAT32.itemsize > device.local_memory // 2:
        shared //= 2
    return _Tiling(group_size, team, 2 if shared == 1 else 4, shared)


def _design(graph: Graph, weights: _Weights, on_left: bool) -> Design:
    device, shape, scheme = graph.device, graph.layout().shape, weights.scheme
    inner = len(shape) - 1 if on_left else 0
    length, batch = shape[inner], prod(shape) // shape[inner]
    tiling, lanes = _tiling(device, batch, length), vector_lanes(device, FLOAT32.itemsize)
    row_groups = ceil_div(weights.rows, tiling.group_size // tiling.team * tiling.rows)
    batches = ceil_div(batch, tiling.batch)
    # A cast is the most that is worth repeating in every work-group.
    flow = lower(graph, dtypes=[FLOAT32], reads=min(row_groups, 8))
    groups = [[axis for axis in range(len(shape)) if axis != inner], [inner]]

    format = scheme if isinstance(scheme, Format) else BARE_CODES[scheme.bits]
    buffers = iter(f"p{graph.entries[root].argument}" for root in graph.roots[1:])
    fields = (f"global const uchar *{f} = {next(buffers)} + block * {n};" for f, n in format.fields.items())
    defines: dict[str, Any] = {
        "TEAM": tiling.team,
        "ROWS": tiling.rows,
        "BATCH": tiling.batch,
        "BLOCK": format.size,
        "FIELDS": " ".join(fields),
        "CODE": at_lanes(format.code, RUN),
        "GROUP": weights.block_size or format.group,
        "SIGN_BIT": 1 << scheme.bits - 1 if scheme.dtype.kind == "i" else 0,
        "TABLE": int(bool(scheme.levels) and scheme.bits == 4 and not device.is_cpu),
        "SCALE": format.scale,
        "ZERO_POINT": format.zero_point,
    }
    defines |= {"OFFSET": format.offset} if format.offset else {}
    defines |= {"LEVEL": f"{scheme.levels.name}_level{RUN}"} if scheme.levels else {}
    # Offsets come as int64, so that they need not choose the width of index_t.
    parameters: dict[str, Any] = {"out": BUFFER, "first_chunk": INT64}
    parameters |= {"first_column": INT64} if weights.parameters else {}
    sizes = {"rows": weights.rows, "length": length, "batch": batch, "batches": batches}
    sizes |= {"row_chunks": weights.row_chunks, "results": batch * weights.rows}
    sizes |= {"batch_step": weights.rows if on_left else 1, "row_step": 1 if on_left else batch}
    types = {}
    for name, (dtype, strides) in zip(("scale", "zero_point"), weights.parameters, strict=False):
        parameters[name] = FLOAT32 if strides is None else INT64
        defines[name.upper()] = name
        if strides is not None:
            sizes |= {f"{name}_by_row": strides[0], f"{name}_by_block": strides[1]}
            place = f"(index_t){name} + n * {name}_by_row"
            if strides[1]:
                place += f" + (index_t)((uindex_t)(first_column + column + within) / GROUP) * {name}_by_block"
            defines[name.upper()] = f"(float){name}_read({next(buffers)}, {place})"
            types[name] = (dtype, 1)
    helpers = field_helpers(scheme.levels)
    reads = "".join(f"// Uses {name}_read.\n" for name in types)
    source = "\n".join((reads, *helpers, read_source(__file__, "product.cl")))
    return Design(
        f"product_{scheme.name}",
        at_lanes(source, RUN),
        groups=row_groups * batches,
        group_size=tiling.group_size,
        loaders=[make_loader("a", flow, groups, lanes, device)],
        parameters=parameters,
        sizes=sizes,
        defines=defines,
        types=types,
        nbytes=weights.rows * length // format.size * format.nbytes,
        work=weights.rows * length * (batch + 4) // 4,
    )
