"""Writes the operation that interpolates one output pixel, from indices and a pointer to the input."""

from functools import cache
from string import Template
from typing import NamedTuple

import numpy as np

from ..dtypes import FLOAT16, INT32, UINT32, DType, c_type, register_dtype
from ..graph.op import Op, Parameter, Pointer, Uniform, read_source
from ..graph.source import memory_type
from .sampling import CUBIC, LINEAR, NEAREST, WIDE_CUBIC, WIDE_KINDS

COST = 192  # so high that a GPU takes few lanes, and that no kernel evaluates a resize twice
SHARP, SMOOTH = -0.75, -0.5  # the parameter of Keys' cubic: OpenCV's, and Pillow's for antialiasing
AXES = "uv"  # what the code calls the sampled axes


class Recipe(NamedTuple):
    """All that the operation's source depends on."""

    source: DType
    result: DType
    indices: DType
    kind: str
    axes: int  # how many are sampled: one, if the kind is wide
    constant: bool
    along_rows: bool  # the last sampled axis is the result's last
    channels: int  # if not 1, that axis comes merged with this many channels after it
    packed: bool  # its pixels and channels are consecutive in the input


@cache
def interpolation(recipe: Recipe) -> Op:
    """Takes the pixels, `base` (the offset along the axes that are not sampled), the output's index on
    each sampled axis, and then scalars, which the caller finds by their names."""
    integer, real, axes = Uniform(recipe.indices), Uniform(recipe.result), AXES[: recipe.axes]
    wide = recipe.kind in WIDE_KINDS
    parameters: dict[str, Parameter] = {"pixels": Pointer(recipe.source)}
    parameters |= dict.fromkeys(("base", *axes), recipe.indices)
    own = dict.fromkeys(("step", "start", "unit", "last", "stride"), integer)
    own |= dict.fromkeys(("multiplier", "shift"), Uniform(UINT32))
    own |= {} if recipe.kind == NEAREST else {"scale": real}
    own |= {"radius": integer, "support": real, "plateau": real} if wide else {}
    parameters |= {f"{axis}_{name}": parameter for axis in axes for name, parameter in own.items()}
    parameters |= {"channel_stride": integer, "end": integer, "outside": real}

    last, channels = axes[-1], recipe.channels
    lines = [
        f"{last}_stride = {channels}; channel_stride = 1;" if recipe.packed else "",
        f"$T column = {_quotient(recipe, last, str(channels), f'{-(-(2**32) // channels)}u', '0')};",
        f"$T channel = ({last} - column * {channels}) * channel_stride; {last} = column;",
        *(line for axis in axes for line in _locate(axis, recipe)),
        *(_sum_wide(recipe) if wide else _sum_taps(recipe)),
    ]
    code, helper = (
        Template(text).safe_substitute(_spellings(recipe))
        for text in ("\n".join(lines), read_source(__file__, "gather.cl"))
    )
    kinds, moves = tuple(parameters.values()), recipe.kind == NEAREST
    return Op("resize", kinds, recipe.result, code, COST, (helper,), tuple(parameters), moves=moves)


def _spellings(recipe: Recipe) -> dict[str, str]:
    """Placeholders besides an Op's own, which describe the indices."""
    real, half = c_type(recipe.result), recipe.source == FLOAT16
    return {
        "gather": f"gather_{recipe.source}_{real}_{recipe.indices}x$N",
        "pixel": memory_type(recipe.source),
        "real": real,
        "held": c_type(recipe.source),
        "mask": c_type(np.dtype(f"i{register_dtype(recipe.result).itemsize}")),
        "read": "vload_half(0, place)" if half else "*place",
        "load": "vload_half16" if half else "vload16",
        "widen": "" if c_type(recipe.source) == real else f"convert_{real}$N",
        **{f"from_{run}": ", ".join(f"{run}[k.s{lane:x}]" for lane in range(16)) for run in "ab"},
    }


def _stays_inside(recipe: Recipe) -> bool:
    """Whether the position can be clamped to the image once, in place of each tap."""
    return recipe.kind in (NEAREST, LINEAR) and not recipe.constant


def _quotient(recipe: Recipe, dividend: str, divisor: str, multiplier: str, shift: str) -> str:
    """See `Sampler.reciprocal`. Intel's compiler calls a library even to divide a vector by a constant."""
    if recipe.indices != INT32 or divisor == "1":
        return f"{dividend} / {divisor}"
    return f"as_$T(mul_hi(as_$U({dividend}), ($U){multiplier}) >> {shift})"


def _locate(axis: str, recipe: Recipe) -> list[str]:
    """Splits the position of output `axis` into `<axis>_pixel` and `<axis>_rest`, which is in units."""
    rest, unit, position = f"{axis}_rest", f"{axis}_unit", f"{axis} * {axis}_step + {axis}_start"
    inside = _stays_inside(recipe)
    # Either way the dividend is not negative.
    dividend = f"clamp({position}, ($T)0, ($T)({axis}_last * {unit}))" if inside else f"{position} + {unit}"
    return [
        f"$T {rest} = {dividend};",
        f"$T {axis}_pixel = {_quotient(recipe, rest, unit, f'{axis}_multiplier', f'{axis}_shift')};",
        f"{rest} -= {axis}_pixel * {unit};" + ("" if inside else f" {axis}_pixel -= 1;"),
    ]


def _fetch(recipe: Recipe, taps: list[str]) -> str:
    """The pixel at one tap of each sampled axis."""
    offsets = [f"{tap}_within * {axis}_stride" for tap, axis in zip(taps, AXES, strict=False)]
    if recipe.along_rows:
        row, column = " + ".join(["base", *offsets[:-1]]), f"{offsets[-1]} + channel"
    else:
        row, column = " + ".join(offsets), "base"
    value = f"$gather(pixels, {row}, {column}, end)"
    inside = " & ".join(f"({tap} == {tap}_within)" for tap in taps)
    return f"(convert_$mask$N({inside}) ? {value} : ($R)outside)" if recipe.constant else value


def _cubic_near(distance: str, a: float) -> str:
    return f"(($real){a + 2}f * {distance} - ($real){a + 3}f) * {distance} * {distance} + 1"


def _cubic_far(distance: str, a: float) -> str:
    return f"($real){a}f * ({distance} - 1) * ({distance} - 2) * ({distance} - 2)"


def _weights(kind: str, part: str) -> dict[int, str]:
    """By distance from the pixel at or before the position."""
    if kind == CUBIC:
        return {
            -1: _cubic_far(f"(1 + {part})", SHARP),
            0: _cubic_near(part, SHARP),
            1: _cubic_near(f"(1 - {part})", SHARP),
            2: _cubic_far(f"(2 - {part})", SHARP),
        }
    return {0: f"1 - {part}", 1: part}


def _sum_taps(recipe: Recipe) -> list[str]:
    axes = AXES[: recipe.axes]
    if recipe.kind == NEAREST:
        return [*(f"$T {a}_within = {a}_pixel;" for a in axes), f"return {_fetch(recipe, list(axes))};"]
    lines, taps = [], []
    for axis in axes:
        weights = _weights(recipe.kind, f"{axis}_part")
        taps.append([f"{axis}{number}" for number in range(len(weights))])
        lines.append(f"$R {axis}_part = convert_$R({axis}_rest) * {axis}_scale;")
        for tap, (distance, weight) in zip(taps[-1], weights.items(), strict=True):
            within = tap if _stays_inside(recipe) else f"clamp({tap}, ($T)0, ($T){axis}_last)"
            # Exactly on a pixel, every tap reads that one: a NaN beside it must not get in.
            lines.append(f"$T {tap} = {axis}_pixel + {distance} * min({axis}_rest, ($T)1);")
            lines.append(f"$T {tap}_within = {within}; $R {tap}_weight = {weight};")

    def blend(chosen: list[str]) -> str:
        if len(chosen) == len(taps):
            return _fetch(recipe, chosen)
        first, *others = taps[len(chosen)]
        total = f"{first}_weight * {blend([*chosen, first])}"
        for tap in others:
            total = f"fma({tap}_weight, {blend([*chosen, tap])}, {total})"
        return total

    return [*lines, f"return {blend([])};"]


def _sum_wide(recipe: Recipe) -> list[str]:
    """Pixels beyond the edge are left out and the others weigh more, unless the border is a constant."""
    weight = "clamp(u_support - distance, ($R)0, ($R)u_plateau)"
    if recipe.kind == WIDE_CUBIC:
        near, far = _cubic_near("distance", SMOOTH), _cubic_far("distance", SMOOTH)
        weight = f"distance < 1 ? {near} : distance < 2 ? {far} : 0"
    return [
        "$R sum = 0, total = 0;",
        "for ($E k = 1 - u_radius; k <= u_radius; k++) {",
        "    $T tap = u_pixel + k, tap_within = clamp(tap, ($T)0, ($T)u_last);",
        "    $R distance = fabs(convert_$R(k * u_unit - u_rest)) * u_scale;",
        f"    $R weight = {weight};",
        "" if recipe.constant else "    weight = convert_$mask$N(tap == tap_within) ? weight : 0;",
        f"    $R value = {_fetch(recipe, ['tap'])};",
        "    sum = weight != 0 ? fma(weight, value, sum) : sum;",
        "    total += weight;",
        "}",
        "return sum / total;",
    ]
