"""The operations that come between the kernels of a long or awkward transform, and fuse into them."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

from ...base.dtypes import COMPLEX64, DType, c_type, real_dtype
from ...base.layout import Layout, Shape, dense
from ...codegen.op import TRANSCENDENTAL, Op, Pointer, Uniform
from ...graph.node import Node
from ...graph.record import apply, index, produce, view
from ..gather import index_dtype, offset_dtype, read_code

_PI = Fraction(math.pi) + Fraction(math.sin(math.pi))  # to twice a double's precision

_TIMES = """
INLINE $T fused_times_$T($T x, $T y) {
    $T z = {fma(x.re, y.re, x.im * -y.im), fma(x.im, y.re, x.re * y.im)};
    return z;
}
"""

# exp(-2 pi i e / turn) for 0 <= e <= turn, where `high + low` is pi / 2 / turn. Whole quarter turns are taken
# out in integers, so the error stays that of one rounding, however long the transform.
_ROOT = """
OVERLOAD $T unit_root(INTEGER$N e, INTEGER turn, $E high, $E low) {
    INTEGER$N quarters = convert_INTEGER$N(convert_$F(e) * (high * 2.5464790894703255$K) + 0.5$K);
    $F rest = convert_$F(4 * e - quarters * turn), x = fma(rest, ($F)high, rest * low), square = x * x;
    $F sine = fma(x * square, SINE, x), cosine = fma(square, COSINE, ($F)1);
    $S is_odd = convert_$S(quarters & 1) != 0, is_opposite = convert_$S(quarters & 2) != 0;
    $F re = is_odd ? -sine : cosine, im = is_odd ? -cosine : -sine;
    $T root = {is_opposite ? -re : re, is_opposite ? -im : im};
    return root;
}
"""


def _series(first: int, last: int) -> str:
    """C for the Taylor terms of sine or cosine from x^first to x^last, divided by x^first."""
    term = f"($F)({(-1) ** (first // 2) / math.factorial(first)!r}$K)"
    return term if first == last else f"fma(square, {_series(first + 2, last)}, {term})"


def _op_with_root(name: str, dtype: DType, integer: DType, operands: dict[str, Any], code: str) -> Op:
    sine, cosine = (9, 10) if dtype == COMPLEX64 else (17, 16)
    root = _ROOT.replace("COSINE", _series(2, cosine)).replace("SINE", _series(3, sine))
    part = Uniform(real_dtype(dtype))
    operands = operands | {"turn": Uniform(integer), "high": part, "low": part}
    helpers = _TIMES, root.replace("INTEGER", c_type(integer))
    return Op(name, tuple(operands.values()), dtype, code, 2 * TRANSCENDENTAL, helpers, tuple(operands))


@lru_cache(1024)
def _turn(n: int, dtype: DType) -> tuple[int, float, float]:
    step = _PI / (2 * n)
    high = float(real_dtype(dtype).type(float(step)))
    return n, high, float(step - Fraction(high))


def positions(x: Node, axis: int, length: int | None = None) -> Node:
    """0, 1, 2 and so on along an axis of x, to broadcast over the others."""
    shape = tuple((length or n) if a == axis else 1 for a, n in enumerate(x.shape))
    return index(x.context, shape, tuple(int(a == axis) for a in range(len(shape))))


def part(x: Node, axis: int, start: int, length: int, step: int = 1) -> Node:
    """A slice along one axis."""
    strides = x.layout.strides
    layout = Layout(x.dtype, with_item(x.shape, axis, length), with_item(strides, axis, strides[axis] * step))
    return view(x, layout, start * strides[axis])


def with_item(items: Shape, place: int, *new: int) -> Shape:
    return (*items[:place], *new, *items[place + 1 :])


@cache
def _twiddle_op(dtype: DType, integer: DType) -> Op:
    code = "fused_times_$T(x, unit_root(i * j, turn, high, low))"
    return _op_with_root("twiddle", dtype, integer, {"x": dtype, "i": integer, "j": integer}, code)


def twiddled(x: Node, i: Node, j: Node | int, n: int, layout: Layout) -> Node:
    """`x * exp(-2j * pi * i * j / n)`, where `i * j` is at most n."""
    return apply(
        _twiddle_op(layout.dtype, index_dtype(4 * n)), x, i, j, *_turn(n, layout.dtype), layout=layout
    )


@cache
def _untangle_op(dtype: DType, integer: DType, to_real: bool) -> Op:
    code = "$S is_real = convert_$S(k) == 0; a.im = is_real ? 0 : a.im; b.im = is_real ? 0 : b.im;" * to_real
    code += f"""
        $T odd = {{a.im + b.im, b.re - a.re}};
        odd = fused_times_$T(odd, unit_root(k, turn, high, low));
        $T z = {{a.re + b.re {"+-"[to_real]} odd.re, a.im - b.im {"+-"[to_real]} odd.im}};
        return z;
    """
    return _op_with_root("untangle", dtype, integer, {"a": dtype, "b": dtype, "k": integer}, code)


def untangled(a: Node, mirrored: Node, axis: int, n: int, to_real: bool, layout: Layout) -> Node:
    """`untangle` of tile.cl, for n reals."""
    op = _untangle_op(layout.dtype, index_dtype(4 * n), to_real)
    return apply(op, a, mirrored, positions(a, axis), *_turn(n, layout.dtype), layout=layout)


@cache
def _op(name: str, parameters: tuple[Any, ...], result: DType, code: str) -> Op:
    return Op(name, parameters, result, code, 2, (_TIMES,) * ("fused_times" in code))


def times_table(x: Node, table: Node, axis: int, layout: Layout) -> Node:
    """x times the first elements of a vector, along an axis."""
    ones = (1,) * len(x.shape)
    factors = view(table, dense(table.dtype, with_item(ones, axis, x.shape[axis])))
    op = _op("chirp", (layout.dtype,) * 2, layout.dtype, "fused_times_$T(x, y)")
    return apply(op, x, factors, layout=layout)


def scaled(x: Node, re: float, im: float) -> Node:
    """Each part times its own factor. As in tile.cl, a conjugate's zeros stay positive."""
    if x.dtype.kind != "c" or re == im == 1:
        return x
    code = "$T r = {x.re * y, fma(x.im, z, ($F)0)}; return r;"
    return apply(_op("scale", (x.dtype, *[real_dtype(x.dtype)] * 2), x.dtype, code), x, re, im)


def paired(re: Node, im: Node, layout: Layout) -> Node:
    op = _op("pair", (real_dtype(layout.dtype),) * 2, layout.dtype, "$R r = {x, y}; return r;")
    return apply(op, re, im, layout=layout)


def unpaired(x: Node, which: Node, layout: Layout) -> Node:
    """The real part where `which` is 0, and the imaginary part where it is 1."""
    op = _op("unpair", (x.dtype, which.dtype), layout.dtype, "convert_$S(y) != 0 ? x.im : x.re")
    return apply(op, x, which, layout=layout)


def weighted(x: Node, axis: int, condition: str, weight: float) -> Node:
    """Reals, times a weight where a condition holds. That is C in an axis's position k and length n."""
    k = positions(x, axis)
    return apply(_weigh_op(x.dtype, k.dtype, condition), x, k, x.shape[axis], weight)


@cache
def _weigh_op(dtype: DType, integer: DType, condition: str) -> Op:
    code = f"convert_$S({condition}) != 0 ? x * weight : x"
    return Op("weigh", (dtype, integer, integer, dtype), dtype, code, 2, names=("x", "k", "n", "weight"))


def first_halved(x: Node, axis: int, layout: Layout) -> Node:
    """x, but that its first element along an axis is half its real part."""
    k = positions(x, axis)
    code = "$S first = convert_$S(y) == 0; $T r = {first ? x.re * 0.5$K : x.re, first ? 0 : x.im}; return r;"
    op = _op("weigh", (layout.dtype, k.dtype), layout.dtype, code)
    return apply(op, x, k, layout=layout)


_READ_COMPLEX = """
#if $N + 0
    $E places[$N];
    PART re[$N], im[$N];
    vstore$N(at, 0, places);
    UNROLL EACH($N) { PART2 z = source[places[lane]]; re[lane] = z.x; im[lane] = z.y; }
    $R value = {vload$N(0, re), vload$N(0, im)};
#else
    $R value = {source[at].x, source[at].y};
#endif
"""


@cache
def _reorder_op(dtype: DType, integer: DType, rule: str) -> Op:
    real = c_type(real_dtype(dtype))
    code = f"k = {rule}; at += min(k, ($T)(given - 1)) * stride;"
    code += _READ_COMPLEX.replace("PART", real) if dtype.kind == "c" else read_code(dtype)
    code += f"{real}$N kept = convert_{real}$N(k < given);"
    for member in ("value.re", "value.im") if dtype.kind == "c" else ("value",):
        code += f"{member} = kept != 0 ? {member} : 0;"
    parameters: Any = Pointer(dtype), integer, integer, *[Uniform(integer)] * 3
    names = "source", "at", "k", "n", "given", "stride"
    return Op("reorder", parameters, dtype, code + "return value;", 4, names=names)


def reordered(x: Node, axis: int, rule: str, n: int, layout: Layout) -> Node:
    """Along an axis, element k is x's at `rule`, which is C in k and n. Past the end of x it is 0."""
    integer = max(offset_dtype(x.layout), index_dtype(2 * layout.size), key=lambda dtype: dtype.itemsize)
    others = index(x.context, layout.shape, with_item(x.layout.strides, axis, 0))
    operands = x, others, positions(x, axis, layout.shape[axis]), n, x.shape[axis], x.layout.strides[axis]
    return produce(_apply, layout, operands[:3], _reorder_op(x.dtype, integer, rule), *operands[3:])


def _apply(layout: Layout, sources: Sequence[Node], op: Op, *scalars: int) -> Node:
    """This computes the source, which a routine's tape should leave until it runs."""
    return apply(op, *sources, *scalars, layout=layout)
