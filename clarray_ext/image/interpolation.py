"""Writes the operation that interpolates one output pixel, from indices and a pointer to the input."""

from functools import cache
from itertools import chain
from string import Template
from typing import NamedTuple

import numpy as np

from ..base.dtypes import INT32, UINT32, DType, c_type, is_narrow, memory_type, register_dtype
from ..base.integers import ceil_div
from ..codegen.map import HEAVY_COST
from ..codegen.op import Op, Parameter, Pointer, Uniform, read_source
from .sampling import CUBIC, LINEAR, NEAREST, WIDE_CUBIC, WIDE_KINDS

COST = 192  # so high that a GPU takes few lanes, and that no kernel evaluates a resize twice
SHARP, SMOOTH = -0.75, -0.5  # the parameter of Keys' cubic: OpenCV's, and Pillow's for antialiasing
AXES = "uv"  # what the code calls the sampled axes
IF_SIXTEEN_LANES = "#if $N + 0 == 16 && defined(__clang__)"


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
    span: int  # values in a CPU's register; 0 where its short cuts do not apply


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
        f"$T column = {_quotient(recipe, last, str(channels), f'{ceil_div(2**32, channels)}u', '0')};",
        f"$T channel = ({last} - column * {channels}) * channel_stride; {last} = column;",
        *(line for axis in axes for line in _locate(axis, recipe)),
        *(_sum_wide(recipe) if wide else _sum_taps(recipe)),
    ]
    files = ["gather.cl", "sweep.cl"] if recipe.span and not wide else ["gather.cl"]
    code, *helpers = (
        Template(text).safe_substitute(_spellings(recipe))
        for text in ("\n".join(lines), *(read_source(__file__, name) for name in files))
    )
    # Heavy operations are run down the columns. This one reads so many rows that it must run along them.
    cost = HEAVY_COST // 2 if recipe.span and wide and not recipe.along_rows else COST
    kinds, moves = tuple(parameters.values()), recipe.kind == NEAREST
    return Op("resize", kinds, recipe.result, code, cost, tuple(helpers), tuple(parameters), moves=moves)


def _spellings(recipe: Recipe) -> dict[str, object]:
    """Placeholders besides an Op's own, which describe the indices."""
    real, blends = c_type(recipe.result), int(recipe.kind != NEAREST)
    convert = "" if c_type(recipe.source) == real else f"convert_{real}"
    return {
        "gather": f"gather_{recipe.source}_{real}_{recipe.indices}x$N",
        "sweep": f"sweep{blends}_{recipe.source}_{real}_{recipe.indices}",
        "pixel": memory_type(recipe.source),
        "real": real,
        "vector": "$R",  # even in `_for_one_row`
        "held": c_type(recipe.source),
        "mask": c_type(np.dtype(f"i{register_dtype(recipe.result).itemsize}")),
        "decode": f"{recipe.source.name}_from_bits" if is_narrow(recipe.source) else "",
        "widen": convert and f"{convert}$N",
        "widen_span": convert and f"{convert}{recipe.span}",
        "span": recipe.span,
        "blends": blends,
        "lanes": ", ".join(map(str, range(16))),
        "permuted": ", ".join(f"run[k.s{lane:x}]" for lane in range(16)),
    }


def _stays_inside(recipe: Recipe) -> bool:
    """Whether the position can be clamped to the image once, in place of each tap."""
    return recipe.kind in (NEAREST, LINEAR) and not recipe.constant


def _quotient(recipe: Recipe, dividend: str, divisor: str, multiplier: str, shift: str) -> str:
    """See `Sampler.reciprocal`. Intel's compiler calls a library even to divide a vector by a constant."""
    if recipe.indices != INT32 or divisor == "1":
        return f"{dividend} / {divisor}"
    return f"as_$T(mul_hi(as_$U({dividend}), ($U){multiplier}) >> {shift})"


def _locate(axis: str, recipe: Recipe, lane: str = "") -> list[str]:
    """Splits the position of output `axis` into `<axis>_pixel` and `<axis>_rest`, which is in units."""
    rest, unit, position = f"{axis}_rest", f"{axis}_unit", f"{axis}{lane} * {axis}_step + {axis}_start"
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


def _taps(axis: str, recipe: Recipe) -> tuple[list[str], list[str]]:
    """The names of an axis's taps, and the lines that give each one's `_within` and `_weight`."""
    if recipe.kind == NEAREST:
        return [axis], [f"$T {axis}_within = {axis}_pixel;"]
    weights = _weights(recipe.kind, f"{axis}_part")
    taps = [f"{axis}{number}" for number in range(len(weights))]
    lines = [f"$R {axis}_part = convert_$R({axis}_rest) * {axis}_scale;"]
    for tap, (distance, weight) in zip(taps, weights.items(), strict=True):
        within = tap if _stays_inside(recipe) else f"clamp({tap}, ($T)0, ($T){axis}_last)"
        # Exactly on a pixel, every tap reads that one: a NaN beside it must not get in.
        lines.append(f"$T {tap} = {axis}_pixel + {distance} * min({axis}_rest, ($T)1);")
        lines.append(f"$T {tap}_within = {within}; $R {tap}_weight = {weight};")
    return taps, lines


def _weigh(taps: list[str], values: list[str]) -> str:
    total = f"{taps[0]}_weight * {values[0]}" if len(values) > 1 else values[0]
    for tap, value in zip(taps[1:], values[1:], strict=True):
        total = f"fma({tap}_weight, {value}, {total})"
    return total


def _sum_taps(recipe: Recipe) -> list[str]:
    taps, lines = zip(*(_taps(axis, recipe) for axis in AXES[: recipe.axes]), strict=True)
    order = -1 if recipe.span else 1  # rows are blended first, as in a sweep, so that both round alike

    def blend(chosen: list[str]) -> str:
        if len(chosen) == len(taps):
            return _fetch(recipe, chosen[::order])
        own = taps[::order][len(chosen)]
        return _weigh(own, [blend([*chosen, tap]) for tap in own])

    return [*chain(*lines), *(_sweep(recipe) if recipe.span else ()), f"return {blend([])};"]


def _sweep(recipe: Recipe) -> list[str]:
    """A CPU's short cut for lanes that lie in one row, whose position and weights are then scalars."""
    last = AXES[recipe.axes - 1]
    down, lines = _taps("u", recipe) if recipe.axes == 2 or not recipe.along_rows else ([], [])
    across, _ = _taps(last, recipe) if recipe.axes == 2 or recipe.along_rows else ([], [])
    shared = ["u"] * bool(down) + ["base"] * recipe.along_rows
    row, column = ("base.s0", "channel") if recipe.along_rows else ("0", "base")
    rows = [f"{row} + {tap}_within * u_stride" for tap in down] or [row]
    columns = [f"{column} + {tap}_within * {last}_stride" for tap in across] or [column]
    weights = [f"{tap}_weight" for tap in down] if len(down) > 1 else ["1"]
    inside = [f"{tap} == {tap}_within" for tap in down] + [f"all({tap} == {tap}_within)" for tap in across]
    call = f"$sweep(pixels, end, {len(rows)}, rows, weights, {len(columns)}, columns, picked)"
    return [
        IF_SIXTEEN_LANES,
        f"if ({' && '.join(f'all({index} == {index}.s0)' for index in shared)}) {{",
        _for_one_row(recipe, lines) if down else "",
        f"$E rows[] = {{{', '.join(rows)}}}; $real weights[] = {{{', '.join(weights)}}};",
        f"$T columns[] = {{{', '.join(columns)}}}; $R picked[4];",
        f"if ({' && '.join([*inside * recipe.constant, call])})",
        f"    return {_weigh(across, [f'picked[{n}]' for n in range(len(columns))])};",
        "}",
        "#endif",
    ]


def _sum_wide(recipe: Recipe) -> list[str]:
    lines = _wide_loop(recipe, _fetch(recipe, ["tap"]))
    if not recipe.span or recipe.along_rows:
        return lines
    # On a CPU the lanes mostly are neighbours in one row, so that a tap is one load and one scalar weight.
    value = "$widen($decode(vload16(0, pixels + base.s0 + tap_within * u_stride)))"
    value = f"tap == tap_within ? {value} : ($vector)outside" if recipe.constant else value
    return [
        IF_SIXTEEN_LANES,
        "if (all((u == u.s0) & (base == base.s0 + ($T)($lanes)))) {",
        _for_one_row(recipe, _wide_loop(recipe, value)),
        "}",
        "#endif",
        *lines,
    ]


def _for_one_row(recipe: Recipe, lines: list[str]) -> str:
    """The lines in scalars, for the row of the first lane."""
    text = "\n".join([*_locate("u", recipe, ".s0"), *lines])
    return Template(text).safe_substitute(T="$E", R="$real", U="uint", N="")


def _wide_loop(recipe: Recipe, value: str) -> list[str]:
    """Pixels beyond the edge are left out and the others weigh more, unless the border is a constant."""
    weight = "clamp(u_support - distance, ($R)0, ($R)u_plateau)"
    if recipe.kind == WIDE_CUBIC:
        near, far = _cubic_near("distance", SMOOTH), _cubic_far("distance", SMOOTH)
        weight = f"distance < 1 ? {near} : distance < 2 ? {far} : 0"
    return [
        "$vector sum = 0; $R total = 0;",
        "for ($E k = 1 - u_radius; k <= u_radius; k++) {",
        "    $T tap = u_pixel + k, tap_within = clamp(tap, ($T)0, ($T)u_last);",
        "    $R distance = fabs(convert_$R(k * u_unit - u_rest)) * u_scale;",
        f"    $R weight = {weight};",
        "" if recipe.constant else "    weight = convert_$mask$N(tap == tap_within) ? weight : 0;",
        f"    $vector value = {value};",
        "    sum = weight != 0 ? fma(($vector)weight, value, sum) : sum;",
        "    total += weight;",
        "}",
        "return sum / total;",
    ]
