"""A graph as the planner sees it: numbered entries, without buffers or scalars."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ..base.dtypes import DType, register_dtype
from ..base.layout import Layout
from ..cl.device import Device
from .form import VIEW
from .op import dtype_of

# Bits of a value's state. A temporary has none.
HELD = 1  # it is pending, and an array had it at the last look
EXPORTED = 2  # foreign code has the buffer, and may change it at any time
SEEN_ONCE, SEEN = 4, 12  # two bits count the kernels that have evaluated this without storing it
SUPERSEDED = 16  # its array was overwritten in full, so its last reader may take the buffer

# Kinds of kernel argument, besides a scalar's dtype.
BUFFER, OFFSET = "buffer", "offset"


class Entry(NamedTuple):
    layout: Layout
    form: Any  # None once computed
    state: int
    sources: tuple[int, ...]
    offset: int  # of a view
    argument: int  # the number of its buffer or first scalar

    @property
    def is_pending(self) -> bool:
        return self.form is not None and self.form.kind < VIEW


class Graph:
    """Each entry comes after its sources. Its sizes and offsets may be traced."""

    def __init__(self, device: Device, roots: Sequence[int]) -> None:
        self.device, self.roots = device, tuple(roots)
        self.entries: list[Entry] = []
        self.arguments: list[DType | str] = []  # BUFFER, OFFSET or a scalar's dtype

    def add(self, layout: Layout, form: Any, state: int, sources: tuple[int, ...], offset: int) -> None:
        self.entries.append(Entry(layout, form, state, sources, offset, len(self.arguments)))
        if form is None:
            self.arguments.append(BUFFER)
        elif form.kind == VIEW:
            self.arguments.append(OFFSET)
        elif form.op:
            pairs = zip(form.op.parameters, form.operands, strict=True)
            self.arguments += [register_dtype(dtype_of(p)) for p, operand in pairs if operand is None]

    def layout(self, root: int = 0) -> Layout:
        return self.entries[self.roots[root]].layout

    def base(self, position: int) -> int:
        """The entry that a view is of, and any other entry itself."""
        entry = self.entries[position]
        return entry.sources[0] if entry.form is not None and entry.form.kind == VIEW else position

    @cached_property
    def below(self) -> dict[int, frozenset[int]]:
        """Each entry's position, with those of all that it reads."""
        found: dict[int, frozenset[int]] = {}
        for position, entry in enumerate(self.entries):
            found[position] = frozenset((position,)).union(*(found[source] for source in entry.sources))
        return found

    def cost(self, position: int) -> int:
        """What one element of an entry costs to evaluate from buffers, counting each load as 1."""
        entries = (self.entries[p] for p in self.below[position])
        return sum(e.form.op.cost if e.is_pending else e.form is None for e in entries)
