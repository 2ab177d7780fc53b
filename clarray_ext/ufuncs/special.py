"""SciPy's ufuncs that have a device version. SciPy itself is never imported."""

import sys
from functools import lru_cache

import numpy as np

from ..codegen.op import TRANSCENDENTAL
from .row import Code, Row, math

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
}


@lru_cache(256)
def special_row(ufunc: np.ufunc) -> Row | None:
    """Another library's ufunc of the same name is not mistaken for SciPy's."""
    name = ufunc.__name__
    if name not in SPECIAL or getattr(sys.modules.get("scipy.special"), name, None) is not ufunc:
        return None
    return Row(name, ufunc, {"f": SPECIAL[name]})
