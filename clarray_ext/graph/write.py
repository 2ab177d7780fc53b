"""Every mutation of an array goes through here."""

from ..cl.memory import Buffer
from ..layout import Layout, broadcast, dense_like
from . import policy
from .launcher import assign, compute, compute_all, launch_dropped, mixed_contexts
from .node import EXPORTED, VIEW, Node, computed, downstream, upstream
from .record import convert, view
from .storage import READ_ONLY, View, is_taken

MAX_TRACKED_READERS = 32  # beyond this, computing them all is cheaper than checking each at every write
SWAP_BYTES = 1 << 22  # from here, copying a rim in extra launches beats a second pass over the interior
GPU_SPEED = 32  # at such a pass, as a multiple of a CPU's
EXPORTED_WEIGHT = 1 << 30


def check_writeable(target: View, role: str = "assignment destination") -> None:
    if target._flags & READ_ONLY:
        raise ValueError(f"{role} is read-only")


def write(target: View, value: Node) -> None:
    """`target[...] = value`, with broadcasting and an unsafe cast."""
    check_writeable(target)
    storage, layout, offset = target._storage, target._layout, target._offset
    if value.layout.shape != layout.shape:
        broadcast(value.layout, layout.shape)
    context = storage.node.context
    if value.context is not context:
        raise mixed_contexts(context, value.context)
    with context.lock:
        old = storage.node
        if not layout.size or _is_same(value, old, layout, offset):
            return
        if layout.dense and layout.nbytes == old.layout.nbytes and not old.state & EXPORTED:
            adoptable = value.layout is layout and (value.buffer is not None or value.is_pending)
            storage.replace(
                value if adoptable and not (value.is_held and is_taken(value)) else convert(value, layout)
            )
            return
        if value.dtype != layout.dtype:  # now, in case the device cannot do this cast
            value = convert(value, dense_like(value.layout, layout.dtype))
        compute(old)
        launch_dropped(context)
        touched = _touched_readers(old, layout, offset)
        if touched and value.is_held and not _worth_swapping(old):
            compute(value)  # most likely it is the only reader, and the search below can be skipped
            touched.clear()  # or this list would keep the views that `value` has let go of alive
            touched = _touched_readers(old, layout, offset)
        if touched or value is old:
            affected = downstream(touched)
            held = [node for node in affected if node.is_held]
            if (held or not _safe_in_place(value, affected, old, layout, offset)) and _swap(target, value):
                return
            compute_all(held[::-1])
            if not _safe_in_place(value, affected, old, layout, offset):
                value = value if value.is_pending else convert(value, dense_like(value.layout, value.dtype))
                compute(value)
        context.will_overwrite(old.buffer)
        assign(view(old, layout, offset), value)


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
        node.context.will_overwrite(node.buffer)
    return node.buffer


def export_buffer(target: View) -> Buffer:
    """The storage's buffer, for foreign code. It is never swapped again, and reads of it are not deferred."""
    with target._storage.node.context.lock:
        buffer, node = writable_buffer(target), target._storage.node
        node.state |= EXPORTED
        node.weight = EXPORTED_WEIGHT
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


def _worth_swapping(node: Node) -> bool:
    return node.layout.nbytes >= SWAP_BYTES * (1 if node.context.device.is_cpu else GPU_SPEED)


def _swap(target: View, value: Node) -> bool:
    """Write a box that fills most of its array into a new buffer, and copy the rim around it.

    The old buffer stays as it is for its readers, so `u[1:-1] = f(u)` takes one pass and not two.
    """
    old, box = target._storage.node, target._layout
    whole = old.layout
    if not _worth_swapping(old) or 2 * box.size < whole.size or old.state & EXPORTED:
        return False
    if box.dtype != whole.dtype or box.strides != whole.strides:
        return False
    starts = [target._offset // stride % n for n, stride in zip(whole.shape, whole.strides, strict=True)]
    if any(start + n > m for start, n, m in zip(starts, box.shape, whole.shape, strict=True)):
        return False
    new = computed(old.context, whole)
    assign(view(new, box, target._offset), value)
    shape, corner = list(whole.shape), 0
    for axis in whole.memory_order():
        stride, before = whole.strides[axis], starts[axis]
        end = before + box.shape[axis]
        after = whole.shape[axis] - end
        # (first index, thickness, count): equal slabs on both sides share a launch.
        for first, thickness, count in (
            [(0, before, 2)] if before == after else [(0, before, 1), (end, after, 1)]
        ):
            if thickness:
                shape[axis] = thickness
                slab = Layout(whole.dtype, (count, *shape), (end * stride, *whole.strides))
                assign(view(new, slab, corner + first * stride), view(old, slab, corner + first * stride))
        shape[axis] = box.shape[axis]
        corner += before * stride
    target._storage.replace(new)
    return True
