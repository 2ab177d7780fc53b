"""Which pending values are still wanted, and what they read.

Most values are temporaries, which die before the next launch. So recording only lists a value in
`context.young`, and the bookkeeping waits until just before a launch. A young value that an array still
holds then becomes *named*, and is *linked*: all that it reads gets a weak link back to it. That is how a
write finds the values that it would spoil, at a cost that does not grow with the number of unrelated arrays.

The callers hold the context's lock.
"""

from collections.abc import Container
from typing import Any
from weakref import ReferenceType, ref

from ..cl.context import Context
from ..codegen.structure import HELD, LINKED
from . import policy
from .node import Node

MAX_STALE_LINKS = 64


class Claim(ReferenceType[Any]):
    """A storage's hold on a node that is watched. When the storage dies, this lands in `context.released`.

    No Python code runs then, unlike with `__del__`, which would swallow a KeyboardInterrupt.
    """

    __slots__ = ("node",)
    node: "ReferenceType[Node]"


def take_stock(context: Context, spared: Container[Node] = ()) -> list[Node]:
    """Link the young values that are held, bar those about to be launched. Returns what calls for a launch.

    That is the results that were dropped unread, and the large buffers that only pending work keeps alive.
    """
    young, due = context.young, []
    kept: list[Node] = []
    while len(young) > len(kept):  # other threads may be recording
        batch, kept = young[:], []
        for node in batch:
            if node.form is None:
                continue
            if node in spared:
                kept.append(node)
            elif node.holder() is not None:
                _link(node)
            elif not node.is_read:
                due.append(node)
        young[: len(batch)] = kept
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
    """An interrupt leaves the root young, so this is done again. Links that exist twice do no harm."""
    found = [] if root.state else [root]
    seen = {root}
    for node in found:
        link = ref(node)
        for source in node.sources:
            if source.users is None:
                source.users = []
            elif len(source.users) % MAX_STALE_LINKS == MAX_STALE_LINKS - 1:
                _prune(source.users)
            source.users.append(link)
            if source.form is None:
                if source.layout.nbytes >= policy.WATCHED_BYTES:
                    _watch(source)
            elif not source.state and source not in seen:
                seen.add(source)
                found.append(source)
    _watch(root)
    root.context.named[root] = None
    for node in reversed(found[1:]):
        node.state = LINKED
    root.state |= LINKED | HELD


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
    young = context.young
    batch = young[:]
    kept = [
        node for node in batch if node.form is not None and (node.holder() is not None or not node.is_read)
    ]
    young[: len(batch)] = kept
    return bool(context.released) or len(kept) > policy.MAX_YOUNG or not all(node.holder() for node in kept)
