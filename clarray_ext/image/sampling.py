"""Where a resize samples one axis. Positions are exact fractions, so no size makes them drift."""

from math import gcd
from typing import NamedTuple

SAMPLINGS = ("center", "top_left", "align_corners")

# How the pixels around a position are weighed. The last three span as many as the scale asks for.
NEAREST, LINEAR, CUBIC = "nearest", "linear", "cubic"
WIDE_LINEAR, WIDE_CUBIC, AREA = "wide linear", "wide cubic", "area"


class Sampler(NamedTuple):
    """Output `i` of `axis` lies at input position `(i * step + start) / unit - 1`. No term is negative."""

    axis: int
    kind: str
    outputs: int
    step: int
    start: int
    unit: int

    @classmethod
    def of(cls, axis: int, kind: str, sampling: str, inputs: int, outputs: int) -> "Sampler":
        if sampling == "align_corners":
            step, start, unit = (2 * inputs - 2, 0, 2 * outputs - 2) if outputs > 1 else (0, 0, 2)
        else:
            step, start, unit = 2 * inputs, inputs - outputs if sampling == "center" else 0, 2 * outputs
        start += unit
        if kind == NEAREST and sampling != "top_left":  # so that the floor is the pixel to take
            start += unit // 2
        common = gcd(step, start, unit)
        scale = 2 if common == unit else 1  # `reciprocal` needs a unit above 1
        return cls(axis, kind, outputs, *(n * scale // common for n in (step, start, unit)))

    @property
    def is_wide(self) -> bool:
        return self.kind in (WIDE_LINEAR, WIDE_CUBIC, AREA)

    @property
    def support(self) -> float:
        """The distance from which pixels weigh nothing, in units."""
        if self.kind == AREA:
            return (self.step + self.unit) / 2
        return max(self.step, self.unit) * (2 if self.kind == WIDE_CUBIC else 1)

    @property
    def radius(self) -> int:
        """The pixels that it may read on each side."""
        return (
            int(-(-self.support // self.unit))
            if self.is_wide
            else {NEAREST: 0, LINEAR: 1, CUBIC: 2}[self.kind]
        )

    @property
    def largest_term(self) -> int:
        return self.outputs * self.step + self.start + self.radius * self.unit

    def reciprocal(self) -> tuple[int, int]:
        """(m, s) such that `n // unit == (n * m) >> (32 + s)` for every n below 2^31."""
        shift = (self.unit - 1).bit_length() - 1
        return -(-(1 << (32 + shift)) // self.unit), shift
