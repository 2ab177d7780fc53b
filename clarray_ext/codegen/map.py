"""The map skeleton, which computes pending nodes and writes values through views."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

from ..base.integers import ceil_div
from ..base.layout import Shape, broadcast_strides, merge_axes
from ..base.tracing import derive
from . import limits
from .design import Design
from .form import OPAQUE
from .loader import AFTER_LEAD, ANYWHERE, AT_MULTIPLES, Loader, make_loader, vector_lanes
from .lowering import Access, Flow, Known, buffer_access, lower, lower_entries
from .op import read_source
from .structure import BUFFER, Graph

SHORT_ROW = 8  # vectors; the lanes run on across rows that are shorter
HEAVY_COST = 160  # beyond this, wide vectors only cost a GPU registers
SCATTERED_LANES = 2  # for stores with gaps, where a warp has to stay within a few cache lines
BAND_ROWS, GROUPS_PER_UNIT = 8, 32  # rows for one work-item, as long as that many groups remain
TILE_ROWS, TILE_VECTORS = 32, 8
CPU_TILE_ROWS, CPU_TILE_VECTORS = 64, 1
CPU_RUN = 16  # vectors for one work-item
TINY_PASSES, TINY_WORK = (
    8,
    256,
)  # elements, and their cost, for each work-item of a kernel that can be chained
STAGED_PASSES, STAGED_STEPS = 4, 64  # likewise for one that holds them all in registers, and its longest flow
LOADS_IN_FLIGHT = 16  # vectors that fit a GPU thread's registers


class Goal(NamedTuple):
    """Entries to evaluate over one shape: into new buffers, or the only one through `target`."""

    wanted: Sequence[int]
    shape: Shape
    target: Access | None = None


def design_compute(graph: Graph) -> Design:
    """Compute the roots, which have one shape, into new buffers."""
    return design_goal(graph, Goal(graph.roots, graph.layout().shape))


def design_goal(graph: Graph, goal: Goal) -> Design:
    """A map, unless the graph's last reduction takes the work into a kernel of its own."""
    for position, entry in reversed(list(enumerate(graph.entries))):
        if entry.form is not None and entry.form.design:
            if entry.form.kind == OPAQUE:
                raise limits.ComputeFirst(position)
            if design := entry.form.design(graph, position, goal):
                return design
            break
    flow, stores, outputs = lower_goal(graph, goal)
    return with_outputs(design_map(graph, flow, stores), outputs)


def lower_goal(
    graph: Graph, goal: Goal, known: Known | None = None, first: int = 0
) -> tuple[Flow, list[Access], list[int]]:
    """The flow of a goal and of other entries worth keeping; their stores; and the entries that get buffers.

    Those are named out0, out1 and so on, from the number `first`.
    """
    wanted, shape, target = goal
    dtypes = [target.dtype] if target else None
    flow = lower_entries(graph, wanted, shape, dtypes=dtypes, can_store=True, known=known)
    steps = dict(zip([*wanted, *flow.stored], flow.results, strict=True))
    outputs = {} if target else {p: broadcast_strides(graph.entries[p].layout, shape) for p in wanted}
    outputs |= {position: strides for position, strides in flow.stored.items() if position not in outputs}
    flow.results = flow.results[: bool(target)] + [steps[position] for position in outputs]
    stores = output_stores(graph, outputs, first)
    return flow, [target, *stores] if target else stores, list(outputs)


def output_stores(graph: Graph, outputs: Mapping[int, Shape], first: int) -> list[Access]:
    return [
        Access(f"out{number}", graph.entries[position].layout.dtype, strides)
        for number, (position, strides) in enumerate(outputs.items(), first)
    ]


def with_outputs(design: Design, outputs: Sequence[int]) -> Design:
    design.parameters = {**design.parameters, **{f"out{number}": BUFFER for number in range(len(outputs))}}
    design.outputs = outputs
    return design


def store_calls(loader: str, count: int, place: str = "row, i, full", first: int = 0) -> str:
    """C that stores a loader's results, from the number `first`, which are in the variable `values`."""
    return " ".join(f"{loader}_store{k}({place}, values.v{first + k});" for k in range(count))


def design_assign(graph: Graph) -> Design:
    """Write the first half of the roots through the second: buffers or views of them, all of one shape."""
    count = len(graph.roots) // 2
    targets = [graph.layout(count + k) for k in range(count)]
    flow = lower(graph, range(count), targets[0].shape, dtypes=[target.dtype for target in targets])
    return design_map(graph, flow, [target_access(graph, root) for root in graph.roots[count:]])


def target_access(graph: Graph, position: int) -> Access:
    layout = graph.entries[position].layout
    return buffer_access(graph, position, (0, broadcast_strides(layout, layout.shape)))


def design_map(graph: Graph, flow: Flow, stores: list[Access], may_be_tiny: bool = True) -> Design:
    """Write the flow's results through `stores`."""
    device, shape = graph.device, flow.shape
    order = sorted((a for a, n in enumerate(shape) if n > 1), key=lambda a: -abs(stores[0].strides[a]))
    if not order or (not device.is_cpu and prod(shape) <= limits.GPU_SMALL):
        return _design_small(graph, flow, stores, order, may_be_tiny)
    lanes = vector_lanes(device, max(flow.widest, *(store.dtype.itemsize for store in stores)))
    if flow.cost > HEAVY_COST and not device.is_cpu:
        lanes = min(lanes, 4)
    if len(flow.accesses) > LOADS_IN_FLIGHT and not device.is_cpu:
        lanes = max(lanes // 2, 1)
    if abs(stores[0].strides[order[-1]]) > 1 and not device.is_cpu:
        lanes = min(lanes, SCATTERED_LANES if stores[0].dtype.itemsize < 4 else 1)
    walks = [access.strides for access in (*flow.accesses, *stores)]
    cut = next(k for k in range(len(order) + 1) if len(merge_axes(shape, order[k:], walks)[0]) <= 1)
    if prod(shape[axis] for axis in order[cut:]) < (1 if device.is_cpu else SHORT_ROW) * lanes:
        # A CPU joins only as many axes as make a long row, so that most operands stay even along it.
        long = (k for k in reversed(range(cut)) if _extent(shape, order[k:]) >= CPU_RUN * lanes)
        cut = next(long, 0) if device.is_cpu else 0
    outer, inner = order[:cut], order[cut:]
    across = _crossing_axis(flow, outer, inner)
    if across is not None:
        outer = [*(axis for axis in outer if axis != across), across]
    flat = len(merge_axes(shape, inner, walks)[0]) <= 1
    starts = AFTER_LEAD if flat else AT_MULTIPLES
    if (
        prod(shape) < limits.LARGE
        and device.is_cpu
        and not any(getattr(s.what, "run_code", None) for s in flow.steps)
    ):
        starts = ANYWHERE  # so that one kernel serves every size
    loader = make_loader("a", flow, [outer, inner], lanes, device, stores=stores, starts=starts)
    rows, length = _extent(shape, outer), _extent(shape, inner)
    band_step = 0
    if across is None and outer and flow.cost > HEAVY_COST and _has_column_work(flow, outer):
        evenly_spaced = len(merge_axes(shape, outer, [stores[0].strides])[0]) == 1
        band_step = lanes * evenly_spaced if loader.structure.has_lead else 1
    run = CPU_RUN if device.is_cpu and across is None and not band_step else 1
    vectors = ceil_div(length + (lanes - 1) * loader.structure.has_lead, lanes * run)
    sizes, items, tile_vectors = {"rows": rows, "vectors": vectors}, rows * vectors, 0
    if band_step:
        busy, deepest = device.compute_units * device.group_size * GROUPS_PER_UNIT, BAND_ROWS
        if device.is_cpu:  # narrow results fill a cache line more slowly, so more rows can be under way
            busy, deepest = max(busy // 8, 1), BAND_ROWS * max(1, 4 // stores[0].dtype.itemsize)
        sizes["depth"] = derive(max, 1, derive(min, deepest, items // busy))
        items = ceil_div(rows, band_step * sizes["depth"]) * band_step * vectors
    if across is not None:
        tile_rows, tile_vectors = (
            (CPU_TILE_ROWS, CPU_TILE_VECTORS) if device.is_cpu else (TILE_ROWS, TILE_VECTORS)
        )
        if shape[across] < tile_rows:  # channels, say: keep a tile to one image, and long enough to coalesce
            tile_rows, tile_vectors = shape[across], 32
        sizes |= {"tile_items": tile_rows * tile_vectors, "tiles_across": ceil_div(vectors, tile_vectors)}
        items = ceil_div(rows, tile_rows) * sizes["tiles_across"] * sizes["tile_items"]
    forms = {"ROWS": int(bool(outer)), "TILED": tile_vectors, "BANDED": band_step, "RUN": run}
    return _design(loader, ceil_div(items, device.group_size), device.group_size, sizes, forms)


def _design_small(
    graph: Graph, flow: Flow, stores: list[Access], order: list[int], may_be_tiny: bool
) -> Design:
    """One element at a time. That builds quickly, and one kernel serves every alignment."""
    device, size = graph.device, prod(flow.shape)
    loader = make_loader("a", flow, [[], order], 1, device, stores=stores)
    group_size = 1 if device.is_cpu else device.group_size
    # With one element, the read comes before the write by itself.
    is_staged = may_be_tiny and bool(order) and flow.reads_of(stores[0].buffer) != []
    is_staged = is_staged and len(flow.steps) <= STAGED_STEPS and bool(size <= STAGED_PASSES * group_size)
    passes = max(min(TINY_WORK // max(flow.cost, 1), TINY_PASSES), 1)
    is_tiny = is_staged or (may_be_tiny and bool(size <= passes * group_size))
    groups = 1 if is_tiny else ceil_div(size, group_size)
    design = _design(loader, groups, group_size, {}, {"PASSES": STAGED_PASSES * is_staged})
    design.reads_first, design.may_chain = is_staged or not order, is_tiny and not device.is_cpu
    return design


def _design(
    loader: Loader, groups: int, group_size: int, sizes: dict[str, int], forms: dict[str, int]
) -> Design:
    defines: dict[str, Any] = {
        "LANES": loader.structure.lanes,
        "STORE_ALL": store_calls("a", len(loader.stores)),
        **forms,
    }
    source = read_source(__file__, "small_map.cl" if "PASSES" in forms else "map.cl")
    return Design("map", source, groups, group_size, [loader], sizes=sizes, defines=defines)


def _extent(shape: Shape, axes: list[int]) -> int:
    return prod(shape[axis] for axis in axes)


def _has_column_work(flow: Flow, outer: list[int]) -> bool:
    """Whether something is computed from the column's index, as in a resize."""
    indices = [access.strides for access in flow.accesses if access.buffer is None]
    return any(any(strides) and not any(strides[axis] for axis in outer) for strides in indices)


def _crossing_axis(flow: Flow, outer: list[int], inner: list[int]) -> int | None:
    """An outer axis along which some operand is laid out more tightly than along the rows."""
    for access in flow.accesses:
        steps = {axis: abs(access.strides[axis]) for axis in outer if access.strides[axis]}
        if access.buffer and steps and min(steps.values()) < abs(access.strides[inner[-1]]):
            return min(steps, key=steps.__getitem__)
    return None
