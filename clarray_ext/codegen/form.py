"""Forms: what a pending value is, with no sizes in it."""

from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

from ..base.dtypes import BY_CHAR, DType, is_double, scalar_converter
from .op import Op, Pointer, dtype_of

# Form.kind. The first four are work that has yet to be done.
ELEMENTWISE, REDUCTION, ROW_REDUCTION, OPAQUE, VIEW, INDEX = range(6)


class Form:
    """Equal forms are one object. `operands` has each source's dtype, and None for each host scalar.

    ELEMENTWISE    applies `op` to operands that broadcast to the value's layout
    REDUCTION      reads many elements for each of its own. `design(graph, position, goal)` makes a kernel
                   that goes on to the goal from there, or gives None. `joins(nodes)` tells whether several
                   can share a pass
    ROW_REDUCTION  likewise, but several can share a kernel, with what they are broadcast into
    OPAQUE         fuses with nothing that follows it. `design(node)` computes it
    VIEW           reads its source through the value's layout, at an offset that is its one scalar
    INDEX          has no source: each element's value is its own offset under the layout
    """

    __slots__ = (
        "converters",
        "design",
        "detail",
        "joins",
        "kind",
        "needs_float64",
        "op",
        "operands",
        "pointed",
    )

    def __init__(
        self,
        kind: int,
        op: Any = None,
        operands: tuple[DType | None, ...] = (),
        design: Callable[..., Any] | None = None,
        detail: Hashable = None,
        joins: Callable[[Any], bool] | None = None,
    ) -> None:
        self.kind, self.operands = kind, operands
        self.op: Op = op
        self.design: Any = design
        self.detail: Any = detail
        self.joins = joins
        pairs = list(zip(map(dtype_of, op.parameters), operands, strict=True)) if op else []
        self.converters = tuple(scalar_converter(dtype) for dtype, operand in pairs if operand is None)
        given = (
            p for p, operand in zip(op.parameters if op else (), operands, strict=True) if operand is not None
        )
        self.pointed = tuple(
            k for k, parameter in enumerate(given) if isinstance(parameter, Pointer)
        )  # sources
        self.needs_float64 = bool(op and op.needs_float64) or any(
            operand is not None and operand != dtype and (is_double(dtype) or is_double(operand))
            for dtype, operand in pairs
        )


VIEW_FORM, INDEX_FORM = Form(VIEW), Form(INDEX)


@cache
def elementwise_form(op: Op, *operands: str | None) -> Form:
    """The operands' dtypes come as their `char`, since a float64 dtype compares equal to None."""
    return Form(ELEMENTWISE, op, tuple(None if char is None else BY_CHAR[char] for char in operands))
