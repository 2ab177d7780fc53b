"""The skeleton for Fourier transforms whose rows fit in local memory, or in a CPU's cache."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from math import prod
from typing import Any, NamedTuple

from ...base.dtypes import UINT64, DType, memory_type, real_dtype
from ...base.integers import ceil_div, round_up
from ...base.layout import Layout, Shape, dense
from ...base.tracing import derive
from ...cl.device import Device
from ...codegen.design import Design
from ...codegen.form import REDUCTION, Form
from ...codegen.limits import brief_bytes
from ...codegen.loader import ANYWHERE, make_loader
from ...codegen.lowering import Access, Flow, lower_entries
from ...codegen.map import Goal, lower_goal, store_calls, with_outputs
from ...codegen.op import TRANSCENDENTAL, Op, read_source
from ...codegen.structure import Graph
from ...graph.launcher import catch_up, compute_together
from ...graph.node import Node, computed
from ...graph.record import follow_reduction, produce, record
from . import tables, tiling
from .butterflies import butterfly
from .tiling import COMPLEX, FROM_REAL, TO_REAL, Tiling

UNROLLED_COST = 96  # of a loader that a fitted kernel repeats for each of a work-item's points
CPU_GROUPS_PER_UNIT = 2


class Scaling(NamedTuple):
    """Factors for the input's imaginary parts, which is 1 or -1, and for both parts of the output."""

    sign: float = 1.0
    re: float = 1.0
    im: float = 1.0


class Plan(NamedTuple):
    form: Form
    result: Layout
    twiddles: tables.Table
    scratch: Layout | None  # on a CPU: (work-items, reals for each)
    packed_radices: int


@lru_cache(1024)
def plan(device: Device, source: Layout, result: Layout, dtype: DType, axis: int, n: int) -> Plan | None:
    """For transforms of length n along an axis, if one kernel can do them.

    The source is cut or filled with zeros to suit, and the result has the first of the outputs. A real result
    is that of half a Hermitian spectrum. A real source is halved likewise, if only half is wanted.
    """
    tiles, scratch = tiling.choose(device, source, result, dtype, axis, n), None
    if tiles is None:
        return None
    if device.is_cpu:
        lanes, rows = tiling.lanes_of(device, dtype), result.size // result.shape[axis]
        groups = min(ceil_div(rows, tiles.width), CPU_GROUPS_PER_UNIT * device.compute_units)
        scratch = dense(real_dtype(dtype), (groups, 4 * lanes * (tiles.points + lanes)))
    twiddles = dtype, tables.twiddles, tiles.points, tiles.radices, tiles.kind != COMPLEX, tiles.interleaved
    packed = 0 if tiles.is_fitted else sum(radix << 7 * k for k, radix in enumerate(tiles.radices))
    return Plan(_form(tiles, source.dtype, result.dtype, device.is_cpu), result, twiddles, scratch, packed)


@lru_cache(4096)
def _form(tiles: Tiling, source: DType, result: DType, has_scratch: bool) -> Form:
    """Its sources are the input, the twiddles and a CPU's scratch memory."""
    real = real_dtype(tiles.dtype)
    sources = (source, tiles.dtype, *[real] * has_scratch)
    op = Op("fft", (*sources, real, real, real, UINT64), result, "", TRANSCENDENTAL)
    return Form(REDUCTION, op, (*sources, None, None, None, None), _design, tiles)


def transform(x: Node, planned: Plan, scaling: Scaling) -> Node:
    """It is recorded as a reduction is, so that its kernel can take in the work that follows."""
    sign, re, im = scaling
    if planned.form.detail.kind == FROM_REAL:  # untangling leaves out a half
        re, im = re / 2, im / 2
    return produce(_record, planned.result, (x,), planned, (sign, re, im, planned.packed_radices))


def _record(result: Layout, sources: Sequence[Node], planned: Plan, scalars: tuple[Any, ...]) -> Node:
    x, context = sources[0], sources[0].context
    with context.lock:
        if context.reductions:
            _compute_earlier_transform(x)
        table = tables.on_device(context, planned.twiddles)
        operands = (x, table, computed(context, planned.scratch)) if planned.scratch else (x, table)
        return follow_reduction(record(context, planned.form, result, operands, scalars))


def _compute_earlier_transform(x: Node) -> None:
    """Before one of x is recorded. It is spared the search for an epilogue where that would gain nothing.

    Work between two transforms fuses into the later one just as well, and a brief pass costs next to nothing.
    """
    context, link, x.is_read = x.context, x.context.reductions[-1], True
    earlier = link()
    if not (earlier and earlier.form and earlier.form.design is _design):
        return
    if x.members & earlier.bit or earlier.layout.nbytes <= brief_bytes(context.device):
        context.reductions, is_same_call = [], x is earlier and not earlier.is_held
        del earlier  # if only a dropped result reads it, then it is that one's kernel, and is gone afterwards
        if not is_same_call:
            catch_up(context)
        if (earlier := link()) and earlier.form:
            compute_together([earlier])


def _design(graph: Graph, position: int, goal: Goal) -> Design | None:
    device, entry = graph.device, graph.entries[position]
    tiles, result = entry.form.detail, entry.layout
    dtype, axis, real = tiles.dtype, tiles.axis, real_dtype(tiles.dtype)
    if prod(goal.shape) != result.size:
        return None
    after, stores, outputs = lower_goal(graph, goal, {position: ("result", None)})
    found = position in after.known and _by_rows(after, stores, after.known[position], result, axis)
    if not found:
        return None
    after, stores, row_axes, point_axes = found
    source, table, *scratch = (graph.entries[p] for p in entry.sources)
    read_as = real if tiles.kind == FROM_REAL else dtype
    before = lower_entries(graph, entry.sources[:1], source.layout.shape, dtypes=[read_as])
    reading = [[a for a in result.memory_order() if a != axis], [axis]][:: 1 if tiles.loads_along else -1]
    writing = [row_axes, point_axes][:: 1 if tiles.stores_along else -1]
    inputs = {
        COMPLEX: tiles.points * (tiles.interleaved or 1),
        FROM_REAL: 2 * tiles.points,
        TO_REAL: tiles.points + 1,
    }[tiles.kind]
    rows, given = result.size // result.shape[axis], derive(min, source.layout.shape[axis], inputs)
    sizes, lanes = (
        {"rows": rows, "given": given, "wanted": result.shape[axis]},
        tiling.lanes_of(device, dtype),
    )
    scalars = ("SIGN_IN", "SCALE_RE", "SCALE_IM", "RADICES")
    defines: dict[str, Any] = {
        **{name: f"p{number}" for number, name in enumerate(scalars, entry.argument)},
        "TABLE": f"p{table.argument}",
        "PAIR": memory_type(dtype),
        "LANES": lanes,
        "FROM_REAL": int(tiles.kind == FROM_REAL),
        "TO_REAL": int(tiles.kind == TO_REAL),
        "LOADS_ALONG": int(tiles.loads_along),
        "STORES_ALONG": int(tiles.stores_along),
        "STORE_ALL": store_calls("b", len(stores), "row, k, full" if tiles.stores_along else "k, row, full"),
    }
    groups = ceil_div(rows, tiles.width)
    if tiles.is_fitted:
        group_size = tiling.fitted_group_size(device, tiles)
        defines |= _fitted_macros(device, tiles, group_size, before.cost, after.cost)
        defines |= {"ZERO_FILLS": int(given < inputs), "TRUNCATES": int(sizes["wanted"] < tiles.points)}
    elif device.is_cpu:
        (groups, pitch), group_size = scratch[0].layout.shape, 1
        sizes |= {
            "points": tiles.points,
            "pitch": pitch,
            "share": round_up(ceil_div(rows, groups), tiles.width),
        }
        defines |= _GENERAL_MACROS | {"SCRATCH": f"p{scratch[0].argument}", "width": 1}
        defines |= {"INTERLEAVED": tiles.interleaved, "JOINING_BUTTERFLY": f"butterfly{lanes}"}
        for first, name in enumerate(("EVEN(v)", "ODD(v)")):
            defines[name] = ", ".join(f"v.s{lane:x}" for lane in range(first, lanes, 2))
    else:
        group_size = device.group_size
        sizes |= {"points": tiles.points, "width": tiles.width}
        defines |= _GENERAL_MACROS | {"SLOTS": tiling.local_slots(device, dtype) // 2}
    radices = tiles.radices if tiles.is_fitted else tiling.butterflies_of(device)
    defines["CASES"] = " ".join(f"case {radix}: PASS({radix}) break;" for radix in radices)
    design = Design(
        "fft",
        "".join(butterfly(radix, real) for radix in sorted({*radices, tiles.interleaved} - {0}))
        + read_source(__file__, "tile.cl")
        + read_source(__file__, "fitted.cl" if tiles.is_fitted else "general.cl"),
        groups,
        group_size,
        loaders=[  # the first defines the type of `result`, which both take
            make_loader(
                "b", after, writing, lanes, device, stores=stores, starts=ANYWHERE, vectors=["result"]
            ),
            make_loader("a", before, reading, lanes, device, starts=ANYWHERE),
        ],
        sizes=sizes,
        defines=defines,
        types={"real": (real, lanes), "complex": (dtype, lanes)},
        variables={"result": (result.dtype, lanes)},
        work=rows * inputs * sum(tiles.radices) // 2,
    )
    return with_outputs(design, outputs)


_ROLLED = '_Pragma("nounroll")'
_GENERAL_MACROS = {
    "PADDED": 0,
    "GAP_BITS": 0,
    "ZERO_FILLS": 1,
    "LOAD_LOOP": _ROLLED,
    "STORE_LOOP": _ROLLED,
}


def _fitted_macros(
    device: Device, tiles: Tiling, items: int, load_cost: int, store_cost: int
) -> dict[str, Any]:
    radices, width, total = tiles.radices, tiles.width, tiles.width * tiles.points
    unrolls_loads, unrolls_stores = load_cost <= UNROLLED_COST, store_cost <= UNROLLED_COST
    is_narrow = width <= tiling.direct_width(tiles.dtype)
    loads_directly = unrolls_loads and tiles.kind != TO_REAL and (is_narrow or not tiles.loads_along)
    stores_directly = unrolls_stores and tiles.kind == COMPLEX and (is_narrow or not tiles.stores_along)
    if tiles.in_halves:  # local memory never has whole points
        loads_directly = stores_directly = True
    crosses = (tiles.loads_along and not loads_directly) or (tiles.stores_along and not stores_directly)
    slot_bytes = tiles.dtype.itemsize >> tiles.in_halves
    banks = 128 // slot_bytes  # in slots
    gap_bits = (max(banks, 16) if radices[0] * width % 16 == 0 else banks).bit_length() - 1
    has_even_strides = (width < banks and radices[0] % 2 == 0) or (crosses and width % 2 == 0)
    has_room = total + (total >> gap_bits) <= tiling.local_slots(device, tiles.dtype) << tiles.in_halves
    exchanges = "".join(f"PASS({radix}) EXCHANGE({radix}, {later}) " for radix, later in pairwise(radices))
    return {
        "FITTED": 1,
        "points": tiles.points,
        "width": width,
        "HELD": max(ceil_div(total // radix, items) * radix for radix in radices),
        "IN_HALVES": int(tiles.in_halves),
        "PADDED": int(has_even_strides and has_room),
        "GAP_BITS": gap_bits,
        "LOADS_DIRECTLY": int(loads_directly),
        "STORES_DIRECTLY": int(stores_directly),
        "LOAD_LOOP": "UNROLL" if unrolls_loads else _ROLLED,
        "STORE_LOOP": "UNROLL" if unrolls_stores else _ROLLED,
        "FIRST": radices[0],
        "LAST": radices[-1],
        "PASSES": f"{exchanges}PASS({radices[-1]})",
        "EACH_OUTPUT(do)": " ".join(f"do({k})" for k in range(radices[-1])),
    }


def _by_rows(
    flow: Flow, stores: Sequence[Access], steps: Shape, result: Layout, axis: int
) -> tuple[Flow, list[Access], list[int], list[int]] | None:
    """An epilogue's flow and stores, with the axes that run over the transform's rows, and those along them.

    `steps` say how the flow walks through the transform's result, which it may have transposed or reshaped.
    An axis that spans both rows and points is cut in two, if it can be.
    """
    low = result.strides[axis]
    high = low * result.shape[axis]
    parts = []  # of the flow's axes: (the axis, the part's extent, its step along the axis)
    for number, (extent, step) in enumerate(zip(flow.shape, steps, strict=True)):
        for edge in (high, low):
            if extent > 1 and step < edge < step * extent:
                if edge % step or step * extent % edge:
                    return None
                parts.append((number, step * extent // edge, edge // step))
                extent = edge // step
        parts.append((number, extent, 1))

    def cut(strides: Shape) -> Shape:
        return tuple(strides[number] * step for number, _, step in parts)

    def recut(accesses: Sequence[Access]) -> list[Access]:
        return [access._replace(strides=cut(access.strides)) for access in accesses]

    flow = replace(flow, shape=tuple(extent for _, extent, _ in parts), accesses=recut(flow.accesses))
    steps = cut(steps)
    order = sorted(range(len(parts)), key=lambda part: -steps[part])
    point_axes = [part for part in order if low <= steps[part] < high]
    return flow, recut(stores), [part for part in order if part not in point_axes], point_axes
