"""The tally skeleton: a GPU's scatter of values that may meet in any order, and still give one result."""

from math import prod

import numpy as np

from ..base.dtypes import FLOAT32, INT64, UINT32, UINT64, DType, int_range
from ..base.integers import ceil_div, next_power_of_two
from ..base.layout import dense
from ..codegen.design import Design
from ..codegen.loader import make_loader
from ..codegen.lowering import lower
from ..codegen.op import Op, read_source
from ..codegen.structure import BUFFER, Graph
from ..codegen.vendor import COLLECTIVES
from ..graph.launcher import compute, launch, new_result
from ..graph.node import Node
from ..graph.record import fill
from ..graph.storage import View
from .gather import index_dtype
from .scatter import launch_into
from .spans import share_out

MOST_SLOTS = 2048  # of a work-group's cache
LEAST_SPAN = 4096
LANES = 4
# By the name of a ufunc: its atomic function, and how two values merge.
_WAYS = {
    "add": ("atomic_add", "as_$T(as_$U(x) + as_$U(y))"),
    "minimum": ("atomic_min", "min(x, y)"),
    "maximum": ("atomic_max", "max(x, y)"),
    "bitwise_and": ("atomic_and", "x & y"),
    "bitwise_or": ("atomic_or", "x | y"),
    "bitwise_xor": ("atomic_xor", "x ^ y"),
}


def has_atomic(name: str, dtype: DType) -> bool:
    """Whether `tally_into` can apply this ufunc to elements of `dtype`."""
    return (
        dtype.kind in "iu" and name in _WAYS and (dtype.itemsize == 4 or (dtype.itemsize, name) == (8, "add"))
    )


def tally_into(target: View, name: str, offsets: Node, values: Node) -> None:
    """Combine values, cast to the target's dtype, with its elements at offsets from the first."""
    launch_into(target, _design, (name,), [offsets, values])


def tally(name: str, numbers: Node, values: Node, bins: int, dtype: DType) -> Node:
    """For each of `range(bins)`, zero combined with the values that have that number. Others are ignored."""
    compute(table := fill(numbers.context, dense(dtype, (bins,)), 0))
    launch(table.context, _design, (dtype, bins, name), [numbers, values], (table.buffer, 0))
    return table


def _limbs(dtype: DType) -> int:
    """See exact.cl. The largest float starts in the fourth from the top, which leaves room for 2^43 terms."""
    return 2 * np.finfo(dtype).maxexp // 32 + 4


def exact_sum_bytes(dtype: DType) -> int:
    """The working memory for each bin of `exact_sums`."""
    return 4 * (2 * _limbs(dtype) + 4)


def exact_sums(numbers: Node, values: Node, starts: Node, dtype: DType) -> Node:
    """Each of `starts`, plus the values whose number is its index in C order, correctly rounded to `dtype`.

    `starts` is float32 or float64, and the values are cast to that. `dtype` is no narrower.
    """
    context, term, bins = numbers.context, starts.dtype, starts.layout.size
    compute(table := fill(context, dense(UINT32, (exact_sum_bytes(term) // 4, bins)), 0))
    launch(context, _design, (term, bins, "add"), [numbers, values], (table.buffer, 0))
    result = new_result(context, dense(dtype, starts.shape))
    launch(context, _design_rounding, (dtype,), [starts], (table.buffer, result.buffer))
    return result


def _exact_defines(term: DType) -> dict[str, int | str]:
    return {
        "LIMBS": _limbs(term),
        "FRACTION_BITS": np.finfo(term).nmant,
        "TOP_EXPONENT": 2 * np.finfo(term).maxexp - 1,
        "BITS_OF": "as_uint" if term == FLOAT32 else "as_ulong",
    }


def _identity(name: str, dtype: DType) -> int:
    low, high = int_range(dtype)
    return {"minimum": high, "maximum": low, "bitwise_and": high if dtype.kind == "u" else -1}.get(name, 0)


def _design(graph: Graph, dtype: DType, bins: int, name: str) -> Design:
    device, is_exact = graph.device, dtype.kind == "f"
    offset = INT64 if graph.layout().dtype.itemsize == 8 else index_dtype(bins)
    flow = lower(graph, range(2), dtypes=[offset, dtype])
    words = 4 if is_exact else dtype.itemsize // 4
    slots = min(MOST_SLOTS, next_power_of_two(device.local_memory // (4 * words + 4)) // 2)
    span, splits = share_out(device, 1, prod(flow.shape), device.group_size * LANES, LEAST_SPAN)
    atomic, merge = _WAYS[name]
    defines: dict[str, int | str] = {"WORDS": words, "SLOTS": slots, "LANES": LANES}
    if words == 1:
        defines |= {"ATOMIC": atomic, "identity": f"((value_t){_identity(name, dtype)}L)"}
    return Design(
        f"{name}.at",
        COLLECTIVES + read_source(__file__, "exact.cl") * is_exact + read_source(__file__, "tally.cl"),
        groups=splits,
        group_size=device.group_size,
        loaders=[make_loader("a", flow, [range(len(flow.shape))], LANES, device)],
        parameters={"out": BUFFER, "origin": INT64},
        sizes={
            "span": span,
            "bins": bins,
            "reach": bins * (exact_sum_bytes(dtype) // 4 if is_exact else words),
        },
        defines=defines | (_exact_defines(dtype) if is_exact else {}),
        types={"offset": (offset, LANES), "value": (dtype, LANES)},
        functions={"merge": (Op(name, (dtype, dtype), dtype, merge), 1)} if words == 1 else {},
    )


def _design_rounding(graph: Graph, dtype: DType) -> Design:
    device, starts = graph.device, graph.layout()
    nbytes, of_result = starts.size * exact_sum_bytes(starts.dtype), _exact_defines(dtype)
    return Design(
        "round sums",
        read_source(__file__, "exact.cl") + read_source(__file__, "round_sums.cl"),
        groups=ceil_div(starts.size, device.group_size),
        group_size=device.group_size,
        loaders=[make_loader("a", lower(graph), [range(len(starts.shape))], 1, device)],
        parameters={"table": BUFFER, "out": BUFFER},
        sizes={"bins": starts.size, "reach": nbytes // 4},
        defines=_exact_defines(starts.dtype)
        | {f"RESULT_{name}": of_result[name] for name in ("FRACTION_BITS", "TOP_EXPONENT")},
        types={"value": (starts.dtype, 1), "result_bits": (UINT32 if dtype == FLOAT32 else UINT64, 1)},
        nbytes=nbytes,
    )
