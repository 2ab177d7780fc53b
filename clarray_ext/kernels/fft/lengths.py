"""Factors of a transform's length."""

from functools import lru_cache
from math import ceil, isqrt, log

from ...base.integers import ceil_div, next_power_of_two

LARGEST_COMPOSITE = 20  # radix of a fitted kernel, whose work-items hold a butterfly in registers


@lru_cache(1024)
def prime_factors(n: int) -> tuple[int, ...]:
    """In rising order."""
    factors, trial = [], 2
    while trial * trial <= n:
        if n % trial:
            trial += 1
        else:
            factors.append(trial)
            n //= trial
    return (*factors, n) if n > 1 else tuple(factors)


def largest_prime(n: int) -> int:
    return max(prime_factors(n), default=1)


def general_radices(n: int, butterflies: tuple[int, ...]) -> tuple[int, ...]:
    """The odd primes, and then as few powers of two as there are butterflies for."""
    twos, most = prime_factors(n).count(2), 3 if 8 in butterflies else 2
    passes = ceil_div(twos, most)
    return (*reversed(prime_factors(n)[twos:]), *(1 << ceil_div(twos - k, passes) for k in range(passes)))


@lru_cache(1024)
def fitted_radices(n: int) -> tuple[int, ...]:
    """The fewest, and of those the most alike. Odd ones go first, where they avoid bank conflicts."""
    if n == 1:
        return ()
    firsts = {radix for radix in range(2, LARGEST_COMPOSITE + 1) if n % radix == 0} | {largest_prime(n)}
    choices = [(radix, *fitted_radices(n // radix)) for radix in sorted(firsts)]
    best = min(choices, key=lambda radices: (len(radices), sum(radices)))
    return tuple(sorted(best, key=lambda radix: (radix % 2 == 0, -radix)))


@lru_cache(1024)
def first_step(n: int, longest: int) -> int:
    """A proper factor of n, such that few factors of about its size, and at most `longest`, make up n."""
    ideal = log(n) / max(ceil(log(n) / log(longest) - 1e-9), 2)
    small = [factor for factor in range(2, isqrt(n) + 1) if n % factor == 0]
    factors = small + [n // factor for factor in small]
    return min(factors, key=lambda factor: (factor > longest, round(abs(log(factor) - ideal), 9)))


def next_product(least: int, odd_primes: tuple[int, ...]) -> int:
    """The smallest number from `least` on that has no odd factors but these."""
    odds = [1]
    for prime in odd_primes:
        for odd in odds:  # which takes in the new ones too
            odds += [odd * prime] * (odd < least)
    return min(_doubled_until(odd, least) for odd in odds)


def padded_length(least: int) -> int:
    """A quick length for a convolution. There are four to an octave, so that kernels and tables recur."""
    return min(_doubled_until(2 * odd, least) for odd in (1, 3, 5, 7))


def _doubled_until(start: int, least: int) -> int:
    return start * next_power_of_two(ceil_div(least, start))
