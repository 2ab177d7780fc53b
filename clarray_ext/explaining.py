"""`cx.explain`: the kernels that would compute an array."""

from dataclasses import dataclass
from weakref import ref

from .array import CLArray
from .cl.memory import format_bytes
from .cl.rehearsal import Rehearsal
from .graph.launcher import compute
from .graph.node import Node, new_node, upstream


@dataclass(frozen=True)
class PlannedKernel:
    name: str
    nbytes: int
    source: str


class Explanation(str):
    """Text for reading, with the same facts in `.kernels`."""

    kernels: list[PlannedKernel]

    def __repr__(self) -> str:
        return str(self)


def explain(x: CLArray) -> Explanation:
    """The kernels that would compute `x`, with their source. Nothing is built or run."""
    if not isinstance(x, CLArray):
        raise TypeError(f"explain takes a CLArray, not {type(x).__name__}")
    rehearsal = Rehearsal(x.context)
    with x.context.lock:
        compute(_copy_graph(x._storage.node, rehearsal))
    kernels = [PlannedKernel(l.kernel.label, l.nbytes, l.kernel.source) for l, _ in rehearsal.launches]  # noqa: E741
    parts = [
        f"// Kernel {n} of {len(kernels)}: {k.name}, moving {format_bytes(k.nbytes)}\n{k.source}"
        for n, k in enumerate(kernels, 1)
    ]
    explanation = Explanation("\n".join(parts) or "// Already computed: no kernel is needed.")
    explanation.kernels = kernels
    return explanation


def _copy_graph(root: Node, context: Rehearsal) -> Node:
    copies: dict[Node, Node] = {}
    for node in upstream([root]):
        copy = copies[node] = new_node(
            context, node.layout, node.form, tuple(copies[s] for s in node.sources), node.scalars
        )
        copy.state, copy.weight = node.state, node.weight
        copy.buffer = None if node.buffer is None else context.allocate(node.layout.nbytes)
        for source in copy.sources:
            source.users.append(ref(copy))
    return copies[root]
