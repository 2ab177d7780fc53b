"""Running a rehearsal's steps on real buffers, again and again."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pyopencl as cl

from .context import Context
from .memory import Buffer
from .programs import Launch
from .rehearsal import Check, Placeholder, Rehearsal


class _Step(NamedTuple):
    action: Launch | Check | None
    arguments: list[Any]  # with None for each buffer
    buffers: list[tuple[int, int]]  # (position among the arguments, slot)
    born: list[tuple[int, Placeholder]]  # the slots that are needed from here on
    dead: list[int]  # and those that are needed no more


class Replay:
    """Built kernels with their arguments. Each run keeps its buffers in a list of slots of its own.

    The slots start with `inputs`. Those of `outputs` are still filled when the run ends.
    """

    def __init__(
        self,
        context: Context,
        rehearsal: Rehearsal,
        inputs: Sequence[Placeholder],
        outputs: Sequence[Placeholder],
    ) -> None:
        self._context = context
        self.slots = {placeholder: slot for slot, placeholder in enumerate(inputs)}
        self._constants: list[Buffer] = []  # the other slots, as a run finds them
        self._steps: list[_Step] = []
        last_use: dict[Placeholder, _Step] = {}
        for action, arguments in (*rehearsal.steps, (None, outputs)):
            step = _Step(self._built(action), list(arguments), [], [], [])
            for position, value in enumerate(arguments):
                if isinstance(value, Placeholder):
                    if value not in self.slots:
                        self._add_slot(value, step, lasting=not value.overwritten and value not in outputs)
                    step.arguments[position] = None
                    step.buffers.append((position, self.slots[value]))
                    last_use[value] = step
            if action is not None or step.born:
                self._steps.append(step)
        for placeholder, step in last_use.items():
            if step.action is not None:
                step.dead.append(self.slots[placeholder])

    def _built(self, action: Launch | Check | None) -> Launch | Check | None:
        """A launch with its own hold on the built kernel, which the program cache may let go of."""
        if not isinstance(action, Launch):
            return action
        with self._context.lock:
            handle = action.kernel.handle or self._context.programs.build(action.kernel)
        return Launch(replace(action.kernel, handle=handle), action.grid, action.nbytes, action.work)

    def _add_slot(self, placeholder: Placeholder, step: _Step, lasting: bool) -> None:
        self.slots[placeholder] = len(self.slots)
        if lasting and placeholder.contents is not None:
            self._constants.append(self._context.upload(placeholder.contents))
        else:
            self._constants.append(None)
            step.born.append((self.slots[placeholder], placeholder))

    @property
    def launches(self) -> list[Launch]:
        return [step.action for step in self._steps if isinstance(step.action, Launch)]

    def run(self, slots: list[Buffer]) -> None:
        """Extend the inputs' buffers to all slots, and take the steps. The caller holds the lock."""
        context = self._context
        slots += self._constants
        for action, arguments, buffers, born, dead in self._steps:
            for slot, new in born:
                contents = new.contents
                slots[slot] = context.allocate(new.nbytes) if contents is None else context.upload(contents)
            arguments = arguments.copy()
            for position, slot in buffers:
                arguments[position] = slots[slot]
            if type(action) is Launch:
                context.launch(action, arguments)
            elif type(action) is Check:
                context.check(arguments[0], action.nbytes, action.judge)
            del arguments  # or its temporaries could not be reused by the next step
            for slot in dead:
                slots[slot] = None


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
