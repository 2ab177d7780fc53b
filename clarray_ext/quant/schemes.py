"""The schemes that give each element a code: `value = (level(code) - zero_point) * scale`.

A scheme is one row of SCHEMES. An integer code is its own level.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from ..base.dtypes import FLOAT32, INT8, INT16, INT32, UINT8, UINT16, DType
from ..codegen.op import DIVISION, Op

ROUNDINGS = ("even", "away")


@dataclass(frozen=True, eq=False)
class Levels:
    """What codes stand for, where they are not plain integers. The C is vector-generic, like an Op's."""

    name: str
    largest: float
    decode: str  # statements from `uint$N code` to a float$N
    encoders: tuple[str, ...] = ()  # for each of ROUNDINGS, from `float$N x` to the code, a $R

    @property
    def function(self) -> str:
        return f"INLINE float$N {self.name}_level$N(uint$N code) {{ {self.decode} }}"


def table(name: str, values: tuple[float, ...]) -> Levels:
    """Sixteen levels. They can be encoded if they ascend, and small integers decode faster."""
    levels = [float(np.float32(value)) for value in values]
    as_bytes = all(type(value) is int and -128 <= value < 128 for value in values)
    words = np.array(values, np.int8).view("<u4") if as_bytes else ()

    def pick(first: int, count: int) -> str:
        """A tree of selections, since a GPU serialises diverging reads of constant memory."""
        if count == 4 and as_bytes:
            return f"(uint$N){words[first // 4]}u"
        if count == 1:
            return f"(float$N){levels[first].hex()}f"
        half = count // 2
        return f"((code & {half}) != 0 ? {pick(first + half, half)} : {pick(first, half)})"

    encoders = tuple(_nearest_level(levels, rule) for rule in ROUNDINGS) if sorted(levels) == levels else ()
    level = pick(0, len(levels))
    if as_bytes:
        level = f"convert_float$N(as_int$N({level} << (~code & 3) * 8) >> 24)"
    return Levels(name, max(levels), f"return {level};", encoders)


def _nearest_level(levels: list[float], rounding: str) -> str:
    steps = []
    for code, (below, above) in enumerate(pairwise(levels), 1):
        middle = (below + above) / 2
        edge = float(np.float32(middle))
        tie_goes_up = middle > 0 if rounding == "away" else code % 2 == 0
        test = ">=" if edge > middle or (edge == middle and tie_goes_up) else ">"
        steps.append(f"code = x {test} {edge.hex()}f ? {code}.0f : code;")
    return f"x = x == x ? x : 0; float$N code = 0; {' '.join(steps)} return convert_$R(convert_int$N(code));"


def _float8(name: str, fraction_bits: int, bias: int, largest: float, infinity: int | None = None) -> Levels:
    dropped, rebias = 23 - fraction_bits, (127 - bias) << 23
    least_normal, steps = 2.0 ** (1 - bias), 2.0 ** (bias - 1 + fraction_bits)  # subnormal steps in 1
    beyond = "NAN" if infinity is None else f"(size == {infinity} ? (float$N)INFINITY : (float$N)NAN)"
    decode = f"""
        uint$N size = code & 127;
        float$N x = as_float$N((size << {dropped}) + {rebias});
        x = size < {1 << fraction_bits} ? 2 * x - {least_normal.hex()}f : x;
        x = size >= {infinity or 127} ? {beyond} : x;
        return as_float$N(as_uint$N(x) | (code & 128) << 24);
    """
    ties = {"even": f"({(1 << dropped - 1) - 1} + (bits >> {dropped} & 1))", "away": str(1 << dropped - 1)}
    encoders = tuple(
        f"""
        float$N size = fmin(fabs(x), {float(largest).hex()}f), t = size * {steps.hex()}f;
        int$N bits = as_int$N(size) - {rebias};
        int$N code = size < {least_normal.hex()}f ? {TO_INTEGER[rule]} : (bits + {ties[rule]}) >> {dropped};
        return convert_$R(x == x ? code | (as_int$N(x) >> 24 & 128) : 127);
        """
        for rule in ROUNDINGS
    )
    return Levels(name, largest, decode, encoders)


# From a `float$N t` below 2^22. The sum with 1.5 * 2^23 has the nearest integer in its low bits, which
# spares a GPU its slow conversion unit. The float just below a half keeps 0.49999997 from rounding up.
TO_INTEGER = {
    "even": "(as_int$N(t + 0x1.8p23f) - 0x4B400000)",
    "away": "convert_int$N(t + copysign((float$N)0x1.fffffep-2f, t))",
}


@dataclass(frozen=True, eq=False)
class Scheme:
    name: str
    dtype: DType  # of one code
    bits: int
    has_zero_point: bool = False  # otherwise it must be 0
    centred: bool = True  # calibration leaves the zero point at 0
    levels: Levels | None = None
    block_size: int | None = None  # the default of `quantize`

    @property
    def low(self) -> int:
        return -(1 << self.bits - 1) if self.dtype.kind == "i" else 0

    @property
    def high(self) -> int:
        return self.low + (1 << self.bits) - 1

    @property
    def is_packed(self) -> bool:
        return self.bits == 4


# The quantiles of a normal distribution that QLoRA defines.
_NF4 = (
    *(-1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635),
    *(-0.18477343022823334, -0.09105003625154495, 0.0, 0.07958029955625534, 0.16093020141124725),
    *(0.24611230194568634, 0.33791524171829224, 0.44070982933044434, 0.5626170039176941),
    *(0.7229568362236023, 1.0),
)

# The first scheme of each dtype is the one that bare codes get.
SCHEMES = {
    scheme.name: scheme
    for scheme in (
        Scheme("qasymm8", UINT8, 8, has_zero_point=True, centred=False),
        Scheme("qasymm8_signed", INT8, 8, has_zero_point=True, centred=False),
        Scheme("qsymm8", INT8, 8),
        Scheme("qsymm16", INT16, 16),
        Scheme("qsymm32", INT32, 32),
        Scheme("qasymm16", UINT16, 16, has_zero_point=True, centred=False),
        Scheme("qasymm16_signed", INT16, 16, has_zero_point=True, centred=False),
        Scheme("int4", INT8, 4, has_zero_point=True),
        Scheme("uint4", UINT8, 4, has_zero_point=True, centred=False),
        Scheme("float8_e4m3fn", UINT8, 8, levels=_float8("e4m3fn", 3, 7, 448)),
        Scheme("float8_e5m2", UINT8, 8, levels=_float8("e5m2", 2, 15, 57344, infinity=124)),
        Scheme("nf4", UINT8, 4, levels=table("nf4", _NF4), block_size=64),
    )
}


@cache
def decode_op(scheme: Scheme, result: DType) -> Op:
    """(code, zero point, scale) to a float32 or float64."""
    if scheme.levels:
        level = f"{scheme.levels.name}_level$N(convert_uint$N(x))"
    elif scheme.bits == 32:
        level = "x"
    else:  # the inverse of TO_INTEGER's trick
        level = "as_float$N(convert_int$N(x) + (0x4B400000 - convert_int$N(y))) - 0x1.8p23f"
    helpers = (scheme.levels.function,) if scheme.levels else ()
    parameters = (scheme.dtype, scheme.dtype, result)
    return Op("dequantize", parameters, result, f"convert_$R({level}) * z", 6 if helpers else 2, helpers)


@cache
def encode_op(scheme: Scheme, rounding: str) -> Op:
    """(float32, zero point, scale) to a code."""
    if scheme.levels:
        code = "x = DIVIDE(x, z); " + scheme.levels.encoders[ROUNDINGS.index(rounding)]
    elif scheme.bits == 32:  # beyond the reach of TO_INTEGER
        nearest = "rint" if rounding == "even" else "round"
        code = f"""
            float$N t = {nearest}(DIVIDE(x, z));
            int$N code = convert_int$N(clamp(t == t ? t : 0, -0x1p31f, 0x1.fffffep30f));
            return t >= 0x1p31f ? INT_MAX : code;
        """
    else:
        code = f"""
            int$N zero = convert_int$N(y);
            float$N low = {scheme.low} - convert_float$N(zero), high = low + {2**scheme.bits - 1};
            float$N t = DIVIDE(x, z);
            t = t == t ? t : 0; t = t > low ? t : low; t = t < high ? t : high;
            return convert_$R({TO_INTEGER[rounding]} + zero);
        """
    return Op("quantize", (FLOAT32, scheme.dtype, FLOAT32), scheme.dtype, code, DIVISION + 4)
