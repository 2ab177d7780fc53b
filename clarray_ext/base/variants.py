"""Caches of traced functions, in which only the numbers that have been seen to change are variables.

A call has a *structure* (operations, dtypes, ranks) and *numbers* (lengths, strides, offsets). Calls of one
structure form a *family*. A *variant* is a traced function that serves those calls of a family that pass
its guards. At first each variant is for exact numbers, which are the quickest to check. Once several have
come, the numbers in which they differ are traced, and a new length then costs what a known one does.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

from .layout import Layout, layout_of
from .tracing import Trace, is_traced, peek

Variant: TypeAlias = Callable[..., Any]

EXACT_BEFORE_GENERAL = 6  # sets of numbers
MAX_GENERAL, MAX_EXACT = 48, 256  # variants of one family
MAX_LIKELY = 32  # variants to try for one hint
MAX_ENTRIES = 4096  # families, and hints


def remember(table: dict[Any, Any], key: Any, value: Any, limit: int = MAX_ENTRIES) -> None:
    """Store in a cache that forgets its oldest entry when it is full."""
    if len(table) >= limit and key not in table:
        table.pop(next(iter(table), None), None)
    table[key] = value


class Description:
    """A call, split into its structure and its numbers."""

    __slots__ = ("numbers", "structure")

    def __init__(self, *structure: Hashable) -> None:
        self.structure: list[Any] = [*structure]
        self.numbers: list[Any] = []

    def add_layout(self, layout: Layout) -> None:
        """A length or stride of 0 or 1 changes what a kernel does, so that is structure."""
        numbers = layout.shape + layout.strides
        self.structure.append((layout.dtype, *[n if 0 <= n <= 1 else None for n in map(peek, numbers)]))
        self.numbers += numbers

    @property
    def is_traced(self) -> bool:
        return any(map(is_traced, self.numbers))


class Family:
    __slots__ = ("exact", "first", "general", "misses", "sightings", "twins", "varies")

    def __init__(self, numbers: tuple[Any, ...]) -> None:
        self.first = numbers
        self.varies = [False] * len(numbers)
        self.twins = [0] * len(numbers)  # for each number, the first that has always been equal to it
        self.exact: dict[tuple[Any, ...], list[Variant]] = {}
        self.general: list[Variant] = []
        # For callers that can do without a variant, and so wait before they make one.
        self.sightings: dict[tuple[Any, ...], int] = {}
        self.misses = 0

    def observe(self, numbers: tuple[Any, ...]) -> None:
        firsts: dict[tuple[Any, ...], int] = {}
        histories = zip(self.twins, map(type, numbers), numbers, strict=True)
        self.twins = [firsts.setdefault(history, k) for k, history in enumerate(histories)]
        self.varies = [v or n != first for v, n, first in zip(self.varies, numbers, self.first, strict=True)]

    @property
    def can_generalise(self) -> bool:
        return len(self.general) < MAX_GENERAL and any(self.varies)

    def add(self, variant: Variant, numbers: tuple[Any, ...] | None) -> None:
        """`numbers` are those that it is exact for, if it is."""
        if numbers is None:
            self.general.insert(0, variant)
        else:
            remember(self.exact, numbers, [variant, *self.exact.get(numbers, ())[:MAX_GENERAL]], MAX_EXACT)


class Variants:
    """Families by structure, and the variants that are worth trying before a call is described at all."""

    def __init__(self) -> None:
        self.families: dict[Hashable, Family] = {}
        self.likely: dict[Hashable, tuple[Variant, ...]] = {}

    def family(self, description: Description) -> Family:
        key = tuple(description.structure)
        family = self.families.get(key)
        if family is None:
            remember(self.families, key, family := Family(tuple(description.numbers)))
        return family

    def suggest(self, variant: Variant, exact_hint: Hashable, hint: Hashable | None) -> None:
        """Callers try the variants of the exact hint, or else, if it has none, those of the other."""
        for key in (exact_hint,) if hint is None else (hint, exact_hint)[: 1 + (exact_hint in self.likely)]:
            others = [other for other in self.likely.get(key, ()) if other is not variant]
            remember(self.likely, key, (variant, *others[: MAX_LIKELY - 1]))


class Inputs:
    """Takes a call's numbers into a trace, in the order of its description: as guards, or as variables."""

    def __init__(self, trace: Trace, family: Family | None) -> None:
        """Without a family, the variant is exact."""
        self.trace, self._family = trace, family
        self._position = 0
        self._variables: dict[int, Any] = {}
        self._layouts: dict[Any, tuple[str, Layout]] = {}

    def are_exact(self, count: int) -> bool:
        """Whether the next numbers are all constant. If so they are passed over, for the caller to check."""
        if self._family and any(self._family.varies[self._position : self._position + count]):
            return False
        self._position += count
        return True

    def number(self, expression: str, value: Any) -> Any:
        trace = self.trace
        if self.are_exact(1) or not self._family:
            trace.require_equal(expression, value)
            return value
        # Equal floats may still be the two zeros.
        twin = self._family.twins[self._position] if type(value) is int else self._position
        self._position += 1
        if twin in self._variables:
            trace.require(f"{expression} == {self._variables[twin].expression()}")
        else:
            self._variables[twin] = trace.number(trace.variable(expression), value)
        return self._variables[twin]

    def layout(self, expression: str, layout: Layout) -> Layout:
        trace, rank = self.trace, len(layout.shape)
        if self.are_exact(2 * rank) or not self._family:
            trace.require(f"{expression} is {trace.constant(layout)}")
            return layout
        key = layout, *self._family.twins[self._position : self._position + 2 * rank]
        if key in self._layouts:
            self._position += 2 * rank
            trace.require(f"{expression} is {self._layouts[key][0]}")
            return self._layouts[key][1]
        name = trace.variable(expression)
        trace.require(f"{name}.dtype is {trace.constant(layout.dtype)} and len({name}.shape) == {rank}")
        shape = self._numbers(f"{name}.shape", layout.shape)
        traced = layout_of(layout.dtype, shape, self._numbers(f"{name}.strides", layout.strides))
        self._layouts[key] = name, traced
        trace.objects[traced] = name
        return traced

    def _numbers(self, expression: str, values: Sequence[int]) -> tuple[Any, ...]:
        return tuple(map(self.number, self.trace.unpack(expression, len(values)), values))
