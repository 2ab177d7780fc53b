"""Every mutation of an array goes through here."""

from functools import lru_cache

from ..base.layout import Layout, broadcast, dense_like
from ..base.tracing import identity_of
from ..cl.memory import Buffer
from ..codegen.form import OPAQUE, VIEW_FORM
from ..codegen.overlap import are_apart, design_write
from ..codegen.patch import box_corner
from ..codegen.plans import bind
from ..codegen.structure import EXPORTED
from . import policy
from .launcher import catch_up, compute, compute_all, compute_together, mixed_contexts, run
from .node import ALL_MEMORY, Node, computed, downstream
from .record import cast_form, convert, view
from .storage import READ_ONLY, Storage, View

MAX_TRACKED_READERS = 32  # beyond this, computing them all is cheaper than checking each at every write


def check_writeable(target: View, role: str = "assignment destination") -> None:
    if target._flags & READ_ONLY:
        raise ValueError(f"{role} is read-only")


def write(target: View, value: Node) -> None:
    """`target[...] = value`, with broadcasting and an unsafe cast."""
    check_writeable(target)
    write_at(target._storage, target._layout, target._offset, value)


def write_at(storage: Storage, layout: Layout, offset: int, value: Node) -> None:
    """`write`, for a view that need not exist as an array."""
    fits = value.layout.shape == layout.shape
    if not fits:
        broadcast(value.layout, layout.shape)
    context = storage.node.context
    if value.context is not context:
        raise mixed_contexts(context, value.context)
    with context.lock:
        old = storage.node
        if not layout.size or (value.layout is layout and _is_same(value, old, layout, offset)):
            return
        if layout.nbytes == old.layout.nbytes and layout.dense and not old.state & EXPORTED:
            is_free = (
                value.layout is layout and (value.form is None or value.is_pending) and not value.is_held
            )
            storage.replace(value if is_free else convert(value, layout))
            return
        if value.layout.dtype is not layout.dtype:  # now, in case the device cannot do this cast
            value = convert(value, dense_like(value.layout, layout.dtype))
        # The value is most likely a temporary, which is not worth linking. See `_launch_write`.
        catch_up(context, (old, value) if fits else (old,), old.bit)
        if old.form is not None:
            compute_together([old, *policy.siblings(old)])
        keep_old = False
        if old.users and (touched := _touched_readers(old, layout, offset)):
            keep_old = _is_worth_patching(old, layout, offset, touched)
            if not keep_old:
                _compute_readers(old, layout, offset, value)
        _launch_write(storage, view(old, layout, offset), value, keep_old)


def _launch_write(storage: Storage, target: Node, value: Node, keep_old: bool) -> None:
    old, context = storage.node, target.context
    plan, nodes, arguments, job = bind(context, design_write, (keep_old,), (value, target))
    while type(plan) is int:
        first = nodes[plan]
        if first is value and not value.is_pending:
            first = value = convert(value, dense_like(value.layout, value.dtype))
        if first.form is not None:
            compute_together([first])
        plan, nodes, arguments, job = bind(context, design_write, (keep_old,), (value, target))
    if plan.patches:
        new = computed(context, old.layout, context.allocate(old.layout.nbytes))
        arguments.append(new.buffer)
        run(plan, nodes, arguments, job)
        storage.replace(new)
        return
    old.will_change()
    if not plan.reads_target or value.users is not None or value.holder() is None:
        run(plan, nodes, arguments, job)
        return
    # The value may have a name after all, and its sources are about to change. Its elements will be in the
    # target, so it reads them there from now on.
    form, accepted = cast_form(value.layout.dtype, value.layout.dtype), context.kernels.accepted
    try:
        run(plan, nodes, arguments, job)
    finally:
        if context.kernels.accepted != accepted and value.form is not None:
            value.form, value.sources, value.scalars = form, (target,), ()
            value.members = value.bit | old.members


def _is_worth_patching(old: Node, layout: Layout, offset: int, readers: list[Node]) -> bool:
    """Whether the target is most of its array, most of which is still needed, as by a copy made earlier."""
    return (
        any(2 * reader.layout.size >= layout.size and reader.form.kind != OPAQUE for reader in readers)
        and not old.state & EXPORTED
        and layout.size < old.layout.size
        and box_corner(old.layout, layout, offset) is not None
    )


def _compute_readers(old: Node, layout: Layout, offset: int, value: Node) -> None:
    """Compute the named values that a write would change."""
    if value.is_pending and value.is_held and value in downstream(old.readers()):
        compute_together([value])  # most likely it is the only one
    while True:
        held = [node for node in downstream(_touched_readers(old, layout, offset)) if node.is_held]
        catch_up(
            old.context, (value,) if value.layout.shape == layout.shape else (), old.bit
        )  # other threads'
        if not held:
            return
        compute_all(held[::-1])


def writable_buffer(target: View) -> Buffer:
    """The buffer of the target's storage, for a kernel that is about to change it in place.

    Hold the context's lock from this call to the launch. That kernel must not read the target's old
    values through pending work: compute its inputs first.
    """
    check_writeable(target)
    return writable_storage(target._storage)


def writable_storage(storage: Storage) -> Buffer:
    node = storage.node
    with node.context.lock:
        compute(node)
        catch_up(node.context, (), node.bit)
        if node.users:
            compute_all([reader for reader in downstream(node.readers()) if reader.is_held][::-1])
        node.will_change()
    return node.buffer


def export_buffer(target: View) -> Buffer:
    """The storage's buffer, for foreign code. It is never swapped again, and reads of it are not deferred."""
    context = target._storage.node.context
    with context.lock:
        buffer, node = writable_buffer(target), target._storage.node
        context.share_queue()
        node.state |= EXPORTED
        node.members |= ALL_MEMORY  # so that every graph which reads it is reviewed at once
    return buffer


def _is_same(value: Node, old: Node, layout: Layout, offset: int) -> bool:
    """Whether a value with the target's layout is exactly the target, as at the end of `a[s] += v`."""
    if value.form is not VIEW_FORM or value.sources[0] is not old:
        return value is old
    return identity_of(value.scalars[0]) == identity_of(offset)


def may_overlap(one: View, other: View) -> bool:
    """Whether two arrays might share an element."""
    if one._storage is not other._storage or not one._layout.size or not other._layout.size:
        return False
    return _may_meet(one._layout, one._offset, other._layout, other._offset)


@lru_cache(1024)
def _may_meet(one: Layout, start: int, other: Layout, other_start: int) -> bool:
    """In bytes, with each element as one more axis, since the dtypes may differ."""
    sizes = one.dtype.itemsize, other.dtype.itemsize
    walks = [
        ((*layout.shape, size), (*(stride * size for stride in layout.strides), 1))
        for layout, size in zip((one, other), sizes, strict=True)
    ]
    return not are_apart(start * sizes[0] - other_start * sizes[1], *walks)


def _touched_readers(old: Node, layout: Layout, offset: int) -> list[Node]:
    """The direct, linked readers whose values this write might change."""
    readers = old.readers()
    if len(readers) > MAX_TRACKED_READERS or old.context.is_rehearsal:
        return readers
    return [r for r in readers if r.form is not VIEW_FORM or _is_touched(r, layout, offset)]


def _is_touched(reader: Node, layout: Layout, offset: int) -> bool:
    read, start = reader.layout, reader.scalars[0]
    if read.dtype is layout.dtype and (
        start + read.high < offset + layout.low or offset + layout.high < start + read.low
    ):
        return False
    return _may_meet(read, start - offset, layout, 0) if read.dtype is layout.dtype else True
