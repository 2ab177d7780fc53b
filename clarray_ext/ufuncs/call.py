"""Calling a row of the table as NumPy calls a ufunc."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from ..base.dtypes import BOOL, SUPPORTED, DType, device_dtype, int_range, kind_letter, plain_converter
from ..base.layout import Layout, Shape, broadcast_shapes, dense, dense_like, elementwise_result
from ..base.options import current_options
from ..base.tracing import peek, pin
from ..cl.context import Context
from ..codegen.form import Form, elementwise_form
from ..codegen.op import Op, dtype_of
from ..graph.host import check
from ..graph.node import Node
from ..graph.record import apply, cast, convert, record, view
from ..graph.storage import View
from ..graph.write import check_writeable, write, write_at
from .activation import activate
from .operands import WEAK, as_operand, context_of, kind_of
from .reduction import reduce_row
from .row import Row, make_op, row_op
from .saturation import saturated, saturating_cast
from .selection import where_op
from .table import COMPARISONS, POWER_SHORTCUTS, ROWS

_POWER, _REMAINDER = ROWS[np.power], ROWS[np.remainder]
MAX_KNOWN_CALLS = 4096  # for each ufunc
SCALAR_TYPES = frozenset((*WEAK, bool, np.longlong, np.ulonglong, *(dtype.type for dtype in SUPPORTED)))

ABSENT: Any = object()  # the second operand of a ufunc that has only one


def evaluate(row: Row, x: Any, y: Any = ABSENT, out: View | None = None) -> Node:
    """A call with one output, plain options and no keyword but `out`. Every operator comes here."""
    left: Any
    right: Any
    if isinstance(x, View):
        left, node = x._layout, x._storage.node
        sources: tuple[Node, ...] = (node if node.layout is left else view(node, left, x._offset),)
    else:
        left, sources, scalar = type(x), (), x
    if isinstance(y, View):
        right, node = y._layout, y._storage.node
        sources += (node if node.layout is right else view(node, right, y._offset),)
    else:
        right = type(y) if row is not _POWER else (type(y), _exponent_class(y))
        if sources:
            scalar = y
    key = left, right, out._layout if out is not None else None
    known = row.known.get(key) or (sources and _learn(row, x, y, key))
    if not known:
        return call(row, (x,) if y is ABSENT else (x, y), (out,))[0]
    form, layout, convert = known
    try:  # at most one, since the other operand is an array
        scalars = (convert(scalar),) if convert else ()
    except OverflowError:  # an error for most ufuncs, but not for comparisons
        return call(row, (x, y), (out,))[0]
    if out is not None and out._flags:
        check_writeable(out, "output array")
    node = record(node.context, form, layout, sources, scalars)
    if out is not None:
        write_at(out._storage, out._layout, out._offset, node)
    elif row is _REMAINDER and right is int:
        node.bound = max(y, 0)  # so `x[i % len(x)]` needs no check
    return node


def _learn(row: Row, x: Any, y: Any, key: tuple[Any, Any, Layout | None]) -> tuple[Form, Layout, Any] | None:
    """For layouts that are new. The dtypes most likely are not, and they decide the form."""
    left, right, out = key
    kinds = (
        left.dtype.char if type(left) is Layout else left,
        right.dtype.char if type(right) is Layout else right,
        out and out.dtype.char,
    )
    chosen = row.known.get(kinds) or _choose_form(row, (x,) if y is ABSENT else (x, y), out)
    if chosen is None:
        return None
    form, convert = chosen
    result = form.op.result
    layout = elementwise_result(result, [operand for operand in (left, right) if type(operand) is Layout])
    if out is not None:
        if out.shape != layout.shape:
            return None
        layout = out if out.dtype is result and out.dense else layout
    if len(row.known) >= MAX_KNOWN_CALLS:
        row.known.clear()
    row.known[kinds] = chosen
    row.known[key] = known = form, layout, convert
    return known


def _choose_form(row: Row, inputs: Sequence[Any], out: Layout | None) -> tuple[Form, Any] | None:
    """The form, and its scalar's converter if any. None for a call that needs more than recording."""
    if not all(isinstance(value, View) or type(value) in SCALAR_TYPES for value in inputs):
        return None
    operands = [value._value() if isinstance(value, View) else _strong(value) for value in inputs]
    *loop, result = resolve(
        row, tuple(map(kind_of, operands)), (out.dtype if out else None,), None, "same_kind"
    )
    if row is _POWER and loop[1].kind == "i" and _exponent_class(inputs[1]) in ("array", "negative", -1):
        return None
    chars = [operand.dtype.char if type(operand) is Node else None for operand in operands]
    op = _select_op(row, tuple(loop), result, operands)
    return elementwise_form(op, *chars), plain_converter(
        dtype_of(op.parameters[chars.index(None)])
    ) if None in chars else None


def _strong(scalar: Any) -> Any:
    return np.bool_(scalar) if type(scalar) is bool else scalar


def _exponent_class(exponent: Any) -> Any:
    """All that the choice of code depends on."""
    if type(exponent) not in SCALAR_TYPES:
        return "array"
    return exponent if exponent in POWER_SHORTCUTS else "negative" if exponent.real < 0 else None


def call(
    row: Row,
    inputs: Sequence[Any],
    out: Sequence[View | None] = (),
    *,
    where: Any = True,
    dtype: Any = None,
    casting: Any = "same_kind",
    order: str | None = "K",
    subok: bool = True,
    signature: Any = None,
) -> list[Node]:
    """The whole ufunc call. Returns a value for each output, having written those in `out`."""
    outs = tuple(out) or (None,) * row.ufunc.nout
    context = context_of((*inputs, *outs, where))
    operands = [as_operand(value, context) for value in inputs]
    mask = as_mask(where, context)
    if dtype is not None:
        if signature is not None:
            raise TypeError("cannot specify both 'signature' and 'dtype'")
        signature = (None,) * row.ufunc.nin + (np.dtype(dtype),) * row.ufunc.nout
    shape = _result_shape([*operands, mask], outs)
    targets = tuple(None if target is None else target._layout.dtype for target in outs)
    options = current_options()
    saturate = options.saturate and "saturate" in row.option_names
    activation = options.activation if row.enhanced else None
    nodes = _saturating(row, operands, dtype, targets, mask, context) if saturate else None
    if nodes is None:
        loop = resolve(row, tuple(map(kind_of, operands)), targets, signature, casting)
        nodes = _results(row, loop, operands, mask, context)
    if activation is not None:
        nodes = [activate(nodes[0], activation)]
    nodes = [
        _shaped(node, shape, order, operands) if target is None else _masked(node, mask, target)
        for node, target in zip(nodes, outs, strict=True)
    ]
    if len(outs) > 1 and any(target is not None for target in outs):
        # Held, so that writing the first output cannot change what the second reads.
        values = [View._of(node) for node in nodes]
        for target, value in zip(outs, values, strict=True):
            if target is not None:
                write(target, value._value())
        return [value._value() for value in values]
    if outs[0] is not None:
        write(outs[0], nodes[0])
    return nodes


def as_mask(where: Any, context: Context) -> Any:
    """The operand for a `where=` argument; None if it selects everything."""
    if where is True:
        return None
    mask = as_operand(where if isinstance(where, View | np.ndarray) else np.asarray(where, BOOL), context)
    if mask.dtype != BOOL:
        raise TypeError(
            f"Cannot cast array data from {mask.dtype!r} to dtype('bool') according to the rule 'safe'"
        )
    return mask


def _result_shape(operands: Sequence[Any], outs: Sequence[View | None]) -> Shape:
    given = [target for target in outs if target is not None]
    shapes = [operand.shape for operand in operands if type(operand) is Node]
    shape = broadcast_shapes([*shapes, *(target._layout.shape for target in given)])
    for target in given:
        check_writeable(target, "output array")
        if target._layout.shape != shape:
            raise ValueError(
                f"non-broadcastable output operand with shape {target._layout.shape} "
                f"doesn't match the broadcast shape {shape}"
            )
    return shape


@lru_cache(4096, typed=True)
def _resolve(ufunc: np.ufunc, signature: Any, casting: Any, *kinds: Any) -> tuple[DType, ...]:
    keywords = {} if signature is None else {"signature": signature}
    return tuple(map(device_dtype, ufunc.resolve_dtypes(kinds, casting=casting, **keywords)))


def resolve(
    row: Row, inputs: tuple[Any, ...], outputs: tuple[DType | None, ...], signature: Any, casting: str
) -> tuple[DType, ...]:
    """The dtypes of the loop that NumPy would run, inputs first. Raises NumPy's casting errors."""
    # The two rules agree for native byte order, and NumPy crashes on "equiv" with a Python scalar.
    return _resolve(row.ufunc, signature, "no" if casting == "equiv" else casting, *inputs, *outputs)


def _results(
    row: Row, loop: tuple[DType, ...], operands: list[Any], mask: Any, context: Context
) -> list[Node]:
    inputs, results = loop[: row.ufunc.nin], loop[row.ufunc.nin :]
    if row in COMPARISONS and inputs[0].kind in "iu":
        inputs, operands = _comparable(inputs, operands)
    if row is _POWER and inputs[1].kind == "i":
        _check_exponent(operands[1], mask)
    pairs = zip(row.parts or (row,), results, strict=True)
    return [
        apply(_select_op(part, inputs, result, operands), *operands, context=context)
        for part, result in pairs
    ]


def _select_op(row: Row, inputs: tuple[DType, ...], result: DType, operands: Sequence[Any]) -> Op:
    if row is _POWER and type(operands[1]) is not Node and operands[1] in (*POWER_SHORTCUTS,):
        return _power_op(pin(operands[1]).real, result)
    if row in COMPARISONS and inputs[0] != inputs[1]:
        return _mixed_comparison_op(row, inputs)
    return row_op(row, inputs, result)


@cache
def _power_op(exponent: float, dtype: DType) -> Op:
    code = next((c for kinds, c in POWER_SHORTCUTS[exponent].items() if kind_letter(dtype) in kinds), None)
    return make_op("power", (dtype, dtype), dtype, code) if code else row_op(_POWER, (dtype, dtype), dtype)


@cache
def _mixed_comparison_op(row: Row, inputs: tuple[DType, ...]) -> Op:
    """int64 against uint64, exactly."""
    sign = COMPARISONS[row]
    signed, (left, right) = ("x", (0, 1)) if inputs[0].kind == "i" else ("y", (1, 0))
    code = f"{signed} < 0 ? ($S){left} {sign} ($S){right} : as_$U(x) {sign} as_$U(y)"
    return make_op(row.name, inputs, BOOL, code)


def _comparable(inputs: tuple[DType, ...], operands: list[Any]) -> tuple[tuple[DType, ...], list[Any]]:
    """A Python integer beyond the other operand's range compares as an infinity would."""
    for position, (dtype, value) in enumerate(zip(inputs, operands, strict=True)):
        low, high = int_range(dtype)
        if type(peek(value)) is int and not low <= value <= high:
            operands = [*operands[:position], np.inf if value > 0 else -np.inf, *operands[position + 1 :]]
            return (np.dtype(np.float32),) * 2, operands
    return inputs, operands


def _check_exponent(exponent: Any, mask: Any) -> None:
    if type(exponent) is not Node:
        _refuse_negative(exponent)
    elif exponent.dtype.kind == "i":
        if mask is not None:
            exponent = apply(where_op(exponent.dtype), exponent, 0, mask)
        check(reduce_row(ROWS[np.bitwise_or], exponent, axis=None), _refuse_negative)


def _refuse_negative(exponent: Any) -> None:
    if exponent < 0:
        raise ValueError("Integers to negative integer powers are not allowed.")


def _saturating(
    row: Row, operands: list[Any], dtype: Any, outs: Sequence[DType | None], mask: Any, context: Context
) -> list[Node] | None:
    """None if an output is not an integer, where saturation has no effect."""
    kinds = tuple(map(kind_of, operands))
    targets = [
        (resolve(part, kinds, (None,), None, "same_kind")[-1] if out is None else out)
        if dtype is None
        else device_dtype(dtype)
        for part, out in zip(row.parts or (row,), outs, strict=True)
    ]
    if any(target.kind not in "iu" for target in targets):
        return None
    if row.ufunc is not np.divide and all(np.dtype(kind).kind in "biu" for kind in kinds):
        if row is _POWER:
            _check_exponent(operands[1], mask)
        parts = zip(row.parts or (row,), targets, strict=True)
        nodes = [saturated(part, operands, target, context) for part, target in parts]
    else:
        loop = resolve(row, kinds, (None,) * len(outs), None, "same_kind")
        nodes = list(map(saturating_cast, _results(row, loop, operands, mask, context), targets))
    return [n if out is None else saturating_cast(n, out) for n, out in zip(nodes, outs, strict=True)]


def _masked(node: Node, mask: Any, target: View) -> Node:
    if mask is None:
        return node
    dtype = target._layout.dtype
    return apply(where_op(dtype), cast(node, dtype), target._value(), mask)


def _shaped(node: Node, shape: Shape, order: str | None, operands: Sequence[Any]) -> Node:
    """A new result, grown to the shape of `where` and laid out in `order`."""
    if order in ("K", None) and node.shape == shape:
        return node
    if order in ("A", "a"):
        order = "F" if all(o.layout.f_contiguous for o in operands if type(o) is Node) else "C"
    layout = dense_like(node.layout if node.shape == shape else dense(node.dtype, shape), node.dtype, order)
    return node if layout is node.layout else convert(node, layout)
