"""Which names a function's code mentions, and which of those it consults."""

import dis
from functools import lru_cache
from itertools import pairwise
from types import CodeType
from typing import NamedTuple

_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_ATTR", "LOAD_METHOD")
_ADDITIONS = ("append", "extend", "add")


class Mentions(NamedTuple):
    """Of globals, closure variables and attributes alike. Strings count too, for `getattr`."""

    names: set[str]
    consulted: set[str]  # read for more than their own update, as in `calls += 1` or `log.append(x)`
    before_random: set[str]  # `np`, in `np.random`


@lru_cache(1024)
def mentions(code: CodeType) -> Mentions:
    instructions = list(dis.get_instructions(code))
    updates = {_start(step) for step in instructions if _is_update(step)} - {None}
    strings = {constant for constant in code.co_consts if type(constant) is str}
    own = Mentions(
        {*code.co_names, *strings},
        {step.argval for step in instructions if step.opname in _LOADS and _start(step) not in updates}
        | strings,
        {a.argval for a, b in pairwise(instructions) if a.opname in _LOADS and b.argval == "random"},
    )
    inner = [mentions(constant) for constant in code.co_consts if type(constant) is CodeType]
    return Mentions(*(set().union(*sets) for sets in zip(own, *inner, strict=True)))


def _is_update(step: dis.Instruction) -> bool:
    if step.opname == "BINARY_OP":
        return step.argrepr.endswith("=")
    return step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _ADDITIONS


def _start(step: dis.Instruction) -> tuple[int | None, int] | None:
    """An update starts at the same place in the text as what it updates."""
    place = step.positions
    return None if place is None or place.col_offset is None else (place.lineno, place.col_offset)
