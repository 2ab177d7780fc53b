"""Values to and from NumPy arrays, and waiting for them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..base.dtypes import DType, device_dtype
from ..base.layout import Layout, dense, dense_like
from ..base.tracing import pin
from ..cl.context import Context, all_contexts
from ..cl.transfer import SMALL_UPLOAD
from ..codegen.form import VIEW_FORM
from . import policy
from .launcher import catch_up, compute, compute_all, launch_dropped
from .node import Node, computed
from .record import convert, own_memory

PAGE_BYTES = 1 << 13  # that come to the host in the time of one element


def host_array(data: Any, dtype: Any = None) -> np.ndarray:
    """`np.asarray`, except that it refuses to drop a mask."""
    if type(data) is not np.ndarray and isinstance(data, np.ndarray) and isinstance(data, np.ma.MaskedArray):
        raise TypeError(
            "a CLArray has no mask, so a masked array would lose it: "
            "pass x.filled(np.nan), or x.data and x.mask separately"
        )
    return np.asarray(data, dtype)


def upload(context: Context, host: np.ndarray, dtype: DType | None = None, order: str | None = "K") -> Node:
    """A copy on the device, by default with the host array's order of axes."""
    dtype = device_dtype(host.dtype) if dtype is None else dtype
    layout = dense_like(Layout(dtype, host.shape, _steps(host)), dtype, order)
    launch_dropped(context)
    packed = np.asarray(host.transpose(layout.memory_order()), dtype, order="C")
    node = computed(context, layout, context.upload(packed))
    if 0 < packed.nbytes <= SMALL_UPLOAD:
        node.learn().page = packed.reshape(-1).view(np.uint8).copy()
    return node


def _steps(host: np.ndarray) -> tuple[int, ...]:
    return tuple(stride // host.itemsize for stride in host.strides)


def download(node: Node) -> np.ndarray:
    """A host copy, with the node's order of axes."""
    context, layout = node.context, node.layout
    if not layout.size:
        return np.empty(layout.shape, layout.dtype)
    with context.lock:
        offset = 0
        if node.form is not None and not node.is_pending:
            if node.form is VIEW_FORM and layout.dense and node.sources[0].form is None:
                (offset,), (node,) = node.scalars, node.sources
            else:
                node = convert(node, layout := dense_like(layout, layout.dtype))
        compute(node)
        size = layout.dtype.itemsize
        raw = _read_bytes(node, offset * size, layout.nbytes)
    return np.ndarray(layout.shape, layout.dtype, raw, 0, tuple(stride * size for stride in layout.strides))


def _read_bytes(node: Node, start: int, count: int) -> np.ndarray:
    """A small read brings its neighbours along, and the host keeps them until the array is written to."""
    facts = node.facts
    if facts is None or facts.page is None or not 0 <= start - facts.start <= facts.page.size - count:
        launch_dropped(node.context)
        first = start // PAGE_BYTES * PAGE_BYTES
        length = min(PAGE_BYTES, node.layout.nbytes - first)
        if start + count > first + length or not node.is_held:
            return node.context.download(node.buffer, start, count)
        page = node.context.download(node.buffer, first, length)
        facts = node.learn()
        facts.page, facts.start = page, first
    return facts.page[start - facts.start : start - facts.start + count].copy()


def check(node: Node, judge: Callable[[np.ndarray], None]) -> None:
    """Show a few values to `judge`, whose only effect is to raise if they are wrong.

    Unlike a download, this can be configured: the operator then checks at every run.
    """
    layout = dense(node.dtype, node.shape)
    with node.context.lock:
        node = own_memory(node) if node.layout is layout else convert(node, layout)
        compute(node)
        # A tape keeps the judge, so it must hold no traced length.
        dtype, shape = layout.dtype, (-1,) if len(layout.shape) == 1 else tuple(map(pin, layout.shape))
        node.context.check(node.buffer, layout.nbytes, lambda raw: judge(raw.view(dtype).reshape(shape)))


def wait(node: Node) -> None:
    compute(node)
    launch_dropped(node.context)
    node.context.finish()


def synchronize() -> None:
    """Compute every array that is still pending, on every device, and block until all is done."""
    for context in all_contexts():
        with context.lock:
            catch_up(context)
            compute_all(policy.held(context)[::-1])
        context.finish()
