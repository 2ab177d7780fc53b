"""Where a resize samples one axis. Positions are exact fractions, so no size makes them drift."""

from math import gcd
from typing import NamedTuple

from ..kernels.gather import reciprocal

SAMPLINGS = ("center", "top_left", "align_corners")

# How the pixels around a position are weighed. The wide kinds span as many as the scale asks for.
NEAREST, LINEAR, CUBIC = "nearest", "linear", "cubic"
WIDE_LINEAR, WIDE_CUBIC, AREA = WIDE_KINDS = "wide linear", "wide cubic", "area"


class Sampler(NamedTuple):
    """Output `i` of `axis` lies at input position `(i * step + start) / unit`, which is above -1."""

    axis: int
    kind: str
    inputs: int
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
        if kind == NEAREST and sampling != "top_left":  # so that the floor is the pixel to take
            start += unit // 2
        common = gcd(step, start, unit)
        scale = 2 if common == unit else 1  # `reciprocal` needs a unit above 1
        return cls(axis, kind, inputs, outputs, *(n * scale // common for n in (step, start, unit)))

    @property
    def support(self) -> float:
        """For a wide kind: the distance from which pixels weigh nothing, in units."""
        if self.kind == AREA:
            return (self.step + self.unit) / 2
        return max(self.step, self.unit) * (2 if self.kind == WIDE_CUBIC else 1)

    @property
    def largest_term(self) -> float:
        return max(self.outputs * self.step + self.start, self.inputs * self.unit) + self.support + self.unit

    def reciprocal(self) -> tuple[int, int]:
        """(m, s) such that `n // unit == (n * m) >> (32 + s)` for every n below 2^31."""
        return reciprocal(self.unit, 32)

    def scalars(self) -> dict[str, float]:
        """What the kernel needs to know of this axis. `scale` turns units into the weights' distances."""
        if self.kind in (WIDE_LINEAR, AREA):
            # A power of two keeps the weights exact, and small enough for large pixels not to overflow.
            scale = 0.5 ** int(self.support).bit_length()
        else:
            scale = 1 / (max(self.step, self.unit) if self.kind == WIDE_CUBIC else self.unit)
        return {
            "step": self.step,
            "start": self.start,
            "unit": self.unit,
            "last": self.inputs - 1,
            **dict(zip(("multiplier", "shift"), self.reciprocal(), strict=True)),
            "scale": scale,
            "radius": int(-(-self.support // self.unit)),
            "support": self.support * scale,
            "plateau": (min(self.step, self.unit) if self.kind == AREA else self.support) * scale,
        }
