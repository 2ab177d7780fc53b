"""Recognises a call that has come before with other data, and follows its recipe.

A routine's checks, dtype rules and planning depend only on its arrays' layouts and on its other
arguments. Skipping them leaves a call with little more to do than launch its kernels.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from types import EllipsisType, NoneType
from typing import Any, TypeAlias

import numpy as np

from .. import errors
from ..cl.context import Context
from ..dtypes import SUPPORTED
from ..options import Activation, current_options
from .node import Node
from .recipe import Recipe, arrays_in
from .storage import View

CALLS_BEFORE_RECIPE = 2  # learning one costs about two calls
MAX_CALLS = 2048
MAX_ITEMS = 16  # in a tuple or list

# Values of these types are immutable, and interchangeable if they are equal.
_PLAIN = {int, bool, str, type, NoneType, EllipsisType, np.ufunc, Activation, *map(type, SUPPORTED)}

Perform: TypeAlias = Callable[[Any, Sequence[Any], Mapping[str, Any], Context], Any]


def call(
    perform: Perform, subject: Any, args: Sequence[Any], kwargs: Mapping[str, Any], context: Context
) -> Any:
    """`perform(subject, args, kwargs, context)`, which must depend on nothing else, bar the options."""
    key: list[Any] = [subject, current_options(), *kwargs]
    arrays: list[View] = []
    nodes: list[Node] = []
    calls = context.calls
    if calls is None or not _describe((*args, *kwargs.values()) if kwargs else args, key, arrays, nodes):
        return perform(subject, args, kwargs, context)
    known = calls.get(token := tuple(key), 0)
    if type(known) is int and known >= CALLS_BEFORE_RECIPE:
        known = calls[token] = _learn(perform, subject, args, kwargs, arrays, context)
    if type(known) is Recipe and known.suits(nodes, context):
        if not known.changed:
            return known.follow(arrays, nodes, context)
        with context.lock:  # as for any write, so that another thread's is not lost
            return known.follow(arrays, [array._storage.node for array in arrays], context)
    nodes.clear()  # or they would keep alive what the call lets go of
    warnings_before = errors.warnings_given
    result = perform(subject, args, kwargs, context)
    if type(known) is int:
        if len(calls) >= MAX_CALLS:
            calls.clear()
        is_plain = arrays_in(result) is not None and errors.warnings_given == warnings_before
        calls[token] = known + 1 if is_plain else None
    return result


def _describe(values: Sequence[Any], key: list[Any], arrays: list[View], nodes: list[Node]) -> bool:
    """Extend the lists with all that matters of some arguments. False if there is no telling."""
    for value in values:
        kind = type(value)
        if kind in _PLAIN:
            key += (kind, value)
        elif isinstance(value, View):
            node = value._storage.node
            key += (value._layout, value._offset, value._flags, node.layout, node.bound)
            arrays.append(value)
            nodes.append(node)
        elif kind is float:
            key += (kind, value or str(value))  # the zeros are equal, but not alike
        elif kind is tuple or kind is list:
            key += (kind, len(value))
            if len(value) > MAX_ITEMS or not _describe(value, key, arrays, nodes):
                return False
        elif kind is slice:
            count = len(arrays)
            key.append(kind)
            if (
                not _describe((value.start, value.stop, value.step), key, arrays, nodes)
                or len(arrays) > count
            ):
                return False
        elif isinstance(value, np.number | np.bool_):
            key += (value.dtype.str, value.tobytes())
        else:
            return False
    return True


def _learn(
    perform: Perform,
    subject: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    arrays: list[View],
    context: Context,
) -> Recipe | None:
    def rehearse(placeholders: list[View], rehearsal: Context) -> Any:
        *given, values = _replaced([*args, list(kwargs.values())], iter(placeholders))
        return perform(subject, given, dict(zip(kwargs, values, strict=True)), rehearsal)

    try:
        return Recipe(rehearse, arrays, context)
    except Exception:  # it reads values, say. A real error is raised by the real call
        return None


def _replaced(value: Any, arrays: Iterator[View]) -> Any:
    if type(value) in (tuple, list):
        return type(value)([_replaced(item, arrays) for item in value])
    return next(arrays) if isinstance(value, View) else value
