"""SciPy's ufuncs that have a device version. SciPy itself is never imported."""

import sys
from functools import lru_cache

import numpy as np

from ..codegen.op import TRANSCENDENTAL, read_source
from .row import Code, Row, math

ANY_LANE = read_source(__file__, "any_lane.cl")
_FITS = ANY_LANE, read_source(__file__, "special_fits.cl"), read_source(__file__, "special.cl")


def _fitted(text: str) -> Code:
    return Code(text, 4 * TRANSCENDENTAL, _FITS, approximate=True)


SPECIAL: dict[str, Code] = {
    "erf": math("erf(x)"),
    "erfc": math("erfc(x)"),
    "expit": math("$T e = exp(-fabs(x)); return (x < 0 ? e : 1) / (1 + e);"),
    "log_expit": math("(x < 0 ? x : -0.0$K) - log1p(exp(-fabs(x)))", 2 * TRANSCENDENTAL),
    # Near a half, the quotient's rounding would be all that is left of the result.
    "logit": math("fabs(x - 0.5$K) < 0.25$K ? 2 * atanh(2 * x - 1) : log(x / (1 - x))", 2 * TRANSCENDENTAL),
    # In the tail erfc magnifies its argument's rounding error by x * x, so that error is put back.
    "ndtr": math(
        """
        $E high = M_SQRT1_2$P, low = sizeof($E) == 4 ? 1.21016175e-8$K : -4.8336466567264565e-17$K;
        $T t = -x * high, lost = fma(-x, ($T)high, -t) - x * low;
        return erfc(t) / 2 * (x < -1 && x > -40 ? 1 - lost * (t + sqrt(t * t + 2)) : 1);
        """,
        2 * TRANSCENDENTAL,
    ),
    "gammaln": math("isinf(x) ? x : lgamma(x)", 3 * TRANSCENDENTAL),
    "xlogy": math("x == 0 && y == y ? 0 : x * log(y)"),
    "xlog1py": math("x == 0 && y == y ? 0 : x * log1p(y)"),
    "entr": math("x < 0 ? -INFINITY : x == 0 ? 0 : -x * log(x)"),
    # The quotient loses its digits near 1, and may overflow or underflow.
    "rel_entr": math(
        """
        $T ratio = x / y, logarithm = fabs(ratio - 1) < 0.5$K ? log1p((x - y) / y) : log(ratio);
        logarithm = isnormal(ratio) ? logarithm : log(x) - log(y);
        return x != x || y != y ? NAN : x > 0 && y > 0 ? x * logarithm : x == 0 && y >= 0 ? ($T)0 : INFINITY;
        """,
        4 * TRANSCENDENTAL,
    ),
    "gamma": _fitted("gamma_function_$T(x)"),
    "psi": _fitted("digamma_$T(x)"),
    "erfinv": _fitted("inverse_erf_$T(x, (1 - x) * (1 + x))"),
    "erfcinv": _fitted("inverse_erf_$T(1 - x, x * (2 - x))"),
    "ndtri": _fitted("M_SQRT2$P * inverse_erf_$T(2 * x - 1, 4 * x * (1 - x))"),
    "j0": _fitted("bessel_j_$T(0, x)"),
    "j1": _fitted("bessel_j_$T(1, x)"),
    "i0": _fitted("bessel_i_$T(0, false, x)"),
    "i1": _fitted("bessel_i_$T(1, false, x)"),
    "i0e": _fitted("bessel_i_$T(0, true, x)"),
    "i1e": _fitted("bessel_i_$T(1, true, x)"),
}


@lru_cache(256)
def special_row(ufunc: np.ufunc) -> Row | None:
    """Another library's ufunc of the same name is not mistaken for SciPy's."""
    name = ufunc.__name__
    if name not in SPECIAL or getattr(sys.modules.get("scipy.special"), name, None) is not ufunc:
        return None
    return Row(name, ufunc, {"f": SPECIAL[name]})
