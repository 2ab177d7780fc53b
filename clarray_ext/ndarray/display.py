"""Arrays as text, downloading only the elements that are printed."""

import numpy as np

from ..base.layout import Layout
from ..graph.host import download, wait
from ..graph.record import view
from ..graph.storage import View


def to_text(array: View, prefix: str = "") -> str:
    """`str` of the array, or with a prefix such as "CLArray(" the values as `repr` prints them."""
    layout, settings = array._layout, np.get_printoptions()
    separator = ", " if prefix else " "
    if layout.size <= settings["threshold"]:
        host = download(array._value())
        return np.array2string(host, separator=separator, prefix=prefix) if prefix else str(host)
    wait(array._storage.node)
    edge = settings["edgeitems"]
    # Each long axis becomes two: which end, and the position within that end.
    shape, strides, kept = [], [], []
    for n, stride in zip(layout.shape, layout.strides, strict=True):
        long = n > 2 * edge
        shape += [2, edge] if long else [n]
        strides += [(n - edge) * stride, stride] if long else [stride]
        kept.append(2 * edge if long else n)
    host = download(view(array._value(), Layout(layout.dtype, tuple(shape), tuple(strides)))).reshape(kept)
    for axis, n in enumerate(layout.shape):
        if n > 2 * edge:  # one more element, for NumPy to print as "..."
            host = np.insert(host, edge, 0, axis)
    return np.array2string(host, separator=separator, prefix=prefix, threshold=0)
