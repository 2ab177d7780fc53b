"""What NumPy allows, refuses and warns of in a cast or an assignment."""

from functools import lru_cache
from typing import Any

import numpy as np

from ..base import layout
from ..base.dtypes import DType, device_dtype, kind_letter
from ..base.errors import warn
from ..base.layout import Layout
from ..codegen.casts import cast_op, saturating_cast_op
from ..codegen.form import Form, elementwise_form
from ..graph import host
from ..graph.storage import SCALAR, View


@lru_cache(4096)
def cast_outline(source: Layout, dtype: Any, order: Any, saturate: bool) -> tuple[Form, Layout]:
    dtype = exact_dtype(dtype)
    op = (saturating_cast_op if saturate else cast_op)(source.dtype, dtype)
    return elementwise_form(op, source.dtype.char), layout.dense_like(source, dtype, order)


def cast_on_host(values: Any, dtype: DType) -> None:
    (values if dtype.kind == "c" else values.real).astype(dtype)


def has_order(source: Layout, order: Any) -> bool:
    """Whether an array can serve as it is, where `order` is asked for."""
    letter = layout.order_letter(order, "K")
    return letter == "K" or (letter != "F" and source.c_contiguous) or (letter != "C" and source.f_contiguous)


def exact_dtype(dtype: Any) -> DType:
    """For where the user may be after the bytes themselves."""
    if not np.dtype(dtype).isnative:
        raise TypeError(f"a CLArray has native byte order: use x.get().astype({np.dtype(dtype).str!r})")
    return device_dtype(dtype)


def check_scalar_fits(value: Any, dtype: DType) -> None:
    """NumPy wraps an array's elements into a signed integer dtype, but refuses to wrap a scalar."""
    is_scalar = value._flags & SCALAR if isinstance(value, View) else isinstance(value, np.generic)
    if is_scalar and kind_letter(value.dtype) in "iuf" and not np.can_cast(value.dtype, dtype):

        def judge(scalar: Any) -> None:
            np.empty(1, dtype)[0] = scalar[()]

        host.check(value._value(), judge) if isinstance(value, View) else judge(value)


def warn_if_imaginary_is_lost(source: DType, target: DType) -> None:
    if source.kind == "c" and target.kind not in "bc":
        message = "Casting complex values to real discards the imaginary part"
        warn(message, np.exceptions.ComplexWarning, stacklevel=3)
