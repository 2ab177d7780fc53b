"""Indexing a store. Nothing here decodes more than it selects."""

from typing import Any, TypeAlias

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import FLOAT32, INT64
from ..graph.node import Node
from .blocks import BlockStore
from .coded import CodedStore, stored_codes
from .selection import Picked, Window, spelled_out

Store: TypeAlias = CodedStore | BlockStore


def _is_basic(item: Any) -> bool:
    return item is None or item is Ellipsis or type(item) in (int, slice) or isinstance(item, np.integer)


def is_basic(key: tuple[Any, ...]) -> bool:
    return all(map(_is_basic, key))


def select(store: Store, window: Window, key: tuple[Any, ...]) -> tuple[Store, Window] | CLArray:
    if is_basic(key):
        return store, window.indexed(key)
    key = tuple(i if _is_basic(i) or isinstance(i, CLArray) else _host_index(i) for i in key)
    return _look_up(store, window, key) or _pick(store, Picked(window, key))


def _host_index(item: Any) -> np.ndarray:
    array = np.asarray(item)
    return array.astype(INT64) if not array.size and not isinstance(item, np.ndarray) else array


def _look_up(store: Store, window: Window, key: tuple[Any, ...]) -> tuple[Store, Window] | None:
    """One array of indices among slices, along an axis without blocks: the granularity survives."""
    advanced = [item for item in key if not (item is None or item is Ellipsis or type(item) is slice)]
    if len(advanced) > 1:
        return None
    (indices,) = advanced
    if indices.dtype.kind not in "iu" and (indices.dtype.kind, indices.ndim) != ("b", 1):
        return None
    sliced = window.indexed(tuple(slice(None) if item is indices else item for item in key))
    axis = next(place for place, item in enumerate(spelled_out(key, len(window.shape))) if item is indices)
    stored = sliced.axes[axis]
    if stored is None or (stored == store.axis and store.block_size):
        return None
    start, step = sliced.starts[stored], sliced.steps[axis]
    like: Any = indices if isinstance(indices, CLArray) else None
    choices = np.arange(start, start + step * sliced.shape[axis], step, like=like)
    rows = asarray(choices[indices], device=store.context)
    taken = store.taken(stored, rows)

    def renumbered(axes: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return tuple(a if a is None or a < stored else a + rows.ndim - 1 for a in axes)

    new_axes = range(stored, stored + rows.ndim)
    return taken, Window(
        (*sliced.shape[:axis], *rows.shape, *sliced.shape[axis + 1 :]),
        (*renumbered(sliced.axes[:axis]), *new_axes, *renumbered(sliced.axes[axis + 1 :])),
        (*sliced.steps[:axis], *[1] * rows.ndim, *sliced.steps[axis + 1 :]),
        (*sliced.starts[:stored], *[0] * rows.ndim, *sliced.starts[stored + 1 :]),
    )


def _pick(store: Store, picked: Picked) -> tuple[Store, Window] | CLArray:
    """Any other key. Each element takes its parameters along, which a GGUF block has no room for."""
    if isinstance(store, BlockStore):
        return CLArray._of(store.values(picked, FLOAT32))
    codes = store.codes(picked)

    def parameter(name: str) -> Any:
        whole = getattr(store, name)
        if isinstance(whole, CLArray) and whole.size == 1 and store.axis is None:
            return whole.reshape([1] * codes.ndim)
        values = store.parameter(name, picked)
        return CLArray._of(values).copy() if isinstance(values, Node) else values

    along = (None, None) if store.axis is None or not codes.ndim else (codes.ndim - 1, 1)
    data = stored_codes(codes, store.scheme)
    new = CodedStore(store.scheme, codes.shape, data, parameter("scale"), parameter("zero_point"), *along)
    return new.calibrating(store.calibrated), Window.whole(codes.shape)
