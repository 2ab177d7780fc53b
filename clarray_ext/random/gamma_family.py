"""The gamma distribution, and those that are made of it."""

from typing import Any

import numpy as np

from ..array import asarray
from ..base.dtypes import FLOAT64
from ..base.layout import Shape
from .arguments import negative, not_positive, one_draw, plain, reals, refuse, shape_of, standard
from .closed_forms import on_device, positive_exponential
from .samplers import GAMMA, POISSON
from .stream import NORMAL, Stream

_GAMMA = GAMMA[FLOAT64]


@one_draw
def standard_gamma(
    stream: Stream, shape: Any, size: Any = None, dtype: Any = FLOAT64, out: Any = None
) -> Any:
    def sample(dtype: Any, extent: Shape) -> Any:
        (given,) = reals(shape, dtype=dtype)
        refuse(negative(shape=given))
        return GAMMA[dtype].draw(stream, extent, given)

    return standard("standard_gamma", sample, size, dtype, out, shape)


@one_draw
def gamma(stream: Stream, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
    shape, scale = reals(shape, scale)
    refuse(negative(shape=shape, scale=scale))
    return plain(scale * _GAMMA.draw(stream, shape_of(size, shape, scale), shape), size)


@one_draw
def chisquare(stream: Stream, df: Any, size: Any = None) -> Any:
    (df,) = reals(df)
    refuse(not_positive(df=df))
    return plain(2 * _GAMMA.draw(stream, shape_of(size, df), df / 2), size)


def _noncentral(stream: Stream, shape: Shape, df: Any, nonc: Any) -> Any:
    """One degree of freedom carries the shift. With none to spare, a Poisson number of further ones does."""
    df, nonc = on_device(df), on_device(nonc)
    is_mixed = (df < 1) & (nonc < 1e18)
    more = POISSON.draw(stream, shape, np.where(is_mixed, nonc / 2, 0))
    central = 2 * _GAMMA.draw(stream, shape, np.where(is_mixed, df / 2 + more, np.maximum(df - 1, 0) / 2))
    return central + np.where(is_mixed, 0, np.square(stream.draw(NORMAL[FLOAT64], shape) + np.sqrt(nonc)))


@one_draw
def noncentral_chisquare(stream: Stream, df: Any, nonc: Any, size: Any = None) -> Any:
    df, nonc = reals(df, nonc)
    refuse(not_positive(df=df) | negative(nonc=nonc))
    return plain(_noncentral(stream, shape_of(size, df, nonc), df, nonc), size)


@one_draw
def noncentral_f(stream: Stream, dfnum: Any, dfden: Any, nonc: Any, size: Any = None) -> Any:
    dfnum, dfden, nonc = reals(dfnum, dfden, nonc)
    refuse(not_positive(dfnum=dfnum, dfden=dfden) | negative(nonc=nonc))
    shape = shape_of(size, dfnum, dfden, nonc)
    ratio = _noncentral(stream, shape, dfnum, nonc) / _GAMMA.draw(stream, shape, dfden / 2)
    return plain(ratio * (dfden / dfnum / 2), size)


@one_draw
def standard_t(stream: Stream, df: Any, size: Any = None) -> Any:
    (df,) = reals(df)
    refuse(not_positive(df=df))
    shape = shape_of(size, df)
    return plain(
        stream.draw(NORMAL[FLOAT64], shape) * np.sqrt(df / 2 / _GAMMA.draw(stream, shape, df / 2)), size
    )


def _in_parts(stream: Stream, shape: Shape, a: Any, least: Any) -> tuple[Any, Any]:
    """(g, e) for the gamma number g * exp(-e / least), which underflows at a small shape."""
    return _GAMMA.draw(stream, shape, a + 1), positive_exponential(stream, shape) * (least / a)


def _gamma_ratio(stream: Stream, shape: Shape, a: Any, b: Any) -> Any:
    if isinstance(a, float) and isinstance(b, float) and a > 0.1 and b > 0.1:
        return _GAMMA.draw(stream, shape, a) / _GAMMA.draw(stream, shape, b)
    least = np.minimum(a, b)
    (top, top_fall), (bottom, bottom_fall) = (_in_parts(stream, shape, x, least) for x in (a, b))
    return top / bottom * np.exp((bottom_fall - top_fall) / least)


@one_draw
def f(stream: Stream, dfnum: Any, dfden: Any, size: Any = None) -> Any:
    dfnum, dfden = reals(dfnum, dfden)
    refuse(not_positive(dfnum=dfnum, dfden=dfden))
    return plain(
        _gamma_ratio(stream, shape_of(size, dfnum, dfden), dfnum / 2, dfden / 2) * (dfden / dfnum), size
    )


@one_draw
def beta(stream: Stream, a: Any, b: Any, size: Any = None) -> Any:
    a, b = reals(a, b)
    refuse(not_positive(a=a, b=b))
    return plain(1 / (1 + _gamma_ratio(stream, shape_of(size, a, b), b, a)), size)


@one_draw
def dirichlet(stream: Stream, alpha: Any, size: Any = None) -> Any:
    alpha = asarray(alpha, FLOAT64)
    if alpha.ndim != 1:
        raise ValueError(f"alpha must have one axis, not {alpha.ndim}")
    refuse(negative(alpha=alpha))
    shape = (*shape_of(size), alpha.size)
    # One scale for all keeps `fall` finite at the tiniest alpha. Where that is 0, it gives a weight of 0.
    weights, fall = _in_parts(stream, shape, alpha, 1e-20)
    weights = weights * np.exp((fall.min(-1, keepdims=True, initial=1e308) - fall) / 1e-20)
    total = weights.sum(-1, keepdims=True)
    return np.where(total == 0, 0, weights / total)
