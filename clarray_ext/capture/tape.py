"""Runs a function once on placeholders, and writes a *tape*: a function that does the same to real arrays.

A tape checks its arguments, and then launches kernels, stores changes and makes results. It runs none of the
Python that was captured. `cx.jit`, `cx.configure` and the replay of routines differ only in how they fill in
a `Capture`.
"""

from collections.abc import Callable, Sequence
from contextvars import copy_context
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..base.layout import Layout
from ..base.options import options
from ..base.tracing import Trace, peek
from ..cl.context import Context
from ..cl.memory import Buffer
from ..codegen.form import ELEMENTWISE, INDEX_FORM, OPAQUE, REDUCTION, VIEW_FORM
from ..codegen.plans import upstream
from ..codegen.structure import EXPORTED
from ..graph import policy
from ..graph.launcher import catch_up, compute, compute_together, launch_dropped, mixed_contexts
from ..graph.node import ALL_MEMORY, Node, computed, new_node
from ..graph.record import compute_pointed, follow_reduction, record, view
from ..graph.storage import READ_ONLY, SCALAR, Storage, View, holding, new_array
from ..graph.write import writable_storage
from .nesting import take_apart
from .rehearsal import NotRepeatable, Placeholder, Rehearsal

KEPT_BYTES = 1 << 16  # a lasting tape allocates temporaries up to this size once

# Takes a context and what else the capture named. Returns None if the arguments do not suit it, False if it
# leaves them to the function itself, and else the function's result in a tuple.
Tape = Callable[..., Any]


@dataclass(eq=False)
class Input:
    """A storage that exists before the tape runs."""

    name: str  # of the tape's variable
    storage: Storage  # that stands for it
    first: Node  # its value at the start
    bound: Any  # that value's
    real: Storage | None = None  # if it is always the same, and so is used in the rehearsal as it is

    @property
    def is_replaced(self) -> bool:
        return self.storage.node is not self.first

    @property
    def is_changed(self) -> bool:
        return self.is_replaced or self.first.buffer.overwritten


class Capture:
    def __init__(self, context: Context, trace: Trace, is_lasting: bool, may_draw: bool = False) -> None:
        """A lasting tape computes its results, and holds on to its kernels and its small temporaries."""
        self.context, self.trace, self.is_lasting = context, trace, is_lasting
        self.rehearsal = Rehearsal(context, trace if may_draw else None)
        self.rehearsal.is_lasting, self.rehearsal.defers_producers = is_lasting, not is_lasting
        self.inputs: list[Input] = []
        self.names: dict[int, tuple[Any, str]] = {}  # the objects that the tape has variables for, by id

    def add_input(self, name: str, layout: Layout, real: Node | None = None) -> Storage:
        """The stand-in for the storage that a variable will hold. `real` is its value now, if any."""
        node, bound = computed(self.rehearsal, layout, Placeholder(layout.nbytes)), 0
        if real is not None and real.state & EXPORTED:
            node.state, node.members = EXPORTED, node.members | ALL_MEMORY
        elif real is not None and layout.dtype.kind in "iu":
            node.bound = bound = self.trace.number(f"{name}.node.bound", real.bound)
        self.inputs.append(Input(name, holding(node), node, bound))
        return self.inputs[-1].storage

    def name(self, value: Any, expression: str) -> None:
        self.names[id(value)] = value, expression

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """In a copy of the context variables, so that not even an interrupt leaves the rehearsal current."""

        def rehearse() -> Any:
            with self.rehearsal, options(fallback="raise"):
                return function(*args)

        return copy_context().run(rehearse)

    def arrays_in(self, value: Any) -> list[View]:
        if isinstance(value, View):
            return [value]
        if (parts := take_apart(value)) is not None:
            return [array for part in parts[0] for array in self.arrays_in(part)]
        if id(value) in self.names or value is None or (self.is_lasting and isinstance(value, _CONSTANTS)):
            return []
        raise NotRepeatable(type(value).__name__)

    def settle(self, results: Any) -> list[Node]:
        """Plan what has to be computed. Returns the values that outlast the call."""
        stand_ins = {i.real: i.storage for i in self.inputs}
        storages = [i.storage for i in self.inputs if i.is_replaced]
        storages += [stand_ins.get(array._storage, array._storage) for array in self.arrays_in(results)]
        nodes = list(dict.fromkeys(storage.node for storage in storages))
        if any(node.context is not self.rehearsal for node in nodes):
            raise mixed_contexts(self.rehearsal, self.context)
        if self.is_lasting:
            self.call(_compute_by_shape, self.rehearsal, nodes)
        return nodes

    def finish(self, parameters: str, results: Any, updates: Sequence[tuple[str, Any]] = ()) -> Tape:
        """`updates` are statements to end with, each with a value to put in the place of its `{}`."""
        nodes = self.settle([results, *(value for _, value in updates)])
        writer = _Writer(self, nodes)
        if not (writer.has_effects or self.is_lasting):
            raise NotRepeatable  # whatever it does, it does to the host
        writer.write()
        for statement, value in updates:
            self.trace.statement(statement.format(writer.spell(value)))
        tape = self.trace.compile(f"context, {parameters}", f"{writer.spell(results)},")
        if not self.rehearsal.steps and not any(i.is_changed for i in self.inputs):
            return tape

        def locked(context: Context, *args: Any) -> Any:
            with context.lock:
                return tape(context, *args)

        return locked


_CONSTANTS = (int, float, complex, str, bytes, np.generic, np.dtype)


def _compute_by_shape(context: Context, nodes: list[Node]) -> None:
    """Values of one shape share a kernel, which saves launches and reads each input once."""
    with context.lock:
        for node in nodes:
            node.is_read = True
        catch_up(context, nodes)
        while waiting := [node for node in nodes if node.form is not None]:
            alike = [n for n in waiting if n.form.kind == ELEMENTWISE and n.shape == waiting[0].shape]
            compute_together(
                alike[: policy.MAX_OUTPUTS] if waiting[0] in alike else waiting[:1], may_take=True
            )


def _buffers(context: Context, read: Sequence[Storage], written: Sequence[Storage]) -> list[Buffer]:
    for storage in read:
        if storage.node.form is not None:
            compute(storage.node)
    launch_dropped(context)
    return [storage.node.buffer for storage in read] + [writable_storage(storage) for storage in written]


class _Writer:
    """Writes the actions of a tape, and gives each placeholder, node, storage and array a variable."""

    def __init__(self, capture: Capture, outputs: list[Node]) -> None:
        self.capture, self.trace, self.rehearsal = capture, capture.trace, capture.rehearsal
        self.names: dict[Any, str] = {s: i.name for i in capture.inputs for s in (i.storage, i.real)}
        self.firsts = {i.first: i for i in capture.inputs}
        self.made = [node for node in upstream(outputs) if node not in self.firsts]
        self.outputs = outputs
        self.kept: set[Placeholder] = set()  # the buffers that runs share
        self.has_effects = bool(outputs) or any(i.is_changed for i in capture.inputs)

    def _call(self, function: Any, *arguments: str) -> str:
        return self.trace.effect(f"{self.trace.constant(function)}({', '.join(arguments)})")

    def write(self) -> None:
        trace, inputs = self.trace, self.capture.inputs
        changed = [i for i in inputs if i.is_changed]
        if changed and len(inputs) > 1:  # in the rehearsal they were apart
            others = "".join(f"{i.name}, " for i in inputs if i not in changed)
            everyone = ", ".join(i.name for i in inputs)
            trace.require(f"len({{{everyone}}}) == len({{*({others})}}) + {len(changed)}")
        for given in changed:
            trace.require(f"{given.name}.node.state & {EXPORTED} == {given.first.state & EXPORTED}")
        for number, (stream, count) in enumerate(self.rehearsal.draws.items()):
            if count:
                trace.statement(f"draw{number} = {trace.constant(stream)}.reserve({count})")
        read = {source for node in self.made for source in node.sources}
        self.names |= {i.first: trace.effect(f"{i.name}.node") for i in inputs if i.first in read}
        self._write_steps()
        for node in self.made:
            self.names[node] = self._remake(node)
        for given in inputs:
            facts = given.first.facts
            if facts and facts.bound is not given.bound and not given.is_changed:
                trace.statement(f"{given.name}.node.bound = {trace.text(facts.bound)}")
            if given.is_replaced:
                trace.statement(f"{given.name}.replace({self.names[given.storage.node]})")

    def _write_steps(self) -> None:
        trace, capture, steps = self.trace, self.capture, self.rehearsal.steps
        last_use = {a: n for n, step in enumerate(steps) for a in step.arguments if type(a) is Placeholder}
        results = {node.buffer for node in self.made}
        handed_out = {
            node.buffer
            for node in self.made
            if node in self.outputs or (node.buffer and node.buffer.contents is None)
        }
        used = [i for i in capture.inputs if i.first.buffer in last_use]
        read, written = ([i for i in used if i.first.buffer.overwritten == flag] for flag in (False, True))
        if steps:
            trace.statement("launch = context.kernels.launch")
            lists = (f"({''.join(i.name + ', ' for i in part)})" for part in (read, written))
            names = trace.unpack(self._call(_buffers, "context", *lists), len(used))
            self.names |= zip((i.first.buffer for i in read + written), names, strict=True)
        kernels = {step.kernel: step.kernel for step in steps if step.kernel}
        with capture.context.lock:
            capture.context.programs.build_all(kernels)
            if capture.is_lasting:  # the program cache may let go of its own
                kernels = {
                    k: replace(k, handle=k.handle or capture.context.programs.build(k)) for k in kernels
                }
        for number, (kernel, arguments, job) in enumerate(steps):
            listed = ", ".join(
                self._buffer(a, a in handed_out) if type(a) is Placeholder else trace.text(a)
                for a in arguments
            )
            if kernel:
                trace.statement(f"launch({trace.constant(kernels[kernel])}, [{listed}], {trace.text(job)})")
            else:
                trace.statement(f"context.check({listed})")
            for buffer in {
                a for a in arguments if type(a) is Placeholder and last_use[a] == number
            } - results:
                if buffer not in self.kept:
                    trace.statement(f"del {self.names[buffer]}")

    def _buffer(self, buffer: Placeholder, is_result: bool) -> str:
        """Runs share the buffers that none of them hands out, if they are constant, or small temporaries."""
        if buffer not in self.names:
            trace, context, size = self.trace, self.capture.context, buffer.nbytes
            if buffer.contents is not None and not (is_result or buffer.overwritten):
                name = trace.constant(context.upload(buffer.contents))
                self.kept.add(buffer)
            elif buffer.contents is not None:
                name = trace.effect(f"context.upload({trace.constant(buffer.contents)})")
            elif self.capture.is_lasting and not is_result and type(size) is int and size <= KEPT_BYTES:
                name = trace.constant(context.allocate(size))
                self.kept.add(buffer)
            else:
                name = trace.effect(f"context.allocate({trace.text(size)})")
            self.names[buffer] = name
        return self.names[buffer]

    def _remake(self, node: Node) -> str:
        text, form = self.trace.text, node.form
        layout, sources = text(node.layout), "".join(self.names[source] + ", " for source in node.sources)
        if form is None:
            name = self._call(computed, "context", layout, self._buffer(node.buffer, node in self.outputs))
        elif form is VIEW_FORM:
            name = self._call(view, sources + layout, text(node.scalars[0]))
        elif form.kind == OPAQUE:
            name = self._call(form.detail, layout, f"({sources})", *map(text, node.scalars))
        elif form is INDEX_FORM:
            name = self._call(new_node, "context", layout, text(form))
        else:
            if form.pointed:
                self._call(compute_pointed, text(form), f"({sources})")
            name = self._call(record, "context", text(form), layout, f"({sources})", text(node.scalars))
            if form.kind == REDUCTION:
                self._call(follow_reduction, name)
        if node.facts and peek(node.facts.bound):
            self.trace.statement(f"{name}.bound = {text(node.facts.bound)}")
        return name

    def spell(self, value: Any) -> str:
        """An expression for a result."""
        trace, known = self.trace, self.capture.names
        if id(value) not in known and isinstance(value, View):
            self.capture.name(value, self._make_array(value))
        elif id(value) not in known and (parts := take_apart(value)) is not None:
            items = f"[{', '.join(map(self.spell, parts[0]))}]"
            self.capture.name(value, items if type(value) is list else self._call(parts[1], items))
        return known[id(value)][1] if id(value) in known else trace.text(value)

    def _make_array(self, array: View) -> str:
        text, storage = self.trace.text, array._storage
        if storage not in self.names:
            node = storage.node
            if array._layout is node.layout and array._flags == (0 if node.shape else SCALAR | READ_ONLY):
                name = self._call(new_array, text(type(array)), self.names[node])
                self.names[storage] = f"{name}._storage"
                return name
            self.names[storage] = self._call(holding, self.names[node])
        fields = map(text, (array._layout, array._offset, array._flags))
        return self._call(array._over, self.names[storage], *fields)
