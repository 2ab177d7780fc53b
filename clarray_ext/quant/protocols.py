"""Python's operators and NumPy's two protocols, under which a quantized operand means its real values."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..array import CLArray, asarray
from ..base.dtypes import FLOAT32
from ..base.layout import broadcast_shapes, ghost
from ..capture.nesting import map_nested
from ..graph.storage import READ_ONLY
from ..ndarray import dispatch
from ..ndarray.operators import is_foreign
from ..ufuncs.call import as_mask
from . import joining, reshaping
from .indexing import Store
from .product import few_rows_product
from .selection import Window


def _method(function: Any) -> Callable[..., Any]:
    def method(self: "RealValued", *args: Any, **kwargs: Any) -> Any:
        return function(self, *args, **kwargs)

    method.__name__, method.__doc__ = function.__name__, f"See `numpy.{function.__name__}`."
    return method


class RealValued(NDArrayOperatorsMixin):
    """A window onto a store. QuantizedArray adds its attributes to this."""

    __slots__ = ("_store", "_window")
    __array_priority__ = 200.0

    _store: Store
    _window: Window

    @classmethod
    def _over(cls, store: Store, window: Window) -> Self:
        self = object.__new__(cls)
        self._store, self._window = store, window
        return self

    def _real(self) -> CLArray:
        """Read-only, so that a function which changes its argument fails and does not lose the change."""
        return CLArray._of(self._store.values(self._window, FLOAT32), READ_ONLY)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("a QuantizedArray cannot become a NumPy array without a copy")
        return self._real().__array__(dtype, copy)

    def __float__(self) -> float:
        return float(self._real() if self._window.size == 1 else _outline(self))

    def __bool__(self) -> bool:
        return bool(self._real() if self._window.size == 1 else _outline(self))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        for value in (*inputs, *kwargs.get("out", ())):
            if not isinstance(value, RealValued) and is_foreign(value):
                return NotImplemented
        if ufunc is np.matmul and not kwargs and (product := _packed_product(*inputs)) is not None:
            return product
        with self._store.context:
            return on_real_values(ufunc if method == "__call__" else getattr(ufunc, method), inputs, kwargs)

    def __array_function__(
        self, function: Any, types: Collection[type], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        if not all(issubclass(kind, RealValued | CLArray | np.ndarray) for kind in types):
            return NotImplemented
        with self._store.context:
            if function in _FROM_OUTLINE:
                return dispatch.run(function, *map_nested(_outline, (tuple(args), dict(kwargs))))
            if function in _DIRECT and (result := _DIRECT[function](*args, **kwargs)) is not None:
                return result
            return on_real_values(lambda *a, **k: dispatch.run(function, a, k), args, kwargs)

    min, max, argmin, argmax = map(_method, (np.min, np.max, np.argmin, np.argmax))
    sum, mean, var, std = map(_method, (np.sum, np.mean, np.var, np.std))
    take, dot, swapaxes = map(_method, (np.take, np.dot, np.swapaxes))
    ravel, squeeze = map(_method, (np.ravel, np.squeeze))


def on_real_values(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Call a function with quantized operands dequantized, and quantize its results into a quantized `out`.

    It is all recorded, so an elementwise function reads codes and writes codes in one kernel.
    """
    kwargs = dict(kwargs)
    out = kwargs.pop("out", None)
    targets = out if isinstance(out, tuple) else (out,)
    quantized = [target for target in targets if isinstance(target, RealValued)]
    if not quantized:
        args, kwargs = map_nested(_dequantized, (tuple(args), kwargs))
        return function(*args, **kwargs, **({} if out is None else {"out": out}))
    for target in quantized:
        target._store.check_writeable(target._window)
    elementwise = getattr(function, "signature", "") is None
    where = kwargs.pop("where", True) if elementwise else True
    as_mask(where, quantized[0]._store.context)  # for its errors
    args, kwargs = map_nested(_dequantized, (tuple(args), kwargs))
    if elementwise and not any(isinstance(value, CLArray) for value in args):
        args = [asarray(value) if np.ndim(value) else value for value in args]
    results = function(*args, **kwargs)
    results = results if len(targets) > 1 else (results,)
    pairs = [(target, result) for target, result in zip(targets, results, strict=True) if target is not None]
    for target, result in pairs:
        shapes = [np.shape(result), np.shape(where), target.shape]
        if (broadcast_shapes(shapes) if elementwise else shapes[0]) != target.shape:
            raise ValueError(f"output array has shape {target.shape}, but the result has shape {shapes[0]}")
    for target, result in pairs:
        target[...] = result if where is True else np.where(where, result, target)
    returned = tuple(r if target is None else target for target, r in zip(targets, results, strict=True))
    return returned if len(targets) > 1 else returned[0]


def _dequantized(value: Any) -> Any:
    return value._real() if isinstance(value, RealValued) else value


def _outline(value: Any) -> Any:
    """The shape and dtype without the values, which would be computed even if nothing read them."""
    return np.broadcast_to(np.float32(0), value._window.shape) if isinstance(value, RealValued) else value


_FROM_OUTLINE = frozenset(
    (
        *(np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj),
        *(np.empty_like, np.zeros_like, np.ones_like),
    )
)


def _packed_product(a: Any, b: Any) -> CLArray | None:
    """`a @ b` straight from the codes of one operand, if the other has few rows."""
    if isinstance(b, RealValued) and len(b._window.shape) == 2 and not isinstance(a, RealValued):
        return few_rows_product(a, b._store, b._window.reversed(), on_left=True)
    if isinstance(a, RealValued) and len(a._window.shape) == 2 and not isinstance(b, RealValued):
        return few_rows_product(b, a._store, a._window, on_left=False)
    return None


def _dot(a: Any, b: Any, out: Any = None) -> Any:
    return _packed_product(a, b) if out is None and np.ndim(b) <= 2 else None


def _take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> Any:
    if not isinstance(a, RealValued) or axis is None or out is not None or mode != "raise":
        return None
    indices = indices if isinstance(indices, CLArray) else np.asarray(indices)
    if indices.dtype.kind not in "iu":
        return None
    before = [slice(None)] * normalize_axis_index(axis, len(a._window.shape))
    return a[(*before, indices)]  # type: ignore[index]


def _permuting(function: Callable[..., Any]) -> Callable[..., Any]:
    """NumPy permutes the axes of an array whose lengths are their numbers."""
    return lambda a, *args, **kwargs: a.transpose(function(ghost(range(a.ndim)), *args, **kwargs).shape)


# Functions that need no dequantized copy. One that returns None leaves the call to `on_real_values`.
_DIRECT: dict[Any, Callable[..., Any]] = {
    **reshaping.FUNCTIONS,
    **joining.FUNCTIONS,
    np.dot: _dot,
    np.take: _take,
    np.copy: lambda a, order="K", subok=False: a.copy(),
    np.matrix_transpose: lambda x: x.mT,
    **{function: _permuting(function) for function in (np.transpose, np.swapaxes, np.moveaxis)},
}
