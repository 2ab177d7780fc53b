"""`x.size()` and `x.shape()` of raw arrays, which the user's C gets as further inputs."""

from collections.abc import Container, Sequence
from math import prod
from typing import Any

from .parameters import Parameter, integer
from .unit import Variable


class RawSizes:
    def __init__(
        self, parameters: Sequence[Parameter], ranks: Sequence[int | None], used: Container[str]
    ) -> None:
        """`ranks` has None for each argument that is no array."""
        self.variables: list[Variable] = []
        self.statements = ""  # to go before the user's
        self._places: list[tuple[int, int | None]] = []  # an argument and its axis
        for number, ((name, _, is_raw), rank) in enumerate(zip(parameters, ranks, strict=True)):
            if is_raw and rank is not None and f"_size_{name}" in used:
                self.variables.append(integer(f"_size_{name}"))
                self._places.append((number, None))
            if is_raw and rank and f"_shape_{name}" in used:
                lengths = [f"_length{axis}_{name}" for axis in range(rank)]
                self.variables += map(integer, lengths)
                self._places += [(number, axis) for axis in range(rank)]
                self.statements += f"const long _shape_{name}[] = {{{', '.join(lengths)}}};\n"

    def values(self, arguments: Sequence[Any]) -> list[int]:
        return [
            prod(arguments[k].shape) if axis is None else arguments[k].shape[axis] for k, axis in self._places
        ]
