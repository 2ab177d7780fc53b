"""Replays a routine that has been called before with other data, or with other sizes.

A routine's checks, dtype rules and planning depend only on its arrays' layouts and on its other arguments.
Skipping them leaves a call with little more to do than record its nodes or launch its kernels.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from ..base import errors
from ..base.options import current_options
from ..base.tracing import Trace, open_traces
from ..base.variants import EXACT_BEFORE_GENERAL, Description, Family, Inputs, remember
from ..cl.context import Context
from ..codegen import limits
from .rehearsal import NotRepeatable
from .signature import Arguments, describe
from .tape import Capture, Tape

CALLS_BEFORE_TAPE = 2  # capturing costs several calls
MAX_SIGHTINGS = 256  # sets of numbers, for one family
MAX_CONSTANT_BYTES = 1 << 16  # of uploads, which a tape keeps
LONG_TAPE = 3  # launches from which a tape saves more than fusing a brief input
PLANNING_PER_LAUNCH = 4  # how much longer a routine takes to prepare a launch than to make it

Perform: TypeAlias = Callable[[Any, Sequence[Any], Mapping[str, Any], Context], Any]


def call(
    perform: Perform, subject: Any, args: Sequence[Any], kwargs: Mapping[str, Any], context: Context
) -> Any:
    """`perform(subject, args, kwargs, context)`, which must depend on nothing else, bar the options."""
    if open_traces or context.is_rehearsal:
        return perform(subject, args, kwargs, context)
    tapes, options = context.routines, current_options()
    exact_hint = subject, getattr(args[0], "_layout", None) if args else None
    for tape in tapes.likely.get(exact_hint) or tapes.likely.get(subject, ()):
        outcome = tape(context, options, args, kwargs)
        if outcome is not None:
            return outcome[0] if outcome else perform(subject, args, kwargs, context)
    description = Description(subject, options)
    if not describe((args, kwargs) if kwargs else args, description, []):
        return perform(subject, args, kwargs, context)
    family, numbers = tapes.family(description), tuple(description.numbers)
    for tape in (*family.exact.get(numbers, ()), *family.general):
        if (outcome := tape(context, options, args, kwargs)) is not None:
            break
    else:
        is_general = _choose(family, numbers)
        if is_general is None:
            return perform(subject, args, kwargs, context)
        tape = Trace().while_open(
            _capture, perform, subject, args, kwargs, context, family if is_general else None
        )
        family.add(tape, None if is_general else numbers)
        outcome = tape(context, options, args, kwargs)
    tapes.suggest(tape, exact_hint, subject if tape in family.general else None)
    return outcome[0] if outcome else perform(subject, args, kwargs, context)


def _choose(family: Family, numbers: tuple[Any, ...]) -> bool | None:
    """Whether to capture a call for any numbers, or for these, or (None) not yet.

    Each new tape is waited for longer, since a routine that pins its numbers would need no end of them.
    """
    seen = family.sightings.get(numbers, 0)
    remember(family.sightings, numbers, seen + 1, MAX_SIGHTINGS)
    if not seen:
        family.observe(numbers)
    family.misses += 1
    is_varied = len(family.sightings) > EXACT_BEFORE_GENERAL and family.can_generalise
    if is_varied and family.misses >> len(family.general) // 2 > CALLS_BEFORE_TAPE:
        family.misses = 0
        return True
    return False if seen >= CALLS_BEFORE_TAPE << len(family.exact.get(numbers, ())) else None


def _capture(
    trace: Trace,
    perform: Perform,
    subject: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    context: Context,
    family: Family | None,
) -> Tape:
    """A call that cannot be repeated gets a tape too, which says so without a fresh look."""
    parameters = "options, args, kwargs"
    capture = Capture(context, trace, is_lasting=False)
    trace.require(f"options is {trace.constant(current_options())}")
    arguments = Arguments(capture, Inputs(trace, family))
    given, keywords = arguments.take("args", args), arguments.take("kwargs", kwargs)
    declines = trace.compile(f"context, {parameters}", "None" if family else "False")
    try:
        result = capture.call(_perform_quietly, perform, subject, given, keywords, capture.rehearsal)
        if sum(capture.rehearsal.uploads) > MAX_CONSTANT_BYTES:
            raise NotRepeatable
        _leave_pending_inputs_to_the_routine(capture)
        return capture.finish(parameters, result)
    except Exception:  # it reads values, say. A real error is raised by the real call
        return declines


def _perform_quietly(perform: Perform, *arguments: Any) -> Any:
    errors.may_warn.set(False)  # a call that warns has to be made in full each time
    return perform(*arguments)


def _leave_pending_inputs_to_the_routine(capture: Capture) -> None:
    """It would fuse them into its kernels, which is worth more than a short tape."""
    rehearsal, trace = capture.rehearsal, capture.trace
    effort = sum(1 if step.kernel else 2 for step in rehearsal.steps)  # a check waits for the device
    effort += len(rehearsal.uploads)  # a tape keeps them
    brief = limits.brief_bytes(rehearsal.device) * effort * PLANNING_PER_LAUNCH * (effort >= LONG_TAPE)
    for given in capture.inputs:
        if rehearsal.has_used(given.first.buffer) and not given.first.buffer.overwritten:
            node = f"{given.name}.node"
            trace.require(f"{node}.form is None or {node}.layout.nbytes <= {brief}", otherwise=False)
