"""Running a rehearsal's steps on real buffers, again and again."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any, TypeAlias

import pyopencl as cl

from .context import Context
from .memory import Buffer
from .programs import Launch
from .rehearsal import Check, Placeholder, Rehearsal

# What to do; how to pick its arguments from the slots; the slots that are needed from here on; and
# those that are needed no more. A plain tuple unpacks faster than a named one.
_Step: TypeAlias = tuple[Launch | Check | None, Callable[..., Any], list[tuple[int, Placeholder]], list[int]]


class Replay:
    """Built kernels with their arguments. Each run keeps buffers and scalars in a list of slots of its own.

    The slots start with `inputs`. Those of `outputs` are still filled when the run ends. Runs share
    the uploads that nothing overwrites, unless they are `owned`: outputs that a user may change later.
    """

    def __init__(
        self,
        context: Context,
        rehearsal: Rehearsal,
        inputs: Sequence[Placeholder],
        outputs: Sequence[Placeholder],
        owned: Sequence[Placeholder],
    ) -> None:
        self.slots = {placeholder: slot for slot, placeholder in enumerate(inputs)}
        self._constants: list[Any] = []  # the other slots, as a run finds them
        self._steps: list[_Step] = []
        dead_after: dict[Placeholder, list[int]] = {}
        for action, arguments in (*rehearsal.steps, (None, outputs)):
            picked: list[int] = []
            born: list[tuple[int, Placeholder]] = []
            dead: list[int] = []
            for value in arguments:
                slot = len(inputs) + len(self._constants)
                if not isinstance(value, Placeholder):
                    self._constants.append(value)
                elif value in self.slots:
                    slot = self.slots[value]
                elif value.contents is None or value.overwritten or value in owned:
                    self._constants.append(None)
                    born.append((slot, value))
                else:
                    self._constants.append(context.upload(value.contents))
                if isinstance(value, Placeholder):
                    self.slots[value], dead_after[value] = slot, dead
                picked.append(slot)
            if action is not None or born:
                self._steps.append((_built(context, action), _picker(picked), born, dead))
        for placeholder in dead_after.keys() - outputs:
            dead_after[placeholder].append(self.slots[placeholder])

    @property
    def launches(self) -> list[Launch]:
        return [action for action, *_ in self._steps if isinstance(action, Launch)]

    def run(self, context: Context, slots: list[Any]) -> None:
        """Extend the inputs' buffers to all slots, and take the steps. The caller holds the lock."""
        slots += self._constants
        for action, pick, born, dead in self._steps:
            for slot, new in born:
                contents = new.contents
                slots[slot] = context.allocate(new.nbytes) if contents is None else context.upload(contents)
            if type(action) is Launch:
                context.launch(action, pick(slots))
            elif type(action) is Check:
                context.check(pick(slots)[0], action.nbytes, action.judge)
            for slot in dead:
                slots[slot] = None


def _built(context: Context, action: Launch | Check | None) -> Launch | Check | None:
    """A launch with its own hold on the built kernel, which the program cache may let go of."""
    if not isinstance(action, Launch):
        return action
    with context.lock:
        handle = action.kernel.handle or context.programs.build(action.kernel)
    return Launch(replace(action.kernel, handle=handle), action.grid, action.nbytes, action.work)


def _picker(positions: list[int]) -> Callable[..., Any]:
    """An itemgetter that gives a sequence even for one position."""
    return itemgetter(*positions) if len(positions) > 1 else itemgetter(slice(positions[0], positions[0] + 1))


def tail(context: Context, buffer: Buffer, start: int) -> Buffer | None:
    """A buffer's memory from byte `start` on, without a copy. None if the driver cannot offer that."""
    if not start:
        return buffer
    if start * 8 % context.device.handle.mem_base_addr_align:
        return None
    whole = cl.Buffer.from_int_ptr(buffer.int_ptr)  # a pool's blocks lack the method
    try:
        return whole.get_sub_region(start, whole.size - start)
    except cl.Error:  # it is itself a part of a buffer
        return None
