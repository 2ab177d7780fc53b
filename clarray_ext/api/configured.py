"""`cx.validate` and `cx.configure`: plan a function once from shapes and dtypes, then run it many times.

The function is captured as for `cx.jit`. Since it is not kept, there is no capturing again: arguments that
the kernels cannot take as they are get copied into a form that they can.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import DType
from ..base.layout import Layout, Shape
from ..base.tracing import Trace
from ..capture.nesting import leaves, map_nested, take_apart
from ..capture.rehearsal import NotRepeatable
from ..capture.tape import Capture
from ..cl.context import Context, as_context
from ..cl.memory import tail
from ..codegen.structure import EXPORTED
from ..graph.launcher import compute, mixed_contexts
from ..graph.node import computed
from ..graph.record import convert
from ..graph.storage import READ_ONLY, SCALAR
from ..graph.write import check_writeable, may_overlap, write
from ..quant import QuantizedArray
from ..quant.parts import split
from ..ufuncs.operands import WEAK
from .spec import Spec

MAX_UPLOADED_SCALARS = 64


@dataclass(frozen=True)
class Status:
    """The answer of `validate`: true if the function would run on the device."""

    reason: str = ""  # why not

    def __bool__(self) -> bool:
        return not self.reason


class _Rehearsed:
    """What a function did to placeholder arguments, with every result and change planned."""

    def __init__(self, function: Callable[..., Any], specs: Sequence[Any], context: Context) -> None:
        trace = Trace()  # never opened, since no number is traced
        self.capture = capture = Capture(context, trace, is_lasting=True)
        # From here on, each part of a quantized array counts as an argument or a result.
        self.layouts = [layout for spec in leaves(specs) for layout in spec.layouts]
        self.arguments: list[CLArray] = []
        for name, layout in zip(trace.unpack("arrays", len(self.layouts)), self.layouts, strict=True):
            storage = capture.add_input(trace.variable(f"{name}._storage"), layout)
            self.arguments.append(CLArray._over(storage, layout, 0, 0))
            capture.name(self.arguments[-1], name)
        parts = iter(self.arguments)
        given = map_nested(lambda spec: spec.outline.join(parts) if spec.outline else next(parts), specs)
        self.returned = capture.call(function, *given)
        try:
            self.results = capture.arrays_in(self.returned)
        except NotRepeatable as error:
            raise TypeError(f"a configured function must return device arrays, not {error}") from None
        capture.settle(self.returned)


class Operator:
    """A function with its kernels planned and built, for arguments that match `specs`.

    It keeps neither the function nor any array that it is given, and threads may share it.
    """

    def __init__(self, function: Callable[..., Any], specs: Sequence[Any], context: Context) -> None:
        self.specs, self.context = tuple(specs), context
        self._name = getattr(function, "__name__", type(function).__name__)
        self._uploaded = lru_cache(MAX_UPLOADED_SCALARS)(partial(_upload_scalar, context))
        rehearsed = _Rehearsed(function, self.specs, context)
        capture, self._layouts = rehearsed.capture, rehearsed.layouts
        self._roles = [
            f"argument {number}"
            for number, spec in enumerate(specs)
            for leaf in leaves(spec)
            for _ in leaf.layouts
        ]
        self._is_flat = all(type(spec) is Spec and not spec.outline for spec in specs)
        self._changes = [number for number, given in enumerate(capture.inputs) if given.is_changed]
        self._result_layouts = [result._layout for result in rehearsed.results]
        # For each result that is an argument or a view of one, the number of that argument.
        storages = [argument._storage for argument in rehearsed.arguments]
        self._owners = [
            storages.index(r._storage) if r._storage in storages else None for r in rehearsed.results
        ]
        self._returns_arguments = any(owner is not None for owner in self._owners)
        self._kernels = [step.kernel.label for step in capture.rehearsal.steps if step.kernel]
        self._tape = capture.finish("arrays", rehearsed.returned)

    @property
    def kernels(self) -> list[str]:
        """The names of the kernels that one run launches."""
        return list(self._kernels)

    def __repr__(self) -> str:
        specs = ", ".join(map(repr, self.specs))
        return f"<Operator {self._name}({specs}): {len(self.kernels)} kernel(s) on {self.context.device}>"

    def run(self, *arrays: Any, out: Any = None) -> Any:
        """What the function would return for these arrays. `out` takes its result, or a tuple of them."""
        context = self.context
        if len(arrays) != len(self.specs):
            raise TypeError(f"{self._name} takes {len(self.specs)} arrays, not {len(arrays)}")
        if not self._is_flat:
            arrays = tuple(
                part for n, spec in enumerate(self.specs) for part in self._parts(n, arrays[n], spec)
            )
        if out is None and not (self._changes or self._returns_arguments):
            for array, layout in zip(arrays, self._layouts):  # noqa: B905, as the keyword costs time
                if type(array) is not CLArray or array._layout is not layout or array._offset:
                    break
                if array._storage.node.context is not context:
                    break
            else:
                return self._tape(context, arrays)[0]
        with context.lock:
            targets = None if out is None else self._targets(out)
            used = self._prepare(arrays)
            (returned,) = self._tape(context, used)
            for number in self._changes:
                if used[number] is not arrays[number]:
                    write(arrays[number], used[number]._value())
            if targets is None and not self._returns_arguments:
                return returned
            results: list[CLArray] = []
            rebuild = _without_arrays(returned, results)
            del returned
            results[:] = map(partial(self._over_argument, used, arrays), results, self._owners)
            return rebuild(iter(results if targets is None else _deliver(results, targets)))

    __call__ = run

    def _parts(self, number: int, array: Any, spec: Any) -> Iterator[Any]:
        """The plain arrays in an argument."""
        if nested := take_apart(spec):
            given = take_apart(array) if type(array) is type(spec) else None
            if given is None or given.outline != nested.outline:
                raise TypeError(f"argument {number} is not nested like {self._name}'s {spec}")
            for pair in zip(given.items, nested.items, strict=True):
                yield from self._parts(number, *pair)
        elif not spec.outline:
            yield array
        elif not isinstance(array, QuantizedArray):
            raise TypeError(f"argument {number} must be a QuantizedArray, not {type(array).__name__}")
        else:
            outline, parts = split(array, with_scalars=True)
            is_written = any(self._roles[part] == f"argument {number}" for part in self._changes)
            if not spec.outline.serves(outline, is_written):
                raise ValueError(
                    f"argument {number}, {Spec.like(array)}, is not arranged like {self._name}'s {spec}: "
                    "shape, scheme, axis, block size, shared zero point and any slicing must all match, "
                    "and for one that is written, which parameters are calibrated"
                )
            for part in parts:
                yield part if type(part) is CLArray else self._uploaded(part.item(), part.dtype, part.shape)

    def _check(self, array: Any, layout: Layout, role: str) -> None:
        if array.shape != layout.shape:
            raise ValueError(f"{role} has shape {array.shape}, but {self._name} needs {layout.shape}")
        if array.dtype != layout.dtype:
            raise TypeError(f"{role} has dtype {array.dtype}, but {self._name} needs {layout.dtype}")
        if array.context is not self.context:
            raise mixed_contexts(self.context, array.context)

    def _targets(self, out: Any) -> tuple[CLArray, ...]:
        targets = out if isinstance(out, tuple) else (out,)
        if len(targets) != len(self._owners):
            raise ValueError(f"out must have one array for each of the {len(self._owners)} results")
        for target, layout in zip(targets, self._result_layouts, strict=True):
            if not isinstance(target, CLArray):
                raise TypeError(f"out must be a CLArray, not {type(target).__name__}")
            self._check(target, layout, "out")
            check_writeable(target, "output array")
        return targets

    def _prepare(self, given: Sequence[Any]) -> list[CLArray]:
        """Arrays whose memory starts with the arguments' elements: themselves, or else copies."""
        arrays = list(given)
        for number, layout in enumerate(self._layouts):
            if not isinstance(arrays[number], CLArray):
                arrays[number] = self._upload(arrays[number], number)
            self._check(arrays[number], layout, self._roles[number])
        for number in self._changes:
            role = f"{self._roles[number]}, which {self._name} changes,"
            check_writeable(arrays[number], role)
            if any(may_overlap(arrays[number], other) for n, other in enumerate(arrays) if n != number):
                raise ValueError(f"{role} overlaps another argument")
        for number, (array, layout) in enumerate(zip(arrays, self._layouts, strict=True)):
            usable = self._as_it_lies(array, layout, number in self._changes)
            arrays[number] = CLArray._of(convert(array._value(), layout)) if usable is None else usable
        return arrays

    def _as_it_lies(self, array: CLArray, layout: Layout, is_changed: bool) -> CLArray | None:
        node = array._storage.node
        if array._layout is not layout and not array._layout.is_contiguous(layout.memory_order()):
            return None
        if (
            is_changed
        ):  # the kernels may reuse its buffer for another result, so nothing else may depend on it
            return array if node.layout.nbytes == array.nbytes and not node.state & EXPORTED else None
        if not array._offset:
            return array
        compute(node)
        buffer = tail(node.buffer, array._offset * array.itemsize, array.device)
        return None if buffer is None else CLArray._of(computed(self.context, layout, buffer))

    def _upload(self, value: Any, number: int) -> CLArray:
        if number in self._changes or not (
            type(value) in (*WEAK, bool) or hasattr(value, "__array_interface__")
        ):
            raise TypeError(f"{self._roles[number]} must be a CLArray, not {type(value).__name__}")
        dtype = np.result_type(value, self._layouts[number].dtype) if type(value) in WEAK else None
        return asarray(value, dtype, "C", device=self.context)

    def _over_argument(
        self, used: list[CLArray], given: Sequence[Any], result: CLArray, owner: int | None
    ) -> Any:
        """A result that refers to an argument's stand-in, made to refer to the argument."""
        if owner is None or not isinstance(argument := given[owner], CLArray):
            return result
        if result is used[owner]:
            return argument
        is_in_order = argument._layout.is_contiguous(self._layouts[owner].memory_order())
        if argument._flags & SCALAR or not is_in_order:  # a write to a view of a copy would be lost
            return result._view(result._layout, 0, READ_ONLY)
        offset = result._offset + argument._offset * argument.itemsize // result.itemsize
        return CLArray._over(argument._storage, result._layout, offset, result._flags | argument._flags)


def _without_arrays(value: Any, arrays: list[CLArray]) -> Callable[[Iterator[CLArray]], Any]:
    """Move a nested value's arrays to a list. Returns a function that puts others in their places."""
    if isinstance(value, CLArray):
        arrays.append(value)
        return next
    parts = take_apart(value)
    if parts is None:
        return lambda others: value
    join, makers = parts.join, [_without_arrays(item, arrays) for item in parts.items]
    return lambda others: join([make(others) for make in makers])


def _upload_scalar(context: Context, value: float, dtype: DType, shape: Shape) -> CLArray:
    return asarray(np.full(shape, value, dtype), device=context)


def _deliver(results: list[Any], targets: tuple[CLArray, ...]) -> list[CLArray]:
    """Empties `results`, so that a whole target can adopt its result's buffer and nothing is copied."""
    if len(results) > 1:  # writing one target must not change a later result that is a view of it
        storages = [target._storage for target in targets]
        results[:] = [result.copy() if result._storage in storages else result for result in results]
    for target in targets:
        write(target, results.pop(0)._value())
    return list(targets)


def _checked(function: Any, specs: Sequence[Any]) -> list[Any]:
    if not callable(function):
        raise TypeError(f"expected a function, not {type(function).__name__}")
    return map_nested(Spec.like, list(specs))


def validate(fn: Callable[..., Any], *specs: Any, context: Any = None) -> Status:
    """Whether `fn` would run on the device for these specs, or arrays like these, and if not, why.

    Nothing is allocated, compiled or launched.
    """
    described, real = _checked(fn, specs), as_context(context)
    try:
        _Rehearsed(fn, described, real)
    except Exception as error:
        return Status(f"{type(error).__name__}: {error}")
    return Status()


def configure(fn: Callable[..., Any], *specs: Any, context: Any = None) -> Operator:
    """Plan and compile `fn` for these specs, or arrays like these. Raises where `validate` would say no.

    `fn` is called once, now. The host values that it uses become constants.
    """
    return Operator(fn, _checked(fn, specs), as_context(context))
