"""Turns what users pass into operands: nodes and host scalars."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..base.dtypes import DType, device_dtype
from ..base.tracing import Traced, peek
from ..cl.context import Context, current_context
from ..graph.host import host_array, upload
from ..graph.node import Node
from ..graph.storage import View

WEAK = (int, float, complex)  # Python scalars, which adopt the other operands' dtype (NEP 50)


def context_of(values: Iterable[Any]) -> Context:
    """The context of the first device array among `values`, or else the current one."""
    for value in values:
        if isinstance(value, View):
            return value._storage.node.context
        if type(value) is Node:
            return value.context
    return current_context()


def as_operand(value: Any, context: Context) -> Any:
    """A node, a Python scalar or a NumPy scalar. Host arrays are copied now, since they may change."""
    if isinstance(value, View):
        return value._value()
    if (
        type(value) in WEAK
        or type(value) is Node
        or (type(value) is Traced and type(value.value) is not bool)
    ):
        return value
    host = host_array(value)
    device_dtype(host.dtype)
    return upload(context, host) if host.ndim else host[()]


def as_operands(values: Sequence[Any]) -> tuple[Context, list[Any]]:
    context = context_of(values)
    return context, [as_operand(value, context) for value in values]


def kind_of(operand: Any) -> DType | type:
    """What `ufunc.resolve_dtypes` wants to know of an operand."""
    return kind if (kind := type(peek(operand))) in WEAK else operand.dtype


def common_dtype(*operands: Any) -> DType:
    return _promote(*map(kind_of, operands))


@lru_cache(1024, typed=True)
def _promote(*kinds: Any) -> DType:
    return device_dtype(np.result_type(*(kind() if isinstance(kind, type) else kind for kind in kinds)))
