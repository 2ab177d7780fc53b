"""`a[mask]`, put off until its length is needed.

Arithmetic among selections by one mask is done on the whole arrays instead. So `z[m] = f(z[m], c[m])` is a
`where`: one pass, and no wait for the device.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..array import CLArray
from ..base.dtypes import BOOL, DType, is_float
from ..base.errors import Unsupported
from ..base.layout import dense
from ..base.options import is_direct
from ..base.tracing import identity_of, peek
from ..codegen.form import ELEMENTWISE, OPAQUE, VIEW_FORM, Form
from ..codegen.op import Op
from ..graph.launcher import compute
from ..graph.node import Node
from ..graph.record import apply, record
from ..graph.storage import Storage, View, holding
from ..graph.write import write
from ..kernels.compact import compact
from ..ndarray.dispatch import ASSIGN_SELECTED, SELECT, implements
from ..ufuncs.call import SCALAR_TYPES, evaluate
from ..ufuncs.selection import where_op
from ..ufuncs.table import ROWS

MAX_COMPARED_DEPTH = 4  # of two masks that are written out alike

_STORAGE: Any = vars(View)["_storage"]
_UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}
_COMPARISONS = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
_ARITHMETIC = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide, "pow": np.power},
    **{"floordiv": np.floor_divide, "mod": np.remainder},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
}


class Selected(CLArray):
    """Its node reads the mask and the whole values. Any use but arithmetic turns it into a CLArray."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        if name not in ("__class__", "__array_ufunc__"):
            _settle(self)
        return object.__getattribute__(self, name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method == "__call__" and not kwargs and (node := _on_whole_arrays(ufunc, inputs)):
            return _selected(node)
        for value in (self, *inputs, *kwargs.get("out", ())):
            _settle(value)
        return CLArray.__array_ufunc__(self, ufunc, method, *inputs, **kwargs)


def _settle(array: Any) -> None:
    if type(array) is Selected:
        node = _STORAGE.__get__(array).node
        compute(node)
        array._layout, array.__class__ = node.layout, CLArray  # type: ignore[assignment]


def _compact(node: Node) -> None:
    packed = compact(node.sources[0], node.sources[1], node.dtype)
    node.layout = packed.layout
    node.settle(packed.buffer)


@cache
def _form(dtype: DType) -> Form:
    return Form(OPAQUE, Op("select", (BOOL, dtype), dtype, "", moves=True), (BOOL, dtype), _compact)


def _selection(mask: Node, values: Node) -> Node:
    return record(mask.context, _form(values.dtype), dense(values.dtype, (0,)), (mask, values))


def _selected(node: Node) -> CLArray:
    return Selected._over(holding(node), node.layout, 0, 0)


@implements(SELECT, repeatable=False)
def select(a: CLArray, mask: CLArray) -> CLArray:
    """`a[mask]`, for a mask of the array's own shape."""
    return _selected(_selection(mask._value(), a._value()))


def _waiting(value: Any) -> Node | None:
    node = _STORAGE.__get__(value).node if type(value) is Selected else None
    return node if node and node.form else None


def _are_alike(one: Node, other: Node, depth: int = MAX_COMPARED_DEPTH) -> bool:
    """Whether two nodes are sure to have the same values."""
    if one is other or one.form is None or not depth:
        return one is other
    return (
        one.form is other.form
        and one.layout is other.layout
        and (one.form.kind == ELEMENTWISE or one.form is VIEW_FORM)
        and repr(identity_of(one.scalars)) == repr(identity_of(other.scalars))
        and all(_are_alike(a, b, depth - 1) for a, b in zip(one.sources, other.sources, strict=True))
    )


def _on_whole_arrays(ufunc: np.ufunc, inputs: Any) -> Node | None:
    """The selection from a ufunc's result on the whole arrays, if that is its result on these inputs."""
    nodes = [node for node in map(_waiting, inputs) if node]
    if not nodes or ufunc not in ROWS or ufunc.nout > 1 or not is_direct():
        return None
    mask, operands = nodes[0].sources[0], []
    for value in inputs:
        if node := _waiting(value):
            # An integer power checks its exponents, and would check those that are left out too.
            if not _are_alike(mask, node.sources[0]) or (ufunc is np.power and not is_float(node.dtype)):
                return None
            value = _over(node.sources[1])
        elif value.ndim if type(value) is CLArray else type(peek(value)) not in SCALAR_TYPES:
            return None
        operands.append(value)
    try:
        result = evaluate(ROWS[ufunc], *operands)
    except Unsupported:
        return None
    for node in nodes:
        node.is_read = True
    return _selection(mask, result)


def _over(node: Node) -> View:
    """An operand with a node's value, which does not hold it."""
    storage = Storage()
    storage.node = node
    return View._over(storage, node.layout, 0, 0)


@implements(ASSIGN_SELECTED, repeatable=False)
def assign_selected(a: CLArray, mask: CLArray, value: Any) -> bool:
    """`a[mask] = value`, if that is a selection by the same mask. Returns whether it was."""
    node = _waiting(value)
    if (
        not node
        or not _are_alike(node.sources[0], mask._value())
        or not np.can_cast(node.dtype, a.dtype, "same_kind")
    ):
        return False
    node.is_read = True
    write(a, apply(where_op(a.dtype), node.sources[1], a._value(), node.sources[0]))
    return True


def _operator(name: str, ufunc: np.ufunc, is_reflected: bool = False) -> Callable[..., Any]:
    def operator(self: Selected, *other: Any) -> Any:
        if node := _on_whole_arrays(ufunc, (*other, self) if is_reflected else (self, *other)):
            return _selected(node)
        for value in (self, *other):
            _settle(value)
        return getattr(CLArray, name)(self, *other)

    return operator


def _in_place(name: str, ufunc: np.ufunc) -> Callable[..., Any]:
    def operator(self: Selected, other: Any) -> Any:
        storage = _STORAGE.__get__(self)
        if (node := _on_whole_arrays(ufunc, (self, other))) and node.dtype == storage.node.dtype:
            storage.replace(node)
            return self
        _settle(self)
        return getattr(CLArray, name)(self, other)

    return operator


for _name, _ufunc in (_UNARY | _COMPARISONS | _ARITHMETIC).items():
    setattr(Selected, f"__{_name}__", _operator(f"__{_name}__", _ufunc))
for _name, _ufunc in _ARITHMETIC.items():
    setattr(Selected, f"__r{_name}__", _operator(f"__r{_name}__", _ufunc, is_reflected=True))
    setattr(Selected, f"__i{_name}__", _in_place(f"__i{_name}__", _ufunc))
