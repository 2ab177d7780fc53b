"""A call's arguments as a key, and as the guards and placeholders of a capture."""

from types import EllipsisType, NoneType
from typing import Any

import numpy as np

from ..base.dtypes import SUPPORTED
from ..base.options import Activation
from ..base.variants import Description, Inputs
from ..graph.storage import Storage, View
from .nesting import take_apart
from .tape import Capture

# Values of these types are immutable, and interchangeable if they are equal.
PLAIN = {bool, str, NoneType, EllipsisType, np.bool_, np.ufunc, Activation, *map(type, SUPPORTED)}
NUMBERS = {int, float, *(np.dtype(char).type for char in "bhilqBHILQefd")}
MAX_ITEMS = 16  # in a container that a routine is given


def _is_plain(value: Any) -> bool:
    """A class might run a user's code, unless it only names a dtype."""
    return type(value) in PLAIN or (type(value) is type and (value in NUMBERS or value in _DTYPE_CLASSES))


_DTYPE_CLASSES = {bool, complex, np.bool_, np.complex64, np.complex128}


def describe(value: Any, description: Description, storages: list[Storage]) -> bool:
    """Add all that matters of a routine's argument. False if there is no telling."""
    kind, structure = type(value), description.structure
    if isinstance(value, View):
        layout, storage = value._layout, value._storage
        if storage not in storages:
            storages.append(storage)
            description.add_layout(storage.node.layout)
            structure.append(storage.node.layout.dtype.kind in "iu" and bool(storage.node.bound))
        description.add_layout(layout)
        description.numbers.append(value._offset)
        structure += (value._flags, storages.index(storage), layout is storage.node.layout)
    elif kind in NUMBERS:
        structure.append(kind)
        description.numbers.append(value)
    elif _is_plain(value):
        structure += (kind, value)
    elif (
        kind in (tuple, list, dict, slice) and (parts := take_apart(value)) and len(parts.items) <= MAX_ITEMS
    ):
        structure += (kind, parts.outline)
        for item in parts.items:
            if not describe(item, description, storages):
                return False
    else:
        return False
    return True


class Arguments:
    """Replaces arguments by placeholders, and writes the guards under which a tape suits others."""

    def __init__(self, capture: Capture, inputs: Inputs) -> None:
        self.capture, self.trace, self.inputs = capture, capture.trace, inputs
        self._storages: dict[Storage, tuple[str, Storage]] = {}

    def take(self, expression: str, value: Any) -> Any:
        trace = self.trace
        name = trace.variable(expression)
        if value is None or value is Ellipsis or type(value) is bool:
            trace.require(f"{name} is {trace.text(value)}")
            return value
        if isinstance(value, View):
            return self._take_array(name, value)
        trace.require(f"type({name}) is {trace.constant(type(value))}")
        parts = take_apart(value)
        if parts is None:
            return self.take_leaf(name, value)
        if type(value) is tuple or type(value) is list:
            trace.require(f"len({name}) == {len(value)}")
            items = name
        elif type(value) is dict:
            trace.require(f"(*{name},) == {trace.constant(parts.outline)}" if value else f"not {name}")
            items = f"{name}.values()"
        else:
            split = trace.variable(f"{trace.constant(take_apart)}({name})")
            trace.require(f"{split}.outline == {trace.text(parts.outline)}")
            items = f"{split}.items"
        taken = parts.join([*map(self.take, trace.unpack(items, len(parts.items)), parts.items)])
        self.note_container(name, taken)
        return taken

    def take_leaf(self, name: str, value: Any) -> Any:
        if type(value) in NUMBERS:
            return self.inputs.number(name, value)
        self.trace.require(f"{name} == {self.trace.constant(value)}")
        return value

    def note_container(self, name: str, taken: Any) -> None:
        """For captures in which a container may be changed or returned."""

    def take_offset(self, expression: str, array: View) -> Any:
        return self.inputs.number(expression, array._offset)

    def _take_array(self, name: str, array: View) -> View:
        trace, layout, storage = self.trace, array._layout, array._storage
        trace.require(f"isinstance({name}, {trace.constant(View)}) and {name}._flags == {array._flags}")
        if storage in self._storages:
            trace.require(f"{name}._storage is {self._storages[storage][0]}")
        else:
            variable = trace.variable(f"{name}._storage")
            node = trace.variable(f"{variable}.node")
            trace.require(f"{node}.context is context")
            whole = self.inputs.layout(f"{node}.layout", storage.node.layout)
            if whole.dtype.kind in "iu" and not self.capture.is_lasting and not storage.node.bound:
                trace.require(f"not {node}.bound")  # or its indices would be checked for nothing
            self._storages[storage] = variable, self.capture.add_input(variable, whole, storage.node)
        stand_in = self._storages[storage][1]
        layout = self.inputs.layout(f"{name}._layout", layout)
        taken = array._over(stand_in, layout, self.take_offset(f"{name}._offset", array), array._flags)
        self.capture.name(taken, name)
        return taken
