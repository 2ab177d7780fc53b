"""Scans, masks, gathers, sorts, order statistics and counts."""

import numpy as np

from ..workload import side, uniform, workload

_LONG, _SQUARE = uniform(1), uniform(1, shape=lambda n: (n, n))
_THREES = uniform(1, shape=lambda n: (n * n // 3, 3))


def _ordering(name, inputs, code, torch=None, **details):
    workload(
        name, "ordering", inputs, code, versions={"torch": torch} | details.pop("versions", {}), **details
    )


def _centred(rng):
    """NumPy's float32 running sum stalls at 2^24 times the terms' size, so these wander around zero."""
    return [rng.integers(-8, 8, side() ** 2, "i1", endpoint=True).astype("f4")]


def _unit(rng):
    return [rng.random(side() ** 2, "f4")]


def _indexed(length):
    def make(rng):
        count = side() ** 2 // 4
        return [
            rng.random(length or count, "f4"),
            rng.integers(0, length or count, count),
            rng.random(count, "f4"),
        ]

    return make


def _runs(rng):
    count = side() ** 2 // 4
    return [np.arange(count) // 3001, rng.random(count, "f4")]


def _added_at(xp, a, i, w):
    xp.add.at(a := a.copy(), i, w)
    return a


def _assigned(xp, a, i, w):
    a = a.copy()
    a[i] = w[i]
    return a


def _embedding(rng):
    return [rng.random((32768, 1024), "f4"), rng.integers(0, 32768, side() ** 2 // 1024)]


def _cloudy_dates(rng):
    values = rng.random((8, 2048, 2048), "f4")
    return [np.where(rng.random(values.shape, "f4") < 0.2, np.float32("nan"), values)]


def _cumsum(name, inputs, axis):
    _ordering(
        name, inputs, lambda xp, a: xp.cumsum(a, axis), lambda xp, a: xp.cumsum(a, axis or 0), rtol=1e-4
    )


def _sort(name, inputs, axis):
    _ordering(name, inputs, lambda xp, a: xp.sort(a, axis), lambda xp, a: xp.sort(a, axis).values)


_cumsum("cumsum", _centred, None)  # CuPy is three times slower if it is given the axis
_cumsum("cumsum(axis=0)", _SQUARE, 0)
_cumsum("cumsum(axis=1)", _SQUARE, 1)
_cumsum("cumsum, rows of 3", _THREES, 1)

_ordering("a[a > .5]", _unit, lambda xp, a: a[a > 0.5], lambda xp, a: a[a > 0.5])
_ordering("row lookup", _embedding, lambda xp, a, i: a[i], lambda xp, a, i: a[i])
_ordering("random gather", _indexed(0), lambda xp, a, i, _: a[i], lambda xp, a, i, _: a[i])

_sort("sort", _unit, 0)
_sort("sort, 2^20", uniform(1, shape=lambda n: 1 << 20), 0)
_sort("sort(axis=1)", _SQUARE, 1)
_sort("sort, rows of 256", uniform(1, shape=lambda n: (n * n // 256, 256)), 1)
_sort("sort, rows of 3", _THREES, 1)
_ordering(
    "stable argsort",
    uniform(1, shape=lambda n: n * n // 4),
    lambda xp, a: xp.argsort(a, kind="stable"),
    lambda xp, a: xp.argsort(a, stable=True),
)
_ordering(
    "top 10",
    lambda rng: [rng.random(10**7, "f4")],
    lambda xp, a: xp.sort(a[xp.argpartition(a, -10)[-10:]]),
    lambda xp, a: xp.topk(a, 10).values.flip(0),
)
_ordering(
    "searchsorted",
    lambda rng: [np.sort(rng.random(1 << 16, "f4")), rng.random(side() ** 2 // 4, "f4")],
    lambda xp, a, v: xp.searchsorted(a, v),
    lambda xp, a, v: xp.searchsorted(a, v),
)
_ordering("unique labels", uniform(1, "i4"), lambda xp, a: xp.unique(a), lambda xp, a: xp.unique(a))

# PyTorch's median is the lower middle value, and its quantile refuses this many elements.
_ordering("percentiles", _unit, lambda xp, a: xp.percentile(a, [2, 98]))
_ordering("median(axis=1)", _SQUARE, lambda xp, a: xp.median(a, 1))
_ordering("nanmedian of 8 dates", _cloudy_dates, lambda xp, a: xp.nanmedian(a, 0))

_ordering(
    "histogram", _unit, lambda xp, a: xp.histogram(a, 256, (0, 1))[0], lambda xp, a: xp.histc(a, 256, 0, 1)
)
_ordering("bincount", uniform(1, "i4"), lambda xp, a: xp.bincount(a), lambda xp, a: xp.bincount(a))
_ordering(
    "weighted bincount",
    _indexed(1000),
    lambda xp, _, i, w: xp.bincount(i, w),
    lambda xp, _, i, w: xp.bincount(i, w.double()),
)
_ordering(
    "weighted bincount, long runs",
    _runs,
    lambda xp, i, w: xp.bincount(i, w),
    lambda xp, i, w: xp.bincount(i, w.double()),
)
_ordering("add.at", _indexed(0), _added_at, lambda xp, a, i, w: a.index_add(0, i, w))
# Where an index repeats, CuPy and PyTorch let any of its values win, so here those are equal.
_ordering("a[i] = v", _indexed(0), _assigned, lambda xp, a, i, w: a.index_put((i,), w[i]))
_ordering(
    "convolve, 31 taps",
    lambda rng: [rng.random(side() ** 2 // 4, "f4"), rng.random(31, "f4")],
    lambda xp, a, v: xp.convolve(a, v, "same"),
)
