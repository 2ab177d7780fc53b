"""The distributions that are a formula in a few uniform or normal numbers. Their arithmetic fuses."""

from typing import Any

import numpy as np

from ..array import asarray
from ..base.dtypes import FLOAT64, INT64
from ..base.layout import Shape
from ..routines.creation import full
from .arguments import negative, not_positive, one_draw, plain, reals, refuse, shape_of
from .samplers import VON_MISES
from .stream import INSIDE, NORMAL, Stream


def on_device(value: Any) -> Any:
    """For a parameter whose arithmetic may divide by zero, where Python would raise and NumPy warn."""
    return full((), value, FLOAT64) if isinstance(value, float) else asarray(value)


def positive_exponential(stream: Stream, shape: Shape) -> Any:
    return -np.log(stream.draw(INSIDE, shape))


@one_draw
def gumbel(stream: Stream, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    loc, scale = reals(loc, scale)
    refuse(negative(scale=scale))
    return plain(loc - scale * np.log(positive_exponential(stream, shape_of(size, loc, scale))), size)


@one_draw
def logistic(stream: Stream, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    loc, scale = reals(loc, scale)
    refuse(negative(scale=scale))
    u = stream.draw(INSIDE, shape_of(size, loc, scale))
    return plain(loc + scale * np.log(u / (1 - u)), size)


@one_draw
def rayleigh(stream: Stream, scale: Any = 1.0, size: Any = None) -> Any:
    (scale,) = reals(scale)
    refuse(negative(scale=scale))
    return plain(scale * np.sqrt(2 * positive_exponential(stream, shape_of(size, scale))), size)


@one_draw
def weibull(stream: Stream, a: Any, size: Any = None) -> Any:
    (a,) = reals(a)
    refuse(negative(a=a))
    values = np.exp(np.log(positive_exponential(stream, shape_of(size, a))) / a)
    return plain(np.where(a == 0, 0, values), size)


@one_draw
def pareto(stream: Stream, a: Any, size: Any = None) -> Any:
    (a,) = reals(a)
    refuse(not_positive(a=a))
    return plain(np.expm1(positive_exponential(stream, shape_of(size, a)) / a), size)


@one_draw
def power(stream: Stream, a: Any, size: Any = None) -> Any:
    (a,) = reals(a)
    refuse(not_positive(a=a))
    return plain(np.exp(np.log(stream.draw(INSIDE, shape_of(size, a))) / a), size)


@one_draw
def standard_cauchy(stream: Stream, size: Any = None) -> Any:
    return plain(np.tan(np.pi * (stream.draw(INSIDE, shape_of(size)) - 0.5)), size)


@one_draw
def triangular(stream: Stream, left: Any, mode: Any, right: Any, size: Any = None) -> Any:
    left, mode, right = reals(left, mode, right)
    refuse({"left > mode": left > mode, "mode > right": mode > right, "left == right": left == right})
    u, width = stream.draw(INSIDE, shape_of(size, left, mode, right)), right - left
    before, after = (mode - left) / width, (right - mode) / width
    is_early = u <= before
    reach = width * np.sqrt(np.where(is_early, u * before, (1 - u) * after))
    return plain(np.where(is_early, left + reach, right - reach), size)


@one_draw
def wald(stream: Stream, mean: Any, scale: Any, size: Any = None) -> Any:
    """Michael, Schucany and Haas's two roots are the mean times and over one factor, which cannot cancel."""
    mean, scale = reals(mean, scale)
    refuse(not_positive(mean=mean, scale=scale))
    shape = shape_of(size, mean, scale)
    y = np.square(stream.draw(NORMAL[FLOAT64], shape)) * (mean / scale / 2)
    factor = 1 + y + np.sqrt(y) * np.sqrt(y + 2)
    return plain(np.where(stream.draw(INSIDE, shape) * (1 + factor) < 1, mean * factor, mean / factor), size)


@one_draw
def vonmises(stream: Stream, mu: Any, kappa: Any, size: Any = None) -> Any:
    mu, kappa = reals(mu, kappa)
    refuse(negative(kappa=kappa))
    angle = mu + VON_MISES.draw(stream, shape_of(size, mu, kappa), kappa)
    return plain(angle - 2 * np.pi * np.rint(angle / (2 * np.pi)), size)


def _trials(stream: Stream, shape: Shape, log_of_miss: Any) -> Any:
    """The number of trials up to the first hit. Those beyond int64 become its largest value, as in NumPy."""
    return (np.floor(np.log(stream.draw(INSIDE, shape)) / log_of_miss) + 1).astype(INT64, saturate=True)


@one_draw
def geometric(stream: Stream, p: Any, size: Any = None) -> Any:
    (p,) = reals(p)
    refuse({"p <= 0, p > 1 or p contains NaNs": (p <= 0) | (p > 1) | (p != p)})
    return plain(_trials(stream, shape_of(size, p), np.log1p(-on_device(p))), size)


@one_draw
def logseries(stream: Stream, p: Any, size: Any = None) -> Any:
    """Kemp's mixture of geometric distributions."""
    (p,) = reals(p)
    refuse({"p < 0, p >= 1 or p is NaN": (p < 0) | (p >= 1) | (p != p)})
    shape = shape_of(size, p)
    hit = np.exp(stream.draw(INSIDE, shape) * np.log1p(-p))
    return plain(_trials(stream, shape, np.log1p(-hit)), size)
