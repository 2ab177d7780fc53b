"""Values to and from NumPy arrays, and waiting for them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..cl.context import Context, all_contexts
from ..dtypes import DType, device_dtype
from ..layout import Layout, dense, dense_like
from .launcher import compute, compute_all, launch_dropped
from .node import VIEW, Node, computed
from .record import convert, own_memory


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
    return computed(context, layout, context.upload(packed))


def _steps(host: np.ndarray) -> tuple[int, ...]:
    return tuple(stride // host.itemsize for stride in host.strides)


def download(node: Node) -> np.ndarray:
    """A host copy, with the node's order of axes."""
    context, layout = node.context, node.layout
    if not layout.size:
        return np.empty(layout.shape, layout.dtype)
    with context.lock:
        launch_dropped(context)
        offset = 0
        if node.buffer is None and not node.is_pending:
            if node.form.kind == VIEW and layout.dense and node.sources[0].buffer is not None:
                (offset,), (node,) = node.scalars, node.sources
            else:
                node = convert(node, layout := dense_like(layout, layout.dtype))
        compute(node)
        size = layout.dtype.itemsize
        raw = context.download(node.buffer, offset * size, layout.nbytes)
    return np.ndarray(layout.shape, layout.dtype, raw, 0, tuple(stride * size for stride in layout.strides))


def check(node: Node, judge: Callable[[np.ndarray], None]) -> None:
    """Show a few values to `judge`, whose only effect is to raise if they are wrong.

    Unlike a download, this can be configured: the operator then checks at every run.
    """
    layout = dense(node.dtype, node.shape)
    with node.context.lock:
        launch_dropped(node.context)
        node = own_memory(node) if node.layout is layout else convert(node, layout)
        compute(node)
        node.context.check(
            node.buffer, layout.nbytes, lambda raw: judge(raw.view(layout.dtype).reshape(layout.shape))
        )


def wait(node: Node) -> None:
    launch_dropped(node.context)
    compute(node)
    node.context.finish()


def synchronize() -> None:
    """Compute every array that is still pending, on every device, and block until all is done."""
    for context in all_contexts():
        launch_dropped(context)
        compute_all(list(context.pending))
        context.finish()
