"""The map skeleton, which computes pending nodes and writes values through views."""

from collections.abc import Sequence
from math import prod

from ..layout import Shape, broadcast_strides, merge_axes
from .design import Design
from .loader import AFTER_LEAD, AT_MULTIPLES, make_loader, vector_lanes
from .op import read_source
from .planner import Access, Flow, Known, buffer_access, lower, lower_entries
from .trace import BUFFER, Graph

SHORT_ROW = 8  # vectors; the lanes run on across rows that are shorter
HEAVY_COST = 160  # beyond this, wide vectors only cost a GPU registers
SCATTERED_LANES = 2  # for stores with gaps, where a warp has to stay within a few cache lines
BAND_ROWS, GROUPS_PER_UNIT = 8, 32  # rows for one work-item, as long as that many groups remain
TILE_ROWS, TILE_VECTORS = 32, 8
CPU_TILE_ROWS, CPU_TILE_VECTORS = 64, 1
CPU_RUN = 16  # vectors for one work-item


def design_compute(graph: Graph) -> Design:
    """Compute the roots, which have one shape, into new buffers."""
    for entry in graph.entries:
        if entry.is_pending and entry.form.op.design:
            return entry.form.op.design(graph)
    flow, stores, outputs = lower_outputs(graph, graph.roots, graph.layout().shape)
    design = design_map(graph, flow, stores)
    design.parameters = {f"out{number}": BUFFER for number in range(len(stores))}
    design.outputs = outputs
    return design


def lower_outputs(
    graph: Graph, wanted: Sequence[int], shape: Shape, first: int = 0, known: Known | None = None
) -> tuple[Flow, list[Access], list[int]]:
    """The flow of the wanted entries and of others worth keeping; their stores; and all their positions.

    The buffers are named out0, out1 and so on, from the number `first`.
    """
    flow = lower_entries(graph, wanted, shape, can_store=True, known=known)
    outputs = {position: broadcast_strides(graph.entries[position].layout, shape) for position in wanted}
    steps = dict(zip([*wanted, *flow.stored], flow.results, strict=True))
    outputs |= {position: strides for position, strides in flow.stored.items() if position not in outputs}
    flow.results = [steps[position] for position in outputs]
    stores = [
        Access(f"out{number}", graph.entries[position].layout.dtype, strides)
        for number, (position, strides) in enumerate(outputs.items(), first)
    ]
    return flow, stores, list(outputs)


def store_calls(loader: str, count: int, place: str = "i, full") -> str:
    return " ".join(f"{loader}_store{k}(row, {place}, values.v{k});" for k in range(count))


def design_assign(graph: Graph) -> Design:
    """Write the first half of the roots through the second: buffers or views of them, all of one shape."""
    count = len(graph.roots) // 2
    targets = [graph.layout(count + k) for k in range(count)]
    flow = lower(graph, range(count), targets[0].shape, dtypes=[target.dtype for target in targets])
    places = [(0, broadcast_strides(target, target.shape)) for target in targets]
    stores = [
        buffer_access(graph, root, place) for root, place in zip(graph.roots[count:], places, strict=True)
    ]
    return design_map(graph, flow, stores)


def design_map(graph: Graph, flow: Flow, stores: list[Access]) -> Design:
    """Write the flow's results through `stores`."""
    device, shape = graph.device, flow.shape
    lanes = vector_lanes(device, max(flow.widest, *(store.dtype.itemsize for store in stores)))
    if flow.cost > HEAVY_COST and not device.is_cpu:
        lanes = min(lanes, 4)
    order = sorted((a for a, n in enumerate(shape) if n > 1), key=lambda a: -abs(stores[0].strides[a]))
    if order and abs(stores[0].strides[order[-1]]) > 1 and not device.is_cpu:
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
    loader = make_loader(
        "a", flow, [outer, inner], lanes, device, stores=stores, starts=AFTER_LEAD if flat else AT_MULTIPLES
    )
    rows, length = _extent(shape, outer), _extent(shape, inner)
    band_step = 0
    if across is None and outer and flow.cost > HEAVY_COST and _has_column_work(flow, outer):
        evenly_spaced = len(merge_axes(shape, outer, [stores[0].strides])[0]) == 1
        band_step = lanes * evenly_spaced if loader.structure.has_lead else 1
    run = CPU_RUN if device.is_cpu and across is None and not band_step else 1
    vectors = -(-(length + (lanes - 1) * loader.structure.has_lead) // (lanes * run))
    sizes, items, tile_vectors = {"rows": rows, "vectors": vectors}, rows * vectors, 0
    if band_step:
        busy, deepest = device.compute_units * device.group_size * GROUPS_PER_UNIT, BAND_ROWS
        if device.is_cpu:  # narrow results fill a cache line more slowly, so more rows can be under way
            busy, deepest = max(busy // 8, 1), BAND_ROWS * max(1, 4 // stores[0].dtype.itemsize)
        sizes["depth"] = max(1, min(deepest, int(items / busy)))
        items = -(-rows // (band_step * sizes["depth"])) * band_step * vectors
    if across is not None:
        tile_rows, tile_vectors = (
            (CPU_TILE_ROWS, CPU_TILE_VECTORS) if device.is_cpu else (TILE_ROWS, TILE_VECTORS)
        )
        if shape[across] < tile_rows:  # channels, say: keep a tile to one image, and long enough to coalesce
            tile_rows, tile_vectors = shape[across], 32
        sizes |= {"tile_items": tile_rows * tile_vectors, "tiles_across": -(-vectors // tile_vectors)}
        items = -(-rows // tile_rows) * sizes["tiles_across"] * sizes["tile_items"]
    return Design(
        "map",
        read_source(__file__, "map.cl"),
        groups=-(-items // device.group_size),
        group_size=device.group_size,
        loaders=[loader],
        sizes=sizes,
        defines={
            "LANES": lanes,
            "ROWS": int(bool(outer)),
            "TILED": tile_vectors,
            "BANDED": band_step,
            "RUN": run,
            "STORE_ALL": store_calls("a", len(stores)),
        },
    )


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
