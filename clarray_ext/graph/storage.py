"""Storage, the mutable cell behind an array, and views of it."""

import sys
from typing import Self, TypeVar
from weakref import ref

from ..base.layout import Layout
from ..codegen.form import VIEW
from ..codegen.structure import EXPORTED, SUPERSEDED
from .node import NOBODY, Node
from .record import convert, own_memory, view

# Bits of View._flags.
READ_ONLY = 1
SCALAR = 2  # stands for a NumPy scalar: an immutable snapshot, on which `+=` rebinds

_new = object.__new__


class Storage:
    """Points at an array's current value. All views of the array share it, and nothing else holds it."""

    __slots__ = ("__weakref__", "node")
    node: Node

    def replace(self, node: Node) -> None:
        """Overwrite everything. Pending readers keep the old node, so nothing has to run."""
        old, context = self.node, node.context
        node.holder = ref(self)
        if node.form is not None:
            context.young.append(node)
        self.node, old.holder = node, NOBODY
        if old.form is None:
            old.state |= SUPERSEDED
        if old.users is not None:
            context.released.append(old)


class View:
    """A layout and an offset into a storage. CLArray adds NumPy's interface to this."""

    __slots__ = ("_flags", "_layout", "_offset", "_storage")

    _storage: Storage
    _layout: Layout
    _offset: int
    _flags: int

    @classmethod
    def _of(cls, node: Node, flags: int = 0) -> Self:
        """A new array with this value."""
        self = cls._result(node)
        self._flags = flags
        return self

    @classmethod
    def _result(cls, node: Node) -> Self:
        """Like `_of`, for where NumPy returns a scalar in place of a 0-d array."""
        if node.form is not None and node.form.kind >= VIEW:
            node = own_memory(node)
        elif node.holder() is not None:  # two storages on one node would share later writes
            node = convert(node, node.layout)
        return new_array(cls, node)

    @classmethod
    def _over(cls, storage: Storage, layout: Layout, offset: int, flags: int) -> Self:
        self = object.__new__(cls)
        self._storage, self._layout, self._offset, self._flags = storage, layout, offset, flags
        return self

    def _view(self, layout: Layout, offset: int = 0, flags: int = 0) -> Self:
        """The same storage through another layout, starting `offset` elements further on."""
        if self._flags & SCALAR:
            return self._of(self._value())._view(layout, offset, flags)
        other = _new(type(self))
        other._storage = self._storage
        other._layout = layout
        other._offset = self._offset + offset
        other._flags = self._flags | flags
        return other

    def _has_other_views(self) -> bool:
        """Only arrays hold a storage, so its references count them. One more is the argument below."""
        return sys.getrefcount(self._storage) > 2

    def _is_exported(self) -> bool:
        return bool(self._storage.node.state & EXPORTED)

    def _value(self) -> Node:
        """The current value. It stays valid only until the next write to this storage."""
        node = self._storage.node
        if node.layout is not self._layout:
            return view(node, self._layout, self._offset)
        node.is_read = True
        return node


V = TypeVar("V", bound=View)


def new_array(cls: type[V], node: Node) -> V:
    """`View._result`, for a node that no storage holds: an operation, a buffer or a view of one element."""
    array = _new(cls)
    array._storage = storage = Storage()
    storage.node = node
    node.holder = ref(storage)
    if node.form is not None:
        node.context.young.append(node)
    array._layout = layout = node.layout
    array._offset = 0
    array._flags = 0 if layout.shape else SCALAR | READ_ONLY
    return array


def holding(node: Node) -> Storage:
    """A new storage, for a node that none holds."""
    return new_array(View, node)._storage
