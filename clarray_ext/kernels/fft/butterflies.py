"""Writes the C of short forward transforms, as straight-line code on values in registers."""

from functools import cache
from math import gcd
from typing import NamedTuple

from ...base.dtypes import FLOAT32, DType
from .lengths import prime_factors
from .tables import unit_roots


class _Number(NamedTuple):
    """A complex number, as two C expressions."""

    re: str
    im: str

    def turned(self) -> "_Number":
        """Times -i."""
        return _Number(self.im, f"(-{self.re})")


@cache
def butterfly(radix: int, real: DType) -> str:
    """`butterflyN(re, im)`, which transforms N points of the type `real_v` in place."""
    writer = _Writer("f" if real == FLOAT32 else "")
    results = writer.transform([writer.name(f"re[{k}]", f"im[{k}]") for k in range(radix)])
    lines = writer.lines + [f"re[{k}] = {z.re}; im[{k}] = {z.im};" for k, z in enumerate(results)]
    return f"INLINE void butterfly{radix}(real_v *re, real_v *im) {{\n    " + "\n    ".join(lines) + "\n}\n"


class _Writer:
    def __init__(self, suffix: str) -> None:
        self.lines: list[str] = []
        self.suffix = suffix

    def name(self, re: str, im: str) -> _Number:
        number = len(self.lines)
        self.lines.append(f"real_v r{number} = {re}, i{number} = {im};")
        return _Number(f"r{number}", f"i{number}")

    def constant(self, value: float) -> str:
        return f"(real_v)({float(value)!r}{self.suffix})"

    def sum_and_difference(self, a: _Number, b: _Number) -> list[_Number]:
        return [self.name(f"{a.re} {sign} {b.re}", f"{a.im} {sign} {b.im}") for sign in "+-"]

    def weighted(self, start: _Number | None, weights: list[float], terms: list[_Number]) -> _Number:
        total = start
        for weight, term in zip(map(self.constant, weights), terms, strict=True):
            if total is None:
                total = self.name(*(f"{weight} * {part}" for part in term))
            else:
                total = self.name(*(f"fma({weight}, {x}, {y})" for x, y in zip(term, total, strict=True)))
        assert total is not None
        return total

    def rotated(self, z: _Number, exponent: int, n: int) -> _Number:
        if 4 * exponent % n:
            root = unit_roots(exponent, n)
            return self.weighted(None, [-root.imag, root.real], [z.turned(), z])
        for _ in range(4 * exponent // n):
            z = z.turned()
        return z

    def transform(self, x: list[_Number]) -> list[_Number]:
        n, primes = len(x), prime_factors(len(x))
        if n == 2:
            return self.sum_and_difference(*x)
        if len(primes) == 1:
            return self.of_odd_prime(x)
        a = primes[0] ** primes.count(primes[0])
        a = a if a < n else primes[0] ** (len(primes) // 2)
        b = n // a
        if gcd(a, b) == 1:  # Good and Thomas's order needs no twiddles
            inner = [self.transform([x[(b * i + a * j) % n] for i in range(a)]) for j in range(b)]
            outer = [self.transform([part[k] for part in inner]) for k in range(a)]
            return [outer[k % a][k % b] for k in range(n)]
        inner = [self.transform(x[j::b]) for j in range(b)]
        outer = [self.transform([self.rotated(inner[j][k], j * k, n) for j in range(b)]) for k in range(a)]
        return [outer[k % a][k // a] for k in range(n)]

    def of_odd_prime(self, x: list[_Number]) -> list[_Number]:
        """Outputs k and -k share their cosine terms, and have opposite sine terms."""
        n, half = len(x), range(1, len(x) // 2 + 1)
        pairs = [self.sum_and_difference(x[q], x[n - q]) for q in half]
        sums, differences = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        results = [self.name(*(" + ".join(parts) for parts in zip(x[0], *sums, strict=True)))] * n
        for k in half:
            roots = [unit_roots(q * k, n) for q in half]
            cosines = self.weighted(x[0], [root.real for root in roots], sums)
            sines = self.weighted(None, [-root.imag for root in roots], differences)
            results[k], results[n - k] = self.sum_and_difference(cosines, sines.turned())
        return results
