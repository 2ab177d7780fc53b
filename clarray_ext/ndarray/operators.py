"""Python's operators and NumPy's two protocols, for CLArray to inherit."""

import array
import operator as python
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from ..base.dtypes import BOOL, device_dtype
from ..base.errors import Unsupported
from ..base.layout import broadcast_shapes, dense
from ..base.options import checks_floats, current_errstate, current_options, is_direct
from ..base.tracing import Traced
from ..capture import routines
from ..cl.context import Context
from ..graph.host import download, host_array, upload
from ..graph.record import fill
from ..graph.storage import SCALAR, View, new_array
from ..ufuncs.call import ABSENT, SCALAR_TYPES, call, evaluate
from ..ufuncs.operands import context_of
from ..ufuncs.row import Row
from ..ufuncs.special import special_row
from ..ufuncs.table import ROWS
from . import dispatch, float_errors

_NDARRAY_UFUNC = np.ndarray.__array_ufunc__
_ONE_OUTPUT = {ufunc: row for ufunc, row in ROWS.items() if ufunc.nout == 1}
_REPEATABLE = (list, tuple, str, bytes, bytearray, deque, array.array)
# For each ufunc, Python's operator and the method that it tries on the right operand.
_OPERATORS: dict[np.ufunc, tuple[Any, str]] = {
    np.equal: (python.eq, "__eq__"),
    np.not_equal: (python.ne, "__ne__"),
    np.less: (python.lt, "__gt__"),
    np.less_equal: (python.le, "__ge__"),
    np.greater: (python.gt, "__lt__"),
    np.greater_equal: (python.ge, "__le__"),
    np.add: (python.add, "__radd__"),
    np.subtract: (python.sub, "__rsub__"),
    np.multiply: (python.mul, "__rmul__"),
    np.divide: (python.truediv, "__rtruediv__"),
    np.floor_divide: (python.floordiv, "__rfloordiv__"),
    np.remainder: (python.mod, "__rmod__"),
    np.power: (python.pow, "__rpow__"),
    np.matmul: (python.matmul, "__rmatmul__"),
    np.left_shift: (python.lshift, "__rlshift__"),
    np.right_shift: (python.rshift, "__rrshift__"),
    np.bitwise_and: (python.and_, "__rand__"),
    np.bitwise_or: (python.or_, "__ror__"),
    np.bitwise_xor: (python.xor, "__rxor__"),
    np.divmod: (divmod, "__rdivmod__"),
}


def is_foreign(value: Any) -> bool:
    """Whether a value's type handles ufuncs itself, as Dask's and xarray's do."""
    return (
        not isinstance(value, View | Traced)
        and getattr(type(value), "__array_ufunc__", _NDARRAY_UFUNC) is not _NDARRAY_UFUNC
    )


def _outranks_arrays(value: Any) -> bool:
    """Whether a type that knows nothing of ufuncs asks for the operators, as SciPy's sparse arrays do."""
    if hasattr(type(value), "__array_ufunc__") or isinstance(value, type):
        return False
    return getattr(value, "__array_priority__", 0) > 0


def _with_any_operand(ufunc: np.ufunc, self: Any, other: Any, reflected: bool) -> Any:
    """An operator, with the courtesies that ndarray and NumPy's scalars show to other types."""
    if getattr(type(other), "__array_ufunc__", True) is None:
        return NotImplemented
    if _outranks_arrays(other):
        answer = None if reflected else getattr(type(other), _OPERATORS[ufunc][1], None)
        if answer and (result := answer(other, self)) is not NotImplemented:
            return result
        return _on_host(ufunc, self, other, reflected)  # it may know only ndarrays
    if ufunc is np.multiply and self._flags & SCALAR and isinstance(other, _REPEATABLE):
        # On the right, Python itself repeats the sequence, and in place for `*=`.
        return NotImplemented if reflected else python.index(self) * other
    return ufunc(other, self) if reflected else ufunc(self, other)


def _on_host(ufunc: np.ufunc, self: Any, other: Any, reflected: bool) -> Any:
    operands = (other, self) if reflected else (self, other)
    reason = f"the other operand is a {type(other).__name__}"
    with self.context:
        return dispatch.IMPLEMENTATIONS[dispatch.HOST](_OPERATORS[ufunc][0], operands, {}, reason)


def _binary(ufunc: np.ufunc, reflected: bool = False) -> Callable[[Any, Any], Any]:
    row = _ONE_OUTPUT.get(ufunc)

    def operator(self: Any, other: Any) -> Any:
        if type(other) is type(self) or type(other) in SCALAR_TYPES:
            if row and current_options().direct_under is current_errstate():
                try:
                    node = evaluate(row, other, self) if reflected else evaluate(row, self, other)
                    return new_array(type(self), node)
                except Unsupported:
                    pass  # the ufunc below meets it again, and takes the host fallback
            elif ufunc is np.matmul and not reflected:
                return dispatch.run(ufunc, (self, other), {}, self._storage.node.context)
        return _with_any_operand(ufunc, self, other, reflected)

    return operator


def _equality(ufunc: np.ufunc) -> Callable[[Any, Any], Any]:
    compare = _binary(ufunc)

    def operator(self: Any, other: Any) -> Any:
        if type(other) is not type(self) and type(other) not in SCALAR_TYPES and _equals_no_number(other):
            shape = broadcast_shapes([self.shape, np.shape(other)])
            return self._result(fill(self.context, dense(BOOL, shape), ufunc is np.not_equal))
        return compare(self, other)

    return operator


def _equals_no_number(value: Any) -> bool:
    """None, text or dates, as in `if weights == "auto"`. Operators take them, though ufuncs do not."""
    if isinstance(value, list | tuple) and value and isinstance(value[0], str | bytes):
        value = np.asarray(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "SUTM"
    return value is None or isinstance(value, str | bytes)


def _in_place(ufunc: np.ufunc) -> Callable[[Any, Any], Any]:
    row = ROWS.get(ufunc)

    def operator(self: Any, other: Any) -> Any:
        if self._flags & SCALAR:
            return NotImplemented
        is_usual = type(other) is type(self) or type(other) in SCALAR_TYPES
        if row and is_usual and current_options().direct_under is current_errstate():
            try:
                evaluate(row, self, other, self)
                return self
            except Unsupported:
                pass
        return NotImplemented if _outranks_arrays(other) else ufunc(self, other, out=(self,))

    return operator


def _arithmetic(ufunc: np.ufunc) -> tuple[Callable[[Any, Any], Any], ...]:
    return _binary(ufunc), _binary(ufunc, reflected=True), _in_place(ufunc)


def _unary(ufunc: np.ufunc) -> Callable[[Any], Any]:
    row = ROWS[ufunc]
    return lambda self: self._call_row(row, (self,), {})


class Operators(View):
    __slots__ = ()
    __array_priority__ = 100.0

    __add__, __radd__, __iadd__ = _arithmetic(np.add)
    __sub__, __rsub__, __isub__ = _arithmetic(np.subtract)
    __mul__, __rmul__, __imul__ = _arithmetic(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic(np.floor_divide)
    __mod__, __rmod__, __imod__ = _arithmetic(np.remainder)
    _power, __rpow__, __ipow__ = _arithmetic(np.power)
    __matmul__, __rmatmul__, _matmul_in_place = _arithmetic(np.matmul)
    __lshift__, __rlshift__, __ilshift__ = _arithmetic(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _arithmetic(np.right_shift)
    __and__, __rand__, __iand__ = _arithmetic(np.bitwise_and)
    __or__, __ror__, __ior__ = _arithmetic(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _arithmetic(np.bitwise_xor)
    __divmod__, __rdivmod__ = _binary(np.divmod), _binary(np.divmod, reflected=True)
    __lt__, __le__ = _binary(np.less), _binary(np.less_equal)
    __gt__, __ge__ = _binary(np.greater), _binary(np.greater_equal)
    __eq__, __ne__ = _equality(np.equal), _equality(np.not_equal)
    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)

    def __imatmul__(self, other: Any) -> Any:
        if not is_foreign(other) and not _outranks_arrays(other) and np.ndim(other) == 1:
            raise ValueError("inplace matrix multiplication requires a second operand of two dimensions")
        return self._matmul_in_place(other)

    def __pow__(self, other: Any, modulus: None = None) -> Any:
        if modulus is not None:
            return NotImplemented
        if self._layout.dtype is BOOL and type(other) is int and other == 2 and not self._flags & SCALAR:
            return self._call_row(ROWS[np.square], (self,), {})  # int8, unlike np.power's
        return self._power(other)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        row = _ONE_OUTPUT.get(ufunc)
        if row and method == "__call__" and current_options().direct_under is current_errstate():
            kind, x, y = type(self), inputs[0], inputs[-1]
            try:  # the usual calls, without the checks below
                if (type(x) is kind or type(x) in SCALAR_TYPES) and (
                    type(y) is kind or type(y) in SCALAR_TYPES
                ):
                    if not kwargs:
                        return new_array(kind, evaluate(row, *inputs))
                    if len(kwargs) == 1 and type(out := kwargs.get("out", (None,))[0]) is kind:
                        evaluate(row, x, y if len(inputs) > 1 else ABSENT, out)
                        return out
            except Unsupported:
                pass
        for value in (*inputs, *kwargs.get("out", ()), kwargs.get("where")) if kwargs else inputs:
            if type(value) is not type(self) and type(value) not in SCALAR_TYPES and is_foreign(value):
                return NotImplemented
        if method != "__call__":
            return dispatch.run(
                getattr(np.ufunc, method), (ufunc, *inputs), kwargs, self._storage.node.context
            )
        if row := ROWS.get(ufunc) or special_row(ufunc):
            return self._call_row(row, inputs, kwargs)
        return dispatch.run(ufunc, inputs, kwargs, self._storage.node.context)

    def __array_function__(
        self, function: Any, types: Collection[type], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        for kind in types:
            if not issubclass(kind, (View, np.ndarray, Traced)):
                return NotImplemented
        return dispatch.run(function, args, kwargs, self._storage.node.context)

    @classmethod
    def _call_row(cls, row: Row, inputs: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """A ufunc call. `out`, if it is among the keywords, is a tuple."""
        try:
            if current_options().direct_under is current_errstate() or is_direct():
                if not kwargs and not row.parts:
                    return new_array(cls, evaluate(row, *inputs))
            elif checks_floats() and row.name == row.ufunc.__name__ and not current_options().saturate:
                perform = partial(cls._call_row, row, inputs, kwargs)
                return float_errors.checked(perform, row.ufunc, inputs, kwargs)
            if "out" in kwargs:
                return cls._call_with_keywords(row, inputs, **kwargs)
            return routines.call(cls._call_without_out, row, inputs, kwargs, context_of(inputs))
        except Unsupported as error:
            if row.name != row.ufunc.__name__ or (row.enhanced and not current_options().plain):
                raise  # NumPy has nothing that does this
            with context_of(inputs):
                return dispatch.IMPLEMENTATIONS[dispatch.HOST](row.ufunc, inputs, kwargs, str(error))

    @classmethod
    def _call_without_out(cls, row: Row, inputs: Sequence[Any], kwargs: Mapping[str, Any], _: Context) -> Any:
        return cls._call_with_keywords(row, inputs, **kwargs)

    @classmethod
    def _call_with_keywords(
        cls, row: Row, inputs: Sequence[Any], out: Sequence[Any] = (), **kwargs: Any
    ) -> Any:
        given: Sequence[Any] = out or (None,) * row.ufunc.nout
        targets = [cls._stand_in(target, inputs) for target in given]
        nodes = (
            call(row, inputs, targets, **kwargs)
            if kwargs or row.parts or not current_options().plain
            else [evaluate(row, inputs[0], inputs[1] if len(inputs) > 1 else ABSENT, targets[0])]
        )
        for target, stand_in in zip(given, targets, strict=True):
            if stand_in is not None and stand_in is not target:
                target[...] = download(stand_in._value())
        results = [
            cls._result(n) if target is None else target for n, target in zip(nodes, given, strict=True)
        ]
        return results[0] if len(results) == 1 else tuple(results)

    @classmethod
    def _stand_in(cls, target: Any, inputs: Sequence[Any]) -> Self | None:
        """The device array to write for an `out` argument: itself, or a copy if it is on the host."""
        if target is None or isinstance(target, cls):
            return target
        if not isinstance(target, np.ndarray):
            raise TypeError("return arrays must be of ArrayType")
        if not target.flags.writeable:
            raise ValueError("output array is read-only")
        return cls._of(upload(context_of(inputs), host_array(target), device_dtype(target.dtype)))
