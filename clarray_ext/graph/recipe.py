"""What a function does to arrays of given layouts, learnt by rehearsal and repeated without calling it."""

from collections.abc import Callable, Sequence
from typing import Any

from ..cl.context import Context
from ..cl.rehearsal import Rehearsal
from ..cl.replay import Replay
from ..options import options
from . import policy
from .launcher import compute, launch_dropped
from .node import ELEMENTWISE, EXPORTED, VIEW, Node, computed, new_node, upstream
from .op import Pointer
from .record import record, view
from .storage import Storage, View
from .write import writable_buffer

MAX_CONSTANT_BYTES = 1 << 16  # of uploads, which a recipe keeps


class NotRepeatable(Exception):
    """The function does more than change and return arrays."""


def arrays_in(result: Any) -> Sequence[View] | None:
    """The arrays that make up a function's result. None if there is anything else in it."""
    parts = () if result is None else result if type(result) in (tuple, list) else (result,)
    return parts if all(isinstance(part, View) for part in parts) else None


class Recipe:
    """The kernels that a function launches, and the work that it leaves pending, which still fuses.

    The function gets a list of arrays. Raises NotRepeatable, or what the function raises on placeholders.
    Nodes are numbered by place: the arguments', then the new computed ones, then the pending ones.
    """

    def __init__(self, function: Callable[..., Any], arrays: Sequence[View], context: Context) -> None:
        rehearsal = Rehearsal(context)
        given = [_placeholder(array, rehearsal) for array in arrays]
        inputs = [array._storage.node for array in given]
        bounds = [node.bound for node in inputs]
        with rehearsal, options(fallback="raise"):
            returned = function(given, rehearsal)
        results = arrays_in(returned)
        if results is None or rehearsal.uploaded > MAX_CONSTANT_BYTES:
            raise NotRepeatable
        storages = list(dict.fromkeys(array._storage for array in (*given, *results)))
        made = [node for node in upstream(storage.node for storage in storages) if node not in inputs]
        if any(node.context is not rehearsal for node in made):
            raise NotRepeatable
        stored = [node for node in made if node.buffer is not None]
        pending = [node for node in made if node.buffer is None]
        place = {node: number for number, node in enumerate((*inputs, *stored, *pending))}

        self._replay, self._launched = None, []
        if rehearsal.steps or stored:
            buffers = (
                [node.buffer for node in nodes] for nodes in (inputs, stored, (s.node for s in storages))
            )
            self._replay = Replay(context, rehearsal, *buffers)
            self._stored = [(node.layout, self._replay.slots[node.buffer], node.bound) for node in stored]
            self._launched = [
                k
                for k, node in enumerate(inputs)
                if rehearsal.has_used(node.buffer) and not node.buffer.overwritten
            ]
        # What following this saves, in launches. A check is a wait as well.
        effort = (
            2 * len(rehearsal.steps) - len(rehearsal.launches) + len(pending) // policy.RECORDS_PER_LAUNCH
        )
        self._saving = effort * policy.PLANNING_PER_LAUNCH if effort >= policy.LONG_RECIPE else 0
        pointed_at = _pointed_at(pending)
        self._pointed = [k for k, node in enumerate(inputs) if node in pointed_at]
        self._overwritten = [k for k, node in enumerate(inputs) if node.buffer.overwritten]
        self._replaced = [
            (k, place[a._storage.node]) for k, a in enumerate(given) if place[a._storage.node] != k
        ]
        self.changed = [*self._overwritten, *dict(self._replaced)]
        if not (results or self.changed) or (stored and rehearsal.uploaded and not arrays):
            raise NotRepeatable  # whatever it does, it does to the host or takes from there
        self._bounds = [(k, node.bound) for k, node in enumerate(inputs) if node.bound not in (0, bounds[k])]
        self._pending = [
            (n.form, [place[source] for source in n.sources], n.scalars, n.bound) for n in pending
        ]
        self._held = [place[storage.node] for storage in storages[len(given) :]]
        self._container = type(returned) if type(returned) in (tuple, list) else None
        self._results = [
            (storages.index(r._storage), any(r is a for a in given), type(r), r._layout, r._offset, r._flags)
            for r in results
        ]

    def suits(self, nodes: list[Node], context: Context) -> bool:
        """Whether to follow this. Otherwise the function does better, or has an error to raise."""
        for node in nodes:
            if node.context is not context:
                return False
        for k in self.changed:
            if nodes[k].state & EXPORTED or nodes.count(nodes[k]) > 1:
                return False
        for k in self._launched:
            # The function would fuse pending work into its kernels, which is worth more than a short recipe.
            node = nodes[k]
            if node.buffer is None and not policy.is_brief(node.layout, context.device, self._saving):
                return False
        return True

    def follow(self, arrays: list[View], nodes: list[Node], context: Context) -> Any:
        """Do what the function would. `nodes` are those of the arrays' storages, and grow to all places."""
        for k in self._pointed:
            compute(nodes[k])
        if self._replay:
            self._launch(self._replay, arrays, nodes, context)
        for form, places, scalars, bound in self._pending:
            if form.kind == ELEMENTWISE:
                node = record(context, form, tuple(map(nodes.__getitem__, places)), scalars)
                node.bound = bound
            elif form.kind == VIEW:
                node = view(nodes[places[0]], form.layout, scalars[0])
            else:
                node = new_node(context, form.layout, form)
            nodes.append(node)
        for k, place in self._replaced:
            arrays[k]._storage.replace(nodes[place])
        storages = [array._storage for array in arrays]
        for place in self._held:
            storages.append(Storage().hold(nodes[place]))
        results, result = [], None
        for k, is_argument, kind, layout, offset, flags in self._results:
            result = arrays[k] if is_argument else kind._over(storages[k], layout, offset, flags)
            results.append(result)
        return self._container(results) if self._container else result

    def _launch(self, replay: Replay, arrays: list[View], nodes: list[Node], context: Context) -> None:
        with context.lock:
            if context.dropped:
                launch_dropped(context)
            slots: list[Any] = [None] * len(nodes)
            for k in self._launched:
                if nodes[k].buffer is None:
                    compute(nodes[k])
                slots[k] = nodes[k].buffer
            for k in self._overwritten:
                slots[k] = writable_buffer(arrays[k])
            replay.run(context, slots)
            for k, bound in self._bounds:
                nodes[k].note_bound(bound)
        for layout, slot, bound in self._stored:
            node = computed(context, layout, slots[slot])
            node.bound = bound
            nodes.append(node)


def _placeholder(array: View, rehearsal: Rehearsal) -> View:
    real = array._storage.node
    node = computed(rehearsal, real.layout)
    node.bound = real.bound
    return array._over(Storage().hold(node), array._layout, array._offset, array._flags)


def _pointed_at(pending: list[Node]) -> list[Node]:
    """What these operations index themselves, which so has to be in memory."""
    found: list[Node] = []
    for node in pending:
        if node.is_pending:
            pairs = zip(node.form.op.parameters, node.form.operands, strict=True)
            for parameter, source in zip((p for p, operand in pairs if operand), node.sources, strict=True):
                if isinstance(parameter, Pointer):
                    found += (
                        (source, *source.sources) if source.form and source.form.kind == VIEW else (source,)
                    )
    return found
