"""Every elementwise operation, one row each. The placeholders are those of `Op.code`."""

from typing import Any

import numpy as np

from ..base.dtypes import DType, int_range, is_inexact, kind_letter
from ..codegen.op import DIVISION, TRANSCENDENTAL
from .row import COMPLEX, INTEGER, REAL, Code, Row, complex_, complex_math, integer, math

ROWS: dict[Any, Row] = {}


def row(
    ufunc: np.ufunc,
    *,
    identity: Any = None,
    enhanced: bool = False,
    overflows: bool = False,
    **code: str | Code,
) -> Row:
    start = identity if identity is None or callable(identity) else lambda dtype: identity
    ROWS[ufunc] = Row(ufunc.__name__, ufunc, code, start, enhanced, overflows)
    return ROWS[ufunc]


def two_outputs(ufunc: np.ufunc, *parts: dict[str, Any]) -> None:
    ROWS[ufunc] = Row(ufunc.__name__, ufunc, {}, parts=tuple(Row(ufunc.__name__, ufunc, c) for c in parts))


def lowest(dtype: DType) -> Any:
    return {"f": -np.inf, "c": complex(-np.inf, -np.inf)}.get(kind_letter(dtype)) or int_range(dtype)[0]


def highest(dtype: DType) -> Any:
    return {"f": np.inf, "c": complex(np.inf, np.inf)}.get(kind_letter(dtype)) or int_range(dtype)[1]


def _wrapping(operator: str, right: str = "y") -> str:
    return f"convert_$T(convert_$W(x) {operator} convert_$W({right}))"


def _by_parts(expression: str) -> Code:
    return complex_(f"make_$T({expression.replace('#', 're')}, {expression.replace('#', 'im')})")


# Arithmetic

row(np.add, identity=0, enhanced=True, b="x | y", iu=_wrapping("+"), f="x + y", c=_by_parts("x.# + y.#"))
row(np.subtract, enhanced=True, iu=_wrapping("-"), f="x - y", c=_by_parts("x.# - y.#"))
row(
    np.multiply,
    identity=1,
    enhanced=True,
    b="x & y",
    iu=_wrapping("*"),
    f="x * y",
    c=complex_("times_$T(x, y)"),
)
row(np.divide, enhanced=True, f=Code("DIVIDE(x, y)", DIVISION), c=complex_("over_$T(x, y)", 4 * DIVISION))
row(
    np.floor_divide,
    enhanced=True,
    iu=integer("quotient_$T(x, y) - (rounded_up_$T(x, y) ? ($T)1 : ($T)0)"),
    f=Code("floor_quotient_$T(x, y)", TRANSCENDENTAL, (REAL,)),
)
row(
    np.remainder,
    iu=integer("remainder_$T(x, y) + (rounded_up_$T(x, y) ? y : ($T)0)", TRANSCENDENTAL),
    f=Code("modulo_$T(x, y)", TRANSCENDENTAL, (REAL,)),
)
row(np.fmod, iu=integer("remainder_$T(x, y)"), f=Code("fmod(x, y)", TRANSCENDENTAL))
ROWS[np.divmod] = Row(
    "divmod", np.divmod, {}, overflows=True, parts=(ROWS[np.floor_divide], ROWS[np.remainder])
)
row(np.negative, overflows=True, iu=integer("negate_$T(x)", 1), f="-x", c=_by_parts("-x.#"))
row(np.positive, iufc="x")
row(np.conjugate, iuf="x", c=complex_("make_$T(x.re, -x.im)"))
row(
    np.absolute,
    overflows=True,
    bu="x",
    i=integer("x < ($T)0 ? negate_$T(x) : x", 1),
    f="fabs(x)",
    c=math("hypot(x.re, x.im)"),
)
row(np.fabs, f="fabs(x)")
row(np.square, overflows=True, iu=_wrapping("*", "x"), f="x * x", c=complex_("times_$T(x, x)"))
row(
    np.reciprocal,
    iu=integer("quotient_$T(($T)1, x)"),
    f=Code("DIVIDE(($T)1, x)", DIVISION),
    c=complex_("over_$T(make_$T(1, 0), x)", 4 * DIVISION),
)
row(np.sqrt, f=Code("SQRT(x)", DIVISION), c=complex_math("sqrt_$T(x)"))
row(np.cbrt, f=math("cbrt(x)"))
row(
    np.sign,
    iu="x > ($T)0 ? ($T)1 : x < ($T)0 ? ($T)-1 : x",
    f="x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x",
    c=complex_math("""
        if (isinf(x.re) && isinf(x.im)) return make_$T(NAN, NAN);
        if (isinf(x.re)) return make_$T(sign(x.re), 0);
        if (isinf(x.im)) return make_$T(0, sign(x.im));
        $E size = hypot(x.re, x.im);
        return size == 0 ? make_$T(0, 0) : make_$T(x.re / size, x.im / size);
    """),
)
row(np.heaviside, f="x > 0 ? 1 : x < 0 ? 0 : x == 0 ? y : x")
_POWER: dict[str, Any] = {"f": math("pow(x, y)", 3 * TRANSCENDENTAL), "c": complex_math("power_$T(x, y)")}
row(
    np.power,
    enhanced=True,
    iu=Code(
        """
        $W product = 1, base = x;
        for ($U count = y; count; count >>= 1, base *= base) product *= count & 1 ? base : 1;
        return product;
        """,
        TRANSCENDENTAL,
        lanewise=True,
    ),
    **_POWER,
)
row(np.float_power, **_POWER)
_EUCLID = "$U a = magnitude_$T(x), b = magnitude_$T(y); while (b) { $U rest = a % b; a = b; b = rest; }"
row(
    np.gcd,
    identity=0,
    overflows=True,
    iu=Code(_EUCLID + " return a;", 4 * TRANSCENDENTAL, (INTEGER,), lanewise=True),
)
row(
    np.lcm,
    overflows=True,
    iu=Code(
        _EUCLID + " return a ? ($W)magnitude_$T(x) / a * magnitude_$T(y) : 0;",
        4 * TRANSCENDENTAL,
        (INTEGER,),
        lanewise=True,
    ),
)

# Powers that need no `pow`. The list is closed, since each exponent is a kernel of its own.
POWER_SHORTCUTS: dict[float, dict[str, str | Code]] = {
    1: {"iufc": "x"},
    2: dict(ROWS[np.square].code),
    3: {"f": "x * x * x"},
    4: {"f": "(x * x) * (x * x)"},
    0.5: dict(ROWS[np.sqrt].code),
    -1: {kinds: code for kinds, code in ROWS[np.reciprocal].code.items() if kinds != "iu"},
}

# Arm Compute Library's operations that NumPy lacks

TRUNC_DIVIDE = Row(
    "trunc_divide",
    np.floor_divide,
    {
        "iu": integer("quotient_$T(x, y)"),
        "f": Code("trunc(DIVIDE(x, y))", DIVISION),
        "e": Code("trunc($FROM_BITS($TO_BITS(DIVIDE(x, y))))", DIVISION),
    },
    enhanced=True,
)
SQUARED_DIFFERENCE = Row(
    "squared_difference",
    np.subtract,
    {
        "iu": "$W d = convert_$W(x) - convert_$W(y); return convert_$T(d * d);",
        "f": "(x - y) * (x - y)",
        "e": "x = $FROM_BITS($TO_BITS(x - y)); return x * x;",
        "c": complex_("$T d = make_$T(x.re - y.re, x.im - y.im); return times_$T(d, d);"),
    },
    enhanced=True,
)
PRELU = Row(
    "prelu",
    np.floor_divide,
    {"iu": f"x > ($T)0 ? x : {_wrapping('*')}", "f": "x > 0 ? x : x * y"},
    enhanced=True,
)

# Exponentials and logarithms

row(np.exp, f=math("exp(x)"), c=complex_math("exp_$T(x)"))
row(np.exp2, f=math("exp2(x)"), c=complex_math("exp_$T(scaled_$T(x, M_LN2$P))"))
row(
    np.expm1,
    f=math("expm1(x)"),
    c=complex_math("""
        if (x.im == 0) return make_$T(expm1(x.re), x.im);
        if (isinf(x.re)) return make_$T(exp_$T(x).re - 1, exp_$T(x).im);
        $E s = sin(x.im / 2);
        return make_$T(expm1(x.re) * cos(x.im) - 2 * s * s, exp(x.re) * sin(x.im));
    """),
)
row(np.log, f=math("log(x)"), c=complex_math("log_$T(x)"))
row(np.log2, f=math("log2(x)"), c=complex_math("scaled_$T(log_$T(x), M_LOG2E$P)"))
row(np.log10, f=math("log10(x)"), c=complex_math("scaled_$T(log_$T(x), M_LOG10E$P)"))
row(np.log1p, f=math("log1p(x)"), c=complex_math("log_$T(make_$T(x.re + 1, x.im))"))
row(
    np.logaddexp,
    identity=-np.inf,
    f=math("x == y ? x + M_LN2$P : (x > y ? x : y) + log1p(exp(-fabs(x - y)))", 2 * TRANSCENDENTAL),
)
row(
    np.logaddexp2,
    identity=-np.inf,
    f=math("x == y ? x + 1 : (x > y ? x : y) + log1p(exp2(-fabs(x - y))) * M_LOG2E$P", 2 * TRANSCENDENTAL),
)

# Trigonometry

# Some drivers' tanh gives NaN for large arguments.
TANH = "fabs(x) > 20 ? copysign(($T)1, x) : tanh(x)"
row(np.sin, f=math("sin(x)"), c=complex_math("unturn_$T(hyperbolic_$T(turn_$T(x), true))"))
row(np.cos, f=math("cos(x)"), c=complex_math("hyperbolic_$T(turn_$T(x), false)"))
row(np.tan, f=math("tan(x)"), c=complex_math("unturn_$T(tanh_$T(turn_$T(x)))"))
row(np.sinh, f=math("sinh(x)"), c=complex_math("hyperbolic_$T(x, true)"))
row(np.cosh, f=math("cosh(x)"), c=complex_math("hyperbolic_$T(x, false)"))
row(np.tanh, f=math(TANH), c=complex_math("tanh_$T(x)"))
row(np.arcsin, f=math("asin(x)"), c=complex_math("asin_$T(x)"))
row(np.arccos, f=math("acos(x)"), c=complex_math("acos_$T(x)"))
row(np.arctan, f=math("atan(x)"), c=complex_math("unturn_$T(atanh_$T(turn_$T(x)))"))
row(np.arcsinh, f=math("asinh(x)"), c=complex_math("unturn_$T(asin_$T(turn_$T(x)))"))
row(np.arccosh, f=math("acosh(x)"), c=complex_math("acosh_$T(x)"))
row(np.arctanh, f=math("atanh(x)"), c=complex_math("atanh_$T(x)"))
row(np.arctan2, f=math("atan2(x, y)"))
row(np.hypot, identity=0, f=math("hypot(x, y)"))
_TO_RADIANS, _TO_DEGREES = "x * (M_PI$P / 180)", "x * (180 / M_PI$P)"
row(np.deg2rad, f=_TO_RADIANS)
row(np.radians, f=_TO_RADIANS)
row(np.rad2deg, f=_TO_DEGREES)
row(np.degrees, f=_TO_DEGREES)

# Rounding and the parts of a float

row(np.floor, biu="x", f="floor(x)")
row(np.ceil, biu="x", f="ceil(x)")
row(np.trunc, biu="x", f="trunc(x)")
row(np.rint, f="rint(x)", c=_by_parts("rint(x.#)"))
row(np.copysign, f="copysign(x, y)")
row(np.signbit, f="as_$S(x) < 0")
two_outputs(np.modf, {"f": "copysign(isinf(x) ? 0 : x - trunc(x), x)"}, {"f": "trunc(x)"})
two_outputs(
    np.frexp,
    {"f": Code("int e; return isfinite(x) ? frexp(x, &e) : x;", 4, lanewise=True)},
    {"f": Code("int e; frexp(x, &e); return isfinite(x) && x != 0 ? e : 0;", 4, lanewise=True)},
)
# Drivers mishandle exponents far out of range, and results that are subnormal.
row(
    np.ldexp,
    f=Code(
        """
        if (x == 0 || !isfinite(x)) return x;
        int e, least = sizeof(x) == 4 ? -125 : -1021;
        $T fraction = frexp(x, &e);
        e = clamp(e + clamp(convert_int_sat(y), -4096, 4096), least - 64, 4 - least);
        int last = e < least ? -64 : e > 0 ? 2 : 0;
        return ldexp(fraction, e - last) * ldexp(($T)1, last);
        """,
        8,
        lanewise=True,
    ),
)
_NEXT_NARROW = """
    ushort bits = $TO_BITS(x);
    bits = x == 0 ? (y < 0 ? 0x8001 : 1) : (x < y) == (x > 0) ? bits + 1 : bits - 1;
    float next = isnan(x) || isnan(y) ? NAN : x == y ? y : $FROM_BITS(bits);
"""
row(np.nextafter, f=Code("nextafter(x, y)", 4), e=Code(_NEXT_NARROW + "return next;", 4, lanewise=True))
row(
    np.spacing,
    f=Code("as_$T(as_$S(x + 0) + 1) - x", 4),
    e=Code("float y = INFINITY;" + _NEXT_NARROW + "return isinf(x) ? NAN : next - x;", 4, lanewise=True),
)
row(np.isnan, biuf="x != x", c=complex_("has_nan_$T(x)"))
row(np.isinf, biu="x != x", f="fabs(x) == INFINITY", c="fabs(x.re) == INFINITY || fabs(x.im) == INFINITY")
row(np.isfinite, biu="x == x", f="fabs(x) < INFINITY", c="fabs(x.re) < INFINITY && fabs(x.im) < INFINITY")

# Comparisons

COMPARISONS = {
    row(np.equal, biuf="x == y", c=complex_("same_$T(x, y)")): "==",
    row(np.not_equal, biuf="x != y", c=complex_("!same_$T(x, y)")): "!=",
    row(np.less, biuf="x < y", c=complex_("below_$T(x, y)")): "<",
    row(np.less_equal, biuf="x <= y", c=complex_("below_$T(x, y) || same_$T(x, y)")): "<=",
    row(np.greater, biuf="x > y", c=complex_("below_$T(y, x)")): ">",
    row(np.greater_equal, biuf="x >= y", c=complex_("below_$T(y, x) || same_$T(x, y)")): ">=",
}


def _extreme(ufunc: np.ufunc, sign: str, wins_on_nan: str, identity: Any, enhanced: bool) -> None:
    """x wins if it compares as `sign`, or if the operand `wins_on_nan` is NaN."""
    ordered = "below_$T(y, x)" if sign == ">" else "below_$T(x, y)"
    row(
        ufunc,
        identity=identity,
        enhanced=enhanced,
        biu=f"x {sign} y ? x : y",
        f=f"x {sign} y || {wins_on_nan} != {wins_on_nan} ? x : y",
        c=Code(f"choose_$T({ordered} || same_$T(x, y) || has_nan_$T({wins_on_nan}), x, y)", 4, (COMPLEX,)),
    )


_extreme(np.maximum, ">", "x", lowest, True)
_extreme(np.minimum, "<", "x", highest, True)
_extreme(np.fmax, ">", "y", lambda dtype: np.nan if is_inexact(dtype) else lowest(dtype), False)
_extreme(np.fmin, "<", "y", lambda dtype: np.nan if is_inexact(dtype) else highest(dtype), False)

# Logic and bits

_X, _Y = "(x.re != 0 || x.im != 0)", "(y.re != 0 || y.im != 0)"
row(np.logical_and, identity=True, b="x & y", iuf="x != ($T)0 && y != ($T)0", c=f"{_X} && {_Y}")
row(np.logical_or, identity=False, b="x | y", iuf="x != ($T)0 || y != ($T)0", c=f"{_X} || {_Y}")
row(np.logical_xor, identity=False, b="x ^ y", iuf="(x != ($T)0) != (y != ($T)0)", c=f"{_X} != {_Y}")
row(np.logical_not, biuf="x == ($T)0", c=f"!{_X}")
row(np.bitwise_and, identity=lambda dtype: -1 if dtype.kind == "i" else highest(dtype), biu="x & y")
row(np.bitwise_or, identity=0, biu="x | y")
row(np.bitwise_xor, identity=0, biu="x ^ y")
row(np.invert, biu="~x")
row(np.bitwise_count, iu=integer("convert_$R(popcount(magnitude_$T(x)))", 2))
# OpenCL C takes a shift count modulo the width. NumPy shifts everything out.
row(np.left_shift, overflows=True, iu=f"as_$U(y) < ($U)$BITS ? {_wrapping('<<')} : ($T)0")
row(np.right_shift, iu="as_$U(y) < ($U)$BITS ? ($T)(x >> y) : x < ($T)0 ? ($T)-1 : ($T)0")
