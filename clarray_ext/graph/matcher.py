"""A shortcut past tracing, for a graph that comes again and again.

Checking a graph against one known key, in straight-line Python, takes a third of the time of building
its key and looking that up. The code is generated from the key alone, and holds nothing of the user's.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from .node import VIEW, Node
from .trace import Graph

# Given a root: what `trace` would return if the graph has the known key, and else None.
Matcher: TypeAlias = Callable[[Node], tuple[list[Node], list[Any]] | None]


def make_matcher(graph: Graph) -> Matcher:
    """It also accepts one node in two of the key's places, which is harmless if only the root is stored."""
    constants: dict[str, Any] = {}
    lines, arguments, bound = [], [], {0}
    for position, entry in enumerate(graph.entries):
        node = f"n{position}"
        constants[f"k{position}"] = entry.form or entry.layout
        if entry.form is None:
            differs = [f"{node}.buffer is None"]  # its layout is part of its user's form
            arguments.append(f"{node}.buffer")
        else:
            differs = [
                f"{node}.form is not k{position}",
                f"{node}.buffer is not None",
                f"{node}.state != {entry.state}",
            ]
            count = 1 if entry.form.kind == VIEW else len(entry.form.converters)
            arguments += [f"{node}.scalars[{number}]" for number in range(count)]
        lines.append(f"if {' or '.join(differs)}: return")
        for number, source in enumerate(entry.sources):
            found = f"{node}.sources[{number}]"
            lines.append(
                f"if {found} is not n{source}: return" if source in bound else f"n{source} = {found}"
            )
            bound.add(source)
    lines.append(
        f"return [{', '.join(f'n{p}' for p in range(len(graph.entries)))}], [{', '.join(arguments)}]"
    )
    exec("\n    ".join(["def match(n0):", *lines]), constants)
    return constants["match"]
