"""GGUF's block formats: `value = (level(code) - zero_point) * scale + offset`.

A format is one row of FORMATS. Decoding, `.codes`, `.scale`, the matrix product and the files all follow
from it.
"""

from dataclasses import dataclass
from functools import cached_property

from ..base.dtypes import INT8, UINT8, DType
from .schemes import TO_INTEGER, Levels, table


@dataclass(frozen=True, eq=False)
class Format:
    """The C expressions see each field as a `global const uchar *`, and `j`, a place in the block."""

    name: str
    size: int  # elements in a block
    fields: dict[str, int]  # and their bytes, in the order of the file
    # Where a code's bits lie, lowest first, as (field, bits, span): `span` consecutive elements take the
    # low bits of as many bytes, the next `span` the bits above, and so on until those bytes are full.
    parts: tuple[tuple[str, int, int], ...]
    scale: str = "half_at(d)"
    offset: str | None = None
    zero_point: int = 0
    group: int = 32  # elements that share a scale and an offset: 16 or 32
    levels: Levels | None = None
    dtype: DType = UINT8  # of one code
    # For a format of 32 codes and a scale `d`: `d` from the block's value of greatest magnitude, `peak`,
    # and the code of `t`, which is a value divided by `d`.
    encoder: tuple[str, str] | None = None

    @cached_property
    def nbytes(self) -> int:
        return sum(self.fields.values())

    @cached_property
    def bits(self) -> int:
        return sum(bits for _, bits, _ in self.parts)

    @cached_property
    def code(self) -> str:
        """C for the bits of the codes from `j` on, as a uint$N."""
        terms, shift = [], 0
        for field, bits, span in self.parts:
            terms.append(f"bit_field$N({field}, j, {bits}, {span}) << {shift}")
            shift += bits
        return f"({' | '.join(terms)})"


_NIBBLES = ("qs", 4, 16)
_FIFTH_BIT = ("qh", 1, 1)


def _six_bits(field: str, first: int, nibble: int) -> str:
    """One of the eight scales, or of the eight offsets, that q4_k and q5_k pack into twelve bytes."""
    own, shared = f"scales[{first} + j / 32 % 4]", "scales[8 + j / 32 % 4]"
    late = f"({shared} >> {nibble} & 15) | {own} >> 6 << 4"
    return f"half_at({field}) * select({late}, {own} & 63, j < 128)"  # `?:` would branch around the loads


_K_SCALE, _K_OFFSET = _six_bits("d", 0, 0), f"-({_six_bits('dmin', 4, 4)})"

FORMATS = {
    row.name: row
    for row in (
        Format(
            "q4_0",
            32,
            {"d": 2, "qs": 16},
            (_NIBBLES,),
            zero_point=8,
            encoder=("peak * -0.125f", "convert_int$N(t + 8.5f)"),
        ),
        Format("q4_1", 32, {"d": 2, "m": 2, "qs": 16}, (_NIBBLES,), offset="half_at(m)"),
        Format("q5_0", 32, {"d": 2, "qh": 4, "qs": 16}, (_NIBBLES, _FIFTH_BIT), zero_point=16),
        Format("q5_1", 32, {"d": 2, "m": 2, "qh": 4, "qs": 16}, (_NIBBLES, _FIFTH_BIT), offset="half_at(m)"),
        Format(
            "q8_0",
            32,
            {"d": 2, "qs": 32},
            (("qs", 8, 32),),
            dtype=INT8,
            encoder=("DIVIDE(fabs(peak), 127.0f)", TO_INTEGER["away"]),
        ),
        Format(
            "q2_k",
            256,
            {"scales": 16, "qs": 64, "d": 2, "dmin": 2},
            (("qs", 2, 32),),
            scale="half_at(d) * (scales[j / 16] & 15)",
            offset="-(half_at(dmin) * (scales[j / 16] >> 4))",
            group=16,
        ),
        Format(
            "q3_k",
            256,
            {"qh": 32, "qs": 64, "scales": 12, "d": 2},
            (("qs", 2, 32), ("qh", 1, 32)),
            scale="half_at(d) * (((scales[j / 16 % 8] >> j / 128 * 4 & 15)"
            " | (scales[8 + j / 16 % 4] >> j / 64 * 2 & 3) << 4) - 32)",
            zero_point=4,
            group=16,
        ),
        Format(
            "q4_k", 256, {"d": 2, "dmin": 2, "scales": 12, "qs": 128}, (("qs", 4, 32),), _K_SCALE, _K_OFFSET
        ),
        Format(
            "q5_k",
            256,
            {"d": 2, "dmin": 2, "scales": 12, "qh": 32, "qs": 128},
            (("qs", 4, 32), ("qh", 1, 32)),
            _K_SCALE,
            _K_OFFSET,
        ),
        Format(
            "q6_k",
            256,
            {"qs": 128, "qh": 64, "scales": 16, "d": 2},
            (("qs", 4, 64), ("qh", 2, 32)),
            scale="half_at(d) * as_char(scales[j / 16])",
            zero_point=32,
            group=16,
        ),
        Format(
            "iq4_nl",
            32,
            {"d": 2, "qs": 16},
            (_NIBBLES,),
            levels=table(
                "iq4_nl", (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
            ),
        ),
        # The levels are doubled and the scale 2^(e - 127) is halved, so that the largest scale is finite.
        Format(
            "mxfp4",
            32,
            {"e": 1, "qs": 16},
            (_NIBBLES,),
            scale="as_float(*e < 2 ? 0x200000u << *e : (*e - 1u) << 23)",
            levels=table("mxfp4", (0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)),
        ),
    )
}

# How 4-bit schemes and other codes lie in memory, by their bits. Scales are kept apart.
BARE_CODES = {
    4: Format("nibbles", 32, {"qs": 16}, (_NIBBLES,), scale="1"),
    8: Format("bytes", 32, {"qs": 32}, (("qs", 8, 32),), scale="1"),
}
