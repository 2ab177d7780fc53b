"""einsum, as a chain of contractions of two operands each."""

import operator
from collections import Counter
from itertools import combinations
from math import prod
from string import ascii_letters
from typing import Any, NamedTuple

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import DType, device_dtype
from ..base.layout import Layout
from ..ndarray.dispatch import implements
from .contraction import contract
from .results import deliver

# A label is a letter's code, or a negative number for an axis under the ellipsis.
Labels = list[int]
_LETTERS = sorted(ascii_letters)


class _Term(NamedTuple):
    array: CLArray
    labels: Labels

    def aligned(self, labels: Labels) -> CLArray:
        """A view with one axis for each of `labels`. A label that it has twice becomes a diagonal."""
        axes = list(zip(self.labels, self.array.shape, self.array._layout.strides, strict=True))
        shape = tuple(next((n for own, n, _ in axes if own == label), 1) for label in labels)
        strides = tuple(sum(stride for own, _, stride in axes if own == label) for label in labels)
        return self.array._view(Layout(self.array.dtype, shape, strides))


def _spelled(sublist: Any) -> str:
    numbers = [item if item is Ellipsis else operator.index(item) for item in sublist]
    if any(n is not Ellipsis and not 0 <= n < len(_LETTERS) for n in numbers):
        raise ValueError(f"subscript is not within the valid range [0, {len(_LETTERS)})")
    return "".join("..." if n is Ellipsis else _LETTERS[n] for n in numbers)


def _subscripts_and_operands(args: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    if isinstance(args[0], str):
        return args[0].replace(" ", ""), args[1:]
    paired = len(args) // 2 * 2
    return "->".join([",".join(map(_spelled, args[1:paired:2])), *map(_spelled, args[paired:])]), args[
        :paired:2
    ]


def _labels(text: str, rank: int) -> Labels:
    before, ellipsis, after = text.partition("...")
    for character in set(before + after).difference(_LETTERS):
        raise ValueError(
            f"invalid subscript {character!r} in einstein sum subscripts string, subscripts must be letters"
        )
    hidden = rank - len(before + after)
    if hidden < 0 or (hidden and not ellipsis):
        raise ValueError(f"einstein sum subscripts {text!r} do not fit an array of {rank} dimensions")
    return [*map(ord, before), *range(-hidden, 0), *map(ord, after)]


def _parse(subscripts: str, arrays: list[CLArray]) -> tuple[list[_Term], Labels]:
    inputs, arrow, output = subscripts.partition("->")
    if inputs.count(",") + 1 != len(arrays):
        raise ValueError(f"einstein sum subscripts {subscripts!r} do not fit {len(arrays)} operands")
    terms = [_Term(x, _labels(text, x.ndim)) for x, text in zip(arrays, inputs.split(","), strict=True)]
    uses = Counter(label for term in terms for label in term.labels)
    if not arrow:
        return terms, sorted(label for label, count in uses.items() if label < 0 or count == 1)
    wanted = _labels(output, len(output.replace("...", "")) + sum(label < 0 for label in uses))
    if len(set(wanted)) < len(wanted) or not uses.keys() >= set(wanted):
        raise ValueError(f"each output subscript of {subscripts!r} must appear once there, and in an input")
    return terms, wanted


def _extents(terms: list[_Term]) -> dict[int, int]:
    extents: dict[int, int] = {}
    for term in terms:
        own: dict[int, int] = {}
        for label, n in zip(term.labels, term.array.shape, strict=True):
            if own.setdefault(label, n) != n or (n != 1 and extents.get(label, 1) not in (1, n)):
                shapes = " ".join(str(term.array.shape) for term in terms)
                raise ValueError(f"operands could not be broadcast together under these subscripts: {shapes}")
            extents[label] = extents.get(label, 1) if n == 1 else n
    return extents


def _summed_alone(term: _Term, needed: set[int], dtype: DType) -> _Term:
    """Without repeated labels, and without those that nothing else needs."""
    labels = list(dict.fromkeys(term.labels))
    array, axes = term.aligned(labels), tuple(k for k, label in enumerate(labels) if label not in needed)
    return _Term(array.sum(axes, dtype) if axes else array, [label for label in labels if label in needed])


def _contracted(a: _Term, b: _Term, needed: set[int], order: Labels, dtype: DType) -> _Term:
    summed = [label for label in a.labels if label not in needed]
    kept = [label for label in order if label in needed and label in a.labels + b.labels]
    if summed:  # batch, rows, columns
        kept.sort(key=lambda label: (label not in a.labels, label not in b.labels))
    return _Term(contract(a.aligned(kept + summed), b.aligned(kept + summed), len(summed), dtype), kept)


@implements(np.einsum)
def einsum(
    *args: Any,
    out: Any = None,
    optimize: Any = False,
    dtype: Any = None,
    order: Any = "K",
    casting: Any = "safe",
) -> Any:
    """The pair whose result is smallest always goes first, whatever `optimize` says."""
    subscripts, operands = _subscripts_and_operands(args)
    arrays = [asarray(x) for x in operands]
    terms, wanted = _parse(subscripts, arrays)
    extents = _extents(terms)
    given = [x.dtype for x in (*arrays, *([] if out is None else [out]))]
    dtype = device_dtype(np.result_type(*given) if dtype is None else dtype)
    for x in arrays:
        if not np.can_cast(x.dtype, dtype, casting):
            raise TypeError(
                f"Cannot cast an operand from {x.dtype!r} to {dtype!r} according to the rule {casting!r}"
            )

    def needed(*without: int) -> set[int]:
        return set(wanted).union(*(term.labels for k, term in enumerate(terms) if k not in without))

    def result_size(pair: tuple[int, int]) -> int:
        return prod(
            extents[label] for label in needed(*pair) & {*terms[pair[0]].labels, *terms[pair[1]].labels}
        )

    terms = [_summed_alone(term, needed(k), dtype) for k, term in enumerate(terms)]
    while len(terms) > 1:
        i, j = min(combinations(range(len(terms)), 2), key=result_size)
        terms[i] = _contracted(
            terms[i], terms[j], needed(i, j), list(dict.fromkeys([*wanted, *extents])), dtype
        )
        del terms[j]
    return deliver(terms[0].aligned(wanted).astype(dtype, order, copy=False), out, casting)
