"""`cx.ElementwiseKernel`: the user's statements for one element, as operations that fuse like our own."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from ..array import CLArray
from ..base.dtypes import DType, widened
from ..base.layout import Shape, as_int, broadcast_shapes, dense
from ..cl.context import Context
from ..cl.memory import Buffer
from ..cl.user_programs import located
from ..codegen.plans import upstream
from ..graph.launcher import new_result
from ..graph.node import Node
from ..graph.record import cast, fill, index
from ..graph.write import write
from ..kernels.once import call_once_each
from ..ufuncs.custom.cuda_names import respelt
from ..ufuncs.custom.memory import Use, copied, with_buffers
from ..ufuncs.custom.ops import Caller, bundles, compute_base, record_outputs
from ..ufuncs.custom.parameters import integer, letters
from ..ufuncs.custom.sizes import RawSizes
from ..ufuncs.custom.text import Text
from ..ufuncs.custom.trial import try_out
from ..ufuncs.custom.unit import Function, Unit
from .user_kernel import UserKernel, delivered


class ElementwiseKernel(UserKernel):
    """OpenCL C statements that run for each element of the broadcast arguments, as in CuPy.

    The parameters look like "T x, raw float32 table". One letter stands for the dtype of its arguments.
    The statements may use `i`, the element's index in C order, and `_ind.size()`. A `raw` array is not
    broadcast: they index it themselves. `preamble` holds functions, types and macros, and `loop_prep` has
    statements that come before `operation`. Unless an output is raw, the work fuses with that around it.
    """

    def __init__(
        self,
        in_params: str,
        out_params: str,
        operation: str,
        name: str = "kernel",
        preamble: str = "",
        *,
        loop_prep: str = "",
        no_return: bool = False,
        return_tuple: bool = False,
        reduce_dims: bool = True,
    ) -> None:
        texts = {"operation": operation, "preamble": preamble, "loop_prep": loop_prep}
        super().__init__(in_params, out_params, name, texts)
        self.operation, self.preamble = operation, preamble
        self.no_return, self.return_tuple = no_return, return_tuple
        self._has_raw_output = any(parameter.is_raw for parameter in self.out_params)

    def __call__(self, *args: Any, size: int | None = None, block_size: int | None = None) -> Any:
        """Outputs may follow the inputs. `size` counts the elements if every array is raw."""
        return self._call(args, {} if size is None else {"size": size})

    def _run(self, args: Sequence[Any], kwargs: Mapping[str, Any], context: Context) -> Any:
        (inputs, outs), size = self._take(args, context), kwargs.get("size")
        shape = self._shape([*inputs, *outs], size)
        self._check_shape(outs, shape)
        variant = self._variant(context, inputs, outs, _Variant)
        caller = variant.caller
        for variable in caller.outputs:
            context.check_fits(dense(variable.dtype, shape).nbytes)
        if self._has_raw_output and not outs:
            if size is None:
                raise ValueError(f"{self.name} has a raw output, so it needs its output arrays")
            outs = [CLArray._of(fill(context, dense(v.dtype, shape), 0)) for v in caller.outputs]
        extras = variant.extras(context, [*inputs, *outs], shape)
        if self._has_raw_output:
            # A raw input may be the very memory of a raw output, which only its array can tell.
            inputs = [
                (given if isinstance(given, CLArray) else CLArray._of(x)) if v.is_raw else x
                for v, given, x in zip(caller.given, args, inputs, strict=False)
            ]
            self._run_now(context, variant, [*inputs, *extras], outs, shape)
        else:
            olds: list[Any] = [
                out._value() for out, v in zip(outs, caller.outputs, strict=False) if v in caller.given
            ]
            operands = [*self._packed(inputs), *extras, *(olds or [0] * variant.read_count)]
            outs = delivered(record_outputs(context, caller, variant.calls, operands, shape), outs)
        return (
            None if self.no_return else outs[0] if self.nout == 1 and not self.return_tuple else tuple(outs)
        )

    def _shape(self, arguments: Sequence[Any], size: int | None) -> Shape:
        shapes = [
            x.shape
            for parameter, x in zip(self.params, arguments, strict=False)
            if not parameter.is_raw and (type(x) is Node or isinstance(x, CLArray))
        ]
        if size is None and shapes:
            return broadcast_shapes(shapes)
        if size is None or shapes:
            raise ValueError(
                f"{self.name} takes size= if, and only if, it has no array argument that is not raw"
            )
        if (size := as_int(size)) < 0:
            raise ValueError(f"size must not be negative, as {size} is")
        return (size,)

    def _run_now(
        self, context: Context, variant: "_Variant", inputs: list[Any], outs: Sequence[CLArray], shape: Shape
    ) -> None:
        """Writes through a raw output must happen exactly once, so they cannot be left pending."""
        caller = variant.caller
        if not prod(shape):
            return
        arrays = dict(zip(caller.outputs, outs, strict=True))
        given: list[Any] = [
            *inputs,
            *(arrays[v] if v.is_raw else arrays[v]._value() for v in caller.given[len(inputs) :]),
        ]
        raw = {k: x for k, (v, x) in enumerate(zip(caller.given, given, strict=True)) if v.is_raw}
        uses = [Use(x, widened(x.dtype), k >= len(inputs)) for k, x in raw.items()]
        plain = {v: out for v, out in arrays.items() if not v.is_raw}

        def launch(buffers: list[Buffer]) -> None:
            written = {id(buffer) for buffer, use in zip(buffers, uses, strict=True) if use.is_written}
            pointers = dict(zip(raw, buffers, strict=True))
            operands = [pointers.get(k, x) for k, x in enumerate(given)]
            for k, x in enumerate(operands):
                if type(x) is Node and any(id(node.buffer) in written for node in upstream([x])):
                    operands[k] = copied(x, x.dtype)  # it reads what the kernel is about to change
                elif type(x) is Node and caller.unit.must_run_alone:
                    compute_base(x)
            results = [new_result(context, dense(widened(v.dtype), shape)) for v in plain]
            call_once_each(context, variant.storing, [*operands, *(node.buffer for node in results)], shape)
            for out, node in zip(plain.values(), results, strict=True):
                write(out, cast(node, out.dtype))

        with_buffers(context, uses, launch)


class _Variant:
    """The kernel at certain dtypes."""

    def __init__(
        self, kernel: ElementwiseKernel, context: Context, types: dict[str, DType], ranks: list[int | None]
    ) -> None:
        texts = {label: respelt(text) for label, text in kernel._texts.items()}
        statements = Text(f"{texts['loop_prep']}\n{texts['operation']}")
        preamble = Text(texts["preamble"])
        used = statements.names | (preamble.names if preamble.macros else set())
        variables = [
            p.variable(types[p.type], rank is not None) for p, rank in zip(kernel.params, ranks, strict=True)
        ]
        inputs, outputs = variables[: kernel.nin], variables[kernel.nin :]
        self._has_index, self._has_size = "i" in used or kernel._has_raw_output, "_size__ind" in used
        self._sizes = RawSizes(kernel.params, ranks, used)
        inputs += [integer("i")] * self._has_index + [integer("_size__ind")] * self._has_size
        body = self._sizes.statements + "".join(
            located(label, texts[label]) for label in ("loop_prep", "operation")
        )
        function = Function([*inputs, *self._sizes.variables], outputs, body)
        unit = Unit(letters(types), texts["preamble"], [function])
        read = [v for v in outputs if preamble.macros or not statements.surely_sets(v.name)]
        self.caller, self.read_count = Caller(kernel.name, unit, 0, read, unit.text.cost), len(read)
        if kernel._has_raw_output:
            self.storing = self.caller.storing()
        else:
            self.calls = bundles(self.caller, context.device.float64)
        try_out(context, [self.storing if kernel._has_raw_output else self.calls[0].op], kernel._texts)

    def extras(self, context: Context, arguments: Sequence[Any], shape: Shape) -> list[Any]:
        """The operands that follow the user's inputs."""
        extras: list[Any] = [index(context, shape)] if self._has_index else []
        return extras + [prod(shape)] * self._has_size + self._sizes.values(arguments)
