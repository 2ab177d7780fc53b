"""`accumulate`, `outer`, `at` and `reduceat`."""

from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..array import CLArray, asarray
from ..base.dtypes import (
    INT64,
    DType,
    device_dtype,
    is_double,
    is_float,
    is_narrow,
    widened,
)
from ..base.errors import Unsupported
from ..codegen.casts import cast_op
from ..codegen.op import Op
from ..graph.node import Node
from ..graph.record import apply
from ..kernels.fold import BLOCK, fold, fold_into
from ..kernels.scan import scan
from ..kernels.scatter import scatter
from ..kernels.search import run_ends
from ..ndarray.dispatch import implements
from ..ufuncs.call import resolve
from ..ufuncs.product import scaled
from ..ufuncs.reduction import may_regroup
from ..ufuncs.row import Row, row_op
from ..ufuncs.table import ROWS
from .assignment import by_destination, fitted, one_by_one, spread, writeable_target
from .creation import full
from .results import deliver
from .selection import (
    Selection,
    index_array,
    is_array,
    parse_key,
    pick,
    positions,
    refuse_outside,
    select,
    split_key,
)
from .shape import moveaxis
from .tallies import combine_in_any_order


def _row(ufunc: np.ufunc) -> Row:
    if ufunc not in ROWS:
        raise Unsupported(f"{ufunc.__name__} has no device version")
    return ROWS[ufunc]


@lru_cache(1024)
def _repeated_op(ufunc: np.ufunc, source: DType, dtype: Any, out: DType | None) -> tuple[Op, DType]:
    """The operation that a running result goes through, and the dtype that NumPy returns."""
    row = _row(ufunc)
    if dtype is None and out is not None and ufunc not in (np.logical_and, np.logical_or, np.logical_xor):
        dtype = np.result_type(source, out)
    result = device_dtype(ufunc.accumulate(np.ones(1, source), dtype=dtype).dtype)
    wide = widened(result) if row.identity else result
    return _step_op(row, (wide, wide), wide), result


def _step_op(row: Row, inputs: tuple[DType, ...], result: DType) -> Op:
    if inputs[0] != inputs[-1] or (row.ufunc is np.power and result.kind == "i"):
        raise Unsupported(f"this form of {row.name} has no device version")
    op = row_op(row, inputs, result)
    return op if len(inputs) == 2 else replace(op, parameters=inputs * 2)


def _check_precision(op: Op, array: CLArray) -> None:
    if not array.device.float64 and (op.needs_float64 or is_double(array.dtype)):
        raise Unsupported(f"{op.name} needs float64, which {array.device} lacks")


def _prepared(ufunc: np.ufunc, array: Any, axis: Any, dtype: Any, out: Any) -> tuple[CLArray, int, Op, DType]:
    array, out = asarray(array), out[0] if isinstance(out, tuple) else out
    if not array.ndim:
        raise TypeError(f"cannot apply {ufunc.__name__} along an axis of a scalar")
    axes = tuple(range(array.ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    if len(axes) != 1:
        raise ValueError("accumulate and reduceat do not allow multiple axes")
    op, result = _repeated_op(ufunc, array.dtype, dtype, getattr(out, "dtype", None))
    axis = normalize_axis_index(axes[0], array.ndim)
    _check_precision(op, array)
    return array.astype(result, copy=False) if is_narrow(result) else array, axis, op, result


@implements(np.ufunc.accumulate)
def accumulate(ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Any:
    array, axis, op, result = _prepared(ufunc, array, axis, dtype, out)
    node, finish, in_order = array._value(), cast_op(op.result, result), not may_regroup(ROWS[ufunc], result)
    if ufunc is np.multiply and is_float(result):
        split, op, finish = scaled(result)
        node, in_order = apply(split, node), False
    return deliver(scan(node, op, (axis,), finish, in_order), out, "unsafe")


@implements(np.ufunc.outer)
def outer(ufunc: np.ufunc, a: Any, b: Any, /, **kwargs: Any) -> Any:
    a, b = asarray(a), asarray(b)
    return ufunc(a[(..., *[None] * b.ndim)], b, **kwargs)


def _levels(ufunc: np.ufunc, op: Op, rows: CLArray, regroup: bool) -> list[Node]:
    """What `fold` reads: the rows, and if it may `regroup` them, the totals of blocks of them.

    The rows are a whole buffer in C order, of the op's dtype.
    """
    levels, columns = [rows], prod(rows.shape[1:])
    while regroup and len(rows) >= BLOCK and len(levels) < 3:
        blocks = len(levels[-1]) // BLOCK
        whole = levels[-1][: blocks * BLOCK].reshape(blocks, BLOCK, columns)
        levels.append(ufunc.reduce(whole, 1, op.result))
    return [level._storage.node for level in levels]


def next_starts(starts: CLArray, end: int) -> CLArray:
    stops = full(len(starts), end, INT64)
    stops[:-1] = starts[1:]
    return stops


@implements(np.ufunc.reduceat)
def reduceat(
    ufunc: np.ufunc, array: Any, indices: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Any:
    array, axis, op, result = _prepared(ufunc, array, axis, dtype, out)
    given, length = index_array(indices), array.shape[axis]
    if given.ndim != 1:
        raise ValueError("the indices of reduceat must be one dimensional")
    given = given.astype(INT64, casting="safe" if is_array(indices) else "unsafe")
    refuse_outside(
        given, length, IndexError, f"an index is out-of-bounds in {ufunc.__name__}.reduceat [0, {length})"
    )
    rows, starts = moveaxis(array, axis, 0), asarray(given)
    initial = pick(rows, starts).astype(op.result, copy=False)
    levels = _levels(ufunc, op, rows.astype(op.parameters[1], "C"), may_regroup(ROWS[ufunc], result))
    bounds = (starts + 1)[:, None]._value(), next_starts(starts, length)[:, None]._value()
    by_range = initial.reshape(len(starts), prod(rows.shape[1:]))
    folded = CLArray._of(fold(op, levels, *bounds, by_range._value())).reshape(initial.shape)
    return deliver(moveaxis(folded, 0, axis).astype(result, "C", copy=False), out, "unsafe")


def _second_operand(value: Any, dtype: DType) -> CLArray:
    """`at` makes a Python scalar 64 bits wide, which is needless if the target's dtype holds it."""
    if type(value) in (int, float) and np.result_type(dtype, value) == dtype:
        with np.errstate(all="ignore"):
            narrowed = np.asarray(value).astype(dtype)
        if narrowed.item() == value:
            return asarray(narrowed)
    return asarray(value)


@implements(np.ufunc.at)
def at(ufunc: np.ufunc, a: Any, indices: Any, b: Any = None, /) -> None:
    row, a, items = _row(ufunc), writeable_target(a), parse_key(indices)
    if ufunc.nout != 1:
        raise ValueError("Only single output ufuncs supported at this time")
    if (b is None) != (ufunc.nin == 1):
        raise ValueError(
            "second operand needed for ufunc" if b is None else "second operand provided when ufunc is unary"
        )
    operands = [] if b is None else [_second_operand(b, a.dtype)]
    if not any(map(is_array, items)):
        part = a[tuple(items) if Ellipsis in items else (*items, ...)]
        ufunc(part, *operands, out=part, casting="unsafe")
        return
    *inputs, result = resolve(row, (a.dtype, *(x.dtype for x in operands)), (None,), None, "unsafe")
    op = _step_op(row, tuple(inputs), result)
    _check_precision(op, a)
    combine_at(ufunc, op, select(*split_key(a, items)), operands[0] if operands else full((), 0, inputs[0]))


def combine_at(ufunc: np.ufunc, op: Op, selection: Selection, operand: CLArray) -> None:
    """`ufunc.at`, with the same result on every run."""
    base, values = selection.base, fitted(selection, operand)
    if not values.size:
        return
    if not (selection.distinct or base.device.is_cpu) and combine_in_any_order(ufunc, op, selection, values):
        return
    if selection.distinct or one_by_one(values):
        offsets = spread(selection, selection.starts().reshape(-1))
        scatter(base, offsets._value(), values._value(), combine=op, in_order=not selection.distinct)
    else:
        _combine_runs(ufunc, op, selection, values)


def _combine_runs(ufunc: np.ufunc, op: Op, selection: Selection, values: CLArray) -> None:
    base = selection.base
    starts, values = by_destination(selection, values)
    # Narrowing after each step spoils associativity, except for sums and products within one kind.
    regroup = may_regroup(ROWS[ufunc], op.result) and op.parameters[0] == op.result
    regroup &= op.result == base.dtype or (
        ufunc in (np.add, np.multiply) and op.result.kind == base.dtype.kind
    )
    levels = _levels(ufunc, op, values.astype(op.parameters[1], "C", copy=False), regroup)
    bounds = positions(starts, 0)[:, None], CLArray._of(run_ends(starts._value()))[:, None]
    offsets = spread(selection, starts).reshape(len(starts), -1)
    fold_into(base, op, levels, *(array._value() for array in (*bounds, offsets)))
