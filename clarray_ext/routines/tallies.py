"""`ufunc.at` on a GPU without a sort, for operations whose result need not depend on the order."""

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import BOOL, UINT32, DType, is_float, is_inexact, real_dtype, widened
from ..base.layout import dense
from ..codegen.op import Op
from ..graph.record import apply
from ..kernels.keys import decode_op, keys_of
from ..kernels.tally import exact_sum_bytes, exact_sums, has_atomic, tally, tally_into
from .assignment import TABLE_BYTES, one_by_one, spread
from .selection import Selection, pick
from .sorting import in_reverse_order

_LARGEST, _SMALLEST = (np.maximum, np.fmax, np.logical_or), (np.minimum, np.fmin, np.logical_and)


def can_sum_exactly(values: CLArray, bins: int, term: DType) -> bool:
    """Whether that is the fastest way to add up `values` in so many bins."""
    return not one_by_one(values) and bins * exact_sum_bytes(term) <= max(TABLE_BYTES * values.size, 1 << 22)


def combine_in_any_order(ufunc: np.ufunc, op: Op, selection: Selection, values: CLArray) -> bool:
    """Apply `op` at a selection, with `fitted` values, unless that needs a sort. Returns whether it did."""
    base, dtype = selection.base, op.result
    subtracts, ufunc = ufunc is np.subtract, np.add if ufunc is np.subtract else ufunc

    def terms() -> CLArray:
        """Made only if it is used, since a result that is dropped unread still runs."""
        return -values.astype(dtype, copy=False) if subtracts else values.astype(dtype, copy=False)

    # Wrapping results may be narrowed at any step, but other integers must already be the target's.
    wraps = base.dtype.kind in "iu" and dtype.kind in "iu" and ufunc not in (*_LARGEST, *_SMALLEST)
    if (wraps or dtype == base.dtype) and has_atomic(ufunc.__name__, base.dtype):
        offsets = spread(selection, selection.starts().reshape(-1))
        tally_into(base, ufunc.__name__, offsets._value(), terms()._value())
        return True
    keeps_kind = dtype == base.dtype or (is_float(dtype) and is_float(base.dtype))
    is_crowded = not one_by_one(values) and 4 * base.size <= TABLE_BYTES * values.size
    if ufunc is np.add and is_inexact(dtype) and (keeps_kind or base.dtype.kind == "c"):
        if not can_sum_exactly(values, base.size, real_dtype(widened(dtype))):
            return False
        _add_exactly(base, _numbers(selection), terms())
    elif is_crowded and ufunc is np.add and wraps:
        sums = tally("add", _numbers(selection)._value(), terms()._value(), base.size, UINT32)
        base += CLArray._of(sums).reshape(base.shape).astype(base.dtype)
    elif is_crowded and ufunc in (*_LARGEST, *_SMALLEST) and keeps_kind and dtype.kind != "c":
        found = _extremes(ufunc, _numbers(selection), terms(), base.size)
        base[...] = ufunc(base, found.reshape(base.shape))
    else:
        return False
    return True


def _numbers(selection: Selection) -> CLArray:
    """The index in C order of each selected element, shaped as `fitted` values are."""
    layout = dense(BOOL, selection.base.shape)
    return spread(selection, selection.starts(layout=layout).reshape(-1), layout)


def _add_exactly(target: CLArray, numbers: CLArray, values: CLArray) -> None:
    term = real_dtype(widened(values.dtype))
    is_complex = target.dtype.kind == "c"
    pairs = [(target.real, values.real), (target.imag, values.imag)] if is_complex else [(target, values)]
    sums = [
        exact_sums(numbers._value(), terms._value(), part.astype(term, copy=False)._value(), term)
        for part, terms in pairs
    ]
    for (part, _), total in zip(pairs, sums, strict=True):
        part[...] = CLArray._of(total)


def _extremes(ufunc: np.ufunc, numbers: CLArray, values: CLArray, bins: int) -> CLArray:
    """For each bin, `ufunc` of its values. One that has none gets a value that `ufunc` passes over."""
    values = in_reverse_order(values) if ufunc in _SMALLEST else values
    keys = CLArray._of(keys_of(values._value()).node)
    if is_float(values.dtype) and ufunc in (np.fmax, np.fmin):  # NaN moves from the top to the bottom
        found = _largest_keys(numbers, asarray(np.where(np.isnan(values), 0, keys + 1)), bins) - 1
    else:
        found = _largest_keys(numbers, keys, bins)
    found = CLArray._of(apply(decode_op(values.dtype), found._value()))
    return in_reverse_order(found) if ufunc in _SMALLEST else found


def _largest_keys(numbers: CLArray, keys: CLArray, bins: int) -> CLArray:
    """Atomics have 32 bits, so wider keys take two rounds: high halves, then the winners' low ones."""
    if keys.dtype == UINT32:
        return CLArray._of(tally("maximum", numbers._value(), keys._value(), bins, UINT32))
    highs = (keys >> 32).astype(UINT32)
    high = _largest_keys(numbers, highs, bins)
    lows = asarray(np.where(highs == pick(high, numbers), keys.astype(UINT32), 0))
    return high.astype(keys.dtype) << 32 | _largest_keys(numbers, lows, bins)
