"""Elementwise functions that are not ufuncs."""

from typing import Any

import numpy as np

from ..array import CLArray
from ..dispatch import implements, run
from ..dtypes import device_dtype
from ..graph.host import host_array
from ..graph.record import apply, convert
from ..layout import broadcast_shapes, dense
from ..ufuncs import selection
from ..ufuncs.call import as_mask
from ..ufuncs.reduction import NO_VALUE
from .results import deliver


@implements(np.where)
def where(condition: Any, x: Any = NO_VALUE, y: Any = NO_VALUE, /) -> Any:
    if x is NO_VALUE and y is NO_VALUE:
        return run(np.nonzero, (condition,), {})
    if x is NO_VALUE or y is NO_VALUE:
        raise ValueError("either both or neither of x and y should be given")
    return CLArray._of(selection.where(condition, x, y))


@implements(np.clip)
def clip(
    a: Any,
    a_min: Any = NO_VALUE,
    a_max: Any = NO_VALUE,
    out: Any = None,
    *,
    min: Any = NO_VALUE,
    max: Any = NO_VALUE,
    dtype: Any = None,
    where: Any = True,
    casting: Any = "same_kind",
) -> Any:
    if a_min is NO_VALUE and a_max is NO_VALUE:
        a_min, a_max = (None if bound is NO_VALUE else bound for bound in (min, max))
    elif a_min is NO_VALUE or a_max is NO_VALUE:
        raise TypeError("clip() needs both a_min and a_max; either may be None")
    elif min is not NO_VALUE or max is not NO_VALUE:
        raise ValueError(
            "Passing `min` or `max` keyword argument when `a_min` and `a_max` are provided is forbidden."
        )
    node = selection.clip(a, a_min, a_max, None if dtype is None else device_dtype(dtype))
    if out is None or (where is True and out.shape == node.shape):
        return deliver(node, out, casting)
    result = CLArray._of(convert(node, dense(node.dtype, broadcast_shapes([node.shape, out.shape]))))
    np.copyto(out, result, casting, where)
    return out


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if not isinstance(dst, CLArray):
        np.copyto(dst, src.get() if isinstance(src, CLArray) else src, casting, np.asarray(where))
        return
    src = src if isinstance(src, CLArray) or np.isscalar(src) else host_array(src)
    np.copyto(
        np.empty(0, dst.dtype), src if np.isscalar(src) else np.empty(0, src.dtype), casting
    )  # its checks
    if where is True:
        dst[...] = src
    else:
        mask = as_mask(where, dst.context)
        dst[...] = CLArray._of(apply(selection.where_op(dst.dtype), dst._assignable(src), dst._value(), mask))
