"""Lowers a graph to a flow: straight-line steps that give values at one index of an iteration space.

Views and broadcasts disappear here. They are pushed down to the buffers, where each becomes an offset
and one stride for each axis of the iteration. The result is plain data, and needs no device.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple, TypeAlias

from ..base.dtypes import BOOL, UINT8, UINT16, DType, is_narrow
from ..base.layout import Layout, Shape, broadcast_strides, merge_axes
from ..base.tracing import derive, identity_of
from . import limits
from .casts import cast_op, from_bits_op
from .form import INDEX, VIEW
from .limits import ComputeFirst
from .op import Op, Pointer, Uniform, dtype_of
from .structure import Entry, Graph

# An offset and strides: the element of a node's own memory that each iteration index stands for.
Place: TypeAlias = tuple[int, Shape]
# Entries whose values at one place a kernel has in C variables: each one's name, and that place. None stands
# for any place that meets each element once.
Known: TypeAlias = Mapping[int, tuple[str, Place | None]]


class Access(NamedTuple):
    """A walk over a buffer, or over the plain integers if `buffer` is None."""

    buffer: str | None  # a kernel parameter's name
    dtype: DType
    strides: Shape
    offset: int = 0
    shift: str | None = None  # a kernel parameter that is added to the offset
    shifted_by: int = 0  # that parameter's value

    def footprint(self, shape: Shape) -> int:
        touched = prod(n for n, stride in zip(shape, self.strides, strict=True) if stride)
        return touched * self.dtype.itemsize if self.buffer else 0


class Step(NamedTuple):
    """One value. `what` is an Op on earlier steps, or one of the sources below."""

    what: Op | str
    dtype: DType
    operands: tuple[Any, ...]


LOAD = "load"  # operands: the number of an access
VECTOR = "vector"  # operands: the name of a variable that has a value for each lane
SCALAR = "scalar"  # a kernel parameter's name; the value is copied to every lane
UNIFORM = "uniform"  # a kernel parameter's name
POINTER = "pointer"  # the names of a buffer and of its offset, if it has one


@dataclass
class Flow:
    shape: Shape
    steps: list[Step] = field(default_factory=list)
    accesses: list[Access] = field(default_factory=list)
    results: list[int] = field(default_factory=list)  # steps: the roots', then those of `stored`
    stored: dict[int, Shape] = field(default_factory=dict)  # entries to keep, and their strides
    known: dict[int, Shape] = field(default_factory=dict)  # the strides of those known at any place
    nbytes: int = 0  # read from memory

    @property
    def cost(self) -> int:
        return sum(step.what.cost for step in self.steps if isinstance(step.what, Op))

    def reads_of(self, buffer: str | None) -> list[Access] | None:
        """The walks over a buffer. None if an operation indexes it itself, and so may read anywhere."""
        if any(step.what == POINTER and step.operands[0] == buffer for step in self.steps):
            return None
        return [access for access in self.accesses if access.buffer == buffer]

    @property
    def widest(self) -> int:
        """The largest item size among the buffers that are read in bulk."""
        sizes = [(access.footprint(self.shape), access.dtype.itemsize) for access in self.accesses]
        return max((size for nbytes, size in sizes if nbytes >= prod(self.shape)), default=1)


def lower(
    graph: Graph,
    roots: Sequence[int] = (0,),
    shape: Shape | None = None,
    *,
    dtypes: Sequence[DType] | None = None,
    reads: float = 1,
) -> Flow:
    """The flow of some of the graph's roots, broadcast to `shape` and cast to `dtypes`.

    `reads` is how many times the kernel evaluates each element: a filter's taps, or a matrix product's
    reuse. Raises ComputeFirst for a node that should not or cannot be inlined.
    """
    positions = [graph.roots[root] for root in roots]
    shape = graph.entries[positions[0]].layout.shape if shape is None else shape
    return lower_entries(graph, positions, shape, dtypes=dtypes, reads=reads)


def lower_entries(
    graph: Graph,
    positions: Sequence[int],
    shape: Shape,
    *,
    dtypes: Sequence[DType] | None = None,
    reads: float = 1,
    can_store: bool = False,
    known: Known | None = None,
) -> Flow:
    """`lower`, for any entries."""
    flow = Flow(shape)
    wanted = [(p, (0, broadcast_strides(graph.entries[p].layout, flow.shape))) for p in positions]
    lowering = _Lowering(graph, flow, known or {})
    lowering.find_places(wanted, reads, can_store)
    lowering.evaluate()
    for number, (position, place) in enumerate(wanted):
        step = lowering.value(position, place)
        flow.results.append(lowering.cast(step, dtypes[number]) if dtypes else step)
    flow.results += [lowering.value(p, (0, strides)) for p, strides in flow.stored.items()]
    flow.nbytes = lowering.bytes_read()
    return flow


def buffer_access(graph: Graph, position: int, place: Place) -> Access:
    """The access to an entry that is a buffer, or a view of one."""
    entry, (offset, strides) = graph.entries[position], place
    if entry.form is None:
        return Access(f"p{entry.argument}", entry.layout.dtype, strides, offset)
    base = graph.entries[entry.sources[0]]
    return Access(
        f"p{base.argument}", entry.layout.dtype, strides, offset, f"p{entry.argument}", entry.offset
    )


class _Lowering:
    def __init__(self, graph: Graph, flow: Flow, known: Known) -> None:
        self.graph, self.flow, self.known = graph, flow, known
        # For each entry, the places where it is needed, by their identity, each with its sources' places.
        self.places: dict[int, dict[Any, tuple[Place, list[Place | None]]]] = defaultdict(dict)
        self.values: dict[tuple[int, Any], int] = {}
        self.numbers: dict[Any, int] = {}  # of steps and of accesses

    def _need(self, position: int, place: Place) -> None:
        self.places[position].setdefault(identity_of(place), (place, []))

    def find_places(self, wanted: list[tuple[int, Place]], reads: float, can_store: bool) -> None:
        """Walk from users to sources, so that each node is judged once, with all its uses known."""
        graph, size = self.graph, prod(self.flow.shape)
        for position, place in wanted:
            self._need(position, place)
        to_store = limits.worth_storing(graph, can_store)
        for position, entry in reversed(list(enumerate(graph.entries))):
            places = [place for place, _ in self.places[position].values()]
            if not places or entry.form is None:
                continue
            if position in self.known:
                self._take_as_known(position, places)
                continue
            if entry.form.design:
                raise ComputeFirst(position)
            if entry.is_pending:
                limits.check_repetition(graph, position, reads * len(places), size)
            if position in to_store and 2 * size >= entry.layout.size:
                self.flow.stored[position] = self._covering(position, places if can_store else [])
            for place, source_places in self.places[position].values():
                source_places += self._source_places(position, entry, place)
                for source, source_place in zip(entry.sources, source_places, strict=True):
                    if source_place is not None:
                        self._need(source, source_place)

    def _take_as_known(self, position: int, places: list[Place]) -> None:
        offered = self.known[position][1]
        if any(place != (offered or places[0]) for place in places):
            raise ComputeFirst(position)
        if offered is None:
            self.flow.known[position] = self._covering(position, places)
            if self.graph.entries[position].state:  # it may be wanted again, and is costly
                self.flow.stored[position] = self.flow.known[position]

    def _covering(self, position: int, places: list[Place]) -> Shape:
        """The strides of a place that meets each of an entry's elements once."""
        layout = self.graph.entries[position].layout
        for offset, strides in places:
            walk = Layout(layout.dtype, self.flow.shape, strides)
            if not offset and walk.size == layout.size and walk.dense:
                return strides
        raise ComputeFirst(position)

    def _source_places(self, position: int, entry: Entry, place: Place) -> list[Place | None]:
        entries = self.graph.entries
        if entry.form.kind == INDEX:
            return []
        if entry.form.kind == VIEW:
            base = entries[entry.sources[0]]
            if base.form is not None and base.layout.dtype != entry.layout.dtype:
                raise ComputeFirst(entry.sources[0])
            return [None if base.form is None else (place[0] + entry.offset, place[1])]
        found: list[Place | None] = []
        for number, source in enumerate(entry.sources):
            if number in entry.form.pointed:
                base_position = self.graph.base(source)
                if entries[base_position].form is not None:
                    raise ComputeFirst(base_position)
                found.append(None)
                continue
            moved = _compose(place, self.flow.shape, entry.layout, entries[source].layout)
            if moved is None:
                raise ComputeFirst(position)
            found.append(moved)
        return found

    def evaluate(self) -> None:
        for position in range(len(self.graph.entries)):
            for key, (place, source_places) in self.places[position].items():
                self.values[position, key] = self._evaluate(position, place, source_places)

    def value(self, position: int, place: Place) -> int:
        return self.values[position, identity_of(place)]

    def _evaluate(self, position: int, place: Place, source_places: list[Place | None]) -> int:
        graph = self.graph
        entry = graph.entries[position]
        if position in self.known:
            return self._add(SCALAR, entry.layout.dtype, self.known[position][0])
        if graph.entries[graph.base(position)].form is None:
            return self._load(buffer_access(graph, position, place))
        if entry.form.kind == INDEX:
            return self._load(Access(None, entry.layout.dtype, place[1], place[0]))
        sources: Any = zip(entry.sources, source_places, strict=True)
        if entry.form.kind == VIEW:
            return self.value(*next(sources))
        operands, argument = [], entry.argument
        for parameter, operand in zip(entry.form.op.parameters, entry.form.operands, strict=True):
            dtype = dtype_of(parameter)
            if operand is None:
                kind = UNIFORM if isinstance(parameter, Uniform) else SCALAR
                operands.append(self._add(kind, dtype, f"p{argument}"))
                argument += 1
            elif isinstance(parameter, Pointer):
                access = buffer_access(graph, next(sources)[0], (0, ()))
                operands.append(self._add(POINTER, dtype, access.buffer, access.shift))
            else:
                operands.append(self.cast(self.value(*next(sources)), dtype))
        step = self._add(entry.form.op, entry.layout.dtype, *operands)
        is_raw_bool = entry.layout.dtype == BOOL and Pointer(BOOL) in entry.form.op.parameters
        return self._add(cast_op(UINT8, BOOL), BOOL, step) if is_raw_bool else step  # any byte but 0 is true

    def _load(self, access: Access) -> int:
        if is_narrow(access.dtype):
            bits = self._load(access._replace(dtype=UINT16))
            return self._add(from_bits_op(access.dtype), access.dtype, bits)
        key = access.buffer, access.dtype, access.shift, identity_of((access.offset, access.strides))
        if key not in self.numbers:
            self.numbers[key] = len(self.flow.accesses)
            self.flow.accesses.append(access)
        return self._add(LOAD, access.dtype, self.numbers[key])

    def cast(self, step: int, dtype: DType) -> int:
        have = self.flow.steps[step].dtype
        return step if have == dtype else self._add(cast_op(have, dtype), dtype, step)

    def _add(self, what: Op | str, dtype: DType, *operands: Any) -> int:
        step = Step(what, dtype, operands)
        if step not in self.numbers:
            self.numbers[step] = len(self.flow.steps)
            self.flow.steps.append(step)
        return self.numbers[step]

    def bytes_read(self) -> int:
        """Each buffer counts at most once, since a stencil's neighbours come from the cache."""
        size = prod(self.flow.shape)
        read: dict[str | None, int] = defaultdict(int)
        for access in self.flow.accesses:
            read[access.buffer] += access.footprint(self.flow.shape)
        for step in self.flow.steps:
            if step.what == POINTER:
                read[step.operands[0]] += size * max(step.dtype.itemsize, 4)
        buffers = (entry for entry in self.graph.entries if entry.form is None)
        return sum(derive(min, read[f"p{entry.argument}"], entry.layout.nbytes) for entry in buffers)


def _compose(place: Place, shape: Shape, node: Layout, source: Layout) -> Place | None:
    """Given a place in a dense node, the place of the source elements that it reads.

    None if strides cannot express it, as when a reshape joins axes that the source does not have.
    """
    if source.shape == node.shape and source.strides == node.strides:
        return place
    offset, strides = place
    reading = [node.strides, broadcast_strides(source, node.shape)]
    extents, (steps, source_steps) = merge_axes(node.shape, node.memory_order(), reading)
    if len(extents) <= 1:
        scale = source_steps[0] if extents else 0
        return offset * scale, tuple(stride * scale for stride in strides)

    def coordinates(element: int) -> list[int]:
        return [element // step % n for n, step in zip(extents, steps, strict=True)]

    def in_source(index: Sequence[int]) -> int:
        return sum(i * step for i, step in zip(index, source_steps, strict=True))

    origin = coordinates(offset)
    moves = [[b - a for a, b in zip(origin, coordinates(offset + s), strict=True)] for s in strides]
    for axis, extent in enumerate(extents):
        reach = [(n - 1) * move[axis] for n, move in zip(shape, moves, strict=True)]
        low, high = sum(r for r in reach if r < 0), sum(r for r in reach if r > 0)
        if origin[axis] + low < 0 or origin[axis] + high >= extent:
            return None
    return in_source(origin), tuple(in_source(move) for move in moves)
