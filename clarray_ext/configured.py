"""`cx.validate` and `cx.configure`: plan a function once from shapes and dtypes, then run it many times.

The function is called on placeholder arrays in a rehearsal, so it meets the same checks and the same
planner as an ordinary call.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from .array import CLArray, asarray
from .cl.context import Context, as_context
from .cl.memory import Buffer
from .cl.rehearsal import Rehearsal
from .cl.replay import Replay, tail
from .dtypes import DType
from .graph.launcher import compute, compute_together, launch_dropped, mixed_contexts
from .graph.node import EXPORTED, Node, computed
from .graph.record import convert
from .graph.storage import READ_ONLY, SCALAR, Storage
from .graph.write import check_writeable, may_overlap, writable_buffer, write
from .layout import Layout, Shape
from .options import options
from .quant import QuantizedArray
from .quant.parts import Outline, split
from .routines.fallback import map_nested
from .spec import Spec
from .ufuncs.operands import WEAK

MAX_RESULTS_PER_KERNEL = 8
MAX_UPLOADED_SCALARS = 64


@dataclass(frozen=True)
class Status:
    """The answer of `validate`: true if the function would run on the device."""

    reason: str = ""  # why not

    def __bool__(self) -> bool:
        return not self.reason


class _Rehearsed:
    """What a function did to placeholder arguments, with every result and change planned."""

    def __init__(self, function: Callable[..., Any], specs: Sequence[Spec], real: Context) -> None:
        self.context = Rehearsal(real)
        with self.context, options(fallback="raise"):
            layouts = (layout for spec in specs for layout in spec.layouts)
            self.arguments = [CLArray._of(computed(self.context, layout)) for layout in layouts]
            self.inputs = [argument._storage.node.buffer for argument in self.arguments]
            self.results: list[CLArray] = []
            parts = iter(self.arguments)
            joined = [_Gap(spec.outline).fill(parts) for spec in specs]
            self.returned = map_nested(self._note_result, function(*joined))
            self.nodes = [array._storage.node for array in (*self.arguments, *self.results)]
            self._compute_nodes()

    def _note_result(self, value: Any) -> Any:
        if isinstance(value, Number | str | None):
            return value
        if not isinstance(value, CLArray | QuantizedArray):
            raise TypeError(f"a configured function must return device arrays, not {type(value).__name__}")
        if value.context is not self.context:
            raise mixed_contexts(self.context, value.context)
        outline, parts = (None, [value]) if isinstance(value, CLArray) else split(value)
        self.results += parts
        return _Gap(outline)

    def _compute_nodes(self) -> None:
        """Values of one shape share a kernel, which saves launches and reads each input once."""
        wanted = set(self.nodes)
        with self.context.lock:
            while waiting := [node for node in self.context.pending if node in wanted]:
                group = [node for node in waiting if node.shape == waiting[0].shape]
                compute_together(group[:MAX_RESULTS_PER_KERNEL])


@dataclass(frozen=True)
class _Gap:
    """The place of an array among the arguments, or in the tuples, lists and dicts that were returned."""

    outline: Outline | None  # if it is quantized

    def fill(self, parts: Iterator[CLArray]) -> Any:
        return self.outline.join(parts) if self.outline else next(parts)


class _Result(NamedTuple):
    """A view of an argument, or of a new array. Those are numbered together, arguments first."""

    owner: int
    is_owner: bool  # no view, but that very array
    layout: Layout
    offset: int
    flags: int


class Operator:
    """A function with its kernels planned and built, for arguments that match `specs`.

    It keeps neither the function nor any array that it is given, and threads may share it.
    """

    def __init__(self, function: Callable[..., Any], specs: Sequence[Spec], context: Context) -> None:
        self.specs, self.context = tuple(specs), context
        self._name = getattr(function, "__name__", type(function).__name__)
        # From here on, each part of a quantized array counts as an argument or a result.
        self._layouts = [layout for spec in specs for layout in spec.layouts]
        self._roles = [f"argument {number}" for number, spec in enumerate(specs) for _ in spec.layouts]
        self._takes_quantized = any(spec.outline for spec in specs)
        self._uploaded = lru_cache(MAX_UPLOADED_SCALARS)(partial(_upload_scalar, context))
        rehearsed = _Rehearsed(function, specs, context)
        outputs = [node.buffer for node in rehearsed.nodes]
        self._replay = Replay(context, rehearsed.context, rehearsed.inputs, outputs, outputs)
        self._returned = rehearsed.returned
        self._returns_one_array = rehearsed.returned == _Gap(None)

        def place(node: Node) -> tuple[int, Layout]:
            return self._replay.slots[node.buffer], node.layout

        self._changes = {
            number: place(rehearsed.nodes[number])
            for number, buffer in enumerate(rehearsed.inputs)
            if buffer.overwritten or outputs[number] is not buffer
        }
        owners = list(dict.fromkeys(rehearsed.nodes))
        self._new = [place(node) for node in owners[len(self._layouts) :]]
        self._results = [
            _Result(
                owners.index(result._storage.node),
                any(result is argument for argument in rehearsed.arguments),
                result._layout,
                result._offset,
                result._flags,
            )
            for result in rehearsed.results
        ]
        # The usual case takes a short cut: one new array, returned whole.
        is_usual = self._returns_one_array and self._new and not self._changes
        self._only_result = self._new[0] if is_usual and self._results[0].layout is self._new[0][1] else None

    @property
    def kernels(self) -> list[str]:
        """The names of the kernels that one run launches."""
        return [launch.kernel.label for launch in self._replay.launches]

    def __repr__(self) -> str:
        specs = ", ".join(map(repr, self.specs))
        return f"<Operator {self._name}({specs}): {len(self.kernels)} kernel(s) on {self.context.device}>"

    def run(self, *arrays: Any, out: Any = None) -> Any:
        """What the function would return for these arrays. `out` takes its result, or a tuple of them."""
        context, layouts = self.context, self._layouts
        if len(arrays) != len(self.specs):
            raise TypeError(f"{self._name} takes {len(self.specs)} arrays, not {len(arrays)}")
        if self._takes_quantized:
            arrays = tuple(self._parts(arrays))
        with context.lock:
            launch_dropped(context)
            targets = None if out is None else self._targets(out)
            slots: list[Buffer] = []
            for array in arrays:
                if type(array) is not CLArray or array._layout is not layouts[len(slots)] or array._offset:
                    break
                node = array._storage.node
                if node.buffer is None or node.context is not context:
                    break
                slots.append(node.buffer)
            owners = [*arrays]
            if self._changes or len(slots) < len(arrays):
                slots = self._prepare(owners)
            self._replay.run(context, slots)
            if self._only_result and out is None:
                (slot, layout), flags = self._only_result, self._results[0].flags
                return CLArray._over(Storage().hold(computed(context, layout, slots[slot])), layout, 0, flags)
            for number, (slot, layout) in self._changes.items():
                self._store(arrays[number], owners[number], slots[slot], layout)
            for slot, layout in self._new:
                owners.append(Storage().hold(computed(context, layout, slots[slot])))
            results = [_make_result(result, owners, arrays) for result in self._results]
            if targets is not None:
                del owners
                results = _deliver(results, targets)
        if self._returns_one_array:
            return results[0]
        parts = iter(results)
        return map_nested(lambda value: value.fill(parts) if type(value) is _Gap else value, self._returned)

    __call__ = run

    def _parts(self, arrays: Sequence[Any]) -> Iterator[Any]:
        for number, (array, spec) in enumerate(zip(arrays, self.specs, strict=True)):
            if not spec.outline:
                yield array
                continue
            if not isinstance(array, QuantizedArray):
                raise TypeError(f"argument {number} must be a QuantizedArray, not {type(array).__name__}")
            outline, parts = split(array, with_scalars=True)
            if outline != spec.outline:
                raise ValueError(
                    f"argument {number}, {Spec.like(array)}, is not arranged like {self._name}'s {spec}: "
                    "shape, scheme, axis, block size, shared zero point and any slicing must all match"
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
        if len(targets) != len(self._results):
            raise ValueError(f"out must have one array for each of the {len(self._results)} results")
        for target, result in zip(targets, self._results, strict=True):
            if not isinstance(target, CLArray):
                raise TypeError(f"out must be a CLArray, not {type(target).__name__}")
            self._check(target, result.layout, "out")
            check_writeable(target, "output array")
        return targets

    def _prepare(self, arrays: list[Any]) -> list[Buffer]:
        """The arguments' buffers. An argument that the kernels cannot take as it is becomes a copy."""
        for number, layout in enumerate(self._layouts):
            if not isinstance(arrays[number], CLArray):
                arrays[number] = self._upload(arrays[number], number)
            self._check(arrays[number], layout, self._roles[number])
        for number in self._changes:
            role = f"{self._roles[number]}, which {self._name} changes,"
            check_writeable(arrays[number], role)
            if any(may_overlap(arrays[number], other) for n, other in enumerate(arrays) if n != number):
                raise ValueError(f"{role} overlaps another argument")
        buffers = []
        for number, (array, layout) in enumerate(zip(arrays, self._layouts, strict=True)):
            in_order = array._layout is layout or array._layout.is_contiguous(layout.memory_order())
            buffer = self._own_buffer(array, number in self._changes) if in_order else None
            if buffer is None:
                arrays[number] = CLArray._of(convert(array._value(), layout))
                buffer = writable_buffer(arrays[number])
            buffers.append(buffer)
        return buffers

    def _own_buffer(self, array: CLArray, is_changed: bool) -> Buffer | None:
        """A buffer that starts with a gapless array's elements, if there is one."""
        node = array._storage.node
        if is_changed:
            # The kernels may reuse it for another result, so nothing else may depend on it.
            is_whole = node.layout.nbytes == array.nbytes and not node.state & EXPORTED
            return writable_buffer(array) if is_whole else None
        compute(node)
        return tail(self.context, node.buffer, array._offset * array.itemsize) if array.size else node.buffer

    def _upload(self, value: Any, number: int) -> CLArray:
        if number in self._changes or not (
            type(value) in (*WEAK, bool) or hasattr(value, "__array_interface__")
        ):
            raise TypeError(f"{self._roles[number]} must be a CLArray, not {type(value).__name__}")
        dtype = np.result_type(value, self._layouts[number].dtype) if type(value) in WEAK else None
        return asarray(value, dtype, "C", device=self.context)

    def _store(self, given: CLArray, used: CLArray, buffer: Buffer, layout: Layout) -> None:
        """Give a changed argument its new values. `used` is it, or the copy that the kernels took."""
        if buffer is not used._storage.node.buffer:
            used._storage.replace(computed(self.context, layout, buffer))
        if used is not given:
            write(given, used._value())


def _upload_scalar(context: Context, value: float, dtype: DType, shape: Shape) -> CLArray:
    return asarray(np.full(shape, value, dtype), device=context)


def _make_result(result: _Result, owners: list[Any], given: Sequence[Any]) -> CLArray:
    number, is_owner, layout, offset, flags = result
    storage = owners[number]
    if number < len(given):
        argument = given[number]
        if is_owner and isinstance(argument, CLArray):
            return argument
        # A write to a view of a copy would be lost.
        flags |= argument._flags & READ_ONLY if storage is argument else READ_ONLY
        offset += storage._offset * storage.itemsize // layout.dtype.itemsize
        storage = (storage[...] if storage._flags & SCALAR else storage)._storage
    return CLArray._over(storage, layout, offset, flags)


def _deliver(results: list[Any], targets: tuple[CLArray, ...]) -> list[CLArray]:
    """Empties `results`, so that a whole target can adopt its result's buffer and nothing is copied."""
    if len(results) > 1:  # writing one target must not change a later result that is a view of it
        storages = [target._storage for target in targets]
        results[:] = [result.copy() if result._storage in storages else result for result in results]
    for target in targets:
        write(target, results.pop(0)._value())
    return list(targets)


def _checked(function: Any, specs: Sequence[Any]) -> list[Spec]:
    if not callable(function):
        raise TypeError(f"expected a function, not {type(function).__name__}")
    return [Spec.like(spec) for spec in specs]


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
