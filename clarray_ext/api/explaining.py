"""`cx.explain`: the kernels that would compute an array."""

from collections import Counter
from dataclasses import dataclass

from ..array import CLArray
from ..capture.rehearsal import Placeholder, Rehearsal
from ..cl.memory import format_bytes
from ..codegen.form import INDEX_FORM, VIEW_FORM
from ..codegen.plans import upstream
from ..graph.launcher import compute
from ..graph.node import Node, new_node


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


def explain(x: CLArray, *, source: bool = False) -> Explanation:
    """The pending expression of `x` and the kernels that would compute it, with their C if `source`.

    Nothing is built or run.
    """
    if not isinstance(x, CLArray):
        raise TypeError(f"explain takes a CLArray, not {type(x).__name__}")
    rehearsal = Rehearsal(x.context)
    with x.context.lock:
        nodes = upstream([x._storage.node])
        lines = _expression(nodes) if nodes[-1].form else ["Already computed: no kernel is needed."]
        compute(_copy_graph(nodes, rehearsal))
    kernels = [PlannedKernel(k.label, job[1], k.source) for k, _, job in rehearsal.steps if k and job]
    for number, kernel in enumerate(kernels, 1):
        lines.append(
            f"// Kernel {number} of {len(kernels)}: {kernel.name}, moving {format_bytes(kernel.nbytes)}"
        )
        lines += [kernel.source] * source
    explanation = Explanation("\n".join(lines))
    explanation.kernels = kernels
    return explanation


def _expression(nodes: list[Node]) -> list[str]:
    """A line for each buffer, each value that is used twice, and the result."""
    uses = Counter(source for node in nodes for source in node.sources)
    texts: dict[Node, str] = {}
    lines: list[str] = []
    for node in nodes:
        kind, sources = f"{node.dtype}{list(node.shape)}", [texts[source] for source in node.sources]
        if node.form is None or node.form is INDEX_FORM:
            text = kind if node.form is None else f"index{list(node.shape)}"
        elif node.form is VIEW_FORM:
            text = (
                f"view({sources[0]}, shape={node.shape}, strides={node.layout.strides}, at={node.scalars[0]})"
            )
        else:
            given = iter(sources), map(repr, node.scalars)
            operands = [next(given[operand is None]) for operand in node.form.operands]
            text = f"{node.form.op.name}({', '.join(sources if node.form.design else operands)})"
        texts[node] = text
        if node is nodes[-1]:
            lines.append(f"result: {kind} = {text}")
        elif node.form is None or uses[node] > 1:
            texts[node] = f"x{len(lines)}"
            lines.append(f"{texts[node]}: {kind}" + (f" = {text}" if node.form else ""))
    return lines


def _copy_graph(nodes: list[Node], context: Rehearsal) -> Node:
    copies: dict[Node, Node] = {}
    for node in nodes:
        sources = tuple(copies[source] for source in node.sources)
        copy = copies[node] = new_node(
            context, node.layout, node.form, sources, node.scalars, node.members, node.bit
        )
        copy.state = node.state if node.form else 0
        copy.buffer = None if node.form else Placeholder(node.layout.nbytes)
    return copies[nodes[-1]]
