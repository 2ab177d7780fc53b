"""The operations that call a function of a unit."""

from collections.abc import Container, Sequence
from functools import cache
from typing import Any, NamedTuple

from ...base.dtypes import BOOL, COMPLEX128, UINT64, DType, c_type, widened
from ...base.layout import Shape, dense
from ...cl.context import Context
from ...codegen.form import VIEW_FORM
from ...codegen.limits import CHEAP_OPS
from ...codegen.op import FREE, Op, Pointer
from ...codegen.structure import SEEN_ONCE
from ...graph.launcher import compute, compute_together
from ...graph.node import Node, operation_bit
from ...graph.record import apply, cast
from .text import LOOP_COST
from .unit import Unit, Variable


class Caller:
    """Writes operations around a function. They take its inputs, and the outputs that are raw or `read`."""

    def __init__(self, name: str, unit: Unit, number: int, read: Container[Variable], cost: int) -> None:
        self.name, self.unit, self.cost = name, unit, cost
        self.entry, (inputs, self.outputs, _) = unit.entries[number], unit.functions[number]
        self.given = [*inputs, *(v for v in self.outputs if v.is_raw or v in read)]

    def _value(self, variable: Variable) -> str:
        if variable not in self.given:
            return "0"
        name = f"a{self.given.index(variable)}"
        is_struct = variable.dtype.kind == "c" and not variable.is_raw
        return f"({variable.carrier})({name}.re, {name}.im)" if is_struct else name

    def op(self, result: DType, ending: str, more: Sequence[Pointer] = ()) -> Op:
        """`ending` is statements that can read the outputs as r0, r1 and so on."""
        kept = {v: f"r{k}" for k, v in enumerate(self.outputs) if not v.is_raw}
        variables = dict.fromkeys([*(v for v in self.given if v not in self.outputs), *self.outputs])
        arguments = ", ".join(f"&{kept[v]}" if v in kept else self._value(v) for v in variables)
        declared = "".join(f"{v.carrier} {name} = {self._value(v)};\n" for v, name in kept.items())
        parameters = (
            *(Pointer(widened(v.dtype)) if v.is_raw else widened(v.dtype) for v in self.given),
            *more,
        )
        return Op(
            self.name,
            parameters,
            result,
            f"{declared}{self.entry}({arguments});\n{ending}",
            self.cost,
            (self.unit.source.replace("$", "$$"),),
            tuple(f"a{k}" for k in range(len(parameters))),
            lanewise=True,
        )

    def output(self, number: int = 0) -> Op:
        dtype, name = widened(self.outputs[number].dtype), f"r{number}"
        return self.op(
            dtype, f"$R r = {{{name}.x, {name}.y}}; return r;" if dtype.kind == "c" else f"return {name};"
        )

    def storing(self) -> Op:
        """For a function with raw outputs. It stores the others too, through pointers that follow."""
        plain = [(k, v) for k, v in enumerate(self.outputs) if not v.is_raw]
        index = f"a{[v.name for v in self.given].index('i')}"
        stores = "".join(
            f"((global {v.carrier} *)a{place})[{index}] = r{k};\n"
            for place, (k, v) in enumerate(plain, len(self.given))
        )
        return self.op(BOOL, stores + "return 0;", [Pointer(widened(v.dtype)) for _, v in plain])


class Bundle(NamedTuple):
    """An operation has one result. So that one call can give several outputs, their bits are packed in it."""

    op: Op
    parts: dict[int, Op | None]  # by output, what unpacks it


def bundles(caller: Caller, has_float64: bool) -> list[Bundle]:
    """The widest dtype holds 128 bits. Outputs beyond that take further calls."""
    dtypes = [widened(variable.dtype) for variable in caller.outputs]
    groups: list[list[int]] = []
    room = 0
    for k in sorted(range(len(dtypes)), key=lambda k: (dtypes[k].kind == "c", -dtypes[k].itemsize)):
        if dtypes[k].kind == "c" or room < 8 * dtypes[k].itemsize:
            groups.append([])
            room = 128 if has_float64 else 64
        groups[-1].append(k)
        room -= 8 * dtypes[k].itemsize
    return [_packed(caller, {k: dtypes[k] for k in group}) for group in groups]


def _packed(caller: Caller, outputs: dict[int, DType]) -> Bundle:
    """The outputs come widest first, so none straddles two halves."""
    if len(outputs) == 1:
        return Bundle(caller.output(*outputs), dict.fromkeys(outputs))
    whole = UINT64 if sum(dtype.itemsize for dtype in outputs.values()) <= 8 else COMPLEX128
    halves, parts, place = ["0UL", "0UL"], {}, 0
    for k, dtype in outputs.items():
        halves[place // 64] += f" | (ulong)as_{_bits_type(dtype)}(r{k}) << {place % 64}"
        parts[k] = _unpacking_op(whole, place, dtype)
        place += 8 * dtype.itemsize
    both = f"$R r = {{as_double({halves[0]}), as_double({halves[1]})}}; return r;"
    return Bundle(caller.op(whole, f"return {halves[0]};" if whole == UINT64 else both), {**parts})


def _bits_type(dtype: DType) -> str:
    return {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong"}[dtype.itemsize]


@cache
def _unpacking_op(whole: DType, place: int, dtype: DType) -> Op:
    half = "x" if whole == UINT64 else f"as_ulong$N(x.{'im' if place >= 64 else 're'})"
    code = f"as_{c_type(dtype)}$N(convert_{_bits_type(dtype)}$N({half} >> {place % 64}))"
    return Op("unpack", (whole,), dtype, code, FREE)


def record_outputs(
    context: Context, caller: Caller, calls: Sequence[Bundle], operands: Sequence[Any], shape: Shape
) -> list[Node]:
    """The function's outputs, in order."""
    outputs: dict[int, Node] = {}
    # Results share a kernel if they have several operations in common, and the user's C stands for several.
    shared = sum(operation_bit() for _ in range(CHEAP_OPS + 1)) if len(caller.outputs) > 1 else 0
    for op, parts in calls:
        node = apply(op, *operands, layout=dense(op.result, shape), context=context)
        if node.form is not None:
            node.members |= shared
        if caller.unit.must_run_alone:
            compute_alone(node)
        outputs |= {k: apply(part, node) if part else node for k, part in parts.items()}
    nodes = [cast(outputs[k], variable.dtype) for k, variable in enumerate(caller.outputs)]
    if caller.cost >= LOOP_COST:
        for node in nodes:
            store_if_named(node)
    return nodes


def compute_alone(node: Node) -> None:
    """In a kernel that holds no other unit."""
    with node.context.lock:
        for source in node.sources:
            compute_base(source)
        if node.form is not None:
            node.is_read = True
            compute_together([node])


def compute_base(node: Node) -> None:
    base = node.sources[0] if node.form is VIEW_FORM else node
    if base.is_pending:
        compute(base)


def store_if_named(node: Node) -> None:
    """A value is usually stored at its second use. This one costs too much to evaluate twice."""
    if node.form is not None:
        node.state = SEEN_ONCE
