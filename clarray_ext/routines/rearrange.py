"""roll, repeat, tile and pad. Their results are pending, so a stencil over them is one kernel."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..array import CLArray, as_shape, asarray
from ..base.dtypes import is_float
from ..base.errors import Unsupported
from ..base.layout import dense_like
from ..ndarray.dispatch import implements
from .creation import empty, full, zeros
from .fallback import on_host
from .joining import concatenate
from .remap import Rule, remap

_STATISTICS: dict[str, Any] = {"maximum": np.max, "minimum": np.min, "mean": np.mean, "median": np.median}
_PAD_KEYWORDS = {
    "constant": {"constant_values"},
    "linear_ramp": {"end_values"},
    **{mode: {"reflect_type"} for mode in ("reflect", "symmetric")},
    **{mode: {"stat_length"} for mode in _STATISTICS},
    **{mode: set() for mode in ("edge", "wrap", "empty")},
}


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> CLArray:
    a = asarray(a)
    if axis is None:
        return roll(a.ravel(), shift, 0).reshape(a.shape)
    axes = normalize_axis_tuple(axis, a.ndim, allow_duplicate=True)
    if type(shift) is int:
        pairs: Any = [(shift, axis) for axis in axes]
    elif (pairs := np.broadcast(on_host(shift), axes)).ndim > 1:
        raise ValueError("'shift' and 'axis' should be scalars or 1D sequences")
    shifts = dict.fromkeys(sorted(axes), 0)
    for distance, along in pairs:
        shifts[along] += int(distance)
    if not a.size or not shifts:
        return a.copy("K")
    rules = {k: Rule("roll", a.shape[k], -distance % a.shape[k]) for k, distance in shifts.items()}
    return remap(a, rules, order=tuple(dense_like(a._layout, a.dtype).memory_order()))


def _shifts(function: Any, sign: int) -> None:
    @implements(function)
    def shift(x: Any, axes: Any = None) -> CLArray:
        x = asarray(x)
        axes = normalize_axis_tuple(range(x.ndim) if axes is None else axes, x.ndim, allow_duplicate=True)
        return roll(x, [sign * (x.shape[axis] // 2) for axis in axes], axes)


_shifts(np.fft.fftshift, 1)
_shifts(np.fft.ifftshift, -1)


@implements(np.repeat)
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a = asarray(a)
    if axis is None or not a.ndim:
        a, axis = a.ravel(), axis or 0
    axis = normalize_axis_index(axis, a.ndim)
    counts = repeats if isinstance(repeats, CLArray | np.ndarray) else np.asarray(on_host(repeats), np.intp)
    if counts.dtype.kind not in "biu":
        raise TypeError(
            f"Cannot cast array data from {counts.dtype!r} to dtype('int64') according to the rule 'safe'"
        )
    if counts.ndim > 1 or counts.size not in (1, a.shape[axis]):
        raise ValueError(
            f"operands could not be broadcast together with shape ({a.shape[axis]},) {counts.shape}"
        )
    least = int(counts.item() if counts.size == 1 else counts.min(initial=0))
    if least < 0:
        raise ValueError("repeats may not contain negative values.")
    if counts.size != 1:
        ends = np.cumsum(asarray(counts), dtype=np.intp)
        places = np.arange(int(ends[-1]) if ends.size else 0, like=a)
        return np.take(a, np.searchsorted(ends, places, "right"), axis)
    if not a.size or not least:
        return empty([n * least if k == axis else n for k, n in enumerate(a.shape)], a.dtype)
    return remap(a, {axis: Rule("repeat", a.shape[axis] * least, period=least)}) if least > 1 else a.copy()


def _cycled(extent: int, length: int, before: int = 0) -> Rule:
    return Rule("wrap", length, -before % extent, extent) if extent > 1 else Rule("edge", length)


@implements(np.tile)
def tile(A: Any, reps: Any) -> CLArray:
    a, counts = asarray(A), as_shape(tuple(reps) if np.iterable(reps) else reps)
    a, counts = a[(None,) * (len(counts) - a.ndim) + (...,)], (1,) * (a.ndim - len(counts)) + counts
    shape = tuple(map(operator.mul, a.shape, counts))
    if 0 in shape:
        return empty(shape, a.dtype)
    if all(1 in pair for pair in zip(a.shape, counts, strict=True)):
        return asarray(np.broadcast_to(a, shape), order="C", copy=True)
    return remap(a, {k: _cycled(a.shape[k], shape[k]) for k, count in enumerate(counts) if count > 1})


@implements(np.resize)
def resize(a: Any, new_shape: Any) -> CLArray:
    a, shape = asarray(a).ravel(), as_shape(new_shape)
    size = int(np.prod(shape))
    return remap(a, {0: _cycled(a.size, size)}).reshape(shape) if a.size and size else zeros(shape, a.dtype)


def _pairs(value: Any, rank: int) -> list[list[Any]]:
    """A (before, after) pair for each axis."""
    return [list(pair) for pair in np.broadcast_to(on_host(value), (rank, 2))]


def _widths(pad_width: Any, rank: int) -> list[list[int]]:
    if isinstance(pad_width, dict):
        given = {normalize_axis_index(axis, rank): width for axis, width in pad_width.items()}
        pad_width = [np.broadcast_to(given.get(axis, 0), 2) for axis in range(rank)]
    widths = np.asarray(on_host(pad_width))
    if widths.dtype.kind != "i":
        raise TypeError("`pad_width` must be of integral type.")
    if widths.min(initial=0) < 0:
        raise ValueError("index can't contain negative values")
    return np.broadcast_to(widths, (rank, 2)).tolist() if rank else []


def _border(mode: str, extent: int, before: int, after: int) -> Rule:
    length = before + extent + after
    if mode == "wrap":
        return _cycled(extent, length, before)
    if mode in ("reflect", "symmetric") and extent > 1:
        period = 2 * extent - 2 * (mode == "reflect")
        return Rule("mirror", length, -before % period, period, period - (mode == "symmetric"))
    return Rule("constant" if mode == "constant" else "edge", length, -before)


@implements(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> CLArray:
    a = asarray(array)
    widths = _widths(pad_width, a.ndim)
    if callable(mode) or kwargs.get("reflect_type") == "odd":
        raise Unsupported("this mode has no device version")
    if mode not in _PAD_KEYWORDS:
        raise ValueError(f"mode {mode!r} is not supported")
    if unknown := kwargs.keys() - _PAD_KEYWORDS[mode]:
        raise ValueError(f"unsupported keyword arguments for mode {mode!r}: {unknown}")
    mode = "constant" if mode == "empty" else mode
    padded = [axis for axis in range(a.ndim) if any(widths[axis])]
    if mode != "constant" and any(not a.shape[axis] for axis in padded):
        raise ValueError("can't extend an empty axis using modes other than 'constant' or 'empty'")
    if not padded:
        return asarray(a, order="A", copy=True)
    if a.size and (mode in _STATISTICS or mode == "linear_ramp"):
        setting = _pairs(
            kwargs.get("end_values", 0) if mode == "linear_ramp" else kwargs.get("stat_length"), a.ndim
        )
        for axis in padded:
            before, after = (
                _margin(a, axis, mode, side, widths[axis][side], setting[axis][side]) for side in (0, 1)
            )
            a = concatenate([before, a, after], axis, dtype=a.dtype, casting="unsafe")
        return a
    values, fortran = kwargs.get("constant_values", 0), a.flags.f_contiguous and not a.flags.c_contiguous
    uniform = np.ndim(values) == 0
    constant = np.asarray(on_host(values)).astype(a.dtype)[()] if uniform else 0
    if a.size:
        rules = {axis: _border(mode, a.shape[axis], *widths[axis]) for axis in padded}
        result = remap(a, rules, constant, tuple(range(a.ndim))[::-1] if fortran else None)
    else:
        result = full([n + sum(pair) for n, pair in zip(a.shape, widths, strict=True)], constant, a.dtype)
    for axis, (first, last) in enumerate([] if uniform else _pairs(values, a.ndim)):
        lines = result.swapaxes(0, axis)
        lines[: widths[axis][0]], lines[len(lines) - widths[axis][1] :] = first, last
    return result


def _margin(a: CLArray, axis: int, mode: str, side: int, width: int, setting: Any) -> Any:
    """What goes before (side 0) or after an axis, for the modes that compute it."""
    lines = a.swapaxes(0, axis)
    if not width:
        margin = lines[:0]
    elif mode == "linear_ramp":
        margin = np.linspace(setting, lines[-side], width, endpoint=False, dtype=a.dtype)[:: 1 - 2 * side]
    else:
        count = len(lines) if setting is None else round(setting)
        if count < 0:
            raise ValueError("index can't contain negative values")
        value = _STATISTICS[mode](
            lines[max(len(lines) - count, 0) :] if side else lines[:count], 0, keepdims=True
        )
        value = np.rint(value) if a.dtype.kind in "iu" and is_float(value.dtype) else value
        margin = np.broadcast_to(value, (width, *lines.shape[1:]))
    return margin.swapaxes(0, axis)
