"""Resampling as one operation over indices and a pointer, so that whatever follows fuses with it."""

from functools import cache, lru_cache
from string import Template
from typing import NamedTuple

import numpy as np

from ..dtypes import FLOAT16, INT32, INT64, UINT32, DType, c_type, register_dtype
from ..graph.node import Node
from ..graph.op import Op, Parameter, Pointer, Uniform, read_source
from ..graph.record import apply, index, view
from ..graph.source import memory_type
from ..layout import Layout, Shape, dense
from .sampling import AREA, CUBIC, LINEAR, NEAREST, WIDE_CUBIC, Sampler

TAP_COST = 48  # so high that a GPU takes few lanes, and that no kernel evaluates a resize twice
SHARP, SMOOTH = -0.75, -0.5  # the parameter of Keys' cubic: OpenCV's, and Pillow's for antialiasing


class _Recipe(NamedTuple):
    """All that the operation's source depends on."""

    source: DType
    result: DType
    indices: DType
    kinds: tuple[str, ...]  # of the sampled axes, which the code calls u and v
    wide: bool
    constant: bool
    channels: int  # if not 1, the last sampled axis comes merged with this many channels after it


class _Plan(NamedTuple):
    op: Op
    result: Layout
    layout: Layout  # the same memory, as the operation indexes it
    strides: tuple[Shape, ...]  # of the index operands
    uniforms: tuple[float, ...]


def resample(node: Node, samplers: tuple[Sampler, ...], result: DType, constant: float | None) -> Node:
    """The result is pending, and in C order. A wide sampler comes alone."""
    plan = _plan(node.layout, samplers, result, constant is not None)
    indices = (index(node.context, plan.layout.shape, strides) for strides in plan.strides)
    merged = apply(plan.op, node, *indices, *plan.uniforms, constant or 0, layout=plan.layout)
    return view(merged, plan.result)


@lru_cache(256)
def _plan(source: Layout, samplers: tuple[Sampler, ...], result: DType, constant: bool) -> _Plan:
    shape, strides = list(source.shape), list(source.strides)
    for sampler in samplers:
        shape[sampler.axis], strides[sampler.axis] = sampler.outputs, 0
    whole, channels = dense(result, tuple(shape)), 1
    if samplers[-1].axis == len(shape) - 2 and 1 < shape[-1] <= 4:  # rows this short would waste the lanes
        channels = shape.pop()
        shape[-1] *= channels
        strides.pop()
    largest = max(source.high - source.low, *shape, *(sampler.largest_term for sampler in samplers))
    width = INT32 if largest < 2**31 - 64 else INT64
    uniforms: list[float] = []
    for sampler in samplers:
        axis, step, unit = sampler.axis, sampler.step, sampler.unit
        uniforms += (step, sampler.start, unit, source.shape[axis] - 1, source.strides[axis])
        uniforms += sampler.reciprocal()
        if sampler.is_wide:
            # A power of two keeps the weights exact, and small enough for large pixels not to overflow.
            scale = (
                1 / max(step, unit)
                if sampler.kind == WIDE_CUBIC
                else 0.5 ** int(sampler.support).bit_length()
            )
            plateau = min(step, unit) if sampler.kind == AREA else sampler.support
            uniforms += (scale, sampler.radius, sampler.support * scale, plateau * scale)
        elif sampler.kind != NEAREST:
            uniforms.append(1 / unit)
    kinds = tuple(sampler.kind for sampler in samplers)
    counters = (tuple(int(axis == sampler.axis) for axis in range(len(shape))) for sampler in samplers)
    return _Plan(
        _op(_Recipe(source.dtype, result, width, kinds, samplers[0].is_wide, constant, channels)),
        whole,
        dense(result, tuple(shape)),
        (tuple(strides), *counters),
        (*uniforms, source.strides[-1], source.high + 1),
    )


@cache
def _op(recipe: _Recipe) -> Op:
    integer, real, axes = Uniform(recipe.indices), Uniform(recipe.result), "uv"[: len(recipe.kinds)]
    parameters: dict[str, Parameter] = {"pixels": Pointer(recipe.source), "base": recipe.indices}
    parameters |= dict.fromkeys(axes, recipe.indices)
    lines = []
    if recipe.channels > 1:
        merged, channels = axes[-1], recipe.channels
        lines += [
            f"$T column = as_$T(as_$U({merged}) / {channels});",
            f"base += ({merged} - column * {channels}) * channel_stride; {merged} = column;",
        ]
    for axis, kind in zip(axes, recipe.kinds, strict=True):
        own = dict.fromkeys(("step", "start", "unit", "last", "stride"), integer)
        own |= dict.fromkeys(("multiplier", "shift"), Uniform(UINT32))
        own |= {} if kind == NEAREST else {"scale": real}
        own |= {"radius": integer, "support": real, "plateau": real} if recipe.wide else {}
        parameters |= {f"{axis}_{name}": parameter for name, parameter in own.items()}
        lines += _locate(axis, recipe.indices)
    parameters |= {"channel_stride": integer, "end": integer, "outside": real}
    lines += _sum_wide(recipe) if recipe.wide else _sum_taps(recipe)
    code, helper = (
        Template(text).safe_substitute(_spellings(recipe))
        for text in ("\n".join(lines), read_source(__file__, "gather.cl"))
    )
    moves = recipe.kinds[0] == NEAREST
    cost, names = TAP_COST * (1 if moves else 4), tuple(parameters)
    return Op("resize", tuple(parameters.values()), recipe.result, code, cost, (helper,), names, moves=moves)


def _spellings(recipe: _Recipe) -> dict[str, str]:
    """Placeholders besides an Op's own, which describe the indices."""
    real, half = c_type(recipe.result), recipe.source == FLOAT16
    return {
        "gather": f"gather_{recipe.source}_{real}_{recipe.indices}x$N",
        "pixel": memory_type(recipe.source),
        "real": real,
        "mask": c_type(np.dtype(f"i{register_dtype(recipe.result).itemsize}")),
        "read": "vload_half(place, pixels)" if half else "pixels[place]",
        "load": "vload_half16" if half else "vload16",
        "widen": "" if c_type(recipe.source) == real else f"convert_{real}16",
    }


def _locate(axis: str, width: DType) -> list[str]:
    """Splits the position of output `axis` into `<axis>_pixel` and `<axis>_rest`, which is in units."""
    rest = f"{axis}_rest"
    multiplied = f"as_$T(mul_hi(as_$U({rest}), ($U){axis}_multiplier) >> {axis}_shift)"
    return [
        f"$T {rest} = {axis} * {axis}_step + {axis}_start;",
        f"$T {axis}_pixel = {multiplied if width == INT32 else f'{rest} / {axis}_unit'};",
        f"{rest} -= {axis}_pixel * {axis}_unit; {axis}_pixel -= 1;",
    ]


def _cubic_near(distance: str, a: float) -> str:
    return f"(($real){a + 2}f * {distance} - ($real){a + 3}f) * {distance} * {distance} + 1"


def _cubic_far(distance: str, a: float) -> str:
    return f"($real){a}f * ({distance} - 1) * ({distance} - 2) * ({distance} - 2)"


def _weights(kind: str, part: str) -> dict[int, str]:
    """By distance from the pixel at or before the position."""
    if kind == LINEAR:
        return {0: f"1 - {part}", 1: part}
    if kind == CUBIC:
        return {
            -1: _cubic_far(f"(1 + {part})", SHARP),
            0: _cubic_near(part, SHARP),
            1: _cubic_near(f"(1 - {part})", SHARP),
            2: _cubic_far(f"(2 - {part})", SHARP),
        }
    return {0: ""}


def _sum_taps(recipe: _Recipe) -> list[str]:
    lines, taps = [], []
    for axis, kind in zip("uv", recipe.kinds, strict=False):
        weights = _weights(kind, f"{axis}_part")
        taps.append([f"{axis}{number}" for number in range(len(weights))])
        if kind != NEAREST:
            lines.append(f"$R {axis}_part = convert_$R({axis}_rest) * {axis}_scale;")
        for tap, (distance, weight) in zip(taps[-1], weights.items(), strict=True):
            # Exactly on a pixel, every tap reads that one: a NaN beside it must not get in.
            lines += [
                f"$T {tap} = {axis}_pixel + {distance} * min({axis}_rest, ($T)1);",
                f"$T {tap}_within = clamp({tap}, ($T)0, ($T){axis}_last);",
                *([f"$R {tap}_weight = {weight};"] if weight else []),
            ]

    def blend(chosen: list[str]) -> str:
        if len(chosen) < len(taps):
            if recipe.kinds[0] == NEAREST:
                return blend([*chosen, *taps[len(chosen)]])
            return (
                "(" + " + ".join(f"{tap}_weight * {blend([*chosen, tap])}" for tap in taps[len(chosen)]) + ")"
            )
        offset = "".join(f" + {tap}_within * {tap[0]}_stride" for tap in chosen)
        value = f"$gather(pixels, base{offset}, end)"
        inside = " & ".join(f"({tap} == {tap}_within)" for tap in chosen)
        return f"(convert_$mask$N({inside}) ? {value} : ($R)outside)" if recipe.constant else value

    return [*lines, f"return {blend([])};"]


def _sum_wide(recipe: _Recipe) -> list[str]:
    """Pixels beyond the edge are left out and the others weigh more, unless the border is a constant."""
    weight = "clamp(u_support - distance, ($R)0, ($R)u_plateau)"
    if recipe.kinds[0] == WIDE_CUBIC:
        near, far = _cubic_near("distance", SMOOTH), _cubic_far("distance", SMOOTH)
        weight = f"distance < 1 ? {near} : distance < 2 ? {far} : 0"
    beyond = "value = inside ? value : outside;" if recipe.constant else "weight = inside ? weight : 0;"
    return [
        "$R sum = 0, total = 0;",
        "for ($E k = 1 - u_radius; k <= u_radius; k++) {",
        "    $T tap = u_pixel + k, within = clamp(tap, ($T)0, ($T)u_last);",
        "    $mask$N inside = convert_$mask$N(tap == within);",
        "    $R distance = fabs(convert_$R(k * u_unit - u_rest)) * u_scale;",
        f"    $R weight = {weight};",
        "    $R value = $gather(pixels, base + within * u_stride, end);",
        f"    {beyond}",
        "    sum += weight != 0 ? weight * value : 0;",
        "    total += weight;",
        "}",
        "return sum / total;",
    ]
