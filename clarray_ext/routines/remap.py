"""Arrays whose every element is read from another place in a source: the lazy form of roll, pad and kin."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..array import CLArray
from ..base.dtypes import DType, c_type, register_dtype
from ..base.layout import Layout, Shape, dense
from ..base.tracing import cached_on_sizes
from ..codegen.form import INDEX_FORM
from ..codegen.op import Op, Parameter, Pointer, Uniform
from ..graph.node import new_node
from ..graph.record import apply
from ..kernels.gather import index_dtype, read_code, reciprocal

# C that turns the result's coordinate `c#` into the source's. `#` stands for the number of the axis.
_DIVIDE = "as_$T(mul_hi(as_$U(c#), ($U)magic#) >> ($U)bits#)"
_WRAP = f"c# += shift#; c# -= period# * {_DIVIDE};"
_RULES = {
    "roll": "c# += shift#; c# = as_$T(min(as_$U(c#), as_$U(c# - last# - 1)));",
    "edge": "c# = min(max(c# + shift#, ($T)0), ($T)last#);",
    "constant": "c# += shift#; outside |= c# | last# - c#; c# = min(max(c#, ($T)0), ($T)last#);",
    "wrap": _WRAP,
    "mirror": _WRAP + " c# = min(c#, turn# - c#);",
    "repeat": f"c# = {_DIVIDE};",
}
_NUMBERS = ("stride", "shift", "last", "period", "turn", "magic", "bits")


class Rule(NamedTuple):
    """How one axis of the result, of this `length`, finds its place in the source."""

    name: str
    length: int
    shift: int = 0  # added to the coordinate first; not negative where there is a period
    period: int = 0  # or the number of repeats; at least 2
    turn: int = 0  # the sum of a coordinate and its mirror image


def remap(a: CLArray, rules: Mapping[int, Rule], constant: Any = 0, order: Shape | None = None) -> CLArray:
    """A pending array that reads the non-empty `a` by these rules. `order` is that of its axes in memory."""
    op, layout, recipe = _plan(a._layout, tuple(rules.items()), order)
    context = a.context
    context.check_fits(layout.nbytes)
    operands = [new_node(context, x, INDEX_FORM) if type(x) is Layout else x for x in recipe]
    operands += [constant] * ("rim" in op.names)
    return CLArray._of(apply(op, a._value(), *operands, layout=layout))


@cached_on_sizes
def _plan(
    source: Layout, rules: tuple[tuple[int, Rule], ...], order: Shape | None
) -> tuple[Op, Layout, list[Any]]:
    """The op, the result's layout, and the op's numbers and the layouts of its indices."""
    lengths = {axis: rule.length for axis, rule in rules}
    shape = tuple(lengths.get(axis, n) for axis, n in enumerate(source.shape))
    reach = max(source.high - source.low, 4 * max(shape + source.shape, default=0))
    integer = index_dtype(reach)
    plain = tuple(0 if axis in lengths else stride for axis, stride in enumerate(source.strides))
    recipe: list[Any] = [Layout(integer, shape, plain)]
    for axis, rule in rules:
        numbers = {"stride": source.strides[axis], "last": source.shape[axis] - 1, **rule._asdict()}
        numbers["magic"], numbers["bits"] = _signed_reciprocal(rule.period, 8 * integer.itemsize)
        recipe.append(Layout(integer, shape, tuple(int(k == axis) for k in range(len(shape)))))
        recipe += [numbers[name] for name in _numbers_of(rule.name)]
    op = _remap_op(source.dtype, integer, tuple(rule.name for _, rule in rules))
    return op, dense(source.dtype, shape, order), recipe


def _signed_reciprocal(divisor: int, width: int) -> tuple[int, int]:
    """`reciprocal`, with the multiplier wrapped to a signed kernel argument."""
    if divisor < 2:
        return 0, 0
    multiplier, shift = reciprocal(divisor, width)
    return multiplier - (1 << width), shift


@cache
def _numbers_of(rule: str) -> list[str]:
    return [name for name in _NUMBERS if name == "stride" or f"{name}#" in _RULES[rule]]


@cache
def _remap_op(dtype: DType, integer: DType, rules: tuple[str, ...]) -> Op:
    parameters: dict[str, Parameter] = {"source": Pointer(dtype), "at": integer}
    code = "$T outside = 0;"
    for axis, rule in enumerate(rules):
        parameters[f"c{axis}"] = integer
        parameters |= {f"{name}{axis}": Uniform(integer) for name in _numbers_of(rule)}
        code += f"\n{_RULES[rule]} at += c# * stride#;".replace("#", str(axis))
    code += read_code(dtype)
    mask = "" if dtype.kind == "c" else f"convert_{c_type(np.dtype(f'i{register_dtype(dtype).itemsize}'))}$N"
    choice = f"{mask}(outside < 0) ? rim : value"
    if "constant" in rules:
        parameters["rim"] = dtype
    code += f"return {choice if 'constant' in rules else 'value'};"
    name = "pad" if {"edge", "constant", "mirror"}.intersection(rules) else rules[0]
    return Op(
        name,
        tuple(parameters.values()),
        dtype,
        code,
        2,
        names=tuple(parameters),
        lanewise=dtype.kind == "c",
        moves=True,
    )
