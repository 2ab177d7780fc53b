"""Every mutation of an array goes through here."""

from ..cl.memory import Buffer
from ..layout import Layout, broadcast, dense_like
from . import policy
from .launcher import assign, compute, compute_all, launch, launch_dropped, mixed_contexts
from .node import ELEMENTWISE, EXPORTED, HELD, VIEW, Node, computed, downstream, upstream
from .patch import box_corner, design_patch
from .record import convert, view
from .storage import READ_ONLY, View, is_taken

MAX_TRACKED_READERS = 32  # beyond this, computing them all is cheaper than checking each at every write
EXPORTED_WEIGHT = 1 << 30


def check_writeable(target: View, role: str = "assignment destination") -> None:
    if target._flags & READ_ONLY:
        raise ValueError(f"{role} is read-only")


def write(target: View, value: Node) -> None:
    """`target[...] = value`, with broadcasting and an unsafe cast."""
    check_writeable(target)
    storage, layout = target._storage, target._layout
    if value.layout.shape != layout.shape:
        broadcast(value.layout, layout.shape)
    context = storage.node.context
    if value.context is not context:
        raise mixed_contexts(context, value.context)
    with context.lock:
        old = storage.node
        if not layout.size or (value.layout is layout and _is_same(value, old, layout, target._offset)):
            return
        if layout.dense and layout.nbytes == old.layout.nbytes and not old.state & EXPORTED:
            adoptable = value.layout is layout and (
                value.buffer is not None or value.form.kind == ELEMENTWISE
            )
            is_free = adoptable and not (value.state & HELD and is_taken(value))
            storage.replace(value if is_free else convert(value, layout))
            return
        if value.layout.dtype != layout.dtype:  # now, in case the device cannot do this cast
            value = convert(value, dense_like(value.layout, layout.dtype))
        compute(old)
        launch_dropped(context)
        if _is_worth_patching(old, layout, target._offset):
            new = computed(context, old.layout, context.allocate(old.layout.nbytes))
            launch(context, design_patch, (layout, target._offset), (value, old), (new.buffer,))
            storage.replace(new)
        else:
            _write_in_place(old, layout, target._offset, value)


def _is_worth_patching(old: Node, layout: Layout, offset: int) -> bool:
    """Whether the target is most of its array, most of which is read at other places, as by a stencil."""
    if old.users and not old.state & EXPORTED and box_corner(old.layout, layout, offset) is not None:
        for link in old.users:
            reader = link()
            if reader is None or reader.buffer is not None or 2 * reader.layout.size < layout.size:
                continue
            if not _is_same(reader, old, layout, offset):
                return True
    return False


def _write_in_place(old: Node, layout: Layout, offset: int, value: Node) -> None:
    touched = _touched_readers(old, layout, offset)
    if touched and value.is_held:
        compute(value)  # most likely it is the only reader, and the search below can be skipped
        touched.clear()  # or this list would keep the views that `value` has let go of alive
        touched = _touched_readers(old, layout, offset)
    if touched or value is old:
        affected = downstream(touched)
        compute_all([node for node in reversed(affected) if node.is_held])
        if not _safe_in_place(value, affected, old, layout, offset):
            value = value if value.is_pending else convert(value, dense_like(value.layout, value.dtype))
            compute(value)
    old.will_change()
    assign((view(old, layout, offset),), (value,))


def writable_buffer(target: View) -> Buffer:
    """The buffer of the target's storage, for a kernel that is about to change it in place.

    Hold the context's lock from this call to the launch. That kernel must not read the target's old
    values through pending work: compute its inputs first.
    """
    check_writeable(target)
    node = target._storage.node
    with node.context.lock:
        compute(node)
        launch_dropped(node.context)
        compute_all([reader for reader in downstream(node.readers()) if reader.is_held][::-1])
        node.will_change()
    return node.buffer


def export_buffer(target: View) -> Buffer:
    """The storage's buffer, for foreign code. It is never swapped again, and reads of it are not deferred."""
    with target._storage.node.context.lock:
        buffer, node = writable_buffer(target), target._storage.node
        node.state |= EXPORTED
        node.weight, node.members = EXPORTED_WEIGHT, None
    return buffer


def _is_same(value: Node, old: Node, layout: Layout, offset: int) -> bool:
    """Whether `value` is exactly the target, as at the end of `a[s] += v`."""
    if value.layout is not layout:
        return False
    if value is old or value.buffer is not None or value.form.kind != VIEW:
        return value is old
    return value.sources[0] is old and value.scalars[0] == offset


def may_overlap(one: View, other: View) -> bool:
    """Whether two arrays' ranges of bytes meet."""
    if one._storage is not other._storage or not one._layout.size or not other._layout.size:
        return False
    return _meet(_byte_range(one._layout, one._offset), _byte_range(other._layout, other._offset))


def _meet(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop


def _byte_range(layout: Layout, offset: int) -> range:
    return range(
        (offset + layout.low) * layout.dtype.itemsize, (offset + layout.high + 1) * layout.dtype.itemsize
    )


def _touched_readers(old: Node, layout: Layout, offset: int) -> list[Node]:
    """The direct, uncomputed readers whose values this write might change."""
    readers = old.readers()
    if not 0 < len(readers) <= MAX_TRACKED_READERS:
        return readers
    written = _byte_range(layout, offset)
    return [r for r in readers if r.form.kind != VIEW or _meet(_byte_range(r.layout, r.scalars[0]), written)]


def _safe_in_place(value: Node, affected: list[Node], old: Node, layout: Layout, offset: int) -> bool:
    """Whether each element of `value` reads nothing that is being written except its own destination."""
    if value is old:
        return False
    if value.buffer is not None or value not in affected:
        return True
    return all(
        _is_same(node, old, layout, offset)
        or (policy.reads_in_place(node, layout.shape) and (old not in node.sources or old.layout is layout))
        for node in set(affected).intersection(upstream([value]))
        if node.buffer is None
    )
