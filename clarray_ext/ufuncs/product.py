"""Float products that may be regrouped. Each carries its exponent apart, so no part of it can overflow.

Otherwise the zero in `[0, 1e3, 1e3, ...]` would meet an infinity, and give NaN.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..base.dtypes import COMPLEX64, DType, real_dtype
from ..codegen.op import Op


class Scaled(NamedTuple):
    """Operations on a fraction and an exponent, which travel as the parts of a complex number."""

    split: Op
    multiply: Op
    join: Op


@cache
def scaled(result: DType) -> Scaled:
    """For products of a real float dtype."""
    pair = np.result_type(result, COMPLEX64)
    split = "int$N e; $T m = frexp(x, &e); $R r = {isfinite(x) ? m : x, convert_$T(e)}; return r;"
    multiply = """
        $F m = x.re * y.re, e = x.im + y.im;
        $S low = fabs(m) < ($F)0.5$K;
        $T r = {low ? m + m : m, low ? e - 1 : e};
        return r;
    """
    join = "ldexp(x.re, convert_int$N(clamp(x.im, ($F)-4000, ($F)4000)))"
    return Scaled(
        Op("split", (real_dtype(pair),), pair, split, 4),
        Op("multiply", (pair, pair), pair, multiply, 4),
        Op("join", (pair,), result, join, 4),
    )
