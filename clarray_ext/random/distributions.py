"""Uniform, normal and exponential numbers, and picking and shuffling."""

import operator
from math import prod
from typing import Any

import numpy as np
from ml_dtypes import finfo
from numpy.lib.array_utils import normalize_axis_index

from ..array import CLArray, asarray
from ..base.dtypes import FLOAT64, UINT64, int_range, is_float
from ..base.layout import Shape
from ..routines.results import deliver
from .arguments import method, negative, plain, reals, refuse, shape_of, standard
from .stream import NORMAL, UNIFORM, UP_TO, Stream
from .subsets import distinct_integers, shuffled_range


@method
def random(stream: Stream, size: Any = None, dtype: Any = FLOAT64, out: Any = None) -> Any:
    return standard("random", lambda t, shape: stream.draw(UNIFORM[t], shape), size, dtype, out)


@method
def standard_normal(stream: Stream, size: Any = None, dtype: Any = FLOAT64, out: Any = None) -> Any:
    return standard("standard_normal", lambda t, shape: stream.draw(NORMAL[t], shape), size, dtype, out)


@method
def standard_exponential(
    stream: Stream, size: Any = None, dtype: Any = FLOAT64, method: str = "zig", out: Any = None
) -> Any:
    return standard(
        "standard_exponential", lambda t, shape: -np.log1p(-random(stream, shape, t)), size, dtype, out
    )


@method
def uniform(stream: Stream, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    low, high = reals(low, high)
    shape, width = shape_of(size, low, high), high - low
    refuse({"high - low range exceeds valid bounds": ~np.isfinite(width)}, OverflowError)
    return plain(low + width * random(stream, shape), size)


def _located(stream: Stream, sample: Any, loc: Any, scale: Any, size: Any) -> Any:
    loc, scale = reals(loc, scale)
    refuse(negative(scale=scale))
    return loc + scale * sample(stream, shape_of(size, loc, scale))


@method
def normal(stream: Stream, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return plain(_located(stream, standard_normal, loc, scale, size), size)


@method
def lognormal(stream: Stream, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
    return plain(np.exp(_located(stream, standard_normal, mean, sigma, size)), size)


@method
def exponential(stream: Stream, scale: Any = 1.0, size: Any = None) -> Any:
    return plain(_located(stream, standard_exponential, 0, scale, size), size)


@method
def laplace(stream: Stream, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    def sample(stream: Stream, shape: Shape) -> Any:
        return standard_exponential(stream, shape) - standard_exponential(stream, shape)

    return plain(_located(stream, sample, loc, scale, size), size)


@method
def integers(
    stream: Stream,
    low: Any,
    high: Any = None,
    size: Any = None,
    dtype: Any = np.int64,
    endpoint: bool = False,
) -> Any:
    dtype = np.dtype(dtype)
    if dtype.kind not in "biu":
        raise TypeError(f"Unsupported dtype {dtype!r} for integers")
    low, high = (0, low) if high is None else (low, high)
    if np.ndim(low) or np.ndim(high):
        low, high = (x if x.dtype.kind in "iu" else x.astype(np.int64) for x in map(asarray, (low, high)))
    else:
        low, high = int(low), int(high)
    shape, (least, most) = shape_of(size, low, high), int_range(dtype)
    if prod(shape):
        outside = (low < least) | (high > most + (not endpoint))
        empty = {"low > high": low > high} if endpoint else {"low >= high": low >= high}
        refuse({f"low or high is out of bounds for {dtype}": outside, **empty})
    if isinstance(low, CLArray):
        first, last = low.astype(UINT64), high.astype(UINT64) - low.astype(UINT64) - int(not endpoint)
    else:
        first, last = low % 2**64, (high - low - (not endpoint)) % 2**64
    return (stream.draw(UP_TO, shape, last) + first).astype(dtype, copy=False)


@method
def permutation(stream: Stream, x: Any, axis: int = 0) -> Any:
    if np.ndim(x) == 0:
        return shuffled_range(stream, max(operator.index(x), 0))
    x = asarray(x)
    return x.take(shuffled_range(stream, x.shape[normalize_axis_index(axis, x.ndim)]), axis)


@method
def shuffle(stream: Stream, x: Any, axis: int = 0) -> None:
    if not isinstance(x, CLArray):
        np.random.Generator(stream.on_host()).shuffle(x, axis)
    elif not x.ndim:
        raise TypeError("len() of unsized object")
    else:
        x[...] = permutation(stream, x, axis)


def _probabilities(p: Any, count: int) -> CLArray:
    given = asarray(p)
    p = given.astype(FLOAT64, copy=False)
    if p.shape != (count,):
        raise ValueError("p must be 1-dimensional, and a and p must have same size")
    tolerance = float(finfo(given.dtype if is_float(given.dtype) else FLOAT64).eps) ** 0.5
    is_negative, is_off = ~(p >= 0).all(), abs(p.sum() - 1) > tolerance
    refuse({"Probabilities are not non-negative": is_negative, "Probabilities do not sum to 1": is_off})
    return p


@method
def choice(
    stream: Stream,
    a: Any,
    size: Any = None,
    replace: bool = True,
    p: Any = None,
    axis: int = 0,
    shuffle: bool = True,
) -> Any:
    pool = asarray(a) if np.ndim(a) else None
    count = operator.index(a) if pool is None else pool.shape[normalize_axis_index(axis, pool.ndim)]
    shape = shape_of(size)
    wanted = prod(shape)
    if count <= 0 and wanted:
        raise ValueError("a must be positive, or not empty, unless no samples are taken")
    p = None if p is None else _probabilities(p, count)
    if replace and p is None:
        picks = integers(stream, count, size=shape)
    elif replace:
        ends = np.cumsum(p)
        picks = np.searchsorted(ends / ends[-1], random(stream, shape), "right")
    elif wanted > (count if p is None else int(np.count_nonzero(p))):
        raise ValueError("Cannot take a larger sample than population when replace is False")
    elif p is None:
        picks = distinct_integers(stream, count, wanted).reshape(shape)
    else:  # the first to arrive in a race of exponential clocks
        picks = np.argsort(standard_exponential(stream, count) / p)[:wanted].reshape(shape)
    return deliver(picks) if pool is None else pool.take(picks, axis)
