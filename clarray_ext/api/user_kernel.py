"""What ElementwiseKernel and ReductionKernel share: their parameters, and how a call is matched to them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from ..array import CLArray
from ..base.dtypes import DType, is_double, widened
from ..base.errors import BuildError
from ..base.layout import Shape, dense
from ..base.tracing import peek
from ..base.variants import remember
from ..capture import routines
from ..cl.context import Context
from ..graph.node import Node
from ..graph.record import convert
from ..graph.write import check_writeable, write
from ..ufuncs.custom.parameters import bind_types, parse
from ..ufuncs.custom.text import LOOP_COST, Text
from ..ufuncs.operands import as_operand, context_of

T = TypeVar("T")

# By a kernel's text and not by its object, since programs often make the same kernel at each call.
_variants: dict[Any, Any] = {}


class UserKernel:
    def __init__(self, in_params: str, out_params: str, name: str, texts: dict[str, str]) -> None:
        """`texts` has each piece of C by the name of its argument."""
        for label, text in {"in_params": in_params, "out_params": out_params, "name": name, **texts}.items():
            if not isinstance(text, str):
                raise TypeError(f"{label} must be a string, not {type(text).__name__}")
        if not (name.isidentifier() and name.isascii()):
            raise ValueError(f"a kernel's name must be a C identifier, not {name!r}")
        self.in_params, self.out_params = parse(in_params, out_params)
        if not self.out_params:
            raise ValueError("a kernel needs an output parameter")
        self.params = self.in_params + self.out_params
        self.nin, self.nout, self.nargs = len(self.in_params), len(self.out_params), len(self.params)
        self.name = self.__name__ = name
        self._texts, self._key = texts, (in_params, out_params, name, *texts.values())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}({self._key[0]}) -> ({self._key[1]})>"

    def _run(self, args: Sequence[Any], kwargs: Mapping[str, Any], context: Context) -> Any:
        """One call in full."""
        raise NotImplementedError

    def _call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """A call that comes again is replayed, unless its nodes carry hints that a tape would drop."""
        if self.nout > 1 or self._has_loop:
            return self._run(args, kwargs, context_of(args))
        return routines.call(type(self)._run, self, args, kwargs, context_of(args))

    @cached_property
    def _has_loop(self) -> bool:
        return Text("\n".join(self._texts.values())).cost >= LOOP_COST

    def _take(self, args: Sequence[Any], context: Context) -> tuple[list[Any], Sequence[CLArray]]:
        """The inputs as nodes and host scalars, and any outputs that were passed."""
        if len(args) != self.nin and len(args) != self.nargs:
            raise TypeError(
                f"{self.name} takes {self.nin} arguments, or {self.nargs} with its outputs, not {len(args)}"
            )
        outs = args[self.nin :]
        for parameter, out in zip(self.out_params, outs, strict=False):
            if not isinstance(out, CLArray):
                raise TypeError(
                    f"{self.name}: the output {parameter.name} must be a CLArray, not {type(out).__name__}"
                )
            check_writeable(out, f"{self.name}: the output {parameter.name}")
        return [as_operand(value, context) for value in args[: self.nin]], outs

    def _variant(
        self, context: Context, inputs: Sequence[Any], outs: Sequence[CLArray], make: Callable[..., T]
    ) -> T:
        """`make(kernel, context, types, ranks)`, once for each kind of call. A scalar has no rank."""
        arrays = [*inputs, *outs]
        kinds = [x.dtype if type(x) is Node or isinstance(x, CLArray) else type(peek(x)) for x in arrays]
        ranks = [
            None if isinstance(kind, type) else len(x.shape) if parameter.is_raw else 0
            for x, kind, parameter in zip(arrays, kinds, self.params, strict=False)
        ]
        key = self._key, context.device, *kinds, *ranks
        if (variant := _variants.get(key)) is None:
            missing = self.nargs - len(arrays)
            types = bind_types(self.name, self.params, kinds + [None] * missing)
            self._check_precision(context, types)
            remember(_variants, key, variant := make(self, context, types, ranks + [1] * missing))
        return variant

    def _check_precision(self, context: Context, types: dict[str, DType]) -> None:
        """Our kernels spell `double` as an integer there, which would compile."""
        names = Text("\n".join(self._texts.values())).names
        is_named = any(name.rstrip("0123468") == "double" or name == "complex128" for name in names)
        if not context.device.float64 and (is_named or any(map(is_double, types.values()))):
            raise BuildError(f"the kernel {self.name!r} uses float64, which {context.device} lacks")

    def _packed(self, inputs: Sequence[Any]) -> list[Any]:
        """The inputs, with each raw one in C order."""
        return [
            _in_c_order(x) if parameter.is_raw and type(x) is Node else x
            for parameter, x in zip(self.in_params, inputs, strict=True)
        ]

    def _check_shape(self, outs: Sequence[CLArray], shape: Shape) -> None:
        for parameter, out in zip(self.out_params, outs, strict=False):
            if not parameter.is_raw and out.shape != shape:
                raise ValueError(
                    f"{self.name}: the output {parameter.name} must have shape {shape}, not {out.shape}"
                )


def _in_c_order(node: Node) -> Node:
    layout = dense(widened(node.dtype), node.shape)
    is_ready = node.layout.c_contiguous and node.dtype == layout.dtype
    return node if is_ready else convert(node, layout)


def delivered(nodes: Sequence[Node], outs: Sequence[CLArray]) -> Sequence[CLArray]:
    if len(outs) == 1:
        write(outs[0], nodes[0])
        return outs
    # They are held first, so that writing one cannot change what another reads.
    results = [CLArray._result(node) for node in nodes]
    for out, result in zip(outs, results, strict=False):
        write(out, result._value())
    return outs or results
