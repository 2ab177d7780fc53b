"""The Poisson and binomial distributions, and their kin."""

from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import FLOAT64, INT64
from ..base.integers import next_power_of_two
from ..base.tracing import derive
from ..routines.creation import full
from .arguments import fitted_shape, negative, one_draw, plain, reals, refuse, shape_of
from .samplers import BINOMIAL, GAMMA, HYPERGEOMETRIC, POISSON, ZIPF
from .stream import Stream

LARGEST_MEAN = 2.0**63 - 10 * 2.0**31.5  # ten standard deviations within int64


def _whole(n: Any) -> Any:
    if not isinstance(n, CLArray) and not np.ndim(n):
        return derive(int, n)
    n = asarray(n)
    if n.dtype.kind not in "biu":
        raise TypeError(
            f"Cannot cast a count from {n.dtype!r} to dtype('int64') according to the rule 'safe'"
        )
    return n.astype(INT64, copy=False)


def _no_probability(name: str, p: Any) -> dict[str, Any]:
    return {f"{name} < 0, {name} > 1 or {name} contains NaNs": (p < 0) | (p > 1) | (p != p)}


@one_draw
def poisson(stream: Stream, lam: Any = 1.0, size: Any = None) -> Any:
    (lam,) = reals(lam)
    refuse(
        {"lam < 0 or lam contains NaNs": (lam < 0) | (lam != lam), "lam value too large": lam > LARGEST_MEAN}
    )
    return plain(POISSON.draw(stream, shape_of(size, lam), lam), size)


@one_draw
def binomial(stream: Stream, n: Any, p: Any, size: Any = None) -> Any:
    n, (p,) = _whole(n), reals(p)
    refuse(_no_probability("p", p) | negative(n=n))
    return plain(BINOMIAL.draw(stream, shape_of(size, n, p), p, n), size)


@one_draw
def negative_binomial(stream: Stream, n: Any, p: Any, size: Any = None) -> Any:
    n, p = reals(n, p)
    refuse(
        {
            "n <= 0 or n contains NaNs": (n <= 0) | (n != n),
            "p <= 0, p > 1 or p contains NaNs": (p <= 0) | (p > 1) | (p != p),
            "n too large or p too small": (1 - p) * (n + 10 * abs(n) ** 0.5) > LARGEST_MEAN * p,
        }
    )
    shape = shape_of(size, n, p)
    mean = np.minimum(GAMMA[FLOAT64].draw(stream, shape, n) * ((1 - p) / p), LARGEST_MEAN)
    return plain(POISSON.draw(stream, shape, mean), size)


@one_draw
def hypergeometric(stream: Stream, ngood: Any, nbad: Any, nsample: Any, size: Any = None) -> Any:
    good, bad, taken = map(_whole, (ngood, nbad, nsample))
    refuse(
        negative(ngood=good, nbad=bad, nsample=taken)
        | {"ngood and nbad must be less than 2**52": (good >= 2**52) | (bad >= 2**52)}
        | {"ngood + nbad < nsample": good + bad < taken}
    )
    return plain(HYPERGEOMETRIC.draw(stream, shape_of(size, good, bad, taken), good, bad, taken), size)


@one_draw
def zipf(stream: Stream, a: Any, size: Any = None) -> Any:
    (a,) = reals(a)
    refuse({"a <= 1 or a contains NaNs": (a <= 1) | (a != a)})
    return plain(ZIPF.draw(stream, shape_of(size, a), a), size)


@one_draw
def multinomial(stream: Stream, n: Any, pvals: Any, size: Any = None) -> Any:
    """The trials are split between halves of the outcomes, and so on down, which takes few steps."""
    n, p = _whole(n), asarray(pvals, FLOAT64)
    if not p.ndim or not p.shape[-1]:
        raise ValueError("pvals must have at least 1 dimension, and the last must be greater than 0")
    *batch, outcomes = p.shape
    shape, taken = fitted_shape(size, [np.shape(n), tuple(batch)]), p[..., :-1].sum(-1, keepdims=True)
    refuse(_no_probability("pvals", p) | {"sum(pvals[:-1]) > 1.0": taken > 1 + 1e-12})
    refuse(negative(n=n))
    padding = full((*batch, next_power_of_two(outcomes) - outcomes), 0.0)
    levels = [np.concatenate([p[..., :-1], np.maximum(1 - taken, 0), padding], axis=-1)]
    while levels[-1].shape[-1] > 1:
        levels.append(levels[-1][..., ::2] + levels[-1][..., 1::2])
    counts, whole = full(shape, n, INT64)[..., None], levels.pop()
    for parts in reversed(levels):
        first = BINOMIAL.draw(stream, counts.shape, np.where(whole > 0, parts[..., ::2] / whole, 0), counts)
        counts, whole = np.stack([first, counts - first], axis=-1).reshape(*shape, parts.shape[-1]), parts
    return counts[..., :outcomes].copy()
