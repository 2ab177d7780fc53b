"""`cx.RawKernel`: a whole OpenCL kernel of the user's, launched in order with the library's own work."""

import operator
import re
from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..array import CLArray
from ..base.dtypes import FLOAT16, SUPPORTED, DType, c_type, is_narrow, real_dtype, scalar_converter
from ..base.tracing import derive, peek
from ..base.variants import remember
from ..capture import routines
from ..cl.context import Context
from ..cl.memory import Buffer
from ..cl.programs import ProgramCache
from ..cl.user_programs import Argument, LocalMemory, UserProgram
from ..graph.write import check_writeable
from ..ufuncs.custom.memory import Use, with_buffers
from ..ufuncs.operands import context_of

_SCALARS = {c_type(dtype): dtype for dtype in SUPPORTED if dtype.kind in "iuf" and not is_narrow(dtype)}
_programs: "WeakKeyDictionary[ProgramCache, dict[Any, UserProgram]]" = WeakKeyDictionary()


class RawKernel:
    """The kernel `name` of an OpenCL C source, which is built as it stands at the first call.

    `options` are the compiler's, such as "-DTILE=16".
    """

    def __init__(self, source: str, name: str, options: Sequence[str] = ()) -> None:
        options = (options,) if isinstance(options, str) else tuple(options)
        if not all(isinstance(text, str) for text in (source, name, *options)):
            raise TypeError("a RawKernel's source, name and options must be strings")
        self.source, self.name, self.options = source, name, options

    def __repr__(self) -> str:
        return f"<RawKernel {self.name}>"

    def __call__(self, global_size: Any, local_size: Any, args: Sequence[Any]) -> None:
        """`global_size` counts work-items, not groups. With `local_size=None` the driver chooses.

        A global or constant pointer takes a CLArray, which it sees in C order. A local one takes its size
        in bytes. Arrays whose pointers are not const count as written.
        """
        if not isinstance(args, tuple | list):
            raise TypeError(f"args must be a tuple, not {type(args).__name__}")
        routines.call(RawKernel._run, self, (*args, global_size, local_size), {}, context_of(args))

    def _run(self, given: Sequence[Any], _: Any, context: Context) -> None:
        *args, global_size, local_size = given
        program = self._program(context)
        if len(args) != len(program.arguments):
            raise TypeError(f"{self.name} takes {len(program.arguments)} arguments, not {len(args)}")
        items, group = self._extent(program, global_size, local_size)
        values, dtypes, uses, local_bytes = [*args], [], {}, program.local_bytes
        for k, (argument, value) in enumerate(zip(program.arguments, args, strict=True)):
            dtype = None
            if argument.space == "global":
                uses[k] = self._use(argument, value)
            elif argument.space == "local":
                values[k] = self._local_memory(argument, value)
                local_bytes += values[k].size
            else:
                dtype, values[k] = self._scalar(argument, value)
            dtypes.append(dtype)
        if local_bytes > context.device.local_memory:
            raise ValueError(
                f"{self.name} needs {local_bytes} bytes of local memory, "
                f"and the device has {context.device.local_memory}"
            )

        def launch(buffers: list[Buffer]) -> None:
            for k, buffer in zip(uses, buffers, strict=True):
                values[k] = buffer
            nbytes = sum(use.array._layout.nbytes for use in uses.values())
            job: Any = items, nbytes, nbytes + prod(items), False
            context.kernels.launch(program.kernel(tuple(dtypes), group), values, job)

        if prod(items):
            with_buffers(context, [*uses.values()], launch)

    def _program(self, context: Context) -> UserProgram:
        built, key = _programs.setdefault(context.programs, {}), (self.source, self.name, self.options)
        if (program := built.get(key)) is None:
            with context.lock:
                remember(built, key, program := UserProgram(context.programs, *key))
        return program

    def _extent(self, program: UserProgram, global_size: Any, local_size: Any) -> tuple[Any, Any]:
        items = _lengths("global_size", global_size)
        required = tuple(program.required_group) if any(program.required_group) else None
        if local_size is None and required is None:
            return items, None
        group = _lengths(
            "local_size", required[: len(items)] if local_size is None and required else local_size
        )
        if required and (*group, 1, 1)[:3] != required:
            raise ValueError(f"{self.name} requires the local size {required}, not {group}")
        if len(group) != len(items) or not all(group) or any(map(operator.mod, items, group)):
            raise ValueError(
                f"global_size {items} must be a multiple of local_size {group} along each axis. "
                "It counts work-items, unlike CUDA's grid, which counts blocks"
            )
        if prod(group) > program.max_group_size or any(map(operator.gt, group, program.max_group_shape)):
            raise ValueError(
                f"local_size {group} is too large: {self.name} fits {program.max_group_size} in a group"
            )
        return items, group

    def _refusal(self, argument: Argument, wanted: str, given: Any) -> TypeError:
        star = "" if argument.space == "private" else "*"
        return TypeError(f"{self.name}: `{argument.type} {star}{argument.name}` takes {wanted}, not {given}")

    def _use(self, argument: Argument, value: Any) -> Use:
        if not isinstance(value, CLArray):
            raise self._refusal(argument, "a CLArray", type(value).__name__)
        if not _can_point(argument.type, value.dtype):
            raise self._refusal(argument, "an array of that type (use astype or view)", value.dtype)
        if not argument.is_const:
            check_writeable(value, f"{self.name}: {argument.name} is not declared const, and its array")
        return Use(value, value.dtype, not argument.is_const)

    def _local_memory(self, argument: Argument, value: Any) -> Any:
        if isinstance(value, LocalMemory):
            return value
        if not isinstance(value, int | np.integer) or value <= 0:
            raise self._refusal(argument, "a positive number of bytes", repr(value))
        return LocalMemory(operator.index(value))

    def _scalar(self, argument: Argument, value: Any) -> tuple[DType, Any]:
        """A number is converted to the parameter's type. Any other type takes the bytes of a NumPy value."""
        dtype = _SCALARS.get(argument.type)
        if dtype is not None:
            wanted = (int, np.integer, np.bool_, *((float, np.floating) if dtype.kind == "f" else ()))
            if not isinstance(value, wanted):
                raise self._refusal(argument, "a host scalar of that kind", type(peek(value)).__name__)
            is_plain = dtype.kind == "f" or isinstance(value, int)
            return dtype, scalar_converter(dtype)(value if is_plain else derive(int, value))
        if not isinstance(value, np.generic | np.ndarray) or value.dtype.hasobject:
            raise self._refusal(
                argument, "a NumPy scalar or array with its bytes", type(peek(value)).__name__
            )
        return np.dtype(f"V{np.asarray(peek(value)).nbytes}"), derive(_bytes_of, value)


def _bytes_of(value: Any) -> bytes:
    return value.tobytes()


def _lengths(name: str, given: Any) -> tuple[int, ...]:
    lengths = tuple(map(operator.index, given if isinstance(given, tuple | list) else (given,)))
    if not 1 <= len(lengths) <= 3 or min(lengths) < 0:
        raise ValueError(f"{name} must have one to three lengths, none negative, not {given}")
    return lengths


@lru_cache(256)
def _can_point(type_name: str, dtype: DType) -> bool:
    """Whether it is no mistake to read these elements through such a pointer. Any struct may be right."""
    element = re.sub(r"\d+$", "", type_name)
    pointed = FLOAT16 if element == "half" else _SCALARS.get(element)
    if pointed is None or pointed.itemsize == 1 or pointed == real_dtype(dtype):
        return True
    return (
        pointed.kind in "iu"
        and pointed.itemsize == dtype.itemsize
        and (dtype.kind in "iu" or is_narrow(dtype))
    )
