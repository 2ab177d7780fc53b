"""`cx.ReductionKernel`: the user's map and final map as operations, around our reduction with their merge."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from ..base.dtypes import COMPLEX128, INT64, SUPPORTED, UINT64, DType, is_narrow, widened
from ..base.layout import Shape, broadcast_shapes, dense
from ..cl.context import Context
from ..cl.user_programs import located
from ..codegen.casts import copy_op
from ..graph.node import Node
from ..graph.record import index
from ..kernels.reduce import reduce
from ..kernels.states import Reducer
from ..ufuncs.custom.cuda_names import respelt
from ..ufuncs.custom.ops import Bundle, Caller, bundles, compute_alone, record_outputs
from ..ufuncs.custom.parameters import integer, letters
from ..ufuncs.custom.sizes import RawSizes
from ..ufuncs.custom.text import Text
from ..ufuncs.custom.trial import try_out
from ..ufuncs.custom.unit import Function, Unit, Variable, users_type
from ..ufuncs.reduction import reduced_axes
from .user_kernel import UserKernel, delivered

_C_TYPES = {users_type(dtype): dtype for dtype in SUPPORTED if not is_narrow(dtype)}
_C_TYPES |= {dtype.name: dtype for dtype in SUPPORTED}
_C_TYPES |= {f"{dtype.name}_t": dtype for dtype in SUPPORTED if dtype.kind in "iu"}
_C_TYPES |= {f"unsigned {name[1:]}": _C_TYPES[name] for name in ("uchar", "ushort", "uint", "ulong")}
_C_TYPES |= {"long long": INT64, "unsigned long long": UINT64}

_SIZES = "_size__in_ind", "_size__out_ind"
_INDICES = "_J", "_i", "_j"  # along the reduced axes; of the output; and of the input, with those axes first


class ReductionKernel(UserKernel):
    """A reduction from OpenCL C expressions, as in CuPy. It fuses with the work before and after it.

    `map_expr` gives a value from the inputs. `reduce_expr` combines two values `a` and `b`, in any order,
    and `identity` is one that changes nothing. `post_map_expr` sets the outputs from the total `a`.
    The values have `reduce_type`, which is by default that of the first output. It may name a struct of the
    preamble's, of up to 16 bytes.
    """

    def __init__(
        self,
        in_params: str,
        out_params: str,
        map_expr: str,
        reduce_expr: str,
        post_map_expr: str,
        identity: Any,
        name: str = "reduce_kernel",
        reduce_type: str | None = None,
        reduce_dims: bool = True,
        preamble: str = "",
    ) -> None:
        if identity is None:
            raise ValueError(
                "a reduction needs an identity, such as '0' for a sum or '-INFINITY' for a maximum"
            )
        texts = {"map_expr": map_expr, "reduce_expr": reduce_expr, "post_map_expr": post_map_expr}
        texts |= {"identity": _c_text(identity), "reduce_type": reduce_type or "", "preamble": preamble}
        super().__init__(in_params, out_params, name, texts)
        if any(parameter.is_raw for parameter in self.out_params):
            raise ValueError("a reduction's outputs cannot be raw")
        if clash := {"a", "b", *_INDICES} & {parameter.name for parameter in self.out_params}:
            raise ValueError(f"the output name {clash.pop()!r} is reserved")
        self.map_expr, self.reduce_expr, self.post_map_expr = map_expr, reduce_expr, post_map_expr
        self.identity, self.reduce_type, self.preamble = identity, reduce_type, preamble

    def __call__(self, *args: Any, out: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
        if out is not None:
            if len(args) > self.nin:
                raise TypeError("cannot specify 'out' as both a positional and keyword argument")
            args += out if isinstance(out, tuple) else (out,)
        return self._call(args, {"axis": axis, "keepdims": keepdims} if keepdims or axis is not None else {})

    def _run(self, args: Sequence[Any], kwargs: Mapping[str, Any], context: Context) -> Any:
        (inputs, outs), axis, keepdims = self._take(args, context), kwargs.get("axis"), kwargs.get("keepdims")
        shapes = [
            x.shape for p, x in zip(self.in_params, inputs, strict=True) if type(x) is Node and not p.is_raw
        ]
        if not shapes:
            raise ValueError(f"{self.name} needs an array argument that is not raw")
        shape = broadcast_shapes(shapes)
        axes = reduced_axes(axis, len(shape))
        result_shape = tuple(1 if k in axes else n for k, n in enumerate(shape) if keepdims or k not in axes)
        self._check_shape(outs, result_shape)
        variant, inputs = self._variant(context, inputs, outs, _Variant), self._packed(inputs)
        sizes = [prod(shape), prod(result_shape), *variant.sizes.values(inputs)]

        indices = [index(context, shape, _strides(name, shape, axes)) for name in variant.indices]
        operands = [*inputs, *(sizes[k] for k in variant.map_sizes), *indices]
        (mapped,) = record_outputs(context, variant.map, variant.map_calls, operands, shape)
        total = reduce(mapped, variant.reducer, axes, bool(keepdims))
        if variant.map.unit.must_run_alone:
            compute_alone(total)

        operands = [total, *(inputs[k] for k in variant.post_inputs), *(sizes[k] for k in variant.post_sizes)]
        operands += [index(context, result_shape)] if variant.post_has_index else []
        operands += [outs[k]._value() if outs else 0 for k in variant.read]
        results = delivered(
            record_outputs(context, variant.post, variant.post_calls, operands, result_shape), outs
        )
        return results[0] if self.nout == 1 else tuple(results)


def _c_text(identity: Any) -> str:
    """A number's `str` is C too, bar these."""
    text = str(identity)
    spellings = {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN", "True": "1", "False": "0"}
    return text if isinstance(identity, str) else spellings.get(text, text)


def _strides(name: str, shape: Shape, axes: Shape) -> Shape:
    kept = tuple(axis for axis in range(len(shape)) if axis not in axes)
    counted = {"_J": axes, "_i": kept, "_j": axes + kept}[name]
    steps = dense(INT64, tuple(shape[axis] for axis in counted)).strides
    return tuple(steps[counted.index(axis)] if axis in counted else 0 for axis in range(len(shape)))


class _Variant:
    """The kernel at certain dtypes."""

    def __init__(
        self, kernel: ReductionKernel, context: Context, types: dict[str, DType], ranks: list[int | None]
    ) -> None:
        texts = {label: respelt(text) for label, text in kernel._texts.items()}
        map_text, post_text, preamble = (
            Text(texts[label]) for label in ("map_expr", "post_map_expr", "preamble")
        )
        in_macros = preamble.names if preamble.macros else set()
        in_map, in_post = map_text.names | in_macros, post_text.names | in_macros
        variables = [
            p.variable(types[p.type], rank is not None) for p, rank in zip(kernel.params, ranks, strict=True)
        ]
        inputs, outputs = variables[: kernel.nin], variables[kernel.nin :]
        self.sizes = RawSizes(kernel.in_params, ranks[: kernel.nin], in_map | in_post)
        sizes = [*map(integer, _SIZES), *self.sizes.variables]
        self.map_sizes, self.post_sizes = (
            [k for k, v in enumerate(sizes) if v.name in used or k >= len(_SIZES)]
            for used in (in_map, in_post)
        )
        self.indices, self.post_has_index = [name for name in _INDICES if name in in_map], "_i" in in_post
        # The final map can see what is the same for every element.
        self.post_inputs = [
            k for k, v in enumerate(inputs) if (v.is_raw or ranks[k] is None) and v.name in in_post - {"a"}
        ]
        self.read = [k for k, v in enumerate(outputs) if preamble.macros or not post_text.surely_sets(v.name)]

        kind = " ".join(texts["reduce_type"].split()) or kernel.out_params[0].type
        value, fits = _value_variable(kind, types, context.device.float64)
        a, b = value._replace(name="a"), value._replace(name="b")

        def giving(given: Sequence[Variable], label: str, before: str = "") -> Function:
            return Function(given, [value], f"{before}_total = ({located(label, texts[label])})")

        map_inputs = [*inputs, *(sizes[k] for k in self.map_sizes), *map(integer, self.indices)]
        post_inputs = [a, *(inputs[k] for k in self.post_inputs), *(sizes[k] for k in self.post_sizes)]
        functions = [
            giving([], "identity", fits),
            giving(map_inputs, "map_expr", self.sizes.statements),
            giving([a, b], "reduce_expr"),
            Function(
                post_inputs + [integer("_i")] * self.post_has_index,
                outputs,
                self.sizes.statements + located("post_map_expr", texts["post_map_expr"]),
            ),
        ]
        unit, name = Unit(letters(types), texts["preamble"], functions), kernel.name
        helpers_cost = preamble.cost - 1
        start, merge = Caller(name, unit, 0, (), 1).output(), Caller(name, unit, 2, (), 1).output()
        self.map = Caller(name, unit, 1, (), map_text.cost + helpers_cost)
        self.post = Caller(name, unit, 3, [outputs[k] for k in self.read], post_text.cost + helpers_cost)
        self.map_calls: list[Bundle] = bundles(self.map, context.device.float64)
        self.post_calls = bundles(self.post, context.device.float64)
        identity = try_out(
            context, [start, merge, self.map_calls[0].op, self.post_calls[0].op], kernel._texts
        )
        self.reducer = Reducer(name, (merge,), copy_op(merge.result), identity)


def _value_variable(kind: str, types: dict[str, DType], has_float64: bool) -> tuple[Variable, str]:
    """A variable of the reduction's type, and C that compiles only if that fits its carrier."""
    if (dtype := types.get(kind, _C_TYPES.get(kind))) is not None:
        return Variable("_total", users_type(dtype), widened(dtype), is_cast=dtype.kind == "c"), ""
    dtype = COMPLEX128 if has_float64 else UINT64
    most = dtype.itemsize
    fits = f"typedef char reduce_type_may_take_{most}_bytes[sizeof({kind}) <= {most} ? 1 : -1];"
    return Variable("_total", kind, dtype, is_cast=True), located("reduce_type", fits)
