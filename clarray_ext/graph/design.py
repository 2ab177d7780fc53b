"""A skeleton's design for one launch, and how it becomes a kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..cl.context import Context
from ..cl.programs import Kernel, Launch
from ..dtypes import INT32, INT64, DType, register_dtype
from . import policy
from .emit import emit_loader
from .loader import Loader
from .node import HELD, SEEN, SUCCESSOR
from .op import FREE, Op, read_source
from .source import Source, memory_type
from .trace import BUFFER, OFFSET, Graph

_NARROW_INDEX_LIMIT = 2**31 - 2**24  # leaves room for rounding a grid up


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
    variables   scalars that DECLARE_LOCALS declares, and that loaders see as they do the parameters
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
    variables: Mapping[str, DType] = field(default_factory=dict)
    nbytes: int = 0  # moved besides what the loaders move
    work: int = 0  # likewise, in the throttle's unit: bytes, or a quarter of the arithmetic operations
    outputs: Sequence[int] = ()  # for the map: the entries that it computes


class Plan(Launch):
    """A design, ready to launch on any graph with the same key."""

    __slots__ = ("matcher", "may_reuse", "outputs", "seen", "sizes", "uses")

    def __init__(self, context: Context, graph: Graph, design: Design) -> None:
        sizes = dict(design.sizes)
        for loader in design.loaders:
            sizes.update(loader.sizes)
        items = design.groups * design.group_size
        self.grid = (items,), (design.group_size,)
        index = INT32 if _largest_index(graph, [items, *sizes.values()]) < _NARROW_INDEX_LIMIT else INT64
        given = {f"p{number}": kind for number, kind in enumerate(graph.arguments)} | dict(design.parameters)
        parameters = {name: _argument_dtype(kind, index) for name, kind in given.items()}
        parameters.update(dict.fromkeys(sizes, index))
        # Each argument may be padded to a pointer's size.
        total = sum(8 if dtype is None else max(8, dtype.itemsize) for dtype in parameters.values())
        if total > graph.device.max_argument_bytes:
            policy.halve(graph)
        key = (
            design.label,
            design.source,
            design.group_size,
            index,
            tuple(loader.structure for loader in design.loaders),
            *(
                tuple(part.items())
                for part in (design.defines, design.types, design.functions, design.variables)
            ),
            tuple((name, dtype and dtype.char) for name, dtype in parameters.items()),
        )
        self.kernel = context.programs.get(key, lambda: _generate(graph, design, parameters, index))
        self.sizes = list(sizes.values())
        self.nbytes = design.nbytes + sum(loader.nbytes for loader in design.loaders)
        self.work = max(design.nbytes, design.work) + sum(loader.work for loader in design.loaders)
        self.uses = 0
        self.matcher: Any = None
        self.outputs = tuple(design.outputs)
        self.may_reuse = self.nbytes >= policy.LARGE and any(
            entry.is_pending and entry.state & SUCCESSOR for entry in graph.entries
        )
        self.seen = tuple(
            position
            for position, entry in enumerate(graph.entries)
            if entry.is_pending
            and entry.state & HELD
            and entry.state & SEEN != SEEN
            and position not in self.outputs
        )


def _argument_dtype(kind: DType | str, index: DType) -> DType | None:
    if isinstance(kind, str):
        return {BUFFER: None, OFFSET: index}[kind]
    return register_dtype(kind)


def _largest_index(graph: Graph, sizes: list[int]) -> int:
    reach = [abs(size) for size in sizes]
    for entry in graph.entries:
        layout = entry.layout
        reach += (layout.size, layout.high - layout.low)
        if entry.form is not None and not entry.is_pending:  # a view, whose items may be smaller
            reach += (base.nbytes // layout.dtype.itemsize for base in entry.form.operands)
    return max(reach)


def _generate(graph: Graph, design: Design, parameters: dict[str, DType | None], index: DType) -> Kernel:
    source = Source(graph.device)
    for loader in design.loaders:
        emit_loader(source, loader.structure)
    aliases: dict[str, Any] = {name: source.op(*function) for name, function in design.functions.items()}
    for name, (dtype, lanes) in design.types.items():
        aliases |= _type_aliases(source, design.source, name, dtype, lanes)
    declared = [f"global uchar *{n}" if t is None else f"{memory_type(t)} {n}" for n, t in parameters.items()]
    variables = [f"{source.type(dtype)} {name}" for name, dtype in design.variables.items()]
    head = {
        "IS_CPU": int(graph.device.is_cpu),
        "HAS_FLOAT64": int(graph.device.float64),
        "EXACT_DIVIDE": int(graph.device.exact_divide),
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
    return Kernel(_label(design), "\n".join(parts), list(parameters.values()))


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
