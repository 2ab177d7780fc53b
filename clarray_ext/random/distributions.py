"""The distributions that have a device version, with the signatures of `numpy.random.Generator`."""

import operator
from math import prod
from typing import Any

import numpy as np
from ml_dtypes import finfo
from numpy.lib.array_utils import normalize_axis_index

from ..array import CLArray, as_shape, asarray
from ..base.dtypes import FLOAT64, UINT64, int_range, is_float
from ..base.layout import Shape, broadcast_shapes
from ..routines.results import deliver
from .stream import NORMAL, UNIFORM, UP_TO, Stream
from .subsets import distinct_integers, shuffled_range


def _shape(size: Any, *parameters: Any) -> Shape:
    shapes = [np.shape(parameter) for parameter in parameters]
    if size is None:
        return broadcast_shapes(shapes)
    shape = as_shape(size)
    if broadcast_shapes([shape, *shapes]) != shape:
        raise ValueError(
            f"Output size {shape} is not compatible with broadcast dimensions of inputs {shapes}."
        )
    return shape


def _parameters(*values: Any) -> list[Any]:
    return [asarray(x, FLOAT64) if isinstance(x, CLArray) or np.ndim(x) else float(x) for x in values]


def _check_not_negative(name: str, value: Any) -> None:
    if np.any(value < 0):
        raise ValueError(f"{name} < 0")


def _plain(values: Any, size: Any) -> Any:
    """A single draw is a Python float, as in NumPy."""
    return values.item() if size is None and not values.ndim else values


def _standard(name: str, sample: Any, size: Any, dtype: Any, out: Any) -> Any:
    dtype = np.dtype(dtype)
    if dtype not in UNIFORM:
        raise TypeError(f"Unsupported dtype {dtype!r} for {name}")
    if out is None:
        return _plain(sample(dtype, _shape(size)), size)
    if out.dtype != dtype:
        raise TypeError(f"Supplied output array has the wrong type. Expected {dtype}, got {out.dtype}")
    if size is not None and as_shape(size) != out.shape:
        raise ValueError("size must match out.shape when used together")
    return deliver(sample(dtype, out.shape), out)


def random(stream: Stream, size: Any = None, dtype: Any = FLOAT64, out: Any = None) -> Any:
    return _standard("random", lambda t, shape: stream.draw(UNIFORM[t], shape), size, dtype, out)


def standard_normal(stream: Stream, size: Any = None, dtype: Any = FLOAT64, out: Any = None) -> Any:
    return _standard("standard_normal", lambda t, shape: stream.draw(NORMAL[t], shape), size, dtype, out)


def standard_exponential(
    stream: Stream, size: Any = None, dtype: Any = FLOAT64, method: str = "zig", out: Any = None
) -> Any:
    return _standard(
        "standard_exponential", lambda t, shape: -np.log1p(-random(stream, shape, t)), size, dtype, out
    )


def uniform(stream: Stream, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    low, high = _parameters(low, high)
    shape, width = _shape(size, low, high), high - low
    if not np.all(np.isfinite(width)):
        raise OverflowError("high - low range exceeds valid bounds")
    return _plain(low + width * random(stream, shape), size)


def _located(stream: Stream, sample: Any, loc: Any, scale: Any, size: Any) -> Any:
    loc, scale = _parameters(loc, scale)
    _check_not_negative("scale", scale)
    return loc + scale * sample(stream, _shape(size, loc, scale))


def normal(stream: Stream, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return _plain(_located(stream, standard_normal, loc, scale, size), size)


def lognormal(stream: Stream, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
    return _plain(np.exp(_located(stream, standard_normal, mean, sigma, size)), size)


def exponential(stream: Stream, scale: Any = 1.0, size: Any = None) -> Any:
    return _plain(_located(stream, standard_exponential, 0, scale, size), size)


def laplace(stream: Stream, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    def sample(stream: Stream, shape: Shape) -> Any:
        return standard_exponential(stream, shape) - standard_exponential(stream, shape)

    return _plain(_located(stream, sample, loc, scale, size), size)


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
    shape, (least, most) = _shape(size, low, high), int_range(dtype)
    if prod(shape):
        if np.any(low < least) or np.any(high > most + (not endpoint)):
            raise ValueError(f"low or high is out of bounds for {dtype}")
        if np.any(low > high if endpoint else low >= high):
            raise ValueError("low > high" if endpoint else "low >= high")
    if isinstance(low, CLArray):
        first, last = low.astype(UINT64), high.astype(UINT64) - low.astype(UINT64) - int(not endpoint)
    else:
        first, last = low % 2**64, (high - low - (not endpoint)) % 2**64
    return (stream.draw(UP_TO, shape, last) + first).astype(dtype, copy=False)


def permutation(stream: Stream, x: Any, axis: int = 0) -> Any:
    if np.ndim(x) == 0:
        return shuffled_range(stream, max(operator.index(x), 0))
    x = asarray(x)
    return x.take(shuffled_range(stream, x.shape[normalize_axis_index(axis, x.ndim)]), axis)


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
    if not (p >= 0).all():
        raise ValueError("Probabilities are not non-negative")
    if abs(float(p.sum()) - 1) > finfo(given.dtype if is_float(given.dtype) else FLOAT64).eps ** 0.5:
        raise ValueError("Probabilities do not sum to 1")
    return p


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
    shape = _shape(size)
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


ON_DEVICE = {
    function.__name__: function
    for function in (
        random,
        standard_normal,
        standard_exponential,
        uniform,
        normal,
        lognormal,
        exponential,
        laplace,
        integers,
        permutation,
        shuffle,
        choice,
    )
}
