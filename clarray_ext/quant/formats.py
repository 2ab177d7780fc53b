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
    parts: tuple[tuple[str, int, int], ...] = ()
    scale: str = "half_at(d)"
    offset: str | None = None
    zero_point: int = 0
    group: int = 32  # elements that share a scale and an offset: 16 or 32
    levels: Levels | None = None
    dtype: DType = UINT8  # of one code
    # For a format of 32 codes and a scale `d`: `d` from the block's value of greatest magnitude, `peak`,
    # and the code of `t`, which is a value divided by `d`.
    encoder: tuple[str, str] | None = None
    # In place of `parts`: statements that return the codes of four elements from `j` on, as a uint's bytes.
    word: str | None = None
    signs: str = "0"  # a bit for each of eight codes from `j` on that is to be negated, and so is never 0
    has_codebook: bool = False  # `word` also sees the format's `codebook`, like a field

    @cached_property
    def nbytes(self) -> int:
        return sum(self.fields.values())

    @cached_property
    def bits(self) -> int:
        return 4 if self.levels else sum(bits for _, bits, _ in self.parts) or 8

    @cached_property
    def operands(self) -> tuple[str, ...]:
        """The pointers that the C expressions see."""
        return (*self.fields, *["codebook"] * self.has_codebook)

    @cached_property
    def functions(self) -> tuple[str, ...]:
        """The vector-generic C that `code` calls, besides fields.cl."""
        if not self.word:
            return ()
        head = "".join(f"global const uchar *{name}, " for name in self.operands) + "uint j"

        def at(function: str, size: int, step: int) -> str:
            """A run that ends before `step` repeats its start, so as not to read beyond its block."""
            place = f"(j & -{size}) + ($N + 0 > {step} ? {step} : 0)"
            return f"{self.name}_{function}({', '.join(self.operands)}, {place})"

        words = ", ".join(at("word", 4, step) for step in (0, 4, 8, 12))
        return (
            f"INLINE uint {self.name}_word({head}) {{ {self.word} }}",
            f"INLINE uint {self.name}_signs({head}) {{ return {self.signs}; }}",
            f"""INLINE codes$N {self.name}_codes$N({head}) {{
                uint negative = {at("signs", 8, 0)} | {at("signs", 8, 8)} << 8;
                return negated$N(from_words$N((uint4)({words}), j), negative >> j % 8);
            }}""",
        )

    @cached_property
    def code(self) -> str:
        """C for the bits of the codes from `j` on, as a codes$N: see fields.cl."""
        if self.word:
            return f"{self.name}_codes$N({', '.join(self.operands)}, j)"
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

_IQ4_LEVELS = table("iq4", (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113))
_FP4_LEVELS = table("fp4", (0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12))  # doubled


def _nibble(field: str, number: str) -> str:
    return f"({field}[{number} / 2] >> {number} % 2 * 4 & 15)"


def _half_point(index: str) -> str:
    """Four of the eight coordinates of a point in the codebook."""
    return f"uint_at(codebook, ({index}) * 2 + j / 4 % 2)"


def _seven_signs(bits: str) -> str:
    """Of eight elements, an even number are negative, so the last one's sign is not stored."""
    return f"({bits} & 127) | (popcount({bits} & 127) & 1) << 7"


def _lattice(
    name: str, fields: dict[str, int], point: str, signs: str, scale: str, group: int = 32
) -> Format:
    """An i-quant whose codebook holds magnitudes. A code is such a magnitude with its sign."""
    word = f"return {point};"
    return Format(
        name, 256, fields, scale=scale, group=group, dtype=INT8, word=word, signs=signs, has_codebook=True
    )


def _shifted_ternary(
    name: str, fields: dict[str, int], index: str, down: str, scale: str, group: int
) -> Format:
    """An i-quant whose points are -1, 0 or 1, moved up or `down` by an eighth. Codes count in eighths."""
    word = f"return {_half_point(index)} * 8 + (~({down}) & 1) * 0x02020202u;"
    return Format(
        name, 256, fields, scale=f"{scale} * 0.125f", zero_point=9, group=group, word=word, has_codebook=True
    )


_STORED_SIGNS = "byte_at(signs, j / 8)"
_IQ2_SCALE = f"half_at(d) * (0.5f + {_nibble('scales', 'j / 16')}) * 0.25f"

# iq1_m's float16 scale is spread over the top four bits of four shorts.
_IQ1_M_HALF = " | ".join(f"ushort_at(scales, {k}) >> 12 << {4 * k}" for k in range(4))

# A byte is a fraction of 256 whose first five digits in base 3 are codes. Two bytes are worked on at a time.
_BASE_3 = """
    uint digit = j < 160 ? j / 32 : j < 240 ? (j - 160) / 16 : (j - 240) / 4;
    uint bytes = uint_at(j < 240 ? qs : qh, j < 160 ? j % 32 / 4 : j < 240 ? 8 + j % 16 / 4 : 0);
    uint power = 0x511B090301UL >> 8 * digit & 255;
    uint even = (bytes & 0x00FF00FF) * power & 0x00FF00FF;
    uint odd = (bytes >> 8 & 0x00FF00FF) * power & 0x00FF00FF;
    return (even * 3 >> 8 & 0x00030003) | (odd * 3 & 0x03000300);
"""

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
        Format("iq4_nl", 32, {"d": 2, "qs": 16}, (_NIBBLES,), levels=_IQ4_LEVELS),
        Format(
            "iq4_xs",
            256,
            {"d": 2, "high": 2, "low": 4, "qs": 128},
            (_NIBBLES,),
            scale=f"half_at(d) * (as_int({_nibble('low', 'j / 32')}"
            " | (ushort_at(high, 0) >> j / 32 * 2 & 3) << 4) - 32)",
            levels=_IQ4_LEVELS,
        ),
        # The levels are doubled and the scale 2^(e - 127) is halved, so that the largest scale is finite.
        Format(
            "mxfp4",
            32,
            {"e": 1, "qs": 16},
            (_NIBBLES,),
            scale="as_float(*e < 2 ? 0x200000u << *e : (*e - 1u) << 23)",
            levels=_FP4_LEVELS,
        ),
        # The scales are unsigned 8-bit floats, halved. The code of NaN counts as 0.
        Format(
            "nvfp4",
            64,
            {"e": 4, "qs": 32},
            scale="(e[j / 16] != 127) * half_of(e[j / 16] % 128 << 7) * 128",
            group=16,
            levels=_FP4_LEVELS,
            word="return uint_at(qs, j / 16 * 2 + j / 4 % 2) >> j / 8 % 2 * 4 & 0x0F0F0F0F;",
        ),
        Format("tq1_0", 256, {"qs": 48, "qh": 4, "d": 2}, zero_point=1, word=_BASE_3),
        Format("tq2_0", 256, {"qs": 64, "d": 2}, (("qs", 2, 32),), zero_point=1),
        _lattice(
            "iq2_xxs",
            {"d": 2, "qs": 64},
            _half_point("uint_at(qs, j / 32 * 2) >> j / 8 % 4 * 8 & 255"),
            _seven_signs("uint_at(qs, j / 32 * 2 + 1) >> j / 8 % 4 * 7"),
            "half_at(d) * (0.5f + (uint_at(qs, j / 32 * 2 + 1) >> 28)) * 0.25f",
        ),
        _lattice(
            "iq2_xs",
            {"d": 2, "qs": 64, "scales": 8},
            _half_point("ushort_at(qs, j / 8) & 511"),
            _seven_signs("ushort_at(qs, j / 8) >> 9"),
            _IQ2_SCALE,
            group=16,
        ),
        _lattice(
            "iq2_s",
            {"d": 2, "qs": 32, "signs": 32, "qh": 8, "scales": 8},
            _half_point("byte_at(qs, j / 8) | (qh[j / 32] >> j / 8 % 4 * 2 & 3) << 8"),
            _STORED_SIGNS,
            _IQ2_SCALE,
            group=16,
        ),
        _lattice(
            "iq3_xxs",
            {"d": 2, "qs": 64, "scales": 32},
            "uint_at(codebook, byte_at(qs, j / 4))",
            _seven_signs("uint_at(scales, j / 32) >> j / 8 % 4 * 7"),
            "half_at(d) * (0.5f + (uint_at(scales, j / 32) >> 28)) * 0.5f",
        ),
        _lattice(
            "iq3_s",
            {"d": 2, "qs": 64, "qh": 8, "signs": 32, "scales": 4},
            "uint_at(codebook, byte_at(qs, j / 4) | (qh[j / 32] >> j / 4 % 8 & 1) << 8)",
            _STORED_SIGNS,
            f"half_at(d) * (1 + 2 * {_nibble('scales', 'j / 32')})",
        ),
        _shifted_ternary(
            "iq1_s",
            {"d": 2, "qs": 32, "qh": 16},
            "byte_at(qs, j / 8) | (ushort_at(qh, j / 32) >> j / 8 % 4 * 3 & 7) << 8",
            "ushort_at(qh, j / 32) >> 15",
            "half_at(d) * (2 * (ushort_at(qh, j / 32) >> 12 & 7) + 1)",
            group=32,
        ),
        _shifted_ternary(
            "iq1_m",
            {"qs": 32, "qh": 16, "scales": 8},
            f"byte_at(qs, j / 8) | ({_nibble('qh', 'j / 8')} & 7) << 8",
            f"{_nibble('qh', 'j / 8')} >> 3",
            f"half_of({_IQ1_M_HALF}) * (2 * (ushort_at(scales, j / 64) >> j / 16 % 4 * 3 & 7) + 1)",
            group=16,
        ),
    )
}

# How 4-bit schemes and other codes lie in memory, by their bits. Scales are kept apart.
BARE_CODES = {
    4: Format("nibbles", 32, {"qs": 16}, (_NIBBLES,), scale="1"),
    8: Format("bytes", 32, {"qs": 32}, (("qs", 8, 32),), scale="1"),
}
