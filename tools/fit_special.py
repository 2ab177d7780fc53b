"""Writes the polynomials behind the special functions: `python -m tools.fit_special`.

Each interpolates its function at Chebyshev points, with the fewest terms that reach the precision.
"""

import textwrap
from functools import cache
from pathlib import Path

import mpmath as mp
import numpy as np

TARGET = Path(__file__).parents[1] / "clarray_ext" / "ufuncs" / "special_fits.cl"
mp.mp.dps = 60


def inverse_erf(w):
    """erfinv(x), where w = -log(1 - x * x)."""
    tail = mp.exp(-w) / (1 + mp.sqrt(-mp.expm1(-w)))
    return mp.findroot(lambda y: mp.log(mp.erfc(y) / tail), mp.sqrt(w) * 0.95)


def hankel(order, u):
    """P + iQ of Hankel's form of a Bessel function, at x = 1 / sqrt(u)."""
    x = 1 / mp.sqrt(u)
    return mp.hankel1(order, x) * mp.sqrt(mp.pi * x / 2) * mp.expj((2 * order + 1) * mp.pi / 4 - x)


def without_zeros(order, u):
    x, (first, second) = mp.sqrt(u), (mp.besseljzero(order, k) for k in (1, 2))
    return mp.besselj(order, x) / x**order / (u - first**2) / (u - second**2)


DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.46)
# Name: what it is, the function, its interval, and the value that the polynomial's variable is counted from.
FITS = {
    "erfinv_near": (
        "erfinv(x) / x, of w - 3 where w = -log(1 - x^2)",
        lambda w: inverse_erf(w) / mp.sqrt(-mp.expm1(-w)),
        (0, 6),
        3,
    ),
    "erfinv_far": (
        "erfinv(x) / sqrt(w), of w^(-1/4) - 0.375",
        lambda v: inverse_erf(v**-4) * v**2,
        (0.19, 0.64),
        0.375,
    ),
    "gamma_near": (
        "(gamma(1 + t) - 1) / t / (t - 1), of t - 0.5",
        lambda t: (mp.gamma(1 + t) - 1) / t / (t - 1),
        (0, 1 - 1e-9),
        0.5,
    ),
    "gamma_far": (
        "gamma(x) exp(x) / x^(x - 0.5), of 1 / x",
        lambda u: mp.exp(mp.loggamma(1 / u) + 1 / u + (1 / u - 0.5) * mp.log(u)),
        (0, 1 / 24),
        0,
    ),
    "digamma_near": (
        "digamma(x) / (x - its root), of x - 1.5",
        lambda x: mp.digamma(x) / (x - DIGAMMA_ROOT),
        (1, 2),
        1.5,
    ),
    "digamma_far": (
        "x (log(x) - digamma(x)), of 1 / x - 0.25",
        lambda u: (-mp.log(u) - mp.digamma(1 / u)) / u,
        (0, 0.5),
        0.25,
    ),
}
for n in (0, 1):
    over_x = " / x" * n
    FITS |= {
        f"i{n}_near": (
            f"i{n}(x){over_x}, of x^2",
            lambda u, n=n: mp.besseli(n, mp.sqrt(u)) / mp.sqrt(u) ** n,
            (0, 100),
            0,
        ),
        f"i{n}_far": (
            f"i{n}(x) sqrt(x) exp(-x), of 1 / x - 0.0625",
            lambda u, n=n: mp.besseli(n, 1 / u) * mp.exp(-1 / u) / mp.sqrt(u),
            (0, 0.1),
            0.0625,
        ),
        f"j{n}_near": (
            f"j{n}(x){over_x}, divided by x^2 - z^2 for its first two zeros z, of x^2 - 64",
            lambda u, n=n: without_zeros(n, u),
            (0, 64),
            64,
        ),
        f"j{n}_p": ("Hankel's P, of 1 / x^2", lambda u, n=n: hankel(n, u).real, (0, 1 / 64), 0),
        f"j{n}_q": ("x times Hankel's Q", lambda u, n=n: hankel(n, u).imag / mp.sqrt(u), (0, 1 / 64), 0),
    }
ROOTS = {"DIGAMMA_ROOT": DIGAMMA_ROOT} | {
    f"J{n}_ZERO{k}": mp.besseljzero(n, k) for n in (0, 1) for k in (1, 2)
}


def fit(function, interval, origin, tolerance):
    """The coefficients, highest first."""
    shifted, (low, high) = cache(lambda t: function(t + origin)), (mp.mpf(end) - origin for end in interval)
    points = mp.linspace(low + (high - low) / 10**6, high - (high - low) / 10**6, 60)
    for count in range(2, 50):
        terms = mp.chebyfit(shifted, [low, high], count)
        if all(abs(mp.polyval(terms, t) / shifted(t) - 1) < tolerance for t in points):
            return terms
    raise ValueError("no polynomial fits")


def literal(value, dtype):
    return np.format_float_scientific(dtype(value), trim="0") + "f" * (dtype is np.float32)


def section(dtype):
    lines = ["// x minus a root, which is the sum of a high and a low part."]
    for name, root in ROOTS.items():
        high, low = literal(root, dtype), literal(root - float(dtype(root)), dtype)
        lines.append(f"#define {name}_$E(x) ((x) - {high} - {low})")
    for name, (meaning, function, interval, origin) in FITS.items():
        terms = fit(function, interval, origin, np.finfo(dtype).eps / 4)
        listed = "const $E terms[] = {" + ", ".join(literal(term, dtype) for term in terms) + "};"
        lines += [f"// {meaning}", f"INLINE $T {name}_$T($T t) {{"]
        lines += [textwrap.fill(listed, 110, initial_indent=" " * 4, subsequent_indent=" " * 8)]
        lines += ["    HORNER($T)", "}"]
    return "\n".join(lines)


if __name__ == "__main__":
    head = """\
// Written by tools/fit_special.py.
#define HORNER(T) T y = terms[0]; \\
    UNROLL for (int k = 1; k < sizeof(terms) / sizeof(*terms); k++) y = fma(y, t, (T)terms[k]); \\
    return y;
"""
    TARGET.write_text(
        f"{head}\n#if $BITS == 32\n{section(np.float32)}\n#else\n{section(np.float64)}\n#endif\n"
    )
