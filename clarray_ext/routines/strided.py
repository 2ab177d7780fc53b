"""Views with strides of the caller's choosing."""

import operator
from typing import Any

import numpy as np

from ..array import CLArray, as_shape, asarray
from ..base.layout import Layout, Shape, dense
from ..graph.storage import READ_ONLY
from ..ndarray.dispatch import implements


# Not repeatable: the bounds depend on where in its buffer the array lies.
@implements(np.lib.stride_tricks.as_strided, fallback=False, repeatable=False)
def as_strided(
    x: Any,
    shape: Any = None,
    strides: Any = None,
    subok: bool = False,
    writeable: bool = True,
    *,
    check_bounds: Any = None,
) -> CLArray:
    """The bounds are always checked, since a stray access on a device harms other arrays."""
    if isinstance(x, np.ndarray):  # the strides describe host memory, and writes to a copy would be lost
        checks: Any = {"check_bounds": True} if check_bounds else {}
        result = asarray(np.lib.stride_tricks.as_strided(x, shape, strides, **checks))
        result.flags.writeable = False
        return result
    x = asarray(x)
    shape = x.shape if shape is None else as_shape(tuple(shape))
    if strides is None and x.flags.c_contiguous:  # NumPy then packs the new shape
        strides = [step * x.itemsize for step in dense(x.dtype, shape).strides]
    steps = _in_elements(x.strides if strides is None else strides, shape, x.itemsize)
    layout = Layout(x.dtype, shape, steps)
    start, stop = ((x._offset + reach) * x.itemsize for reach in (layout.low, layout.high + 1))
    available = x._storage.node.layout.nbytes
    if layout.size and (start < 0 or stop > available):
        raise ValueError(
            f"the view would be out of bounds: it spans bytes {start} to {stop} of a buffer of {available}"
        )
    return x._view(layout, flags=0 if writeable else READ_ONLY)


def _in_elements(strides: Any, shape: Shape, itemsize: int) -> Shape:
    strides = tuple(map(operator.index, strides))
    if len(strides) != len(shape):
        raise ValueError(f"mismatch in length of strides {strides} and shape {shape}")
    if any(stride % itemsize for stride, length in zip(strides, shape, strict=True) if length > 1):
        raise ValueError(f"strides on a device are multiples of the item size, {itemsize}: got {strides}")
    return tuple(stride // itemsize for stride in strides)
