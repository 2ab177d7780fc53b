"""Sliding dot products, as an operation that fuses."""

from functools import cache

from ..base.dtypes import DType, c_type
from ..base.layout import Shape, dense
from ..codegen.op import TRANSCENDENTAL, Op, Parameter, Pointer, Uniform
from ..graph.node import Node
from ..graph.record import apply, index
from .gather import index_dtype

BLOCK = 64  # taps that are summed apart, so that rounding errors grow slowly


def _row_functions(dtype: DType, position: DType) -> tuple[str, str]:
    """C for the dot product with one row of taps. Both add in the same order, so fusion changes no bit."""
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

    declared = f"global const {element} *x, global const {element} *taps, {whole} n, {whole} m"
    scalar = f"""
        OVERLOAD {element} correlate_row({declared}, {whole} i) {{
            {whole} first = max(-i, ({whole})0), last = min(m, n - i);
            {summed(element, "first", "last", "x[i + k] * taps[k]")}
        }}
    """
    vector = f"""
        #if $N + 0
        OVERLOAD $R correlate_row({declared}, $T i) {{
            {whole} places[$N];
            UNROLL EACH($N) places[lane] = lane;
            if (any(i - vload$N(0, places) != i.s0) || i.s0 < 0 || i.s0 + $N - 1 + m > n) {{
                {element} lanes[$N];
                vstore$N(i, 0, places);
                EACH_LANE($N) lanes[lane] = correlate_row(x, taps, n, m, places[lane]);
                return vload$N(0, lanes);
            }}
            {summed("$R", f"({whole})0", "m", "vload$N(0, x + i.s0 + k) * taps[k]")}
        }}
        #endif
    """
    return scalar, vector


@cache
def _correlate_op(dtype: DType, position: DType, outer_axes: int, has_estimate: bool) -> Op:
    number = Uniform(position)
    parameters: dict[str, Parameter] = {"i": position, "x": Pointer(dtype), "taps": Pointer(dtype)}
    parameters |= {"shift": number, "n": number, "m": number}
    loops, start = "", "i + shift"
    for axis in range(outer_axes):
        parameters |= {f"count{axis}": number, f"stride{axis}": number}
        loops += f"for ($E k{axis} = 0; k{axis} < count{axis}; k{axis}++) "
        start += f" + k{axis} * stride{axis}"
    code = f"$R total = 0; {loops}{{ total += correlate_row(x, taps, n, m, {start}); taps += m; }}"
    if has_estimate:
        parameters["estimate"] = dtype
        code = f"""
            #if $N + 0
            if (!any(estimate != estimate)) return estimate;
            #else
            if (estimate == estimate) return estimate;
            #endif
            {code} total = estimate == estimate ? estimate : total;
        """
    helpers = _row_functions(dtype, position)
    return Op(
        "correlate",
        tuple(parameters.values()),
        dtype,
        f"{code} return total;",
        8 * TRANSCENDENTAL,
        helpers,
        tuple(parameters),
    )


def correlate(signal: Node, taps: Node, shift: int, shape: Shape, estimate: Node | None = None) -> Node:
    """`result[i] = sum(signal[i + shift + k] * taps[k])`, where i and k have an index for each axis.

    Both are in C order, and of one dtype: float32, float64, uint32 or uint64. Terms that fall outside a
    vector are left out; with more axes, none may. Where an `estimate` is not NaN, it stands in for the sum.
    """
    size, strides = signal.layout.size, signal.layout.strides
    position = index_dtype(size + taps.layout.size + shape[-1])
    op = _correlate_op(signal.dtype, position, len(shape) - 1, estimate is not None)
    outer = [number for pair in zip(taps.shape[:-1], strides[:-1], strict=True) for number in pair]
    places = index(signal.context, shape, (*strides[:-1], 1))
    operands = [places, signal, taps, shift, size, taps.shape[-1], *outer]
    return apply(op, *operands, *[estimate] * (estimate is not None), layout=dense(signal.dtype, shape))
