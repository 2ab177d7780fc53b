"""From nodes to a kernel and its arguments. Planning is traced, and only its arithmetic is repeated."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

from ..base.layout import Layout
from ..base.tracing import Trace, Traced, is_traced, open_traces
from ..base.variants import EXACT_BEFORE_GENERAL, Description, Family, Inputs, Variant
from ..cl.context import Context
from . import limits
from .design import Design, realise
from .form import VIEW_FORM
from .structure import SUPERSEDED, Graph

Skeleton: TypeAlias = Callable[..., Design | None]
# A plan, the graph's nodes, the arguments and the job. In place of the plan there may be the position of a
# node to compute first, or None if the skeleton has nothing to launch.
Binding: TypeAlias = tuple[Any, Sequence[Any], list[Any], Any]


class Value(Protocol):
    """What planning needs to know of a node."""

    layout: Layout
    form: Any
    sources: Any
    scalars: tuple[Any, ...]
    buffer: Any
    state: int


def bind(context: Context, skeleton: Skeleton, settings: tuple[Any, ...], roots: Sequence[Value]) -> Binding:
    """What `skeleton(graph, *settings)` launches for these roots. It must depend on nothing else."""
    root, likely = roots[0], context.plans.likely
    sources = root.sources
    hint = (skeleton, root.form, sources[0].form, sources[-1].form) if sources else (skeleton, root.form)
    if not open_traces:  # a variant that failed would leave its guards in the trace
        for variant in likely.get((hint, root.layout)) or likely.get(hint, ()):
            if binding := variant(roots, settings):
                return binding
    nodes = upstream(roots)
    positions = {node: position for position, node in enumerate(nodes)}
    description = _describe(skeleton, settings, roots, positions)
    if open_traces and (description.is_traced or any(is_traced(_offset(node)) for node in nodes)):
        return _plan_directly(context, skeleton, settings, roots, positions)
    family, numbers = context.plans.family(description), tuple(description.numbers)
    for variant in (*family.exact.get(numbers, ()), *family.general):
        if binding := variant(roots, settings):
            break
    else:
        family.observe(numbers)
        is_new = numbers not in family.exact
        is_general = is_new and len(family.exact) >= EXACT_BEFORE_GENERAL and family.can_generalise
        variant = Trace().while_open(
            _trace_plan, context, skeleton, settings, roots, positions, family if is_general else None
        )
        family.add(variant, None if is_general else numbers)
        binding = variant(roots, settings)
    context.plans.suggest(variant, (hint, root.layout), hint if variant in family.general else None)
    return binding


def upstream(roots: Sequence[Any]) -> list[Any]:
    """The roots and all that they read, each after its sources."""
    order: dict[Any, None] = {}
    stack = [*reversed(roots)]
    while stack:
        node = stack[-1]
        waiting = [source for source in node.sources if source not in order] if node.form else ()
        if waiting:
            stack += reversed(waiting)
        else:
            order[stack.pop()] = None
    return list(order)


def _offset(node: Value) -> int:
    return node.scalars[0] if node.form is VIEW_FORM else 0


def _has_counted_offset(node: Value) -> bool:
    """A view of pending work is pushed down into it. An offset into a buffer is always just an argument."""
    return node.form is VIEW_FORM and node.sources[0].form is not None


def _describe(
    skeleton: Skeleton, settings: Any, roots: Sequence[Value], positions: dict[Any, int]
) -> Description:
    description = Description(skeleton, *[positions[root] for root in roots])
    _describe_settings(description, settings)
    for node in positions:
        sources = [positions[source] for source in node.sources] if node.form else ()
        description.structure += (node.form, node.state, *sources)
        description.add_layout(node.layout)
        if _has_counted_offset(node):
            description.numbers.append(node.scalars[0])
    return description


def _describe_settings(description: Description, value: Any) -> None:
    if type(value) is int or type(value) is Traced:
        description.structure.append(int)
        description.numbers.append(value)
    elif type(value) is Layout:
        description.add_layout(value)
    elif isinstance(value, tuple):
        description.structure.append((type(value), len(value)))
        for item in value:
            _describe_settings(description, item)
    else:
        description.structure.append((type(value), value))


def _take_settings(inputs: Inputs, expression: str, value: Any) -> Any:
    trace, part = inputs.trace, Description()
    _describe_settings(part, value)
    if inputs.are_exact(len(part.numbers)):
        trace.require(f"{expression} {'is' if value is None else '=='} {trace.constant(value)}")
        return value
    if type(value) is int:
        trace.require(f"type({expression}) is int")
        return inputs.number(expression, value)
    trace.require(f"type({expression}) is {trace.constant(type(value))}")
    if type(value) is Layout:
        return inputs.layout(expression, value)
    trace.require(f"len({expression}) == {len(value)}")
    items = [
        _take_settings(inputs, *pair)
        for pair in zip(trace.unpack(expression, len(value)), value, strict=True)
    ]
    return tuple(items) if type(value) is tuple else type(value)(*items)


def _plan(context: Context, graph: Graph, skeleton: Skeleton, settings: Any) -> tuple[Any, list[int], Any]:
    try:
        limits.check_buffers(graph)
        design = skeleton(graph, *settings)
        return (None, [], None) if design is None else realise(graph, design, context.programs)
    except limits.ComputeFirst as verdict:
        return verdict.position, [], None


def _plan_directly(
    context: Context, skeleton: Skeleton, settings: Any, roots: Sequence[Value], positions: dict[Any, int]
) -> Binding:
    """For sizes that a capture is tracing: the planning becomes part of its trace."""
    graph = Graph(context.device, [positions[root] for root in roots])
    arguments: list[Any] = []
    for node in positions:
        sources = tuple(positions[source] for source in node.sources)
        graph.add(node.layout, node.form, node.state, sources, _offset(node))
        arguments += node.scalars if node.form else (node.buffer,)
    plan, sizes, job = _plan(context, graph, skeleton, settings)
    return plan, list(positions), arguments + sizes, job


def _trace_plan(
    trace: Trace,
    context: Context,
    skeleton: Skeleton,
    settings: Any,
    roots: Sequence[Value],
    positions: dict[Any, int],
    family: Family | None,
) -> Variant:
    names = _match_structure(trace, roots, positions)
    inputs = Inputs(trace, family)
    settings = _take_settings(inputs, "settings", settings)
    graph = Graph(context.device, [positions[root] for root in roots])
    arguments: list[str] = []
    for node, name in zip(positions, names, strict=True):
        layout, offset = inputs.layout(f"{name}.layout", node.layout), 0
        scalars = trace.unpack(f"{name}.scalars", len(node.scalars) if node.form else 0)
        if _has_counted_offset(node):
            offset = inputs.number(scalars[0], node.scalars[0])
        elif node.form is VIEW_FORM:
            offset = trace.number(scalars[0], node.scalars[0])
        sources = tuple(positions[source] for source in node.sources) if node.form else ()
        graph.add(layout, node.form, node.state, sources, offset)
        arguments += scalars if node.form else (f"{name}.buffer",)
    plan, sizes, job = _plan(context, graph, skeleton, settings)
    listed = ", ".join([*arguments, *map(trace.text, sizes)] if job else [])
    result = f"{trace.text(plan)}, ({', '.join(names)},), [{listed}], {trace.text(job)}"
    return trace.compile("roots, settings", result)


def _match_structure(trace: Trace, roots: Sequence[Value], positions: dict[Any, int]) -> list[str]:
    """Guards that walk a graph from its roots. Returns the variable for each node.

    They accept one node in two of the places, which is then evaluated twice. That is harmless, except for
    a buffer that may be written to.
    """
    names: dict[Any, str] = {}

    def meet(expression: str, nodes: Sequence[Any]) -> None:
        for node, name in zip(nodes, trace.unpack(expression, len(nodes)), strict=True):
            if names.setdefault(node, name) != name:
                trace.require(f"{name} is {names[node]}")

    trace.require(f"len(roots) == {len(roots)}")
    meet("roots", roots)
    for node in reversed(positions):
        name = names[node]
        trace.require(f"{name}.form is {trace.text(node.form)} and {name}.state == {node.state}")
        meet(f"{name}.sources", node.sources if node.form else ())
    last = roots[-1].sources[0] if roots[-1].form is VIEW_FORM else roots[-1]
    buffers = [node for node in positions if node.form is None]
    for node in buffers:
        if node.state & SUPERSEDED or (node is last and len(roots) > 1):
            for other in buffers:
                if other is not node and other.state == node.state:
                    trace.require(" is not ".join(sorted((names[node], names[other]))))
    return [names[node] for node in positions]
