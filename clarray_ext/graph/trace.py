"""Splits a graph into a structural key and the kernel arguments.

The planner sees only what the key holds, so a cached plan is right for every graph with that key.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ..cl.device import Device
from ..dtypes import DType, register_dtype
from ..layout import Layout
from .node import ELEMENTWISE, VIEW, Form, Node
from .op import dtype_of


def trace(key: list[Any], roots: Sequence[Node]) -> tuple[list[Node], list[Any]]:
    """Extend `key` with the graph under `roots`. Returns its nodes, and its buffers and scalars."""
    position: dict[Node, int] = {}
    for root in roots:
        key.append(position.setdefault(root, len(position)))
    nodes = [*position]
    arguments: list[Any] = []
    for node in nodes:
        if node.buffer is not None:
            key.append(node.layout)
            arguments.append(node.buffer)
            continue
        key.append(node.form)
        key.append(node.state)
        if node.scalars:
            arguments += node.scalars
        for source in node.sources:
            if source not in position:
                position[source] = len(nodes)
                nodes.append(source)
            key.append(position[source])
    return nodes, arguments


class Entry(NamedTuple):
    """A node, as its key describes it."""

    layout: Layout
    form: Any  # None once computed
    state: int
    sources: tuple[int, ...]
    argument: int  # the number of its buffer or first scalar

    @property
    def is_pending(self) -> bool:
        return self.form is not None and self.form.kind == ELEMENTWISE


BUFFER, OFFSET = "buffer", "offset"


class Graph:
    """A traced graph, decoded from its key for planning."""

    def __init__(self, tokens: Sequence[Any], root_count: int, device: Device) -> None:
        self.device = device
        self.roots: tuple[int, ...] = tuple(tokens[:root_count])
        self.entries: list[Entry] = []
        self.arguments: list[DType | str] = []  # BUFFER, OFFSET or a scalar's dtype
        stream = iter(tokens[root_count:])
        for token in stream:
            first = len(self.arguments)
            if not isinstance(token, Form):
                self.entries.append(Entry(token, None, 0, (), first))
                self.arguments.append(BUFFER)
                continue
            state = next(stream)
            sources = tuple(next(stream) for operand in token.operands if operand is not None)
            self.entries.append(Entry(token.layout, token, state, sources, first))
            if token.kind == VIEW:
                self.arguments.append(OFFSET)
            elif token.kind == ELEMENTWISE:
                pairs = zip(token.op.parameters, token.operands, strict=True)
                self.arguments += [register_dtype(dtype_of(p)) for p, operand in pairs if operand is None]

    def layout(self, root: int = 0) -> Layout:
        return self.entries[self.roots[root]].layout

    @cached_property
    def below(self) -> dict[int, frozenset[int]]:
        """Each entry's position with those of all that it reads. Sources come before their users."""
        found: dict[int, frozenset[int]] = {}
        for root in self.roots:
            self._collect(root, found)
        return found

    def _collect(self, position: int, found: dict[int, frozenset[int]]) -> frozenset[int]:
        if position not in found:
            parts = [self._collect(source, found) for source in self.entries[position].sources]
            found[position] = frozenset((position,)).union(*parts)
        return found[position]

    def cost(self, position: int) -> int:
        """What one element of an entry costs to evaluate from buffers, counting each load as 1."""
        entries = (self.entries[p] for p in self.below[position])
        return sum(e.form.op.cost if e.is_pending else e.form is None for e in entries)
