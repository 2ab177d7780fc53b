"""Labels connected components, by uniting runs of pixels. runs.cl explains the tables."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from math import prod
from typing import NamedTuple

from ...base.dtypes import BOOL, UINT32, DType
from ...base.errors import Unsupported
from ...base.integers import ceil_div
from ...base.layout import Shape, dense
from ...base.tracing import derive, pin
from ...codegen.design import Design
from ...codegen.loader import MAX_LANES, make_loader, vector_lanes
from ...codegen.lowering import lower
from ...codegen.op import Op, Pointer, Uniform, read_source
from ...codegen.structure import BUFFER, Graph
from ...graph.launcher import launch, new_result
from ...graph.node import Node, computed
from ...graph.record import apply, index
from ..count import add_op
from ..gather import GATHER_COST, index_dtype
from ..scan import scan

WORD = 32  # pixels
MAX_WORDS = 2**32 // WORD  # so that every run has a 32-bit name
SKEW = 16  # spare entries in each row of a table, so that one word's runs do not compete for a cache set
_POPCOUNT = Op("popcount", (UINT32,), UINT32, "popcount(x)")


class Connectivity(NamedTuple):
    joined: bool  # neighbours in a row touch
    links: tuple[Shape, ...]  # see LINKS in merge.cl


def components(mask: Node, connectivity: Connectivity, dtype: DType) -> tuple[Node, Node]:
    """The labels, counted from 1 in the order of each component's first pixel, and a running count of them.

    The mask is not empty. The labels are pending, so a kernel that reads them once never stores them.
    """
    context, shape, joined = mask.context, mask.shape, connectivity.joined
    grid = (*shape[:-1], ceil_div(shape[-1], WORD))
    words, most_runs = prod(grid), ceil_div(derive(min, shape[-1], WORD), 1 + joined)
    if words > MAX_WORDS:
        raise Unsupported(f"an array of shape {shape} has too many pixels to label on the device")
    packed, marks = new_result(context, dense(UINT32, grid)), computed(context, dense(UINT32, (words,)))
    parents, numbers = (computed(context, dense(UINT32, (most_runs, words + SKEW))) for _ in range(2))
    launch(context, _design_pack, (joined, grid), [mask], (packed.buffer, parents.buffer))
    launch(context, _design_merge, (connectivity,), [packed], (packed.buffer, parents.buffer))
    buffers = packed.buffer, parents.buffer, marks.buffer, numbers.buffer
    launch(context, _design_number, (joined, True), [packed], (*buffers, marks.buffer))
    totals = scan(apply(_POPCOUNT, marks), add_op(UINT32), (0,))
    launch(context, _design_number, (joined, False), [packed], (*buffers, totals.buffer))
    rows = index(context, shape, (*packed.layout.strides[:-1], 0))
    columns = index(context, shape, (0,) * (len(shape) - 1) + (1,))
    op = _paint_op(joined, index_dtype(max(numbers.layout.size, shape[-1])), dtype)
    labels = apply(op, packed, numbers, rows, columns, words + SKEW, layout=dense(dtype, shape))
    return labels, totals


# A CPU's lanes mostly lie in one word, and that word mostly holds no run or a single one.
_PAINT = """
    $T word = row + (column >> 5), pixel = column & 31;
#if $N + 0
    if (IS_CPU && all(word == word.s0)) {
        uint bits = packed[word.s0];
        $T labels = 0;
        for (uint starts = STARTS, k = 0; starts; starts &= starts - 1, k++) {
            $E first = 31 - clz(starts & -starts), number = numbers[k * pitch + word.s0];
            labels = pixel >= first ? ($T)number : labels;
        }
        return convert_$R(labels & -(($T)($E)bits >> pixel & 1));
    }
#endif
    union { $T whole; $E lanes[vec_step($T)]; } places = {word}, pixels = {pixel}, found;
    UNROLL EACH(vec_step($T)) {
        uint bits = packed[places.lanes[lane]], skipped = 31 - pixels.lanes[lane];
        $E run = popcount((STARTS) << skipped) - 1;
        found.lanes[lane] = bits << skipped >> 31 ? numbers[run * pitch + places.lanes[lane]] : 0;
    }
    return convert_$R(found.whole);
"""


@cache
def _paint_op(joined: bool, position: DType, dtype: DType) -> Op:
    """A pixel's label, from the first word of its row and its column."""
    parameters = Pointer(UINT32), Pointer(UINT32), position, position, Uniform(position)
    code = _PAINT.replace("STARTS", "bits & ~(bits << 1)" if joined else "bits")
    names = "packed", "numbers", "row", "column", "pitch"
    return Op("label", parameters, dtype, code, 2 * GATHER_COST, names=names)


def _for_each_word(
    graph: Graph, name: str, files: Sequence[str], buffers: str, joined: bool, words: int
) -> Design:
    device = graph.device
    return Design(
        f"label.{name}",
        "".join(read_source(__file__, f"{file}.cl") for file in ("runs", *files, name)),
        groups=ceil_div(words, device.group_size),
        group_size=device.group_size,
        parameters=dict.fromkeys(buffers.split(), BUFFER),
        sizes={"words": words, "reach": words * WORD},
        defines={
            "JOINED": int(joined),
            "SKEW": SKEW,
            "PLAIN_ACCESS": int(device.groups_can_meet),
        },
        nbytes=3 * words * UINT32.itemsize,
    )


def _design_pack(graph: Graph, joined: bool, grid: Shape) -> Design:
    device, last = graph.device, len(grid) - 1
    flow = lower(graph, dtypes=[BOOL])
    lanes = MAX_LANES if vector_lanes(device, flow.widest) == MAX_LANES else 4
    design = _for_each_word(graph, "pack", [], "packed parents", joined, prod(grid))
    return replace(
        design,
        loaders=[make_loader("a", flow, [range(last), [last]], lanes, device)],
        sizes={**design.sizes, "row_words": grid[-1]},
        defines={**design.defines, "LANES": lanes},
        types={"mask": (BOOL, lanes)},
    )


def _design_merge(graph: Graph, connectivity: Connectivity) -> Design:
    grid, links = graph.layout().shape, [[pin(n) for n in link] for link in connectivity.links]
    lengths = {f"length{axis}": n for axis, n in enumerate(grid)}
    design = _for_each_word(graph, "merge", ["forest"], "packed parents", connectivity.joined, prod(grid))
    defines: dict[str, int | str] = {
        "OUTER": len(grid) - 1,
        "LENGTHS": ", ".join(lengths),
        "LINK_COUNT": len(links),
        "LINK_LIST": ", ".join(f"{{{', '.join(map(str, link))}}}" for link in [*links, [0]]),
    }
    return replace(design, sizes={**design.sizes, **lengths}, defines={**design.defines, **defines})


def _design_number(graph: Graph, joined: bool, marks: bool) -> Design:
    buffers = "packed parents marks numbers totals"
    design = _for_each_word(graph, "number", ["forest"], buffers, joined, graph.layout().size)
    return replace(design, defines={**design.defines, "MARKS": int(marks)})
