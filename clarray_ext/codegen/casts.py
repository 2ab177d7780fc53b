"""Conversions between dtypes, as operations."""

from functools import cache

from ..base.dtypes import (
    BOOL,
    FLOAT64,
    UINT16,
    DType,
    c_type,
    from_memory,
    int_range,
    is_inexact,
    is_narrow,
    real_dtype,
)
from .op import FREE, Op


@cache
def from_bits_op(narrow: DType) -> Op:
    return Op("from_bits", (UINT16,), narrow, from_memory(narrow, "x"), FREE, moves=True)


@cache
def to_bits_op(narrow: DType) -> Op:
    return Op("to_bits", (narrow,), UINT16, "$TO_BITS(x)", FREE)


@cache
def copy_op(dtype: DType, name: str = "copy") -> Op:
    return Op(name, (dtype,), dtype, "x", FREE, moves=True)


@cache
def cast_op(source: DType, target: DType) -> Op:
    """NumPy's `astype`."""
    if source == target:
        return copy_op(source)
    part = f"convert_{c_type(real_dtype(target))}$N"
    real = "x.re" if source.kind == "c" else "x"
    if target == BOOL:
        test = "x.re != 0 || x.im != 0" if source.kind == "c" else "x != ($T)0"
        code = f"convert_$R({test}) & ($R)1"
    elif target.kind == "c":
        code = f"$R r = {{{part}({real}), {part + '(x.im)' if source.kind == 'c' else '0'}}}; return r;"
    elif is_narrow(target) and real_dtype(source) == FLOAT64:
        code = _NARROW_ONCE.replace("VALUE", real)
    elif is_inexact(source) and target.kind in "iu" and (target.itemsize < 4 or target.kind == "u"):
        code = _wrapping_cast(real, target)
    else:
        code = f"{part}({real})"
    return Op("astype", (source,), target, code, FREE)


# Rounding double to float to a narrow float would round twice. Rounding to odd first makes it harmless.
_NARROW_ONCE = """
    float$N near = convert_float$N(VALUE);
    double$N back = convert_double$N(near);
    int$N bits = as_int$N(near) - (convert_int$N(fabs(back) > fabs(VALUE)) & 1);
    return as_float$N(bits | (convert_int$N(back != VALUE) & 1));
"""


def _wrapping_cast(value: str, target: DType) -> str:
    """Floats just outside a type's range wrap around, as they do in NumPy on common hardware."""
    if target.itemsize < 8:
        return f"convert_$R(convert_{'int' if target.itemsize < 4 else 'long'}$N({value}))"
    return f"convert_long$N({value} < 0) != 0 ? as_$R(convert_long$N({value})) : convert_$R({value})"


@cache
def saturating_cast_op(source: DType, target: DType) -> Op:
    """Clamp to an integer dtype's range. Floats round half to even, and NaN gives 0."""
    if target.kind not in "iu" or source in (BOOL, target):
        return cast_op(source, target)
    if source.kind == "c":
        raise TypeError(f"cannot saturate {source} to {target}: take the real part first")
    low, high = int_range(target)
    if source.kind in "iu":
        code = "convert_${R}_sat(x)"
    elif target.itemsize < 4:
        # Faster than convert_sat_rte on CPUs. Adding 1.5 * 2^mantissa rounds to an integer.
        magic = "0x1.8p52" if source == FLOAT64 else "0x1.8p23f"
        code = "x = x == x ? x : 0;" * (low < 0) + (
            f"x = x > {low} ? x : {low}; x = x < {high} ? x : {high};return convert_$R(as_$S(x + {magic}));"
        )
    else:
        # Drivers disagree about NaN and about the first value past the range.
        mask = f"convert_{'int' if target.itemsize == 4 else 'long'}$N"
        code = (
            f"$T edge = ($T){float(high + 1).hex()}$K; x = x == x ? rint(x) : 0;"
            f"$R inside = convert_$R(x < edge ? fmax(x, ($T){float(low).hex()}$K) : 0);"
            f"return {mask}(x < edge) != 0 ? inside : ($R){high}UL;"
        )
    return Op("saturate", (source,), target, code, 3)
