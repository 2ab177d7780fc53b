"""A shortcut past tracing, for a graph that comes again and again.

Checking a graph against one known key, in straight-line Python, takes a third of the time of building
its key and looking that up. The code is generated from the key alone, and holds nothing of the user's.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from types import CodeType
from typing import Any, TypeAlias

from .node import VIEW, Node
from .trace import Graph

# Given roots: what `trace` would return if their graph has the known key, and else None.
Matcher: TypeAlias = Callable[[Sequence[Node]], tuple[list[Node], list[Any]] | None]


def make_matcher(graph: Graph, distinct: Sequence[int]) -> Matcher:
    """It also accepts one node in two of the key's places, which are then computed or read twice.

    That is harmless, except among the `distinct` positions.
    """
    constants: dict[str, Any] = {}
    lines, arguments, bound = [f"if len(roots) != {len(graph.roots)}: return"], [], set()

    def bind(position: int, found: str) -> None:
        lines.append(
            f"if {found} is not n{position}: return" if position in bound else f"n{position} = {found}"
        )
        bound.add(position)

    for number, position in enumerate(graph.roots):
        bind(position, f"roots[{number}]")
    for position, entry in enumerate(graph.entries):
        node = f"n{position}"
        constants[f"k{position}"] = entry.form or entry.layout
        if entry.form is None:
            differs = [f"{node}.buffer is None"]
            # Any other buffer's layout is part of its user's form.
            differs += [f"{node}.layout is not k{position}"] * (position in graph.roots)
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
            bind(source, f"{node}.sources[{number}]")
    if len(distinct) > 1:
        lines.append(f"if len({{{_names(distinct)}}}) < {len(distinct)}: return")
    lines.append(f"return [{_names(range(len(graph.entries)))}], [{', '.join(arguments)}]")
    exec(_compiled("\n    ".join(["def match(roots):", *lines])), constants)
    return constants["match"]


def _names(positions: Sequence[int]) -> str:
    return ", ".join(f"n{position}" for position in positions)


@lru_cache(1024)  # graphs that differ only in sizes share their text
def _compiled(text: str) -> CodeType:
    return compile(text, "<matcher>", "exec")
