"""The skeleton for Fourier transforms whose rows fit in local memory, or in a CPU's cache.

There are two kernels. The *general* one takes the length as an argument, so a new length builds nothing. A
*fitted* one is built for one length, and is for arrays that are large enough to keep a GPU busy.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

from ...base.dtypes import UINT64, DType, memory_type, real_dtype
from ...base.integers import ceil_div, round_up
from ...base.layout import Layout, Shape, dense
from ...base.tracing import derive
from ...cl.device import Device
from ...codegen.design import Design
from ...codegen.form import REDUCTION, Form
from ...codegen.loader import ANYWHERE, MAX_LANES, make_loader
from ...codegen.lowering import POINTER, SCALAR, Access, Flow, Step, lower_entries
from ...codegen.map import Goal, lower_goal, store_calls, with_outputs
from ...codegen.op import FREE, TRANSCENDENTAL, Op, Pointer, read_source
from ...codegen.structure import Graph
from ...graph.node import Node, computed
from ...graph.record import follow_reduction, record
from . import lengths, tables
from .butterflies import butterfly

COMPLEX, FROM_REAL, TO_REAL = "complex", "from real", "to real"

FITTED_FROM = 1 << 18  # points in all
LARGEST_PRIME, LARGEST_FITTED_PRIME = 127, 31
LOCAL_BYTES = 48 * 1024  # more would leave too few work-groups on a compute unit
LOCAL_RESERVE = 128  # bytes that a driver may take for itself
NARROWEST, NARROW, WIDE = 16, 32, 128  # bytes side by side, where a GPU's tile lies across memory
TILE_POINTS = 1024  # that a GPU's tile of short rows is filled up to
ITEM_POINTS, LARGEST_GROUP = 16, 512
DIRECT_WIDTH = 4  # the most rows that a warp can read side by side, along memory, at full speed
UNROLLED_COST = 96  # of a loader that a fitted kernel repeats for each of a work-item's points
CPU_LONGEST, CPU_STEP = 4096, 1024
CPU_LONE = 512  # the longest row that is worth a whole vector's work when the other lanes are idle
CPU_GROUPS_PER_UNIT = 2


class Scaling(NamedTuple):
    """Factors for the input's imaginary parts, which is 1 or -1, and for both parts of the output."""

    sign: float = 1.0
    re: float = 1.0
    im: float = 1.0


class Tiling(NamedTuple):
    dtype: DType  # complex
    kind: str
    axis: int
    points: int  # half of a real transform's length
    radices: Shape
    is_fitted: bool
    loads_along: bool  # the axis, as opposed to across the rows
    stores_along: bool


class Plan(NamedTuple):
    form: Form
    result: Layout
    scratch: Layout | None
    packed_radices: int


def _lanes(device: Device, dtype: DType) -> int:
    return min(2 * max(device.register_bytes, 32) // dtype.itemsize, MAX_LANES) if device.is_cpu else 1


def _slots(device: Device, dtype: DType, is_fitted: bool) -> int:
    """The most points of a GPU's tile."""
    slots = (min(device.local_memory, LOCAL_BYTES) - LOCAL_RESERVE) // dtype.itemsize
    return min(slots, (ITEM_POINTS + 1) * device.max_group_size) if is_fitted else slots // 2


def _is_fitted(device: Device, points: int, rows: int) -> bool:
    is_large = not device.is_cpu and points * rows >= FITTED_FROM
    return is_large and 1 < lengths.largest_prime(points) <= LARGEST_FITTED_PRIME


def _with_gaps(slots: int) -> int:
    return slots + slots // 16


def longest_step(device: Device, dtype: DType, points: int, rows: int) -> int:
    """The longest factors that a transform should be broken into, if it is too long for one tile."""
    if device.is_cpu:
        return CPU_STEP
    return _slots(device, dtype, _is_fitted(device, points, rows)) * dtype.itemsize // NARROW


def _is_along(layout: Layout, axis: int) -> bool:
    steps = [abs(step) for n, step in zip(layout.shape, layout.strides, strict=True) if n > 1 and step]
    return abs(layout.strides[axis]) <= min(steps, default=0)


@lru_cache(1024)
def plan(device: Device, source: Layout, result: Layout, dtype: DType, axis: int, n: int) -> Plan | None:
    """For transforms of length n along an axis, if one kernel can do them.

    The source is cut or filled with zeros to suit, and the result has the first of the outputs. A real result
    is that of half a Hermitian spectrum. So is a source that is real, if n is even and half is wanted.
    """
    is_halved = source.dtype.kind != "c" and n % 2 == 0 and result.shape[axis] == n // 2 + 1
    kind = TO_REAL if result.dtype.kind != "c" else FROM_REAL if is_halved else COMPLEX
    points, rows = n if kind == COMPLEX else n // 2, result.size // result.shape[axis]
    is_fitted, lanes = _is_fitted(device, points, rows), _lanes(device, dtype)
    along = [_is_along(side, axis) and side.shape[axis] >= lanes for side in (source, result)]
    if device.is_cpu:
        fits = points <= (CPU_LONGEST if 2 * rows >= lanes else CPU_LONE)
    else:
        width = 1 if all(along) else NARROWEST // dtype.itemsize
        fits = width * (points + 1) <= _slots(device, dtype, is_fitted)
    if not fits or lengths.largest_prime(points) > LARGEST_PRIME:
        return None
    radices = (lengths.fitted_radices if is_fitted else lengths.general_radices)(points)
    tiling = Tiling(dtype, kind, axis, points, radices, is_fitted, *along)
    scratch = dense(real_dtype(dtype), _cpu_scratch(device, tiling, rows)) if device.is_cpu else None
    packed = 0 if is_fitted else int.from_bytes(bytes(radices), "little")
    return Plan(_form(tiling, source.dtype, result.dtype, device.is_cpu), result, scratch, packed)


def _cpu_scratch(device: Device, tiling: Tiling, rows: int) -> Shape:
    """(work-items, reals for each)"""
    lanes = _lanes(device, tiling.dtype)
    groups = min(ceil_div(rows, lanes), CPU_GROUPS_PER_UNIT * device.compute_units)
    return groups, lanes * (2 + 4 * (tiling.points + lanes))


@lru_cache(4096)
def _form(tiling: Tiling, source: DType, result: DType, has_scratch: bool) -> Form:
    """Its sources are the input, the twiddles and a CPU's scratch memory."""
    real = real_dtype(tiling.dtype)
    sources = (source, tiling.dtype, *[real] * has_scratch)
    op = Op("fft", (*sources, real, real, real, UINT64), result, "", TRANSCENDENTAL)
    return Form(REDUCTION, op, (*sources, None, None, None, None), _design, tiling)


def transform(x: Node, planned: Plan, scaling: Scaling) -> Node:
    """It is recorded as a reduction is, so that its kernel can take in the work that follows."""
    form, result, scratch, packed = planned
    context, tiling = x.context, form.detail
    table = tables.table(
        context, tiling.dtype, tables.twiddles, tiling.points, tiling.radices, tiling.kind != COMPLEX
    )
    sources = (x, table, computed(context, scratch)) if scratch else (x, table)
    if tiling.kind == FROM_REAL:  # untangling leaves out a half
        scaling = Scaling(scaling.sign, scaling.re / 2, scaling.im / 2)
    return follow_reduction(record(context, form, result, sources, (*scaling, packed)))


def _design(graph: Graph, position: int, goal: Goal) -> Design | None:
    device, entry = graph.device, graph.entries[position]
    tiling, result = entry.form.detail, entry.layout
    dtype, axis, real, lanes = (
        tiling.dtype,
        tiling.axis,
        real_dtype(tiling.dtype),
        _lanes(device, tiling.dtype),
    )
    if prod(goal.shape) != result.size:
        return None
    after, stores, outputs = lower_goal(graph, goal, {position: ("result", None)})
    found = position in after.known and _by_rows(after, stores, after.known[position], result, axis)
    if not found:
        return None
    after, stores, row_axes, point_axes = found
    source, table, *scratch = (graph.entries[p] for p in entry.sources)
    before = lower_entries(
        graph, entry.sources[:1], source.layout.shape, dtypes=[real if tiling.kind == FROM_REAL else dtype]
    )
    if device.is_cpu:
        after = _reading_staged(after, f"p{scratch[0].argument}", result.dtype)
    reading = [[a for a in result.memory_order() if a != axis], [axis]][:: 1 if tiling.loads_along else -1]
    writing = [row_axes, point_axes][:: 1 if tiling.stores_along else -1]
    inputs = {COMPLEX: tiling.points, FROM_REAL: 2 * tiling.points, TO_REAL: tiling.points + 1}[tiling.kind]
    rows, given = result.size // result.shape[axis], derive(min, source.layout.shape[axis], inputs)
    sizes = {"rows": rows, "given": given, "wanted": result.shape[axis]}
    scalars = ("SIGN_IN", "SCALE_RE", "SCALE_IM", "RADICES")
    defines: dict[str, Any] = {
        **{name: f"p{number}" for number, name in enumerate(scalars, entry.argument)},
        "TABLE": f"p{table.argument}",
        "PAIR": memory_type(dtype),
        "LANES": lanes,
        "FROM_REAL": int(tiling.kind == FROM_REAL),
        "TO_REAL": int(tiling.kind == TO_REAL),
        "LOADS_ALONG": int(tiling.loads_along),
        "STORES_ALONG": int(tiling.stores_along),
        "STORE_ALL": store_calls("b", len(stores), "row, k, full" if tiling.stores_along else "k, row, full"),
    }
    if tiling.is_fitted:
        width, group_size, own = _fit(device, tiling, before.cost, after.cost)
        defines |= own | {
            "ZERO_FILLS": int(given < inputs),
            "TRUNCATES": int(sizes["wanted"] < tiling.points),
        }
        groups = ceil_div(rows, width)
    else:
        defines |= _GENERAL
        sizes["points"] = tiling.points
        if device.is_cpu:
            (groups, sizes["pitch"]), group_size = scratch[0].layout.shape, 1
            sizes["share"] = round_up(ceil_div(rows, groups), lanes)
            defines |= {"SCRATCH": f"p{scratch[0].argument}", "width": 1}
        else:
            sizes["width"], defines["SLOTS"] = _width(device, tiling), _slots(device, dtype, False)
            groups, group_size = ceil_div(rows, sizes["width"]), device.group_size
    radices = dict.fromkeys(tiling.radices if tiling.is_fitted else lengths.GENERAL_RADICES)
    design = Design(
        "fft",
        "".join(butterfly(radix, real) for radix in radices)
        + read_source(__file__, "tile.cl")
        + read_source(__file__, "fitted.cl" if tiling.is_fitted else "general.cl"),
        groups,
        group_size,
        loaders=[
            make_loader("a", before, reading, lanes, device, starts=ANYWHERE),
            make_loader("b", after, writing, lanes, device, stores=stores, starts=ANYWHERE),
        ],
        sizes=sizes,
        defines=defines,
        types={"real": (real, lanes), "complex": (dtype, lanes)},
        variables={} if device.is_cpu else {"result": result.dtype},
        work=rows * tiling.points * sum(tiling.radices) // 2,
    )
    return with_outputs(design, outputs)


_ROLLED = '_Pragma("nounroll")'
_GENERAL = {
    "PADDED": 0,
    "ZERO_FILLS": 1,
    "LOAD_LOOP": _ROLLED,
    "STORE_LOOP": _ROLLED,
    "CASES": " ".join(f"case {radix}: PASS({radix}) break;" for radix in lengths.GENERAL_RADICES),
}


def _width(device: Device, tiling: Tiling) -> int:
    """The rows of a GPU's tile."""
    most = _slots(device, tiling.dtype, tiling.is_fitted) // (tiling.points + 1)
    width = max(TILE_POINTS // tiling.points, 1)
    if tiling.loads_along and tiling.stores_along:
        width = min(width, most)
        return width if width <= DIRECT_WIDTH else width - 1 | 1  # an odd one has no bank conflicts
    width = min(max(width, (WIDE if tiling.is_fitted else NARROW) // tiling.dtype.itemsize), most)
    return 1 << width.bit_length() - 1


def _fit(device: Device, tiling: Tiling, load_cost: int, store_cost: int) -> tuple[int, int, dict[str, Any]]:
    """A fitted kernel's rows and work-items for each tile, and its macros."""
    points, radices, width = tiling.points, tiling.radices, _width(device, tiling)
    held = max(ITEM_POINTS, *radices)
    items = max(ceil_div(width * points // radix, (held + radix // 2) // radix) for radix in radices)
    unrolls = load_cost <= UNROLLED_COST, store_cost <= UNROLLED_COST
    is_narrow = width <= DIRECT_WIDTH
    loads_directly = unrolls[0] and tiling.kind != TO_REAL and (is_narrow or not tiling.loads_along)
    stores_directly = unrolls[1] and tiling.kind == COMPLEX and (is_narrow or not tiling.stores_along)
    crosses = (tiling.loads_along and not loads_directly) or (tiling.stores_along and not stores_directly)
    has_even_strides = (width < 16 and radices[0] % 2 == 0) or (crosses and width % 2 == 0)
    has_room = (
        _with_gaps(width * (points + 1)) * tiling.dtype.itemsize
        <= min(device.local_memory, LOCAL_BYTES) - LOCAL_RESERVE
    )
    passes = []
    for number, radix in enumerate(radices):
        reads_tile = number > 0 or not loads_directly
        writes_tile = number < len(radices) - 1 or not stores_directly
        read, write = (
            "READ_TILE" if reads_tile else "READ_INPUT",
            "WRITE_TILE" if writes_tile else "WRITE_OUTPUT",
        )
        passes.append(f"PASS({radix}, {read}, {write}, {reads_tile:d}, {writes_tile:d})")
    defines = {
        "FITTED": 1,
        "points": points,
        "width": width,
        "PADDED": int(has_even_strides and has_room),
        "LOADS_DIRECTLY": int(loads_directly),
        "STORES_DIRECTLY": int(stores_directly),
        "LOAD_LOOP": "UNROLL" if unrolls[0] else _ROLLED,
        "STORE_LOOP": "UNROLL" if unrolls[1] else _ROLLED,
        "PASSES": " ".join(passes),
        "EACH_OUTPUT(do)": " ".join(f"do({k})" for k in range(radices[-1])),
    }
    return width, min(round_up(items, 32), LARGEST_GROUP, device.max_group_size), defines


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


def _reading_staged(flow: Flow, scratch: str, dtype: DType) -> Flow:
    """A variable would give every lane one value. So a CPU's epilogue reads a vector from scratch memory."""
    code = "$R z = {vload$N(0, x), vload$N(1, x)}; return z;" if dtype.kind == "c" else "vload$N(0, x)"
    read = Op("fft", (Pointer(real_dtype(dtype)),), dtype, code, FREE)
    steps = [Step(POINTER, real_dtype(dtype), (scratch, "get_global_id(0) * pitch"))]
    for step in flow.steps:
        if step == Step(SCALAR, dtype, ("result",)):
            step = Step(read, dtype, (0,))
        elif isinstance(step.what, Op):
            step = step._replace(operands=tuple(operand + 1 for operand in step.operands))
        steps.append(step)
    return replace(flow, steps=steps, results=[step + 1 for step in flow.results])
