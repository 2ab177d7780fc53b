"""The commonest spellings of CUDA's that OpenCL C lacks, so that CuPy's kernels need few changes."""

import re

from ...codegen import vendor
from ...codegen.op import read_source
from .text import Text

_UNARY = """acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi erf erfc exp exp2 exp10 expm1 fabs floor
    lgamma log log10 log1p log2 rint round rsqrt sin sinh sinpi sqrt tan tanh tgamma trunc"""
_BINARY = "atan2 copysign fmax fmin fmod hypot pow remainder"
_INTEGERS = {8: "char", 16: "short", 32: "int", 64: "long"}

_WORDS = {
    "__device__": "#define __device__",
    "__host__": "#define __host__",
    "__forceinline__": "#define __forceinline__ inline",
    "inline": "#define inline static inline",  # in C, unlike C++, a plain inline function may fail to link
    **{
        f"{u}int{bits}_t": f"typedef {u}{name} {u}int{bits}_t;"
        for bits, name in _INTEGERS.items()
        for u in ("", "u")
    },
}
_CALLS = {
    **{f"{name}f": f"#define {name}f(x) {name}((float)(x))" for name in _UNARY.split()},
    **{f"{name}f": f"#define {name}f(x, y) {name}((float)(x), (float)(y))" for name in _BINARY.split()},
    "fmaf": "#define fmaf(x, y, z) fma((float)(x), (float)(y), (float)(z))",
    "abs": read_source(__file__, "abs.cl"),
    "atomicAdd": read_source(vendor.__file__, "atomic_add.cl"),
}
_RESPELLINGS = {
    # OpenCL C reserves `long long`, and some compilers silently give it 128 bits.
    r"\blong[ \t]+long\b": "long",
    r"\b((?:0[xX][\da-fA-F]+|\d+)[uU]?)(?:ll|LL)": r"\1L",
    # `x.size()` becomes the variable `_size_x`, and `x.shape()` the array `_shape_x`.
    r"\b(\w+)[ \t]*\.[ \t]*(size|shape)\([ \t]*\)": r"_\2_\1",
    r"\.(re)al\(\)|\.(im)ag\(\)": r".\1\2",
}


def definitions(text: Text, taken: set[str]) -> str:
    """C for those that the text uses, bar the names that it defines itself."""
    words = text.names | ({"inline"} if "__forceinline__" in text.names else set())
    wanted = [(_WORDS, words), (_CALLS, set(text.followed_by("(")))]
    return "\n".join(table[name] for table, used in wanted for name in sorted(used & table.keys() - taken))


def respelt(text: str) -> str:
    """The text without the C++ that no definition can mend. Its lines stay where they are."""
    for pattern, replacement in _RESPELLINGS.items():
        text = re.sub(pattern, replacement, text)
    return text
