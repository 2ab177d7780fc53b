"""The one walker of nested arguments and results."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple


class Parts(NamedTuple):
    items: Sequence[Any]
    join: Callable[[list[Any]], Any]  # makes a like value of other items
    outline: Hashable  # with the type, all that the items leave out


_CONTAINERS: dict[type, Callable[[Any], Parts]] = {
    tuple: lambda value: Parts(value, tuple, len(value)),
    list: lambda value: Parts(value, list, len(value)),
    dict: lambda value: Parts([*value.values()], partial(_as_dict, (*value,)), (*value,)),
    slice: lambda value: Parts((value.start, value.stop, value.step), _as_slice, None),
}


def _as_dict(keys: Sequence[Any], values: list[Any]) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


def _as_slice(bounds: list[Any]) -> slice:
    return slice(*bounds)


def register(kind: type, split: Callable[[Any], Parts]) -> None:
    """Let captures look into another type that consists of arrays."""
    _CONTAINERS[kind] = split


def take_apart(value: Any) -> Parts | None:
    """None for what is no container."""
    if split := _CONTAINERS.get(type(value)):
        return split(value)
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return Parts(value, value._make, None)
    return None


def map_nested(convert: Callable[[Any], Any], value: Any) -> Any:
    """Apply `convert` to everything inside lists, tuples and dicts."""
    parts = take_apart(value) if isinstance(value, tuple | list | dict) else None
    return (
        convert(value) if parts is None else parts.join([map_nested(convert, item) for item in parts.items])
    )


def leaves(value: Any) -> list[Any]:
    """Everything inside lists, tuples and dicts."""
    found: list[Any] = []
    map_nested(found.append, value)
    return found
