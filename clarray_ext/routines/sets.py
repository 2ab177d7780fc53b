"""Distinct values, and sets of them."""

import operator
from functools import reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..array import CLArray, asarray
from ..base.dtypes import BOOL, INT64, UINT32
from ..kernels.count import count
from ..ndarray.dispatch import implements, run
from .assignment import assign
from .creation import empty, zeros
from .joining import concatenate
from .selection import Selection, flat_nonzero, masked, pick, run_starts
from .shape import moveaxis
from .sorting import insertion_points, sort, stable_order
from .ufunc_methods import next_starts

FEW_MEMBERS = 8  # are compared one by one
COUNTED_FROM = 1 << 12  # integers, from which it pays to find out whether their range is narrow


class UniqueAllResult(NamedTuple):
    values: CLArray
    indices: CLArray
    inverse_indices: CLArray
    counts: CLArray


class UniqueCountsResult(NamedTuple):
    values: CLArray
    counts: CLArray


class UniqueInverseResult(NamedTuple):
    values: CLArray
    inverse_indices: CLArray


def _by_counting(flat: CLArray, inverse: bool, counts: bool) -> list[CLArray] | None:
    """For integers in a narrow range, a histogram does the work of a sort in one pass."""
    if flat.dtype.kind not in "iu" or flat.size < COUNTED_FROM:
        return None
    low, high = int(flat.min()), int(flat.max())
    if high - low >= min(flat.size, 2**31):
        return None
    numbers = (flat - low).view(f"u{flat.itemsize}") if flat.itemsize < 4 else (flat - low).astype(UINT32)
    tally = CLArray._of(count(numbers._value(), high - low + 1))[0]
    present = flat_nonzero(tally)
    results = [present.astype(flat.dtype) + low]
    if inverse:
        results.append(pick((tally > 0).cumsum() - 1, numbers))
    return [*results, pick(tally, present)] if counts else results


def _by_sorting(entries: CLArray, index: bool, inverse: bool, counts: bool, equal_nan: bool) -> list[CLArray]:
    """The distinct entries along the first axis, and what else is asked for."""
    if index or inverse or entries.ndim > 1:
        columns = list(entries.reshape(len(entries), prod(entries.shape[1:])).T)
        order = stable_order(columns[::-1] or [zeros(len(entries), BOOL)], 0)
        ordered = pick(entries, order)
    else:
        ordered = run(np.sort, (entries,), {})
    marks = run_starts(ordered, equal_nan)
    if not (index or counts or entries.ndim > 1):
        results = [masked(ordered, marks)]
    else:
        firsts = flat_nonzero(marks)
        results = [pick(ordered, firsts)]
    if index:
        results.append(pick(order, firsts))
    if inverse:
        results.append(empty(len(entries), INT64))
        assign(Selection(results[-1], {0: order}, 0, distinct=True), marks.cumsum() - 1)
    return [*results, next_starts(firsts, len(entries)) - firsts] if counts else results


@implements(np.unique)
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    a = asarray(ar)
    axis = None if axis is None else normalize_axis_index(axis, a.ndim)
    if axis is None or a.ndim == 1:
        flat = a.reshape(-1)
        results = None if return_index else _by_counting(flat, return_inverse, return_counts)
        results = results or _by_sorting(flat, return_index, return_inverse, return_counts, equal_nan)
        if return_inverse:
            results[1 + bool(return_index)] = results[1 + bool(return_index)].reshape(a.shape)
    else:
        results = _by_sorting(moveaxis(a, axis, 0), return_index, return_inverse, return_counts, False)
        results[0] = moveaxis(results[0], 0, axis)
    return tuple(results) if len(results) > 1 else results[0]


@implements(np.unique_values)
def unique_values(x: Any) -> CLArray:
    return unique(x, equal_nan=False)


@implements(np.unique_counts)
def unique_counts(x: Any) -> UniqueCountsResult:
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


@implements(np.unique_inverse)
def unique_inverse(x: Any) -> UniqueInverseResult:
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


@implements(np.unique_all)
def unique_all(x: Any) -> UniqueAllResult:
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


@implements(np.isin)
def isin(
    element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False, *, kind: Any = None
) -> CLArray:
    a = asarray(element)
    members = (test_elements if isinstance(test_elements, CLArray) else np.asarray(test_elements)).reshape(-1)
    np.isin(np.zeros(1, a.dtype), np.zeros(1, members.dtype), kind=kind)  # NumPy's checks
    if not members.size:
        found = zeros(a.shape, BOOL)
    elif members.size <= FEW_MEMBERS:
        # As Python integers, host members do not widen a class map of bytes to 64 bits.
        exact = isinstance(members, np.ndarray) and a.dtype.kind in "iu" and members.dtype.kind in "iu"
        found = reduce(operator.or_, (a == member for member in (members.tolist() if exact else members)))
    else:
        table = asarray(members)
        if {a.dtype.kind, table.dtype.kind} == {"i", "u"}:  # whose common dtype may be an inexact float64
            narrowed = table.astype(a.dtype)
            table = masked(narrowed, narrowed == table)
        table = sort(table)
        if not table.size:
            return isin(a, table, invert=invert)
        found = pick(table, insertion_points(table[:-1], a, right=False)) == a
    return asarray(~found if invert else found)


def _flat_set(a: Any, assume_unique: bool) -> CLArray:
    return asarray(a).reshape(-1) if assume_unique else unique(a)


@implements(np.union1d)
def union1d(ar1: Any, ar2: Any) -> CLArray:
    return unique(concatenate([ar1, ar2], axis=None))


@implements(np.setdiff1d)
def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> CLArray:
    first = _flat_set(ar1, assume_unique)
    return masked(first, isin(first, ar2, invert=True))


@implements(np.setxor1d)
def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> CLArray:
    both = sort(np.concatenate([_flat_set(ar1, assume_unique), _flat_set(ar2, assume_unique)]))
    return masked(both, run_starts(both) & run_starts(both[::-1])[::-1])


@implements(np.intersect1d)
def intersect1d(ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False) -> Any:
    if not return_indices:
        both = sort(np.concatenate([_flat_set(ar1, assume_unique), _flat_set(ar2, assume_unique)]))
        return masked(both[:-1], both[1:] == both[:-1])
    (first, first_places), (second, second_places) = unique(ar1, True), unique(ar2, True)
    both = asarray(np.concatenate([first, second]))
    order = stable_order([both], 0)
    both = pick(both, order)
    pairs = flat_nonzero(both[1:] == both[:-1])
    in_first, in_second = pick(order, pairs), pick(order, pairs + 1) - first.size
    return pick(both, pairs), pick(first_places, in_first), pick(second_places, in_second)
