"""A skeleton's design for one launch, and how it becomes a kernel."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..base.dtypes import INT32, INT64, DType, memory_type, register_dtype
from ..base.integers import NARROW_INDEX_LIMIT
from ..base.tracing import largest, peek, pin
from ..cl.programs import Job, Kernel, ProgramCache
from . import limits
from .emit import emit_loader
from .form import INDEX_FORM, REDUCTION
from .loader import Loader
from .op import FREE, Op, read_source
from .source import Source
from .structure import BUFFER, HELD, OFFSET, SEEN, SEEN_ONCE, SUPERSEDED, Graph


@dataclass
class Design:
    """`source` is a skeleton: C that defines `KERNEL { ... }`, run by `groups` work-groups in one dimension.

    It can use its loaders, the macros of prelude.cl, GROUP_SIZE, the integer types index_t and uindex_t,
    and these, by name:

    parameters  what each launch passes: BUFFER (a `global uchar *`), or a scalar's dtype
    sizes       index_t values. They choose the width of index_t, so include the largest index
    defines     macros. Each new value is a new kernel, so never a size
    types       for "x": the C types x_t and x_v (a vector), and the functions x_read and x_write (one
                element), x_load, x_store, x_load_aligned, x_store_aligned, x_splat, x_pack, x_unpack,
                and x_from_argument (a scalar parameter as an x_t)
    functions   an Op at some number of lanes
    variables   scalars, or with their lanes vectors, that DECLARE_LOCALS declares. Loaders see them as
                they do the parameters
    """

    label: str
    source: str
    groups: int
    group_size: int
    loaders: Sequence[Loader] = ()
    parameters: Mapping[str, DType | str] = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=dict)
    defines: Mapping[str, int | str] = field(default_factory=dict)
    types: Mapping[str, tuple[DType, int]] = field(default_factory=dict)
    functions: Mapping[str, tuple[Op, int]] = field(default_factory=dict)
    variables: Mapping[str, DType | tuple[DType, int]] = field(default_factory=dict)
    nbytes: int = 0  # moved besides what the loaders move
    work: int = 0  # likewise, in the throttle's unit: bytes, or a quarter of the arithmetic operations
    outputs: Sequence[int] = ()  # the entries that it computes, into the buffers that end its parameters
    may_chain: bool = False  # it is one work-group, whose only local memory is a DECLARE_SHARED
    reads_first: bool = False  # all its reads are over before it writes anything
    uses_board: bool = False  # its parameters have the context's board just before the outputs
    patches: bool = False  # it writes a whole new buffer for its target: see patch.py


class Plan:
    """What is the same for every launch of a design, whatever the sizes."""

    __slots__ = (
        "has_results",
        "kernel",
        "outputs",
        "patches",
        "reads_target",
        "reduces",
        "seen",
        "spare",
        "uses_board",
    )

    def __init__(self, graph: Graph, design: Design, kernel: Kernel) -> None:
        entries = graph.entries
        self.kernel, self.outputs, self.patches = kernel, tuple(design.outputs), design.patches
        self.uses_board = design.uses_board
        self.reduces = any(entry.form is not None and entry.form.kind == REDUCTION for entry in entries)
        self.reads_target = graph.base(graph.roots[-1]) in graph.below[graph.roots[0]]  # of a write
        self.spare = tuple(_spare_buffers(graph, design))
        # The held values that it evaluates without storing them, and the state that this leaves them in.
        self.seen = tuple(
            (position, entry.state + SEEN_ONCE)
            for position, entry in enumerate(entries)
            if entry.is_pending
            and entry.state & HELD
            and entry.state & SEEN != SEEN
            and position not in self.outputs
        )
        self.has_results = bool(self.outputs or self.seen or self.reduces)


def _spare_buffers(graph: Graph, design: Design) -> Iterator[tuple[int, int]]:
    """(an output, a buffer that it could take), as in `x += y`: one that is read only where it is written."""
    if len(design.loaders) != 1 or len(design.loaders[0].stores) != len(design.outputs):
        return
    flow, heirs = design.loaders[0].flow, dict(zip(design.outputs, design.loaders[0].stores, strict=True))
    for position, old in enumerate(graph.entries):
        if old.form is not None or not old.state & SUPERSEDED or old.layout.nbytes < limits.LARGE:
            continue
        reads = flow.reads_of(f"p{old.argument}")
        for heir, store in heirs.items() if reads is not None else ():
            walk = store._replace(buffer=f"p{old.argument}")
            if graph.entries[heir].layout is old.layout and all(read == walk for read in reads or ()):
                yield heir, position
                del heirs[heir]
                break


def realise(graph: Graph, design: Design, programs: ProgramCache) -> tuple[Plan, list[int], Job]:
    """A design's plan, the sizes that follow the graph's own arguments, and the extent of its launch."""
    sizes = dict(design.sizes)
    for loader in design.loaders:
        sizes.update(loader.sizes)
    group_size = pin(design.group_size)
    items = design.groups * group_size
    index = INT32 if _largest_index(graph, [items, *design.sizes.values()]) < NARROW_INDEX_LIMIT else INT64
    given = {f"p{number}": kind for number, kind in enumerate(graph.arguments)}
    given |= dict.fromkeys(sizes, index) | dict(design.parameters)
    parameters = {name: _argument_dtype(kind, index) for name, kind in given.items()}
    # Each argument may be padded to a pointer's size.
    total = sum(8 if dtype is None else max(8, dtype.itemsize) for dtype in parameters.values())
    if total > graph.device.max_argument_bytes:
        limits.halve(graph)
    key = (
        design.label,
        design.source,
        group_size,
        index,
        tuple(loader.structure for loader in design.loaders),
        *(tuple(part.items()) for part in (design.defines, design.types, design.functions, design.variables)),
        tuple((name, dtype and dtype.char) for name, dtype in parameters.items()),
    )
    kernel = programs.get(key, lambda: _generate(graph, design, parameters, index))
    nbytes = design.nbytes + sum(loader.nbytes for loader in design.loaders)
    work = (design.work or design.nbytes) + sum(loader.work for loader in design.loaders)
    job = (items,), nbytes, work, bool(design.may_chain)
    return Plan(graph, design, kernel), list(sizes.values()), job


def _argument_dtype(kind: DType | str, index: DType) -> DType | None:
    if isinstance(kind, str):
        return {BUFFER: None, OFFSET: index}[kind]
    return register_dtype(kind)


def _largest_index(graph: Graph, sizes: list[int]) -> int:
    """A view stays within its base, so the offsets and strides of loaders need no look of their own."""
    reach = [abs(size) if peek(size) < 0 else size for size in sizes]  # only a constant is ever negative
    for position, entry in enumerate(graph.entries):
        layout = entry.layout
        reach += (layout.size, graph.entries[graph.base(position)].layout.nbytes // layout.dtype.itemsize)
        if entry.form is INDEX_FORM:
            reach.append(layout.high - layout.low)
    return largest(reach)


def _generate(graph: Graph, design: Design, parameters: dict[str, DType | None], index: DType) -> Kernel:
    source = Source(graph.device)
    for loader in design.loaders:
        emit_loader(source, loader.structure)
    aliases: dict[str, Any] = {name: source.op(*function) for name, function in design.functions.items()}
    for name, (dtype, lanes) in design.types.items():
        aliases |= _type_aliases(source, design.source, name, dtype, lanes)
    declared = [f"global uchar *{n}" if t is None else f"{memory_type(t)} {n}" for n, t in parameters.items()]
    variables = [
        f"{source.type(*kind) if isinstance(kind, tuple) else memory_type(register_dtype(kind))} {name}"
        for name, kind in design.variables.items()
    ]
    head = {
        "IS_CPU": int(graph.device.is_cpu),
        "HAS_FLOAT64": int(graph.device.float64),
        "EXACT_DIVIDE": int(graph.device.exact_divide),
        **{f"HAS_{name.upper()}": 1 for name in sorted(graph.device.fast_forms)},
        "GROUP_SIZE": design.group_size,
        "index_t": memory_type(index),
        "uindex_t": "u" + memory_type(index),
        "PASSED": ", ".join(declared),
        "PARAMETERS": ", ".join(["PASSED", *variables]),
        "ARGUMENTS": ", ".join([*parameters, *design.variables]),
        "DECLARE_LOCALS": "".join(f"{variable} = 0; " for variable in variables),
    }
    parts = [_macros(head), read_source(__file__, "prelude.cl")]
    parts += [read_source(__file__, "pocl.cl")] * graph.device.is_pocl
    parts += [read_source(__file__, "rounding.cl")] * (not graph.device.exact_divide)
    parts += [source.text(), _macros(aliases | dict(design.defines)), design.source]
    return Kernel(_label(design), "\n".join(parts), list(parameters.values()), (pin(design.group_size),))


def _macros(definitions: Mapping[str, Any]) -> str:
    return "".join(f"#define {name} {value}\n" for name, value in definitions.items())


def _type_aliases(source: Source, skeleton: str, name: str, dtype: DType, lanes: int) -> dict[str, str]:
    makers = {
        "t": lambda: source.type(dtype),
        "v": lambda: source.type(dtype, lanes),
        "read": lambda: source.load(dtype),
        "write": lambda: source.store(dtype),
        "load": lambda: source.load(dtype, lanes),
        "store": lambda: source.store(dtype, lanes),
        "load_aligned": lambda: source.load(dtype, lanes, aligned=True),
        "store_aligned": lambda: source.store(dtype, lanes, aligned=True),
        "from_argument": lambda: source.argument(dtype),
        "splat": lambda: source.splat(dtype, lanes),
        "pack": lambda: source.pack(dtype, lanes),
        "unpack": lambda: source.unpack(dtype, lanes),
    }
    return {f"{name}_{what}": make() for what, make in makers.items() if f"{name}_{what}" in skeleton}


def _label(design: Design) -> str:
    ops = [s.what for loader in design.loaders for s in loader.structure.steps if isinstance(s.what, Op)]
    names = [op.name for op in ops if op.cost != FREE] or [op.name for op in ops[-1:]]
    listed = ", ".join(dict.fromkeys(names))
    return f"{design.label}({listed})" if listed else design.label
