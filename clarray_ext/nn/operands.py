"""What the operators share: their way in, and the checks of their arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, TypeAlias, TypeVar, cast

from ..array import CLArray, asarray
from ..base.dtypes import FLOAT32, FLOAT64, DType, is_float
from ..base.layout import Shape
from ..base.options import call_with, checks_floats
from ..capture.signature import PLAIN
from ..graph.node import Node
from ..ndarray import dispatch
from ..quant import QuantizedArray
from ..quant.parts import Outline, split

F = TypeVar("F", bound=Callable[..., Any])
Operand: TypeAlias = CLArray | QuantizedArray


@dataclass(frozen=True)
class _Sealed:
    """A quantized array's outline. Only calls that consist of arrays and plain values are replayed."""

    outline: Outline


PLAIN.add(_Sealed)


def _taken_apart(x: Any) -> Any:
    if not isinstance(x, QuantizedArray):
        return x
    outline, parts = split(x)
    return _Sealed(outline), *parts


def _joined(x: Any) -> Any:
    return x[0].outline.join(iter(x[1:])) if type(x) is tuple and x and type(x[0]) is _Sealed else x


def routine(function: F) -> F:
    """Run an operator as NumPy's functions run: in its operands' context, and replayed if it comes again.

    If its result is quantized, that is the keyword `out`.
    """

    @wraps(function)
    def on_parts(*args: Any, **kwargs: Any) -> Any:
        result = function(*map(_joined, args), **{name: _joined(x) for name, x in kwargs.items()})
        return None if isinstance(result, QuantizedArray) else result

    dispatch.implements(on_parts, fallback=False)(on_parts)

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if checks_floats():  # that takes a NumPy function, to repeat a suspect call on the host
            return call_with({}, partial(call, *args, **kwargs))
        contexts = (x.context for x in (*args, *kwargs.values()) if isinstance(x, Operand))
        keywords = {name: _taken_apart(x) for name, x in kwargs.items()}
        result = dispatch.run(on_parts, tuple(map(_taken_apart, args)), keywords, next(contexts, None))
        return kwargs["out"] if result is None else result

    return cast(F, call)


def as_operand(x: Any) -> Operand:
    return x if isinstance(x, QuantizedArray) else asarray(x)


def real_values(x: Operand, dtype: DType = FLOAT32) -> CLArray:
    """An array itself, or a quantized array's values in `dtype`."""
    return x.dequantize(dtype) if isinstance(x, QuantizedArray) else x


def real_node(x: Operand, dtype: DType = FLOAT32) -> Node:
    """`real_values`, with no array to hold them, so that nothing is gained by storing them."""
    node = real_values(x, dtype)._value()
    node.is_read = True
    return node


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    pairs = zip(shape[::-1], target[::-1], strict=False)
    return len(shape) <= len(target) and all(n == 1 or n == wanted for n, wanted in pairs)


def float_dtype(operator: str, **operands: Operand) -> DType:
    """The dtype of a result. Quantized operands take that of the others."""
    dtypes = {name: x.dtype for name, x in operands.items() if isinstance(x, CLArray)}
    for name, dtype in dtypes.items():
        if not is_float(dtype):
            raise TypeError(f"{operator} takes floats or quantized arrays, but {name} is {dtype}")
    distinct = {*dtypes.values()}
    return distinct.pop() if len(distinct) == 1 else FLOAT64 if FLOAT64 in distinct else FLOAT32
