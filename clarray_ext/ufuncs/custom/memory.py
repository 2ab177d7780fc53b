"""Arrays for C that indexes them itself. It sees each in C order from the start of a buffer."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from ...base.dtypes import DType
from ...base.layout import dense
from ...cl.context import Context
from ...cl.memory import Buffer
from ...graph.launcher import compute, launch_dropped, mixed_contexts
from ...graph.node import Node
from ...graph.record import convert
from ...graph.storage import View
from ...graph.write import may_overlap, writable_buffer, write


class Use(NamedTuple):
    array: View
    dtype: DType  # that the C expects
    is_written: bool

    @property
    def needs_copy(self) -> bool:
        layout = self.array._layout
        return not layout.c_contiguous or layout.dtype != self.dtype or bool(self.array._offset)

    @property
    def elements(self) -> Any:
        return self.array._storage, self.array._layout, self.array._offset


def copied(node: Node, dtype: DType) -> Node:
    copy = convert(node, dense(dtype, node.shape))
    compute(copy)
    return copy


def with_buffers(context: Context, uses: Sequence[Use], launch: Callable[[list[Buffer]], None]) -> None:
    """Call `launch` with a buffer for each array. Where that is a copy, its changes are written back."""
    for use in uses:
        if use.array._storage.node.context is not context:
            raise mixed_contexts(context, use.array._storage.node.context)
    written = [use for use in uses if use.is_written]
    for one, other in combinations(written, 2):
        has_copy = one.needs_copy or other.needs_copy
        if has_copy and one.elements != other.elements and may_overlap(one.array, other.array):
            raise ValueError(
                "two arrays that the kernel may write overlap, and one of them is a view that it would get "
                "a copy of: pass their base array once, with offsets"
            )
    with context.lock:
        launch_dropped(context)
        copies = {use.elements: copied(use.array._value(), use.dtype) for use in uses if use.needs_copy}
        for use in uses:
            if use.needs_copy:
                continue
            if use.is_written:
                writable_buffer(use.array)
            else:
                compute(use.array._storage.node)
        launch([(copies[use.elements] if use.needs_copy else use.array._storage.node).buffer for use in uses])
        for use in written:
            if use.needs_copy:
                write(use.array, copies[use.elements])
