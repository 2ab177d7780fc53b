"""Writes whose values may read the array that they change."""

from ..base.layout import Shape
from .design import Design
from .form import VIEW_FORM
from .limits import ComputeFirst
from .lowering import Access
from .map import Goal, design_goal, target_access
from .patch import design_patch
from .structure import EXPORTED, Graph


def design_write(graph: Graph, keep_old: bool) -> Design:
    """Write the first root through the second: in place, or as a patch if the old values are still needed.

    With `keep_old`, others need them, and the target must be a box.
    """
    value, target = graph.roots
    base = graph.base(target)
    if not keep_old:
        store = target_access(graph, target)
        design = design_goal(graph, Goal([value], graph.layout(1).shape, store))
        if base not in graph.below[value] or design.reads_first:
            return design
        conflict = _conflict(graph, design, store)
        if conflict is None:
            return design
        _compute_a_narrow_reader(graph, conflict)
    patch = None if graph.entries[base].state & EXPORTED else design_patch(graph)
    if patch is None:
        raise ComputeFirst(value)
    return patch


def _conflict(graph: Graph, design: Design, store: Access) -> Access | None:
    """A read of something that is being written, other than each element's own destination."""
    target = graph.layout(1)
    for loader in design.loaders:
        reads = loader.flow.reads_of(store.buffer)
        if reads is None:
            return store
        for read in reads:
            if read.dtype.itemsize != store.dtype.itemsize:
                return read
            gap = read.offset + read.shifted_by - store.offset - store.shifted_by
            in_step = bool(loader.stores) and read.strides == store.strides and not target.may_repeat
            walks = (loader.flow.shape, read.strides), (target.shape, store.strides)
            if not (are_apart(gap, *walks) | (in_step and gap == 0)):
                return read
    return None


def _compute_a_narrow_reader(graph: Graph, read: Access) -> None:
    """If the read is under a broadcast, as a pivot column is, storing that little saves a pass."""
    views = {
        p
        for p, entry in enumerate(graph.entries)
        if f"p{entry.argument}" == read.shift and entry.form is VIEW_FORM
    }
    for position, entry in reversed(list(enumerate(graph.entries))):
        if (
            entry.is_pending
            and views & graph.below[position]
            and 2 * entry.layout.size <= graph.layout(1).size
        ):
            raise ComputeFirst(position)


def are_apart(gap: int, one: tuple[Shape, Shape], other: tuple[Shape, Shape]) -> bool:
    """Whether two walks, each a shape and strides, are sure to share no element. One starts `gap` further on.

    Either their ranges do not meet, or their remainders by some stride do not, as for two columns.
    The answers are combined with `|`, so that a trace gets one guard for all of them.
    """
    moves = [(sign, n, step) for sign, walk in ((1, one), (-1, other)) for n, step in zip(*walk, strict=True)]
    moves = [(sign, n, step) for sign, n, step in moves if step and n > 1]
    pitches: list[int] = []
    for _, _, step in moves:
        pitches += [abs(step)] * bool(abs(step) > 1 and abs(step) not in pitches)
    apart = False
    for pitch in (0, *pitches):
        low = high = gap  # of the distances from the other's elements to the one's
        for sign, n, step in moves:
            if not pitch or step % pitch:
                reach = sign * (n - 1) * step
                low, high = (low, high + reach) if sign * step > 0 else (low + reach, high)
        apart = apart | (high // pitch * pitch < low if pitch else (low > 0) | (high < 0))
    return apart
