"""Which pending values are still wanted, and what they read.

Most values are temporaries, which die before the next launch. So recording only lists a value in
`context.young`, and each launch first looks through that short list. A value that stays there too long, or
that may read an array which is about to be written, is *linked*: all that it reads gets a weak link back to
it, and it moves to `context.named`. That is how a write finds the values that it would spoil, at a cost that
does not grow with the number of unrelated arrays.

The callers hold the context's lock.
"""

from collections.abc import Container
from typing import Any
from weakref import ReferenceType, ref

from ..cl.context import Context
from ..codegen.structure import HELD
from . import policy
from .node import BIG_BUFFER, BIG_BYTES, Node

MAX_STALE_LINKS = 64


class Claim(ReferenceType[Any]):
    """A storage's hold on a node that is watched. When the storage dies, this lands in `context.released`.

    No Python code runs then, unlike with `__del__`, which would swallow a KeyboardInterrupt.
    """

    __slots__ = ("node",)
    node: "ReferenceType[Node]"


def take_stock(context: Context, spared: Container[Node] = (), to_link: int = 0) -> list[Node]:
    """Note which values are held, bar those about to be launched. Link those with any of the bits `to_link`.

    Returns what calls for a launch: the results that were dropped unread, and the large buffers that only
    pending work keeps alive.
    """
    young, due = context.young, []
    while young:
        batch, kept = young[:], []
        for node in batch:
            if node.form is None:
                continue
            if node.holder() is None:
                if not node.is_read:
                    due.append(node)
                elif node.state:
                    node.state &= ~HELD
            elif node in spared:
                kept.append(node)
            elif node.members & to_link or (node.members & BIG_BUFFER and node.layout.nbytes < BIG_BYTES):
                _link(node)
            else:
                node.state |= HELD
                kept.append(node)
        if len(kept) > policy.MAX_SURVIVORS:
            for node in kept[: -policy.MAX_SURVIVORS // 2]:
                if node not in spared:
                    _link(node)
                    kept.remove(node)
        young[: len(batch)] = kept
        if len(young) == len(kept):  # or else another thread has recorded more
            break
    while context.released:
        claim = context.released.pop()
        node = claim if type(claim) is Node else (link := getattr(claim, "node", None)) and link()
        if node is None or node.holder() is not None:
            continue
        if node.form is not None:
            node.state &= ~HELD
            context.named.pop(node, None)
            due += [node] * (not node.is_read)
        elif node.users and policy.is_worth_freeing(node):
            due.append(node)
    return due


def _link(root: Node) -> None:
    """Sources go first, so that whatever an interrupt leaves linked is linked all the way down."""
    stack = [root]
    while stack:
        node = stack[-1]
        if unlinked := [source for source in node.sources if source.users is None and source.form]:
            stack += unlinked
        elif stack.pop().users is None:
            link = ref(node)
            for source in node.sources:
                if source.users is None:
                    source.users = []
                elif len(source.users) % MAX_STALE_LINKS == MAX_STALE_LINKS - 1:
                    _prune(source.users)
                source.users.append(link)
                if source.form is None and source.layout.nbytes >= policy.WATCHED_BYTES:
                    _watch(source)
            node.users = []
    _watch(root)
    root.state |= HELD
    root.context.named[root] = None


def _prune(users: list["ReferenceType[Node]"]) -> None:
    users[:] = [link for link in users if (user := link()) and user.form]


def _watch(node: Node) -> None:
    storage = node.holder()
    if storage is None:
        node.context.released.append(node)
    elif type(node.holder) is not Claim:
        claim = Claim(storage, node.context.released.append)
        claim.node = ref(node)
        node.holder = claim


def has_dropped(context: Context) -> bool:
    """Forget the young values that have died, and tell whether taking stock is due. Nothing is linked."""
    young, is_due = context.young, bool(context.released)
    batch, kept = young[:], []
    for node in batch:
        if node.form is None:
            continue
        if node.holder() is not None:
            kept.append(node)
        elif not node.is_read or node.state:
            kept.append(node)
            is_due = True
    young[: len(batch)] = kept
    return is_due or len(kept) > policy.MAX_YOUNG
