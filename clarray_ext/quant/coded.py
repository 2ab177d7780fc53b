"""The store of a Scheme: codes, with a scale and a zero point for the tensor, each index or each block."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod
from typing import Any, Self, TypeAlias

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import FLOAT32, FLOAT64, UINT8, DType
from ..base.integers import ceil_div
from ..base.layout import Layout, Shape, broadcast_strides, dense, dense_like
from ..cl.context import Context
from ..codegen.op import Op
from ..graph import record
from ..graph.launcher import compute_all
from ..graph.node import Node
from ..graph.write import write
from .calibration import calibrate, fits, group_ranges
from .groups import Groups, group_shape, regroup
from .pack import NIBBLES, calibrate_and_pack, pack, packs_in_one_pass
from .readers import block_parameter_op, field_op, is_aligned
from .schemes import Scheme, decode_op, encode_op
from .selection import Picked, Selection, Window, position_dtype

# A host scalar, or an array with an axis for each of the store's: of length 1 where it does not vary.
Parameter: TypeAlias = np.generic | CLArray
PARAMETERS = ("scale", "zero_point")


@dataclass(frozen=True, eq=False)
class CodedStore:
    """Blocks always run along the last axis. A window puts that axis back where the user had it."""

    scheme: Scheme
    shape: Shape
    data: CLArray  # the codes; for a packed scheme, the bytes of NIBBLES over all elements in C order
    scale: Parameter
    zero_point: Parameter
    axis: int | None  # along which the parameters vary
    block_size: int | None
    # The PARAMETERS that writes choose anew. Each is the store's own array, with an element for each group.
    calibrated: tuple[str, ...] = ()

    @classmethod
    def encode(
        cls,
        x: CLArray,
        scheme: Scheme,
        scale: Any,
        zero_point: Any,
        axis: int | None,
        block_size: int | None,
        rounding: str,
    ) -> Self:
        """Calibrates each parameter that is None."""
        missing = scale is None and zero_point is None
        if zero_point is None and scheme.centred:
            zero_point = scheme.dtype.type(0)
        calibrated = tuple(
            name for name, given in zip(PARAMETERS, (scale, zero_point), strict=True) if given is None
        )
        if (
            missing
            and scheme.is_packed
            and block_size
            and packs_in_one_pass(x.device, x.shape[-1], block_size)
        ):
            data, scale, *rest = map(
                CLArray._of, calibrate_and_pack(x._value(), scheme, block_size, rounding)
            )
            return cls(
                scheme, x.shape, data, scale, rest[0] if rest else zero_point, axis, block_size, calibrated
            )
        if calibrated:
            scale, zero_point = calibrate(group_ranges(x, axis, block_size), scheme, scale, zero_point)
        outline = cls(scheme, x.shape, x, scale, zero_point, axis, block_size, calibrated)
        codes = CLArray._of(outline._encoded(Window.whole(x.shape), x._value(), rounding))
        return replace(outline, data=stored_codes(codes, scheme))

    def calibrating(self, names: Collection[str]) -> Self:
        """A store of the same codes, whose writes choose these parameters anew."""
        own: dict[str, Any] = {
            name: np.broadcast_to(asarray(getattr(self, name), device=self.context), self.groups).copy()
            for name in PARAMETERS
            if name in names
        }
        return replace(self, calibrated=tuple(own), **own)

    @property
    def context(self) -> Context:
        return self.data.context

    @property
    def arrays(self) -> list[CLArray]:
        return [part for part in (self.data, self.scale, self.zero_point) if isinstance(part, CLArray)]

    @property
    def groups(self) -> Shape:
        """The shape of a parameter that has an element for each group."""
        return group_shape(self.shape, self.axis, self.block_size)

    @property
    def layout(self) -> Layout:
        """Where the codes lie, counting in codes."""
        return dense(UINT8, self.shape) if self.scheme.is_packed else self.data._layout

    @property
    def nbytes(self) -> int:
        return self.data.nbytes + self.scale.nbytes + self.zero_point.nbytes * self.scheme.has_zero_point

    # Reading

    def codes(self, where: Selection) -> CLArray:
        if not self.scheme.is_packed:
            return where.of(self.data)
        return CLArray._of(self._unpacked(*where.positions(self.context, self.layout.strides)))

    def _unpacked(self, positions: Node, start: int) -> Node:
        bits = f"spread$N({NIBBLES.code})"
        code = (
            f"convert_char$N(as_int$N({bits} << 28) >> 28)" if self.scheme.low else f"convert_uchar$N({bits})"
        )
        op = field_op(
            NIBBLES, "unpack", self.scheme.dtype, code, position_dtype(prod(self.shape)), is_aligned(start)
        )
        return record.apply(op, self.data._value(), positions, start)

    def parameter(self, name: str, where: Selection) -> Any:
        """The "scale", "zero_point" or "offset" of each selected element: a node, or a host scalar."""
        values = np.float32(0) if name == "offset" else getattr(self, name)
        if not isinstance(values, CLArray):
            return values
        if self.block_size in (None, 1) or values.shape[-1] <= 1:
            return where.of(values)._value()
        window = where if isinstance(where, Window) else None
        op, walks, stride, layout = _plan_lookup(values._layout, self.block_size, self.layout, window)
        places = [part for strides in walks for part in where.positions(self.context, strides)]
        return record.apply(op, values._value(), *places, *stride, layout=layout)

    def _parameters(self, where: Selection) -> tuple[Any, Any]:
        return self.parameter("zero_point", where), self.parameter("scale", where)

    def values(self, where: Selection, dtype: DType) -> Node:
        op = decode_op(self.scheme, FLOAT64 if dtype == FLOAT64 else FLOAT32)
        codes = self.codes(where)  # held until it has a user, or it would be launched as a dropped result
        return record.cast(record.apply(op, codes._value(), *self._parameters(where)), dtype)

    def taken(self, axis: int, indices: CLArray) -> Self:
        """A new store with these indices, which are in range, along an axis that has no blocks."""
        shape = (*self.shape[:axis], *indices.shape, *self.shape[axis + 1 :])
        along, block_size = self.axis, self.block_size
        if along == axis and indices.ndim != 1:  # the parameters now vary along several axes, or none
            along, block_size = (len(shape) - 1, 1 if axis == len(self.shape) - 1 else max(shape[-1], 1))
            along, block_size = (along, block_size) if indices.ndim else (None, None)
        elif along is not None and along > axis:
            along += indices.ndim - 1

        def take(values: Any) -> Any:
            if not isinstance(values, CLArray):
                return values
            if values.shape[axis] == 1:
                return values.reshape((*values.shape[:axis], *[1] * indices.ndim, *values.shape[axis + 1 :]))
            return asarray(np.take(values, indices, axis, mode="clip"), order="C")

        data: Any
        if not self.scheme.is_packed:
            data = np.take(self.data, indices, axis, mode="clip")
        elif (run := prod(self.shape[axis + 1 :])) % NIBBLES.size == 0:
            rows = self.data.reshape(*self.shape[: axis + 1], run // 2)
            data = np.take(rows, indices, axis, mode="clip").ravel()
        else:
            picked = Picked(Window.whole(self.shape), (*[slice(None)] * axis, indices))
            data = stored_codes(self.codes(picked), self.scheme)
        parameters = take(self.scale), take(self.zero_point)
        store = type(self)(self.scheme, shape, asarray(data), *parameters, along, block_size)
        return store.calibrating(self.calibrated)

    def reshaped(self, shape: Shape) -> Self | None:
        """The elements in C order under another shape, unless each would need parameters of its own.

        It shares the arrays that it can. Parameters are repeated for a group that the new rows cut.
        """
        if (regrouped := regroup(self.shape, self.axis, self.block_size, shape)) is None:
            return None
        axis, block_size, runs = regrouped
        groups = group_shape(shape, axis, block_size)

        def parameter(values: Any) -> Any:
            if not isinstance(values, CLArray):
                return values
            if values.size == 1 and values.shape != self.groups:
                return values.reshape((1,) * len(shape))
            if values.size != prod(groups):
                values = np.broadcast_to(values[..., None], (*runs, prod(groups) // prod(runs))).copy()
            return values.reshape(groups)

        data = self.data if self.scheme.is_packed else self.data.reshape(shape)
        parameters = parameter(self.scale), parameter(self.zero_point)
        return type(self)(self.scheme, shape, data, *parameters, axis, block_size, self.calibrated)

    # Writing

    def _encoded(self, window: Window, values: Node, rounding: str) -> Node:
        return record.apply(encode_op(self.scheme, rounding), values, *self._parameters(window))

    def check_writeable(self, window: Window) -> None:
        check_writeable(self.data)

    def write(self, window: Window, values: CLArray) -> None:
        """Encode values of the window's shape."""
        if not self.calibrated:
            self._write_codes(window, self._encoded(window, values._value(), "even"))
            return
        groups = Groups.touched_by(window, self.shape, self.axis, self.block_size)
        with self.context.lock:
            new = self._recalibrated(groups, values)
            codes = new._encoded(Window.whole(new.shape), new.data._value(), "even")
            compute_all([codes])

            def store() -> None:
                self._write_codes(groups.elements, codes)
                for name in self.calibrated:
                    write(groups.parameters.of(getattr(self, name)), getattr(new, name)._value())

            try:
                store()
            except KeyboardInterrupt:  # new codes under old parameters would be wrong values
                store()
                raise

    def _recalibrated(self, groups: Groups, values: CLArray) -> Self:
        """The touched groups after a write, with their parameters, and with real values as `data`."""
        shared, shape = (self.axis, self.block_size), groups.elements.shape
        is_whole = values.size == groups.elements.size
        if is_whole:
            merged = groups.written.spread(values)
        else:
            merged = CLArray._of(self.values(groups.elements, FLOAT32))
            groups.written.of(merged)[...] = 0
            others = group_ranges(merged, *shared)
            groups.written.of(merged)[...] = values
        old = {name: getattr(self, name) for name in PARAMETERS}
        old |= {name: groups.parameters.of(part) for name, part in old.items() if isinstance(part, CLArray)}
        ranges = group_ranges(merged, *shared)
        given = (None if name in self.calibrated else part for name, part in old.items())
        new = dict(zip(PARAMETERS, calibrate(ranges, self.scheme, *given), strict=True))
        if not is_whole:  # new parameters round a group's other values again, so keep the old if they serve
            keep = others != 0
            if "scale" in self.calibrated:
                keep = keep & fits(ranges, self.scheme, *old.values())
            new |= {name: np.where(keep, old[name], new[name]) for name in self.calibrated}
        return replace(self, shape=shape, data=merged, **new)

    def _write_codes(self, window: Window, codes: Node) -> None:
        if not self.scheme.is_packed:
            write(window.of(self.data), codes)
            return
        # Codes share bytes, so rewrite the whole blocks of NIBBLES that the window touches.
        strides, offset = window.over(self.layout.strides)
        box, size = Layout(self.scheme.dtype, window.shape, strides), NIBBLES.size
        first, end = (offset + box.low) // size * size, ceil_div(offset + box.high + 1, size) * size
        count = min(end, prod(self.shape)) - first
        if box.dense and box.size == count:
            touched = CLArray._of(codes).transpose(box.memory_order())
        else:
            touched = CLArray._of(self._unpacked(record.index(self.context, (count,)), first))
            write(touched._view(box, offset - first), codes)
        write(self.data[first // 2 : end // 2], pack(touched._value(), NIBBLES)[0])


@lru_cache(1024)
def _plan_lookup(
    parameters: Layout, block_size: int, codes: Layout, window: Window | None
) -> tuple[Op, list[Shape], Shape, Layout | None]:
    """(the op, the store's strides for each of its positions, its last operands, its result's layout)"""
    *row_strides, stride = broadcast_strides(parameters, parameters.shape)
    strided = stride != 1
    if strided:
        walks = [(*[0] * len(row_strides), 1), (*row_strides, 0)]
    else:  # one position says it all, and the kernel needs no loop over rows
        walks = [(*(step * block_size for step in row_strides), 1)]
    aligned = window is not None and is_aligned(window.over(walks[0])[1])
    op = block_parameter_op(
        parameters.dtype, block_size, position_dtype(parameters.size * block_size), strided, aligned
    )
    # The codes' order of axes, which the dequantized values then keep.
    order = None if window is None else Layout(op.result, window.shape, window.over(codes.strides)[0])
    return op, walks, (stride,) * strided, order and dense_like(order, op.result)


def check_writeable(codes: CLArray) -> None:
    if not codes.flags.writeable:
        raise ValueError("the codes of the quantized output are read-only: write to a copy() of it")


def stored_codes(codes: CLArray, scheme: Scheme) -> CLArray:
    """What a store keeps as `data` for these codes."""
    if scheme.is_packed:
        return CLArray._of(pack(codes._value(), NIBBLES)[0])
    codes = asarray(codes)
    return codes._view(codes._layout)  # the caller's own object may be given another shape
