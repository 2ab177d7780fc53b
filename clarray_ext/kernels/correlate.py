"""Sliding dot products of two vectors, as an operation that fuses."""

from functools import cache

from ..base.dtypes import DType, c_type
from ..base.integers import ceil_div
from ..base.layout import dense
from ..codegen.loader import MAX_LANES
from ..codegen.op import TRANSCENDENTAL, Op, Pointer, Uniform
from ..graph.node import Node
from ..graph.record import apply, index, view
from .gather import index_dtype

BLOCK = 64  # taps that are summed apart, so that rounding errors grow slowly


@cache
def _correlate_op(dtype: DType, position: DType) -> Op:
    element, whole = c_type(dtype), c_type(position)

    def summed(total: str, first: str, last: str, term: str) -> str:
        return f"""
            {total} total = 0;
            for ({whole} block = {first} / {BLOCK} * {BLOCK}; block < {last}; block += {BLOCK}) {{
                {total} part = 0;
                for ({whole} k = max(block, {first}); k < min(block + {BLOCK}, {last}); k++) part += {term};
                total += part;
            }}
            return total;
        """

    declared = f"global const {element} *x, global const {element} *taps, {whole} i, {whole} n, {whole} m"
    one = f"""
        INLINE {element} correlate_{element}_{whole}({declared}) {{
            {whole} first = max(-i, ({whole})0), last = min(m, n - i);
            {summed(element, "first", "last", "x[i + k] * taps[k]")}
        }}
    """
    call = f"correlate_{element}_{whole}(x, taps, i + shift{{}}, n, m)"
    run = f"""
        if (i + shift < 0 || i + shift + $N - 1 + m > n) {{
            {element} lanes[$N];
            EACH_LANE($N) lanes[lane] = {call.format(" + lane")};
            return vload$N(0, lanes);
        }}
        {summed("$R", f"({whole})0", "m", "vload$N(0, x + i + shift + k) * taps[k]")}
    """
    return Op(
        "correlate",
        (position, Pointer(dtype), Pointer(dtype), *[Uniform(position)] * 3),
        dtype,
        call.format(""),
        8 * TRANSCENDENTAL,
        (one,),
        ("i", "x", "taps", "shift", "n", "m"),
        lanewise=True,
        run_code=run,
    )


def correlate(signal: Node, taps: Node, shift: int, length: int) -> Node:
    """`result[i] = sum(signal[i + shift + k] * taps[k])`, over the k that fall inside the signal.

    Both are contiguous and of one dtype: float32, float64, uint32 or uint64. Both forms of the operation
    add in the same order, so the result does not depend on what it is fused into.
    """
    (n,), (m,) = signal.shape, taps.shape
    padded = ceil_div(length, MAX_LANES) * MAX_LANES  # only whole vectors take the fast form
    op = _correlate_op(signal.dtype, index_dtype(n + m + padded))
    whole = apply(op, index(signal.context, (padded,)), signal, taps, shift, n, m)
    return view(whole, dense(whole.dtype, (length,)))
